"""What changed on a node. Heartbeat times, resource versions and annotations are never differences."""

from collections.abc import Iterator, Mapping

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.nodes.signs import PLANNED_STATES, is_well
from inspector.analysis.nodes.status import node_status
from inspector.model.node import UNSCHEDULABLE, Node, NodeCondition, Taint
from inspector.model.quantity import nanos
from inspector.model.refs import ObjectRef

_VERSIONS = {
    "kubelet_version": "kubelet",
    "container_runtime_version": "container runtime",
    "kernel_version": "kernel",
    "os_image": "OS",
}
_TROUBLE_TAINTS = ("not-ready", "unreachable", "out-of-service", "-pressure", "network-unavailable")


def node_differences(old: Node | None, new: Node | None) -> Iterator[Difference]:
    """The differences between two forms of a node. None stands for a node that does not exist."""
    if old is None or new is None:
        if new is not None:
            yield _difference(new, "added", f"added, {node_status(new)}")
        elif old is not None:
            yield _difference(old, "gone", "gone", Effect.WORSE)
        return
    before, after = old.status.node_info, new.status.node_info
    if _differ(old.metadata.uid, new.metadata.uid):
        message = "re-created: a new Node with the same name"
        yield _difference(new, "recreated", message, Effect.WORSE, old.metadata.uid, new.metadata.uid)
    elif _differ(before.boot_id, after.boot_id):
        yield _difference(new, "rebooted", "rebooted", Effect.WORSE, before.boot_id, after.boot_id)
    for field, name in _VERSIONS.items():
        was, now = getattr(before, field), getattr(after, field)
        if _differ(was, now):
            yield _difference(new, "upgraded", f"{name} {was} → {now}", Effect.NEUTRAL, was, now)
    yield from _conditions(old, new)
    if old.spec.unschedulable != new.spec.unschedulable:
        word = "cordoned" if new.spec.unschedulable else "uncordoned"
        yield _difference(new, word, word)
    yield from _taints(old, new)
    for key, was, now in _changed(old.metadata.labels, new.metadata.labels):
        yield _label_difference(new, key, was, now)
    for key, was, now in _changed(old.status.allocatable, new.status.allocatable):
        amounts = nanos(was or "0") or 0, nanos(now or "0") or 0
        if amounts[0] != amounts[1]:
            effect = Effect.WORSE if amounts[1] < amounts[0] else Effect.NEUTRAL
            yield _difference(
                new, "allocatable", f"allocatable {key} {was or 0} → {now or 0}", effect, was or "", now or ""
            )


def condition_difference(node: Node, old: NodeCondition | None, new: NodeCondition) -> Difference:
    """A condition that has come, or has changed its status."""
    well = is_well(new)
    if new.type == "Ready":
        words = {"True": "Ready", "False": "NotReady"}.get(new.status, "NotReady, unreachable")
    else:
        words = f"{new.type} is {new.status}"
    why = "" if well else new.message or new.reason
    before = f"{old.type}={old.status}" if old else ""
    effect = Effect.BETTER if well else Effect.WORSE
    if new.type in PLANNED_STATES or (well and old is None):
        effect = Effect.NEUTRAL
    return _difference(
        node, "condition", f"{words}: {why}" if why else words, effect, before, f"{new.type}={new.status}"
    )


def follows_ready(node: Node, condition: NodeCondition) -> bool:
    """Whether a condition merely turned Unknown along with Ready, as all do when a kubelet falls silent."""
    ready = node.condition("Ready")
    return condition.type != "Ready" and ready is not None and condition.status == ready.status == "Unknown"


def taint_difference(node: Node, taint: Taint, *, added: bool) -> Difference:
    """A taint that was added or removed."""
    trouble = taint.key.endswith(_TROUBLE_TAINTS)
    if added:
        return _difference(
            node, "taint", f"taint {taint} added", Effect.WORSE if trouble else Effect.NEUTRAL, "", str(taint)
        )
    return _difference(
        node, "taint", f"taint {taint} removed", Effect.BETTER if trouble else Effect.NEUTRAL, str(taint)
    )


def _conditions(old: Node, new: Node) -> Iterator[Difference]:
    for condition in new.status.conditions:
        earlier = old.condition(condition.type)
        if (earlier and earlier.status == condition.status) or follows_ready(new, condition):
            continue
        no_news = condition.type != "Ready" and (earlier is None or follows_ready(old, earlier))
        planned = condition.type in PLANNED_STATES and condition.status == "True"
        if planned or not (no_news and is_well(condition)):
            yield condition_difference(new, earlier, condition)
    for earlier in old.status.conditions:
        if new.condition(earlier.type) is None and not is_well(earlier):
            before = f"{earlier.type}={earlier.status}"
            yield _difference(new, "condition", f"{earlier.type} is no longer reported", Effect.NEUTRAL, before)


def _taints(old: Node, new: Node) -> Iterator[Difference]:
    for node, other, added in ((old, new, False), (new, old, True)):
        others = set(map(str, other.spec.taints))
        for taint in node.spec.taints:
            if str(taint) not in others and taint.key != UNSCHEDULABLE:
                yield taint_difference(new, taint, added=added)


def _label_difference(node: Node, key: str, was: str | None, now: str | None) -> Difference:
    before = "" if was is None else f"{key}={was}"
    after = "" if now is None else f"{key}={now}"
    if was is None:
        message = f"label {after} added"
    elif now is None:
        message = f"label {before} removed"
    else:
        message = f"label {key}: {was} → {now}"
    return _difference(node, "label", message, Effect.NEUTRAL, before, after)


def _changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[tuple[str, str | None, str | None]]:
    if old == new:
        return []
    keys = sorted(old.keys() | new.keys())
    return [(key, old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)]


def _differ(old: str, new: str) -> bool:
    """Whether two values are known to differ. One that a side does not state is unknown."""
    return bool(old and new and old != new)


def _difference(
    node: Node, event: str, message: str, effect: Effect = Effect.NEUTRAL, before: str = "", after: str = ""
) -> Difference:
    return Difference(Subject.NODE, event, ObjectRef("node", node.name), node.name, message, effect, before, after)
