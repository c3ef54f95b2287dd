"""What a drain does with each pod, by kubectl's filters and the server's budget checks."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from inspector.analysis.pods.budgets import BudgetCheck, BudgetVerdict, check_eviction
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.model.meta import LabelSelector
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.selectors import selects
from inspector.model.workload import PodDisruptionBudget


@dataclass(frozen=True, slots=True)
class DrainFlags:
    """The flags of kubectl drain that decide which pods go."""

    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    pod_selector: LabelSelector | None = None
    grace_period: int | None = None


class DrainDecision(StrEnum):
    """What a drain does with a pod."""

    BLOCK = "block"  # kubectl would not start
    EVICT = "evict"
    SKIP = "skip"


class SkipReason(StrEnum):
    """Why a drain leaves a pod."""

    NOT_SELECTED = "not-selected"
    DAEMON_SET = "daemonset"
    STATIC = "static"


class Loss(StrEnum):
    """What evicting a pod destroys."""

    EMPTY_DIR = "emptydir-data"
    NO_CONTROLLER = "no-controller"  # nothing recreates it
    DAEMON_SET_GONE = "daemonset-gone"  # likewise
    FORCE_DELETE = "force-delete"  # its own grace period is 0


@dataclass(frozen=True, slots=True)
class PodDecision:
    """The decision on one pod, and its grounds."""

    pod: Pod
    decision: DrainDecision
    skipped: SkipReason | None = None
    needs: tuple[str, ...] = ()  # the flags without which it blocks
    losses: tuple[Loss, ...] = ()
    budget: BudgetCheck | None = None  # None if it is skipped, or the budgets are not known

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef("pod", self.pod.key)

    @property
    def must_go(self) -> bool:
        return self.decision is not DrainDecision.SKIP


def decide_pods(
    pods: Iterable[Pod],
    flags: DrainFlags,
    missing_daemon_sets: Collection[str],
    budgets: Collection[PodDisruptionBudget] | None,
) -> list[PodDecision]:
    """The decision on each pod, by key. `budgets` is None if they are not known."""
    decisions = []
    spent: Counter[str] = Counter()
    for pod in sorted(pods, key=lambda pod: pod.key):
        decided = _filtered(pod, flags, missing_daemon_sets)
        if budgets is not None and decided.must_go:
            decided = replace(decided, budget=_in_turn(check_eviction(budgets, pod), spent))
        decisions.append(decided)
    return decisions


def losses(pod: Pod, grace_period: int | None) -> tuple[Loss, ...]:
    """What evicting the pod destroys."""
    if pod.finished or pod.is_mirror:
        return ()
    found = []
    if empty_dirs(pod):
        found.append(Loss.EMPTY_DIR)
    if pod.metadata.controller is None:
        found.append(Loss.NO_CONTROLLER)
    if grace_period is None and pod.spec.termination_grace_period_seconds == 0:
        found.append(Loss.FORCE_DELETE)
    return tuple(found)


def describe_loss(loss: Loss, pod: Pod) -> str:
    """A loss as a clause, the same in previews and results."""
    return {
        Loss.EMPTY_DIR: f"its emptyDir data is lost ({', '.join(empty_dirs(pod))})",
        Loss.NO_CONTROLLER: "it has no controller, so nothing recreates it",
        Loss.DAEMON_SET_GONE: "its DaemonSet is gone, so nothing recreates it",
        Loss.FORCE_DELETE: "its own grace period is 0, so evicting it is a force-delete",
    }[loss]


def keep_running_mark(pod: Pod) -> str:
    """The annotation by which the pod asks autoscalers to leave it running, or nothing. An eviction ignores it."""
    annotations = pod.metadata.annotations
    if pod.finished or pod.deleting:
        return ""
    if annotations.do_not_disrupt not in ("", "false"):
        return f"karpenter.sh/do-not-disrupt: {annotations.do_not_disrupt}"
    if annotations.safe_to_evict in ("false", "on-completion"):
        return f"cluster-autoscaler.kubernetes.io/safe-to-evict: {annotations.safe_to_evict}"
    return ""


def empty_dirs(pod: Pod) -> list[str]:
    return [volume.name for volume in pod.spec.volumes if volume.empty_dir is not None]


def _filtered(pod: Pod, flags: DrainFlags, missing_daemon_sets: Collection[str]) -> PodDecision:
    if flags.pod_selector is not None and not selects(flags.pod_selector, pod.metadata.labels):
        return PodDecision(pod, DrainDecision.SKIP, SkipReason.NOT_SELECTED)
    lost = losses(pod, flags.grace_period)
    if (daemon_set := daemon_set_of(pod)) and not pod.finished:
        if daemon_set in missing_daemon_sets:
            lost += (Loss.DAEMON_SET_GONE,)
        elif flags.ignore_daemonsets:
            return PodDecision(pod, DrainDecision.SKIP, SkipReason.DAEMON_SET)
        else:
            return PodDecision(pod, DrainDecision.BLOCK, needs=("--ignore-daemonsets",))
    if pod.is_mirror:
        return PodDecision(pod, DrainDecision.SKIP, SkipReason.STATIC)
    needs = []
    if Loss.EMPTY_DIR in lost and not flags.delete_emptydir_data:
        needs.append("--delete-emptydir-data")
    if (Loss.NO_CONTROLLER in lost or Loss.DAEMON_SET_GONE in lost) and not flags.force:
        needs.append("--force")
    return PodDecision(pod, DrainDecision.BLOCK if needs else DrainDecision.EVICT, needs=tuple(needs), losses=lost)


def _in_turn(check: BudgetCheck, spent: Counter[str]) -> BudgetCheck:
    """The check once earlier pods have used up their share of the budget. Which of them really goes first is chance."""
    if check.verdict is not BudgetVerdict.ALLOWED:
        return check
    budget = check.budgets[0]
    spent[budget.key] += 1
    if spent[budget.key] <= budget.status.disruptions_allowed:
        return check
    return BudgetCheck(BudgetVerdict.QUEUED, check.budgets)
