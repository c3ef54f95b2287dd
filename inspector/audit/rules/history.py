"""Faults that show only in a node's recent past, or in what its pods have in common."""

from collections import Counter
from collections.abc import Iterator, Sequence

from inspector.analysis.errors.known import Fault, Operation, known_error
from inspector.analysis.history.blame import (
    FailingPod,
    PodFailure,
    failing,
    is_untroubled,
    revision_of,
    revisions_on,
    spread_of,
)
from inspector.analysis.history.causes import STARTS, boots_alternate, times_within
from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.history.node_history import HISTORY_KINDS
from inspector.analysis.nodes.agents import Role, agent_of, role_of
from inspector.analysis.nodes.status import pressures, ready_changed_at
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.warnings import warnings_of
from inspector.analysis.wording import listed, pod_names, pod_objects, quoted
from inspector.audit.agents import VITAL_ROLES, failing_agents
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.hindsight import DAY, HOUR, LeadUp, history, led_up_to, pods_of, remedy_for, within
from inspector.audit.phrases import machine, sentences
from inspector.audit.remedies import following, with_cordon
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import NODES, PODS, WARNINGS
from inspector.model.pod import Pod
from inspector.model.units import counted, epoch
from inspector.store.store import Store

# So many refusals are a loop, and no longer a race between the scheduler and the kubelet.
_LOOP = 3
# A refusal this soon after a start is of a pod that ran here before.
_AFTER_START_SECONDS = 300
_NO_ROOM = (
    "The kubelet counts less room than whoever bound the pods. Look for spec.nodeName in their template, a second "
    "scheduler, static pods, or an allocatable that has shrunk."
)
_LABELS = "The node's labels or taints did not fit the pods then. Check what changes them, and look for spec.nodeName."
_REFUSAL_REMEDIES = {
    "Evicted": "They are bound here in spite of the pressure: take spec.nodeName or the toleration of the pressure "
    "taint out of their template, and relieve the node.",
    "UnexpectedAdmissionError": "Check the device plugin on this node, which must be up and healthy before such pods "
    "are admitted.",
    "TopologyAffinityError": "No NUMA node has all that the pod asks for, which the scheduler cannot see. Lower its "
    "requests, or relax the kubelet's topologyManagerPolicy.",
    "SMTAlignmentError": "Request a whole number of physical cores, as the kubelet's full-pcpus-only option demands.",
    "SysctlForbidden": "Add the sysctl to the kubelet's allowedUnsafeSysctls, or take it out of the pod.",
    "NodePorts": "Another pod here has the same hostPort. Look for spec.nodeName, or a static pod with that port.",
    "NodeAffinity": _LABELS,
    "MatchNodeSelector": _LABELS,
    "TaintToleration": _LABELS,
}
# How often within an hour each must happen to be a fault, and what it then says of the node.
_RECURRING = {
    Sort.KERNEL_FAULT: (1, "has logged a kernel or disk fault"),
    Sort.REBOOT: (2, "has rebooted"),
    Sort.PRESSURE: (2, "has come under pressure"),
    Sort.RUNTIME_FAULT: (3, "has found its container runtime unresponsive"),
    Sort.RUNTIME_START: (3, "has restarted its container runtime"),
    Sort.KUBELET_START: (3, "has restarted its kubelet"),
    Sort.DISK_FILLING: (3, "has failed to free enough disk space"),
}
_FAILURES = {
    PodFailure.CRASHES: (
        "keep crashing",
        "Compare their logs for a common error, such as of DNS, the network or a limit.",
    ),
    PodFailure.PULL: ("cannot pull their images", "Check this node's DNS, proxy, registry credentials and disk."),
    PodFailure.CREATE: ("cannot start their containers", "Check this node's container runtime, cgroups and disk."),
    PodFailure.PROBE: ("run but are not ready", "Check this node's pod network, kube-proxy, DNS and load."),
}
_STEPS = {PodFailure.PULL: Operation.PULL, PodFailure.CREATE: Operation.CONTAINER}
_UNRELATED = 3
# A probe that says so did not reach the pod.
_NO_ANSWER = ("Client.Timeout", "i/o timeout", "no route to host", "network is unreachable")


