"""Nodes that are being drained, deleted or taken away."""

from collections.abc import Iterator
from functools import partial

from inspector.analysis.managers import karpenter
from inspector.analysis.managers.arrival_wording import record_name
from inspector.analysis.managers.deletion import STUCK_POD_SECONDS, Deletion, DeletionStep, deletion_of
from inspector.analysis.managers.machines import MACHINE_KINDS
from inspector.analysis.managers.obstacle_wording import (
    MANAGER_NAMES,
    deletion_details,
    obstacle_remedy,
    obstacle_sentences,
    step_text,
)
from inspector.analysis.managers.ownership import Manager, is_karpenters
from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.nodes.taint_meanings import (
    AUTOSCALER_DELETION,
    INTERRUPTIONS,
    KARPENTER_DISRUPTION,
    REMOVALS,
    meaning,
)
from inspector.analysis.pods.budget_wording import budget_reason, budget_remedy, stuck_remedy
from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, check_eviction, refusing_since, stuck_pods
from inspector.analysis.pods.daemon_sets import belongs_to_node, is_foreign_daemon
from inspector.analysis.pods.status import summarize, unready_since
from inspector.analysis.wording import agree, listed, pod_names, pod_objects
from inspector.analysis.workloads.budgets import STUCK_BY_NAMESPACE
from inspector.audit.budgets import budgets_near
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.managers import machine_record
from inspector.audit.phrases import for_age, machine, sentences
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import ATTACHMENTS, BUDGETS, NODES, PODS, PVCS
from inspector.model.node import UNSCHEDULABLE, Node, Taint
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch

_REPLACEMENT_SECONDS = 3600
_KARPENTER_WAITS = "Karpenter drains it once any replacement is ready. If none comes, it removes the taint."
_OUTLOOKS = {
    BudgetVerdict.UNHEALTHY: "It clears when the budget's other pods are healthy.",
    BudgetVerdict.OPERATOR: "It clears when the operator lifts the budget.",
}


def _marked_at(context: RuleContext, taint: Taint) -> float:
    """When the node was marked for removal. The cluster autoscaler puts the time in the taint's value."""
    if taint.key == AUTOSCALER_DELETION and taint.value.isdecimal() and 9 <= len(taint.value) <= 10:
        return float(taint.value)
    return epoch(taint.time_added) or context.first_seen(taint.key)


def _workloads(context: RuleContext) -> list[Pod]:
    return [pod for pod in context.once(live_pods) if not belongs_to_node(pod)]


def _removal_is_late(context: RuleContext, since: float | None) -> bool:
    """Whether a removal has outlasted both our grace period and its pods' own."""
    if not context.lasted(since, context.thresholds.node_removal_seconds):
        return False
    pods = _workloads(context)
    return not pods or not all(context.recent(pod.metadata.deletion_timestamp, 0) for pod in pods)


def _awaits_replacement(node: Node, taint: Taint) -> bool:
    """Karpenter taints a node first, and deletes it only when its replacement is ready."""
    return taint.key in KARPENTER_DISRUPTION and node.metadata.deletion_timestamp is None


def _mark_is_late(context: RuleContext, taint: Taint) -> bool:
    since = epoch(context.node.metadata.deletion_timestamp) or _marked_at(context, taint)
    if _awaits_replacement(context.node, taint) and not context.lasted(since, _REPLACEMENT_SECONDS):
        return False
    return _removal_is_late(context, since)


@rule("node-leaving", needs=(NODES,), uses=(PODS,))
def node_leaving(context: RuleContext) -> Iterator[Finding]:
    """A taint says that a cloud or an autoscaler is taking the node away.

    A spot interruption or a shutdown does not wait for pods, so it is a warning. An orderly removal is information.
    Once the node is not Ready, the finding for that explains the taint instead.
    """
    if not context.ready:
        return
    for taint in context.node.spec.taints:
        if taint.key in INTERRUPTIONS:
            severity, remedy = Severity.WARNING, "Drain it while there is time, unless a handler is doing so."
        elif taint.key in REMOVALS and not _mark_is_late(context, taint):
            severity, remedy = Severity.INFO, "Nothing needs to be done."
        else:
            continue
        yield context.finding(
            severity,
            f"{context.name} has the taint {taint.key}: {meaning(taint)}.",
            remedy,
            since=epoch(taint.time_added),
            clears=True,
            outlook=_KARPENTER_WAITS if _awaits_replacement(context.node, taint) else "The node will go away.",
            whole_node=True,
            evidence=machine(context),
            action="drain" if severity is Severity.WARNING else "",
        )
        return


