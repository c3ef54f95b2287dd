"""Finds a node for a pod."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.scheduling.taints import barring_taints
from inspector.model.kinds import NODES, PODS
from inspector.model.node import Node
from inspector.model.placement import Toleration
from inspector.model.quantity import amount
from inspector.model.storage import PersistentVolume
from inspector.sources.demo.apps import GPU, App
from inspector.sources.demo.nodes import ATTACH_LIMIT
from inspector.sources.demo.pods import app_of, node_status, set_condition, template
from inspector.sources.demo.storage import disks_of
from inspector.sources.demo.world import World

_DISKS = "disks"


class Scheduler:
    def __init__(self, world: World) -> None:
        self._world = world
        self._pools: dict[str, list[Node]] = {}
        for node in world.cluster.structs(NODES).values():
            self._pools.setdefault(node.pool, []).append(node)
        self._used: dict[tuple[str, str], int] = defaultdict(int)
        for pod in world.cluster.structs(PODS).values():
            if not pod.finished and (app := app_of(pod)):
                self.reserve(app, pod.spec.node_name)

    def reserve(self, app: App, node: str) -> None:
        self._used[node, app.key] += 1
        for resource, need in _needs(app).items():
            self._used[node, resource] += need

    def choose(self, app: App, disks: Sequence[PersistentVolume] = ()) -> str:
        """Any node that fits, among those with the fewest of the app's pods. Empty if none does."""
        tolerations = msgspec.convert(template(app)["tolerations"], list[Toleration])
        nodes = list(self._pools.get(app.pool, ()))
        self._world.random.shuffle(nodes)
        nodes.sort(key=lambda node: self._used[node.name, app.key] // (1 if app.replicas < 10 else 3))
        return next((node.name for node in nodes if self._fits(app, node, tolerations, disks)), "")

    def _fits(self, app: App, node: Node, tolerations: list[Toleration], disks: Sequence[PersistentVolume]) -> bool:
        room = {**node.status.allocatable, _DISKS: str(ATTACH_LIMIT)}
        return (
            not node.spec.unschedulable
            and not any(barring_taints(tolerations, node))
            and all(admits(disk.spec.node_affinity.required, node) for disk in disks if disk.spec.node_affinity)
            and all(
                self._used[node.name, resource] + need <= (amount(resource, room.get(resource)) or 0)
                for resource, need in _needs(app).items()
            )
        )


def schedule(world: World) -> None:
    waiting = [pod for pod in world.cluster.structs(PODS).values() if not pod.spec.node_name]
    if not waiting:
        return
    scheduler = Scheduler(world)
    for pod in waiting:
        app, whole = app_of(pod), world.cluster.get(PODS, pod.key)
        if app is None or whole is None:
            continue
        if node := scheduler.choose(app, disks_of(world, pod)):
            scheduler.reserve(app, node)
            spec = whole["spec"] | {"nodeName": node}
            world.cluster.patch(PODS, pod.key, {"spec": spec, "status": node_status(world, spec, running=False)})
            world.event(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}", "default-scheduler")
        else:
            message = f"0/{len(world.cluster.structs(NODES))} nodes are available."
            set_condition(world, pod, "PodScheduled", "False", "Unschedulable", message)
            world.event(pod, "FailedScheduling", message, "default-scheduler", warning=True, every=300)


def _needs(app: App) -> dict[str, int]:
    cpu, memory = (app.cpu + 100, app.memory + 128) if app.mesh else (app.cpu, app.memory)
    return {"cpu": cpu, "memory": memory * 2**20, GPU: app.gpus, _DISKS: bool(app.disk)}