@rule(
    "pods-rejected", needs=(NODES, PODS), uses=HISTORY_KINDS, defers_to=("node-full", "node-pressure", "attach-limit")
)
def pods_rejected(context: RuleContext) -> Iterator[Finding]:
    """The kubelet has refused pods that were bound to its node.

    Such a pod fails with a reason like `OutOfcpu`, `NodeAffinity` or `UnexpectedAdmissionError`, and is not scheduled
    again. The finding is a warning for an hour after the last refusal, and then information for the rest of a day.

    One or two refusals that `node-full` or `node-pressure` explains are reported only there, and so are all that
    `attach-limit` explains. Refusals during a shutdown do not count.
    """
    by_reason: dict[str, list[Happening]] = {}
    for each in within(context, DAY, Sort.REJECTED):
        by_reason.setdefault(each.reason, []).append(each)
    for reason, refusals in by_reason.items():
        pods, last = pods_of(refusals), refusals[-1]
        if context.reported(last.object, by=("attach-limit",)):
            continue
        if len(pods) < _LOOP and all(map(context.reported, pods)):
            continue
        cause, remedy = _why_refused(context, refusals)
        said = f": {quoted(last.message)}" if last.message else "."
        names = listed([each.key for each in pods], 2)
        opening = Aged(
            f"{context.name} has refused {counted(len(pods), 'pod')} ({names}) with {reason}, the last ", f" ago{said}"
        )
        acute, then = context.recent(last.at, HOUR), _after_refusals(context, refusals)
        finding = context.finding(
            Severity.WARNING if acute else Severity.INFO,
            sentences(opening, cause),
            f"{remedy} {then}",
            related=pods,
            since=last.at,
            outlook="A refused pod stays Failed. If it has a controller, that makes another, which may come here too.",
            cause=cause,
            symptom=Symptom(SymptomKind.REJECTIONS, reason),
        )
        error = known_error(last.message, Operation.ADMIT)
        finding = following(finding, error, then=then)
        yield with_cordon(context, finding) if acute and error and error.fault is Fault.NODE else finding


def _after_refusals(context: RuleContext, refusals: list[Happening]) -> str:
    pods = (context.store.pods.get(each.key) for each in pods_of(refusals))
    bare = [pod for pod in pods if pod and pod.metadata.controller is None]
    return sentences(
        "Then delete the failed pods.", f"Create {pod_names(bare)} again, as no controller will." if bare else ""
    )


def _why_refused(context: RuleContext, refusals: list[Happening]) -> tuple[str, str]:
    reason, cause = refusals[0].reason, ""
    remedy = _NO_ROOM if reason.startswith("OutOf") else _REFUSAL_REMEDIES.get(reason, "Fix what the message names.")
    starts = (each for each in context.once(history) if each.sort in (Sort.REBOOT, Sort.KUBELET_START))
    if sorts := {each.sort for each in starts if 0 <= refusals[-1].at - each.at <= _AFTER_START_SECONDS}:
        start = "it rebooted" if Sort.REBOOT in sorts else "its kubelet started"
        cause = f"That was just after {start}, when devices and labels may not be back yet."
    pods = [pod for each in refusals if (pod := context.store.pods.get(each.object.key))]
    workload, count = max(Counter(map(workload_of, pods)).items(), key=lambda pair: pair[::-1], default=(None, 0))
    if count >= _LOOP:
        cause = sentences(cause, f"{count:,} are of {workload}, whose pods keep being sent here.")
    return cause, remedy


