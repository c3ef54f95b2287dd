"""Carrying out a drain: evict, wait for the pods to go, then wait for their volumes to be detached."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.drain_options import DrainOptions
from inspector.actions.evict import Eviction, same_pod
from inspector.actions.job import CancelledError, Job, object_name
from inspector.actions.journal import Outcome
from inspector.actions.patching import NodeChange
from inspector.actions.plan import Result
from inspector.analysis.nodes.fencing import listed_volumes
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.pods.drain import DrainDecision, PodFate, pod_fates
from inspector.analysis.volumes.relocation import moves
from inspector.background.threads import in_parallel
from inspector.model.backing import Backing, attachment_name
from inspector.model.errors import ClusterError, InspectorError, RefusedError
from inspector.model.kinds import ATTACHMENTS, DAEMON_SETS, NODES
from inspector.model.pod import Pod
from inspector.model.units import counted, duration, some_of
from inspector.model.workload import PodDisruptionBudget
from inspector.sources.cluster.failures import is_forbidden

# kubectl's intervals
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0


@dataclass
class NodeDrain:
    cordon: NodeChange
    fates: list[PodFate] = field(default_factory=list)
    detaching: dict[str, Backing] = field(default_factory=dict)  # by the name to show


def fates_now(
    job: Job, pods: Sequence[Pod], options: DrainOptions, budgets: Collection[PodDisruptionBudget] | None = None
) -> list[PodFate]:
    def is_missing(key: str) -> bool:
        try:
            return job.one(DAEMON_SETS, key) is None
        except ClusterError:
            return False  # so its pods are left alone

    owners = sorted({daemon_set_of(pod) for pod in pods} - {""})
    missing = {key for key, gone in zip(owners, in_parallel(is_missing, owners), strict=True) if gone}
    return pod_fates(pods, options.flags(), missing, budgets)


def drain_node(job: Job, drain: NodeDrain, options: DrainOptions) -> None:
    _Draining(job, drain, options).run()


class _Draining:
    def __init__(self, job: Job, drain: NodeDrain, options: DrainOptions) -> None:
        self.job, self.drain, self.options, self.node = job, drain, options, drain.cordon.before
        self.started = time.monotonic()
        self.waiting: list[Eviction] = []
        self.terminating: list[Pod] = []
        self.volumes: dict[str, Backing] = {}
        self.errors: dict[str, str] = {}  # by volume
        self.passed_over: list[str] = []
        self.trouble = ""  # why the last look at the cluster failed
        self.retry_at = 0.0

    def run(self) -> None:
        outcome, why = Outcome.FAILED, "not drained"
        try:
            self._choose_pods()
            self._until(self._pods_are_gone)
            self.volumes, self.retry_at = dict(self.drain.detaching), 0.0
            self._until(self._volumes_are_detached)
        except CancelledError:
            outcome, why = Outcome.CANCELLED, "the drain was cancelled"
        except InspectorError as error:
            why = str(error)
        else:
            if not self.passed_over:
                self.job.report(Result(object_name(self.node), Outcome.DONE, "drained"))
                return
        self._say_what_is_left(outcome, why)

    def _choose_pods(self) -> None:
        """Lists again, as pods may have arrived between the preview and the cordon."""
        now = self.job.writer.get(NODES, self.node.name)
        if now is None or now.metadata.uid != self.node.metadata.uid:
            raise RefusedError("it has been deleted since the preview")
        if not now.spec.unschedulable:
            raise RefusedError("someone has uncordoned it since the preview")
        shown = {each.pod.metadata.uid for each in self.drain.fates if each.fate is DrainDecision.EVICT}
        for each in fates_now(self.job, survey.all_pods_of(self.job, self.node.name), self.options):
            if each.fate is DrainDecision.EVICT and (each.pod.metadata.uid in shown or not each.losses):
                self.waiting.append(Eviction(self.job, each.pod, self.options.grace_period, "drain"))
            elif each.fate is not DrainDecision.SKIP:
                why = f"it was not in the preview, and {each.losses[0] if each.losses else each.reason}"
                self._settle(each.pod, Result(object_name(each.pod), Outcome.REFUSED, why))

    def _until(self, done: Callable[[], bool]) -> None:
        while True:
            self.job.pause(0)
            try:
                if done():
                    return
                self.trouble = ""
            except ClusterError as error:
                self.trouble = f"; the cluster cannot be read: {error}"
            elapsed = time.monotonic() - self.started
            self.job.on_progress(f"{duration(elapsed)}, waiting for {self._counts()}{self.trouble}")
            if self.options.timeout and elapsed >= self.options.timeout:
                raise RefusedError(f"the drain timed out after {duration(self.options.timeout)}{self.trouble}")
            self.job.pause(_POLL_SECONDS)

    def _pods_are_gone(self) -> bool:
        if self.waiting and time.monotonic() >= self.retry_at:
            still = in_parallel(self._try, self.waiting)
            self.waiting = [eviction for eviction, waits in zip(self.waiting, still, strict=True) if waits]
            self.retry_at = time.monotonic() + _RETRY_SECONDS
        pods = list(self.terminating)
        for pod, now in zip(pods, in_parallel(lambda pod: same_pod(self.job, pod), pods), strict=True):
            if now is None:
                self.terminating.remove(pod)
                self.job.report(f"{object_name(pod)} is gone")
        return not self.waiting and not self.terminating

    def _try(self, eviction: Eviction) -> bool:
        if self.job.cancelled.is_set():
            return True
        said, result = eviction.obstacle, eviction.attempt()
        if result is not None:
            self._settle(eviction.pod, result)
        elif eviction.obstacle != said:
            self.job.report(f"{object_name(eviction.pod)} waits: {eviction.obstacle}")
        return result is None

    def _settle(self, pod: Pod, result: Result) -> None:
        self.job.report(result)
        if result.ok:
            self.terminating.append(pod)
        else:
            self.passed_over.append(object_name(pod))

    def _volumes_are_detached(self) -> bool:
        if self.volumes and time.monotonic() >= self.retry_at:
            self._drop_volumes_in_use()
            self.retry_at = time.monotonic() + _RETRY_SECONDS
        if not self.volumes:
            return True
        node = self.job.writer.get(NODES, self.node.name)
        listed = set(listed_volumes(node)) if node else set()
        pending = list(self.volumes.items())
        for (name, backing), attached in zip(pending, in_parallel(self._has_attachment, pending), strict=True):
            if not attached and listed.isdisjoint((backing.volume, backing.in_tree_volume)):
                del self.volumes[name]
                self.job.report(f"volume {name} is detached")
        return not self.volumes

    def _drop_volumes_in_use(self) -> None:
        """A pod that stays, or a new one that ignores the cordon, keeps a volume here for good."""
        staying = [pod for pod in survey.all_pods_of(self.job, self.node.name) if not pod.terminated]
        users = {move.backing.volume: move.pod for move in moves(survey.with_volumes(self.job, staying), staying)}
        for name, backing in list(self.volumes.items()):
            if pod := users.get(backing.volume):
                del self.volumes[name]
                self.job.report(f"volume {name} stays attached, for {object_name(pod)}")

    def _has_attachment(self, volume: tuple[str, Backing]) -> bool:
        name, backing = volume
        if not backing.driver:
            return False
        try:
            attachment = self.job.writer.get(ATTACHMENTS, attachment_name(backing, self.node.name))
        except ClusterError as error:
            if is_forbidden(error):
                return False  # the node's status has to do
            raise
        failure = attachment.status.detach_error if attachment else None
        if failure and self.errors.get(name) != failure.message:
            self.errors[name] = failure.message
            self.job.report(f"volume {name} fails to detach: {failure.message}")
        return attachment is not None

    def _counts(self) -> str:
        parts = (
            (len(self.waiting), "pod", "to be let go by budgets"),
            (len(self.terminating), "pod", "to stop"),
            (len(self.volumes), "volume", "to be detached"),
        )
        return ", ".join(f"{counted(count, noun)} {what}" for count, noun, what in parts if count)

    def _say_what_is_left(self, outcome: Outcome, why: str) -> None:
        for eviction in self.waiting:
            self.job.report(eviction.end(outcome, f"not evicted: {eviction.obstacle or why}"))
        left = [
            *self.passed_over,
            *(object_name(eviction.pod) for eviction in self.waiting),
            *(f"{object_name(pod)} (terminating)" for pod in self.terminating),
            *(f"volume {name} (attached)" for name in self.volumes),
        ]
        rest = f" Left: {some_of(left, 30)}. It stays cordoned; run the drain again to go on." if left else ""
        self.job.report(Result(object_name(self.node), outcome, f"{why}.{rest}"))
