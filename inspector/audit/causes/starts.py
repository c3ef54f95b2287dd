"""What holds up the pods that have not started, so that each is reported once, and for the right cause."""

from typing import NamedTuple

from inspector.analysis.pods.warnings import SANDBOX_REASONS
from inspector.analysis.volumes.claims import likely_pv, pod_volumes
from inspector.analysis.volumes.diagnosis import VolumeProblem, stale_attachments
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.states import NodeVolume, VolumeState, present_elsewhere, volumes_on
from inspector.analysis.volumes.waits import attach_refusal, attached_since, awaited_volumes, is_multi_attach
from inspector.analysis.wording import quoted
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import current_warning, misplaced_pods, start_of
from inspector.audit.context import RuleContext
from inspector.audit.drivers import (
    follows_claims,
    lacks_csinode,
    needed_drivers,
    peers_have_csinodes,
    plugin_outages,
    reported_drivers,
    unregistered_drivers,
)
from inspector.audit.phrases import sentences
from inspector.audit.volumes import diagnoses
from inspector.model.kinds import ATTACHMENTS, NODES, WARNINGS
from inspector.model.meta import is_true
from inspector.model.pod import Pod
from inspector.model.storage import VolumeAttachment

_HAVE_OWN_FINDING = (VolumeState.ATTACH_FAILED, VolumeState.DETACH_FAILED, VolumeState.DETACHING)
# Of pod-start-seconds, where a long image pull is likelier than a stalled kubelet.
_PULL_FACTOR = 4


class Cause(NamedTuple):
    group: str  # pods of one group share a finding
    text: str
    remedy: str
    reported: bool = False  # it very likely follows from another node's finding


def waiting_for_volumes(context: RuleContext) -> set[str]:
    """The keys of the pods that a rule about attachments, drivers or topology reports."""
    store = context.store
    pods = [
        pod
        for volume in volumes_on(store, context.name)
        if _has_own_finding(context, volume)
        for pod in volume.facts.pods
    ]
    pods += [pod for stale in stale_attachments(store, context.name) for pod in stale.facts.pods]
    pods += [pod for held in reported_drivers(context).values() for pod in held]
    pods += [pod for driver in context.once(plugin_outages) for pod in context.once(needed_drivers).get(driver, ())]
    if lacks_csinode(context) and peers_have_csinodes(context):
        pods += [pod for needing in context.once(needed_drivers).values() for pod in needing]
    pods += [pod for pod, _, _ in context.once(misplaced_pods)]
    return {pod.key for pod in pods}


def _has_own_finding(context: RuleContext, volume: NodeVolume) -> bool:
    store, facts = context.store, volume.facts
    if volume.state in _HAVE_OWN_FINDING:
        return True
    if volume.state is VolumeState.BLOCKED:
        return follows_claims(context) or any(_is_stuck(context, other) for other in present_elsewhere(store, facts))
    if volume.state is VolumeState.ATTACHING:
        return store.coverage(ATTACHMENTS).has_data
    if facts.attached or not facts.pods:
        return False
    # A file may lack what decides the state, and still show an attach that hangs, or another node that holds on.
    if facts.attachment and any(each.facts is facts for each in diagnoses(context, VolumeProblem.ATTACHING)):
        return True
    if facts.backing is not None or facts.unbound:
        holding = [other for other in present_elsewhere(store, facts) if other.holds] if facts.exclusive else []
        return any(follows_claims(context) or _is_stuck(context, other) for other in holding)
    pv = likely_pv(store, facts.claim, facts.pv)
    if not pv:  # whose attachment it is cannot be told, so any in trouble here may be
        return any(not each.pods and not each.claim for each in _troubled_attaches(context))
    if any(each.pv == pv for each in _troubled_attaches(context)):
        return True
    shared = store.links.backings[pv].shared if pv in store.pvs else store.links.is_crowded(pv)
    context.again(30)  # without the claim or the PV, a change on the other node does not lead here
    return not shared and any(_is_stuck_elsewhere(context, each) for each in store.links.attachments_by_pv[pv].values())


def _troubled_attaches(context: RuleContext) -> list[VolumeFacts]:
    pending = diagnoses(context, VolumeProblem.ATTACH_FAILED) + diagnoses(context, VolumeProblem.ATTACHING)
    return [each.facts for each in pending] + [each.facts for each in stale_attachments(context.store, context.name)]