@rule("node-unstable", needs=(NODES, WARNINGS), uses=HISTORY_KINDS, defers_to=("pods-evicted",))
def node_unstable(context: RuleContext) -> Iterator[Finding]:
    """A node looks well now, but has had the same trouble again and again within an hour.

    Two reboots or two bouts of pressure raise the finding, and so does a single fault in the kernel's log. It takes
    three restarts of the kubelet or the container runtime, three failures of the runtime, or three failures to free
    disk space. Starts in the node's first `node-start-seconds` do not count.

    If two boot IDs alternate, the finding says instead that two machines share one name.
    """
    if not context.ready or not context.once(history):
        return
    settled_at = (epoch(context.node.metadata.creation_timestamp) or 0.0) + context.thresholds.node_start_seconds
    rebooting = False
    for sort, (often, what) in _RECURRING.items():
        entries = [each for each in within(context, HOUR, sort) if sort not in STARTS or each.at > settled_at]
        if sort in (Sort.PRESSURE, Sort.DISK_FILLING):
            entries = _not_told_otherwise(context, entries)
        times = times_within(entries, HOUR)
        if times < often or (rebooting and sort in STARTS):
            continue
        rebooting = rebooting or sort is Sort.REBOOT
        if sort is Sort.REBOOT and boots_alternate(entries):
            yield _shared_name(context, entries)
            continue
        last = entries[-1]
        again = f" {times:,} times within about an hour, the last " if times > 1 else " "
        detail = f"{last.reason} says: {quoted(last.message)}" if last.message and sort not in STARTS else ""
        lead = led_up_to(context, last.at, "the last start", unless=STARTS) if sort in STARTS else LeadUp()
        yield context.finding(
            Severity.WARNING,
            sentences(Aged(f"{context.name} {what}{again}", " ago."), detail, lead.cause),
            lead.remedy or remedy_for(context, last),
            since=last.at,
            outlook="It is Ready now, but nothing shows that the cause has gone.",
            whole_node=True,
            evidence=machine(context),
            cause=lead.cause,
            symptom=Symptom(SymptomKind.RECURRING, what),
        )


def _shared_name(context: RuleContext, reboots: list[Happening]) -> Finding:
    cause = f"Two machines seem to share the name {context.name}: its boot ID keeps changing back and forth."
    return context.finding(
        Severity.WARNING,
        f"{cause} Both kubelets run its pods, and overwrite each other's reports.",
        "Stop the kubelet of the machine that joined last, and join it again under a name of its own. A reboot does "
        "not help.",
        since=min(each.first_at for each in reboots),
        clears=False,
        whole_node=True,
        evidence=machine(context),
        cause=cause,
    )


def _not_told_otherwise(context: RuleContext, entries: list[Happening]) -> list[Happening]:
    """Without the shortages that `node-pressure` or `pods-evicted` reports, or that say nothing of their bouts."""
    told = {each.type for each in pressures(context.node)}
    evicted = {each.resource: each.object for each in within(context, HOUR, Sort.EVICTED)}
    told.update(resource.condition for resource, pod in evicted.items() if resource and context.reported(pod))
    return [
        each
        for each in entries
        if each.reason != "EvictionThresholdMet"
        and (each.resource.condition if each.resource else "DiskPressure") not in told
    ]


@rule("node-rebooted", needs=(NODES, WARNINGS), uses=HISTORY_KINDS)
def node_rebooted(context: RuleContext) -> Iterator[Finding]:
    """A node has rebooted within the last hour, and is Ready again.

    This is information. It explains why all of the node's containers have restarted, and says what came just before the
    reboot.
    """
    reboots = within(context, HOUR, Sort.REBOOT)
    if context.ready and times_within(reboots, HOUR) == 1:
        lead = led_up_to(context, reboots[-1].first_at, "it came back", unless=STARTS)
        yield context.finding(
            Severity.INFO,
            sentences(Aged(f"{context.name} rebooted ", " ago, which restarted its containers."), lead.cause),
            lead.remedy or "If nobody meant it to, read the end of the last boot's log (journalctl -b -1).",
            since=reboots[-1].first_at,
            whole_node=True,
            cause=lead.cause,
        )


