"""The steps that empty a cordoned node: evict its pods, wait for its volumes, and confirm that it is drained.

Each of them stops as soon as the node is uncordoned, deleted or replaced.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field

from inspector.actions import survey
from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_volumes import DrainVolume, unused_volumes
from inspector.actions.evict import Eviction, same_pod
from inspector.actions.job import CancelledError, Job, Result, ref_of
from inspector.actions.journal import Outcome
from inspector.actions.plan import Step
from inspector.analysis.nodes.fencing import listed_volumes
from inspector.analysis.pods.daemon_sets import daemon_set_of, is_foreign_daemon
from inspector.analysis.pods.drain import DrainDecision, PodDecision, decide_pods, describe_loss
from inspector.analysis.volumes.relocation import moves
from inspector.background.threads import in_parallel
from inspector.model.backing import attachment_name
from inspector.model.errors import ClusterError, InspectorError, RefusedError
from inspector.model.kinds import ATTACHMENTS, DAEMON_SETS, NODES, PODS
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, duration, some_of
from inspector.model.workload import PodDisruptionBudget
from inspector.sources.cluster.failures import is_forbidden

# kubectl's intervals
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0
# A list of one node's pods can cost the server seconds.
_RELIST_SECONDS = 30.0


@dataclass(frozen=True)
class DrainStep(Step):
    """A step on one node of a drain or a roll."""

    node: Node
    options: DrainOptions
    _: KW_ONLY
    action: str = "drain"  # for the journal
    guard: Callable[[], None] = field(default=lambda: None)  # called at each poll; it stops the step by raising

    @property
    def target(self) -> ObjectRef:
        return ref_of(self.node)


@dataclass(frozen=True)
class EvictPods(DrainStep):
    """Evicts the node's pods, and waits until they are gone."""

    name = "evict-pods"
    previewed: tuple[PodDecision, ...]  # the evictions that the user has agreed to

    @property
    def writes(self) -> bool:
        return True  # also with no pod in the preview, as one may arrive

    def run(self, job: Job) -> Result | None:
        return _Evicting(job, self).run()


@dataclass(frozen=True)
class AwaitDetach(DrainStep):
    """Waits until the volumes that no pod on the node wants are detached, also those that the preview did not know."""

    name = "await-detach"
    volumes: tuple[DrainVolume, ...]
    unrelated: frozenset[str]  # the unique names of volumes not to wait for

    def run(self, job: Job) -> Result | None:
        return _Detaching(job, self).run()


@dataclass(frozen=True)
class ConfirmDrained(DrainStep):
    """Checks that the node is empty and still cordoned. Nothing else reports it as drained."""

    name = "confirm-drained"

    def run(self, job: Job) -> Result:
        done = "drained"
        if self.options.pod_selector:
            done = f"drained of the pods that match {self.options.pod_selector}"
        return _Confirming(job, self).run() or Result(self.target, Outcome.DONE, done)


def decide_now(
    job: Job, pods: Sequence[Pod], options: DrainOptions, budgets: Collection[PodDisruptionBudget] | None = None
) -> list[PodDecision]:
    """What a drain does with these pods, after checking that their DaemonSets exist."""

    def is_missing(key: str) -> bool:
        try:
            return job.one(DAEMON_SETS, key) is None
        except ClusterError:
            return False  # so its pods are left alone

    owners = sorted({daemon_set_of(pod) for pod in pods} - {""})
    missing = {key for key, gone in zip(owners, in_parallel(is_missing, owners), strict=True) if gone}
    return decide_pods(pods, options.flags(), missing, budgets)


class _NotCordonedError(RefusedError):
    """The node is no longer the cordoned one that the drain is for."""


