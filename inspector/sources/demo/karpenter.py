"""Karpenter's NodePools and NodeClaims for the demo's nodes."""

from collections.abc import Iterator

from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import GPU, stable_uid
from inspector.sources.demo.nodes import ACCELERATED, CAPACITY_LABEL, GENERAL, MEMORY, POOL_LABEL, REGION, DemoPool
from inspector.sources.demo.world import HOUR, MINUTE, World, stamp

_API = "karpenter.sh/v1"
# These still run the image from before the last update.
_DRIFTED = ("worker-1", "worker-2", "worker-3")
_REGISTRATION_SECONDS = 15 * MINUTE
_DISRUPTION: dict[DemoPool, RawObject] = {
    GENERAL: {
        "consolidationPolicy": "WhenEmptyOrUnderutilized",
        "consolidateAfter": "5m",
        "budgets": [{"nodes": "10%"}],
    },
    MEMORY: {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "30m", "budgets": [{"nodes": "1"}]},
    ACCELERATED: {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1h", "budgets": [{"nodes": "1"}]},
}
_LIMITS = {GENERAL: {"cpu": "400"}, MEMORY: {"cpu": "320"}, ACCELERATED: {GPU: "32"}}


def pools_and_claims(world: World) -> Iterator[RawObject]:
    nodes = [node for node in world.cluster.structs(NODES).values() if node.pool]
    oldest = min(_born(node) for node in nodes)
    for pool in _DISRUPTION:
        yield _node_pool(pool, sum(node.pool == pool.name for node in nodes), oldest)
    newest = max(_born(node) for node in nodes)
    for node in nodes:
        yield _joined_claim(node, drifted_at=newest - 5 * HOUR if node.name in _DRIFTED else None)
    # A machine of the memory pool does not join. Each time that Karpenter gives up, it launches another.
    first = newest + 43 * MINUTE
    attempt = int(max(0, world.now - first) // _REGISTRATION_SECONDS)
    yield _stuck_claim(attempt, first + attempt * _REGISTRATION_SECONDS)


def _born(node: Node) -> float:
    assert node.metadata.creation_timestamp is not None
    return node.metadata.creation_timestamp.timestamp()


def _meta(name: str, created: float, labels: dict[str, str]) -> RawObject:
    return {"name": name, "uid": stable_uid(name), "creationTimestamp": stamp(created), "labels": labels}


def _condition(type_: str, at: float, status: str = "True", reason: str = "", message: str = "") -> RawObject:
    said = {"reason": reason or type_, "message": message}
    return {"type": type_, "status": status, **said, "lastTransitionTime": stamp(at)}


def _node_pool(pool: DemoPool, size: int, created: float) -> RawObject:
    requirement = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [pool.instance_type]}
    template = {"requirements": [requirement], "taints": [{"key": GPU, "effect": "NoSchedule"}] if pool.taint else []}
    resources = {"cpu": str(size * pool.cores), "memory": f"{size * pool.memory}Gi", "nodes": str(size)}
    return {
        "apiVersion": _API,
        "kind": "NodePool",
        "metadata": _meta(pool.name, created, {}),
        "spec": {"template": {"spec": template}, "disruption": _DISRUPTION[pool], "limits": _LIMITS[pool]},
        "status": {
            "resources": resources | ({GPU: str(size * pool.gpus)} if pool.gpus else {}),
            "conditions": [_condition("Ready", created)],
        },
    }


def _claim(pool: str, seed: str, created: float, capacity: str, status: RawObject) -> RawObject:
    metadata = _meta(f"{pool}-{stable_uid(seed)[:5]}", created, {POOL_LABEL: pool, CAPACITY_LABEL: capacity})
    spec = {"expireAfter": "2160h"}
    return {"apiVersion": _API, "kind": "NodeClaim", "metadata": metadata, "spec": spec, "status": status}


def _joined_claim(node: Node, drifted_at: float | None) -> RawObject:
    born = _born(node)
    conditions = [_condition(each, born) for each in ("Launched", "Registered", "Initialized", "Consolidatable")]
    if drifted_at is not None:
        conditions.append(_condition("Drifted", drifted_at, reason="AMIDrift"))
    status = {"nodeName": node.name, "providerID": node.spec.provider_id, "conditions": conditions}
    return _claim(node.pool, node.name, born - MINUTE, node.metadata.labels[CAPACITY_LABEL], status)


def _stuck_claim(attempt: int, created: float) -> RawObject:
    seed = f"attempt {attempt}"
    conditions = [
        _condition("Launched", created),
        _condition("Registered", created, "Unknown", "NodeNotFound", "Node not registered with cluster"),
    ]
    provider_id = f"aws:///{REGION}b/i-0{stable_uid(seed).replace('-', '')[:16]}"
    return _claim(MEMORY.name, seed, created, "on-demand", {"providerID": provider_id, "conditions": conditions})
