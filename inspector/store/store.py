"""Objects by key and by node, with each kind's coverage.

There are two ways to hear of a change. A listener is called with each object as it changes, for indexes and histories.
A subscriber asks, when it has time, which nodes have changed, for everything that is worked out by node.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from inspector.model import kinds
from inspector.model.backing import uses_storage
from inspector.model.changes import Change, Health, Put, Removed, Replaced, Reset
from inspector.model.cordon import JournalCordon
from inspector.model.coverage import NOT_COLLECTED, Coverage, StaleCause, State
from inspector.model.event import Event
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import NO_NODE, KubeObject, key_of
from inspector.model.node import Lease
from inspector.model.pod import Pod
from inspector.model.recent import Recent
from inspector.model.sharing import Sharing
from inspector.store.concerned import ConcernedNodes
from inspector.store.dirty import Dirty, Subscriptions, Topic
from inspector.store.heartbeats import PAUSE_SECONDS, Heartbeats
from inspector.store.index import Index
from inspector.store.usage_history import UsageHistory
from inspector.store.volume_links import LINKED_KINDS, VolumeLinks

T = TypeVar("T", bound=KubeObject)
R = TypeVar("R")

_BEFORE_A_NODE = (kinds.NODE_CLAIMS, kinds.MACHINES, kinds.CLIENT_CERTIFICATE_REQUESTS)
_BACKLOG = "changes arrive faster than this program can apply them"


class ObjectChange(NamedTuple):
    """One object's old and new form. None stands for no object."""

    kind: AnyKind
    old: KubeObject | None
    new: KubeObject | None
    at: float
    # It changed in the cluster while we followed. False for a first list, lost rights and a reset.
    happened: bool


Listener = Callable[[ObjectChange], None]


