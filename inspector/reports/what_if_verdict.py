"""A rehearsal's verdict in at most five lines. `what-if` and the previews of drain and fence open with it."""

from collections.abc import Iterator, Sequence

from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.rehearsal.capacity import Gap
from inspector.analysis.rehearsal.control_plane import ControlPlane
from inspector.analysis.rehearsal.fates import Hold, Mode, PodOutcome
from inspector.analysis.rehearsal.impact import BudgetBlock, WorkloadEffect
from inspector.analysis.rehearsal.rehearse import Rehearsal
from inspector.analysis.wording import agree, capitalized, listed
from inspector.model.units import counted, duration
from inspector.reports.notes import Level, Note

_MOST_LINES = 5
# For one, and for several.
_OUTCOMES = {
    PodOutcome.HOMELESS: ("has no place", "have no place"),
    PodOutcome.HELD: ("is held", "are held"),
    PodOutcome.UNKNOWN: ("is undecided", "are undecided"),
}
_EFFECTS = {
    WorkloadEffect.DOWN: ("goes down", "go down"),
    WorkloadEffect.LOSES_MAJORITY: ("loses its majority", "lose their majority"),
    WorkloadEffect.INTERRUPTED: ("is down for a while", "are down for a while"),
    WorkloadEffect.MAJORITY_INTERRUPTED: ("lacks a majority for a while", "lack a majority for a while"),
}


def verdict_notes(found: Rehearsal) -> list[Note]:
    """The counts, and then the four things that matter most."""
    return [Note(headline(found), level_of(found)), *_by_weight(found)][:_MOST_LINES]


def pods_with_budget_told(found: Rehearsal) -> set[str]:
    """The keys of the pods whose budget the verdict explains, so that a preview need not say it again."""
    told = verdict_notes(found)
    return {each.pod.key for block in found.budgets if budget_note(block) in told for each in block.fates}


def headline(found: Rehearsal) -> str:
    """The outcome in one sentence, such as "41 pods move, 6 have no place, 2 workloads go down."."""
    count, ending = found.outcomes, sum(each.ends_for_good for each in found.fates)
    moving = count[PodOutcome.MOVES]
    pods = [(moving, ("moves", "move")), *((count[outcome], words) for outcome, words in _OUTCOMES.items())]
    pods.append((ending, ("ends for good", "end for good")))
    workloads = [(found.effects[effect], words) for effect, words in _EFFECTS.items()]
    if not (found.effects[WorkloadEffect.DOWN] or found.effects[WorkloadEffect.LOSES_MAJORITY]):
        workloads.append((found.effects[WorkloadEffect.REDUCED], ("runs short", "run short")))
    clauses = _clauses(pods, "pod")
    if not clauses:
        return "No pod has to move." if found.all_pods_known else "None of the known pods has to move."
    if harmed := _clauses(workloads, "workload"):
        return f"{', '.join(clauses + harmed)}."
    if count[PodOutcome.UNKNOWN] or not found.all_pods_known:
        return f"{', '.join(clauses)}."
    return f"{', '.join(clauses)}, and no workload goes down."


def level_of(found: Rehearsal) -> Level:
    stops = found.control_plane is not None and found.control_plane.stops
    if stops or found.stuck or found.effects[WorkloadEffect.DOWN] or found.effects[WorkloadEffect.LOSES_MAJORITY]:
        return "danger"
    doubts = found.outcomes[PodOutcome.UNKNOWN] or not (found.all_pods_known and found.all_budgets_known)
    if doubts or found.services or found.zones_without_evictions or any(found.effects[each] for each in _EFFECTS):
        return "warning"
    return "warning" if any(each.ends_for_good for each in found.fates) else "good"


def control_plane_note(plane: ControlPlane, mode: Mode) -> Note:
    parts = [f"{plane.nodes.left} of {counted(plane.nodes.total, 'control-plane node')}"] if plane.nodes.total else []
    if plane.etcd is not None:
        parts.append(f"{plane.etcd.left} of {counted(plane.etcd.total, 'etcd member')}")
    is_one = len(parts) == 1 and 1 in (plane.nodes.left, plane.nodes.total)
    left = f"{' and '.join(parts)} {'is' if is_one else 'are'} left"
    stops = "etcd loses its quorum" if plane.loses_quorum else "no API server is left"
    if mode is Mode.DRAIN:
        text = f"Static pods outlast a drain. If these nodes are then off together, {left}"
        return Note(f"{text}, and {stops}.", "danger") if plane.stops else Note(f"{text}.")
    if plane.stops:
        return Note(f"The control plane stops, as {stops}: {left}. No pod moves until it is back.", "danger")
    return Note(f"{left}.", "warning")


def budget_note(block: BudgetBlock) -> Note:
    pods = listed([each.pod.name for each in block.fates])
    if not block.deadlock:
        return Note(f"{pods} cannot be evicted: {budget_reason(block.check)}.", "danger")
    budget = block.check.budgets[0]
    allows = f"budget {budget.key} allows {budget.status.disruptions_allowed} at a time"
    return Note(f"{pods} cannot be evicted: {allows}, and the pods evicted first do not come back.", "danger")


def new_nodes(gap: Gap) -> str:
    """The nodes that would close a gap, such as "2 more m5.xlarge nodes in pool general, zone a"."""
    like = gap.like
    sort = f"{like.instance_type} node" if like.instance_type else "node"
    where = [f"{what} {name}" for what, name in (("pool", like.pool), ("zone", like.zone)) if name]
    alike = "" if like.pool or like.instance_type else f" like {like.name}"
    return counted(len(gap.nodes), f"more {sort}") + alike + (f" in {', '.join(where)}" if where else "")


