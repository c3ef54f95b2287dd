"""What holds up the pods that have not started, so that each is reported once, and for the right cause."""

from typing import NamedTuple

from inspector.analysis.nodes.status import is_unreachable
from inspector.analysis.pods.warnings import SANDBOX_REASONS, warnings_of
from inspector.analysis.volumes.claims import likely_pv, pod_volumes
from inspector.analysis.volumes.mentions import Mention
from inspector.analysis.volumes.states import AT_REST, NodeVolume, VolumeState, holders, volumes_on
from inspector.analysis.volumes.topology import affinities
from inspector.analysis.wording import quoted, volume_name
from inspector.audit.causes.drivers import (
    attached_since,
    lacks_csinode,
    needed_drivers,
    peers_have_csinodes,
    reported_drivers,
    unregistered_drivers,
)
from inspector.audit.causes.holdings import Trouble, holdings, holds_on, stale_attachments
from inspector.audit.causes.node import is_new
from inspector.audit.causes.plugins import plugin_outages
from inspector.audit.causes.pods import creating_pods, current_warning, start_of
from inspector.audit.look import Look
from inspector.audit.phrases import sentences
from inspector.model.kinds import ATTACHMENTS, NODES, WARNINGS
from inspector.model.pod import Pod
from inspector.model.selectors import admits
from inspector.model.storage import VolumeAttachment

_HAVE_OWN_FINDING = (VolumeState.ATTACH_FAILED, VolumeState.DETACH_FAILED, VolumeState.DETACHING, VolumeState.BLOCKED)


class Cause(NamedTuple):
    group: str  # pods of one group share a finding
    text: str
    remedy: str


def waiting_for_volumes(look: Look) -> set[str]:
    """The keys of the pods that a rule about attachments, drivers or topology reports."""
    store = look.store
    pods = [
        pod for volume in volumes_on(store, look.name) if _has_own_finding(look, volume) for pod in volume.facts.pods
    ]
    pods += [pod for facts, _ in look.once(stale_attachments) for pod in facts.pods]
    pods += [pod for held in reported_drivers(look).values() for pod in held]
    pods += [pod for driver in look.once(plugin_outages) for pod in look.once(needed_drivers).get(driver, ())]
    if lacks_csinode(look) and peers_have_csinodes(look):
        pods += [pod for needing in look.once(needed_drivers).values() for pod in needing]
    for pod in look.once(creating_pods):
        if not all(admits(selector, look.node) for selector in affinities(store, pod).values()):
            pods.append(pod)
    return {pod.key for pod in pods}


def _has_own_finding(look: Look, volume: NodeVolume) -> bool:
    store, facts = look.store, volume.facts
    if volume.state in _HAVE_OWN_FINDING:
        return True
    if volume.state is VolumeState.ATTACHING:
        return store.coverage(ATTACHMENTS).has_data
    if facts.attached or not facts.pods:
        return False
    # A file may lack what decides the state, and still show an attach that hangs, or another node that holds on.
    if facts.attachment and any(each.facts is facts for each in holdings(look, Trouble.ATTACHING)):
        return True
    if facts.backing is not None or facts.unbound:
        return facts.exclusive and any(holds_on(look, other) for other in holders(store, facts))
    pv = likely_pv(store, facts.claim, facts.pv)
    if not pv:  # whose attachment it is cannot be told, so any in trouble here may be
        return any(not each.pods and not each.claim for each in _troubled_attaches(look))
    if any(each.pv == pv for each in _troubled_attaches(look)):
        return True
    shared = store.links.backings[pv].shared if pv in store.pvs else store.links.is_crowded(pv)
    look.again(30)  # without the claim or the PV, a change on the other node does not lead here
    return not shared and any(_is_stuck_elsewhere(look, each) for each in store.links.attachments_by_pv[pv].values())


def _troubled_attaches(look: Look) -> list[Mention]:
    pending = holdings(look, Trouble.ATTACH_FAILED) + holdings(look, Trouble.ATTACHING)
    return [each.facts for each in pending] + [facts for facts, _ in look.once(stale_attachments)]


def _is_stuck_elsewhere(look: Look, attachment: VolumeAttachment) -> bool:
    """In a way that rules report without the claim and the PV."""
    name = attachment.spec.node_name
    node = look.store.nodes.get(name)
    lost = is_unreachable(node) and attachment.status.attached if node else look.store.is_gone(NODES, name)
    return lost or attachment.metadata.deletion_timestamp is not None


def cause_of_delay(look: Look, pod: Pod) -> Cause | None:
    """None while it may still start. The kubelet is suspected only when nothing else can be the cause."""
    store = look.store
    if event := current_warning(look, pod, *SANDBOX_REASONS):
        remedy = "Check the network plugin's pod here, the free addresses of the subnet, and the container runtime."
        return (
            None
            if is_new(look)
            else Cause("sandbox", f"The sandbox cannot be created: {quoted(event.message)}", remedy)
        )
    start = max(start_of(look, pod) or 0.0, attached_since(look, pod))
    if not start or not look.lasted(start, look.thresholds.pod_start_seconds):
        return None
    if unbound := next((each for each in pod_volumes(store, pod) if each.unbound), None):
        text = f"It needs claim {unbound.claim}, but {unbound.unbound}."
        return Cause(f"claim {unbound.claim}", text, "Look at that claim and its events.")
    if driver := next((name for name, pods in look.once(unregistered_drivers).items() if pod in pods), None):
        return Cause(driver, f"Driver {driver} is not registered here.", "Get the driver's node plugin to run here.")
    volumes = [each for each in volumes_on(store, look.name) if pod in each.facts.pods]
    lacking = [each.facts for each in volumes if each.state not in AT_REST and not each.facts.attached]
    # Multi-Attach is reported only once.
    refusals = [each for each in warnings_of(look.store, pod) if lacking and each.reason == "FailedAttachVolume"]
    if event := refusals[-1] if refusals else current_warning(look, pod):
        remedy = "Find out which node has the volume attached, and why." if refusals else "Fix what the warning names."
        return Cause(event.reason, f"The last {event.reason} warning says: {quoted(event.message)}", remedy)
    if lacking:
        known = lacking[0].needs_attach and lacking[0].attached is False
        text = f"Volume {volume_name(lacking[0])} is not {'' if known else 'known to be '}attached here."
        return Cause("volume", text, "Look at the pod's events, and at the volume's PV and VolumeAttachments.")
    text = sentences(
        "The volumes are attached." * any(each.facts.attached for each in volumes),
        "No error is reported." if store.coverage(WARNINGS).has_data else "Events were not read.",
        "Unless a large image is being pulled, suspect the kubelet.",
    )
    remedy = "Read the pod's events and the kubelet's log. If they show no error and no pull, restart the kubelet."
    return Cause("kubelet", text, remedy)