class Store:
    """What is known of the cluster. Only one thread may use it."""

    def __init__(self) -> None:
        self._objects: dict[AnyKind, dict[str, Any]] = {kind: {} for kind in kinds.KINDS}
        self._by_node: dict[AnyKind, Index[Any]] = {kind: Index() for kind in kinds.KINDS}
        self._events: dict[AnyKind, Index[Event]] = {kind: Index() for kind in kinds.KINDS if kind.struct is Event}
        self._coverage: dict[AnyKind, Coverage] = {}
        self._confirmed_gone: Recent[tuple[AnyKind, str], float] = Recent(50_000)
        self._subscriptions = Subscriptions()
        self._sharing = Sharing()
        self._listeners: dict[AnyKind, list[Listener]] = {kind: [] for kind in kinds.KINDS}
        self._on_reset: list[Callable[[], None]] = []
        self.nodes = self.all(kinds.NODES)
        self.leases = self.all(kinds.LEASES)
        self.pods = self.all(kinds.PODS)
        self.pvs = self.all(kinds.PVS)
        self.claims = self.all(kinds.PVCS)
        self.csi_nodes = self.all(kinds.CSI_NODES)
        self.csi_drivers = self.all(kinds.CSI_DRIVERS)
        self.links = VolumeLinks(self.claims)
        self._concerned = ConcernedNodes(
            self.links, self.nodes, self.pods, self._by_node[kinds.ATTACHMENTS], self.events_about
        )
        self.server_version = ""  # such as v1.34.3; empty if it is not known
        self.journal_cordons: Mapping[str, JournalCordon] = {}  # by the node's UID
        self.heartbeats = Heartbeats()
        self.stalled_kinds: set[AnyKind] = set()  # those whose storage does not answer
        self._backlog_since: float | None = None
        self.usage = UsageHistory()
        self.listen([kinds.NODE_METRICS, kinds.POD_METRICS, kinds.KUBELET_REPORTS], self._note_usage)

    def all(self, kind: Kind[T]) -> Mapping[str, T]:
        return self._objects[kind]

    def on_node(self, kind: Kind[T], node: str) -> Collection[T]:
        return self._by_node[kind][node].values()

    def events_about(self, kind: Kind[Event], involved_kind: str, key: str) -> Collection[Event]:
        """The EVENTS or WARNINGS about an object, for example `events_about(WARNINGS, "Pod", "shop/db-0")`."""
        return self._events[kind][f"{involved_kind} {key}"].values()

    def node_names(self) -> set[str]:
        """The nodes that exist, and those that pods or attachments still name."""
        return {*self.nodes, *self._by_node[kinds.PODS], *self._by_node[kinds.ATTACHMENTS]} - {NO_NODE}

    def mentions_node(self, name: str) -> bool:
        named = name in self.nodes or name in self._by_node[kinds.PODS] or name in self._by_node[kinds.ATTACHMENTS]
        return named and name != NO_NODE

    def awaits_node(self, name: str) -> bool:
        """Whether a NodeClaim, a Machine or a kubelet's request to join stands under this name."""
        return any(name in self._by_node[kind] for kind in _BEFORE_A_NODE)

    def coverage(self, kind: AnyKind) -> Coverage:
        coverage = self._coverage.get(kind, NOT_COLLECTED)
        if self._backlog_since is not None and coverage.live and coverage.cached:
            since = self._backlog_since
            return replace(coverage, state=State.STALE, cause=StaleCause.BEHIND, reason=_BACKLOG, since=since)
        return coverage

    def set_backlog(self, since: float | None) -> None:
        """Count the watched kinds as behind since then, while their changes wait to be applied. None ends that."""
        self._backlog_since = since

    def is_gone(self, kind: AnyKind, key: str) -> bool:
        """Whether a Node or PV is proved absent. In a file whose coverage is `assumed`, that means absent from it."""
        if key in self._objects[kind]:
            return False
        coverage = self.coverage(kind)
        if kind is kinds.NODES:
            covered = coverage.covers_node(key)
        else:  # a snapshot of some nodes holds every PV that they name
            covered = coverage.whole or bool(
                coverage.nodes and any(map(coverage.covers_node, self.links.nodes_of_pv(key)))
            )
        return covered and (not coverage.cached or (kind, key) in self._confirmed_gone)

    def doubts(self, node: str) -> list[tuple[AnyKind, str]]:
        """The Node and PVs that this node's objects name, and that only a lagging cache says are absent."""
        named: list[tuple[AnyKind, str]] = [(kinds.NODES, node)] if self.mentions_node(node) else []
        for attachment in self.on_node(kinds.ATTACHMENTS, node):
            if pv := attachment.spec.source.persistent_volume_name:
                named.append((kinds.PVS, pv))
        return [
            (kind, key)
            for kind, key in named
            if key not in self._objects[kind] and self.coverage(kind).whole and not self.is_gone(kind, key)
        ]

    def listen(self, to: Iterable[AnyKind], listener: Listener, *, on_reset: Callable[[], None] | None = None) -> None:
        """Call `listener` with each object that changes. A reset removes every object, and then calls `on_reset`."""
        for kind in to:
            self._listeners[kind].append(listener)
        if on_reset:
            self._on_reset.append(on_reset)

    def subscribe(self, to: Iterable[Topic]) -> Dirty:
        """Collect the nodes that change, for `take`. At first that is all of them."""
        return self._subscriptions.subscribe(to)

    def take(self, dirty: Dirty) -> set[str]:
        """The nodes that changed for a subscriber, NO_NODE among them when loose objects did."""
        nodes, dirty.nodes = dirty.nodes, set()
        if dirty.everything:
            dirty.everything = False
            nodes |= self.node_names() | {NO_NODE}
            nodes.update(*(self._by_node[kind] for kind in dirty.kinds if kind in self._by_node))
        return nodes

    def touch(self, topic: Topic, nodes: Collection[str]) -> None:
        """Mark these nodes as changed for the topic's subscribers."""
        self._subscriptions.touch(topic, nodes)

    def as_changes(self, of: Collection[AnyKind], at: float) -> list[Change]:
        """The changes that give a new store the same objects of these kinds. Another thread may apply them."""
        changes: list[Change] = []
        for kind in of:
            gone = [key for gone_kind, key in self._confirmed_gone if gone_kind is kind]
            present = list(self._objects[kind].values())
            changes += [
                Removed(kind, gone, at),
                Put(kind, present, at, listed=True, shared=True),
                Health(kind, self.coverage(kind), at),
            ]
        return changes

    def apply(self, change: Change) -> None:
        match change:
            case Put():
                self._put(change)
            case Removed():
                self._removed(change)
            case Replaced():
                self._replaced(change)
            case Health():
                self._health(change)
            case Reset():
                self._reset(change.at)

    def _put(self, change: Put) -> None:
        kind, objects = change.kind, self._objects[change.kind]
        happened = self.coverage(kind).whole or not change.listed
        touched: set[str] = set()
        changed, is_followed = False, self._subscriptions.is_followed(kind)
        arrived = self._without_renewals(change) if kind is kinds.LEASES else change.objects
        for new in arrived:
            key = new.key
            old = objects.get(key)
            if old is not None:
                if old == new:
                    continue
                self._unlink(kind, key, old, touched)
            if isinstance(new, Pod):
                self._admit_pod(old, new, change)
            objects[key] = new
            self._link(kind, key, new, touched if is_followed else None)
            changed = True
            for listener in self._listeners[kind]:
                listener(ObjectChange(kind, old, new, change.at, happened))
        if changed and is_followed:
            self._changed(kind, touched)
        elif changed:
            self._subscriptions.touch_all(kind)  # for what a listener has worked out meanwhile

    def _without_renewals(self, change: Put) -> Iterator[KubeObject]:
        """The Leases that are more than renewed. The others are stored here, and wake nobody while their nodes live."""
        leases = self._objects[kinds.LEASES]
        if not change.listed:
            self.heartbeats.watch_alive(change.at)
        for lease in cast(Iterable[Lease], change.objects):
            key = lease.key
            self.heartbeats.observe(key, lease, change)
            if key in leases and _only_renewed(leases[key], lease):
                leases[key] = lease
                name = lease.nodes()[0]
                self._by_node[kinds.LEASES].add(name, key, lease)
                if name in self.nodes and self.nodes[name].unreachable:
                    self.touch(kinds.LEASES, [name])
            else:
                yield lease

    def _admit_pod(self, old: Pod | None, new: Pod, change: Put) -> None:
        if old is not None and not change.listed and not old.terminated and _lets_go(old, new):
            self.links.note_release(old, change.at)
        if old is not None or not change.shared:
            self._sharing.share(new, old)

    def _removed(self, change: Removed) -> None:
        kind = change.kind
        for key in change.keys:
            if kind is kinds.PODS and (pod := self.pods.get(key)) and not pod.terminated:
                self.links.note_release(pod, change.at)
            if kind in (kinds.NODES, kinds.PVS):
                self._confirmed_gone.remember((kind, key), change.at)
                self.touch(kind, self._concerned.of_node(key) if kind is kinds.NODES else self.links.nodes_of_pv(key))
        self._drop(kind, change.keys, change.at, happened=True)

    def _replaced(self, change: Replaced) -> None:
        kind = change.kind
        scope = self._objects[kind] if change.node is None else self._by_node[kind][change.node]
        vanished = scope.keys() - change.keys
        if change.namespace is not None:
            vanished = {key for key in vanished if key.startswith(f"{change.namespace}/")}
        self._drop(kind, vanished, change.at, happened=self.coverage(kind).whole)
        if kind is kinds.LEASES:
            self.heartbeats.listed(change.at)

    def _health(self, change: Health) -> None:
        kind, new = change.kind, change.coverage
        old, self._coverage[kind] = self._coverage.get(kind, NOT_COLLECTED), new
        self._note_stall(change, old)
        if new.state in (State.FORBIDDEN, State.NOT_SERVED):
            self._drop(kind, list(self._objects[kind]), change.at, happened=False)
        if kind is kinds.LEASES and new.state not in (State.COMPLETE, State.PARTIAL):
            self.heartbeats.watch_lost()
        if kind in kinds.MANAGER_KINDS:  # so that news of a manager that is absent has nothing worked out again
            self.touch(kind, [NO_NODE, *self._by_node[kind]])
        elif old.extent == new.extent:
            self.touch(kind, (old.nodes or frozenset()) ^ (new.nodes or frozenset()))
        else:
            self._subscriptions.touch_all(kind)

    def _note_stall(self, change: Health, old: Coverage) -> None:
        kind, new = change.kind, change.coverage
        stalled = new.state is State.STALE and new.cause is StaleCause.STALLED
        if stalled == (kind in self.stalled_kinds):
            return
        self.stalled_kinds ^= {kind}
        self.touch(kinds.LEASES, [NO_NODE])  # for the finding, whichever kind it was
        if not stalled:
            # The last renewals before the stall may be a checkpoint's interval older than its first failed read.
            self.heartbeats.last_pause = ((old.since or change.at) - PAUSE_SECONDS, change.at)

    def _reset(self, at: float) -> None:
        for kind in kinds.KINDS:
            self._drop(kind, list(self._objects[kind]), at, happened=False)
            self._subscriptions.touch_all(kind)
        self._coverage.clear()
        self.stalled_kinds.clear()
        self._confirmed_gone.clear()
        self.links.released_at.clear()
        self.heartbeats = Heartbeats()
        for forget in self._on_reset:
            forget()

    def _note_usage(self, change: ObjectChange) -> None:
        if change.happened:
            self.usage.observe(change.old, change.new)

    def _drop(self, kind: AnyKind, keys: Iterable[str], at: float, *, happened: bool) -> None:
        touched: set[str] = set()
        changed = False
        for key in keys:
            old = self._objects[kind].pop(key, None)
            if old is None:
                continue
            changed = True
            self._unlink(kind, key, old, touched)
            if kind is kinds.LEASES:
                self.heartbeats.forget(key)
            for listener in self._listeners[kind]:
                listener(ObjectChange(kind, old, None, at, happened))
        if changed:
            self._changed(kind, touched)

    def _link(self, kind: AnyKind, key: str, found: KubeObject, touched: set[str] | None) -> None:
        """Index the object, and add the nodes that it concerns to `touched`, if that is given."""
        for node in found.nodes():
            self._by_node[kind].add(node, key, found)
        if isinstance(found, Pod) and not uses_storage(found):  # most pods, and the rest is costly
            if touched is not None:
                touched.add(found.spec.node_name)
            return
        if kind in LINKED_KINDS:
            self.links.add(key, found)
            if self._confirmed_gone:
                self._confirmed_gone.pop((kind, key), None)
        elif isinstance(found, Event):
            self._events[kind].add(_subject(found), key, found)
            # The end of a first list touches every node, and tracing each event would search all others of its pod.
            if not found.nodes() and self.coverage(kind).state is State.LOADING:
                return
        if touched is not None:
            self._concerned.add(kind, key, found, touched)

    def _unlink(self, kind: AnyKind, key: str, found: KubeObject, touched: set[str]) -> None:
        self._concerned.add(kind, key, found, touched)
        for node in found.nodes():
            self._by_node[kind].discard(node, key)
        if kind in LINKED_KINDS:
            self.links.discard(key, found)
        elif isinstance(found, Event):
            self._events[kind].discard(_subject(found), key)

    def _changed(self, kind: AnyKind, touched: set[str]) -> None:
        if kind.node_link is kinds.NodeLink.EVERY_NODE:
            self._subscriptions.touch_all(kind)
        else:
            self.touch(kind, touched)


