"""A bounded history of what changed."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import Annotated, Any

import msgspec

from inspector.analysis.diff.difference import Difference, Effect
from inspector.analysis.diff.nodes import node_differences
from inspector.analysis.diff.pods import pod_differences
from inspector.analysis.diff.volumes import changed_volumes, identity, volume_difference
from inspector.analysis.timeline.inferred import inferred_changes
from inspector.analysis.timeline.volumes import nodes_at_stake
from inspector.analysis.volumes.states import NodeVolume, volumes_on
from inspector.model.changes import Change, Health, Reset
from inspector.model.coverage import State
from inspector.model.errors import InputError
from inspector.model.kinds import CORE_KINDS, NODES, OWN_GROUP, PODS, TIMELINE, AnyKind
from inspector.model.meta import NO_NODE, KubeObject, Model
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.units import duration
from inspector.store.index import Index, Recent
from inspector.store.store import Store

FORMAT_VERSION = 1
# Each sort of entry only pushes out its own, so that routine pod churn costs nothing that matters.
LIMITS = {"node": 5000, "volume": 5000, "connection": 200, "pod-trouble": 2000, "pod": 1000}
_MESSAGE_LENGTH = 400
_LATEST = 253_370_764_800  # the year 9999
_SAME_MOMENT_SECONDS = 5.0


class Entry(Model, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=0, le=_LATEST)]
    what: Difference
    number: int = 0  # unique, and rising with the order of arrival
    # Not seen happening: the time is the object's own.
    inferred: bool = False


class _Saved(Model, frozen=True):
    format_version: int
    entries: list[Entry] = []


class Timeline:
    """Call `before` and `after` around each change to the store, and make `observe` one of its observers.

    Calls `store.touch(TIMELINE, nodes)` for the nodes whose entries changed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._numbers = count(1)
        self._touched: set[str] = set()
        self._volumes_before: dict[str, Sequence[NodeVolume]] = {}
        self._forget()

    def before(self, change: Change) -> None:
        self._volumes_before = {node: volumes_on(self._store, node) for node in nodes_at_stake(self._store, change)}

    def observe(self, kind: AnyKind, old: KubeObject | None, new: KubeObject | None, at: float) -> None:
        if kind is PODS:
            assert isinstance(old, Pod | None) and isinstance(new, Pod | None)
            self._add_all(pod_differences(old, new, self._pod_origin(old, new)), at)
        elif kind is NODES:
            assert isinstance(old, Node | None) and isinstance(new, Node | None)
            self._add_all(node_differences(old, new), at)
            if old is not None and new is None:
                self._inferred.pop(old.name, None)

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

    def entries(self, node: str) -> list[Entry]:
        """With NO_NODE, also those of nodes that are gone."""
        if node == NO_NODE:
            return [entry for name in (NO_NODE, *self._departed) for entry in self._by_node[name].values()]
        if not self._store.mentions_node(node):
            return []
        seen = list(self._by_node[node].values())
        if node not in self._inferred:
            self._inferred[node] = self._infer(node, seen)
        return self._inferred[node] + seen

    def gaps(self) -> list[Entry]:
        return list(self._rings["connection"])

    def documents(self, nodes: Collection[str] = ()) -> list[dict[str, Any]]:
        """For a snapshot's extras; with `nodes`, only their entries and the gaps."""
        entries = [
            entry
            for sort, ring in self._rings.items()
            for entry in ring
            if not nodes or entry.what.node in nodes or sort == "connection"
        ]
        saved = msgspec.to_builtins(_Saved(FORMAT_VERSION, sorted(entries, key=lambda entry: entry.number)))
        head = {"apiVersion": f"{OWN_GROUP}/v1", "kind": TIMELINE.kind, "metadata": {"name": "timeline"}}
        return [head | saved] if entries else []

    def restore(self, documents: Iterable[dict[str, Any]]) -> None:
        """From a snapshot's extras. Raises InputError for a timeline that cannot be read."""
        for document in documents:
            if document.get("kind") != TIMELINE.kind:
                continue
            if str(document.get("formatVersion")) != str(FORMAT_VERSION):
                raise InputError("the saved timeline is of a format version that this kube-node-inspector cannot read")
            try:
                saved = msgspec.convert(document, _Saved, strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"the saved timeline is damaged: {error}") from None
            for entry in saved.entries:
                self._add_all([entry.what], entry.at)
        self._publish()

    def _forget(self) -> None:
        self._rings: dict[str, deque[Entry]] = {sort: deque() for sort in LIMITS}
        self._by_node: Index[Entry] = Index()
        self._inferred: dict[str, list[Entry]] = {}  # worked out when a node's entries are first asked for
        self._departed: set[str] = set()  # nodes that have entries, and no row in any table
        self._pod_was_on: Recent[str, str] = Recent(2000)
        self._volume_was_on: Recent[str, str] = Recent(5000)
        self._loaded: set[AnyKind] = set()
        self._lost_at: float | None = None

    def _add_all(self, differences: Iterable[Difference], at: float) -> None:
        for what in differences:
            if len(what.message) > _MESSAGE_LENGTH:
                what = msgspec.structs.replace(what, message=f"{what.message[: _MESSAGE_LENGTH - 1]}…")
            sort = what.subject if what.subject in LIMITS else "pod"
            if sort == "pod" and (what.effect is not Effect.NEUTRAL or what.from_node):
                sort = "pod-trouble"
            ring, entry = self._rings[sort], Entry(at, what, next(self._numbers))
            ring.append(entry)
            self._by_node.add(what.node, str(entry.number), entry)
            self._touched.add(what.node)
            if len(ring) > LIMITS[sort]:
                oldest = ring.popleft()
                self._by_node.discard(oldest.what.node, str(oldest.number))
                self._touched.add(oldest.what.node)

    def _publish(self) -> None:
        touched, self._touched = self._touched, set()
        for node in touched - {NO_NODE}:
            departed = node in self._by_node and not self._store.mentions_node(node)
            if departed or node in self._departed:
                touched.add(NO_NODE)
                (self._departed.add if departed else self._departed.discard)(node)
        self._store.touch(TIMELINE, touched)

    def _pod_origin(self, old: Pod | None, new: Pod | None) -> str:
        """A StatefulSet's pod moves in three steps: it goes, comes back under its name, and is scheduled."""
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
            self._touched.update(self._by_node, self._inferred)
            self._inferred.clear()
        stale = any(store.coverage(kind).state is State.STALE for kind in CORE_KINDS)
        if stale and self._lost_at is None:
            self._lost_at = change.coverage.since or change.at
            message = f"lost the watch of {change.kind}: {change.coverage.reason or 'no reason was given'}"
            last = self._rings["connection"]
            if not last or last[-1].what.change != "connection-lost":  # a saved timeline has it already
                self._add_all([Difference("connection-lost", "", NO_NODE, message, Effect.WORSE)], self._lost_at)
        elif not stale and self._lost_at is not None:
            message = f"watching again after {duration(change.at - self._lost_at)}; changes in the gap show late"
            self._add_all([Difference("connection-back", "", NO_NODE, message, Effect.BETTER)], change.at)
            self._lost_at = None

    def _infer(self, node: str, seen: list[Entry]) -> list[Entry]:
        seen_at = {(entry.what.object, entry.what.after): entry.at for entry in seen}
        return [
            Entry(at, what, next(self._numbers), inferred=True)
            for at, what in inferred_changes(self._store, node)
            if at is not None
            and 0 < at < _LATEST
            and seen_at.get((what.object, what.after), 0.0) < at - _SAME_MOMENT_SECONDS
        ]