def halted_evictions_note(zones: Sequence[str]) -> Note:
    where = f"{agree(len(zones), 'zone', 'zones')} {listed(zones)}" if all(zones) else "the cluster"
    return Note(
        f"So much of {where} is down that the node controller, by default, evicts nothing: "
        "no pod moves until the nodes are fenced or deleted.",
        "danger",
    )


def _clauses(counts: Sequence[tuple[int, tuple[str, str]]], noun: str) -> list[str]:
    """Only the first has the noun."""
    found: list[str] = []
    for count, words in counts:
        if count:
            found.append(f"{f'{count:,}' if found else counted(count, noun)} {agree(count, *words)}")
    return found


def _by_weight(found: Rehearsal) -> Iterator[Note]:
    mode, plane = found.scenario.mode, found.control_plane
    if not found.all_pods_known:
        yield Note("Not all pods are known, so more may be hit, and no place is certain.", "warning")
    if plane is not None and plane.stops:
        yield control_plane_note(plane, mode)
    if found.zones_without_evictions and found.workloads:
        yield halted_evictions_note(found.zones_without_evictions)
    yield from _deadlock(found)
    yield from _workloads(found, (WorkloadEffect.DOWN, WorkloadEffect.LOSES_MAJORITY), "danger")
    yield from _no_place(found)
    yield from _held(found)
    yield from _services(found)
    yield from _workloads(found, (WorkloadEffect.INTERRUPTED, WorkloadEffect.MAJORITY_INTERRUPTED), "warning")
    if not found.all_budgets_known:
        yield Note("The disruption budgets are not known, and one may hold the drain up.", "warning")
    if plane is not None and not plane.stops:
        yield control_plane_note(plane, mode)
    yield from _delay(found)


def _deadlock(found: Rehearsal) -> Iterator[Note]:
    if node := found.deadlocks_at:
        nodes = found.scenario.nodes
        names = [block.check.budgets[0].key for block in found.budgets if block.deadlock]
        why = f"evicted pods do not come back, and use up {agree(len(names), 'budget', 'budgets')} {listed(names, 2)}"
        if len(nodes) == 1:
            yield Note(f"The drain deadlocks: {why}.", "danger")
        else:
            at = f"Cordoning all {len(nodes):,} nodes deadlocks the drain, by node {nodes.index(node) + 1} ({node})"
            yield Note(f"{at}: {why}. The command roll takes a few nodes at a time.", "danger")


def _workloads(found: Rehearsal, effects: Sequence[WorkloadEffect], level: Level) -> Iterator[Note]:
    sentences = []
    for effect in effects:
        if names := [each.ref.key for each in found.workloads if each.effect is effect]:
            sentences.append(f"{listed(names)} {agree(len(names), *_EFFECTS[effect])}.")
    if sentences:
        yield Note(" ".join(sentences), level)


def _no_place(found: Rehearsal) -> Iterator[Note]:
    misses = [each.miss for each in found.fates if each.miss is not None]
    if not misses:
        return
    proven = sum(each.proven for each in misses)
    parts = [f"{counted(proven, 'pod')} cannot fit"] if proven else []
    if proven < len(misses):
        parts.append(f"no place was found for {counted(len(misses) - proven, 'more pod' if proven else 'pod')}")
    text = f"{capitalized(', and '.join(parts))}."
    if gaps := [each for each in found.gaps if not each.in_lost_zone]:
        taken = sum(each.miss is not None for gap in gaps for each in gap.fates)
        nodes = new_nodes(gaps[0]) if len(gaps) == 1 else counted(sum(len(e.nodes) for e in gaps), "more node")
        text += f" {nodes} would take {agree(taken, 'it', 'them') if taken >= len(misses) else f'{taken:,} of them'}."
    if waiting := sum(each.until_deleted for each in misses):
        text += f" {waiting:,} would fit once the dead Nodes are deleted."
    if found.trapped:
        text += f" {counted(len(found.trapped), 'volume is', 'volumes are')} trapped."
    if found.scenario.mode is Mode.DRAIN and len(found.scenario.nodes) > 1 and not found.deadlocks_at:
        text += " The command roll takes a few nodes at a time."
    yield Note(text, "danger")


def _held(found: Rehearsal) -> Iterator[Note]:
    refusing = [each for each in found.budgets if not each.deadlock]
    if len(refusing) == 1:
        yield budget_note(refusing[0])
    elif refusing:
        names = [budget.key for each in refusing for budget in each.check.budgets]
        yield Note(f"Budgets {listed(names)} keep the drain from finishing.", "danger")
    waiting = [
        e.pod.key for e in found.fates if e.outcome is PodOutcome.HELD and not e.stays and e.hold is not Hold.ORDER
    ]
    if waiting and found.scenario.mode is not Mode.FENCE:
        until = f"until {agree(len(waiting), 'its node is', 'their nodes are')} fenced or deleted"
        yield Note(f"{listed(waiting)} {agree(len(waiting), 'waits', 'wait')} {until}.", "danger")


def _services(found: Rehearsal) -> Iterator[Note]:
    if names := [each.ref.key for each in found.services or () if each.lasting]:
        has = agree(len(names), "Service {} is", "Services {} are").format(listed(names))
        yield Note(f"{has} left without a ready endpoint.", "danger")


def _delay(found: Rehearsal) -> Iterator[Note]:
    waits = {each.evicted_after for each in found.fates if each.outcome is PodOutcome.MOVES and each.evicted_after}
    if waits and not found.zones_without_evictions:
        span = " to ".join(map(duration, sorted({min(waits), max(waits)})))
        yield Note(f"Pods wait out their tolerations: they move {span} after their node is marked unreachable.")