def per_node(*depends_on: AnyKind) -> Callable[[Callable[[Store, str], R]], Callable[[Store, str], R]]:
    """Keep a pure function's result until one of these kinds changes for the node. It must not read the clock."""

    def decorate(function: Callable[[Store, str], R]) -> Callable[[Store, str], R]:
        @wraps(function)
        def remembered(store: Store, node: str) -> R:
            results = store._subscriptions.results_of(function, depends_on)
            if node in results:
                return cast(R, results[node])
            result = function(store, node)
            if store.mentions_node(node):  # so that nodes that left are not kept for ever
                results[node] = result
            return result

        return remembered

    return decorate


def _only_renewed(old: Lease, new: Lease) -> bool:
    return (
        old.metadata.uid == new.metadata.uid
        and old.spec.holder_identity == new.spec.holder_identity
        and old.spec.lease_duration_seconds == new.spec.lease_duration_seconds
        and old.metadata.labels == new.metadata.labels
        and old.metadata.owner_references == new.metadata.owner_references
    )


def _lets_go(old: Pod, new: Pod) -> bool:
    return new.terminated or old.metadata.uid != new.metadata.uid


def _subject(event: Event) -> str:
    about = event.involved_object
    namespace = "" if about.kind in ("Node", "PersistentVolume", "NodeClaim", "NodePool") else about.namespace
    return f"{about.kind} {key_of(namespace, about.name)}"
