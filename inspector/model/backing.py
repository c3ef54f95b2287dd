"""What stands behind a volume, and the unique name that the attach/detach controller gives it."""

import hashlib
import re
from collections.abc import Mapping

from inspector.model.meta import Model
from inspector.model.node import ZONE_LABELS
from inspector.model.pod import Pod, Volume
from inspector.model.storage import AzureFileSource, PersistentVolume, VolumeAttachment, VolumeSource

CSI_PREFIX = "kubernetes.io/csi/"
PORTWORX = "pxd.portworx.com"
GCE_PD = "pd.csi.storage.gke.io"
# The drivers that took over from in-tree plugins.
MIGRATED_TO = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": GCE_PD,
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/azure-file": "file.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/vsphere-volume": "csi.vsphere.vmware.com",
    "kubernetes.io/portworx-volume": PORTWORX,
}
# The types that attach without CSI, and whose unique names we derive.
NAMED_IN_TREE = ("iscsi", "fc", "rbd")
_NEVER_NAMED = {"nfs": "nfs", "glusterfs": "glusterfs", "cephfs": "cephfs", "flex_volume": "flexVolume"}


class Backing(Model, frozen=True):
    """The storage behind a volume, after the translation of in-tree volumes to CSI."""

    type: str  # the CSI driver, or the name of the source, such as iscsi or nfs
    volume: str = ""  # the unique name; empty for a volume that never attaches
    driver: str = ""
    handle: str = ""
    shared: bool = True  # may be attached to several nodes at once
    in_tree_plugin: str = ""  # for a migrated volume
    in_tree_volume: str = ""  # its unique name on clusters from before the migration


def backing_of_pv(pv: PersistentVolume) -> Backing:
    """The storage behind a PersistentVolume."""
    spec, meta = pv.spec, pv.metadata
    modes = set(spec.access_modes)
    if spec.gce_persistent_disk is not None and modes:
        shared = modes == {"ReadOnlyMany"}  # the translation turns every other mix into ReadWriteOnce
    else:
        shared = _allows_many(spec.access_modes)
    if spec.csi is not None:
        return _csi(spec.csi.driver, spec.csi.volume_handle, shared)
    if spec.azure_file is not None:
        namespace = spec.azure_file.secret_namespace or (spec.claim_ref and spec.claim_ref.namespace) or "default"
        return _azure_file(spec.azure_file, meta.annotations.azure_resource_group, meta.name, namespace, shared)
    if found := _migrated(spec, meta.labels, shared) or _unmigrated(spec, shared):
        return found
    if spec.local:
        return Backing("local")
    return Backing("hostPath" if spec.host_path else "other")


def backing_of_inline(volume: Volume, namespace: str) -> Backing | None:
    """The storage that a pod's spec names itself. None for a claim, an emptyDir, a ConfigMap and the like."""
    if volume.csi is not None:
        return Backing(volume.csi.driver, driver=volume.csi.driver)
    if volume.azure_file is not None:
        return _azure_file(volume.azure_file, "", volume.name, namespace or "default", shared=True)
    # The translation makes these two ReadOnlyMany if they are read-only, and every other disk ReadWriteOnce.
    disk = volume.gce_persistent_disk or volume.portworx_volume
    return _migrated(volume, {}, disk is not None and disk.read_only) or _unmigrated(volume, shared=True)


def inline_backings(volumes: tuple[Volume, ...], namespace: str) -> list[Backing]:
    """The storage that a pod's volumes name without a claim."""
    return [found for volume in volumes if is_inline(volume) and (found := backing_of_inline(volume, namespace))]


def uses_storage(pod: Pod) -> bool:
    """Whether the pod has a claim, or names outside storage itself."""
    for volume in pod.spec.volumes:  # noqa: SIM110, as a generator would cost more than the test
        if volume.persistent_volume_claim or volume.ephemeral or is_inline(volume):
            return True
    return False


def is_inline(volume: Volume) -> bool:
    """Whether a pod's volume names outside storage itself. It is quick, as nearly none does."""
    return bool(
        volume.csi
        or volume.nfs
        or volume.aws_elastic_block_store
        or volume.gce_persistent_disk
        or volume.azure_disk
        or volume.azure_file
        or volume.cinder
        or volume.vsphere_volume
        or volume.portworx_volume
        or volume.iscsi
        or volume.fc
        or volume.glusterfs
        or volume.cephfs
        or volume.rbd
        or volume.flex_volume
    )


