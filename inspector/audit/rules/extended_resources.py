"""Devices that a device plugin offers."""

from collections.abc import Iterator

from inspector.analysis.inventory.devices import is_extended
from inspector.audit.causes.node import is_new
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import rule
from inspector.model.kinds import NODES
from inspector.model.quantity import amount


@rule("device-unhealthy", needs=(NODES,))
def device_unhealthy(context: RuleContext) -> Iterator[Finding]:
    """A node offers fewer devices than it has.

    An extended resource's `allocatable` is below its `capacity`. CPU, memory and other native resources always differ,
    and are not compared. Nodes that are new or not Ready are left out. A plugin offers nothing while it restarts, so
    one that we saw stop gets `pod-settle-seconds`.
    """
    status = context.node.status
    if not context.ready or not status.allocatable:
        return
    for resource, text in status.capacity.items():
        if not is_extended(resource):
            continue
        has, offers = amount(resource, text), amount(resource, status.allocatable.get(resource))
        restarting = context.recent(context.began(resource, offers == 0), context.thresholds.pod_settle_seconds)
        if has is None or offers is None or offers >= has or restarting or is_new(context):
            continue
        cause = "marks them unhealthy" if offers else "marks them all unhealthy, or has stopped"
        yield context.finding(
            Severity.WARNING,
            f"{has - offers} of {has} {resource} on {context.name} cannot be used: the device plugin {cause}.",
            "Read the device plugin's log and check the hardware. If it is sound, restart the plugin's pod.",
            outlook="Many plugins never take that mark back.",
            evidence=(
                ("Resource", resource),
                (f"{resource} capacity", str(has)),
                (f"{resource} allocatable", str(offers)),
            ),
        )
