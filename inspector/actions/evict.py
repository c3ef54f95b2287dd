"""Evicting one pod through the Eviction API, alone or as a step of a drain."""

import json
from dataclasses import dataclass

from inspector.actions import survey
from inspector.actions.job import Job, object_name
from inspector.actions.journal import Entry, Outcome
from inspector.actions.patching import RESENDS, may_have_arrived
from inspector.actions.plan import Note, Plan, Result, Section
from inspector.analysis.pods.budgets import check_eviction
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.pods.drain import losses
from inspector.analysis.pods.status import summarize
from inspector.analysis.wording import capitalized
from inspector.kube.errors import ApiError
from inspector.model.commands import quoted
from inspector.model.errors import ClusterError, InputError, RefusedError
from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.pod import Pod
from inspector.sources.writer import eviction_body


def checked_grace_period(seconds: int | None) -> int | None:
    """A negative one stands for the pod's own, as in kubectl."""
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
        """None if it is worth trying again later."""
        try:
            self._entry = self._entry or self.job.intend(self._action, self.pod)
            self.job.writer.evict(self.pod, self._grace_period)
        except RefusedError as error:
            return self.end(Outcome.REFUSED, str(error))
        except ClusterError as error:
            return self._after(error)
        return self.end(Outcome.DONE, "evicted")

    def end(self, outcome: Outcome, message: str) -> Result:
        if self._entry is None:
            return Result(object_name(self.pod), outcome, message)
        return self.job.conclude(self._entry, outcome, message)

    def _after(self, error: ClusterError) -> Result | None:
        status = error.status if isinstance(error, ApiError) else None
        if status == 429:
            self.obstacle = why_turned_away(self.job, self.pod, error)
            return None
        unsure = may_have_arrived(error)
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
    now = job.writer.get(PODS, pod.key)
    return now if now is not None and now.metadata.uid == pod.metadata.uid else None


def why_turned_away(job: Job, pod: Pod, error: ClusterError) -> str:
    """Names the budget, which the server's own message leaves to its details."""
    if not isinstance(error, ApiError) or "isruption" not in error.message:
        return str(error)
    try:
        reason = check_eviction(survey.in_namespaces_of(job, BUDGETS, [pod]), pod).reason
    except ClusterError:
        reason = ""
    return reason or next((cause.message for cause in error.causes if cause.message), error.message)


@dataclass(kw_only=True)
class EvictPlan(Plan):
    pod: Pod
    grace_period: int | None

    def _run(self, job: Job) -> None:
        eviction = Eviction(job, self.pod, self.grace_period, "evict")
        job.report(eviction.attempt() or eviction.end(Outcome.REFUSED, eviction.obstacle))


def plan_evict(
    job: Job, key: str, grace_period: int | None = None, *, uid: str = "", ask_server: bool = True
) -> EvictPlan:
    job.refuse_if(job.read_only())
    pod = job.writer.get(PODS, key)
    if pod is None:
        raise RefusedError(f"there is no pod {key}")
    job.refuse_if(f"another pod has taken the name {key}" if uid and uid != pod.metadata.uid else "")
    plan = EvictPlan(title=f"Evict {key}", pod=pod, grace_period=grace_period)
    try:
        if ask_server:
            job.writer.evict(pod, grace_period, dry_run=True)
        else:
            plan.refusal = check_eviction(survey.in_namespaces_of(job, BUDGETS, [pod]), pod).reason
    except ApiError as error:
        plan.refusal = why_turned_away(job, pod, error)
    plan.refusal = plan.refusal and f"pod/{key} cannot be evicted: {plan.refusal}"
    consequences = _consequences(job, pod, grace_period)
    plan.sections = [Section(key, _facts(pod, grace_period)), Section("Consequences", consequences)]
    path = PODS.path(namespace=pod.metadata.namespace, name=pod.name) + "/eviction"
    body = json.dumps(eviction_body(pod, grace_period), separators=(",", ":"))
    plan.commands = [f"echo {quoted(body)} | {job.kubectl('create', '--raw', path, '-f', '-')}"]
    return plan


def _facts(pod: Pod, grace_period: int | None) -> list[Note]:
    owner = pod.metadata.controller
    seconds = pod.spec.termination_grace_period_seconds if grace_period is None else grace_period
    facts = f"{summarize(pod).status} on {pod.spec.node_name or 'no node'}"
    facts += f", owned by {owner.kind} {owner.name}" if owner else ""
    return [Note(facts + ("" if seconds is None else f", grace period {seconds}s"))]


def _consequences(job: Job, pod: Pod, grace_period: int | None) -> list[Note]:
    notes = [Note("An eviction cannot be undone.", "warning")]
    notes += [Note(f"{capitalized(loss)}.", "danger") for loss in losses(pod, grace_period)]
    if pod.is_mirror:
        notes.append(Note("This is a static pod's mirror: its containers keep running, and it comes back.", "warning"))
    elif daemon_set_of(pod):
        notes.append(Note("Its DaemonSet starts another on the same node."))
    try:
        node = job.one(NODES, pod.spec.node_name) if pod.spec.node_name else None
    except ClusterError:
        node = None
    if node is not None and node.unreachable and not pod.finished:
        notes.append(Note(f"{node.name} is silent, so the pod will stay Terminating and keep its volumes.", "danger"))
    return notes
