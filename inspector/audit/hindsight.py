"""What rules ask of a node's history: what is recent, who used the most, and what led up to a fault."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.analysis.history.causes import lead_up
from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.history.node_history import node_history
from inspector.analysis.history.pod_endings import used_when_evicted
from inspector.analysis.history.wording import lead_up_text
from inspector.analysis.kubelet.usage import FRESH_SECONDS
from inspector.analysis.nodes.status import failed_at
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pressure.eviction_order import EvictionOrder, eviction_order
from inspector.analysis.pressure.headroom import MemoryPromises, headrooms, memory_promises
from inspector.analysis.pressure.resource import Resource
from inspector.analysis.pressure.wording import culprits_text, outside_pods_text, promises_text
from inspector.analysis.wording import agree, capitalized, pod_names
from inspector.audit.context import RuleContext
from inspector.audit.grace import live_pods
from inspector.audit.phrases import sentences
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS, PVCS, PVS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch, size

HOUR, DAY = 3600, 86400
# A container that has written less has not filled a disk.
_LITTLE_DISK = 100 * 2**20
_SHORTAGE_REMEDIES = {
    Resource.DISK: "Free disk space on the node: images, logs, and emptyDir or local volumes. Limit the ephemeral "
    "storage of the pods that fill it, or grow the disk.",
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
    passed = {each.resource for each in signals if each.is_passed}
    if resource is Resource.DISK and Resource.INODES in passed and resource not in passed:
        resource = Resource.INODES  # one condition stands for both
    order = eviction_order(context.store, context.name, resource, context.now, signals)
    return sentences(outside_pods_text(order, signals), culprits_text(order)), order


def unseen_disk_use(context: RuleContext) -> str:
    """Sentences on who may fill the disk, if the evicted pods had written next to nothing."""
    evicted = (each for each in within(context, HOUR, Sort.EVICTED) if each.resource is Resource.DISK)
    used = [used_when_evicted(each) for each in evicted]
    most = max(filter(None, used), default=0)
    if not most or None in used or most > _LITTLE_DISK:
        return ""
    text = f"The containers of each evicted pod had written at most {size(most)}, so something else fills the disk."
    local = [pod for pod in context.once(live_pods) if not belongs_to_node(pod) and _has_local_volume(context, pod)]
    if not local:
        return text
    return (
        f"{text} {capitalized(pod_names(local))} {agree(len(local), 'has', 'have')} a hostPath or local volume, which "
        "may be on the same disk, and which the kubelet does not count."
    )


def _has_local_volume(context: RuleContext, pod: Pod) -> bool:
    claims = filter(None, (context.lookup(PVCS, key) for key in pod.claim_keys()))
    volumes = filter(None, (context.lookup(PVS, each.spec.volume_name) for each in claims))
    return any(each.host_path is not None for each in pod.spec.volumes) or any(each.is_local for each in volumes)


def _read_usage(context: RuleContext) -> bool:
    """Depend on this node's measurements, and say if there are any. With `uses`, a poll would wake every node."""
    report = context.lookup(KUBELET_REPORTS, context.name)
    metrics = [context.lookup(NODE_METRICS, context.name)]
    of_pods = [context.lookup(POD_METRICS, pod.key) for pod in context.once(live_pods)]
    times = [report.asked_at if report else None, *(each.timestamp for each in (*metrics, *of_pods) if each)]
    for time in times:
        context.lasted(epoch(time), FRESH_SECONDS + 1)
    return any(times)
