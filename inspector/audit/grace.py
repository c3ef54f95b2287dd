"""What many rules ask of the node at hand, mostly whether a grace period has run out.

Each answer sets the alarm for the moment at which it changes.
"""

from collections.abc import Iterable, Sequence

from inspector.analysis.nodes.countdowns import evictions
from inspector.analysis.nodes.liveness import Liveness, liveness
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.pods import warnings
from inspector.analysis.pods.blockers import Blocker, blockers, misplaced_volumes
from inspector.analysis.pods.status import is_creating, starting_since
from inspector.analysis.scheduling.autoscaling import AUTOSCALER_KINDS, node_expected_until
from inspector.analysis.scheduling.pending import PendingGroup
from inspector.analysis.scheduling.reasons import Untolerated
from inspector.analysis.volumes.claims import likely_pv
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown
from inspector.model.coverage import LOADING
from inspector.model.event import Event
from inspector.model.kinds import ATTACHMENTS, NODES, PODS
from inspector.model.meta import NodeSelector
from inspector.model.node import TAINT_PREFIX
from inspector.model.pod import Pod
from inspector.model.units import counted
from inspector.store.derived import Grouping

# How late a controller may be before its countdown is called overdue.
SLACK_SECONDS = 60
# The rules whose findings say why a pod's volume is not ready for a mount.
VOLUME_RULES = (
    "attach-failed",
    "attach-stuck",
    "attachment-orphaned",
    "attachment-pv-missing",
    "attachment-stale",
    "claim-unbound",
    "csi-driver-missing",
    "csi-plugin-down",
    "csinode-missing",
    "detach-failed",
    "detach-stuck",
    "multi-attach",
    "unmount-stuck",
    "volume-stranded",
    "volume-topology",
)
_ATTACHMENTS_BY_PV = Grouping(ATTACHMENTS, lambda each: [each.spec.source.persistent_volume_name])
_NODES_BY_VOLUME = Grouping(NODES, lambda node: [each.name for each in node.status.volumes_attached])


def node_liveness(context: RuleContext) -> Liveness:
    """The verdict on the node."""
    return liveness(context.store, context.name, context.now)


def is_new(context: RuleContext) -> bool:
    """Whether the node joined less than `node-start-seconds` ago."""
    return context.recent(context.node.metadata.creation_timestamp, context.thresholds.node_start_seconds)


def is_steady(context: RuleContext) -> bool:
    """Whether the node has been Ready for long enough that its kubelet has caught up."""
    return context.ready and not context.recent(ready_changed_at(context.node), context.thresholds.pod_settle_seconds)


def eviction_forecast(context: RuleContext, pods: Sequence[Pod]) -> tuple[str, tuple[Countdown, ...]]:
    """What the node's taints will do to these pods: a sentence, or a countdown."""
    if all(pod.deleting for pod in pods):
        return "", ()
    due, taints = evictions(context.store, context.node, pods), context.node.spec.taints
    if not due:
        if any(each.effect == "NoExecute" and each.key.startswith(TAINT_PREFIX) for each in taints):
            return "", ()
        return "No eviction is under way: the node has no NoExecute taint, which is held back when many nodes fail.", ()
    first = min((each.at for each in due if each.at is not None), default=None)
    if first is None:
        return "Its taints evict pods, but when they were added is unknown.", ()
    if context.lasted(min(each.overdue_at for each in due if each.overdue_at is not None), SLACK_SECONDS):
        return "Eviction is overdue: check the controller manager.", ()
    soon = [each for each in due if each.at is not None and each.at - first <= SLACK_SECONDS]
    latest = not all(each.exact for each in soon)
    return "", (Countdown(f"{counted(len(soon), 'pod')} will be evicted", first, latest),)


def live_pods(context: RuleContext) -> list[Pod]:
    """The node's pods that have not finished."""
    pods = context.store.on_node(PODS, context.name)
    return sorted((pod for pod in pods if not pod.finished), key=lambda pod: pod.key)


