"""Cordons that nobody has lifted."""

from collections.abc import Iterator

from inspector.analysis.managers.cordon_wording import cordon_text
from inspector.analysis.managers.cordons import KURED_LOCKS, Cordon, Cordoner, Work, cordon_of
from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.nodes.status import is_control_plane
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.phrases import for_age, sentences
from inspector.audit.rule import rule
from inspector.model.kinds import CORDONED_NODES, DAEMON_SETS, MACHINES, NODE_EVENTS, NODES, PODS
from inspector.model.refs import ObjectRef

_UNCORDON = "Uncordon it if the work on it is done. Otherwise finish that work, or delete the node."
_REMEDIES = {
    Cordoner.KURED: "Read the log of kured's pod here. If no reboot is pending, uncordon it, and release kured's lock.",
    Cordoner.MACHINE_CONFIG: "Read the log of the machine-config-daemon here. Do not uncordon it by hand.",
    Cordoner.MEDIK8S: "Read the status of its remediation object. Do not uncordon it by hand.",
    Cordoner.NVSENTINEL: "Repair the machine, and read NVSentinel's log. Do not uncordon it by hand.",
    Cordoner.SPOT_HANDLER: "Replace the machine, or uncordon it and remove the taint: the handler does neither.",
}


@rule(
    "node-left-cordoned",
    needs=(NODES,),
    uses=(CORDONED_NODES, DAEMON_SETS, MACHINES, NODE_EVENTS, PODS),
    defers_to=("drain-blocked",),
)
def node_left_cordoned(context: RuleContext) -> Iterator[Finding]:
    """A Ready node has been cordoned for `cordon-seconds`, and nobody seems to be working on it.

    The finding says who cordoned the node. A reboot by kured or an update by OpenShift is reported sooner, after
    `reboot-seconds`, and at once if it has failed. On a control-plane node the finding is only information, as some
    installers cordon those for good.

    A node is not reported while it is being drained or removed, or while a NodeMaintenance or a condition declares its
    maintenance. Nor is a node that was registered as unschedulable.
    """
    node = context.node
    if not node.spec.unschedulable or not context.ready or is_being_removed(node):
        return
    context.members(KURED_LOCKS, node.name)
    cordon = cordon_of(context.store, node)
    assert cordon is not None
    if cordon.work in (Work.MAINTENANCE, Work.REMOVAL) or cordon.by is Cordoner.KUBELET:
        return
    since = cordon.since or context.first_seen("cordon")
    if cordon.work is not Work.FAILED and not _is_abandoned(context, cordon, since):
        return
    responsible = cordon.mark.by if cordon.mark else cordon.by
    may_lift = responsible not in (Cordoner.MACHINE_CONFIG, Cordoner.MEDIK8S, Cordoner.NVSENTINEL)
    yield context.finding(
        Severity.INFO if is_control_plane(node) and cordon.mark is None else Severity.WARNING,
        sentences(for_age(f"{node.name} is Ready, but has been cordoned", cordon.since), cordon_text(cordon)),
        _REMEDIES.get(responsible, _UNCORDON),
        since=cordon.since,
        clears=False,
        evidence=(("Field manager", cordon.field_manager),),
        action="uncordon" if may_lift else "",
        command=context.commands.inspector("uncordon", node.name) if may_lift else "",
    )


def _is_abandoned(context: RuleContext, cordon: Cordon, since: float) -> bool:
    thresholds, pods = context.thresholds, context.once(live_pods)
    rebooting = cordon.work is Work.REBOOT
    if not context.lasted(since, thresholds.reboot_seconds if rebooting else thresholds.cordon_seconds):
        return False
    if any(context.recent(pod.metadata.deletion_timestamp, thresholds.pod_settle_seconds) for pod in pods):
        return False  # it is being drained
    # A program whose drain a budget refuses is still trying, and the other finding names the budget.
    return not (rebooting and context.reported(*(ObjectRef("pod", pod.key) for pod in pods)))
