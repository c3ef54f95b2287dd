"""A report's two pictures, as data: the fleet as a map, and a lane for each troubled node and volume."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from inspector.analysis.diff.difference import Subject
from inspector.analysis.diff.volumes import volume_difference
from inspector.analysis.timeline.history import TimelineEntry
from inspector.analysis.timeline.stretches import (
    ABSENT,
    Readiness,
    Stretch,
    node_stretches,
    unwatched,
    volume_stretches,
)
from inspector.analysis.volumes.states import AT_REST, FAULTY, VolumeState, volumes_on
from inspector.audit.episodes import Episode
from inspector.audit.finding import Severity
from inspector.model.kinds import NODES
from inspector.model.refs import ObjectRef
from inspector.model.units import counted
from inspector.reports.incident.material import Material
from inspector.reports.incident.record import Bar, Lane, Lanes, Look, Square, Zone
from inspector.views.cells import natural

_MOST_LANES = 24  # of nodes, and of volumes
_MOST_BARS = 120  # of one lane: its latest
_MOST_ZONES = 24
_MOST_SQUARES = 6000
_STEPS_ALIKE = 12  # times within the same twelfth of a lane count as the same
_MARGIN = 0.12
_LEAST_MARGIN_SECONDS = 10.0
_NODE_LOOKS: dict[str, Look] = {Readiness.READY: Look.GOOD, Readiness.GONE: Look.QUIET}
_VOLUME_LOOKS: dict[str, Look] = {
    **dict.fromkeys(AT_REST, Look.QUIET),
    **dict.fromkeys(FAULTY, Look.BAD),
    VolumeState.ATTACHED: Look.GOOD,
    VolumeState.UNKNOWN: Look.UNKNOWN,
}
_MARKED = ("rebooted", "recreated", "cordoned", "uncordoned", "upgraded")
_Window = tuple[float, float]
_VolumeOnNode = tuple[ObjectRef, str]


def zones(material: Material) -> tuple[Zone, ...]:
    """The chosen nodes as they were at the end, by zone."""
    store, past = material.context.store, material.retrospect
    troubled = set(past.nodes)
    gone = (material.context.timeline.gone_nodes.get(name) for name in troubled if name not in store.nodes)
    by_zone: dict[str, list[tuple[str, Square]]] = defaultdict(list)
    for node in (*store.nodes.values(), *filter(None, gone)):
        if material.focus.has_node(node.name):
            by_zone[node.zone].append((node.name, _square(material, node.name, node.name in troubled)))
    names = sorted(by_zone, key=lambda name: (not name, natural(name)))
    groups = [(name or "No zone", by_zone[name]) for name in names[:_MOST_ZONES]]
    if rest := names[_MOST_ZONES:]:
        groups.append((counted(len(rest), "more zone"), [each for name in rest for each in by_zone[name]]))
    share = min(1.0, _MOST_SQUARES / max(1, sum(map(len, by_zone.values()))))
    return tuple(_zone(name, nodes, share) for name, nodes in groups)


def _square(material: Material, name: str, was_troubled: bool) -> Square:
    node = material.context.store.nodes.get(name)
    if node is None:
        return Square.GONE
    if not node.ready:
        return Square.DOWN
    findings = material.context.auditor.concerning(name)
    is_stuck = was_troubled and any(each.state in FAULTY for each in volumes_on(material.context.store, name))
    if is_stuck or any(each.severity > Severity.INFO and not each.is_incident for each in findings):
        return Square.TROUBLED
    if was_troubled:
        return Square.RECOVERED
    return Square.CORDONED if node.spec.unschedulable else Square.READY


def _zone(name: str, nodes: list[tuple[str, Square]], share: float) -> Zone:
    order = {square: place for place, square in enumerate(Square)}
    nodes.sort(key=lambda each: (order[each[1]], natural(each[0])))
    counts = Counter(square for _, square in nodes if square is not Square.READY)
    summary = ", ".join(f"{count:,} {square}" for square, count in counts.items())
    return Zone(name, len(nodes), tuple(nodes[: max(1, int(len(nodes) * share))]), summary or "all Ready")


def lanes(material: Material) -> Lanes:
    """The lanes, over the time of the trouble and a little more."""
    episodes, window = material.retrospect.with_members, _window(material)
    volumes = _troubled_volumes(material, episodes)
    groups = _alike_nodes(material, episodes, window)
    more_nodes, more_volumes = sum(map(len, groups[_MOST_LANES:])), max(0, len(volumes) - _MOST_LANES)
    left = [counted(*each) for each in ((more_nodes, "more node"), (more_volumes, "more volume lane")) if each[0]]
    return Lanes(
        *window,
        tuple(_node_lane(material, group, episodes, window) for group in groups[:_MOST_LANES]),
        tuple(_volume_lane(material, *each, episodes, window) for each in list(volumes.items())[:_MOST_LANES]),
        f"Left out for lack of room: {' and '.join(left)}." if left else "",
    )


def _window(material: Material) -> _Window:
    focus, past = material.focus, material.retrospect
    start, end = max(focus.since, past.began or 0), min(focus.until, past.ended or focus.until)
    margin = max(_LEAST_MARGIN_SECONDS, (end - start) * _MARGIN)
    since, until = max(focus.since, start - margin), min(focus.until, end + margin)
    return min(since, until - 1), until


def _alike_nodes(material: Material, episodes: list[Episode], window: _Window) -> list[list[str]]:
    """The troubled nodes, each by itself. Of too many, those of one zone whose lanes would look the same share one."""
    past, (since, until) = material.retrospect, window
    if len(past.nodes) <= _MOST_LANES:
        return [[name] for name in past.nodes]
    gravest_rule = {each.worst.node: each.worst.rule for each in reversed(episodes)}

    def step(at: float | None) -> int | None:
        return None if at is None else int(_STEPS_ALIKE * (at - since) / (until - since))

    groups: dict[object, list[str]] = {}
    for name in past.nodes:
        outages = tuple((each.state, step(each.start), step(each.end)) for each in past.outages.get(name, ()))
        groups.setdefault((_zone_of(material, name), gravest_rule.get(name), outages), []).append(name)
    return list(groups.values())


def _zone_of(material: Material, name: str) -> str:
    node = material.context.store.nodes.get(name) or material.context.timeline.gone_nodes.get(name)
    return node.zone if node else ""


def _node_lane(material: Material, group: list[str], episodes: list[Episode], window: _Window) -> Lane:
    store, timeline, (name, *others) = material.context.store, material.context.timeline, group
    gone = "gone" if store.is_gone(NODES, name) else ""
    place = (_zone_of(material, name), gone, f"and {counted(len(others), 'node')} like it" if others else "")
    own = (each for each in material.retrospect.entries if each.what.node == name)
    marks = [
        Bar(each.at, each.at, Look.PLAIN, each.what.message)
        for each in own
        if each.what.subject is Subject.NODE and each.what.event in _MARKED
    ]
    ours = ((at, row) for at, row in material.actions if row.entry.ref == ObjectRef("node", name))
    marks += [Bar(at, at, Look.OURS, row.action) for at, row in ours if row.entry.may_have_changed]
    return Lane(
        name,
        ", ".join(filter(None, place)),
        _states(material, node_stretches(store, timeline, name), _NODE_LOOKS, Look.BAD, window),
        _finding_bars((each for each in episodes if each.worst.node == name), window),
        tuple(mark for mark in marks if window[0] <= mark.start <= window[1])[-_MOST_BARS:],
    )


def _troubled_volumes(material: Material, episodes: list[Episode]) -> dict[_VolumeOnNode, str]:
    """Each volume that had trouble, on each node that it was on, with its present state there."""
    store, past = material.context.store, material.retrospect
    changes = [each.what for each in past.entries if each.what.subject is Subject.VOLUME and each.what.object]
    nodes = set(past.nodes)
    wanted = dict.fromkeys(ref for each in episodes for ref in (each.worst.object, *each.worst.related))
    wanted.update((each.object, None) for each in (entry.what for entry in past.setbacks) if each.object)
    wanted.update((each.object, None) for each in changes if each.object and each.from_node in nodes)
    found = {(each.object, each.node): ABSENT for each in changes if each.object and each.object in wanted}
    nodes.update(name for each in episodes if not each.worst.is_incident for name in each.nodes)
    for name in filter(material.focus.has_node, nodes):
        for volume in volumes_on(store, name):
            about = volume_difference(store, None, volume).object
            if about is not None and about in wanted:
                found[about, name] = volume.state
    place = {ref: index for index, ref in enumerate(wanted)}
    troubled = {name: index for index, name in enumerate(past.nodes)}
    order = sorted(found, key=lambda each: (place[each[0]], troubled.get(each[1], len(troubled)), each[1]))
    return {each: found[each] for each in order}


def _volume_lane(
    material: Material, place: _VolumeOnNode, state: str, episodes: list[Episode], window: _Window
) -> Lane:
    timeline, (volume, node) = material.context.timeline, place
    entries: list[TimelineEntry] = [
        each
        for each in timeline.entries(node) or timeline.seen_on(node)
        if each.what.subject is Subject.VOLUME and each.what.object == volume
    ]
    about = (each for each in episodes if each.worst.node == node and each.worst.explains(volume))
    states = _states(material, volume_stretches(timeline, entries, state), _VOLUME_LOOKS, Look.WARN, window)
    return Lane(
        str(volume), f"on {node}, {state} at the end" if state else f"on {node}", states, _finding_bars(about, window)
    )


def _states(
    material: Material, stretches: Sequence[Stretch], looks: dict[str, Look], other: Look, window: _Window
) -> tuple[Bar, ...]:
    """The bars of a lane. Those of the unknown times come last, and so lie on top."""
    stretches = [each for each in stretches if each.overlaps(*window)][-_MOST_BARS:]
    unknown = [Stretch("no data", each.start, each.end) for each in unwatched(material.context.timeline)]
    if not stretches or stretches[0].start > window[0]:
        unknown.append(Stretch("not known", window[0], stretches[0].start if stretches else None))
    known = (_bar(each, looks.get(each.state, other), window) for each in stretches if each.state != ABSENT)
    return (*known, *(_bar(each, Look.UNKNOWN, window) for each in unknown if each.overlaps(*window)))


def _finding_bars(episodes: Iterable[Episode], window: _Window) -> tuple[Bar, ...]:
    def bars() -> Iterator[Bar]:
        for each in episodes:
            stretch = Stretch(each.worst.rule, each.start or window[0], each.ended)
            if stretch.overlaps(*window):
                yield _bar(stretch, Look.BAD if each.severity is Severity.CRITICAL else Look.WARN, window)

    return tuple(bars())[:_MOST_BARS]


def _bar(stretch: Stretch, look: Look, window: _Window) -> Bar:
    since, until = window
    return Bar(max(since, stretch.start), min(until, stretch.end or until), look, str(stretch.state))
