"""Evicting one pod through the Eviction API, alone or as a step of a drain."""

from contextlib import suppress
from dataclasses import dataclass

from inspector.actions import survey
from inspector.actions.job import Job, Result, ref_of
from inspector.actions.journal import Entry, Outcome
from inspector.actions.patching import RESENDS
from inspector.actions.plan import Plan, Step
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.pods.budgets import check_eviction
from inspector.kube.errors import ApiError
from inspector.model.errors import ClusterError, InputError, RefusedError
from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


def checked_grace_period(seconds: int | None) -> int | None:
    """The grace period to send. A negative one stands for the pod's own, as in kubectl."""
    if seconds == 0:
        raise InputError("a grace period of 0 is a force-delete, which this program never does: give 1 or more")
    return seconds if seconds is not None and seconds > 0 else None


class Eviction:
    """One pod's eviction, over as many requests as it takes."""

    def __init__(self, job: Job, pod: Pod, grace_period: int | None, action: str) -> None:
        self.job, self.pod, self._grace_period, self._action = job, pod, grace_period, action
        self.obstacle = ""  # why the last request was turned away for now
        self._entry: Entry | None = None
        self._lost = 0

    def attempt(self) -> Result | None:
        """Ask for the eviction. None if it is worth trying again later."""
        try:
            self._entry = self._entry or self.job.record(self.job.entry(self._action, self.pod))
            self.job.writer.evict(self.pod, self._grace_period)
        except RefusedError as error:
            return self.end(Outcome.REFUSED, str(error))
        except ClusterError as error:
            return self._after(error)
        return self.end(Outcome.DONE, "evicted")

    def end(self, outcome: Outcome, message: str) -> Result:
        if self._entry is None:
            return Result(ref_of(self.pod), outcome, message)
        return self.job.conclude(self._entry, outcome, message)

    def _after(self, error: ClusterError) -> Result | None:
        status = error.status if isinstance(error, ApiError) else None
        if status == 429:
            self.obstacle = why_turned_away(self.job, self.pod, error)
            return None
        unsure = error.outcome_unknown
        try:
            now = same_pod(self.job, self.pod)
        except ClusterError as second:
            if unsure:
                return self.end(Outcome.UNKNOWN, f"no reply came ({error}), and then: {second}. Check the pod.")
            return self.end(Outcome.FAILED, str(error))
        if now is None or (now.deleting and not self.pod.deleting):
            if unsure or self._lost:
                return self.end(Outcome.DONE, "evicted (the reply was lost; the pod shows it)")
            return self.end(Outcome.UNCHANGED, "it had already gone")
        if status == 409 or (status == 403 and "is being terminated" in str(error)):
            self.obstacle = str(error)
            return None
        if not unsure or status == 500:
            return self.end(Outcome.FAILED, why_turned_away(self.job, now, error))
        self._lost += 1
        if self._lost > RESENDS:
            return self.end(Outcome.UNKNOWN, f"{error}; the pod does not show the eviction")
        return self.attempt()  # safe, as the UID keeps it from reaching a successor


def same_pod(job: Job, pod: Pod) -> Pod | None:
    """The pod as of now, or None if it is gone or another has its name."""
    now = job.writer.get(PODS, pod.key)
    return now if now is not None and now.metadata.uid == pod.metadata.uid else None


def why_turned_away(job: Job, pod: Pod, error: ClusterError) -> str:
    """Why the server refused an eviction. It names the budget, which the server's own message leaves out."""
    if not isinstance(error, ApiError) or "disruption" not in error.message.lower():
        return str(error)
    with suppress(ClusterError):
        if reason := _budgets_refusal(job, pod):
            return reason
    return next((cause.message for cause in error.causes if cause.message), error.message)


@dataclass(frozen=True)
class EvictPod(Step):
    """Asks once for one pod's eviction."""

    name = "evict-pod"
    pod: Pod
    grace_period: int | None

    @property
    def target(self) -> ObjectRef:
        return ref_of(self.pod)

    @property
    def writes(self) -> bool:
        return True

    def run(self, job: Job) -> Result:
        eviction = Eviction(job, self.pod, self.grace_period, "evict")
        return eviction.attempt() or eviction.end(Outcome.REFUSED, eviction.obstacle)


@dataclass(kw_only=True)
class EvictPlan(Plan):
    """The eviction of one pod."""

    pod: Pod
    grace_period: int | None
    hangs: bool = False  # no kubelet is there to confirm that the pod has stopped


def plan_evict(
    job: Job, key: str, grace_period: int | None = None, *, uid: str = "", ask_server: bool = True
) -> EvictPlan:
    """Plan the eviction of the pod with this key, and this UID if one is given."""
    job.refuse_if(job.read_only())
    pod = job.writer.get(PODS, key)
    if pod is None:
        raise RefusedError(f"there is no pod {key}")
    if uid and uid != pod.metadata.uid:
        raise RefusedError(f"another pod has taken the name {key}")
    plan = EvictPlan(action="evict", place=job.writer.place, targets=[ref_of(pod)], pod=pod, grace_period=grace_period)
    plan.steps = [EvictPod(pod, grace_period)]
    obstacle = ""
    try:
        if ask_server:
            job.writer.evict(pod, grace_period, dry_run=True)
        else:
            obstacle = _budgets_refusal(job, pod)
    except ApiError as error:
        obstacle = why_turned_away(job, pod, error)
    if obstacle:
        plan.refusal = f"{ref_of(pod)} cannot be evicted: {obstacle}"
    if pod.spec.node_name and not pod.finished:
        with suppress(ClusterError):
            if node := job.one(NODES, pod.spec.node_name):
                plan.hangs = survey.read_liveness(job, node).unresponsive
    return plan


def _budgets_refusal(job: Job, pod: Pod) -> str:
    return budget_reason(check_eviction(job.writer.get_all(BUDGETS, namespace=pod.metadata.namespace), pod))
