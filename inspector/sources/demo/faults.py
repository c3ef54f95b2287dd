"""What goes wrong, and when. The controllers work out the consequences."""

from collections.abc import Callable

from inspector.model.backing import backing_of_pv
from inspector.model.kinds import CSI_NODES, LEASES, NODES, PODS
from inspector.model.node import Node, node_lease_key
from inspector.model.pod import Pod
from inspector.sources.demo.apps import EBS, GPU
from inspector.sources.demo.controllers.kubelets import report_status
from inspector.sources.demo.nodes import GENERAL, add_node, set_conditions
from inspector.sources.demo.pods import app_of, terminate
from inspector.sources.demo.storage import disks_of
from inspector.sources.demo.world import HOUR, MINUTE, World, micro_stamp


def _node(world: World, name: str) -> Node:
    node = world.cluster.struct(NODES, name)
    assert node is not None
    return node


def _pods_on(world: World, node: str) -> list[Pod]:
    return [pod for pod in world.cluster.structs(PODS).values() if pod.spec.node_name == node]


def _small_faults(world: World) -> None:
    world.cluster.patch(NODES, "gpu-2", {"status": {"allocatable": {GPU: "7"}}})
    world.clock_offsets["worker-18"] = 4 * MINUTE


def _delete_a_machine_without_a_drain(world: World) -> None:
    instance = _node(world, "worker-34").spec.provider_id.rpartition("/")[2]
    world.detach_errors["worker-34"] = (
        f'rpc error: code = Internal desc = Could not detach volume from node "{instance}": context deadline exceeded'
    )
    world.cluster.delete(NODES, "worker-34")
    world.cluster.delete(CSI_NODES, "worker-34")
    world.cluster.delete(LEASES, node_lease_key("worker-34"))


def _join_with_a_startup_taint(world: World) -> None:
    add_node(world, "worker-24", GENERAL)
    taint = {"key": f"{EBS}/agent-not-ready", "effect": "NoExecute"}
    world.cluster.patch(NODES, "worker-24", {"spec": {"taints": [taint]}})


def _drain_until_a_budget_blocks(world: World) -> None:
    world.cluster.patch(NODES, "worker-4", {"spec": {"unschedulable": True}})
    for pod in _pods_on(world, "worker-4"):
        if (app := app_of(pod)) and app.kind == "Deployment":
            terminate(world.cluster, pod.key, world.now)


def _update_a_deployment_that_has_a_disk(world: World) -> None:
    world.revisions["monitoring/grafana"] = 1


def _fail_an_attach(world: World) -> None:
    pod = world.cluster.structs(PODS)["data/search-2"]
    for pv in disks_of(world, pod):
        world.attach_errors[pv.name] = (
            f'rpc error: code = Internal desc = Could not attach volume "{backing_of_pv(pv).handle}": '
            "CustomerKeyHasBeenRevoked: the volume's encryption key is disabled"
        )
    # Replaced in the same instant, the pod could return to its node before the volume has left it.
    world.cluster.patch(NODES, pod.spec.node_name, {"spec": {"unschedulable": True}})
    terminate(world.cluster, pod.key, world.now)


def _end_the_maintenance(world: World) -> None:
    world.cluster.patch(NODES, "worker-30", {"spec": {"unschedulable": None}})


def _fill_a_disk(world: World) -> None:
    set_conditions(world, "worker-15", ("DiskPressure",), "True", "KubeletHasDiskPressure", "kubelet has disk pressure")
    node = _node(world, "worker-15")
    world.event(node, "EvictionThresholdMet", "Attempting to reclaim ephemeral-storage", "kubelet", warning=True)
    world.event(node, "ImageGCFailed", "Failed to garbage collect required amount of images", "kubelet", warning=True)
    message = "The node was low on resource: ephemeral-storage. Threshold quantity: 10729447169, available: 9214380Ki."
    for pod in _pods_on(world, node.name):
        if any(volume.empty_dir for volume in pod.spec.volumes):
            cleared = dict.fromkeys(("conditions", "containerStatuses", "podIP"))
            status = {"phase": "Failed", "reason": "Evicted", "message": message, **cleared}
            world.cluster.patch(PODS, pod.key, {"status": status})
            world.event(pod, "Evicted", message, "kubelet", warning=True)


def _start_pods_that_no_node_takes(world: World) -> None:
    world.replicas |= {"ml/finetune": 1, "shop/reviews": 3, "data/backfill": 1}


def _roll_out_a_bad_kernel(world: World) -> None:
    message = "BUG: kernel NULL pointer dereference, address: 0000000000000028"
    for name in ("worker-16", "worker-17", "worker-20", "worker-27"):
        world.cluster.patch(NODES, name, {"status": {"nodeInfo": {"kernelVersion": "6.8.0-1043-aws"}}})
        world.event(_node(world, name), "KernelOops", message, "kernel-monitor", warning=True)


def _kill(node: str) -> Callable[[World], None]:
    def kill(world: World) -> None:
        report_status(world)
        world.dead[node] = world.now
        world.cluster.patch(LEASES, node_lease_key(node), {"spec": {"renewTime": micro_stamp(world.now)}})

    return kill


# In seconds from the start of the demo.
SCRIPT: tuple[tuple[int, Callable[[World], None]], ...] = (
    (-3 * HOUR, _small_faults),
    (-2 * HOUR, _delete_a_machine_without_a_drain),
    (-52 * MINUTE, _join_with_a_startup_taint),
    (-38 * MINUTE, _drain_until_a_budget_blocks),
    (-26 * MINUTE, _fail_an_attach),
    (-21 * MINUTE, _update_a_deployment_that_has_a_disk),
    (-18 * MINUTE, _fill_a_disk),
    (-15 * MINUTE, _end_the_maintenance),
    (-14 * MINUTE, _roll_out_a_bad_kernel),
    (-12 * MINUTE, _kill("worker-7")),
    (-6 * MINUTE, _start_pods_that_no_node_takes),
    (MINUTE, _kill("worker-21")),
)
