"""The demo's usage and kubelets. Figures are functions of a name and the time, so they are the same on every run."""

import math
import zlib
from collections.abc import Iterator

from inspector.model.kinds import NODES, PODS, PVCS
from inspector.model.kubelet import PATHS
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.quantity import amount
from inspector.sources.base import RawObject
from inspector.sources.demo.control_plane import NAMES
from inspector.sources.demo.world import World

_GIB = 1 << 30
_NODE_DISK = 100 * _GIB
_FULL_CLAIM = "monitoring/data-prometheus-0"
_METRICS = "metrics.k8s.io/v1beta1"
_CONFIG = {
    "evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"},
    "kubeReserved": {"cpu": "90m", "memory": "1465Mi", "ephemeral-storage": "1Gi"},
    "maxPods": 110,
    "imageGCHighThresholdPercent": 85,
    "imageGCLowThresholdPercent": 80,
    "containerLogMaxSize": "10Mi",
    "containerLogMaxFiles": 5,
    "cgroupDriver": "systemd",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "enableControllerAttachDetach": True,
    "nodeLeaseDurationSeconds": 40,
    "staticPodPath": "/etc/kubernetes/manifests",
}


def metrics(world: World) -> Iterator[RawObject]:
    for node, pods in _nodes(world):
        if node.name in world.dead:
            continue
        stamped = {"apiVersion": _METRICS, "timestamp": world.stamp, "window": "15s"}
        usage = _quantities(_node_usage(world, pods))
        yield {**stamped, "kind": "NodeMetrics", "metadata": {"name": node.name}, "usage": usage}
        for pod in filter(_runs, pods):
            container = {"name": pod.spec.containers[0].name, "usage": _quantities(_pod_usage(world, pod))}
            metadata = {"name": pod.name, "namespace": pod.metadata.namespace}
            yield {**stamped, "kind": "PodMetrics", "metadata": metadata, "containers": [container]}


def reports(world: World) -> Iterator[RawObject]:
    for node, pods in _nodes(world):
        report = {
            "apiVersion": "kube-node-inspector.local/v1",
            "kind": "KubeletReport",
            "metadata": {"name": node.name},
            "askedAt": world.stamp,
        }
        if node.name in world.dead:
            yield report | {"errors": dict.fromkeys(PATHS, "no answer in time")}
            continue
        own = [_own_pod(pod) for pod in pods if not pod.finished]
        if node.name == NAMES[-1]:  # its namespace does not exist, so it gets no mirror pod
            meta = {"name": f"etcd-backup-{node.name}", "namespace": "backup", "uid": f"{zlib.crc32(b'backup'):x}" * 4}
            own.append({"metadata": meta | {"annotations": {"kubernetes.io/config.source": "file"}}})
        summary = {
            "node": _node_stats(world, node, pods),
            "pods": [_pod_stats(world, pod) for pod in filter(_runs, pods)],
        }
        yield report | {"health": "ok", "config": _CONFIG, "pods": own, "summary": summary}


def _nodes(world: World) -> list[tuple[Node, list[Pod]]]:
    pods: dict[str, list[Pod]] = {}
    for pod in world.cluster.structs(PODS).values():
        pods.setdefault(pod.spec.node_name, []).append(pod)
    return [(node, pods.get(name, [])) for name, node in world.cluster.structs(NODES).items()]


def _runs(pod: Pod) -> bool:
    return any(each.state.running for each in pod.status.container_statuses)


def _share(name: str) -> float:
    return zlib.crc32(name.encode()) % 1000 / 1000


def _pod_usage(world: World, pod: Pod) -> tuple[int, int]:
    requests, share = pod.spec.containers[0].resources.requests or {}, _share(pod.key)
    wave = math.sin(world.now / 40 + 6 * _share(pod.spec.node_name) + share)
    cpu = (amount("cpu", requests.get("cpu")) or 50) * (0.3 + 0.5 * share) * (1 + 0.5 * wave)
    memory = (amount("memory", requests.get("memory")) or 200 << 20) * (0.45 + 0.3 * share + 0.03 * wave)
    return int(cpu), int(memory)


def _node_usage(world: World, pods: list[Pod]) -> tuple[int, int]:
    used = [_pod_usage(world, pod) for pod in filter(_runs, pods)]
    return 80 + sum(cpu for cpu, _ in used), _GIB + sum(memory for _, memory in used)


def _quantities(usage: tuple[int, int]) -> RawObject:
    return {"cpu": f"{usage[0]}m", "memory": str(usage[1])}


def _stats(world: World, usage: tuple[int, int]) -> RawObject:
    return {"cpu": {"time": world.stamp, "usageNanoCores": usage[0] * 10**6}, "memory": {"workingSetBytes": usage[1]}}


def _filesystem(world: World, capacity: int, share: float) -> RawObject:
    used, inodes = int(capacity * share), capacity >> 14
    return {
        "time": world.stamp,
        "capacityBytes": capacity,
        "usedBytes": used,
        "availableBytes": capacity - used,
        "inodes": inodes,
        "inodesUsed": inodes // 25,
        "inodesFree": inodes - inodes // 25,
    }


def _node_stats(world: World, node: Node, pods: list[Pod]) -> RawObject:
    pressure = node.condition("DiskPressure")
    share = 0.93 if pressure and pressure.status == "True" else 0.2 + 0.4 * _share(node.name)
    rlimit = {"maxpid": 4194304, "curproc": 300 + 25 * len(pods)}
    stats = _stats(world, _node_usage(world, pods))
    capacity = amount("memory", node.status.capacity.get("memory")) or 0
    stats["memory"]["availableBytes"] = capacity - stats["memory"]["workingSetBytes"]
    return stats | {"fs": _filesystem(world, _NODE_DISK, share), "rlimit": rlimit}


def _uid(pod: Pod) -> str:
    return pod.metadata.annotations.config_mirror or pod.metadata.uid


def _own_pod(pod: Pod) -> RawObject:
    annotations = {"kubernetes.io/config.source": pod.metadata.annotations.config_source or "api"}
    metadata = {"name": pod.name, "namespace": pod.metadata.namespace, "uid": _uid(pod), "annotations": annotations}
    return {"metadata": metadata, "status": {"phase": pod.status.phase}}


def _pod_stats(world: World, pod: Pod) -> RawObject:
    volumes = []
    for volume in pod.spec.volumes:
        claim = world.cluster.struct(PVCS, pod.claim_key(volume) or "")
        if claim and (capacity := amount("storage", claim.status.capacity.get("storage"))):
            stats = _filesystem(world, capacity, 0.94 if claim.key == _FULL_CLAIM else 0.1 + 0.6 * _share(claim.key))
            reference = {"name": claim.name, "namespace": claim.metadata.namespace}
            volumes.append(stats | {"name": volume.name, "pvcRef": reference})
    reference = {"name": pod.name, "namespace": pod.metadata.namespace, "uid": _uid(pod)}
    share = _share(pod.key)
    local = {
        "ephemeral-storage": {"usedBytes": int(share**3 * _GIB), "inodesUsed": 20 + int(900 * share)},
        "process_stats": {"process_count": 1 + int(40 * share)},
    }
    return _stats(world, _pod_usage(world, pod)) | local | {"podRef": reference, "volume": volumes}