@rule("scale-down-stuck", needs=(NODES,), uses=(PODS, BUDGETS))
def scale_down_stuck(context: RuleContext) -> Iterator[Finding]:
    """An autoscaler marked a node for removal more than `node-removal-seconds` ago, and the node is still there.

    Karpenter is given an hour, as it may wait that long for a replacement. Its taint has no time, so the hour counts
    from when the taint was first seen.
    """
    if context.node.metadata.deletion_timestamp:
        return
    taint = next((each for each in context.node.spec.taints if each.key in REMOVALS), None)
    if taint is None or not _mark_is_late(context, taint):
        return
    by_autoscaler, pods = taint.key == AUTOSCALER_DELETION, _workloads(context)
    who = MANAGER_NAMES[Manager.AUTOSCALER if by_autoscaler else Manager.KARPENTER]
    yield context.finding(
        Severity.WARNING,
        sentences(
            Aged(f"{context.name} was marked for deletion by {who} ", " ago, and is still here."),
            "It takes no new pods.",
            f"It still has {pod_names(pods)}." if pods else "",
            _kept_by_budgets(context, pods) if by_autoscaler else "Its drain has not begun.",
        ),
        f"Read the log of {who}. Then finish the removal, or remove the taint and uncordon the node."
        if by_autoscaler
        else "Check that Karpenter runs, and that its replacement joins. It removes a leftover taint itself.",
        since=_marked_at(context, taint),
        evidence=(*machine(context), ("Taint", str(taint))),
        action="taint" if by_autoscaler else "",
        argument=f"{taint.key}:{taint.effect}-" if by_autoscaler else "",
    )


@rule("node-deletion-stuck", needs=(NODES,), uses=(PODS, PVCS, ATTACHMENTS, BUDGETS, *MACHINE_KINDS), scope=Scope.NAME)
def node_deletion_stuck(context: RuleContext) -> Iterator[Finding]:
    """The deletion of a Node, NodeClaim or Machine has taken more than `node-removal-seconds`.

    For Karpenter and Cluster API, the finding names the step that the deletion has reached, and everything that holds
    it there. For any other node it names the finalizers, and the pods and attachments that they may be waiting for.
    """
    node, record = context.found, context.once(machine_record)
    if not any(each and each.metadata.deletion_timestamp for each in (node, record)):
        return
    deletion = deletion_of(context.store, node, record, partial(budgets_near, context), context.now)
    if deletion is not None:
        if _removal_is_late(context, deletion.since):
            yield _managed_deletion(context, deletion)
    elif node is not None and _removal_is_late(context, epoch(node.metadata.deletion_timestamp)):
        yield _held_by_finalizer(context, node)


def _managed_deletion(context: RuleContext, deletion: Deletion) -> Finding:
    obstacles, record = deletion.obstacles, deletion.record
    for obstacle in obstacles:
        context.lasted(obstacle.until, 0)
    for pod in context.once(live_pods):
        context.lasted(pod.metadata.deletion_timestamp, STUCK_POD_SECONDS)
    subject = record_name(record) if record and context.found is None else context.name
    held = obstacle_sentences(obstacles)
    remedies = list(dict.fromkeys(filter(None, map(obstacle_remedy, obstacles))))
    if deletion.step is DeletionStep.DRAIN and deletion.manager is Manager.KARPENTER and deletion.forced_at is None:
        remedies.append("A terminationGracePeriod in the NodePool ends such waits on future nodes.")
    on_node = context.found.metadata.finalizers if context.found else ()
    finalizers = f" {listed(on_node)}" if on_node else ""
    return context.finding(
        Severity.WARNING,
        sentences(
            for_age(f"{subject} has been deleting", deletion.since, f", and {step_text(deletion)}."),
            *held,
            *deletion_details(deletion),
        ),
        sentences(
            *(remedies if obstacles else [f"Read the log of {MANAGER_NAMES[deletion.manager]}."]),
            f"Keep the finalizer{finalizers}: removing it can leave the machine running.",
        ),
        related=tuple(dict.fromkeys(each.object for each in obstacles)),
        whole_node=True,
        since=deletion.since,
        cause=" ".join(held),
        evidence=machine(context) or (("Provider ID", record.provider_id if record else ""),),
    )


