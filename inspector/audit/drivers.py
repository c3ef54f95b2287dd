"""When a driver's state, or a failing mount, has lasted long enough to be reported.

Several rules read each answer, so that one cause gives one finding.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.daemon_sets import daemon_set_of, untolerated
from inspector.analysis.pods.status import starting_since, summarize, unready_since
from inspector.analysis.pods.warnings import CHANGING_OWNERS, MOUNT_REASONS
from inspector.analysis.volumes import drivers
from inspector.analysis.volumes.drivers import DriverState
from inspector.analysis.volumes.waits import only_awaited_attach, unknown_driver
from inspector.audit.context import RuleContext
from inspector.audit.grace import creating_pods, current_warning, is_new, is_steady, unsettled_pods
from inspector.audit.tally import Tally
from inspector.model.coverage import State
from inspector.model.event import Event
from inspector.model.kinds import CSI_NODES, DAEMON_SETS, NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE
from inspector.model.node import Taint
from inspector.model.pod import Pod
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class PluginOutage:
    """A node plugin that does not work, with what shows it where the driver's state does not."""

    driver: str  # empty if the driver of `pod` cannot be told
    since: float | None = None
    pod: Pod | None = None  # the plugin's pod, which is not ready
    event: Event | None = None  # the kubelet says that it does not know the driver
    peer: Pod | None = None  # the plugin's pod on another node, while this one has none
    taint: Taint | None = None  # of this node, which `peer` does not tolerate


def _csinode_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    if name in store.nodes:
        yield "", name in store.csi_nodes


def _template_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[str, bytes]]]:
    if name == NO_NODE:
        for daemon_set in drivers.plugin_daemon_sets(store):
            yield "", (daemon_set.key, msgspec.json.encode(daemon_set.spec))


def _most_are_true(counts: Counter[bool]) -> bool:
    return counts[True] >= counts[False]


_MOST_HAVE_CSINODES = Tally((NODES, CSI_NODES), _csinode_entries, _most_are_true)
# Its readers run again when a plugin's DaemonSet changes its spec, but not when it changes only its status.
_PLUGIN_TEMPLATES = Tally((DAEMON_SETS,), _template_entries, frozenset)


def driver_state(context: RuleContext, driver: str) -> DriverState:
    """The driver's state on this node, which is worked out again when a plugin's DaemonSet changes."""
    context.shared(_PLUGIN_TEMPLATES)
    return drivers.driver_state(context.store, context.name, driver)


def needed_drivers(context: RuleContext) -> dict[str, list[Pod]]:
    """The drivers that the node's pods need, each with those pods."""
    return drivers.needed_drivers(context.store, context.name)


def peers_have_csinodes(context: RuleContext) -> bool:
    return context.shared(_MOST_HAVE_CSINODES)


def should_have_drivers(context: RuleContext) -> bool:
    """Whether the node is a real machine that is Ready, and has had the time to register its drivers."""
    return context.ready and not is_virtual(context.node) and not is_new(context)


def lacks_csinode(context: RuleContext) -> bool:
    """Whether the node has no CSINode although it should."""
    store = context.store
    absent = context.name not in store.csi_nodes and store.coverage(CSI_NODES).covers_node(context.name)
    return absent and should_have_drivers(context)


def unregistered_drivers(context: RuleContext) -> dict[str, list[Pod]]:
    """The drivers that the node's CSINode lacks, each with the pods that have been held up by that."""
    if not context.ready or context.name not in context.store.csi_nodes:
        return {}
    creating = {pod.key for pod in context.once(creating_pods)}
    if not creating or not should_have_drivers(context):
        return {}
    found = {}
    for driver, pods in context.once(needed_drivers).items():
        held_up = [pod for pod in pods if pod.key in creating]
        if held_up and not drivers.is_registered(context.store, context.name, driver):
            found[driver] = held_up
    return found


def mount_failures(context: RuleContext) -> list[tuple[Pod, Event]]:
    """The pods that have not started and whose mounts fail, each with the kubelet's warning."""
    if not context.ready:
        return []
    found = []
    for pod in context.once(creating_pods):
        event = current_warning(context, pod, *MOUNT_REASONS, CHANGING_OWNERS)
        if event is not None and event.reason != CHANGING_OWNERS and not only_awaited_attach(context.store, pod, event):
            found.append((pod, event))
    return found


def plugin_outages(context: RuleContext) -> dict[str, PluginOutage]:
    """The node plugins that are down: by driver, or by the key of a plugin's pod whose driver cannot be told."""
    if not context.ready:
        return {}
    down = {each.driver: each for each in _absent_plugins(context)}
    for pod, outage in _unready_plugins(context):
        down[outage.driver or pod.key] = outage
    for pod, event in reversed(context.once(mount_failures)):
        if driver := unknown_driver(event):
            down[driver] = PluginOutage(driver, starting_since(pod), event=event)
    if not down or not should_have_drivers(context):
        return {}
    # `csi-driver-missing` has those that are not registered, but it does not run without the volumes.
    has_volumes = all(context.store.coverage(kind).has_data for kind in (PVS, PVCS))
    told = context.once(unregistered_drivers) if has_volumes else {}
    return {key: down[key] for key in sorted(down) if key not in told}


def _unready_plugins(context: RuleContext) -> Iterator[tuple[Pod, PluginOutage]]:
    states: list[DriverState] | None = None
    for pod in context.once(unsettled_pods):
        if pod.deleting or pod.finished or not (daemon_set_of(pod) or drivers.looks_like_plugin(pod)):
            continue
        if states is None:
            known = {*drivers.registered_drivers(context.store, context.name), *context.once(needed_drivers)}
            states = [driver_state(context, driver) for driver in sorted(known)]
        driver = next((state.name for state in states if pod in state.plugin_pods), "")
        summary = summarize(pod)
        if not (driver or drivers.looks_like_plugin(pod)) or summary.ready == summary.containers:
            continue
        if not is_steady(context):
            return
        since = unready_since(pod)
        if summary.status == "CrashLoopBackOff" or context.lasted(since, context.thresholds.pod_start_seconds):
            yield pod, PluginOutage(driver, since, pod=pod)


def _absent_plugins(context: RuleContext) -> Iterator[PluginOutage]:
    """Registered drivers with no plugin pod here. That is a fault only if a taint keeps it off, or a pod waits."""
    store = context.store
    creating = {pod.key for pod in context.once(creating_pods)}
    if not (creating or context.node.spec.taints) or not store.coverage(PODS).covers_node(context.name):
        return
    for driver in drivers.registered_drivers(store, context.name):
        state = driver_state(context, driver)
        if state.plugin_pods:
            continue
        held_up = any(pod.key in creating for pod in state.needed_by)
        if state.daemon_sets:
            if held_up or (state.exclusion and state.exclusion.taint):
                yield PluginOutage(driver)
        elif held_up or store.coverage(DAEMON_SETS).state is State.NOT_COLLECTED:
            for other in drivers.peers_asked(store):
                context.reads_node(other)
            if peer := drivers.plugin_on_a_peer(store, driver):
                taint = untolerated(peer.spec.tolerations, context.node)
                if held_up or taint:
                    yield PluginOutage(driver, peer=peer, taint=taint)