class _Polling:
    """The loop of a running step: it polls until the work is done, fails, times out or is cancelled."""

    def __init__(self, job: Job, step: DrainStep) -> None:
        self.job, self.node, self.options, self.target = job, step.node, step.options, step.target
        self.action, self.guard = step.action, step.guard

    def poll(self) -> bool:
        """Do what can be done now, and say whether that was all. A ClusterError is tried again."""
        raise NotImplementedError

    def waiting_for(self) -> str:
        return ""

    def give_up(self, outcome: Outcome, why: str) -> list[str]:
        """End the work that is under way, and name what is left on the node."""
        return []

    def run(self) -> Result | None:
        try:
            self._poll_until_done()
        except CancelledError:
            return self._stopped(Outcome.CANCELLED, "the drain was cancelled", cordoned=True)
        except InspectorError as error:
            return self._stopped(Outcome.FAILED, str(error), cordoned=not isinstance(error, _NotCordonedError))
        return None

    def cordoned_node(self) -> Node:
        """The node as of now. Raises if the drain must stop."""
        now = self.job.writer.get(NODES, self.node.name)
        if now is None:
            raise _NotCordonedError("the drain stopped, as the node has been deleted")
        if now.metadata.uid != self.node.metadata.uid:
            raise _NotCordonedError("the drain stopped, as the node has been deleted and created again")
        if not now.spec.unschedulable:
            raise _NotCordonedError("the drain stopped, as someone has uncordoned the node")
        return now

    def _poll_until_done(self) -> None:
        self.job.seconds_spent_on(self.target)
        while True:
            self.job.stop_if_cancelled()
            trouble = ""
            try:
                self.guard()
                if self.poll():
                    return
            except ClusterError as error:
                if is_forbidden(error):
                    raise RefusedError(f"the drain cannot be followed to its end: {error}") from None
                trouble = f"; the cluster cannot be read: {error}"
            elapsed = self.job.seconds_spent_on(self.target)
            self.job.on_progress(f"{duration(elapsed)}, waiting for {self.waiting_for() or 'the server'}{trouble}")
            if self.options.timeout and elapsed >= self.options.timeout:
                raise RefusedError(f"the drain timed out after {duration(self.options.timeout)}{trouble}")
            self.job.wait(_POLL_SECONDS)

    def _stopped(self, outcome: Outcome, why: str, *, cordoned: bool) -> Result:
        sentences = [f"{why}."]
        if left := self.give_up(outcome, why):
            sentences.append(f"Left: {some_of(left, 30)}.")
        if cordoned and self.action == "drain":
            sentences.append("It stays cordoned; run the drain again to go on.")
        return Result(self.target, outcome, " ".join(sentences))


class _Evicting(_Polling):
    def __init__(self, job: Job, step: EvictPods) -> None:
        super().__init__(job, step)
        self.accepted = {each.pod.metadata.uid: set(each.losses) for each in step.previewed}
        self.listed = False
        self.waiting: list[Eviction] = []
        self.terminating: list[Pod] = []
        self.passed_over: list[ObjectRef] = []
        self.retry_at = 0.0

    def poll(self) -> bool:
        self.cordoned_node()
        if not self.listed:
            self._choose_pods()
        if self.waiting and time.monotonic() >= self.retry_at:
            in_parallel(self._try, list(self.waiting))
            self.retry_at = time.monotonic() + _RETRY_SECONDS
        pods = list(self.terminating)
        for pod, now in zip(pods, in_parallel(lambda pod: same_pod(self.job, pod), pods), strict=True):
            if now is None:
                self.terminating.remove(pod)
                self.job.report(f"{ref_of(pod)} is gone")
        if self.waiting or self.terminating:
            return False
        if self.passed_over:
            raise RefusedError("not drained")
        return True

    def waiting_for(self) -> str:
        parts = []
        if self.waiting:
            parts.append(f"{counted(len(self.waiting), 'pod')} held by disruption budgets")
        if self.terminating:
            parts.append(f"{counted(len(self.terminating), 'pod')} to stop")
        return ", ".join(parts)

    def give_up(self, outcome: Outcome, why: str) -> list[str]:
        for eviction in self.waiting:
            self.job.report(eviction.end(outcome, f"not evicted: {eviction.obstacle or why}"))
        return [
            *map(str, self.passed_over),
            *(str(ref_of(eviction.pod)) for eviction in self.waiting),
            *(f"{ref_of(pod)} (terminating)" for pod in self.terminating),
        ]

    def _choose_pods(self) -> None:
        """List the pods again, as some may have arrived or changed between the preview and the cordon."""
        for each in decide_now(self.job, survey.all_pods_of(self.job, self.node.name), self.options):
            accepted = self.accepted.get(each.pod.metadata.uid, set())
            unseen = [describe_loss(loss, each.pod) for loss in each.losses if loss not in accepted]
            if each.decision is DrainDecision.EVICT and not unseen:
                self.waiting.append(Eviction(self.job, each.pod, self.options.grace_period, self.action))
            elif each.must_go:
                what = unseen[0] if unseen else f"it needs {' '.join(each.needs)}"
                self.passed_over.append(each.ref)
                self.job.report(Result(each.ref, Outcome.REFUSED, f"the preview did not show that {what}"))
        self.listed = True

    def _try(self, eviction: Eviction) -> None:
        self.cordoned_node()
        if self.job.cancelled.is_set():
            return
        said, result = eviction.obstacle, eviction.attempt()
        if result is None:
            if eviction.obstacle != said:
                self.job.report(f"{ref_of(eviction.pod)} waits: {eviction.obstacle}")
            return
        self.waiting.remove(eviction)
        self.job.report(result)
        if result.ok:
            self.terminating.append(eviction.pod)
        else:
            self.passed_over.append(result.object)


