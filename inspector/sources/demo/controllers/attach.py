"""The attach/detach controller and the CSI attacher."""

from collections import defaultdict

from inspector.model.backing import attachment_name, backing_of_pv
from inspector.model.kinds import ATTACHMENTS, CSI_NODES, NODES, PODS, PVS
from inspector.model.pod import Pod
from inspector.model.storage import PersistentVolume, VolumeAttachment
from inspector.sources.demo.apps import EBS
from inspector.sources.demo.controllers.lifecycle import is_out_of_service
from inspector.sources.demo.storage import disks_of
from inspector.sources.demo.world import MINUTE, World

_FORCE_DETACH_SECONDS = 6 * MINUTE
_ATTACH_SECONDS = 2
_RETRY_SECONDS = 2 * MINUTE
_CONTROLLER = "attachdetach-controller"

Desired = dict[tuple[str, str], list[Pod]]  # by PV and node


def reconcile(world: World) -> None:
    desired: Desired = defaultdict(list)
    for pod in world.cluster.structs(PODS).values():
        if pod.spec.node_name and not pod.terminated:
            for pv in disks_of(world, pod):
                desired[pv.name, pod.spec.node_name].append(pod)
    for attachment in world.cluster.structs(ATTACHMENTS).values():
        if attachment.metadata.deletion_timestamp:
            _finish_detach(world, attachment)
        elif pods := desired.get(_pair(attachment)):
            world.undesired_since.pop(attachment.name, None)
            _finish_attach(world, attachment, pods)
        elif _may_detach(world, attachment):
            world.cluster.patch(ATTACHMENTS, attachment.name, {"metadata": {"deletionTimestamp": world.stamp}})
    _start_attaches(world, desired)
    _report(world)


def add_attachment(world: World, pv: PersistentVolume, node: str) -> str:
    csi_node = world.cluster.struct(CSI_NODES, node)
    assert csi_node is not None
    metadata = world.meta(
        attachment_name(backing_of_pv(pv), node),
        annotations={"csi.alpha.kubernetes.io/node-id": csi_node.drivers[0].node_id},
        finalizers=["external-attacher/ebs-csi-aws-com"],
    )
    spec = {"attacher": EBS, "nodeName": node, "source": {"persistentVolumeName": pv.name}}
    return world.cluster.put(ATTACHMENTS, {"metadata": metadata, "spec": spec, "status": {"attached": False}})


def _pair(attachment: VolumeAttachment) -> tuple[str, str]:
    return attachment.spec.source.persistent_volume_name, attachment.spec.node_name


def _pv(world: World, name: str) -> PersistentVolume:
    pv = world.cluster.struct(PVS, name)
    assert pv is not None
    return pv


def _may_detach(world: World, attachment: VolumeAttachment) -> bool:
    pv, name = _pair(attachment)
    node, since = world.cluster.struct(NODES, name), world.undesired_since.setdefault(attachment.name, world.now)
    if node is None or backing_of_pv(_pv(world, pv)).volume not in node.status.volumes_in_use:
        return True
    return is_out_of_service(node) or (not node.ready and world.now - since >= _FORCE_DETACH_SECONDS)


def _finish_detach(world: World, attachment: VolumeAttachment) -> None:
    world.undesired_since.pop(attachment.name, None)
    message = world.detach_errors.get(attachment.spec.node_name)
    if message is None:
        world.cluster.delete(ATTACHMENTS, attachment.name)
    elif attachment.status.detach_error is None:
        error = {"time": world.stamp, "message": message}
        world.cluster.patch(ATTACHMENTS, attachment.name, {"status": {"detachError": error}})


def _finish_attach(world: World, attachment: VolumeAttachment, pods: list[Pod]) -> None:
    created = attachment.metadata.creation_timestamp
    if attachment.status.attached or (created and world.now - created.timestamp() < _ATTACH_SECONDS):
        return
    pv = _pair(attachment)[0]
    message = world.attach_errors.get(pv)
    if any(other.status.attached and _pair(other)[0] == pv for other in world.cluster.structs(ATTACHMENTS).values()):
        handle = backing_of_pv(_pv(world, pv)).handle
        message = f"rpc error: code = Internal desc = VolumeInUse: {handle} is already attached to an instance"
    if message is None:
        world.cluster.patch(ATTACHMENTS, attachment.name, {"status": {"attached": True, "attachError": None}})
        world.event(pods[0], "SuccessfulAttachVolume", f'AttachVolume.Attach succeeded for volume "{pv}"', _CONTROLLER)
        return
    if attachment.status.attach_error is None:
        error = {"time": world.stamp, "message": message}
        world.cluster.patch(ATTACHMENTS, attachment.name, {"status": {"attachError": error}})
    failure = f'AttachVolume.Attach failed for volume "{pv}" : {message}'
    world.event(pods[0], "FailedAttachVolume", failure, _CONTROLLER, warning=True, every=_RETRY_SECONDS)


def _start_attaches(world: World, desired: Desired) -> None:
    attachments = {_pair(each): each for each in world.cluster.structs(ATTACHMENTS).values()}
    # After a failed detach the controller is unsure, and tries the next node anyway.
    holders = {pv: node for (pv, node), each in attachments.items() if not each.status.detach_error}
    for (pv, node), pods in desired.items():
        if (pv, node) in attachments:
            continue
        if pv not in holders:
            add_attachment(world, _pv(world, pv), node)
            holders[pv] = node
            continue
        users = ", ".join(pod.name for pod in desired.get((pv, holders[pv]), ()))
        why = (
            f"used by pod(s) {users}" if users else "exclusively attached to one node and can't be attached to another"
        )
        message = f'Multi-Attach error for volume "{pv}" Volume is already {why}'
        world.event(pods[0], "FailedAttachVolume", message, _CONTROLLER, warning=True, every=10**9)  # only once


def _report(world: World) -> None:
    attached = defaultdict(list)
    for attachment in world.cluster.structs(ATTACHMENTS).values():
        if attachment.status.attached and not attachment.metadata.deletion_timestamp:
            pv, name = _pair(attachment)
            attached[name].append(backing_of_pv(_pv(world, pv)).volume)
    for name, node in world.cluster.structs(NODES).items():
        if attached[name] != [volume.name for volume in node.status.volumes_attached]:
            listed = [{"name": volume, "devicePath": ""} for volume in attached[name]]
            world.cluster.patch(NODES, name, {"status": {"volumesAttached": listed or None}})
