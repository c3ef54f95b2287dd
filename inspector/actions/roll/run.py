"""Carrying a roll out, batch by batch, and saying where each node stands if it stops."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from inspector.actions import survey
from inspector.actions.drain_plan import NodeDrain, plan_drain
from inspector.actions.job import CancelledError, Caution, Job, Result
from inspector.actions.journal import Outcome, RollNotes
from inspector.actions.roll.batches import cluster_to_rehearse_on, obstacle_in, rehearse_batch
from inspector.actions.roll.history import ACTION, History, RollStep, entries_here
from inspector.actions.roll.maintenance import Maintenance
from inspector.actions.roll.node_states import describe_node_state
from inspector.actions.roll.options import IfNoRoom, RollOptions
from inspector.actions.roll.progress import RollProgress
from inspector.actions.roll.recovery import Recovery
from inspector.actions.roll.turn import RollContext, Turn
from inspector.actions.roll.waiting import OtherNodes
from inspector.actions.user_command import masked
from inspector.analysis.wording import listed
from inspector.background.threads import in_parallel
from inspector.model.errors import ClusterError, InspectorError, RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.model.refs import ObjectRef


class Roll:
    """One run of a roll: the first, or one that goes on where the journal ends."""

    def __init__(
        self,
        job: Job,
        options: RollOptions,
        history: History,
        uids: Mapping[str, str],
        selector: str,
        cluster: Collection[Node],
    ) -> None:
        self._job, self._options, self._history = job, options, history
        self._uids, self._selector, self._cluster = uids, selector, cluster
        self._errors: dict[str, InspectorError] = {}  # by node

    def run(self, batches: Sequence[Sequence[str]], gone: Iterable[str]) -> None:
        """Raises RefusedError if it stops, and CancelledError if it is cancelled."""
        job = self._job
        self._start()
        job.steps_done = sum(self._history.members[name].finished for name in self._uids)
        progress = RollProgress(job, len(self._uids), len(batches))
        roll = RollContext(job, self._options, self._history, progress, OtherNodes(job, self._cluster))
        try:
            for name in gone:
                self._finish(self._turn(roll, name), "it was deleted or replaced before its turn", Outcome.UNCHANGED)
            for number, names in enumerate(batches, 1):
                progress.hold_while_paused(f"batch {number}")
                left = f", {progress.time_left}" if progress.time_left else ""
                job.report(f"Batch {number} of {len(batches)}: {listed(names, 8)} ({progress.count} done{left})")
                turns = [self._turn(roll, name) for name in names]
                is_new = not any(turn.member.begun for turn in turns)
                self._roll_batch(roll, turns)
                progress.end_batch(typical=is_new)
        except CancelledError:
            self._stop(Outcome.CANCELLED, "cancelled")
            job.report(Caution(f"The roll was cancelled with {progress.count} done. Run it again to go on."))
            raise
        except InspectorError as error:
            self._stop(Outcome.FAILED, str(error))
            stopped = f"the roll stopped with {progress.count} done: {error}. Run it again to go on"
            raise RefusedError(stopped) from None
        else:
            self._end(Outcome.DONE, f"{progress.count} done")

    def _start(self) -> None:
        job, history = self._job, self._history
        if history.entries:
            job.batch = history.entries[0].batch
            now = [each for each in entries_here(job) if each.batch == job.batch and each.step]
            if now != history.entries:
                raise RefusedError("another run has gone on with this roll since the preview")
        ours = set(self._uids.values())
        others = [node.metadata.uid for node in self._cluster if node.metadata.uid not in ours]
        job.user()
        entry = replace(
            job.bare_entry(ACTION, ObjectRef("node", "")),
            step=RollStep.START,
            outcome=Outcome.DONE,
            message=f"{'resumed' if history.entries else 'started'} for {listed(list(self._uids))}",
            command=masked(self._options.command),
            roll=RollNotes(
                nodes=dict(self._uids), selector=self._selector, others=() if history.entries else tuple(others)
            ),
        )
        history.add(job.record(entry))

    def _turn(self, roll: RollContext, name: str) -> Turn:
        return Turn(roll, self._history.members[name])

    def _roll_batch(self, roll: RollContext, turns: list[Turn]) -> None:
        roll.others.excused = {turn.member.uid for turn in turns}
        to_drain, to_await = [], []
        for turn in turns:
            node = turn.read()
            if not turn.member.begun and (node is None or node.metadata.uid != turn.member.uid):
                self._finish(turn, "it was deleted or replaced before its turn", Outcome.UNCHANGED)
            elif Maintenance(turn).is_under_way(node):
                to_await.append(turn)
            else:
                to_drain.append(turn)
        # These come first, as their room may be needed.
        self._each(to_await, lambda turn: self._bring_back(turn, rejoin=True))
        recovery = Recovery(roll, turns)
        if to_drain:
            self._empty(roll, to_drain, recovery)
            roll.progress.hold_while_paused(f"the maintenance of {listed([turn.name for turn in to_drain])}")
            roll.others.check(now=True)
            self._each(to_drain, self._maintain)
        if self._options.if_no_room is IfNoRoom.LEAVE_PENDING:
            recovery.wait(except_unschedulable=False)

    def _empty(self, roll: RollContext, turns: list[Turn], recovery: Recovery) -> None:
        drains = self._check_again(roll, turns)
        censuses = recovery.count([pod for drain in drains.values() for pod in drain.going])
        self._each(turns, lambda turn: turn.begin(drains[turn.name], censuses))
        self._each(turns, lambda turn: turn.drain(drains[turn.name]))
        recovery.wait(except_unschedulable=self._options.if_no_room is IfNoRoom.LEAVE_PENDING)

    def _check_again(self, roll: RollContext, turns: list[Turn]) -> dict[str, NodeDrain]:
        """Plan the batch's drain on the cluster as it is now. Raises RefusedError if it must not be begun."""
        job, names = turns[0].job, [turn.name for turn in turns]
        roll.others.check(now=True)
        overlay = cluster_to_rehearse_on(job, names)
        job, uids = survey.with_at_hand(job, overlay.store), {turn.name: turn.member.uid for turn in turns}
        plan = plan_drain(job, uids, self._options.drain, to_apply=True, rehearsed=False)
        obstacle = plan.refusal or obstacle_in(rehearse_batch(overlay, names, self._options), self._options)
        if any(drain.hangs for drain in plan.drains):
            obstacle = "no kubelet answers there"
        if obstacle:
            raise RefusedError(f"{listed(names)} cannot be drained now: {obstacle}")
        return {drain.node.name: drain for drain in plan.drains}

    def _maintain(self, turn: Turn) -> None:
        node = turn.read()
        if node is not None and node.metadata.uid == turn.member.uid:
            Maintenance(turn).start(node)
        self._bring_back(turn, rejoin=False)

    def _bring_back(self, turn: Turn, *, rejoin: bool) -> None:
        maintenance = Maintenance(turn)
        if rejoin:
            maintenance.rejoin()
        node = maintenance.await_return()
        if node is None:
            self._finish(turn, "it is gone, and no new node has been seen in its place", Outcome.UNCHANGED)
            return
        takes_pods = turn.uncordon(node)
        with turn.step(RollStep.AGENTS) as note:
            note.message = "its DaemonSet pods are Ready"
            if excused := turn.await_agents(node):
                note.message += f", not counting those of {listed(excused)}, which were not Ready before either"
        turn.roll.others.expect_ready(node)
        how = "rolled" if node.metadata.uid == turn.member.uid else f"replaced by {node.name}"
        self._finish(turn, how if takes_pods else f"{how}; it stays cordoned, as that was not the roll's doing")

    def _finish(self, turn: Turn, message: str, outcome: Outcome = Outcome.DONE) -> None:
        turn.record(turn.entry(RollStep.FINISH), outcome=outcome, message=message)
        self._job.steps_done = sum(self._history.members[name].finished for name in self._uids)
        self._job.report(Result(turn.ref, outcome, f"{message} ({turn.roll.progress.count})"))

    def _each(self, turns: Sequence[Turn], work: Callable[[Turn], None]) -> None:
        """Do it for all at once. If it fails for one, the others still finish, so that none is left half done."""

        def attempt(turn: Turn) -> None:
            try:
                work(turn)
            except InspectorError as error:
                self._errors[turn.name] = error

        in_parallel(attempt, turns, at_once=len(turns))
        for name, error in self._errors.items():
            if not isinstance(error, CancelledError):
                raise RefusedError(f"{name}: {error}")
        if self._errors:
            raise CancelledError

    def _stop(self, outcome: Outcome, why: str) -> None:
        job = self._job
        self._end(outcome, why)
        nodes = None
        with suppress(ClusterError):
            nodes = {node.name: node for node in job.writer.get_all(NODES)}
        members = [self._history.members[name] for name in self._uids]
        if done := [each.name for each in members if each.finished]:
            job.report(f"Done: {', '.join(done)}")
        for member in members:
            if member.begun and not member.finished:
                job.report(Result(ObjectRef("node", member.name), outcome, describe_node_state(member, nodes)))
        if untouched := [each.name for each in members if not each.begun]:
            job.report(f"Not begun: {', '.join(untouched)}")

    def _end(self, outcome: Outcome, message: str) -> None:
        job = self._job
        job.conclude(replace(job.bare_entry(ACTION, ObjectRef("node", "")), step=RollStep.END), outcome, message)