class _Detaching(_Polling):
    def __init__(self, job: Job, step: AwaitDetach) -> None:
        super().__init__(job, step)
        self.volumes = {each.backing.volume: each for each in step.volumes}
        self.settled = set(step.unrelated)
        self.errors: dict[str, str] = {}  # the last that was told, by unique name
        self.relist_at = 0.0

    def poll(self) -> bool:
        node = self.cordoned_node()
        if (self.volumes or node.status.volumes_attached) and time.monotonic() >= self.relist_at:
            self._hold_against_pods(node)
            self.relist_at = time.monotonic() + _RELIST_SECONDS
        listed, pending = set(listed_volumes(node)), list(self.volumes.values())
        for volume, attached in zip(pending, in_parallel(self._has_attachment, pending), strict=True):
            if not attached and listed.isdisjoint((volume.backing.volume, volume.backing.in_tree_volume)):
                self._settle(volume, "is detached")
        return not self.volumes

    def waiting_for(self) -> str:
        return f"{counted(len(self.volumes), 'volume')} to be detached" if self.volumes else ""

    def give_up(self, outcome: Outcome, why: str) -> list[str]:
        return [f"volume {each.ref.key} (attached)" for each in self.volumes.values()]

    def _hold_against_pods(self, node: Node) -> None:
        """Stop waiting for the volumes that a pod on the node keeps, and start waiting for any that none wants."""
        staying = [pod for pod in survey.all_pods_of(self.job, node.name) if not pod.terminated]
        store = survey.with_volumes(self.job, staying)
        for move in moves(store, staying):
            if volume := self.volumes.get(move.backing.volume):
                self._settle(volume, f"stays attached, for {ref_of(move.pod)}")
        survey.fill(store, PODS, staying)
        survey.fill(store, NODES, [node])
        known = self.settled | self.volumes.keys() | {each.backing.in_tree_volume for each in self.volumes.values()}
        for volume in unused_volumes(store, node.name):
            if volume.backing.volume not in known:
                self.volumes[volume.backing.volume] = volume

    def _settle(self, volume: DrainVolume, how: str) -> None:
        del self.volumes[volume.backing.volume]
        self.job.report(f"volume {volume.ref.key} {how}")

    def _has_attachment(self, volume: DrainVolume) -> bool:
        if not volume.backing.driver:
            return False
        try:
            attachment = self.job.writer.get(ATTACHMENTS, attachment_name(volume.backing, self.node.name))
        except ClusterError as error:
            if is_forbidden(error):
                return False  # the node's status has to do
            raise
        failure = attachment.status.detach_error if attachment else None
        if failure and self.errors.get(volume.backing.volume) != failure.message:
            self.errors[volume.backing.volume] = failure.message
            self.job.report(f"volume {volume.ref.key} fails to detach: {failure.message}")
        return attachment is not None


class _Confirming(_Polling):
    def __init__(self, job: Job, step: ConfirmDrained) -> None:
        super().__init__(job, step)
        self.arrived: list[ObjectRef] = []

    def poll(self) -> bool:
        decisions = decide_now(self.job, survey.all_pods_of(self.job, self.node.name), self.options)
        running = [each for each in decisions if each.must_go and not each.pod.finished]
        self.arrived = [each.ref for each in running if not is_foreign_daemon(each.pod)]
        self.cordoned_node()  # after the list, so that no pod can have been scheduled there since
        if self.arrived:
            # Evicting them too might never end: their replacements may ignore the cordon as they did.
            raise RefusedError(f"not drained: {counted(len(self.arrived), 'pod')} arrived during the drain")
        for each in running:
            self.job.report(f"{each.ref} stays: its DaemonSet has started it on the node again")
        return True

    def give_up(self, outcome: Outcome, why: str) -> list[str]:
        return [str(ref) for ref in self.arrived]
