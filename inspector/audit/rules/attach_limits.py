"""A driver's limit on the volumes that a node can have attached."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.pods.status import scheduled_at
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.slots import LIMIT_EXCEEDED, DriverSlots, driver_slots, limit_is_refreshed, slot_volumes
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.analysis.wording import agree, listed
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import unsettled_pods
from inspector.audit.phrases import sentences
from inspector.audit.remedies import cordon_helps
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import CSI_NODES, NODES, STORAGE_CLASSES, WARNINGS
from inspector.model.meta import key_of
from inspector.model.refs import ObjectRef
from inspector.model.storage import CSINodeDriver
from inspector.model.units import counted
from inspector.store.store import Store

# Network cards and other disks take a few slots, so equal machines differ a little.
_USUAL_SPREAD = 0.2
_REJECTION_SHOWN_SECONDS = 3600


def _limit_entries(store: Store, name: str) -> Iterator[tuple[str, int | None]]:
    node, csi_node = store.nodes.get(name), store.csi_nodes.get(name)
    if node and csi_node:
        for driver in csi_node.drivers:
            yield f"{driver.name} {node.instance_type}", driver.limit


def _usual_limit(counts: Counter[int | None]) -> int | None:
    return next((limit for limit, count in counts.items() if count >= 2 and 2 * count > counts.total()), None)


_LIMITS = Tally((NODES, CSI_NODES), _limit_entries, _usual_limit)


@rule("attach-limit", needs=(NODES, CSI_NODES), uses=(*VOLUME_KINDS, STORAGE_CLASSES, WARNINGS))
def attach_limit(context: RuleContext) -> Iterator[Finding]:
    """A node has few or no attach slots left for a CSI driver, or its limit differs from that of similar nodes.

    The limit is `allocatable.count` in the CSINode, and the finding is raised once `attach-limit-percent` of it is
    used. It is also raised, whatever the count, if the driver refuses an attach with `ResourceExhausted`, or if the
    kubelet has rejected a pod with `VolumeAttachmentLimitExceeded` in the last hour.

    A limit counts as different if it is missing, or more than 20% away from the one that most nodes of the instance
    type report. Limits are not compared for a driver that keeps them current (`nodeAllocatableUpdatePeriodSeconds`).
    Some drivers have no limit on any node, which is normal.
    """
    if not context.ready:
        return
    rejected = _rejected_pods(context)
    if not rejected and not _may_have_a_finding(context):
        return
    for slots in driver_slots(context.store, context.name):
        if finding := _limit_finding(context, slots, rejected.pop(slots.driver.name, [])):
            yield finding
    if others := sorted({key for keys in rejected.values() for key in keys}):
        yield _used_up(context, _rejections(context, others), "", others)


def _may_have_a_finding(context: RuleContext) -> bool:
    """A cheap test that spares most nodes the count. No driver can use more slots than the node has volumes."""
    csi_node = context.store.csi_nodes.get(context.name)
    if csi_node is None or not csi_node.drivers:
        return False
    volumes = volumes_on(context.store, context.name)
    if any(each.state is VolumeState.ATTACH_FAILED or each.error for each in volumes):
        return True
    return any(
        _is_tight(context, len(volumes), driver.limit) or _limit_of_peers(context, driver)
        for driver in csi_node.drivers
    )


def _is_tight(context: RuleContext, taken: int, limit: int | None) -> bool:
    return limit is not None and taken > 0 and taken * 100 >= limit * context.thresholds.attach_limit_percent


def _limit_finding(context: RuleContext, slots: DriverSlots, rejected: list[str]) -> Finding | None:
    driver, limit = slots.driver.name, slots.limit
    tight = _is_tight(context, slots.taken, limit)
    usual = _limit_of_peers(context, slots.driver)
    comparison = "" if usual is None else _comparison(context, slots, usual)
    if rejected or slots.refused or (tight and slots.failing):
        message = sentences(_rejections(context, rejected), _usage(slots), _failures(slots), comparison)
        return _used_up(context, message, driver, rejected)
    if not tight and usual is None:
        return None
    if tight and slots.undercounted and slots.by_scheduler is not None:
        cordon = "Until then, cordon the node." if cordon_helps(context) else ""
        remedy = sentences("Find out why the volumes that no pod needs are still attached.", cordon)
    elif usual is not None:
        remedy = "The limit is worked out when the node plugin starts: restart that pod, or set the limit explicitly."
    else:
        remedy = "Spread pods with volumes over more nodes."
    too_low = usual is not None and bool(context.node.instance_type) and (limit or 0) < usual
    return context.finding(
        Severity.WARNING if tight or too_low else Severity.INFO,
        sentences(_usage(slots), _outlook(slots), comparison) if tight else comparison,
        remedy,
        about=ObjectRef("csinode", context.name),
        evidence=_evidence(context, driver),
    )


def _used_up(context: RuleContext, message: str, driver: str, rejected: list[str]) -> Finding:
    """The finding for a machine that takes no more volumes, while the scheduler may still send it pods."""
    cordon = cordon_helps(context)
    if not cordon and not context.node.spec.unschedulable:
        remedy = "No other node takes pods, so add one. Then set the driver's attach limit explicitly."
    elif not cordon:
        remedy = "It is cordoned, so delete the pod that is stuck. Then set the driver's attach limit explicitly."
    elif rejected or limit_is_refreshed(context.store, driver):
        remedy = (
            "The kubelet asks the driver for the limit again, so this should stop. If it goes on, cordon the node, and "
            "look for disks and network cards that take slots without the driver counting them."
        )
    else:
        remedy = "Cordon the node and delete the pod that is stuck. Then set the driver's attach limit explicitly."
    return context.finding(
        Severity.WARNING,
        message,
        remedy,
        about=ObjectRef("csinode", context.name),
        related=tuple(ObjectRef("pod", key) for key in rejected),
        evidence=_evidence(context, driver),
        action="cordon" if cordon else "",
        command=context.commands.inspector("cordon", context.name) if cordon else "",
    )


def _limit_of_peers(context: RuleContext, driver: CSINodeDriver) -> int | None:
    """What most nodes of the instance type report, if this node's limit is unlike it."""
    if limit_is_refreshed(context.store, driver.name):
        return None  # it follows each machine's other devices, so it differs by design
    usual = context.shared(_LIMITS, f"{driver.name} {context.node.instance_type}")
    if usual and (driver.limit is None or abs(driver.limit - usual) > usual * _USUAL_SPREAD):
        return usual
    return None


