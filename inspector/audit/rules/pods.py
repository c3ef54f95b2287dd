"""Pods that a node does not start, stop or report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from inspector.analysis.errors.known import KnownError, all_errors, error_of_event
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.allocation import allocatable, known_allocation
from inspector.analysis.pods.blockers import Blocker, BlockerKind, is_only_marked_not_ready
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.limits import unusable_memory_limit
from inspector.analysis.pods.status import scheduled_at
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.waits import attached_since, volumes_of
from inspector.analysis.wording import agree, listed, pod_names, pod_objects
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import (
    VOLUME_RULES,
    blockers_of,
    creating_pods,
    earliest_start,
    is_blocker_reported,
    is_new,
    is_steady,
    live_pods,
    start_of,
    unsettled_pods,
)
from inspector.audit.network import NETWORK_KINDS, is_about_the_network, with_deepest_cause
from inspector.audit.phrases import absent, blocker_text, check_first, for_age, sentences
from inspector.audit.remedies import following, start_symptom
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.model.kinds import NODES, PODS, WARNINGS
from inspector.model.meta import NO_NODE, find_condition, is_true
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch, resource_amount
from inspector.store.store import Store

# The pod garbage collector waits 40 s for a Node to come back, and runs every 20 s.
_POD_GC_SECONDS = 120
_REFUSAL_SHOWN_SECONDS = 3600
# How many times pod-start-seconds a pod gets where a long image pull is likelier than a stalled kubelet.
_PULL_FACTOR = 4
# The kubelet reports progress each minute, but after a burst it sends only one event in five minutes for a pod.
_PROGRESS_SECONDS = 900
_DO_NOT_FORCE = "Forcing the deletion stops nothing, and lets a second copy start."
_KILLED_AT_START = ("runtime-init-died", "memory-limit-too-low")
_OTHER_CAUSES = ("mount-failing", "node-agent-failing", "node-address-conflict")
_START_REMEDIES = {
    BlockerKind.SANDBOX: "Check the network plugin's pod here, the free addresses of the subnet, and the container "
    "runtime.",
    BlockerKind.CLAIM_UNBOUND: "Look at that claim and its events.",
    BlockerKind.VOLUME_MISPLACED: "Run the pod on a node that the PV admits.",
    BlockerKind.DRIVER_MISSING: "Get the driver's node plugin to run here.",
    BlockerKind.WARNING: "Start from the warning: the log of the component that sent it has more.",
    BlockerKind.VOLUME_NOT_ATTACHED: "Look at the pod's events, and at the volume's PV and VolumeAttachments.",
    BlockerKind.STARTING: "Read the pod's events and the kubelet's log. If they show no error and no pull, restart the "
    "kubelet.",
}


class _Delay(NamedTuple):
    """Why a pod is reported as not starting."""

    blocker: Blocker
    severity: Severity = Severity.WARNING
    unusable_limit: str = ""  # of memory, where that is what kills the sandbox

    @property
    def group(self) -> tuple[BlockerKind, str]:
        """Pods that agree in this share a finding."""
        blocker = self.blocker
        if blocker.kind is BlockerKind.WARNING and blocker.event is not None:
            return blocker.kind, f"{blocker.event.reason} {_error_id(blocker)}"
        if blocker.kind is BlockerKind.SANDBOX:
            return blocker.kind, self.unusable_limit or _error_id(blocker)
        return blocker.kind, blocker.object.key if blocker.kind is BlockerKind.CLAIM_UNBOUND else blocker.detail


@rule("pods-marked-not-ready", needs=(NODES, PODS))
def pods_marked_not_ready(context: RuleContext) -> Iterator[Finding]:
    """Pods whose containers are ready are still marked not ready after an outage of their node.

    Services send no traffic to such pods. They are reported after `pod-settle-seconds`, unless they have readiness
    gates or are terminating.
    """
    pods, times = [], []
    for pod in filter(is_only_marked_not_ready, context.once(unsettled_pods)):
        ready = find_condition(pod.status.conditions, "Ready")
        marked_at = epoch(ready.last_transition_time) if ready else None
        if is_steady(context) and not context.recent(marked_at, context.thresholds.pod_settle_seconds):
            pods.append(pod)
            times.append(marked_at)
    if pods:
        since = min(filter(None, times), default=None)
        subject = _subject(context, pods, "has ready containers but has", "have ready containers but have")
        yield context.finding(
            Severity.WARNING,
            sentences(
                for_age(f"{subject} been marked not ready", since, ", so Services send no traffic there."),
                "The node controller does that in an outage, and the kubelet has not taken it back.",
            ),
            "Restart the kubelet, which leaves the containers running.",
            since=since,
            clears=False,
            **_about(context, pods),
        )


@rule("pod-stuck-terminating", needs=(PODS,), uses=(*VOLUME_KINDS, *NETWORK_KINDS), scope=Scope.NAME)
def pod_stuck_terminating(context: RuleContext) -> Iterator[Finding]:
    """A pod is still there `pod-settle-seconds` after its deletion deadline.

    The finding says whether a finalizer or the kubelet holds the pod. If the node is down or gone, the pod is listed in
    that node's finding instead.
    """
    late = [
        pod
        for pod in context.once(unsettled_pods)
        if context.lasted(pod.metadata.deletion_timestamp, context.thresholds.pod_settle_seconds)
    ]
    if not late or context.store.is_gone(NODES, context.name) or (context.found and not is_steady(context)):
        return
    # Pods that only finalizers hold are grouped by those. All that wait for the kubelet form one group.
    groups: dict[tuple[str, ...], dict[str, list[Blocker]]] = {}
    for pod in late:
        found = blockers_of(context, pod)
        stopping = _of_kind(found, BlockerKind.STOPPING)
        groups.setdefault(() if stopping else pod.metadata.finalizers, {})[pod.key] = found
    for finalizers, by_pod in groups.items():
        pods = [pod for pod in late if pod.key in by_pod]
        since = epoch(min(filter(None, (pod.metadata.deletion_timestamp for pod in pods))))
        held_by = [each for found in by_pod.values() for each in found]
        if finalizers:
            cause = f"The containers have stopped; what is left is the finalizer {listed(finalizers)}."
            remedy = "Check the controller that owns the finalizer."
        else:
            cause = _why_not_stopped(pods[0], held_by)
            remedy = sentences(
                f"Check that {context.name} is alive." if context.found is None else "",
                "Read the kubelet's log for a container that will not die or an unmount that fails.",
                _DO_NOT_FORCE,
            )
        opening = for_age(f"{_subject(context, pods, 'has', 'have')} been past the deletion deadline", since)
        finding = context.finding(
            Severity.WARNING, sentences(opening, cause), remedy, since=since, **_about(context, pods)
        )
        stop = _telling_stop(held_by)
        at_network = context.found and stop and stop.event and is_about_the_network(stop.event)
        caused = with_deepest_cause(context, finding, then=_DO_NOT_FORCE) if at_network else None
        yield caused or following(finding, _error_of(stop))


def _telling_stop(blockers: list[Blocker]) -> Blocker | None:
    """The wait for the kubelet that says most: one with a warning, if there is any."""
    return max(_of_kind(blockers, BlockerKind.STOPPING), key=lambda each: each.event is not None, default=None)


def _why_not_stopped(first: Pod, blockers: list[Blocker]) -> str:
    stopping = _telling_stop(blockers)
    mounted = list(dict.fromkeys(each.volumes[0].name for each in _of_kind(blockers, BlockerKind.UNMOUNTING)))
    finalizers = sorted({each.detail for each in _of_kind(blockers, BlockerKind.FINALIZER)})
    return sentences(
        blocker_text(first, stopping) if stopping else "",
        f"It has not unmounted {listed(mounted)}, which comes first." if mounted else "",
        f"There is also the finalizer {listed(finalizers)}." if finalizers else "",
    )


@rule(
    "pods-not-starting", needs=(NODES, PODS), uses=(*VOLUME_KINDS, WARNINGS), defers_to=(*VOLUME_RULES, *_OTHER_CAUSES)
)
def pods_not_starting(context: RuleContext) -> Iterator[Finding]:
    """Pods on a Ready node get no container started, and no finding about their volumes or network explains it.

    A pod is reported after `pod-start-seconds`, or after `pod-settle-seconds` if its sandbox cannot be created. A pod
    that shows no error gets four times as long to pull its images, if it has its sandbox or is on Windows. Errors in a
    pull are reported by `containers-not-starting`, and a container that starts and crashes is not reported here.

    The finding is only information if the pod's volume is unknown, and its kubelet waits for a volume that another
    node's finding is about.
    """
    if not context.once(creating_pods) or not is_steady(context):
        return
    groups: dict[tuple[BlockerKind, str], list[tuple[Pod, _Delay]]] = {}
    for pod in context.once(creating_pods):
        if delay := _delay(context, pod):
            groups.setdefault(delay.group, []).append((pod, delay))
    for group in groups.values():
        pods, blocker = [pod for pod, _ in group], group[0][1].blocker
        since = earliest_start(pods)
        cause = blocker_text(pods[0], blocker)
        if blocker.kind is BlockerKind.STARTING:
            cause = _suspect_the_kubelet(context, pods[0])
        finding = context.finding(
            max(delay.severity for _, delay in group),
            sentences(for_age(f"{_subject(context, pods, 'has', 'have')} not started", since), cause),
            _start_remedy(blocker),
            since=since,
            **_about(context, pods),
        )
        error = _error_of(blocker)
        if error and error.clears and blocker.event and not context.recent(blocker.event.last_seen, _PROGRESS_SECONDS):
            error = None  # it should have cleared by now, or have been reported again
        if limit := group[0][1].unusable_limit:
            known = all_errors()["memory-limit-too-low"]
            error = structs.replace(known, cause=f"It has a memory limit of {limit}. {known.cause}")
        yield following(replace(finding, symptom=start_symptom(error)), error)


def _delay(context: RuleContext, pod: Pod) -> _Delay | None:
    """None while the pod may still start, or if another finding says why it does not."""
    blockers = [each for each in blockers_of(context, pod) if each.kind is not BlockerKind.NODE_DOWN]
    came_free_at = context.began(pod.key, not _of_kind(blockers, BlockerKind.VOLUME_HELD))
    # A finding on a driver also names the plugin's own pod, but does not say why that does not start.
    rules = None if volumes_of(context.store, pod) else _OTHER_CAUSES
    if context.reported(ObjectRef("pod", pod.key), by=rules):
        return None
    reported = [each for each in blockers if is_blocker_reported(context, each)]
    if any(each.certain or each.kind is not BlockerKind.VOLUME_HELD for each in reported):
        return None
    first = blockers[0]
    if first.kind is BlockerKind.SANDBOX:
        limit = unusable_memory_limit(pod) if _error_id(first) in _KILLED_AT_START else ""
        return None if is_new(context) else _Delay(first, unusable_limit=limit)
    wait = context.thresholds.pod_start_seconds
    if first.kind is BlockerKind.STARTING and _may_be_pulling(context, pod):
        wait *= _PULL_FACTOR
    start = max(start_of(context, pod) or 0.0, attached_since(context.store, pod), came_free_at or 0.0)
    if not start or not context.lasted(start, wait):
        return None
    return _Delay(reported[0], Severity.INFO) if reported else _Delay(first)


def _may_be_pulling(context: RuleContext, pod: Pod) -> bool:
    """Windows images take many minutes, and once there is a sandbox, little but the pull is left."""
    windows = context.node.status.node_info.operating_system == "windows"
    return windows or is_true(pod.status.conditions, "PodReadyToStartContainers")


def _suspect_the_kubelet(context: RuleContext, pod: Pod) -> str:
    attached = any(each.facts.attached for each in volumes_of(context.store, pod))
    return sentences(
        "The volumes are attached." if attached else "",
        "No error is reported." if context.store.coverage(WARNINGS).has_data else "Events were not read.",
        "Unless a large image is being pulled, suspect the kubelet.",
    )


def _start_remedy(blocker: Blocker) -> str:
    if blocker.kind is BlockerKind.VOLUME_HELD:
        return f"Find out why {blocker.volumes[0].node} keeps the volume."
    return _START_REMEDIES[blocker.kind]


@rule("pods-on-missing-node", needs=(NODES, PODS), scope=Scope.NAME)
def pods_on_missing_node(context: RuleContext) -> Iterator[Finding]:
    """Pods are bound to a node that does not exist.

    If the Node was seen to go, the garbage collector is given two minutes to delete its pods. If it was not, the
    finding is only information in two cases. One is that only DaemonSet and mirror pods are left, as after any
    scale-down. The other is a file that holds only a part of the cluster.
    """
    if context.found or not context.store.is_gone(NODES, context.name):
        return
    since = context.memory.departed.get(context.name)
    pods = [
        pod
        for pod in context.once(live_pods)
        if not context.recent(pod.metadata.creation_timestamp, context.thresholds.error_seconds)
    ]
    if not pods or context.recent(since, _POD_GC_SECONDS):
        return
    excerpt = context.store.coverage(NODES).assumed and not context.store.coverage(PODS).whole
    serious = not excerpt and not all(map(belongs_to_node, pods))
    serious = serious or context.lasted(since or context.first_seen("missing"), _POD_GC_SECONDS)
    finalizers = sorted({each for pod in pods for each in pod.metadata.finalizers})
    yield context.finding(
        Severity.WARNING if serious else Severity.INFO,
        sentences(
            f"Node {context.name} {absent(context, NODES, 'does not exist')}, but {pod_names(pods)} "
            f"{agree(len(pods), 'is', 'are')} bound to it.",
            f"The finalizer {listed(finalizers)} holds up the deletion." if finalizers else "",
        ),
        check_first(context, NODES, "the node is gone")
        + "If the pods stay, check the controller manager. Force their deletion only once the machine is known to be "
        "off.",
        related=pod_objects(pods),
        since=since,
        outlook="The pod garbage collector deletes such pods about a minute after their node is gone.",
    )


@rule("pods-older-than-node", needs=(NODES, PODS))
def pods_older_than_node(context: RuleContext) -> Iterator[Finding]:
    """Pods that are not ready were bound to an earlier Node of the same name.

    This is information. The scheduler placed the pods on a machine whose labels, devices and volumes may have been
    different.
    """
    born = epoch(context.node.metadata.creation_timestamp) or 0.0
    pods = [
        pod
        for pod in context.once(unsettled_pods)
        if not (pod.finished or pod.is_mirror or pod.deleting)
        and (epoch(scheduled_at(pod)) or born) < born - context.thresholds.pod_settle_seconds
    ]
    if pods and context.ready:
        subject = _subject(context, pods, "is not ready, and was", "are not ready, and were")
        yield context.finding(
            Severity.INFO,
            f"{subject} bound before this Node was created.",
            "If the machine was replaced, delete them so that they are scheduled afresh.",
            **_about(context, pods),
        )


def _shortage_entries(store: Store, node: str) -> Iterator[tuple[str, bool]]:
    if node != NO_NODE:
        return
    for pod in store.on_node(PODS, NO_NODE):
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        # A DaemonSet's pod needs one certain node, so `daemonset-pod-unplaced` has a remedy of its own.
        if scheduled is not None and "Too many pods" in scheduled.message and not belongs_to_node(pod):
            yield "", True
            return


_SHORT_OF_SLOTS = Tally((PODS,), _shortage_entries, bool)


@rule("node-full", needs=(NODES, PODS))
def node_full(context: RuleContext) -> Iterator[Finding]:
    """A node has no pod slot left, or all of its CPU or memory is requested.

    This is usually information, as packing pods tightly is meant to fill nodes. It is a warning if the node has more
    pods than slots, or if its kubelet has refused a pod in the last hour. It is also a warning if the node has no slot
    left while the scheduler reports "Too many pods" for a pending pod.
    """
    used = known_allocation(context.store, context.name) if context.ready else None
    if used is None or not used.pods:
        return
    full = {}
    for resource in ("pods", "cpu", "memory"):
        available = allocatable(context.node, resource)
        if available and used.of(resource) >= available:
            full[resource] = available
    if not full or is_virtual(context.node):
        return
    refused = [
        pod
        for pod in context.once(unsettled_pods)
        if pod.status.reason.startswith("OutOf") and context.recent(scheduled_at(pod), _REFUSAL_SHOWN_SECONDS)
    ]
    wanted = "pods" in full and context.shared(_SHORT_OF_SLOTS)
    overfull = "pods" in full and used.pods > full["pods"]
    amounts = [
        f"{resource_amount(name, used.of(name))} of {resource_amount(name, available)} "
        + ("pod slots" if name == "pods" else name)
        for name, available in full.items()
    ]
    yield context.finding(
        Severity.WARNING if refused or wanted or overfull else Severity.INFO,
        sentences(
            f"{context.name} is full: its pods take {'' if used.complete else 'at least '}{listed(amounts)}.",
            f"Its kubelet has refused {counted(len(refused), 'pod')}." if refused else "",
            "Pods are unschedulable for lack of a slot." if wanted else "",
        ),
        "If pods that may run elsewhere are waiting, add nodes. Or lower requests that are far above usage.",
        related=pod_objects(refused),
        whole_node=True,
    )


def _error_of(blocker: Blocker | None) -> KnownError | None:
    return error_of_event(blocker.event) if blocker and blocker.event else None


def _error_id(blocker: Blocker) -> str:
    error = _error_of(blocker)
    return error.id if error else ""


def _of_kind(blockers: Sequence[Blocker], kind: BlockerKind) -> list[Blocker]:
    return [each for each in blockers if each.kind is kind]


def _subject(context: RuleContext, pods: list[Pod], one: str, many: str) -> str:
    """The opening of a sentence about these pods, with the verb that fits their number."""
    if len(pods) == 1:
        return f"Pod {pods[0].key} on {context.name} {one}"
    return f"{len(pods)} pods on {context.name} ({listed([pod.key for pod in pods], 2)}) {many}"


def _about(context: RuleContext, pods: list[Pod]) -> dict[str, Any]:
    """The fields that tie a finding to its pods. Its object is the pod if there is one, and else the node."""
    if len(pods) > 1:
        return {"related": pod_objects(pods)}
    (pod,) = pod_objects(pods)
    return {"about": pod, "related": (pod,), "subject": f"Pod {pod.key} on {context.name}"}
