"""The node lifecycle controller, taint eviction and pod garbage collection."""

import msgspec

from inspector.analysis.scheduling.taints import seconds_until_evicted
from inspector.model.kinds import NODES, PODS
from inspector.model.node import OUT_OF_SERVICE, Node
from inspector.sources.demo.nodes import set_conditions
from inspector.sources.demo.pods import set_condition, terminate
from inspector.sources.demo.world import World

GRACE_SECONDS = 50
_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
_UNREACHABLE, _DISK_PRESSURE, _UNSCHEDULABLE = _MANAGED = (
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/unschedulable",
)


def notice_silence(world: World) -> None:
    for name, last in world.dead.items():
        node = world.cluster.struct(NODES, name)
        if node is None or not node.ready or world.now - last < GRACE_SECONDS:
            continue
        set_conditions(world, name, _CONDITIONS, "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
        world.event(node, "NodeNotReady", f"Node {name} status is now: NodeNotReady", "node-controller")
        for pod in world.cluster.structs(PODS).values():
            if pod.spec.node_name == name and pod.ready:
                set_condition(world, pod, "Ready", "False")
                world.event(pod, "NodeNotReady", "Node is not ready", "node-controller", warning=True)


def taint_by_condition(world: World) -> None:
    for node in world.cluster.structs(NODES).values():
        due = _due_taints(node)
        present = [(taint.key, taint.effect) for taint in node.spec.taints if taint.key in _MANAGED]
        if set(present) == set(due):
            continue
        kept = [taint for taint in node.spec.taints if taint.key not in _MANAGED or (taint.key, taint.effect) in due]
        added = [
            {"key": key, "effect": effect, "timeAdded": world.stamp}
            for key, effect in due
            if (key, effect) not in present
        ]
        world.cluster.patch(NODES, node.name, {"spec": {"taints": [*msgspec.to_builtins(kept), *added] or None}})
        if node.spec.unschedulable != ((_UNSCHEDULABLE, "NoSchedule") in present):
            reason = "NodeNotSchedulable" if node.spec.unschedulable else "NodeSchedulable"
            world.event(node, reason, f"Node {node.name} status is now: {reason}", "kubelet")


def evict_by_taint(world: World) -> None:
    nodes = world.cluster.structs(NODES)
    tainted = {name for name, node in nodes.items() if any(taint.effect == "NoExecute" for taint in node.spec.taints)}
    for pod in world.cluster.structs(PODS).values():
        if pod.spec.node_name not in tainted or pod.deleting:
            continue
        for taint in nodes[pod.spec.node_name].spec.taints:
            wait = seconds_until_evicted(pod.spec.tolerations, [taint])
            added = taint.time_added.timestamp() if taint.time_added else world.now
            if wait is not None and (wait == 0 or world.now >= added + wait):
                message = "Taint manager: deleting due to NoExecute taint"
                set_condition(world, pod, "DisruptionTarget", "True", "DeletionByTaintManager", message)
                world.event(
                    pod, "TaintManagerEviction", f"Marking for deletion Pod {pod.key}", "taint-eviction-controller"
                )
                terminate(world.cluster, pod.key, world.now)
                break


def collect_pods(world: World) -> None:
    nodes = world.cluster.structs(NODES)
    for pod in world.cluster.structs(PODS).values():
        node = nodes.get(pod.spec.node_name)
        orphaned = node is None and pod.spec.node_name
        if orphaned or (pod.deleting and node is not None and not node.ready and is_out_of_service(node)):
            world.cluster.delete(PODS, pod.key)


def is_out_of_service(node: Node) -> bool:
    return any(taint.key == OUT_OF_SERVICE for taint in node.spec.taints)


def _due_taints(node: Node) -> list[tuple[str, str]]:
    disk = node.condition("DiskPressure")
    due = {
        (_UNREACHABLE, "NoSchedule"): not node.ready,
        (_UNREACHABLE, "NoExecute"): not node.ready,
        (_DISK_PRESSURE, "NoSchedule"): disk is not None and disk.status == "True",
        (_UNSCHEDULABLE, "NoSchedule"): node.spec.unschedulable,
    }
    return [taint for taint, holds in due.items() if holds]
