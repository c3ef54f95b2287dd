"""Writes to the demo, with the preconditions that a real API server checks."""

from functools import partial
from typing import Any

from inspector.kube.errors import ApiError
from inspector.model.decode import decode_object
from inspector.model.kinds import BUDGETS, NODES, PODS, Kind
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.sources.base import Source
from inspector.sources.demo import pods
from inspector.sources.demo.cluster import DemoCluster
from inspector.sources.demo.controllers import machines
from inspector.sources.demo.world import World
from inspector.sources.writer import BudgetRule, Place, T, Writer


class DemoWriter(Writer):
    """Applies actions to the demo."""

    place = Place("demo", "in memory", ("--context", "demo"))

    def __init__(self, source: Source, world: World, budget_rule: BudgetRule) -> None:
        self._source, self._cluster, self._budget_rule = source, world.cluster, budget_rule
        self.simulate_maintenance = partial(machines.shut_down, world)

    def now(self) -> float:
        return self._source.now()

    def identity(self) -> str:
        return self._source.origin.user

    def get(self, kind: Kind[T], key: str) -> T | None:
        return self._cluster.struct(kind, key)

    def get_all(self, kind: Kind[T], *, node: str | None = None, namespace: str | None = None) -> list[T]:
        found = (decode_object(kind, whole) for whole in self._source.fetch_all(kind, node))
        return [each for each in found if namespace in (None, each.metadata.namespace)]

    def may_patch_nodes(self) -> bool | None:
        return True

    def may_evict(self, namespace: str) -> bool | None:
        return True

    def patch_node(self, name: str, patch: dict[str, Any], manager: str, *, dry_run: bool = False) -> Node:
        with self._cluster.lock:
            whole = self._cluster.get(NODES, name)
            if whole is None:
                raise ApiError(404, "NotFound", f'nodes "{name}" not found')
            if any(whole["metadata"][key] != patch["metadata"][key] for key in ("uid", "resourceVersion")):
                raise ApiError(409, "Conflict", "the object has been modified")
            cluster = self._cluster
            if dry_run:
                cluster = DemoCluster()
                cluster.put(NODES, whole)
            cluster.patch(NODES, name, patch)
            return cluster.structs(NODES)[name]

    def evict(self, pod: Pod, grace_period: int | None, *, dry_run: bool = False) -> None:
        cluster = self._cluster
        with cluster.lock:
            now = cluster.struct(PODS, pod.key)
            if now is None:
                raise ApiError(404, "NotFound", f'pods "{pod.name}" not found')
            if now.metadata.uid != pod.metadata.uid:
                raise ApiError(409, "Conflict", "the UID in the precondition does not match")
            forbidden, spent = self._budget_rule(cluster.structs(BUDGETS).values(), now)
            if forbidden:
                raise ApiError(429, "TooManyRequests", "the eviction would violate the pod's disruption budget")
            if dry_run:
                return
            for budget in spent:
                left = budget.status.disruptions_allowed - 1
                cluster.patch(BUDGETS, budget.key, {"status": {"disruptionsAllowed": left}})
            pods.terminate(cluster, pod.key, self.now())
