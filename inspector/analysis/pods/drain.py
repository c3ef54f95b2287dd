"""What a drain does with each pod, by kubectl's filters and the server's budget checks."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from inspector.analysis.pods.budgets import BudgetCheck, Verdict, check_eviction
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.model.meta import LabelSelector
from inspector.model.pod import Pod
from inspector.model.selectors import selects
from inspector.model.workload import PodDisruptionBudget


@dataclass(frozen=True, slots=True)
class DrainFlags:
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    pod_selector: LabelSelector | None = None
    grace_period: int | None = None


class DrainDecision(StrEnum):
    BLOCK = "block"  # kubectl would not start
    EVICT = "evict"
    SKIP = "skip"


@dataclass(frozen=True, slots=True)
class PodFate:
    pod: Pod
    fate: DrainDecision
    reason: str = ""  # why it blocks or is skipped
    needs: tuple[str, ...] = ()  # the flags without which it blocks
    losses: tuple[str, ...] = ()
    budget: BudgetCheck | None = None  # None if the budgets are not known


def pod_fates(
    pods: Iterable[Pod],
    flags: DrainFlags,
    missing_daemon_sets: Collection[str],
    budgets: Collection[PodDisruptionBudget] | None,
) -> list[PodFate]:
    fates = [_filtered(pod, flags, missing_daemon_sets) for pod in sorted(pods, key=lambda pod: pod.key)]
    if budgets is None:
        return fates
    spent: Counter[str] = Counter()
    return [
        each
        if each.fate is DrainDecision.SKIP
        else replace(each, budget=_in_turn(check_eviction(budgets, each.pod), spent))
        for each in fates
    ]


def losses(pod: Pod, grace_period: int | None) -> tuple[str, ...]:
    """What evicting the pod destroys."""
    if pod.finished or pod.is_mirror:
        return ()
    found = []
    if scratch := _empty_dirs(pod):
        found.append(f"its emptyDir data is lost ({', '.join(scratch)})")
    if pod.metadata.controller is None:
        found.append("it has no controller, so nothing recreates it")
    if grace_period is None and pod.spec.termination_grace_period_seconds == 0:
        found.append("its own grace period is 0, so evicting it is a force-delete")
    return tuple(found)


def _empty_dirs(pod: Pod) -> list[str]:
    return [volume.name for volume in pod.spec.volumes if volume.empty_dir is not None]


def _filtered(pod: Pod, flags: DrainFlags, missing_daemon_sets: Collection[str]) -> PodFate:
    if flags.pod_selector is not None and not selects(flags.pod_selector, pod.metadata.labels):
        return PodFate(pod, DrainDecision.SKIP, "not chosen by --pod-selector")
    obstacles: dict[str, str] = {}
    lost = losses(pod, flags.grace_period)
    if (daemon_set := daemon_set_of(pod)) and not pod.finished:
        if daemon_set not in missing_daemon_sets:
            if flags.ignore_daemonsets:
                return PodFate(pod, DrainDecision.SKIP, "DaemonSet pod")
            return PodFate(pod, DrainDecision.BLOCK, "DaemonSet pod", ("--ignore-daemonsets",))
        lost += ("its DaemonSet is gone, so nothing recreates it",)
        if not flags.force:
            obstacles["--force"] = "its DaemonSet is gone"
    if pod.is_mirror:
        return PodFate(pod, DrainDecision.SKIP, "static pod")
    if not pod.finished:
        if _empty_dirs(pod) and not flags.delete_emptydir_data:
            obstacles["--delete-emptydir-data"] = "has emptyDir data"
        if pod.metadata.controller is None and not flags.force:
            obstacles["--force"] = "has no controller"
    fate = DrainDecision.BLOCK if obstacles else DrainDecision.EVICT
    return PodFate(pod, fate, " and ".join(obstacles.values()), tuple(obstacles), lost)


def _in_turn(check: BudgetCheck, spent: Counter[str]) -> BudgetCheck:
    """Pods of one budget share its disruptions. Which of them goes first is chance."""
    if check.verdict is not Verdict.ALLOWED:
        return check
    budget = check.budgets[0]
    spent[budget.key] += 1
    allowed = budget.status.disruptions_allowed
    if spent[budget.key] <= allowed:
        return check
    reason = f"budget {budget.key} allows {allowed} at a time, so it waits for a replacement to be ready"
    return BudgetCheck(Verdict.WAITS, check.budgets, reason)
