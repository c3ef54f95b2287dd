"""Which CSI drivers a node's pods need, whether they are registered, and which mounts fail."""

import math
import re
from collections.abc import Iterator

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.warnings import MOUNT_REASONS, is_timeout, warnings_of
from inspector.analysis.volumes.mentions import VolumeFacts
from inspector.analysis.volumes.states import AT_REST, volumes_on
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import creating_pods, current_warning
from inspector.audit.context import RuleContext
from inspector.audit.tally import Tally
from inspector.model.event import Event
from inspector.model.kinds import CSI_NODES, NODES, PVCS, PVS
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

_NOT_REGISTERED = re.compile(r"driver name (\S+) not found in the list of registered CSI drivers")


def _csinode_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    if name in store.nodes:
        yield "", name in store.csi_nodes


_MOST_HAVE_CSINODES = Tally((NODES, CSI_NODES), _csinode_entries, lambda counts: counts[True] >= counts[False])


def peers_have_csinodes(context: RuleContext) -> bool:
    return context.shared(_MOST_HAVE_CSINODES)


def lacks_csinode(context: RuleContext) -> bool:
    store = context.store
    if context.name in store.csi_nodes or not context.ready or not store.coverage(CSI_NODES).covers_node(context.name):
        return False
    return not (is_virtual(context.node) or is_new(context))


def needed_drivers(context: RuleContext) -> dict[str, list[Pod]]:
    """With the pods that need each. A migrated volume that is running proves nothing: the cluster may predate CSI."""
    needed: dict[str, dict[str, Pod]] = {}
    for volume in volumes_on(context.store, context.name):
        facts = volume.facts
        if (backing := facts.backing) and backing.driver and facts.volume == backing.volume:
            for pod in facts.wanting_pods:
                if not backing.in_tree_plugin or pod.status.phase != "Running":
                    needed.setdefault(backing.driver, {})[pod.key] = pod
    return {driver: [pods[key] for key in sorted(pods)] for driver, pods in sorted(needed.items())}


def unregistered_drivers(context: RuleContext) -> dict[str, list[Pod]]:
    """The drivers that the CSINode lacks, with the pods that are held up by that."""
    if (
        not context.ready
        or not context.once(creating_pods)
        or not context.store.coverage(CSI_NODES).covers_node(context.name)
    ):
        return {}
    csi_node = context.store.csi_nodes.get(context.name)
    if csi_node is None or is_virtual(context.node) or is_new(context):
        return {}
    creating = {pod.key for pod in context.once(creating_pods)}
    lacking = {driver: pods for driver, pods in context.once(needed_drivers).items() if not csi_node.driver(driver)}
    return {driver: held for driver, pods in lacking.items() if (held := [pod for pod in pods if pod.key in creating])}


def reported_drivers(context: RuleContext) -> dict[str, list[Pod]]:
    """Those of `unregistered_drivers` that other rules may leave to `csi-driver-missing`, which needs these kinds."""
    return context.once(unregistered_drivers) if follows_claims(context) else {}


def follows_claims(context: RuleContext) -> bool:
    """Without these kinds several rules do not run, not even for a pod's inline volumes."""
    return all(context.store.coverage(kind).has_data for kind in (PVS, PVCS))


def mount_failures(context: RuleContext) -> list[tuple[Pod, Event]]:
    pods = context.once(creating_pods) if context.ready else ()
    failures = ((pod, event) for pod in pods if (event := current_warning(context, pod, *MOUNT_REASONS)))
    return [(pod, event) for pod, event in failures if not _only_awaited_attach(context, pod, event)]


def attached_since(context: RuleContext, pod: Pod) -> float:
    """When the last of its attachments was made. A pod that waited for a volume needs time to start after that."""
    attachments = (each.facts.attachment for each in volumes_on(context.store, context.name) if pod in each.facts.pods)
    return max((epoch(each.metadata.creation_timestamp) or 0.0 for each in attachments if each), default=0.0)


def _only_awaited_attach(context: RuleContext, pod: Pod, event: Event) -> bool:
    if not is_timeout(event):
        return False
    return (epoch(event.last_seen) or math.inf) < attached_since(context, pod) or attach_refusal(
        context, pod
    ) is not None


def awaited_volumes(context: RuleContext, pod: Pod) -> list[VolumeFacts]:
    """Those of its volumes that are not known to be ready for a mount."""
    volumes = (each for each in volumes_on(context.store, context.name) if pod in each.facts.pods)
    return [each.facts for each in volumes if each.state not in AT_REST and not each.facts.attached]


def attach_refusal(context: RuleContext, pod: Pod) -> Event | None:
    """However old, as Multi-Attach is reported only once, unless the pod's volumes have been attached since."""
    refusals = [each for each in warnings_of(context.store, pod) if each.reason == "FailedAttachVolume"]
    return refusals[-1] if refusals and awaited_volumes(context, pod) else None


def driver_unknown_to_kubelet(event: Event) -> str:
    match = _NOT_REGISTERED.search(event.message)
    return match[1] if match else ""
