"""Pods that get no node, and claims that get no volume."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inspector.analysis.errors.known import error_of_event
from inspector.analysis.managers.arrival_wording import prospect_remedy, prospect_sentences
from inspector.analysis.managers.certificates import UNANSWERED_REQUESTS
from inspector.analysis.managers.prospect import PROSPECT_KINDS, prospect_of
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.pods.warnings import APPLIES_SECONDS
from inspector.analysis.scheduling.advice import details, headline, remedy
from inspector.analysis.scheduling.autoscaling import AUTOSCALER_KINDS
from inspector.analysis.scheduling.binding import claim_problem, is_bound
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.analysis.scheduling.pending import PendingGroup
from inspector.analysis.scheduling.preemption import PreemptionOutcome
from inspector.analysis.scheduling.reasons import ClaimProblem, ClaimUnusable
from inspector.analysis.scheduling.verdict import PendingCause
from inspector.analysis.wording import capitalized, listed, pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import creating_pods, earliest_start, node_is_coming
from inspector.audit.managers import believed_status
from inspector.audit.phrases import check_first, for_age, sentences
from inspector.audit.remedies import following
from inspector.audit.rule import Scope, rule
from inspector.model.event import Event
from inspector.model.kinds import NODES, PODS, PVCS, SCALE_UP_REFUSALS, STORAGE_CLASSES, WARNINGS
from inspector.model.meta import NO_NODE
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.storage import PersistentVolumeClaim
from inspector.model.units import counted, epoch

_USES = (*SCHEDULING_KINDS, *AUTOSCALER_KINDS)
_ABOUT_CLAIMS = (PendingCause.CLAIM_UNBOUND, PendingCause.PROVISIONING)
# Nothing is wrong, or another rule reports it.
_NOT_UNSCHEDULABLE = (PendingCause.GATED, PendingCause.VOLUME_TOPOLOGY, *_ABOUT_CLAIMS)


@rule(
    "pod-unschedulable",
    needs=(NODES, PODS),
    uses=(*_USES, *PROSPECT_KINDS, SCALE_UP_REFUSALS, WARNINGS),
    scope=Scope.CLUSTER,
)
def pod_unschedulable(context: RuleContext) -> Iterator[Finding]:
    """Pods have had no node for `pod-settle-seconds`.

    There is one finding for each owner and cause. It gives the smallest fix that passes the scheduler's filters, and
    names the pools that cannot grow for the pods. A pod that waits for the pods that it has preempted to end is given
    `pod-start-seconds`. For a pod of another scheduler, the finding is information until that scheduler calls it
    unschedulable.

    A pod is not reported while it has a scheduling gate, while a node that is still starting would take it, or for 15
    minutes after an autoscaler has promised it a node.
    """
    for group in context.memory.pending:
        if group.cause in _NOT_UNSCHEDULABLE or daemon_set_of(group.first) or not _is_overdue(context, group):
            continue
        context.members(UNANSWERED_REQUESTS)
        prospect = prospect_of(context.store, believed_status(context), group.verdict)
        if (prospect and prospect.has_failed) or not node_is_coming(context, group):
            queued = group.cause is PendingCause.OTHER_SCHEDULER and scheduler_refusal(group.first) is None
            severity, why = Severity.INFO if queued else Severity.WARNING, sentences(*prospect_sentences(prospect))
            found = _finding(context, group, severity, _opening(group), why)
            yield replace(found, remedy=sentences(found.remedy, prospect_remedy(prospect)))


@rule("daemonset-pod-unplaced", needs=(NODES, PODS), uses=SCHEDULING_KINDS, scope=Scope.CLUSTER)
def daemonset_pod_unplaced(context: RuleContext) -> Iterator[Finding]:
    """A DaemonSet's pod has not got onto its node for `pod-settle-seconds`.

    Adding nodes cannot help such a pod. There is one finding for each DaemonSet and cause. Pods for nodes that are
    down, gone or still starting are not reported.
    """
    for group in context.memory.pending:
        if group.cause in _NOT_UNSCHEDULABLE or not daemon_set_of(group.first):
            continue
        parts = [part for part in group.parts if _is_up(context, _own_node(part[1][0]))]
        if not parts:
            continue
        here = PendingGroup.of(context.store, group.owner, group.cause, parts)
        if _is_overdue(context, here):
            nodes = sorted({_own_node(pod) for pod in here.pods} - {""})
            opening = f"DaemonSet {group.owner.key} has not got its pod onto {listed(nodes) or 'its node'}"
            yield _finding(context, here, Severity.WARNING, for_age(opening, here.since), other_nodes=tuple(nodes))


@rule("claim-unbound", needs=(PODS, PVCS), uses=(*_USES, WARNINGS), scope=(Scope.NAME, Scope.CLUSTER))
def claim_unbound(context: RuleContext) -> Iterator[Finding]:
    """Pods wait for a claim that gets no volume.

    The claim may be missing, its StorageClass may not exist, its `selected-node` may be gone, or no volume may suit it.
    Or the claim waits for the scheduler to choose a node, and the pod's `nodeName` has bypassed the scheduler.

    The pods are reported after `pod-settle-seconds`. While a provisioner may be at work and has reported no error, they
    are given `pod-start-seconds`.
    """
    if context.name != NO_NODE:
        yield from _on_a_node(context)
        return
    for group in context.memory.pending:
        if group.cause not in _ABOUT_CLAIMS or not _is_overdue(context, group):
            continue
        reason = group.verdict.reason
        claim = reason.blamed.key if reason and reason.blamed else group.verdict.provisioning
        warning = _last_warning(context, claim)
        at_work = group.cause is PendingCause.PROVISIONING or (
            isinstance(reason, ClaimUnusable) and reason.problem is ClaimProblem.NOT_PROVISIONED
        )
        if warning or not at_work or context.lasted(group.since, context.thresholds.pod_start_seconds):
            said = f"The claim has the warning {warning.reason}: {quoted(warning.message)}" if warning else ""
            finding = _finding(context, group, Severity.WARNING, _opening(group), said)
            yield following(finding, error_of_event(warning) if warning else None)


def _is_overdue(context: RuleContext, group: PendingGroup) -> bool:
    thresholds, preemption = context.thresholds, group.verdict.preemption
    under_way = preemption is not None and preemption.outcome is PreemptionOutcome.UNDER_WAY
    if group.since is None:  # a file without times
        return scheduler_refusal(group.first) is not None
    return context.lasted(group.since, thresholds.pod_start_seconds if under_way else thresholds.pod_settle_seconds)


def _opening(group: PendingGroup) -> str | Aged:
    if group.count == 1:
        return for_age(f"Pod {group.first.key} has had no node", group.since)
    return for_age(f"{counted(group.count, 'pod')} of {group.owner} have had no node", group.since)


def _finding(
    context: RuleContext, group: PendingGroup, severity: Severity, opening: str | Aged, extra: str = "", **more: Any
) -> Finding:
    verdict, first, pods = group.verdict, group.first, group.pods
    said = scheduler_refusal(first) if verdict.fits is not False else None
    blamed = [verdict.reason.blamed] if verdict.reason and verdict.reason.blamed else []
    claims = (ObjectRef("pvc", claim) for pod in pods for claim in pod.claim_keys() if group.cause in _ABOUT_CLAIMS)
    missing = isinstance(verdict.reason, ClaimUnusable) and verdict.reason.problem is ClaimProblem.MISSING
    hopeless = not verdict.waits_for_room and not verdict.narrowed
    lasting = verdict.fits is False and (daemon_set_of(first) or verdict.rollout or hopeless)
    return context.finding(
        severity,
        sentences(
            opening,
            f"Take {first.name}." if group.count > 1 and (len(group.parts) > 1 or first.claim_keys()) else "",
            headline(verdict),
            *details(verdict),
            extra,
            f"The scheduler says: {quoted(said)}" if said else "",
        ),
        (check_first(context, PVCS, "the claim is missing") if missing else "") + remedy(verdict),
        about=ObjectRef("pod", first.key),
        related=tuple(dict.fromkeys((*pod_objects(pods), *blamed, *claims))),
        since=group.since,
        cause=headline(verdict),
        command=context.commands.inspector("fit", f"pod/{first.name}", "-n", first.metadata.namespace),
        clears=False if lasting and group.cause is not PendingCause.PROVISIONING else None,
        subject=f"Pod {first.key}",
        **more,
    )


def _own_node(pod: Pod) -> str:
    """The node that a DaemonSet's pod is for, or nothing if its affinity does not say."""
    required = pod.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return next((each.values[0] for term in terms for each in term.match_fields if each.values), "")


