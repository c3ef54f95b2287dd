"""Nodes, with their Leases and CSINodes."""

import json
from dataclasses import dataclass

from inspector.model.kinds import CSI_NODES, LEASES, NODES
from inspector.model.node import CONTROLLER_MANAGED_ATTACH, NODE_LEASE_NAMESPACE
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import APPS, EBS, EFS, GPU, stable_uid
from inspector.sources.demo.world import VERSION, World, micro_stamp

REGION = "eu-west-1"
ZONE_LABEL = "topology.kubernetes.io/zone"
POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_LABEL = "karpenter.sh/capacity-type"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
ATTACH_LIMIT = 25
_HEALTHY = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
)


@dataclass(frozen=True)
class DemoPool:
    """One of the demo's node pools."""

    name: str
    instance_type: str
    cores: int
    memory: int  # GiB
    gpus: int = 0
    taint: str = ""


CONTROL = DemoPool("", "m6i.xlarge", 4, 16, taint=CONTROL_PLANE)
GENERAL = DemoPool("general", "m6i.2xlarge", 8, 32)
MEMORY = DemoPool("memory", "r6i.4xlarge", 16, 128)
ACCELERATED = DemoPool("gpu", "p4d.24xlarge", 96, 1152, gpus=8, taint=GPU)


def add_node(world: World, name: str, pool: DemoPool) -> None:
    """The number that ends the name decides the zone and the addresses."""
    number = int(name.rpartition("-")[2])
    zone = REGION + "cab"[number % 3]
    host = number + {CONTROL: 0, ACCELERATED: 200}.get(pool, 10)
    instance = f"i-0{world.hex(16)}"
    labels = {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": pool.instance_type,
        "topology.kubernetes.io/region": REGION,
        ZONE_LABEL: zone,
    } | ({POOL_LABEL: pool.name, "node-role.kubernetes.io/worker": ""} if pool.name else {CONTROL_PLANE: ""})
    if pool.name:
        labels[CAPACITY_LABEL] = "spot" if pool is GENERAL and number > 15 else "on-demand"
        labels["karpenter.sh/initialized"] = "true"
    annotations = {
        "csi.volume.kubernetes.io/nodeid": json.dumps({EBS: instance, EFS: instance}, separators=(",", ":")),
        "node.alpha.kubernetes.io/ttl": "0",
        CONTROLLER_MANAGED_ATTACH: "true",
    }
    metadata = world.meta(name, labels=labels, annotations=annotations)
    cidr = f"10.244.{host}.0/24"
    spec: RawObject = {"podCIDR": cidr, "podCIDRs": [cidr], "providerID": f"aws:///{zone}/{instance}"}
    if pool.taint:
        spec["taints"] = [{"key": pool.taint, "effect": "NoSchedule"}]
    status = _status(world, name, pool, f"10.0.{number % 3}.{host}")
    world.cluster.put(NODES, {"metadata": metadata, "spec": spec, "status": status})

    owners = [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": metadata["uid"]}]
    lease = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": micro_stamp(world.now)}
    world.cluster.put(
        LEASES, {"metadata": world.meta(name, NODE_LEASE_NAMESPACE, ownerReferences=owners), "spec": lease}
    )
    drivers = [
        {"name": EBS, "nodeID": instance, "topologyKeys": [ZONE_LABEL], "allocatable": {"count": ATTACH_LIMIT}},
        {"name": EFS, "nodeID": instance, "topologyKeys": None},
    ]
    world.cluster.put(CSI_NODES, {"metadata": world.meta(name, ownerReferences=owners), "spec": {"drivers": drivers}})


def set_conditions(world: World, name: str, types: tuple[str, ...], status: str, reason: str, message: str) -> None:
    node = world.cluster.get(NODES, name)
    assert node is not None
    for condition in node["status"]["conditions"]:
        if condition["type"] in types:
            condition.update(status=status, reason=reason, message=message, lastTransitionTime=world.stamp)
    world.cluster.put(NODES, node)


def _status(world: World, name: str, pool: DemoPool, address: str) -> RawObject:
    kibibytes = pool.memory * 1024 * 1000
    others = {"hugepages-2Mi": "0", "pods": "110"} | ({GPU: str(pool.gpus)} if pool.gpus else {})
    times = {"lastHeartbeatTime": world.stamp, "lastTransitionTime": world.stamp}
    return {
        "capacity": {"cpu": str(pool.cores), "memory": f"{kibibytes}Ki", "ephemeral-storage": "104779756Ki", **others},
        "allocatable": {
            "cpu": f"{pool.cores * 1000 - 90}m",
            "memory": f"{kibibytes - 1024 * 1024}Ki",
            "ephemeral-storage": "95491281146",
            **others,
        },
        "conditions": [
            {"type": type_, "status": status, **times, "reason": reason, "message": message}
            for type_, status, reason, message in _HEALTHY
        ],
        "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": world.uid(),
            "containerRuntimeVersion": "containerd://2.1.4",
            "kernelVersion": "6.8.0-1040-aws",
            "kubeletVersion": VERSION,
            "machineID": world.hex(32),
            "operatingSystem": "linux",
            "osImage": "Ubuntu 24.04.3 LTS",
            "systemUUID": world.uid(),
        },
        "images": _IMAGES[pool.name],
    }


def _images(pool: str) -> list[RawObject]:
    images: list[RawObject] = []
    for image in sorted({app.image for app in APPS if app.pool in ("", pool)}):
        digest = (stable_uid(image) + stable_uid(image[::-1])).replace("-", "")
        size = int(digest[:7], 16) * (30 if "/ml/" in image else 1) + 20_000_000
        images.append({"names": [f"{image.rpartition(':')[0]}@sha256:{digest}", image], "sizeBytes": size})
    return sorted(images, key=lambda image: -image["sizeBytes"])


_IMAGES = {pool.name: _images(pool.name) for pool in (CONTROL, GENERAL, MEMORY, ACCELERATED)}
