"""What living nodes do: renew Leases, report their status, and start and stop pods."""

import zlib
from collections import defaultdict

import msgspec

from inspector.model.backing import backing_of_pv
from inspector.model.kinds import LEASES, NODES, PODS
from inspector.model.meta import find_condition
from inspector.model.node import NODE_LEASE_NAMESPACE, Node
from inspector.model.pod import Pod
from inspector.sources.demo.pods import node_status
from inspector.sources.demo.storage import disks_of
from inspector.sources.demo.world import MINUTE, World, micro_stamp, stamp

_START_SECONDS = 3
_STOP_SECONDS = 3
_REPORT_SECONDS = 5 * MINUTE


def renew_leases(world: World, since: float, start: float) -> None:
    """Each holder has its own rhythm, counted from `start`."""
    for key, lease in world.cluster.structs(LEASES).items():
        node = lease.name if lease.metadata.namespace == NODE_LEASE_NAMESPACE else ""
        interval = 2 if lease.spec.lease_duration_seconds == 15 else 10
        due = world.now - (world.now - start + zlib.crc32(key.encode()) % 10_000 / 1000) % interval
        if due > since and node not in world.dead:
            renewed = micro_stamp(due + world.clock_offsets.get(node, 0))
            world.cluster.patch(LEASES, key, {"spec": {"renewTime": renewed}})


def run_pods(world: World) -> None:
    nodes = {name: node for name, node in world.cluster.structs(NODES).items() if name not in world.dead}
    in_use: dict[str, set[str]] = defaultdict(set)
    for pod in world.cluster.structs(PODS).values():
        node = nodes.get(pod.spec.node_name)
        if node is None or pod.finished:
            continue
        volumes: set[str] = set()
        if disks := disks_of(world, pod):
            volumes = {backing_of_pv(pv).volume for pv in disks}
            in_use[node.name] |= volumes
        if deadline := pod.metadata.deletion_timestamp:
            if world.now >= deadline.timestamp() - (pod.metadata.deletion_grace_period_seconds or 0) + _STOP_SECONDS:
                world.cluster.delete(PODS, pod.key)
        elif pod.status.phase == "Pending" and volumes <= {volume.name for volume in node.status.volumes_attached}:
            _start(world, pod)
    for name, node in nodes.items():
        if in_use[name] != set(node.status.volumes_in_use):
            world.cluster.patch(NODES, name, {"status": {"volumesInUse": sorted(in_use[name]) or None}})


def report_status(world: World) -> None:
    for name, node in world.cluster.structs(NODES).items():
        if name not in world.dead:
            _report(world, node)


def _start(world: World, pod: Pod) -> None:
    scheduled, whole = find_condition(pod.status.conditions, "PodScheduled"), world.cluster.get(PODS, pod.key)
    since = scheduled and scheduled.last_transition_time
    if whole is None or (since and world.now - since.timestamp() < _START_SECONDS):
        return
    status = node_status(world, whole["spec"], running=True)
    status["startTime"], status["conditions"][0] = whole["status"]["startTime"], msgspec.to_builtins(scheduled)
    world.cluster.patch(PODS, pod.key, {"status": status})
    world.event(pod, "Started", f"Started container {pod.spec.containers[0].name}", "kubelet")


def _report(world: World, node: Node) -> None:
    now = world.now + world.clock_offsets.get(node.name, 0)
    last = node.status.conditions[0].last_heartbeat_time
    if last is not None and (waited := now - last.timestamp()) >= _REPORT_SECONDS:
        beat = {"lastHeartbeatTime": stamp(now - waited % _REPORT_SECONDS)}
        conditions = [condition | beat for condition in msgspec.to_builtins(node.status.conditions)]
        world.cluster.patch(NODES, node.name, {"status": {"conditions": conditions}})
