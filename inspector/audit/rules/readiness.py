"""Nodes that are down, unwell, or on and off."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.errors.known import Operation, known_error
from inspector.analysis.history.happenings import Sort
from inspector.analysis.history.node_history import HISTORY_KINDS
from inspector.analysis.inventory.events import reporter
from inspector.analysis.nodes.heartbeat import LeaseState
from inspector.analysis.nodes.signs import PLANNED_STATES, agent_conditions, is_being_removed, planned_states
from inspector.analysis.nodes.status import TOGETHER_SECONDS, failed_at, was_never_ready
from inspector.analysis.nodes.symptom import DOWN, Symptom, SymptomKind
from inspector.analysis.nodes.taint_meanings import meaning
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.wording import agree, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import eviction_forecast, is_new, live_pods, node_liveness
from inspector.audit.hindsight import history, led_up_to
from inspector.audit.network import with_network_cause
from inspector.audit.phrases import ending_with_message, for_age, machine, sentences
from inspector.audit.remedies import NOT_READY, cordon_helps, following, is_widespread, with_cordon
from inspector.audit.rule import rule
from inspector.audit.silence import why_silent
from inspector.audit.tally import RoughCount, Tally
from inspector.audit.workloads import workloads_hit
from inspector.model.kinds import DAEMON_SETS, EVENTS, LEASES, NODE_EVENTS, NODES, PODS, WARNINGS
from inspector.model.node import Node, NodeCondition, node_lease_key
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch, rfc3339
from inspector.store.store import Store

_FLAP_WINDOW_SECONDS, _FLAPS = 3600, 3
_DO_NOT_FENCE = "Do not fence a machine that is running."
_ONE_AT_A_TIME = "Most of its peers report it too, so take only one at a time out of service."


@rule("node-unreachable", needs=(NODES,), uses=(*HISTORY_KINDS, LEASES))
def node_unreachable(context: RuleContext) -> Iterator[Finding]:
    """The control plane has stopped hearing from a node, so its Ready condition is Unknown.

    This is critical at once, as the controller has already waited. The finding lists the node's pods, and once the node
    has its NoExecute taint, says when they will be evicted. It also says what happened just before, and how many nodes
    failed together.

    If the node's history shows no cause, the rule looks for an expired certificate and for a new pod of the network
    plugin. It also notices a machine that has rejoined under a new name. The finding is only information for an emptied
    node that is being removed, and for a new node that has yet to report.
    """
    node = context.node
    ready = None if context.ready else node.condition("Ready")
    if ready is None or not node.unreachable:
        return
    verdict, pods = context.once(node_liveness), context.once(live_pods)
    never = was_never_ready(node)
    expected = (never and is_new(context)) or _is_expected(context, verdict.since)
    opening = for_age(f"{context.name} has been unreachable", verdict.since)
    if never:
        opening = f"{context.name} has never reported its status."
    renewing = "Its Lease is being renewed, so the machine runs: it may be coming back, or its clock stepped back."

    lead = why_silent(context)
    remedy = lead.remedy
    fence = verdict.fenceable and (bool(node.status.volumes_attached) or any(pod.deleting for pod in pods))
    if verdict.fenced:
        remedy = "It is fenced. Delete the Node, or power-cycle the machine before you unfence it."
    elif fence:
        remedy += " Only if it is powered off, fence it to free its pods and volumes."

    outlook, countdowns = eviction_forecast(context, pods)
    renewed = rfc3339(verdict.heartbeat.last) if verdict.heartbeat.state is LeaseState.SILENT else None
    volumes = (ObjectRef("volume", each.name) for each in node.status.volumes_attached)
    yield context.finding(
        Severity.INFO if expected else Severity.CRITICAL,
        sentences(
            opening,
            lead.cause,
            renewing if verdict.renewing else "",
            _stale_pods(pods),
            workloads_hit(context),
            _failed_with_others(context),
            _announcements(node),
        ),
        remedy,
        related=(*pod_objects(pods), *volumes, ObjectRef("lease", node_lease_key(context.name))),
        since=verdict.since,
        outlook=sentences("It clears only if the kubelet comes back.", outlook),
        countdowns=countdowns,
        whole_node=True,
        evidence=(*machine(context), ("Reason", ready.reason), ("Last Lease renewal", renewed or "")),
        action="fence" if fence else "",
        cause=lead.cause,
        symptom=DOWN,
    )


@rule("node-not-ready", needs=(NODES,), uses=(PODS, LEASES, DAEMON_SETS, WARNINGS, NODE_EVENTS, EVENTS))
def node_not_ready(context: RuleContext) -> Iterator[Finding]:
    """The kubelet itself reports that its node is not Ready.

    This is critical after `error-seconds`. The finding quotes the kubelet and says what its message means. If the
    network is not ready, it also says what is wrong with the network plugin. A node that has never been Ready is
    reported only after `node-start-seconds`, as a warning.
    """
    node = context.node
    if context.ready or node.unreachable or not node.status.conditions:
        return
    never = was_never_ready(node)
    if never and is_new(context):
        return
    verdict, pods = context.once(node_liveness), context.once(live_pods)
    since = verdict.since or epoch(node.metadata.creation_timestamp)
    severity = Severity.WARNING if never else Severity.CRITICAL
    if context.recent(since, context.thresholds.error_seconds) or _is_expected(context, since):
        severity = Severity.INFO
    speaker = "Its kubelet is alive and says" if verdict.renewing else "Its kubelet says"
    if verdict.dead:
        speaker = "Its kubelet has since fallen silent, and last said"
    ready = node.condition("Ready") or NodeCondition()
    said = ready.message or ready.reason
    lead = led_up_to(context, failed_at(node), "it went down")
    outlook, countdowns = eviction_forecast(context, pods)
    finding = context.finding(
        severity,
        sentences(
            for_age(f"{context.name} has been NotReady", since, ", ever since it joined." if never else "."),
            f"{speaker}: {quoted(said)}" if said else "",
            lead.cause,
            f"It has {counted(len(pods), 'pod')}." if pods else "",
            workloads_hit(context),
            _failed_with_others(context),
            _announcements(node),
        ),
        sentences(lead.remedy or "Read the kubelet's log.", _DO_NOT_FENCE),
        related=pod_objects(pods),
        since=since,
        outlook=outlook,
        countdowns=countdowns,
        whole_node=True,
        evidence=machine(context),
        cause=lead.cause,
        symptom=DOWN,
    )
    if caused := with_network_cause(context, finding, then=_DO_NOT_FENCE):
        yield caused
    else:
        yield with_cordon(context, following(finding, known_error(said, Operation.NODE), then=_DO_NOT_FENCE), NOT_READY)


@rule("node-flapping", needs=(NODES,), uses=(*HISTORY_KINDS, EVENTS))
def node_flapping(context: RuleContext) -> Iterator[Finding]:
    """A node has stopped being Ready three times within an hour.

    The outages are counted from the changes that were seen while watching, and from the node's `NodeNotReady` events.
    """
    seen = [at for at in context.memory.outages.get(context.name, ()) if context.recent(at, _FLAP_WINDOW_SECONDS)]
    events = {
        each.key: each
        for kind in (EVENTS, NODE_EVENTS)
        for each in context.store.events_about(kind, "Node", context.name)
    }
    if not events and len(seen) < _FLAPS:
        return
    # The kubelet and the controller may both report one transition.
    by_reporter: Counter[str] = Counter()
    for event in events.values():
        first, last = epoch(event.first_seen), epoch(event.last_seen)
        if event.reason == "NodeNotReady" and first and last and context.recent(last, _FLAP_WINDOW_SECONDS):
            share = min(1.0, _FLAP_WINDOW_SECONDS / max(1.0, last - first))
            by_reporter[reporter(event)] += max(1, int(event.occurrences * share))
    count = max([len(seen), *by_reporter.values()])
    if count >= _FLAPS:
        lead = led_up_to(context, _last_outage(context), "it last went down")
        finding = context.finding(
            Severity.WARNING,
            sentences(
                f"{context.name} has stopped being Ready {count} times within about an hour.",
                lead.cause,
                "Each time, its pods drop out of their Services.",
            ),
            lead.remedy or "Check its container runtime, disk latency, memory, network and clock.",
            cause=lead.cause,
            symptom=Symptom(SymptomKind.FLAPPING),
            whole_node=True,
            evidence=machine(context),
        )
        yield with_cordon(context, finding)


@rule("node-problem", needs=(NODES,))
def node_problem(context: RuleContext) -> Iterator[Finding]:
    """node-problem-detector or a cloud's agent has raised a condition on a node.

    This is a warning if the condition's name shows a fault, as when `KernelDeadlock` is True or `StorageReady` is
    False. Any other condition that is True is information, unless it is known to be harmless. Kubernetes' own lifecycle
    conditions, such as `Drained` and `MaintenanceInProgress`, are not reported, but `explain` shows them.
    """
    node = context.node
    for condition, fault in agent_conditions(node):
        if node.unreachable or (condition.status == "False" and is_new(context)):
            continue
        since = epoch(condition.last_transition_time)
        cordon = fault and cordon_helps(context, condition.type)
        reported = f"An agent on {context.name} has reported {condition.type}={condition.status}"
        finding = context.finding(
            Severity.WARNING if fault else Severity.INFO,
            for_age(reported, since, ending_with_message(condition)),
            f"Kubernetes does not act on this. {_problem_remedy(context, condition, cordon=cordon)}",
            since=since,
            whole_node=True,
            evidence=(*machine(context), ("Reason", condition.reason)),
            action="cordon" if cordon else "",
            symptom=Symptom(SymptomKind.PROBLEM, condition.type),
        )
        error = known_error(condition.message, Operation.NODE) if fault else None
        yield following(finding, error, then=_ONE_AT_A_TIME if is_widespread(context, condition.type) else "")


def _problem_remedy(context: RuleContext, condition: NodeCondition, *, cordon: bool) -> str:
    if is_widespread(context, condition.type):
        return f"Check the agent that reports it, and what the nodes share. {_ONE_AT_A_TIME}"
    if any(each.type in ("Drained", "DrainInProgress") for each in planned_states(context.node)):
        return "Look at the machine before it returns to service."
    if context.node.spec.unschedulable:
        return "It is cordoned. Look at the machine, and move its pods off if the fault is real."
    return "Look at the machine, and cordon and drain it if the fault is real." if cordon else "Look at the machine."


def _is_expected(context: RuleContext, since: float | None) -> bool:
    """Whether this is an emptied node that is being removed, which goes down before its Node is deleted."""
    node = context.node
    return (
        is_being_removed(node)
        and not node.status.volumes_attached
        and context.store.coverage(PODS).covers_node(context.name)
        and all(map(belongs_to_node, context.once(live_pods)))
        and context.recent(since, context.thresholds.node_removal_seconds)
    )


def _stale_pods(pods: list[Pod]) -> str:
    if not pods:
        return ""
    text = (
        f"Its {counted(len(pods), 'pod')} may still be running and writing; what is shown of "
        f"{agree(len(pods), 'it', 'them')} is stale."
    )
    if terminating := sum(pod.deleting for pod in pods):
        text += f" {terminating} {agree(terminating, 'is', 'are')} terminating and cannot finish."
    return text


def _announcements(node: Node) -> str:
    """What the node's taints and lifecycle conditions say is being done to it."""
    taints = (f"Its taint {taint.key} means that {meaning(taint)}." for taint in node.spec.taints if meaning(taint))
    planned = (f"Its condition {each.type} says that {PLANNED_STATES[each.type]}." for each in planned_states(node))
    return sentences(*dict.fromkeys(taints), *planned)


def _failure_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    """A failed node, in the group of all failed nodes and in those of the periods around its failure."""
    node = store.nodes.get(name)
    if node is not None and (at := failed_at(node)) is not None:
        period = int(at // TOGETHER_SECONDS)
        yield from ((group, True) for group in ("", str(period - 1), str(period), str(period + 1)))


def _several(counts: Counter[bool]) -> RoughCount | None:
    """How many nodes failed. None for a single node."""
    return RoughCount(counts.total()) if counts.total() > 1 else None


_FAILURES = Tally((NODES,), _failure_entries, _several)


def _failed_with_others(context: RuleContext) -> str:
    at = failed_at(context.node)
    if at is None:
        return ""
    for group, how in ((str(int(at // TOGETHER_SECONDS)), "failed at about that time"), ("", "are down")):
        if count := context.shared(_FAILURES, group):
            return f"It is one of {count} nodes that {how}."
    return ""


def _last_outage(context: RuleContext) -> float | None:
    reported = (each.at for each in context.once(history) if each.sort is Sort.NOT_READY)
    return max([*reported, *context.memory.outages.get(context.name, ())], default=None)
