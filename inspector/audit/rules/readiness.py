"""Nodes that are down, unwell or on and off."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.inventory.events import reporter
from inspector.analysis.nodes.heartbeat import Pulse
from inspector.analysis.nodes.signs import agent_conditions, is_being_removed
from inspector.analysis.nodes.status import TOGETHER_SECONDS, pressures
from inspector.analysis.nodes.taint_meanings import meaning
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.wording import agree, listed, pod_objects, quoted
from inspector.audit.causes.node import eviction_forecast, heartbeat, is_dead, is_new, is_renewing
from inspector.audit.causes.pods import live_pods, unsettled_pods
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.phrases import for_age, machine, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally, about
from inspector.model.kinds import EVENTS, LEASES, NODE_EVENTS, NODES, PODS
from inspector.model.node import OUT_OF_SERVICE, Node, NodeCondition, node_lease_key
from inspector.model.refs import ObjectRef
from inspector.model.units import clock_time, counted, epoch, rfc3339
from inspector.store.store import Store

_TRAITS = ("zone", "pool", "kubelet", "the minute")
_FLAP_WINDOW_SECONDS, _FLAPS = 3600, 3
# A kubelet's first report is this close to its Node's creation.
_REGISTRATION_SECONDS = 15
_PRESSURE_REMEDIES = {
    "MemoryPressure": "Find the pods that use far more memory than they request, and move or limit them.",
    "DiskPressure": "Free disk space or inodes on the node: images, logs and emptyDir volumes.",
    "PIDPressure": "Find the pod that leaks processes, and set podPidsLimit for the kubelet.",
    "NetworkUnavailable": "Check the network plugin's pod on this node, and the cloud's routes.",
}


def _failed_at(node: Node) -> float | None:
    """None for a node that is Ready, or has never been."""
    ready = node.condition("Ready")
    if ready is None or ready.status == "True" or _never_ready(node, ready):
        return None
    return epoch(ready.last_transition_time)


def _never_ready(node: Node, ready: NodeCondition) -> bool:
    born, changed = epoch(node.metadata.creation_timestamp), epoch(ready.last_transition_time)
    if ready.status == "Unknown":
        return ready.reason == "NodeStatusNeverUpdated"
    return born is not None and changed is not None and abs(changed - born) <= _REGISTRATION_SECONDS


def _failure_entries(store: Store, name: str) -> Iterator[tuple[str, str]]:
    node = store.nodes.get(name)
    if node is None or (at := _failed_at(node)) is None:
        return
    values = (node.zone, node.pool, node.status.node_info.kubelet_version, f"{clock_time(at)[:5]}Z")
    period = int(at // TOGETHER_SECONDS)
    for group in ("", str(period - 1), str(period), str(period + 1)):
        yield group, ""
        yield from ((group, f"{trait} {value}") for trait, value in zip(_TRAITS, values, strict=True) if value)


def _common_traits(counts: Counter[str]) -> tuple[str, str]:
    """How many nodes, and what all of them share."""
    shared = [each for trait in _TRAITS for each in counts if each.startswith(trait) and counts[each] == counts[""]]
    return about(counts[""]), listed(shared, len(_TRAITS))


_FAILURES = Tally((NODES,), _failure_entries, _common_traits)


def _company(context: RuleContext) -> str:
    at = _failed_at(context.node)
    for group, how in ((str(int(at // TOGETHER_SECONDS)), "failed together"), ("", "are down")) if at else ():
        count, traits = context.shared(_FAILURES, group)
        if count != "1":
            return f"It is one of {count} nodes that {how}" + (f"; they share {traits}." if traits else ".")
    return ""


def _taints_in_words(node: Node) -> str:
    return sentences(
        *dict.fromkeys(
            f"Its taint {taint.key} means that {meaning(taint)}." for taint in node.spec.taints if meaning(taint)
        )
    )


def _is_expected(context: RuleContext, since: float | None) -> bool:
    """An emptied node that is being removed goes down before its Node is deleted."""
    node = context.node
    return (
        is_being_removed(node)
        and not node.status.volumes_attached
        and context.store.coverage(PODS).covers_node(context.name)
        and all(map(belongs_to_node, context.once(live_pods)))
        and context.recent(since, context.thresholds.node_removal_seconds)
    )


@rule("node-unreachable", needs=(NODES,), uses=(PODS, LEASES))
def node_unreachable(context: RuleContext) -> Iterator[Finding]:
    """The control plane has stopped hearing from a node: Ready is Unknown.

    Critical at once, as the controller has already waited. Its pods are listed as consequences, with the time of their
    eviction once the NoExecute taint is there. Says how many nodes failed together, and what they share. It is
    information for an emptied node that is being removed, and for a new one that has yet to report.
    """
    node = context.node
    ready = None if context.ready else node.condition("Ready")
    if ready is None or not node.unreachable:
        return
    since, pods = epoch(ready.last_transition_time), context.once(live_pods)
    never = _never_ready(node, ready)
    outlook, countdowns = eviction_forecast(context, pods)
    beat = context.once(heartbeat)
    renewed = rfc3339(beat.last) if beat.pulse is Pulse.SILENT else ""
    terminating = sum(pod.deleting for pod in pods)
    remedy = "Look at the machine from outside the cluster. If it runs, check its network and restart the kubelet."
    fence = bool(node.status.volumes_attached or terminating) and not is_renewing(context)
    if any(taint.key == OUT_OF_SERVICE for taint in node.spec.taints):
        fence, remedy = False, "It is fenced. Delete the Node, or power-cycle the machine before you unfence it."
    elif fence:
        remedy += " Only if it is powered off, fence it to free its pods and volumes."
    yield context.finding(
        Severity.INFO if (never and is_new(context)) or _is_expected(context, since) else Severity.CRITICAL,
        sentences(
            f"{context.name} has never reported its status."
            if never
            else for_age(f"{context.name} has been unreachable", since),
            "Its Lease is being renewed, so the machine runs: it may be coming back, or its clock stepped back."
            * is_renewing(context),
            f"Its {counted(len(pods), 'pod')} may still be running and writing; what is shown of "
            f"{agree(len(pods), 'it', 'them')} is stale." * bool(pods),
            f"{terminating} {agree(terminating, 'is', 'are')} terminating and cannot finish." * bool(terminating),
            _company(context),
            _taints_in_words(node),
        ),
        remedy,
        related=pod_objects(pods)
        + tuple(ObjectRef("volume", each.name) for each in node.status.volumes_attached)
        + (ObjectRef("lease", node_lease_key(context.name)),),
        since=since,
        outlook=sentences("It clears only if the kubelet comes back.", outlook),
        countdowns=countdowns,
        whole_node=True,
        evidence=(*machine(context), ("Reason", ready.reason), ("Last Lease renewal", renewed or "")),
        action="fence" * fence,
    )


@rule("node-not-ready", needs=(NODES,), uses=(PODS, LEASES))
def node_not_ready(context: RuleContext) -> Iterator[Finding]:
    """The kubelet itself reports that the node is not Ready.

    Critical after `error-seconds`, with the kubelet's message. A node that has never been Ready gets
    `node-start-seconds`, and is then a warning.
    """
    node = context.node
    if context.ready or node.unreachable or not node.status.conditions:
        return
    ready = node.condition("Ready") or NodeCondition()
    since, pods = epoch(ready.last_transition_time or node.metadata.creation_timestamp), context.once(live_pods)
    never = not ready.status or _never_ready(node, ready)
    if never and is_new(context):
        return
    severity = Severity.WARNING if never else Severity.CRITICAL
    if context.recent(since, context.thresholds.error_seconds) or _is_expected(context, since):
        severity = Severity.INFO
    speaker = (
        "Its kubelet has since fallen silent, and last said"
        if context.once(is_dead)
        else "Its kubelet is alive and says"
        if is_renewing(context)
        else "Its kubelet says"
    )
    said = ready.message or ready.reason
    outlook, countdowns = eviction_forecast(context, pods)
    cordon = not node.spec.unschedulable
    yield context.finding(
        severity,
        sentences(
            for_age(f"{context.name} has been NotReady", since, ", ever since it joined." if never else "."),
            said and f"{speaker}: {quoted(said)}",
            "That huge age means never." * ("2562047h" in said),
            f"It has {counted(len(pods), 'pod')}." * bool(pods),
            _company(context),
            _taints_in_words(node),
        ),
        sentences("Cordon it." * cordon, _not_ready_remedy(said), "Do not fence a machine that is running."),
        related=pod_objects(pods),
        since=since,
        outlook=outlook,
        countdowns=countdowns,
        whole_node=True,
        evidence=machine(context),
        action="cordon" * cordon,
        command=context.commands.inspector("cordon", context.name) * cordon,
    )


def _not_ready_remedy(said: str) -> str:
    said = said.lower()
    if "network" in said or "cni" in said:
        return "Check the network plugin's pod on this node."
    if "pleg" in said or "runtime" in said:
        return "Check the container runtime and the disk under it, and restart the runtime if it hangs."
    return "Read the kubelet's log."


@rule("node-flapping", needs=(NODES,), uses=(NODE_EVENTS, EVENTS))
def node_flapping(context: RuleContext) -> Iterator[Finding]:
    """A node has stopped being Ready three times within an hour.

    Counted from the transitions that we saw, and from `NodeNotReady` events where those are loaded.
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
        cordon = not context.node.spec.unschedulable
        yield context.finding(
            Severity.WARNING,
            f"{context.name} has stopped being Ready {count} times within about an hour. Each time, its pods drop "
            "out of their Services.",
            sentences("Cordon it." * cordon, "Check its container runtime, disk latency, memory, network and clock."),
            whole_node=True,
            evidence=machine(context),
            action="cordon" * cordon,
            command=context.commands.inspector("cordon", context.name) * cordon,
        )