@rule("sandboxes-restarting", needs=(NODES, PODS), uses=HISTORY_KINDS)
def sandboxes_restarting(context: RuleContext) -> Iterator[Finding]:
    """Unrelated pods on a node keep losing their sandboxes, which restarts all of their containers.

    It takes pods of two workloads, each of which has had the event `SandboxChanged` twice, the second time within the
    last hour. Events within `node-start-seconds` of a reboot or a start of the container runtime do not count.
    """
    lost = [each for each in within(context, HOUR, Sort.SANDBOX_LOST) if each.count > 1]
    if not lost or not context.ready:
        return
    starts = [each.at for each in context.once(history) if each.sort in (Sort.REBOOT, Sort.RUNTIME_START)]
    settled_at = max([ready_changed_at(context.node) or 0.0, *starts]) + context.thresholds.node_start_seconds
    lost = [each for each in lost if each.at > settled_at]
    pods = pods_of(lost)
    if len({workload_of(context.store.pods[each.key]) for each in pods}) > 1:
        names = listed([each.key for each in pods], 2)
        cause = "Something on the node stops the sandboxes, so the applications are not at fault."
        yield context.finding(
            Severity.WARNING,
            f"{context.name} keeps losing the sandboxes of {len(pods)} pods ({names}), "
            f"up to {max(each.count for each in lost):,} times each (SandboxChanged). {cause}",
            "Check that the kubelet and the container runtime use the same cgroup driver; on cgroup v2, containerd "
            "needs SystemdCgroup = true. If they do, look in their logs for restarts, and in the kernel's for kills.",
            related=pods,
            since=min(each.first_at for each in lost),
            whole_node=True,
            evidence=machine(context),
            cause=cause,
            symptom=Symptom(SymptomKind.RECURRING, "keeps losing its pods' sandboxes"),
        )


def _verdict_on_revision(nodes: Counter[bool]) -> bool | None:
    """Whether it runs well elsewhere. None if it is on one node only."""
    spread = spread_of(nodes)
    return spread.clears_workload if spread.failing + spread.well > 1 else None


def _failure_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    """For each way of failing, whether any pod of this Ready node fails so."""
    pods = store.on_node(PODS, name)
    if pods and name in store.nodes and store.nodes[name].ready:
        found = {each.failure for pod in pods if not is_untroubled(pod) and (each := failing(pod))}
        yield from ((failure, failure in found) for failure in PodFailure)


def _is_on_one_node(nodes: Counter[bool]) -> bool:
    return nodes[True] == 1 and nodes[False] > 0


_RUNS_WELL = Tally((NODES, PODS), revisions_on, _verdict_on_revision)
_ONLY_HERE = Tally((NODES, PODS), _failure_entries, _is_on_one_node)


@rule(
    "pods-failing-on-node",
    needs=(NODES, PODS),
    uses=(WARNINGS,),
    defers_to=("containers-not-starting", "node-agent-failing", "sandboxes-restarting"),
)
def pods_failing_on_node(context: RuleContext) -> Iterator[Finding]:
    """Unrelated pods fail in the same way on one node, and run well on other nodes.

    The pods crash, cannot pull their images, cannot start their containers, or stay unready for `pod-start-seconds`.
    The node is blamed if three workloads fail on it, and two of those run well elsewhere from the same template. It is
    also blamed if most of its pods fail, in several namespaces, and no other node has such a failure.

    A workload that fails on other nodes too does not count. Nor do failures in the first `node-start-seconds` after the
    node became Ready.
    """
    troubled = [pod for pod in context.store.on_node(PODS, context.name) if not is_untroubled(pod)]
    if len(troubled) < 2 or not context.ready:
        return
    agents = (each for each in context.once(failing_agents) if each.role in VITAL_ROLES)
    if any(context.reported(*pod_objects([each.pod]), by=("node-agent-failing",)) for each in agents):
        return  # without its network, a node's pods fail as a matter of course
    by_failure: dict[PodFailure, list[FailingPod]] = {}
    for pod in sorted(troubled, key=lambda pod: pod.key):
        if (found := failing(pod)) and _has_lasted(context, found) and not _is_explained(context, pod):
            by_failure.setdefault(found.failure, []).append(found)
    for failure, alike in by_failure.items():
        if len({workload_of(each.pod) for each in alike}) > 1 and (finding := _blame_node(context, failure, alike)):
            yield finding