def _is_stuck_elsewhere(context: RuleContext, attachment: VolumeAttachment) -> bool:
    """In a way that rules report without the claim and the PV."""
    name = attachment.spec.node_name
    node = context.store.nodes.get(name)
    lost = node.unreachable and attachment.status.attached if node else context.store.is_gone(NODES, name)
    return lost or attachment.metadata.deletion_timestamp is not None


def _is_stuck(context: RuleContext, holder: VolumeFacts) -> bool:
    """Likewise, for a volume that may have no VolumeAttachment."""
    if holder.attachment:
        return _is_stuck_elsewhere(context, holder.attachment)
    node = context.store.nodes.get(holder.node)
    return node is not None and node.unreachable


def _unclaimed_holders(context: RuleContext) -> list[VolumeFacts]:
    """Where the volumes are that the kubelet lists as in use, but that are not here and lead to no pod."""
    store = context.store
    listed = (each.facts for each in volumes_on(store, context.name))
    awaited = (each for each in listed if each.in_use and not (each.present or each.pods))
    single = (each for each in awaited if not (each.shareable or store.links.is_widely_named(each.volume)))
    return [other for each in single for other in present_elsewhere(store, each)]


def _held_elsewhere(context: RuleContext, lacking: list[VolumeFacts]) -> Cause | None:
    """For a pod whose claim cannot be followed, the kubelet's list still tells which volume it may wait for."""
    if all(each.backing for each in lacking):
        return None
    context.again(30)  # no claim or PV leads here from the other node
    holder = max(context.once(_unclaimed_holders), key=lambda each: _is_stuck(context, each), default=None)
    if holder is None:
        return None
    text = f"The kubelet here waits for volume {holder.name}, which {holder.node} holds."
    return Cause("held", text, f"Find out why {holder.node} keeps the volume.", _is_stuck(context, holder))


def cause_of_delay(context: RuleContext, pod: Pod) -> Cause | None:
    """None while it may still start. The kubelet is suspected only when nothing else can be the cause."""
    store = context.store
    if event := current_warning(context, pod, *SANDBOX_REASONS):
        remedy = "Check the network plugin's pod here, the free addresses of the subnet, and the container runtime."
        return (
            None
            if is_new(context)
            else Cause("sandbox", f"The sandbox cannot be created: {quoted(event.message)}", remedy)
        )
    start = max(start_of(context, pod) or 0.0, attached_since(store, pod))
    if not start or not context.lasted(start, context.thresholds.pod_start_seconds):
        return None
    if unbound := next((each for each in pod_volumes(store, pod) if each.unbound), None):
        text = f"It needs claim {unbound.claim}, but {unbound.unbound}."
        return Cause(f"claim {unbound.claim}", text, "Look at that claim and its events.")
    if driver := next((name for name, pods in context.once(unregistered_drivers).items() if pod in pods), None):
        return Cause(driver, f"Driver {driver} is not registered here.", "Get the driver's node plugin to run here.")
    lacking = awaited_volumes(store, pod)
    held = _held_elsewhere(context, lacking)
    if held and held.reported:
        return held
    if event := attach_refusal(store, pod) or current_warning(context, pod):
        remedy = "Fix what the warning names."
        if is_multi_attach(event):
            remedy = "Find out which node has the volume attached, and why."
        return Cause(event.reason, f"The last {event.reason} warning says: {quoted(event.message)}", remedy)
    if held:
        return held
    if lacking:
        known = lacking[0].needs_attach and lacking[0].attached is False
        text = f"Volume {lacking[0].name} is not {'' if known else 'known to be '}attached here."
        return Cause("volume", text, "Look at the pod's events, and at the volume's PV and VolumeAttachments.")
    if _may_be_pulling(context, pod) and not context.lasted(start, context.thresholds.pod_start_seconds * _PULL_FACTOR):
        return None
    volumes = [each for each in volumes_on(store, context.name) if pod in each.facts.pods]
    text = sentences(
        "The volumes are attached." * any(each.facts.attached for each in volumes),
        "No error is reported." if store.coverage(WARNINGS).has_data else "Events were not read.",
        "Unless a large image is being pulled, suspect the kubelet.",
    )
    remedy = "Read the pod's events and the kubelet's log. If they show no error and no pull, restart the kubelet."
    return Cause("kubelet", text, remedy)


def _may_be_pulling(context: RuleContext, pod: Pod) -> bool:
    """Windows images take many minutes, and once there is a sandbox, little but the pull is left."""
    windows = context.node.status.node_info.operating_system == "windows"
    return windows or is_true(pod.status.conditions, "PodReadyToStartContainers")
