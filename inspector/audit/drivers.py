"""Which CSI drivers a node's pods need, and what became of their node plugins."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from inspector.analysis.csi_plugins import daemon_set_of, driver_by_name, kept_off_by, looks_like_plugin, socket_drivers
from inspector.analysis.node_signs import is_virtual
from inspector.analysis.pod_status import summarize
from inspector.analysis.volumes import volumes_on
from inspector.audit.look import Look
from inspector.audit.situation import creating_pods, current_warning, is_new, live_pods
from inspector.audit.tally import Tally
from inspector.model.event import Event
from inspector.model.kinds import CSI_NODES, DAEMON_SETS, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet
from inspector.store.store import Store

MOUNT_REASONS = ("FailedMount", "FailedMapVolume")
_NOT_REGISTERED = re.compile(r"driver name (\S+) not found in the list of registered CSI drivers")


class _Plugin(NamedTuple):
    key: str
    drivers: frozenset[str]  # empty if only its name can tell
    template: bytes  # so that a change to it, and none to the DaemonSet's status, has nodes looked at again


def _plugin_entries(store: Store, node: str) -> Iterator[tuple[str, _Plugin]]:
    for each in store.all(DAEMON_SETS).values() if node == NO_NODE else ():
        drivers = socket_drivers(each)
        registers = any("registrar" in one.name + one.image for one in each.spec.template.spec.containers)
        if drivers or registers or "csi" in each.name:
            yield "", _Plugin(each.key, frozenset(drivers), msgspec.json.encode(each.spec))


def _sorted(counts: Counter[_Plugin]) -> list[_Plugin]:
    return sorted(counts, key=lambda plugin: plugin.key)


def _csinode_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    if name in store.nodes:
        yield "", name in store.csi_nodes


_PLUGINS = Tally((DAEMON_SETS,), _plugin_entries, _sorted)
_MOST_HAVE_CSINODES = Tally((NODES, CSI_NODES), _csinode_entries, lambda counts: counts[True] >= counts[False])


def peers_have_csinodes(look: Look) -> bool:
    return look.shared(_MOST_HAVE_CSINODES)


def lacks_csinode(look: Look) -> bool:
    store = look.store
    if look.name in store.csi_nodes or not look.ready or not store.coverage(CSI_NODES).covers_node(look.name):
        return False
    return not (is_virtual(look.node) or is_new(look))


def plugin_sets(look: Look, driver: str) -> list[DaemonSet]:
    """A driver may have several, such as one for Windows."""
    plugins = look.shared(_PLUGINS)
    keys = [each.key for each in plugins if driver in each.drivers]
    keys = keys or [each.key for each in plugins if driver_by_name(each.key, [driver])]
    return [look.store.all(DAEMON_SETS)[key] for key in keys]


def plugin_pods(look: Look, driver: str) -> list[Pod]:
    keys = {each.key for each in plugin_sets(look, driver)}
    return [
        pod
        for pod in look.once(live_pods)
        if daemon_set_of(pod) in keys or (looks_like_plugin(pod) and driver_by_name(pod.key, [driver]))
    ]


def why_no_plugin(look: Look, driver: str) -> str:
    """A sentence, if none of the driver's DaemonSets will put a pod here."""
    reasons = [(kept_off_by(each, look.node), each.key) for each in plugin_sets(look, driver)]
    if not reasons or not all(reason for reason, _ in reasons):
        return ""
    reason, key = max(reasons)  # a taint says more than a selector for another platform
    return f"DaemonSet {key} {reason}."


def plugin_state(look: Look, driver: str) -> str:
    if pods := plugin_pods(look, driver):
        summary = summarize(pods[0])
        return f"Its plugin pod {pods[0].key} is {summary.status}, {summary.ready}/{summary.containers} ready."
    seen = "No plugin pod for it is visible here. " * look.store.coverage(PODS).has_data
    return (seen + why_no_plugin(look, driver)).strip()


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
    return [(pod, event) for pod in pods if (event := current_warning(look, pod, *MOUNT_REASONS))]


def driver_unknown_to_kubelet(event: Event) -> str:
    match = _NOT_REGISTERED.search(event.message)
    return match[1] if match else ""