def _rejected_pods(context: RuleContext) -> dict[str, list[str]]:
    """The keys of the pods that the kubelet has lately rejected for lack of a slot, by driver or else under ""."""
    store = context.store
    keys = set()
    for pod in context.once(unsettled_pods):
        if pod.status.reason == LIMIT_EXCEEDED:
            rejected_at = pod.status.start_time or scheduled_at(pod)
            if not context.lasted(rejected_at, _REJECTION_SHOWN_SECONDS):
                keys.add(pod.key)
    # A StatefulSet deletes its failed pod at once, which leaves only the event.
    for event in store.on_node(WARNINGS, context.name):
        if event.reason == LIMIT_EXCEEDED and context.recent(event.last_seen, _REJECTION_SHOWN_SECONDS):
            keys.add(key_of(event.involved_object.namespace, event.involved_object.name))
    found: dict[str, list[str]] = {}
    for key in sorted(keys):
        on_this_node = [pod for pod in context.once(unsettled_pods) if pod.key == key]
        for driver in slot_volumes(store, on_this_node, context.name) or [""]:
            found.setdefault(driver, []).append(key)
    return found


def _usage(slots: DriverSlots) -> str:
    node, driver, limit = slots.node, slots.driver.name, slots.limit
    if limit is None:
        return f"{node} has no attach slot left for {driver}, which reports no limit."
    if slots.by_scheduler is None and not slots.attached:
        return f"{node} has {counted(limit, 'attach slot')} for {driver}; how many are in use is not known."
    if slots.by_scheduler is None:
        return f"{node} uses at least {slots.taken} of its {limit} attach slots for {driver}."
    if slots.undercounted:
        return (
            f"{node} has {counted(slots.taken, 'volume')} of {driver} attached and a limit of {limit}, but the "
            f"scheduler counts {slots.by_scheduler} in use."
        )
    return f"{node} uses {slots.by_scheduler} of its {limit} attach slots for {driver}."


def _outlook(slots: DriverSlots) -> str:
    if not slots.full:
        return ""
    if slots.by_scheduler is not None and slots.limit is not None and slots.by_scheduler < slots.limit:
        return "It may send pods here whose volumes cannot be attached."
    return "No more pods with such volumes fit here."


def _failures(slots: DriverSlots) -> str:
    if slots.refused:
        return f"The driver refuses to attach {counted(slots.refused, 'volume')} because the machine is full."
    if slots.failing:
        fail = agree(slots.failing, "fails", "fail")
        return f"{slots.failing} of them {fail} to attach, so the real limit may be lower."
    return ""


def _rejections(context: RuleContext, keys: list[str]) -> str:
    if not keys:
        return ""
    return (
        f"The kubelet on {context.name} has rejected {agree(len(keys), 'pod', 'pods')} {listed(keys)} because the "
        "machine could attach no more volumes."
    )


def _comparison(context: RuleContext, slots: DriverSlots, usual: int) -> str:
    reported = "no attach limit" if slots.limit is None else f"an attach limit of {slots.limit}"
    peers = context.node.instance_type or "other"
    return f"{slots.driver.name} reports {reported} on {context.name}, where most {peers} nodes report {usual}."


def _evidence(context: RuleContext, driver: str) -> tuple[tuple[str, str], ...]:
    return ("Driver", driver), ("Instance type", context.node.instance_type)
