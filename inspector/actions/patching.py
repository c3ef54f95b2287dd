"""Patching one node without losing anyone's update, and finding out what happened when a reply is lost."""

import random
import time
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from inspector.actions.edits import Edit, differences, hold, merge_patch
from inspector.actions.intents import NodePatchIntent
from inspector.actions.job import CancelledError, Job, Result, ref_of
from inspector.actions.journal import Outcome
from inspector.actions.plan import Step
from inspector.kube.errors import ApiError
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.model.refs import ObjectRef

PATIENCE_SECONDS = 60.0  # as kubeadm's PatchNode
RESENDS = 2
_READS_AFTER_LOSS = 5


class Guard(Protocol):
    """A condition that is checked again as the last thing before each request."""

    def check(self, job: Job, node: Node) -> None:
        """Raises RefusedError if the patch must not be sent."""


@dataclass(frozen=True)
class NodeChange:
    """One node's change, as the preview shows it."""

    intent: NodePatchIntent
    before: Node
    edits: tuple[Edit, ...]
    after: Node  # as the dry run returned it
    undoes: str = ""  # a journal entry's id
    guards: tuple[Guard, ...] = ()

    @property
    def ref(self) -> ObjectRef:
        return ref_of(self.before)


@dataclass(frozen=True)
class PatchNode(Step):
    """Makes a change to a node, and writes it to the journal even if the node was already so."""

    name = "patch-node"
    parallel = True
    change: NodeChange
    action: str  # for the journal
    reports_unchanged: bool = True
    roll_step: str = ""  # for the journal

    @property
    def target(self) -> ObjectRef:
        return self.change.ref

    @property
    def writes(self) -> bool:
        return bool(self.change.edits)

    def run(self, job: Job) -> Result | None:
        change = self.change
        if job.cancelled.is_set():
            return Result(self.target, Outcome.CANCELLED, "not started")
        entry = replace(job.entry(self.action, change.before, change.edits, change.undoes), step=self.roll_step)
        if change.edits:
            try:
                job.record(entry)
            except RefusedError as error:
                return Result(self.target, Outcome.REFUSED, str(error))
        patching = _Patching(job, change)
        outcome, message = patching.run()
        result = job.conclude(replace(entry, edits=patching.edits), outcome, message)
        return result if self.reports_unchanged or outcome is not Outcome.UNCHANGED else None


class _OutdatedError(RefusedError):
    """The node now needs a change that the preview did not show."""


def is_busy(error: ClusterError) -> bool:
    """Whether nothing was written, and trying again is likely to work."""
    return isinstance(error, ApiError) and error.status in (409, 429)


def back_off(job: Job, attempt: int, error: ClusterError) -> None:
    asked = (error.retry_after or 0) if isinstance(error, ApiError) else 0
    job.wait(min(asked, 10) + random.uniform(0, min(0.5, 0.02 * 2 ** min(attempt, 5))))


class _Patching:
    def __init__(self, job: Job, change: NodeChange) -> None:
        self.job, self.change = job, change
        self.edits = change.edits
        self.lost: list[ClusterError] = []  # of the requests that may have been carried out

    def run(self) -> tuple[Outcome, str]:
        try:
            return self._persist()
        except (RefusedError, ClusterError) as error:
            if self.lost:
                return Outcome.UNKNOWN, f"no reply came ({self.lost[-1]}), and then: {error}. Check the node."
            if isinstance(error, _OutdatedError):
                return Outcome.OUTDATED, str(error)
            if isinstance(error, CancelledError):
                return Outcome.CANCELLED, str(error)
            return Outcome.REFUSED if isinstance(error, RefusedError) else Outcome.FAILED, str(error)

    def _persist(self) -> tuple[Outcome, str]:
        give_up, attempt = time.monotonic() + PATIENCE_SECONDS, 0
        while True:
            node = self._read()
            if self.lost and hold(self.edits, node):
                return Outcome.DONE, f"{self._summary()} (the reply was lost; the node shows the change)"
            if len(self.lost) > RESENDS:
                # Only the API server's own answer rules out a request that is still on its way.
                last = self.lost[-1]
                outcome = Outcome.FAILED if isinstance(last, ApiError) and last.status == 500 else Outcome.UNKNOWN
                return outcome, f"{last}; the node does not show the change"
            edits = self._still_wanted(node)
            if not edits:
                return Outcome.UNCHANGED, "it is already so"
            self.edits = edits
            for guard in self.change.guards:
                guard.check(self.job, node)
            self.job.stop_if_cancelled()
            try:
                patched = self.job.writer.patch_node(
                    node.name, merge_patch(node, edits), self.job.journal.field_manager
                )
            except ClusterError as error:
                if error.outcome_unknown:
                    self.lost.append(error)  # sending again is safe: of two with one resource version, one fails
                    continue
                if not is_busy(error) or time.monotonic() > give_up:
                    raise
                attempt += 1
                back_off(self.job, attempt, error)
                continue
            self.edits = differences(node, patched)
            if not self.edits:
                return Outcome.FAILED, "the server accepted the patch and changed nothing, as a webhook can make it"
            return Outcome.DONE, self._summary()

    def _read(self) -> Node:
        before = self.change.before
        for tries_left in reversed(range(_READS_AFTER_LOSS if self.lost else 2)):
            try:
                node = self.job.writer.get(NODES, before.name)
                break
            except ClusterError:
                if not tries_left:
                    raise
                self.job.wait(0.5)
        if node is None:
            raise RefusedError("it has been deleted since the preview")
        if node.metadata.uid != before.metadata.uid:
            raise RefusedError("it has been deleted and created again since the preview")
        return node

    def _still_wanted(self, node: Node) -> tuple[Edit, ...]:
        """The edits that are left. Others may have done some, but none may be new since the preview."""
        try:
            edits = self.change.intent.edits(node)
        except RefusedError as error:
            if self.change.edits and hold(self.change.edits, node):
                return ()
            raise _OutdatedError(f"it has changed since the preview: {error}") from None
        if unseen := [each for each in edits if each not in self.change.edits]:
            raise _OutdatedError(f"it has changed since the preview, and this would now mean {unseen[0]}")
        return edits

    def _summary(self) -> str:
        return "; ".join(map(str, self.edits))
