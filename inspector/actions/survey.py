"""Fresh reads for a plan, and a private store to hold them, so that a plan uses the same rules as the screen."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from inspector.actions.job import Job
from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, node_heartbeat
from inspector.analysis.nodes.liveness import Liveness, liveness_of
from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS
from inspector.background.threads import in_parallel
from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import KubeObject
from inspector.model.node import Lease, Node, node_lease_key
from inspector.model.pod import Pod
from inspector.sources.cluster.failures import is_forbidden
from inspector.sources.writer import T
from inspector.store.store import Store

# Beyond this many nodes, one list of all pods is cheaper than one for each node.
FEW_NODES = 16


def fill(store: Store, kind: AnyKind, objects: Iterable[KubeObject | None], at: float = 0.0) -> None:
    """Put objects into a store and mark their kind complete. It must be given every one that will be looked for."""
    found = [each for each in objects if each is not None]
    store.apply(Put(kind, found, at, listed=True, shared=True))
    store.apply(Replaced(kind, {each.key for each in found}, at))
    store.apply(Health(kind, COMPLETE, at))


def fill_with_all(job: Job, store: Store, wanted: Sequence[AnyKind]) -> None:
    """Put all the cluster's objects of these kinds into a store."""
    for kind, objects in zip(wanted, in_parallel(job.every, wanted), strict=True):
        fill(store, kind, objects)


def whole_cluster(job: Job) -> Store:
    """A new store with all that a rehearsal reads. A kind that cannot be read is unknown there, with the reason."""

    def read(kind: AnyKind) -> list[KubeObject] | ClusterError:
        try:
            return job.every(kind)
        except ClusterError as error:
            return error

    job.on_progress("Reading the cluster's nodes, pods and volumes")
    store = Store()
    for kind, found in zip(REHEARSAL_KINDS, in_parallel(read, REHEARSAL_KINDS), strict=True):
        job.stop_if_cancelled()
        if isinstance(found, ClusterError):
            store.apply(Health(kind, Coverage(State.NOT_COLLECTED, str(found)), 0.0))
        else:
            fill(store, kind, found)
    return store


def with_at_hand(job: Job, store: Store) -> Job:
    """The job for the rest of one preview, which then does not list again what the store has just been given."""
    listed = {kind: store.all(kind) for kind in REHEARSAL_KINDS if store.coverage(kind).whole}
    return replace(job, at_hand={**job.at_hand, **listed})


def heartbeat_of(lease: Lease, now: float, others: Iterable[Lease] = ()) -> Heartbeat:
    """The verdict on a Lease that has just been read. The control plane's own, as `others`, can show a stall."""
    store = Store()
    fill(store, kinds.LEASES, [lease, *others], now)
    return node_heartbeat(store, lease.name, now)


def read_liveness(job: Job, node: Node) -> Liveness:
    """Whether a node is alive. If its Lease cannot be read, its conditions alone decide."""
    heartbeat = Heartbeat(LeaseState.UNKNOWN)
    with suppress(ClusterError):
        if lease := job.writer.get(kinds.LEASES, node_lease_key(node.name)):
            now = job.writer.now()
            heartbeat = heartbeat_of(lease, now)
            if heartbeat.state is LeaseState.SILENT and not node.unreachable:
                heartbeat = heartbeat_of(lease, now, job.writer.get_all(kinds.LEASES, namespace="kube-system"))
    return liveness_of(node, heartbeat, job.writer.now())


def all_pods_of(job: Job, node: str) -> list[Pod]:
    """A node's pods in all namespaces, as of now."""
    try:
        return job.writer.get_all(kinds.PODS, node=node)
    except ClusterError as error:
        if is_forbidden(error):
            raise RefusedError(f"this needs the pods of {node} in all namespaces: {error}") from None
        raise


def by_node(pods: Iterable[Pod], nodes: Iterable[str]) -> dict[str, list[Pod]]:
    """The pods of each of these nodes."""
    found: dict[str, list[Pod]] = {name: [] for name in nodes}
    for pod in pods:
        if pod.spec.node_name in found:
            found[pod.spec.node_name].append(pod)
    return found


def in_namespaces_of(job: Job, kind: Kind[T], pods: Iterable[Pod]) -> list[T]:
    """The objects of a kind that share a namespace with one of the pods, for a preview."""
    namespaces = {pod.metadata.namespace for pod in pods}
    if kind in job.at_hand:
        return [each for each in job.every(kind) if each.metadata.namespace in namespaces]
    lists = in_parallel(lambda namespace: job.writer.get_all(kind, namespace=namespace), sorted(namespaces))
    return [each for found in lists for each in found]


def with_volumes(job: Job, pods: Sequence[Pod], more_pvs: Iterable[str] = ()) -> Store:
    """A new store with the pods' claims and the PVs behind them."""
    store = Store()
    claims = sorted({key for pod in pods for key in pod.claim_keys()})
    fill(store, kinds.PVCS, in_parallel(lambda key: job.one(kinds.PVCS, key), claims))
    names = sorted({claim.spec.volume_name for claim in store.claims.values()}.union(more_pvs) - {""})
    fill(store, kinds.PVS, in_parallel(lambda name: job.one(kinds.PVS, name), names))
    return store
