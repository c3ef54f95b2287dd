"""A node's manager, its cordon and whether it can leave: in brief for its first page, and in full for `explain`."""

from inspector.analysis.managers.arrival_wording import joining_text, record_name
from inspector.analysis.managers.cordon_wording import cordon_text
from inspector.analysis.managers.departure import Departure, Leaving
from inspector.analysis.managers.karpenter import drift_of, expires_at
from inspector.analysis.managers.life import NodeLife, life_of
from inspector.analysis.managers.obstacle_wording import (
    MANAGER_NAMES,
    assumptions,
    deletion_details,
    departure_headline,
    obstacle_remedy,
    obstacle_text,
    statement_text,
    step_text,
)
from inspector.analysis.managers.obstacles import Obstacle
from inspector.analysis.wording import capitalized
from inspector.model.units import age, duration
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import heading, label

# The first page is drawn at every move of the cursor. With more pods, only Explain tries them on other nodes.
_MOST_PODS_FOR_PLACES = 5000
_TONES = {Leaving.HELD: Tone.WARN, Leaving.UNDER_WAY: Tone.WARN}


def brief_life(context: ViewContext, name: str) -> list[Cell]:
    store, now = context.store, context.now
    life = life_of(store, name, now, try_places=len(store.pods) <= _MOST_PODS_FOR_PLACES)
    pairs: list[tuple[str, Span]] = []
    if life.departure:
        pairs.append(("Manager", Span(manager_text(life.departure, now))))
        pairs.append(("Removal", _headline(life.departure)))
    elif life.deletion and life.deletion.record:
        pairs.append(("Removal", Span(f"{record_name(life.deletion.record)}: {step_text(life.deletion)}.", Tone.WARN)))
    if life.joining:
        pairs.append(("Joining", Span(f"{record_name(life.joining.record)}. {joining_text(life.joining)}")))
    if life.said:
        pairs.append(("Event", Span(statement_text(life.said[0], now))))
    if life.cordon:
        pairs.append(("Cordon", Span(cordon_text(life.cordon))))
    return [[label(title), text] for title, text in pairs]


def full_life(life: NodeLife, now: float) -> list[Cell]:
    lines: list[Cell] = []
    if life.cordon:
        lines += [*heading("Its cordon"), f"  {cordon_text(life.cordon)}"]
    departure = life.departure
    said: list[Cell] = [f"  {statement_text(each, now)}" for each in life.said]
    if departure is None:
        return [*lines, *heading("Its manager's events"), *said] if said else lines
    lines += [*heading("Whether it can leave"), f"  {capitalized(manager_text(departure, now))}"]
    lines.append([Span("  "), _headline(departure)])
    lines += _obstacle_lines(departure.obstacles)
    if life.deletion:
        lines += [f"  {text}" for text in deletion_details(life.deletion)]
    return [*lines, *said, *(Span(f"  {text}", Tone.DIM) for text in assumptions(departure))]


def manager_text(departure: Departure, now: float) -> str:
    """The manager and its objects for the node, such as "Karpenter · NodeClaim general-x7k2p · expires in 3d"."""
    management, claim = departure.management, departure.claim
    parts = [MANAGER_NAMES[management.manager]]
    if management.group:
        parts.append(f"node group {management.group.short_name}")
    elif management.node_pool:
        parts.append(f"NodePool {management.pool}")
    if management.record:
        parts.append(record_name(management.record))
    if drift := drift_of(claim):
        parts.append(f"drifted for {age(drift.last_transition_time, now)} ({drift.reason})")
    if claim and (expiry := expires_at(claim)):
        parts.append(f"expires in {duration(expiry - now)}" if expiry > now else "expired")
    return " · ".join(parts)


def _headline(departure: Departure) -> Span:
    return Span(departure_headline(departure), _TONES.get(departure.state, Tone.PLAIN))


def _obstacle_lines(obstacles: list[Obstacle]) -> list[Cell]:
    """Every obstacle. Those with the same remedy stand together above it."""
    by_remedy: dict[str, list[Obstacle]] = {}
    for each in obstacles:
        by_remedy.setdefault(obstacle_remedy(each), []).append(each)
    lines: list[Cell] = []
    for remedy, alike in by_remedy.items():
        for each in alike:
            mark = Span("  · ", Tone.DIM) if each.passes else Span("  ✗ ", Tone.WARN)
            if len(obstacles) > 1:  # the headline has the only one
                lines.append([mark, Span(f"{capitalized(obstacle_text(each))}.")])
        if remedy:
            lines.append([Span("    Do: ", Tone.HEADING), Span(remedy)])
    return lines
