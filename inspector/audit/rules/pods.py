"""Pods that a node does not start, stop or report."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.allocation import allocatable, allocation
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.status import scheduled_at
from inspector.analysis.volumes.diagnosis import VolumeProblem
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.wording import agree, listed, pod_names, pod_objects, quoted
from inspector.audit.causes.node import is_steady
from inspector.audit.causes.pods import creating_pods, current_warning, earliest_start, live_pods, unsettled_pods
from inspector.audit.causes.starts import Cause, cause_of_delay, waiting_for_volumes
from inspector.audit.context import RuleContext
from inspector.audit.drivers import mount_failures
from inspector.audit.finding import Finding, Severity
from inspector.audit.phrases import absent, check_first, for_age, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.audit.volumes import diagnoses
from inspector.model.kinds import NODES, PODS, WARNINGS
from inspector.model.meta import NO_NODE, find_condition, is_true
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch, resource_amount
from inspector.store.store import Store

# The pod garbage collector waits 40 s for a Node to come back, and runs every 20 s.
_POD_GC_SECONDS = 120
_REFUSAL_SHOWN_SECONDS = 3600


def _subject(pods: list[Pod], context: RuleContext, one: str, many: str) -> str:
    if len(pods) == 1:
        return f"Pod {pods[0].key} on {context.name} {one}"
    return f"{len(pods)} pods on {context.name} ({listed([pod.key for pod in pods], 2)}) {many}"


def _about(context: RuleContext, pods: list[Pod]) -> ObjectRef:
    return ObjectRef("pod", pods[0].key) if len(pods) == 1 else ObjectRef("node", context.name)


@rule("pods-marked-not-ready", needs=(NODES, PODS))
def pods_marked_not_ready(context: RuleContext) -> Iterator[Finding]:
    """Pods whose containers are ready are still marked not ready after their node's outage.

    After `pod-settle-seconds`. Pods with readiness gates and terminating pods are left out.
    """
    pods, times = [], []
    for pod in context.once(unsettled_pods):
        ready = find_condition(pod.status.conditions, "Ready")
        if (
            ready is not None
            and pod.status.phase == "Running"
            and not (pod.deleting or pod.spec.readiness_gates)
            and is_true(pod.status.conditions, "ContainersReady")
            and is_steady(context)
            and not context.recent(ready.last_transition_time, context.thresholds.pod_settle_seconds)
        ):
            pods.append(pod)
            times.append(ready.last_transition_time)
    if pods:
        since = epoch(min(filter(None, times), default=None))
        yield context.finding(
            Severity.WARNING,
            for_age(
                f"{_subject(pods, context, 'has ready containers but has', 'have ready containers but have')} "
                "been marked not ready",
                since,
                ", so Services send no traffic there. The node controller does "
                "that in an outage, and the kubelet has not taken it back.",
            ),
            "Restart the kubelet, which leaves the containers running.",
            about=_about(context, pods),
            subject=f"Pod {pods[0].key} on {context.name}",
            related=pod_objects(pods),
            since=since,
            clears=False,
        )


@rule("pod-stuck-terminating", needs=(PODS,), uses=(*VOLUME_KINDS, WARNINGS), scope=Scope.NAME)
def pod_stuck_terminating(context: RuleContext) -> Iterator[Finding]:
    """A pod is still there `pod-settle-seconds` after its deletion deadline.

    Says whether a finalizer or the kubelet holds it. On a node that is down or gone, it is part of that node's finding.
    """
    groups: dict[tuple[str, ...], list[Pod]] = {}
    for pod in context.once(unsettled_pods):
        if context.lasted(pod.metadata.deletion_timestamp, context.thresholds.pod_settle_seconds):
            groups.setdefault(pod.metadata.finalizers if pod.terminated else (), []).append(pod)
    if not groups or context.store.is_gone(NODES, context.name) or (context.found and not is_steady(context)):
        return
    for finalizers, pods in groups.items():
        since = epoch(min(filter(None, (pod.metadata.deletion_timestamp for pod in pods))))
        event = current_warning(context, pods[0], "FailedKillPod", "FailedPreStopHook")
        if finalizers:
            cause = f"The containers have stopped; what is left is the finalizer {listed(finalizers)}."
            remedy = "Check the controller that owns the finalizer."
        else:
            cause = f"The kubelet says: {quoted(event.message)}" if event else "The kubelet has not confirmed the end."
            if mounted := _still_mounted(context, pods):
                cause += f" It has not unmounted {listed(mounted)}, which comes first."
            if waits_for := sorted({each for pod in pods for each in pod.metadata.finalizers}):
                cause += f" There is also the finalizer {listed(waits_for)}."
            remedy = (
                f"Check that {context.name} is alive. "
                * (context.found is None)
                + "Read the kubelet's log for a container that will not die or an unmount that fails. Forcing the "
                "deletion stops nothing, and lets a second copy start."
            )
        yield context.finding(
            Severity.WARNING,
            for_age(f"{_subject(pods, context, 'has', 'have')} been past the deletion deadline", since, f". {cause}"),
            remedy,
            about=_about(context, pods),
            subject=f"Pod {pods[0].key} on {context.name}",
            related=pod_objects(pods),
            since=since,
        )


def _still_mounted(context: RuleContext, pods: list[Pod]) -> list[str]:
    keys = {pod.key for pod in pods}
    return [
        each.name
        for each in diagnoses(context, VolumeProblem.UNMOUNTING)
        if any(pod.key in keys for pod in each.facts.pods)
    ]


@rule("pods-not-starting", needs=(NODES, PODS), uses=(*VOLUME_KINDS, WARNINGS))
def pods_not_starting(context: RuleContext) -> Iterator[Finding]:
    """Pods on a Ready node get no container started, and no finding about their volumes explains it.

    After `pod-start-seconds`, or after `pod-settle-seconds` when their sandboxes cannot be created. A pod with no error
    that has its sandbox, or is on Windows, gets four times as long to pull its images. Image pull errors and crashing
    containers are the workload's trouble, and are not reported. Information if a pod's claim cannot be followed, and
    its kubelet waits for a volume that another node's finding is about.
    """
    if not context.once(creating_pods) or not is_steady(context):
        return
    explained = context.once(waiting_for_volumes) | {pod.key for pod, _ in context.once(mount_failures)}
    groups: dict[str, list[tuple[Pod, Cause]]] = {}
    for pod in context.once(creating_pods):
        if pod.key not in explained and (cause := cause_of_delay(context, pod)):
            groups.setdefault(cause.group, []).append((pod, cause))
    for group in groups.values():
        pods, cause = [pod for pod, _ in group], group[0][1]
        since = earliest_start(pods)
        yield context.finding(
            Severity.INFO if cause.reported else Severity.WARNING,
            for_age(f"{_subject(pods, context, 'has', 'have')} not started", since, f". {cause.text}"),
            cause.remedy,
            about=_about(context, pods),
            subject=f"Pod {pods[0].key} on {context.name}",
            related=pod_objects(pods),
            since=since,
        )


@rule("pods-on-missing-node", needs=(NODES, PODS), scope=Scope.NAME)
def pods_on_missing_node(context: RuleContext) -> Iterator[Finding]:
    """Pods are bound to a node that does not exist.

    The garbage collector gets two minutes from when we saw the Node go. If we did not, and only DaemonSet and mirror
    pods are left, as after any scale-down, it is information. So it is in a dump that lacks other pods too.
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
            f"The finalizer {listed(finalizers)} holds up the deletion." * bool(finalizers),
        ),
        check_first(context, NODES, "the node is gone")
        + (
            "If the pods stay, check the controller manager. Force their deletion only once the machine is known "
            "to be off."
        ),
        related=pod_objects(pods),
        since=since,
        outlook="The pod garbage collector deletes such pods about a minute after their node is gone.",
    )


