"""What became of the CSI drivers' node plugins."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.daemon_sets import daemon_set_of, kept_off_by, untolerated
from inspector.analysis.pods.status import scheduled_at, starting_since, summarize
from inspector.analysis.volumes.csi_plugins import driver_by_name, looks_like_plugin, socket_drivers
from inspector.analysis.wording import quoted
from inspector.audit.causes.drivers import (
    driver_unknown_to_kubelet,
    mount_failures,
    needed_drivers,
    unregistered_drivers,
)
from inspector.audit.causes.node import is_new, is_steady
from inspector.audit.causes.pods import creating_pods, unsettled_pods
from inspector.audit.context import RuleContext
from inspector.audit.tally import Tally
from inspector.model.coverage import State
from inspector.model.kinds import DAEMON_SETS, PODS
from inspector.model.meta import NO_NODE, find_condition
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.model.workload import DaemonSet
from inspector.store.store import Store

_PEERS_ASKED = 20


class Outage(NamedTuple):
    sign: str = ""  # a sentence, where the plugin's own state does not say it
    since: float | None = None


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


_PLUGINS = Tally((DAEMON_SETS,), _plugin_entries, _sorted)


def _plugin_sets(context: RuleContext, driver: str) -> list[DaemonSet]:
    """A driver may have several, such as one for Windows."""
    plugins = context.shared(_PLUGINS)
    keys = [each.key for each in plugins if driver in each.drivers]
    keys = keys or [each.key for each in plugins if driver_by_name(each.key, [driver])]
    return [context.store.all(DAEMON_SETS)[key] for key in keys]


def _listed_drivers(context: RuleContext, node: str) -> list[str]:
    csi_node = context.store.csi_nodes.get(node)
    return [driver.name for driver in csi_node.drivers] if csi_node else []


def plugin_pods(context: RuleContext, driver: str, node: str = "") -> list[Pod]:
    """On this node, or on another."""
    keys = {each.key for each in _plugin_sets(context, driver)}
    pods = sorted(
        (pod for pod in context.store.on_node(PODS, node or context.name) if not pod.finished), key=lambda pod: pod.key
    )
    plugins = [pod for pod in pods if daemon_set_of(pod) in keys or looks_like_plugin(pod)]
    named = [
        pod for pod in plugins if daemon_set_of(pod) in keys or driver_by_name(daemon_set_of(pod) or pod.key, [driver])
    ]
    # A plugin that crashes takes its driver out of the CSINode.
    drivers = _listed_drivers(context, node or context.name) or ([] if node else list(context.once(needed_drivers)))
    only_candidate = not keys and len(plugins) == 1 and drivers == [driver]
    return plugins if only_candidate else named


def why_no_plugin(context: RuleContext, driver: str) -> str:
    """A sentence, if none of the driver's DaemonSets will put a pod here."""
    reasons = [(kept_off_by(each, context.node), each.key) for each in _plugin_sets(context, driver)]
    if not reasons or not all(reason for reason, _ in reasons):
        return ""
    reason, key = max(reasons)  # a taint says more than a selector for another platform
    return f"DaemonSet {key} {reason}."


def plugin_state(context: RuleContext, driver: str) -> str:
    if pods := plugin_pods(context, driver):
        summary = summarize(pods[0])
        return f"Its plugin pod {pods[0].key} is {summary.status}, {summary.ready}/{summary.containers} ready."
    seen = "No plugin pod for it is visible here. " * context.store.coverage(PODS).has_data
    return (seen + why_no_plugin(context, driver)).strip()


def plugin_outages(context: RuleContext) -> dict[str, Outage]:
    """By driver, or by the key of a plugin pod whose driver cannot be told."""
    if not context.ready:
        return {}
    down = dict(_absent_plugins(context)) | dict(_unready_plugins(context))
    for pod, event in reversed(context.once(mount_failures)):
        if driver := driver_unknown_to_kubelet(event):
            down[driver] = Outage(f"The kubelet says: {quoted(event.message)}", starting_since(pod))
    if not down or is_virtual(context.node) or is_new(context):
        return {}
    return {driver: down[driver] for driver in sorted(down) if driver not in context.once(unregistered_drivers)}


def _unready_plugins(context: RuleContext) -> Iterator[tuple[str, Outage]]:
    for pod in context.once(unsettled_pods):
        if pod.deleting or pod.finished or not (daemon_set_of(pod) or looks_like_plugin(pod)):
            continue
        known = sorted({*_listed_drivers(context, context.name), *context.once(needed_drivers)})
        served = [driver for driver in known if any(each is pod for each in plugin_pods(context, driver))]
        summary, ready = summarize(pod), find_condition(pod.status.conditions, "Ready")
        if not (served or looks_like_plugin(pod)) or summary.ready == summary.containers or not is_steady(context):
            continue
        since = epoch((ready and ready.last_transition_time) or scheduled_at(pod))
        if summary.status == "CrashLoopBackOff" or context.lasted(since, context.thresholds.pod_start_seconds):
            yield (
                (served[0], Outage("", since))
                if served
                else (pod.key, Outage(f"Plugin pod {pod.key} is {summary.status}.", since))
            )


def _absent_plugins(context: RuleContext) -> Iterator[tuple[str, Outage]]:
    """Absence alone is no fault. There must be a taint that keeps the plugin off, or a pod that is held up."""
    creating = {pod.key for pod in context.once(creating_pods)}
    if not (creating or context.node.spec.taints) or not context.store.coverage(PODS).covers_node(context.name):
        return
    for driver in _listed_drivers(context, context.name):
        held_up = any(pod.key in creating for pod in context.once(needed_drivers).get(driver, ()))
        if sets := _plugin_sets(context, driver):
            tainted = why_no_plugin(context, driver) and any(
                "taint" in kept_off_by(each, context.node) for each in sets
            )
            if (held_up or tainted) and not plugin_pods(context, driver):
                yield driver, Outage()
        elif (held_up or context.store.coverage(DAEMON_SETS).state is State.NOT_COLLECTED) and not plugin_pods(
            context, driver
        ):
            context.again(60)
            peers = (
                pod
                for node in islice(context.store.csi_nodes, _PEERS_ASKED)
                for pod in plugin_pods(context, driver, node)
            )
            if peer := next(peers, None):
                taint = untolerated(peer.spec.tolerations, context.node)
                if held_up or taint:
                    sign = f"Other nodes have one, such as {peer.key}"
                    yield driver, Outage(f"{sign}, which does not tolerate the taint {taint}." if taint else f"{sign}.")
