"""Devices that their plugin or driver reports as unhealthy."""

from collections.abc import Iterator

from inspector.analysis.inventory.devices import is_extended, unhealthy_devices
from inspector.analysis.wording import listed, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import is_new
from inspector.audit.rule import rule
from inspector.model.kinds import NODES, PODS
from inspector.model.quantity import amount
from inspector.model.refs import ObjectRef


@rule("device-unhealthy", needs=(NODES,), uses=(PODS,), defers_to=("node-agent-failing",))
def device_unhealthy(context: RuleContext) -> Iterator[Finding]:
    """A node offers fewer devices than it has, or a pod holds a device that is unhealthy.

    The first is raised when an extended resource, such as a GPU, has less `allocatable` than `capacity`. New nodes and
    those that are not Ready are not checked. A device plugin offers nothing while it restarts, so one that was seen to
    stop is reported only after `pod-settle-seconds`.

    The second needs Kubernetes 1.36, from which a pod's status gives the health of each of its devices. That covers
    devices from device plugins and from DRA drivers.
    """
    if context.ready:
        yield from _not_offered(context)
        yield from _held_by_pods(context)


def _held_by_pods(context: RuleContext) -> Iterator[Finding]:
    for pod in context.store.on_node(PODS, context.name):
        devices = unhealthy_devices(pod)
        if not devices:
            continue
        message = (
            f"Pod {pod.key} holds {listed([each.device for each in devices])} on {context.name}, reported unhealthy"
        )
        said = next((each.message for each in devices if each.message), "")
        yield context.finding(
            Severity.WARNING,
            f"{message}: {quoted(said)}" if said else f"{message}.",
            "Read the driver's log and check the hardware. Delete the pod to give its replacement another device.",
            about=ObjectRef("pod", pod.key),
            related=tuple(ObjectRef("device", name) for each in devices for name in (each.device, each.resource)),
            outlook="Kubernetes does not move a pod off an unhealthy device.",
        )


def _not_offered(context: RuleContext) -> Iterator[Finding]:
    status = context.node.status
    if not status.allocatable:
        return
    for resource, text in status.capacity.items():
        if not is_extended(resource):
            continue
        has, offers = amount(resource, text), amount(resource, status.allocatable.get(resource))
        restarting = context.recent(context.began(resource, offers == 0), context.thresholds.pod_settle_seconds)
        if has is None or offers is None or offers >= has or restarting or is_new(context):
            continue
        if context.reported(ObjectRef("device", resource)):
            continue
        cause = "marks them unhealthy" if offers else "marks them all unhealthy, or has stopped"
        yield context.finding(
            Severity.WARNING,
            f"{has - offers} of {has} {resource} on {context.name} cannot be used: the device plugin {cause}.",
            "Read the device plugin's log and check the hardware. If it is sound, restart the plugin's pod.",
            related=(ObjectRef("device", resource),),
            outlook="Many plugins never take that mark back.",
            evidence=(
                ("Resource", resource),
                (f"{resource} capacity", str(has)),
                (f"{resource} allocatable", str(offers)),
            ),
        )