@rule("pods-older-than-node", needs=(NODES, PODS))
def pods_older_than_node(context: RuleContext) -> Iterator[Finding]:
    """Pods that are not ready were bound to an earlier Node of the same name.

    Information: the scheduler placed them on a machine whose labels, devices and volumes may have been different.
    """
    born = epoch(context.node.metadata.creation_timestamp) or 0.0
    pods = [
        pod
        for pod in context.once(unsettled_pods)
        if not (pod.finished or pod.is_mirror or pod.deleting)
        and (epoch(scheduled_at(pod)) or born) < born - context.thresholds.pod_settle_seconds
    ]
    if pods and context.ready:
        yield context.finding(
            Severity.INFO,
            f"{_subject(pods, context, 'is not ready, and was', 'are not ready, and were')} bound before this "
            "Node was created.",
            "If the machine was replaced, delete them so that they are scheduled afresh.",
            about=_about(context, pods),
            subject=f"Pod {pods[0].key} on {context.name}",
            related=pod_objects(pods),
        )


def _shortage_entries(store: Store, node: str) -> Iterator[tuple[str, bool]]:
    for pod in store.on_node(PODS, NO_NODE) if node == NO_NODE else ():
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        if scheduled is not None and "Too many pods" in scheduled.message:
            yield "", True
            return


def _any(counts: Counter[bool]) -> bool:
    return bool(counts)


_SHORT_OF_SLOTS = Tally((PODS,), _shortage_entries, _any)


@rule("node-full", needs=(NODES, PODS))
def node_full(context: RuleContext) -> Iterator[Finding]:
    """A node has no pod slot left, or all of its CPU or memory is requested.

    Information, as a full node is what packing aims for. A warning if it has more pods than slots, if its kubelet has
    refused a pod within the hour, or if it is out of slots while the scheduler finds too many pods everywhere.
    """
    used = allocation(context.store, context.name) if context.ready else None
    if used is None or not used.pods:
        return
    full = {}
    for resource in ("pods", "cpu", "memory"):
        has, wants = (
            allocatable(context.node, resource),
            used.pods if resource == "pods" else used.requests.get(resource, 0),
        )
        if has and wants >= has:
            full[resource] = (wants, has)
    if not full or is_virtual(context.node):
        return
    refused = [
        pod
        for pod in context.once(unsettled_pods)
        if pod.status.reason.startswith("OutOf") and context.recent(scheduled_at(pod), _REFUSAL_SHOWN_SECONDS)
    ]
    wanted = "pods" in full and context.shared(_SHORT_OF_SLOTS)
    amounts = [
        f"{resource_amount(name, wants)} of {resource_amount(name, has)} {'pod slots' if name == 'pods' else name}"
        for name, (wants, has) in full.items()
    ]
    yield context.finding(
        Severity.WARNING
        if refused or wanted or ("pods" in full and full["pods"][0] > full["pods"][1])
        else Severity.INFO,
        sentences(
            f"{context.name} is full: its pods take {listed(amounts)}.",
            f"Its kubelet has refused {counted(len(refused), 'pod')}." * bool(refused),
            "Pods are unschedulable for lack of a slot." * wanted,
        ),
        "If pods are waiting, add nodes, or lower requests that are far above usage.",
        related=pod_objects(refused),
        whole_node=True,
    )
