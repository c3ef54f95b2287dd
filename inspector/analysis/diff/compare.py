"""Two states of a cluster, compared. Only what both sides know can differ; the rest is named as not compared."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.analysis.diff.difference import Difference
from inspector.analysis.diff.nodes import node_differences
from inspector.analysis.diff.pods import pod_differences, pod_moved
from inspector.analysis.diff.volumes import changed_volumes, identity, volume_difference
from inspector.analysis.volumes.states import NodeVolume, VolumeState, volumes_on
from inspector.analysis.wording import listed
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import LabelSelector, split_key
from inspector.model.pod import Pod
from inspector.model.selectors import selects
from inspector.model.units import rfc3339
from inspector.store.store import Store

_DECIDE_VOLUMES: tuple[AnyKind, ...] = (NODES, PODS, PVS, PVCS, ATTACHMENTS)


@dataclass(frozen=True)
class Side:
    """One of the two states: a file or a cluster, at one time."""

    name: str
    store: Store
    at: float
    redacted: bool = False
    server: str = ""


@dataclass(frozen=True)
class NotCompared:
    """Something that one side does not know, so that it cannot differ."""

    what: str
    reason: str


@dataclass(frozen=True)
class Comparison:
    """The answer of `diff`."""

    old: Side
    new: Side
    differences: list[Difference]
    not_compared: list[NotCompared]
    # Things that the reader should know before trusting the differences.
    cautions: list[str]


def compare(old: Side, new: Side, selector: LabelSelector | None = None, namespace: str | None = None) -> Comparison:
    """The differences between two states. A node is selected if its labels match on either side."""
    a, b = old.store, new.store
    chosen = {
        name
        for store in (a, b)
        for name, node in store.nodes.items()
        if selector is not None and selects(selector, node.metadata.labels)
    }
    differences = [
        each
        for each in (*_nodes(a, b), *_volumes(a, b), *_pods(a, b))
        if (selector is None or each.node in chosen or each.from_node in chosen)
        and (not namespace or each.namespace in (None, namespace))
    ]
    return Comparison(old, new, differences, _not_compared(old, new), list(_cautions(old, new)))


def comparable(a: Store, b: Store, *, by_label: bool) -> bool:
    """Whether "no differences" would mean anything."""
    if by_label and not (a.coverage(NODES).has_data or b.coverage(NODES).has_data):
        return False
    for kind in (NODES, PODS):
        first, second = a.coverage(kind), b.coverage(kind)
        apart = first.nodes is not None and second.nodes is not None and first.nodes.isdisjoint(second.nodes)
        if _knows_some(first) and _knows_some(second) and not apart:
            return True
    return False


def _knows_some(coverage: Coverage) -> bool:
    return coverage.has_data or bool(coverage.nodes)


def _would_hold(store: Store, kind: AnyKind, node: str, namespace: str = "") -> bool:
    """Whether an object of that node and namespace would be in the store if it existed."""
    coverage = store.coverage(kind)
    if coverage.covers_node(node):
        return True
    in_scope = coverage.nodes is None or node in coverage.nodes
    in_namespace = coverage.namespaces is not None and namespace in coverage.namespaces
    return coverage.has_data and in_scope and in_namespace


def _nodes(a: Store, b: Store) -> Iterator[Difference]:
    for name in sorted(a.nodes.keys() | b.nodes.keys()):
        if all(name in store.nodes or _would_hold(store, NODES, name) for store in (a, b)):
            yield from node_differences(a.nodes.get(name), b.nodes.get(name))


def _pods(a: Store, b: Store) -> Iterator[Difference]:
    def lacking(store: Store, other: Store) -> list[Pod]:
        pods = (other.pods[key] for key in sorted(other.pods.keys() - store.pods.keys()))
        return [pod for pod in pods if _would_hold(store, PODS, pod.spec.node_name, pod.metadata.namespace)]

    for key, pod in b.pods.items():
        earlier = a.pods.get(key)
        if earlier is not None and earlier != pod:
            yield from pod_differences(earlier, pod)
    gone: dict[str, list[Pod]] = defaultdict(list)
    for pod in lacking(b, a):
        gone[_replica_owner(pod)].append(pod)
    added = lacking(a, b)
    # A replacement on the same node has not moved, and must not be paired with a pod elsewhere.
    stayed = {_owner_and_node(pod) for pod in added} & {_owner_and_node(pod) for pods in gone.values() for pod in pods}
    movers = {
        owner: [pod for pod in pods if _owner_and_node(pod) not in stayed] for owner, pods in gone.items() if owner
    }
    replaced = set()
    for pod in added:
        candidates = movers.get(_replica_owner(pod))
        if candidates and _owner_and_node(pod) not in stayed:
            earlier = candidates.pop()
            replaced.add(earlier.key)
            yield pod_moved(earlier.spec.node_name, pod, earlier.name)
        else:
            yield from pod_differences(None, pod)
    for pods in gone.values():
        yield from (each for pod in pods if pod.key not in replaced for each in pod_differences(pod, None))


def _replica_owner(pod: Pod) -> str:
    """The owner whose pods stand in for each other under new names, if there is one."""
    owner = pod.metadata.controller
    interchangeable = owner and owner.kind in ("ReplicaSet", "ReplicationController") and pod.spec.node_name
    return f"{pod.metadata.namespace}/{owner.name}" if owner and interchangeable else ""


def _owner_and_node(pod: Pod) -> tuple[str, str]:
    return _replica_owner(pod), pod.spec.node_name


def _volumes(a: Store, b: Store) -> Iterator[Difference]:
    def known(node: str, volume: NodeVolume | None) -> bool:
        namespace = split_key(volume.facts.claim)[0] if volume else ""
        return all(_would_hold(store, kind, node, namespace) for store in (a, b) for kind in _DECIDE_VOLUMES)

    pairs = [
        (old, new)
        for node in sorted(a.node_names() | b.node_names())
        for old, new in changed_volumes(volumes_on(a, node), volumes_on(b, node))
        if known(node, old or new)
    ]
    left = {identity(old): old.facts.node for old, _ in pairs if old and old.facts.attached and identity(old)}
    moved = {identity(new) for _, new in pairs if new and new.state is VolumeState.ATTACHED} & left.keys()
    for old, new in pairs:
        if old and new is None and old.state is VolumeState.ATTACHED and identity(old) in moved:
            continue  # the move says it
        yield volume_difference(b, old, new, left.get(identity(new), "") if new else "")


def _not_compared(old: Side, new: Side) -> list[NotCompared]:
    found: dict[str, dict[str, None]] = defaultdict(dict)  # by reason
    for side in (old, new):
        by_gap: dict[str, list[AnyKind]] = defaultdict(list)
        for kind in _DECIDE_VOLUMES:
            if gap := _describe_gap(side.store.coverage(kind), "objects"):
                by_gap[gap].append(kind)
        for kinds in by_gap.values():
            subjects = [kind.name for kind in kinds if kind in (NODES, PODS)] + ["volumes"]
            gap = _describe_gap(side.store.coverage(kinds[0]), ", ".join(kind.name for kind in kinds))
            found[f"{side.name} {gap}"].update(dict.fromkeys(subjects))
    missing = [NotCompared(listed(list(subjects)), reason) for reason, subjects in found.items()]
    if redacted := list(dict.fromkeys(side.name for side in (old, new) if side.redacted)):
        missing.append(NotCompared("annotations, environment values and commands", f"redacted in {listed(redacted)}"))
    return missing


def _describe_gap(coverage: Coverage, kinds: str) -> str:
    """What a side lacks of the named kinds, or nothing."""
    if coverage.whole:
        return ""
    if coverage.nodes is not None:
        return f"holds only those of {listed(sorted(coverage.nodes)) or 'no node'}"
    if coverage.namespaces is not None:
        return f"holds {kinds} only in {listed(sorted(coverage.namespaces)) or 'no namespace'}"
    if coverage.has_data:
        return f"may lack some {kinds}, so those that it lacks are left out"
    return f"has no {kinds} ({coverage.state.replace('-', ' ')})"


def _cautions(old: Side, new: Side) -> Iterator[str]:
    if old.server and new.server and old.server != new.server:
        yield f"These may be two clusters: {old.server} and {new.server}."
    if new.at < old.at - 1:
        yield f"{new.name} is older than {old.name}, so this reads backwards in time."
    for side in (old, new):
        coverages = [side.store.coverage(kind) for kind in _DECIDE_VOLUMES]
        if stale := [each.since or side.at for each in coverages if each.state is State.STALE]:
            yield f"{side.name} is stale: it shows the state of {rfc3339(min(stale))}."
        if any(each.assumed for each in coverages):
            yield f"{side.name} does not say whether it is complete: what it lacks counts as absent."
