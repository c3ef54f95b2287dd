"""Which CSI drivers a node's pods need, whether they are registered, and which mounts fail."""

import math
import re
from collections.abc import Iterator

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.warnings import MOUNT_REASONS, is_timeout, warnings_of
from inspector.analysis.volumes.mentions import Mention
from inspector.analysis.volumes.states import AT_REST, volumes_on
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import creating_pods, current_warning
from inspector.audit.look import Look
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


def peers_have_csinodes(look: Look) -> bool:
    return look.shared(_MOST_HAVE_CSINODES)


def lacks_csinode(look: Look) -> bool:
    store = look.store
    if look.name in store.csi_nodes or not look.ready or not store.coverage(CSI_NODES).covers_node(look.name):
        return False
    return not (is_virtual(look.node) or is_new(look))


def needed_drivers(look: Look) -> dict[str, list[Pod]]:
    """With the pods that need each. A migrated volume that is running proves nothing: the cluster may predate CSI."""
    needed: dict[str, dict[str, Pod]] = {}
    for volume in volumes_on(look.store, look.name):
        facts = volume.facts
        if (backing := facts.backing) and backing.driver and facts.volume == backing.volume:
            for pod in facts.wanting_pods:
                if not backing.in_tree_plugin or pod.status.phase != "Running":
                    needed.setdefault(backing.driver, {})[pod.key] = pod
    return {driver: [pods[key] for key in sorted(pods)] for driver, pods in sorted(needed.items())}


def unregistered_drivers(look: Look) -> dict[str, list[Pod]]:
    """The drivers that the CSINode lacks, with the pods that are held up by that."""
    if not look.ready or not look.once(creating_pods) or not look.store.coverage(CSI_NODES).covers_node(look.name):
        return {}
    csi_node = look.store.csi_nodes.get(look.name)
    if csi_node is None or is_virtual(look.node) or is_new(look):
        return {}
    creating = {pod.key for pod in look.once(creating_pods)}
    lacking = {driver: pods for driver, pods in look.once(needed_drivers).items() if not csi_node.driver(driver)}
    return {driver: held for driver, pods in lacking.items() if (held := [pod for pod in pods if pod.key in creating])}


def reported_drivers(look: Look) -> dict[str, list[Pod]]:
    """Those of `unregistered_drivers` that other rules may leave to `csi-driver-missing`, which needs these kinds."""
    return look.once(unregistered_drivers) if follows_claims(look) else {}


def follows_claims(look: Look) -> bool:
    """Without these kinds several rules do not run, not even for a pod's inline volumes."""
    return all(look.store.coverage(kind).has_data for kind in (PVS, PVCS))


def mount_failures(look: Look) -> list[tuple[Pod, Event]]:
    pods = look.once(creating_pods) if look.ready else ()
    failures = ((pod, event) for pod in pods if (event := current_warning(look, pod, *MOUNT_REASONS)))
    return [(pod, event) for pod, event in failures if not _only_awaited_attach(look, pod, event)]


def attached_since(look: Look, pod: Pod) -> float:
    """When the last of its attachments was made. A pod that waited for a volume needs time to start after that."""
    attachments = (each.facts.attachment for each in volumes_on(look.store, look.name) if pod in each.facts.pods)
    return max((epoch(each.metadata.creation_timestamp) or 0.0 for each in attachments if each), default=0.0)


def _only_awaited_attach(look: Look, pod: Pod, event: Event) -> bool:
    if not is_timeout(event):
        return False
    return (epoch(event.last_seen) or math.inf) < attached_since(look, pod) or attach_refusal(look, pod) is not None


def awaited_volumes(look: Look, pod: Pod) -> list[Mention]:
    """Those of its volumes that are not known to be ready for a mount."""
    volumes = (each for each in volumes_on(look.store, look.name) if pod in each.facts.pods)
    return [each.facts for each in volumes if each.state not in AT_REST and not each.facts.attached]


def attach_refusal(look: Look, pod: Pod) -> Event | None:
    """However old, as Multi-Attach is reported only once, unless the pod's volumes have been attached since."""
    refusals = [each for each in warnings_of(look.store, pod) if each.reason == "FailedAttachVolume"]
    return refusals[-1] if refusals and awaited_volumes(look, pod) else None


def driver_unknown_to_kubelet(event: Event) -> str:
    match = _NOT_REGISTERED.search(event.message)
    return match[1] if match else ""
