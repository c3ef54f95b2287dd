"""Machines that a roll reboots or replaces."""

from inspector.model.kinds import NODES, PODS
from inspector.sources.demo.nodes import set_conditions
from inspector.sources.demo.pods import set_condition
from inspector.sources.demo.world import World

_BOOT_SECONDS = 4


def shut_down(world: World, name: str, replace: bool) -> None:
    with world.cluster.lock:
        world.booting[name] = (world.now + _BOOT_SECONDS, replace)
        set_conditions(world, name, ("Ready",), "False", "KubeletNotReady", "node is shutting down")
        _set_pods_ready(world, name, "False")


def boot(world: World) -> None:
    for name, (due, replace) in list(world.booting.items()):
        node = world.cluster.struct(NODES, name)
        if node is None or world.now < due or name in world.dead:
            continue
        del world.booting[name]
        boot_id = world.uid()
        world.cluster.patch(NODES, name, {"status": {"nodeInfo": {"bootID": boot_id}}})
        if replace:
            fresh = {"uid": world.uid(), "creationTimestamp": world.stamp}
            world.cluster.patch(NODES, name, {"metadata": fresh, "spec": {"unschedulable": None}})
        else:
            world.event(node, "Rebooted", f"Node {name} has been rebooted, boot id: {boot_id}", "kubelet", warning=True)
        set_conditions(world, name, ("Ready",), "True", "KubeletReady", "kubelet is posting ready status")
        _set_pods_ready(world, name, "True")


def _set_pods_ready(world: World, name: str, status: str) -> None:
    for pod in world.cluster.structs(PODS).values():
        if pod.spec.node_name == name and pod.status.phase == "Running":
            set_condition(world, pod, "Ready", status)