def _held_by_finalizer(context: RuleContext, node: Node) -> Finding:
    since = epoch(node.metadata.deletion_timestamp)
    pods, attachments = _workloads(context), len(context.store.on_node(ATTACHMENTS, context.name))
    left = [pod_names(pods)] if pods else []
    if attachments:
        left.append(counted(attachments, "VolumeAttachment"))
    finalizers = listed(node.metadata.finalizers) or "of its owner"
    return context.finding(
        Severity.WARNING,
        sentences(
            for_age(f"{context.name} has been deleting", since, f", held by the finalizer {finalizers}."),
            f"It may be waiting for {' and '.join(left)}." if left else "",
            _kept_by_budgets(context, pods),
        ),
        "Clear what it waits for, and read the log of the finalizer's controller. Removing the node's "
        "finalizer can leave the machine running.",
        whole_node=True,
        since=since,
        evidence=machine(context),
    )


def _kept_by_budgets(context: RuleContext, pods: list[Pod]) -> str:
    checks = (check_eviction(budgets_near(context, pod), pod) for pod in pods)
    keys = sorted({budget.key for check in checks if check.refuses for budget in check.budgets})
    return f"Eviction is refused by {agree(len(keys), 'budget', 'budgets')} {listed(keys)}." if keys else ""


@rule("drain-blocked", needs=(NODES, PODS, BUDGETS))
def drain_blocked(context: RuleContext) -> Iterator[Finding]:
    """A disruption budget keeps a pod on a node that is cordoned or being removed.

    This is a warning at once if waiting cannot help, as when the budget's other pods crash. If the budget only waits
    for those pods, or for the operator that owns it, the finding is information at first. It becomes a warning once the
    budget has allowed no eviction for `node-removal-seconds` of the drain. Budgets on nodes that nobody is draining are
    not reported.
    """
    node = context.node
    if not (node.spec.unschedulable or is_being_removed(node)) or node.unreachable:
        return
    by_karpenter = is_being_removed(node) and is_karpenters(node)
    groups: dict[tuple[str, ...], tuple[BudgetCheck, list[Pod]]] = {}
    for pod in context.once(live_pods):
        if belongs_to_node(pod) and not is_foreign_daemon(pod):
            continue  # a drain leaves it
        if by_karpenter and (not karpenter.is_drained(pod, node) or karpenter.protection(pod, context.now)):
            continue  # Karpenter never asks to evict it
        check = check_eviction(budgets_near(context, pod), pod)
        if check.refuses:
            groups.setdefault(tuple(budget.key for budget in check.budgets), (check, []))[1].append(pod)
    cordoned = next((taint.time_added for taint in node.spec.taints if taint.key == UNSCHEDULABLE), None)
    marked = (_marked_at(context, taint) for taint in node.spec.taints if taint.key in REMOVALS)
    since = epoch(cordoned or node.metadata.deletion_timestamp) or next(marked, None)
    for keys, (check, pods) in groups.items():
        # A long drain that moves one pod after another spends the budget again and again.
        waiting_since = since and max(since, refusing_since(check.budgets[0]) or since)
        stuck = _stuck_pods(context, check)
        needs_a_person = bool(stuck) or check.permanent or check.verdict is BudgetVerdict.LONGHORN
        late = needs_a_person or context.lasted(waiting_since, context.thresholds.node_removal_seconds)
        held = f"A drain of {context.name} cannot evict {pod_names(pods)}: {budget_reason(check)}."
        cause = sentences(held, _in_vain(stuck))
        yield context.finding(
            Severity.WARNING if late else Severity.INFO,
            cause,
            stuck_remedy(stuck, pods) if stuck else budget_remedy(check),
            about=ObjectRef("pdb", keys[0]),
            related=pod_objects(pods),
            since=since,
            clears=False if check.permanent or stuck else None,
            outlook="" if stuck else _OUTLOOKS.get(check.verdict, ""),
            action="drain",
            cause=cause if stuck else "",
        )


def _stuck_pods(context: RuleContext, check: BudgetCheck) -> list[Pod]:
    """The budget's pods that have been stuck for longer than a start takes, or an autoscaler's new node."""
    if check.verdict is not BudgetVerdict.UNHEALTHY:
        return []
    pods = stuck_pods(check, context.members(STUCK_BY_NAMESPACE, check.budgets[0].metadata.namespace))
    limits = context.thresholds
    return [
        pod
        for pod in pods
        if context.lasted(
            unready_since(pod), limits.pod_settle_seconds if pod.spec.node_name else limits.node_removal_seconds
        )
    ]


def _in_vain(stuck: list[Pod]) -> str:
    if not stuck:
        return ""
    states = listed(
        [f"{pod.key} is {summarize(pod).status if pod.spec.node_name else 'unschedulable'}" for pod in stuck]
    )
    return f"Waiting will not help: of its pods, {states}."