@rule("node-pressure", needs=(NODES,), uses=(PODS,))
def node_pressure(context: RuleContext) -> Iterator[Finding]:
    """A node is short of memory, disk or process IDs, or its network is not set up.

    Pods that the kubelet evicted are counted in the finding. `NetworkUnavailable` is normal on a new node.
    """
    for condition in pressures(context.node):
        network = condition.type == "NetworkUnavailable"
        if context.node.unreachable or (network and is_new(context)):
            continue
        since = epoch(condition.last_transition_time)
        evicted = [pod for pod in context.once(unsettled_pods) if pod.status.reason == "Evicted" and not network]
        said = condition.message or condition.reason
        yield context.finding(
            Severity.WARNING,
            sentences(
                for_age(f"{context.name} has had {condition.type}", since, f": {quoted(said)}" if said else "."),
                "Its pods may be unreachable." if network else "The kubelet evicts pods and turns new ones away.",
                f"{counted(len(evicted), 'pod')} here {agree(len(evicted), 'has', 'have')} been evicted."
                * bool(evicted),
            ),
            f"{_PRESSURE_REMEDIES[condition.type]} Removing the taint does not help: it is put back.",
            related=pod_objects(evicted),
            since=since,
            outlook="" if network else "It clears about five minutes after enough has been freed.",
            whole_node=True,
            evidence=machine(context),
        )


@rule("node-problem", needs=(NODES,))
def node_problem(context: RuleContext) -> Iterator[Finding]:
    """node-problem-detector or a cloud agent has raised a condition.

    A warning if the name marks a fault, such as `KernelDeadlock` being True or `StorageReady` being False. Another
    condition that is True is information, unless it is known to be harmless.
    """
    for condition, fault in agent_conditions(context.node):
        if context.node.unreachable or (condition.status == "False" and is_new(context)):
            continue
        since, said = epoch(condition.last_transition_time), condition.message or condition.reason
        cordon = fault and not context.node.spec.unschedulable
        yield context.finding(
            Severity.WARNING if fault else Severity.INFO,
            for_age(
                f"An agent on {context.name} has reported {condition.type}={condition.status}",
                since,
                f": {quoted(said)}" if said else ".",
            ),
            "Kubernetes does not act on this. Look at the machine, and cordon and drain it if the fault is real.",
            since=since,
            whole_node=True,
            evidence=(*machine(context), ("Reason", condition.reason)),
            action="cordon" * cordon,
        )