def _is_explained(context: RuleContext, pod: Pod) -> bool:
    """That an agent fails here too is no explanation, but one more sign."""
    return context.reported(*pod_objects([pod]), by=("containers-not-starting", "sandboxes-restarting"))


def _has_lasted(context: RuleContext, found: FailingPod) -> bool:
    limits = context.thresholds
    settled_at = (ready_changed_at(context.node) or 0.0) + limits.node_start_seconds
    if found.since is None:  # it is between two crashes
        return (found.crashed_at or 0.0) > settled_at and context.recent(found.crashed_at, HOUR)
    grace = limits.pod_start_seconds if found.failure is PodFailure.PROBE else limits.pod_settle_seconds
    return context.lasted(found.since, grace) and context.lasted(settled_at, 0)


def _blame_node(context: RuleContext, failure: PodFailure, alike: Sequence[FailingPod]) -> Finding | None:
    verdicts = [(each, context.shared(_RUNS_WELL, revision_of(each.pod))) for each in alike]
    suspects = [each for each, runs_well in verdicts if runs_well is not False]
    workloads = {workload_of(each.pod) for each in suspects}
    proven = sorted({workload_of(each.pod) for each, runs_well in verdicts if runs_well})
    most = 2 * len(suspects) > len(context.once(live_pods))
    if len(proven) > 1 and (len(workloads) >= _UNRELATED or most):
        names = listed([str(each) for each in proven])
        cause = f"The same pods of {names} run well on other nodes, so the node is at fault."
    elif most and len(workloads) >= _UNRELATED and _span_namespaces(suspects) and context.shared(_ONLY_HERE, failure):
        other = "pod" if context.store.coverage(PODS).whole else "known pod"
        cause = f"That is most of its pods, and no {other} on another node fails so: suspect the node."
    else:
        return None
    verb, remedy = _FAILURES[failure]
    said = _error_of(context, suspects[0])
    if failure is PodFailure.PROBE and any(words in said for words in _NO_ANSWER):
        remedy = sentences(remedy, _restart_of_plugin(context))
    finding = context.finding(
        Severity.WARNING,
        sentences(
            f"{len(suspects)} pods of {len(workloads)} unrelated workloads on {context.name} "
            f"({listed([each.pod.key for each in suspects], 2)}) {verb}.",
            cause,
            f"Of the first, the kubelet says: {quoted(said)}" if said else "",
        ),
        f"{remedy} Moving them off the node should cure them.",
        related=pod_objects(each.pod for each in suspects),
        since=min((each.since for each in suspects if each.since), default=None),
        whole_node=True,
        evidence=machine(context),
        subject="",
        cause=cause,
        symptom=Symptom(SymptomKind.FAILING_PODS, verb),
    )
    error = known_error(said, _STEPS[failure]) if failure in _STEPS else None
    return with_cordon(context, following(finding, error))


def _restart_of_plugin(context: RuleContext) -> str:
    """A restart of systemd-networkd or of a firewall wipes routes and rules, and the plugin may not notice."""
    plugins = [
        pod.key for pod in context.once(live_pods) if (agent := agent_of(pod)) and role_of(agent) is Role.NETWORK
    ]
    return f"If its routes or rules were wiped, restart {listed(sorted(plugins))}." if plugins else ""


def _span_namespaces(pods: Sequence[FailingPod]) -> bool:
    return len({each.pod.metadata.namespace for each in pods}) > 1


def _error_of(context: RuleContext, found: FailingPod) -> str:
    """The event has the whole error, where the status may only say that the kubelet backs off."""
    events = [each for each in warnings_of(context.store, found.pod) if each.reason in ("Failed", "Unhealthy")]
    return max([found.message, *(each.message for each in events)], key=len)