def backing_of_inline_attachment(attachment: VolumeAttachment) -> Backing | None:
    """The storage behind an attachment that was made for a migrated inline volume."""
    spec = attachment.spec.source.inline_volume_spec
    if spec is None or spec.csi is None:
        return None
    return _csi(spec.csi.driver, spec.csi.volume_handle, _allows_many(spec.access_modes))


def backing_of_name(volume: str) -> Backing:
    """What a unique name in a node's status tells by itself."""
    if volume.startswith(CSI_PREFIX) and "^" in volume:
        driver, _, handle = volume.removeprefix(CSI_PREFIX).partition("^")
        return _csi(driver, handle, shared=True)
    return Backing(volume.removeprefix("kubernetes.io/").partition("/")[0], volume)


def attachment_name(backing: Backing, node: str) -> str:
    """The name that the controller gives the volume's VolumeAttachment on a node."""
    return "csi-" + hashlib.sha256(f"{backing.handle}{backing.driver}{node}".encode(errors="replace")).hexdigest()


def _allows_many(modes: tuple[str, ...]) -> bool:
    return not modes or "ReadWriteMany" in modes or "ReadOnlyMany" in modes


def _csi(driver: str, handle: str, shared: bool, plugin: str = "", in_tree_volume: str = "") -> Backing:
    return Backing(driver, f"{CSI_PREFIX}{driver}^{handle}", driver, handle, shared, plugin, in_tree_volume)


def _translated(plugin: str, handle: str, in_tree_name: str, shared: bool) -> Backing:
    plugin = f"kubernetes.io/{plugin}"
    return _csi(MIGRATED_TO[plugin], handle, shared, plugin, f"{plugin}/{in_tree_name}")


def _migrated(source: VolumeSource, labels: Mapping[str, str], shared: bool) -> Backing | None:
    if ebs := source.aws_elastic_block_store:
        handle = re.sub(r"^aws://[^/]*/", "", ebs.volume_id).strip("/")
        return _translated("aws-ebs", handle, ebs.volume_id, shared)
    if gce := source.gce_persistent_disk:
        handle = f"projects/UNSPECIFIED/{_gce_location(labels)}/disks/{gce.pd_name}"
        return _translated("gce-pd", handle, gce.pd_name, shared)
    if azure := source.azure_disk:
        if azure.kind.lower() != "managed":  # the translation refuses it, so only the old plugin could attach it
            in_tree_volume = f"kubernetes.io/azure-disk/{azure.disk_uri}"
            return Backing("azureDisk", handle=azure.disk_uri, shared=shared, in_tree_volume=in_tree_volume)
        return _translated("azure-disk", azure.disk_uri, azure.disk_uri, shared)
    if cinder := source.cinder:
        return _translated("cinder", cinder.volume_id, cinder.volume_id, shared)
    if vsphere := source.vsphere_volume:
        return _translated("vsphere-volume", vsphere.volume_path, vsphere.volume_path, shared)
    if portworx := source.portworx_volume:
        return _translated("portworx-volume", portworx.volume_id, portworx.volume_id, shared)
    return None


def _gce_location(labels: Mapping[str, str]) -> str:
    stable, beta = ZONE_LABELS
    zones = (labels.get(beta) or labels.get(stable) or "UNSPECIFIED").split("__")
    return f"zones/{zones[0]}" if len(zones) == 1 else f"regions/{zones[0].rpartition('-')[0]}"


def _azure_file(source: AzureFileSource, group: str, name: str, namespace: str, shared: bool) -> Backing:
    named = re.search(r"azure-storage-account-(.+)-secret", source.secret_name)
    account = named[1] if named else source.secret_name
    return _translated("azure-file", f"{group}#{account}#{source.share_name}#{name}#{namespace}", name, shared)


def _unmigrated(source: VolumeSource, shared: bool) -> Backing | None:
    if iscsi := source.iscsi:
        target = f"{iscsi.target_portal}:{iscsi.iqn}:{iscsi.lun}"
        return Backing("iscsi", f"kubernetes.io/iscsi/{target}", handle=target, shared=shared)
    if fc := source.fc:
        by_target = fc.target_wwns and fc.lun is not None
        target = f"[{' '.join(fc.target_wwns)}]:{fc.lun}" if by_target else f"[{' '.join(fc.wwids)}]"
        return Backing("fc", f"kubernetes.io/fc/{target}", handle=target, shared=shared)
    if rbd := source.rbd:
        image = f"{rbd.pool}:{rbd.image}"
        return Backing("rbd", f"kubernetes.io/rbd/{image}", handle=image, shared=shared)
    return next((Backing(name) for field, name in _NEVER_NAMED.items() if getattr(source, field)), None)
