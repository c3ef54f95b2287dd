"""A bounded history of what changed."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.diff.nodes import node_differences
from inspector.analysis.diff.pods import pod_differences
from inspector.analysis.diff.volumes import changed_volumes, identity, volume_difference
from inspector.analysis.timeline.affected_nodes import affected_nodes
from inspector.analysis.timeline.inferred import inferred_changes
from inspector.analysis.timeline.saved import LATEST_TIME, read_timeline, timeline_document
from inspector.analysis.volumes.states import NodeVolume, volumes_on
from inspector.model.changes import Change, Health, Reset
from inspector.model.coverage import StaleCause, State
from inspector.model.kinds import CORE_KINDS, NODES, PODS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.recent import Recent
from inspector.model.units import duration
from inspector.store.dirty import Output
from inspector.store.index import Index
from inspector.store.store import ObjectChange, Store

# Each sort of entry only pushes out its own, so that routine pod churn costs nothing that matters.
LIMITS = {"node": 5000, "volume": 5000, "finding": 10_000, "connection": 200, "pod-trouble": 2000, "pod": 1000}
_MESSAGE_LENGTH = 400
_SAME_MOMENT_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class TimelineEntry:
    """A change and its time."""

    at: float
    what: Difference
    number: int  # unique, and rising with the order of arrival
    inferred: bool = False  # it was not seen happening: the time is the object's own


class Timeline:
    """What changed while we watched, by node, and what the objects tell of the time before.

    Call `before` and `after` around each change to the store, and let `observe` listen to nodes and pods.

    Calls `store.touch(Output.TIMELINE, nodes)` for the nodes whose entries changed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._numbers = count(1)
        self._touched: set[str] = set()
        self._volumes_before: dict[str, Sequence[NodeVolume]] = {}
        self._forget()

    def before(self, change: Change) -> None:
        self._volumes_before = {node: volumes_on(self._store, node) for node in affected_nodes(self._store, change)}

    def observe(self, change: ObjectChange) -> None:
        if not change.happened:
            return
        kind, old, new, at = change.kind, change.old, change.new, change.at
        if kind is PODS:
            assert isinstance(old, Pod | None) and isinstance(new, Pod | None)
            self._add_all(pod_differences(old, new, self._pod_origin(old, new)), at)
        elif kind is NODES:
            assert isinstance(old, Node | None) and isinstance(new, Node | None)
            self._add_all(node_differences(old, new), at)
            if old is not None and new is None:
                self._inferred.pop(old.name, None)
                self.gone_nodes.remember(old.name, old)

    def after(self, change: Change) -> None:
        if self._volumes_before:
            self._note_volumes(change.at)
        if isinstance(change, Reset):
            self._touched.update(self._by_node, self._inferred, [NO_NODE])
            self._forget()
        elif isinstance(change, Health) and change.kind in CORE_KINDS:
            self._note_health(change)
        if self._touched:
            self._publish()

    def entries(self, node: str) -> list[TimelineEntry]:
        """The entries of a node. NO_NODE also has those of the nodes that are gone."""
        if node == NO_NODE:
            return [entry for name in (NO_NODE, *self._departed) for entry in self._by_node[name].values()]
        if not self._store.mentions_node(node):
            return []
        seen = list(self._by_node[node].values())
        if node not in self._inferred:
            self._inferred[node] = self._infer(node, seen)
        return self._inferred[node] + seen

    def of_nodes(
        self, nodes: Collection[str] | None, inferred_for: Collection[str] | None = None
    ) -> list[TimelineEntry]:
        """The entries of these nodes, with what moved away from them and the gaps. None stands for all.

        What the objects tell of earlier times is worked out only for the nodes of `inferred_for`, if that is given.
        """
        names = self._store.node_names() if nodes is None else set(nodes)
        asked = names if inferred_for is None else names.intersection(inferred_for)
        inferred = [entry for name in sorted(asked) for entry in self.entries(name) if entry.inferred]
        seen = (entry for ring in self._rings.values() for entry in ring)
        return inferred + [
            entry
            for entry in seen
            if nodes is None
            or entry.what.subject is Subject.CONNECTION
            or entry.what.node in names
            or entry.what.from_node in names
        ]

    def seen(self, subject: Subject) -> list[TimelineEntry]:
        """The entries about nodes, volumes or findings that were seen happening, the oldest first."""
        return list(self._rings[subject])

    def seen_on(self, node: str) -> list[TimelineEntry]:
        """What was seen happening on a node, also on one that is gone."""
        return list(self._by_node[node].values())

    def kept_since(self, sort: str) -> float:
        """The time of the oldest entry of a sort that has had to drop some."""
        return self._rings[sort][0].at

    def nodes(self) -> set[str]:
        """The nodes that exist, and those that have entries."""
        return {*self._store.node_names(), *self._by_node} - {NO_NODE}

    def note(self, what: Difference, at: float) -> None:
        """Add what the store does not show, such as a finding."""
        self._add_all([what], at)
        self._publish()

    def troubled_nodes(self) -> set[str]:
        """The nodes that we saw change for the worse."""
        return {entry.what.node for entry in self._rings["node"] if entry.what.effect is Effect.WORSE}

    def gaps(self) -> list[TimelineEntry]:
        """The times at which our watch was lost or came back."""
        return list(self._rings["connection"])

    def documents(self, nodes: Collection[str] = ()) -> list[dict[str, Any]]:
        """The timeline for a snapshot's extras. With `nodes`, it has only their entries and the gaps."""
        entries = [
            (entry.number, entry.at, entry.what)
            for ring in self._rings.values()
            for entry in ring
            if not nodes or entry.what.node in nodes or entry.what.subject is Subject.CONNECTION
        ]
        return [timeline_document(sorted(entries))] if entries else []

    def restore(self, documents: Iterable[dict[str, Any]]) -> None:
        """Take over the timeline in a snapshot's extras. Raises InputError if it cannot be read."""
        for document in documents:
            for at, what in read_timeline(document):
                self._add_all([what], at)
        self._publish()

    def _forget(self) -> None:
        self._rings: dict[str, deque[TimelineEntry]] = {sort: deque() for sort in LIMITS}
        self._by_node: Index[TimelineEntry] = Index()
        self._inferred: dict[str, list[TimelineEntry]] = {}  # worked out when a node's entries are first asked for
        self._departed: set[str] = set()  # nodes that have entries, and no row in any table
        self._pod_was_on: Recent[str, str] = Recent(2000)
        self._volume_was_on: Recent[str, str] = Recent(5000)
        self.gone_nodes: Recent[str, Node] = Recent(5000)  # as they last were
        self.dropped: Counter[str] = Counter()  # the entries that were pushed out, by sort
        self._loaded: set[AnyKind] = set()
        self._lost_at: float | None = None
        self.watching_since: float | None = None  # when the nodes were first listed

    def _add_all(self, differences: Iterable[Difference], at: float) -> None:
        for what in differences:
            if len(what.message) > _MESSAGE_LENGTH:
                what = replace(what, message=f"{what.message[: _MESSAGE_LENGTH - 1]}…")
            sort = str(what.subject)
            if what.subject is Subject.POD and (what.effect is not Effect.NEUTRAL or what.from_node):
                sort = "pod-trouble"
            ring, entry = self._rings[sort], TimelineEntry(at, what, next(self._numbers))
            ring.append(entry)
            self._by_node.add(what.node, str(entry.number), entry)
            self._touched.add(what.node)
            if len(ring) > LIMITS[sort]:
                oldest = ring.popleft()
                self.dropped[sort] += 1
                self._by_node.discard(oldest.what.node, str(oldest.number))
                self._touched.add(oldest.what.node)

    def _publish(self) -> None:
        touched, self._touched = self._touched, set()
        for node in touched - {NO_NODE}:
            departed = node in self._by_node and not self._store.mentions_node(node)
            if departed:
                self._departed.add(node)
                touched.add(NO_NODE)
            elif node in self._departed:
                self._departed.remove(node)
                touched.add(NO_NODE)
        self._store.touch(Output.TIMELINE, touched)

    def _pod_origin(self, old: Pod | None, new: Pod | None) -> str:
        """The node on which an earlier pod of this name was. A StatefulSet's pod goes, returns and is scheduled."""
        if old is not None and old.spec.node_name and (new is None or not new.spec.node_name):
            owner = old.metadata.controller
            if owner is None or owner.kind not in ("ReplicaSet", "DaemonSet", "Job"):
                self._pod_was_on.remember(old.key, old.spec.node_name)
        return self._pod_was_on.pop(new.key, "") if new is not None and new.spec.node_name else ""

    def _note_volumes(self, at: float) -> None:
        store, before = self._store, self._volumes_before
        pairs = [pair for node in sorted(before) for pair in changed_volumes(before[node], volumes_on(store, node))]
        for old, _ in pairs:
            if old is not None and old.facts.attached and identity(old):
                self._volume_was_on.remember(identity(old), old.facts.node)
        for old, new in pairs:
            came_from = self._volume_was_on.get(identity(new), "") if new else ""
            self._add_all([volume_difference(store, old, new, came_from)], at)
        self._touched.update(self._departed.intersection(before))
        self._touched.update(node for node in before if not store.mentions_node(node))
        self._volumes_before = {}

    def _note_health(self, change: Health) -> None:
        store = self._store
        if change.coverage.has_data and change.kind not in self._loaded:
            self._loaded.add(change.kind)
            if change.kind is NODES:
                self.watching_since = change.at
            self._touched.update(self._by_node, self._inferred)
            self._inferred.clear()
        stale = any(store.coverage(kind).state is State.STALE for kind in CORE_KINDS)
        if stale and self._lost_at is None:
            self._lost_at = change.coverage.since or change.at
            what = f"lost the watch of {change.kind}"
            if change.coverage.cause is not StaleCause.DISCONNECTED:
                what = f"{change.kind} are no longer current"
            message = f"{what}: {change.coverage.reason or 'no reason was given'}"
            last = self._rings["connection"]
            if not last or last[-1].what.event != "lost":  # a saved timeline has it already
                self._add_all(
                    [Difference(Subject.CONNECTION, "lost", None, NO_NODE, message, Effect.WORSE)], self._lost_at
                )
        elif not stale and self._lost_at is not None:
            message = f"watching again after {duration(change.at - self._lost_at)}; changes in the gap show late"
            self._add_all([Difference(Subject.CONNECTION, "back", None, NO_NODE, message, Effect.BETTER)], change.at)
            self._lost_at = None

    def _infer(self, node: str, seen: list[TimelineEntry]) -> list[TimelineEntry]:
        seen_at = {(entry.what.object, entry.what.after): entry.at for entry in seen}
        return [
            TimelineEntry(at, what, next(self._numbers), inferred=True)
            for at, what in inferred_changes(self._store, node)
            if at is not None
            and 0 < at < LATEST_TIME
            and seen_at.get((what.object, what.after), 0.0) < at - _SAME_MOMENT_SECONDS
        ]
