"""Nodes that are being drained, deleted or taken away."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from inspector.analysis.nodes.signs import is_being_removed
from inspector.analysis.nodes.taint_meanings import (
    AUTOSCALER_DELETION,
    INTERRUPTIONS,
    REMOVALS,
    meaning,
)
from inspector.analysis.pods.budget_wording import budget_reason, budget_remedy, stuck_remedy
from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, check_eviction, refusing_since, stuck_pods
from inspector.analysis.pods.daemon_sets import belongs_to_node, is_foreign_daemon
from inspector.analysis.pods.status import is_stuck, summarize, unready_since
from inspector.analysis.wording import agree, listed, pod_names, pod_objects
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.phrases import for_age, machine, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import ATTACHMENTS, BUDGETS, NODES, PODS
from inspector.model.meta import NO_NODE, KubeObject
from inspector.model.node import UNSCHEDULABLE, Taint
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch
from inspector.model.workload import PodDisruptionBudget
from inspector.store.derived import Grouping
from inspector.store.store import Store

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


@rule("node-leaving", needs=(NODES,), uses=(PODS,))
def node_leaving(context: RuleContext) -> Iterator[Finding]:
    """A taint says that a cloud or an autoscaler is taking the node away.

    A warning for a spot interruption or a shutdown, which does not wait for pods. Information for an orderly removal.
    Once the node is not Ready, that finding says what the taint means.
    """
    if not context.ready:
        return
    for taint in context.node.spec.taints:
        if taint.key in INTERRUPTIONS:
            severity, remedy = Severity.WARNING, "Drain it while there is time, unless a handler is doing so."
        elif taint.key in REMOVALS and not _removal_is_late(
            context, epoch(context.node.metadata.deletion_timestamp) or _marked_at(context, taint)
        ):
            severity, remedy = Severity.INFO, "Nothing needs to be done."
        else:
            continue
        yield context.finding(
            severity,
            f"{context.name} has the taint {taint.key}: {meaning(taint)}.",
            remedy,
            since=epoch(taint.time_added),
            clears=True,
            outlook="The node will go away.",
            whole_node=True,
            evidence=machine(context),
            action="drain" if severity is Severity.WARNING else "",
        )
        return


@rule("scale-down-stuck", needs=(NODES,), uses=(PODS, BUDGETS))
def scale_down_stuck(context: RuleContext) -> Iterator[Finding]:
    """An autoscaler marked the node for removal more than `node-removal-seconds` ago.

    Karpenter's taint has no time, so it counts from when we first saw it.
    """
    if context.node.metadata.deletion_timestamp:
        return
    for taint in context.node.spec.taints:
        if taint.key in REMOVALS and _removal_is_late(context, since := _marked_at(context, taint)):
            who = "the cluster autoscaler" if taint.key == AUTOSCALER_DELETION else "Karpenter"
            pods = _workloads(context)
            yield context.finding(
                Severity.WARNING,
                sentences(
                    Aged(f"{context.name} was marked for deletion by {who} ", " ago, and is still here."),
                    "It takes no new pods.",
                    f"It still has {pod_names(pods)}." if pods else "",
                    _kept_by_budgets(context, pods),
                ),
                f"Read the log of {who}. Then finish the removal, or remove the taint and uncordon the node.",
                since=since,
                evidence=(*machine(context), ("Taint", str(taint))),
                action="taint",
                argument=f"{taint.key}:{taint.effect}-",
            )
            return


@rule("node-deletion-stuck", needs=(NODES,), uses=(PODS, ATTACHMENTS, BUDGETS))
def node_deletion_stuck(context: RuleContext) -> Iterator[Finding]:
    """A Node has been deleting for more than `node-removal-seconds`.

    Names its finalizers, and the pods and attachments that they may be waiting for.
    """
    meta = context.node.metadata
    since = epoch(meta.deletion_timestamp)
    if _removal_is_late(context, since):
        pods, attachments = _workloads(context), len(context.store.on_node(ATTACHMENTS, context.name))
        left = [pod_names(pods)] if pods else []
        if attachments:
            left.append(counted(attachments, "VolumeAttachment"))
        yield context.finding(
            Severity.WARNING,
            sentences(
                for_age(
                    f"{context.name} has been deleting",
                    since,
                    f", held by the finalizer {listed(meta.finalizers) or 'of its owner'}.",
                ),
                f"It may be waiting for {' and '.join(left)}." if left else "",
                _kept_by_budgets(context, pods),
            ),
            "Clear what it waits for, and read the log of the finalizer's controller. Removing the node's "
            "finalizer can leave the machine running.",
            whole_node=True,
            since=since,
            evidence=machine(context),
        )


def _budget_entries(store: Store, node: str) -> Iterator[tuple[str, tuple[str, Hashable]]]:
    """Each budget, filed under the rarest label that it asks for: a namespace may have one for every node."""
    budgets = store.all(BUDGETS).values() if node == NO_NODE else ()
    asked = [_groups(each, each.spec.selector.match_labels if each.spec.selector else {}) for each in budgets]
    counts = Counter(group for groups in asked for group in groups)
    for budget, groups in zip(budgets, asked, strict=True):
        meta = budget.metadata
        group = min(groups, key=counts.__getitem__, default=meta.namespace)
        yield group, (budget.key, (meta.uid, meta.generation, budget.status))


def _groups(found: KubeObject, labels: Mapping[str, str]) -> list[str]:
    return [f"{found.metadata.namespace} {key}={value}" for key, value in labels.items()]


_BUDGETS = Tally((BUDGETS,), _budget_entries, frozenset)


def _budgets_near(context: RuleContext, pod: Pod) -> list[PodDisruptionBudget]:
    """A few budgets, among which are all that match the pod."""
    groups = (pod.metadata.namespace, *_groups(pod, pod.metadata.labels))
    return [context.store.all(BUDGETS)[key] for group in groups for key, _ in context.shared(_BUDGETS, group)]


def _kept_by_budgets(context: RuleContext, pods: list[Pod]) -> str:
    checks = (check_eviction(_budgets_near(context, pod), pod) for pod in pods)
    keys = sorted({budget.key for check in checks if check.refuses for budget in check.budgets})
    return f"Eviction is refused by {agree(len(keys), 'budget', 'budgets')} {listed(keys)}." if keys else ""


@rule("drain-blocked", needs=(NODES, PODS, BUDGETS))
def drain_blocked(context: RuleContext) -> Iterator[Finding]:
    """A disruption budget keeps a pod on a node that is cordoned or being removed.

    A warning at once if waiting cannot help, as when the budget's pods crash. A budget that waits for its other pods,
    or for the operator that owns it, is information until it has allowed nothing for `node-removal-seconds` of the
    drain. Budgets on nodes that nobody is draining are not reported.
    """
    node = context.node
    if not (node.spec.unschedulable or is_being_removed(node)) or node.unreachable:
        return
    groups: dict[tuple[str, ...], tuple[BudgetCheck, list[Pod]]] = {}
    for pod in context.once(live_pods):
        if belongs_to_node(pod) and not is_foreign_daemon(pod):
            continue  # a drain leaves it
        check = check_eviction(_budgets_near(context, pod), pod)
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
        yield context.finding(
            Severity.WARNING if late else Severity.INFO,
            sentences(
                f"A drain of {context.name} cannot evict {pod_names(pods)}: {budget_reason(check)}.", _in_vain(stuck)
            ),
            stuck_remedy(stuck, pods) if stuck else budget_remedy(check),
            about=ObjectRef("pdb", keys[0]),
            related=pod_objects(pods),
            since=since,
            clears=False if check.permanent or stuck else None,
            outlook="" if stuck else _OUTLOOKS.get(check.verdict, ""),
            action="drain",
        )


_STUCK_BY_NAMESPACE = Grouping(PODS, lambda pod: [pod.metadata.namespace] if is_stuck(pod) else [])


def _stuck_pods(context: RuleContext, check: BudgetCheck) -> list[Pod]:
    """The budget's pods that have been stuck for longer than a start takes, or an autoscaler's new node."""
    if check.verdict is not BudgetVerdict.UNHEALTHY:
        return []
    pods = stuck_pods(check, context.members(_STUCK_BY_NAMESPACE, check.budgets[0].metadata.namespace))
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