def _is_up(context: RuleContext, name: str) -> bool:
    if not name:
        return True
    node = context.lookup(NODES, name)
    if node is None or not node.ready:
        return False
    return not context.recent(node.metadata.creation_timestamp, context.thresholds.pod_settle_seconds)


def _last_warning(context: RuleContext, claim: str) -> Event | None:
    events = context.store.events_about(WARNINGS, "PersistentVolumeClaim", claim)
    last = max(events, key=lambda event: epoch(event.last_seen) or 0.0, default=None)
    return None if last is None or context.lasted(last.last_seen, APPLIES_SECONDS) else last


def _on_a_node(context: RuleContext) -> Iterator[Finding]:
    """The scheduler binds no pod before its claims, so a pod that is here with an unbound one was put here by name."""
    stuck: dict[tuple[str, str], list[tuple[Pod, str]]] = {}
    for pod in context.once(creating_pods):
        for claim in filter(None, map(context.store.claims.get, pod.claim_keys())):
            if not is_bound(claim) and (why := _why_never_bound(context, claim)):
                stuck.setdefault(why, []).append((pod, claim.key))
    for (cause, advice), pairs in stuck.items():
        pods = list({pod.key: pod for pod, _ in pairs}.values())
        claims, since = sorted({claim for _, claim in pairs}), earliest_start(pods)
        opening = capitalized(f"{pod_names(pods)} on {context.name} could not start")
        unbound = f"Claim {listed(claims)} is unbound, as {cause}."
        yield context.finding(
            Severity.WARNING,
            sentences(for_age(opening, since), unbound),
            advice,
            cause=unbound,
            about=ObjectRef("pod", pods[0].key),
            related=(*pod_objects(pods), *(ObjectRef("pvc", claim) for claim in claims)),
            since=since,
            clears=False,
        )


def _why_never_bound(context: RuleContext, claim: PersistentVolumeClaim) -> tuple[str, str] | None:
    """The cause and the remedy."""
    problem, selected = claim_problem(context.store, claim), claim.metadata.annotations.selected_node
    if isinstance(problem, ClaimUnusable) and problem.problem is ClaimProblem.NO_SUCH_CLASS:
        first = check_first(context, STORAGE_CLASSES, "the class is missing")
        advice = f"{first}Create that StorageClass, or create the claim again with one that exists."
        return f"its StorageClass {problem.name} does not exist", advice
    if problem is not None:
        return None
    if not selected:
        cause = "it waits for the scheduler to choose a node, and the pod's nodeName bypassed the scheduler"
        selector = f"kubernetes.io/hostname={context.name}"
        return cause, f"Create the pod again with the nodeSelector {selector} in place of nodeName."
    if context.lookup(NODES, selected) is None and context.store.is_gone(NODES, selected):
        advice = f"Set the claim's annotation volume.kubernetes.io/selected-node to {context.name}."
        return f"its selected-node, {selected}, is gone", advice
    return None
