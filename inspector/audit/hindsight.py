"""What rules ask of a node's history: what is recent, who used the most, and what led up to a fault."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.analysis.history.causes import lead_up
from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.history.node_history import node_history
from inspector.analysis.history.wording import lead_up_text
from inspector.analysis.kubelet.usage import FRESH_SECONDS
from inspector.analysis.nodes.status import failed_at
from inspector.analysis.pressure.eviction_order import EvictionOrder, eviction_order
from inspector.analysis.pressure.headroom import MemoryPromises, headrooms, memory_promises
from inspector.analysis.pressure.resource import Resource
from inspector.analysis.pressure.wording import culprits_text, outside_pods_text, promises_text
from inspector.audit.context import RuleContext
from inspector.audit.grace import live_pods
from inspector.audit.phrases import sentences
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch

HOUR, DAY = 3600, 86400
_SHORTAGE_REMEDIES = {
    Resource.DISK: "Free disk space on the node: images, logs and emptyDir volumes. Limit the ephemeral storage of "
    "the pods that fill it, or grow the disk.",
    Resource.INODES: "Find what makes so many small files: images, logs or emptyDir volumes.",
    Resource.PIDS: "Find the pod that leaks processes, and set podPidsLimit for the kubelet.",
}
_REMEDIES = {
    Sort.SHUTDOWN: "The machine was stopped on purpose. See in its cloud or console by whom, and whether it returns.",
    Sort.KERNEL_FAULT: "Read the machine's console and kernel log, check its disks, and reboot or replace it.",
    Sort.RUNTIME_FAULT: "Check the container runtime and the disk under it, and restart the runtime if it hangs.",
    Sort.REBOOT: "Read the machine's console, and the end of the last boot's log (journalctl -b -1).",
    Sort.RUNTIME_START: "Read the container runtime's log for why it restarts.",
    Sort.KUBELET_START: "Read the kubelet's log for why it restarts (journalctl -u kubelet).",
}


class LeadUp(NamedTuple):
    """What came just before a fault, as a finding says it. Both are empty if nothing did."""

    cause: str = ""
    remedy: str = ""


def history(context: RuleContext) -> list[Happening]:
    """The node's history, the oldest first. Ask for it through `context.once`."""
    return node_history(context.store, context.node)


def within(context: RuleContext, seconds: float, *sorts: Sort) -> list[Happening]:
    """The entries of these sorts from the last that many seconds."""
    return [each for each in context.once(history) if each.sort in sorts and context.recent(each.at, seconds)]


def pods_of(happenings: Sequence[Happening]) -> tuple[ObjectRef, ...]:
    """The pods that these entries are about, the latest first."""
    return tuple(dict.fromkeys(each.object for each in reversed(happenings) if each.object.kind == "pod"))


def before_failure(context: RuleContext) -> Happening | None:
    """The most telling thing that happened shortly before the node stopped being Ready."""
    at = failed_at(context.node)
    return None if at is None else lead_up(context.once(history), at)


def led_up_to(context: RuleContext, at: float | None, failure: str, *, unless: Sequence[Sort] = ()) -> LeadUp:
    """What came just before a failure such as "it went down", apart from some sorts, and what to do about it."""
    entries = (each for each in context.once(history) if each.sort not in unless)
    lead = None if at is None else lead_up(entries, at)
    if at is None or lead is None:
        return LeadUp()
    cause, remedy = lead_up_text(lead, at, failure), remedy_for(context, lead)
    if lead.resource is Resource.MEMORY:
        cause = sentences(cause, promises_text(context.once(promises)))
        if context.node.unreachable:
            remedy = f"It is probably starved of memory: reboot the machine if it does not come back. {remedy}"
    return LeadUp(cause, remedy)


def remedy_for(context: RuleContext, happening: Happening) -> str:
    """What to do so that it does not happen again."""
    resource = Resource.DISK if happening.sort is Sort.DISK_FILLING else happening.resource
    return shortage_remedy(context, resource) if resource else _REMEDIES.get(happening.sort, "")


def shortage_remedy(context: RuleContext, resource: Resource, order: EvictionOrder | None = None) -> str:
    """What to do about a lack of this resource. With an `order`, it starts from the pod that takes the most."""
    if resource is not Resource.MEMORY:
        return _SHORTAGE_REMEDIES[resource]
    promised = context.once(promises)
    steps = ["Raise the memory requests of the largest pods to what they use, or move them."]
    if order is not None and order.culprits:
        worst = order.culprits[0]
        limit = "" if worst.limit else ", and give it a limit"
        steps = [f"Raise the memory request of {worst.pod.key} to what it needs{limit}. If it leaks, restart it."]
    elif promised.unlimited:
        steps = ["Set memory limits on the pods that have none, and requests that match their use."]
    elif promised.overcommitted:
        steps = ["Raise the pods' memory requests towards their limits, so that fewer share a node."]
    if promised.reserves_too_little:
        steps.append("Reserve memory with the kubelet's kubeReserved and systemReserved.")
    return sentences(*steps)


def promises(context: RuleContext) -> MemoryPromises:
    """The node's memory reservation and limits. Ask for it through `context.once`."""
    return memory_promises(context.store, context.node)


def blame(context: RuleContext, resource: Resource) -> tuple[str, EvictionOrder]:
    """Sentences on who uses the resource now, which are empty if it is not measured, and the order of eviction."""
    if not _read_usage(context):
        return "", EvictionOrder(resource, "", "", [], [], [])
    signals = headrooms(context.store, context.node, context.now)
    passed = {each.resource for each in signals if each.margin is not None and each.margin < 0}
    if resource is Resource.DISK and Resource.INODES in passed and resource not in passed:
        resource = Resource.INODES  # one condition stands for both
    order = eviction_order(context.store, context.name, resource, context.now, signals)
    return sentences(outside_pods_text(order, signals), culprits_text(order)), order


def _read_usage(context: RuleContext) -> bool:
    """Depend on this node's measurements, and say if there are any. With `uses`, a poll would wake every node."""
    report = context.lookup(KUBELET_REPORTS, context.name)
    metrics = [context.lookup(NODE_METRICS, context.name)]
    of_pods = [context.lookup(POD_METRICS, pod.key) for pod in context.once(live_pods)]
    times = [report.asked_at if report else None, *(each.timestamp for each in (*metrics, *of_pods) if each)]
    for time in times:
        context.lasted(epoch(time), FRESH_SECONDS + 1)
    return any(times)