def unsettled_pods(context: RuleContext) -> list[Pod]:
    """The node's pods that are not ready, or are being deleted. A healthy node has none, which keeps it cheap."""
    found = []
    for pod in context.store.on_node(PODS, context.name):
        # This is `pod.deleting or not pod.ready`, spelt out as it runs for every pod of the cluster.
        settled = False
        for condition in pod.status.conditions:
            if condition.type == "Ready":
                settled = condition.status == "True" and pod.metadata.deletion_timestamp is None
                break
        if not settled:
            found.append(pod)
    return sorted(found, key=lambda pod: pod.key)


def creating_pods(context: RuleContext) -> list[Pod]:
    """The pods that have no container yet, after longer than a start usually takes."""
    pods = filter(is_creating, context.once(unsettled_pods))
    return [pod for pod in pods if not context.recent(start_of(context, pod), context.thresholds.pod_settle_seconds)]


def misplaced_pods(context: RuleContext) -> list[tuple[Pod, str, NodeSelector]]:
    """The pods that wait for a PV whose affinity rules this node out, each with that PV and affinity."""
    return [
        (pod, pv, selector)
        for pod in context.once(creating_pods)
        for pv, selector in misplaced_volumes(context.store, pod).items()
    ]


def start_of(context: RuleContext, pod: Pod) -> float | None:
    """From when a pod's grace periods count. A second start cannot have begun before the node was back."""
    back = ready_changed_at(context.found) if context.found and pod.status.phase == "Running" else None
    return max(filter(None, (starting_since(pod), back)), default=None)


def earliest_start(pods: Iterable[Pod]) -> float | None:
    """When the first of these pods began to start."""
    return min(filter(None, map(starting_since, pods)), default=None)


def current_warning(context: RuleContext, pod: Pod, *reasons: str) -> Event | None:
    """The pod's newest warning that still applies, with one of these reasons if any are given."""
    event = warnings.current_warning(context.store, pod, context.now, context.thresholds.error_seconds, reasons)
    if event is not None:
        context.lasted(event.last_seen, warnings.APPLIES_SECONDS)
    return event


def node_is_coming(context: RuleContext, group: PendingGroup) -> bool:
    """Whether an autoscaler has promised these pods a node, or one that is still starting would take them."""
    store = context.store
    if any(store.coverage(kind) == LOADING for kind in AUTOSCALER_KINDS):
        return True
    if context.recent(node_expected_until(store, group.pods), 0):
        return True
    for alike in group.verdict.groups:
        if alike.fits is False and all(isinstance(each, Untolerated) for each in alike.nearest.reasons):
            starting = (node for name in alike.names if (node := store.nodes.get(name)) and not node.ready)
            grace = context.thresholds.node_start_seconds
            if any(context.recent(node.metadata.creation_timestamp, grace) for node in starting):
                return True
    return False


def blockers_of(context: RuleContext, pod: Pod) -> list[Blocker]:
    """What holds a pod up, the most telling first."""
    found = blockers(context.store, pod, context.now, settle_seconds=context.thresholds.error_seconds)
    for blocker in found:
        if blocker.event is not None:
            context.lasted(blocker.event.last_seen, warnings.APPLIES_SECONDS)
        if any(each.backing is None for each in blocker.volumes):
            _read_possible_holders(context, blocker)
    return found


def _read_possible_holders(context: RuleContext, blocker: Blocker) -> None:
    """Depend on who may hold the blocker's volumes. Without the claim or the PV, the store links no other node here."""
    for facts in blocker.volumes:
        context.reads_node(facts.node)
        if pv := likely_pv(context.store, facts.claim, facts.pv):
            context.members(_ATTACHMENTS_BY_PV, pv)
    if context.found:
        for name in context.found.status.volumes_in_use:
            context.members(_NODES_BY_VOLUME, name)


def is_blocker_reported(context: RuleContext, blocker: Blocker) -> bool:
    """Whether a rule that this one defers to reports the blocker's volume, on whichever node that is."""
    return any(context.reported(*volume.refs, on=volume.node) for volume in blocker.volumes)
