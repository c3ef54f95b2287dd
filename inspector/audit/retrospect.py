"""Looking back on a span of time: what went wrong in it, whom that hit, and whether it is over."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.diff.difference import Effect, Subject
from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.timeline.history import Timeline, TimelineEntry
from inspector.analysis.timeline.stretches import Stretch, node_stretches, outages
from inspector.analysis.volumes.states import FAULTY, volumes_on
from inspector.analysis.workloads.health import Workload, workload
from inspector.analysis.workloads.readiness_log import LowPoint, ReadinessLog
from inspector.audit.episodes import Episode
from inspector.audit.finding import Finding, Severity
from inspector.model.kinds import PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

# A volume is blocked for a moment whenever its pod moves.
_HANDOVER_SECONDS = 10.0
# A Node is NotReady from its creation, which is no outage.
_JOINING_SECONDS = 30.0


class Status(StrEnum):
    """Whether it is over."""

    ONGOING = "ongoing"
    OVER = "over"
    QUIET = "quiet"  # nothing was found
    UNKNOWN = "unknown"  # the data at the end is stale, damaged or missing


@dataclass(frozen=True)
class Focus:
    """The time, the nodes and the namespace that a report is about."""

    since: float
    until: float
    nodes: Collection[str] | None = None  # None for all
    namespace: str | None = None

    def has_time(self, at: float) -> bool:
        return self.since <= at <= self.until

    def has_node(self, node: str) -> bool:
        return self.nodes is None or node in self.nodes

    def has_namespace(self, namespace: str | None) -> bool:
        return not (self.namespace and namespace) or namespace == self.namespace

    def has_finding(self, finding: Finding) -> bool:
        return finding.is_selected(self.has_node, self.namespace)


@dataclass(frozen=True, slots=True)
class Hit:
    """A workload that had pods in the trouble."""

    workload: Workload  # as it is at the end
    pods: int
    low_point: LowPoint | None  # known only from a recording

    @property
    def is_short(self) -> bool:
        """Whether it still lacks ready pods. A Job ends by itself, and nothing replaces a bare pod."""
        now = self.workload
        return now.ref.kind != "job" and (now.ref.kind != "pod" or bool(now.pods)) and now.ready < now.size


@dataclass(frozen=True)
class Retrospect:
    """The verdict on a span of time."""

    status: Status
    episodes: list[Episode]  # the gravest first, without those that an incident stands for
    members: dict[Episode, list[Episode]]  # by incident
    background: list[Episode]  # warnings that stood before the span began, and still do
    entries: list[TimelineEntry]  # of the span
    setbacks: list[TimelineEntry]  # changes for the worse to nodes and volumes
    nodes: list[str]  # those in trouble at some time, the gravest first
    outages: dict[str, list[Stretch]]
    hits: list[Hit]  # the worst first
    still_down: list[str]
    still_stuck: int  # volumes
    began: float | None
    ended: float | None

    @property
    def with_members(self) -> list[Episode]:
        """The episodes, and then those that an incident stands for."""
        return [*self.episodes, *(each for members in self.members.values() for each in members)]

    @property
    def standing(self) -> list[Episode]:
        return [each for each in self.episodes if each.ended is None]


def look_back(
    store: Store,
    timeline: Timeline,
    all_episodes: Iterable[Episode],
    focus: Focus,
    *,
    blind: bool,
    readiness: ReadinessLog | None = None,
) -> Retrospect:
    """The verdict on a span of time. If `blind`, the present is not known well enough to call anything over."""
    found = sorted((each for each in all_episodes if _is_in(each, focus)), key=_gravest_first)
    entries = _entries(store, timeline, found, focus)
    setbacks = [each for each in _setbacks(entries) if not _comes_or_goes(store, timeline, each.what.node, each.at)]
    background = [each for each in found if _is_background(each, focus)]
    if len(background) == len(found) and not setbacks:
        background = []  # they are all that there is to tell
    apart = set(background)
    found = [each for each in found if each not in apart]
    members = _members(found)
    folded = {member for each in members.values() for member in each}

    named = [*(each.finding.node for each in found), *(each.what.node for each in setbacks)]
    nodes = [name for name in dict.fromkeys(named) if name != NO_NODE and focus.has_node(name)]
    down = {name: _outages(store, timeline, name, focus) for name in nodes}
    down = {name: stretches for name, stretches in down.items() if stretches}
    still_down = [name for name in down if name in store.nodes and not store.nodes[name].ready]
    still_stuck = sum(volume.state in FAULTY for name in nodes for volume in volumes_on(store, name))
    starts = [*(each.start for each in found), *(each.at for each in setbacks)]
    began = min(filter(None, [*starts, *(each[0].start for each in down.values())]), default=None)
    hits = _hits(store, found, setbacks, entries, focus, readiness, max(focus.since, began or 0))

    ends = [*(each.ended for each in found), *(each[-1].end for each in down.values())]
    recovered = {*(each.what.object for each in setbacks), *(ref for each in found for ref in each.worst.related)}
    ends += [each.at for each in entries if each.what.object in recovered and each.what.effect is not Effect.NEUTRAL]
    if blind:
        status = Status.UNKNOWN
    elif still_down or still_stuck or any(each.ended is None for each in found) or any(hit.is_short for hit in hits):
        status = Status.ONGOING
    else:
        status = Status.OVER if found or setbacks else Status.QUIET
    return Retrospect(
        status,
        [each for each in found if each not in folded],
        members,
        background,
        entries,
        setbacks,
        nodes,
        down,
        hits,
        still_down,
        still_stuck,
        began,
        max(filter(None, ends), default=None) if status is Status.OVER else None,
    )


def _is_in(episode: Episode, focus: Focus) -> bool:
    in_time = (episode.start or 0) <= focus.until and (episode.ended is None or episode.ended >= focus.since)
    return in_time and (focus.has_finding(episode.worst) or focus.has_finding(episode.finding))


def _is_background(episode: Episode, focus: Focus) -> bool:
    is_old = (episode.start or 0) < focus.since and (episode.raised or 0) < focus.since
    return is_old and episode.ended is None and episode.severity < Severity.CRITICAL


def _gravest_first(episode: Episode) -> tuple[object, ...]:
    finding = episode.worst
    start = episode.start or float("inf")
    weight = -finding.severity, not finding.is_incident, not finding.whole_node, episode.ended is not None
    return *weight, start, finding.rule, finding.object


def _entries(store: Store, timeline: Timeline, episodes: list[Episode], focus: Focus) -> list[TimelineEntry]:
    """What the objects tell of the past is worked out only where something happened, as that reads every pod."""
    eventful = {name for each in episodes for name in (each.finding.node, *each.finding.other_nodes)}
    eventful.update(name for name, node in store.nodes.items() if focus.has_time(ready_changed_at(node) or 0))
    entries = timeline.of_nodes(focus.nodes, inferred_for=eventful)
    chosen = (each for each in entries if focus.has_time(each.at) and focus.has_namespace(each.what.namespace))
    return sorted(chosen, key=lambda each: (each.at, each.number))


def _setbacks(entries: list[TimelineEntry]) -> list[TimelineEntry]:
    found = []
    next_change: dict[tuple[ObjectRef | None, str], float] = {}
    for each in reversed(entries):
        what, counts = each.what, False
        if what.subject is Subject.NODE:
            counts = what.event != "gone"  # an autoscaler removes nodes all day, and rules tell when that hurts
        elif what.subject is Subject.VOLUME:
            counts = next_change.get((what.object, what.node), float("inf")) - each.at >= _HANDOVER_SECONDS
            next_change[what.object, what.node] = each.at
        if counts and what.effect is Effect.WORSE:
            found.append(each)
    return found[::-1]


def _members(episodes: list[Episode]) -> dict[Episode, list[Episode]]:
    members: dict[Episode, list[Episode]] = defaultdict(list)
    incidents = [each for each in episodes if each.worst.is_incident]
    for each in episodes:
        for incident in incidents:
            alike = incident.worst.symptom in (each.worst.symptom, each.worst.follows_from)
            if alike and each.worst.node in incident.nodes and (each.start or 0) <= (incident.ended or float("inf")):
                members[incident].append(each)
                break
    return dict(members)


def _outages(store: Store, timeline: Timeline, node: str, focus: Focus) -> list[Stretch]:
    found = (each for each in outages(node_stretches(store, timeline, node)) if each.overlaps(focus.since, focus.until))
    return [
        each for each in found if not _is_joining(store.nodes.get(node) or timeline.gone_nodes.get(node), each.start)
    ]


def _comes_or_goes(store: Store, timeline: Timeline, name: str, at: float) -> bool:
    """Whether a node was joining then, or is being removed on purpose. Rules tell when either goes wrong."""
    node = store.nodes.get(name) or timeline.gone_nodes.get(name)
    return node is not None and (_is_joining(node, at) or is_being_removed(node))


def _is_joining(node: Node | None, at: float) -> bool:
    created = epoch(node.metadata.creation_timestamp) if node else None
    return created is not None and abs(at - created) <= _JOINING_SECONDS


def _hits(
    store: Store,
    episodes: list[Episode],
    setbacks: list[TimelineEntry],
    entries: list[TimelineEntry],
    focus: Focus,
    readiness: ReadinessLog | None,
    began: float,
) -> list[Hit]:
    if not store.coverage(PODS).has_data:
        return []
    pods = {key: pod for each in episodes for key, pod in each.pods.items()}
    # A fault may be over before any rule's grace period is.
    shaken = {each.what.node for each in setbacks if each.what.subject is Subject.NODE}
    for what in (each.what for each in entries if each.what.effect is Effect.WORSE and each.what.node in shaken):
        if what.subject is Subject.POD and what.object and (pod := store.pods.get(what.object.key)):
            pods.setdefault(pod.key, pod)
    counts: dict[ObjectRef, int] = defaultdict(int)
    for pod in pods.values():
        if focus.has_namespace(pod.metadata.namespace):
            counts[workload_of(pod)] += 1
    hits = []
    for ref, count in counts.items():
        if ref.kind != "node":  # a Node owns its static pods
            now = workload(store, ref)
            low_point = readiness.low_point(ref, now.ready, began, focus.until) if readiness else None
            hits.append(Hit(now, count, low_point))
    return sorted(hits, key=_worst_hit_first)


def _worst_hit_first(hit: Hit) -> tuple[bool, float, bool, int, ObjectRef]:
    now = hit.workload
    fewest = hit.low_point.ready if hit.low_point else now.ready
    return now.ref.kind == "daemonset", fewest / max(1, now.size), not hit.is_short, -hit.pods, now.ref
