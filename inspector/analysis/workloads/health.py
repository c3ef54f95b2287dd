"""A workload's pods: how many it wants, how many are ready, and how those are spread over nodes and zones."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import is_serving
from inspector.model.kinds import DAEMON_SETS, DEPLOYMENTS, JOBS, PODS, STATEFUL_SETS, AnyKind
from inspector.model.meta import NO_NODE, KubeObject
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.derived import Grouping
from inspector.store.store import Store

# They add what pods cannot tell, such as the number wanted. ReplicaSets are not read: a cluster keeps ten for each
# Deployment, and a pod's labels name its Deployment.
WORKLOAD_KINDS: dict[str, AnyKind] = {
    "deployment": DEPLOYMENTS,
    "statefulset": STATEFUL_SETS,
    "daemonset": DAEMON_SETS,
    "job": JOBS,
}
# Their pods have lasting identities, as the members of a quorum do.
_WITH_MEMBERS = ("statefulset", "strimzipodset")
_SMALLEST_QUORUM = 3

PODS_BY_WORKLOAD: Grouping[Pod] = Grouping(PODS, lambda pod: () if pod.finished else (str(workload_of(pod)),))


# These belong to no node, so nothing else would tell a table that one has changed.
_OBJECTS: dict[AnyKind, Grouping[KubeObject]] = {
    kind: Grouping(kind, lambda _: [""], lambda *_: [NO_NODE]) for kind in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)
}


@dataclass(frozen=True, slots=True)
class Workload:
    """A Deployment, a StatefulSet, a Job, another owner of pods, or a pod without one."""

    ref: ObjectRef
    pods: tuple[Pod, ...]  # those that have not finished
    ready: int
    wanted: int | None  # None if its own object is not known
    size: int  # the number wanted, or else the number that there are

    @property
    def majority(self) -> int | None:
        """How many members make a majority, for a workload that may be a quorum. Whether it is one is not known."""
        return self.size // 2 + 1 if self.ref.kind in _WITH_MEMBERS and self.size >= _SMALLEST_QUORUM else None


@dataclass(frozen=True, slots=True)
class Spread:
    """How many of some pods are on each node, and in each zone."""

    nodes: Counter[str]
    zones: Counter[str]  # without the pods whose node has no zone


def replicas_among(ref: ObjectRef, pods: Iterable[Pod]) -> int:
    """How many replicas these pods stand for. One that is being deleted has a successor, unless that needs its name."""
    return sum(not pod.deleting or ref.kind in _WITH_MEMBERS for pod in pods)


def pods_of(store: Store, ref: ObjectRef) -> Collection[Pod]:
    """A workload's pods that have not finished."""
    return PODS_BY_WORKLOAD.of(store)[str(ref)].values()


def workload(store: Store, ref: ObjectRef) -> Workload:
    """A workload with its pods. Its counts are lower bounds unless the store has all pods of its namespace."""
    pods = tuple(pods_of(store, ref))
    wanted = wanted_replicas(store, ref)
    return Workload(
        ref, pods, sum(map(is_serving, pods)), wanted, replicas_among(ref, pods) if wanted is None else wanted
    )


def all_workloads(store: Store) -> set[ObjectRef]:
    """Every owner of a pod that has not finished, and every Deployment, StatefulSet and DaemonSet."""
    groups = PODS_BY_WORKLOAD.of(store)
    found = {workload_of(next(iter(groups[name].values()))) for name in groups}
    for name, kind in WORKLOAD_KINDS.items():
        if kind is not JOBS:
            found.update(ObjectRef(name, key) for key in _OBJECTS[kind].of(store)[""])
    return {ref for ref in found if ref.kind != "node"}  # a Node owns the mirrors of its static pods


def spread_of(store: Store, pods: Iterable[Pod]) -> Spread:
    """Where the ready ones among these pods are."""
    nodes = Counter(pod.spec.node_name for pod in pods if is_serving(pod))
    zones: Counter[str] = Counter()
    for name, count in nodes.items():
        if name in store.nodes and (zone := store.nodes[name].zone):
            zones[zone] += count
    return Spread(nodes, zones)


def wanted_replicas(store: Store, ref: ObjectRef) -> int | None:
    """How many pods the workload wants. None if its own object is not known, or does not say."""
    if ref.kind == "deployment" and (deployment := store.all(DEPLOYMENTS).get(ref.key)):
        return deployment.spec.replicas
    if ref.kind == "statefulset" and (stateful_set := store.all(STATEFUL_SETS).get(ref.key)):
        return stateful_set.spec.replicas
    if ref.kind == "daemonset" and (daemon_set := store.all(DAEMON_SETS).get(ref.key)):
        return daemon_set.status.desired_number_scheduled
    return 1 if ref.kind == "pod" else None
