"""Drivers, classes and bound volumes."""

from inspector.model.kinds import CSI_DRIVERS, PVCS, PVS, STORAGE_CLASSES
from inspector.model.pod import Pod
from inspector.model.storage import PersistentVolume
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import EBS, EFS
from inspector.sources.demo.nodes import ZONE_LABEL
from inspector.sources.demo.world import World

_CLASSES = {EBS: "gp3", EFS: "efs"}


def add_drivers(world: World) -> None:
    for driver, name in _CLASSES.items():
        spec = {"attachRequired": driver == EBS, "volumeLifecycleModes": ["Persistent"]}
        world.cluster.put(CSI_DRIVERS, {"metadata": world.meta(driver), "spec": spec})
        mode = "WaitForFirstConsumer" if driver == EBS else "Immediate"
        fields = {"provisioner": driver, "reclaimPolicy": "Delete", "volumeBindingMode": mode}
        world.cluster.put(STORAGE_CLASSES, {"metadata": world.meta(name), **fields})


def add_volume(world: World, namespace: str, claim: str, gibibytes: int, zone: str = "") -> None:
    """A disk in a zone, or without a zone a file system that every node can mount."""
    driver = EBS if zone else EFS
    metadata = world.meta(
        claim,
        namespace,
        annotations={"volume.kubernetes.io/storage-provisioner": driver},
        finalizers=["kubernetes.io/pvc-protection"],
    )
    name, size = f"pvc-{metadata['uid']}", {"storage": f"{gibibytes}Gi"}
    modes = ["ReadWriteOnce" if zone else "ReadWriteMany"]
    both = {"accessModes": modes, "storageClassName": _CLASSES[driver], "volumeMode": "Filesystem"}
    spec: RawObject = {
        **both,
        "capacity": size,
        "claimRef": {"kind": "PersistentVolumeClaim", "namespace": namespace, "name": claim, "uid": metadata["uid"]},
        "csi": {"driver": driver, "volumeHandle": f"{'vol' if zone else 'fs'}-0{world.hex(16)}"},
        "persistentVolumeReclaimPolicy": "Delete",
    }
    if zone:
        term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    volume_metadata = world.meta(name, finalizers=["kubernetes.io/pv-protection"])
    world.cluster.put(PVS, {"metadata": volume_metadata, "spec": spec, "status": {"phase": "Bound"}})
    claim_spec = {**both, "resources": {"requests": size}, "volumeName": name}
    status = {"phase": "Bound", "accessModes": modes, "capacity": size}
    world.cluster.put(PVCS, {"metadata": metadata, "spec": claim_spec, "status": status})


def disks_of(world: World, pod: Pod) -> list[PersistentVolume]:
    """The pod's volumes that have to be attached."""
    disks = []
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim and (claim := world.cluster.struct(PVCS, pod.claim_key(volume) or "")):
            pv = world.cluster.struct(PVS, claim.spec.volume_name)
            if pv and pv.spec.csi and pv.spec.csi.driver == EBS:
                disks.append(pv)
    return disks
