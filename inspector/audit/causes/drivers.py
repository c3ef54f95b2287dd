"""Which CSI drivers a node's pods need, and whether they are registered."""

import re
from collections.abc import Iterator

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.volumes.states import volumes_on
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import creating_pods, current_warning
from inspector.audit.look import Look
from inspector.audit.tally import Tally
from inspector.model.event import Event
from inspector.model.kinds import CSI_NODES, NODES
from inspector.model.pod import Pod
from inspector.store.store import Store

_MOUNT_REASONS = ("FailedMount", "FailedMapVolume")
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


def mount_failures(look: Look) -> list[tuple[Pod, Event]]:
    pods = look.once(creating_pods) if look.ready else ()
    return [(pod, event) for pod in pods if (event := current_warning(look, pod, *_MOUNT_REASONS))]


def driver_unknown_to_kubelet(event: Event) -> str:
    match = _NOT_REGISTERED.search(event.message)
    return match[1] if match else ""
