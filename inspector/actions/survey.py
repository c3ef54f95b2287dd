"""A private store, filled with what one plan needs, so that a plan uses the same rules as the screen."""

from collections.abc import Iterable, Sequence

from inspector.actions.job import Job
from inspector.analysis.nodes.heartbeat import Heartbeat, node_heartbeat
from inspector.background.threads import in_parallel
from inspector.model import kinds
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import KubeObject
from inspector.model.node import Lease
from inspector.model.pod import Pod
from inspector.sources.cluster.failures import is_forbidden
from inspector.sources.writer import T
from inspector.store.store import Store


def fill(store: Store, kind: AnyKind, objects: Iterable[KubeObject | None], at: float = 0.0) -> None:
    """Marks the kind complete, so it must be given every object that will be looked for."""
    found = [each for each in objects if each is not None]
    store.apply(Put(kind, found, at, listed=True))
    store.apply(Replaced(kind, {each.key for each in found}, at))
    store.apply(Health(kind, COMPLETE, at))


def heartbeat_of(lease: Lease, now: float) -> Heartbeat:
    store = Store()
    fill(store, kinds.LEASES, [lease], now)
    return node_heartbeat(store, lease.name, now)


def all_pods_of(job: Job, node: str) -> list[Pod]:
    try:
        return job.writer.get_all(kinds.PODS, node=node)
    except ClusterError as error:
        if is_forbidden(error):
            raise RefusedError(f"this needs the pods of {node} in all namespaces: {error}") from None
        raise


def in_namespaces_of(job: Job, kind: Kind[T], pods: Iterable[Pod]) -> list[T]:
    namespaces = sorted({pod.metadata.namespace for pod in pods})
    lists = in_parallel(lambda namespace: job.writer.get_all(kind, namespace=namespace), namespaces)
    return [each for found in lists for each in found]


def with_volumes(job: Job, pods: Sequence[Pod], more_pvs: Iterable[str] = ()) -> Store:
    """The pods' claims and what stands behind them."""
    store = Store()
    claims = sorted({key for pod in pods for key in pod.claim_keys()})
    fill(store, kinds.PVCS, in_parallel(lambda key: job.one(kinds.PVCS, key), claims))
    names = sorted({claim.spec.volume_name for claim in store.claims.values()}.union(more_pvs) - {""})
    fill(store, kinds.PVS, in_parallel(lambda name: job.one(kinds.PVS, name), names))
    return store


def add_whole(job: Job, store: Store, wanted: Sequence[AnyKind]) -> None:
    for kind, objects in zip(wanted, in_parallel(job.every, wanted), strict=True):
        fill(store, kind, objects)
