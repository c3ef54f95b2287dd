"""One node's way through a roll. Each step works from the journal and the cluster, so any run can take it next."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import msgspec

from inspector.actions import survey
from inspector.actions.drain_plan import NodeDrain, emptying_steps
from inspector.actions.drain_steps import ConfirmDrained, DrainStep
from inspector.actions.intents import UNCORDONING
from inspector.actions.job import CancelledError, Job, Result
from inspector.actions.journal import Entry, Outcome, RollNotes
from inspector.actions.nodes import try_change
from inspector.actions.ownership import OwnChangeGuard
from inspector.actions.patching import PatchNode
from inspector.actions.roll.history import ACTION, History, Member, RollStep, cordons_of_rolls, entries_here
from inspector.actions.roll.options import RollOptions
from inspector.actions.roll.progress import RollProgress
from inspector.actions.roll.waiting import OtherNodes, wait_until_nothing
from inspector.analysis.nodes.maintenance import daemon_sets_not_ready, passing_taints
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.nodes.taint_meanings import startup_meaning
from inspector.analysis.pods.replacements import Census
from inspector.analysis.wording import listed
from inspector.model.errors import ClusterError, InspectorError, RefusedError
from inspector.model.kinds import DAEMON_SETS, NODES
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.model.workload import DaemonSet
from inspector.sources.cluster.failures import is_forbidden


@dataclass(frozen=True)
class RollContext:
    """What all the nodes of one run share."""

    job: Job
    options: RollOptions
    history: History
    progress: RollProgress
    others: OtherNodes


@dataclass
class StepResult:
    """The outcome that a step is going to journal."""

    message: str = ""
    roll: RollNotes | None = None
    outcome: Outcome = Outcome.DONE


class Turn:
    """The steps for one node, except its maintenance. Each raises an InspectorError if the roll must stop."""

    def __init__(self, roll: RollContext, member: Member) -> None:
        self.roll, self.member, self.name = roll, member, member.name
        self.ref = ObjectRef("node", member.name)
        self.timeout = roll.options.drain.timeout
        self.job = roll.job.part(lambda text: roll.progress.show(f"{text} ({self.name})"), self._pass_on)

    def read(self) -> Node | None:
        """The Node that has its name now, which may be another. It waits for a server that is away."""
        found: list[Node | None] = []

        def ask() -> str:
            found.append(self.job.writer.get(NODES, self.name))
            return ""

        wait_until_nothing(self.job, ask, self.timeout)
        return found[-1]

    def say(self, text: str) -> None:
        self.job.report(f"{self.name}: {text}")

    def entry(self, step: RollStep, **fields: object) -> Entry:
        return msgspec.structs.replace(self.job.bare_entry(ACTION, self.ref), uid=self.member.uid, step=step, **fields)

    def record(self, entry: Entry, **changes: object) -> Entry:
        """Write an entry, or its outcome. Unlike other actions, a roll stops if that fails: it would lose its place."""
        entry = msgspec.structs.replace(entry, time=self.job.time(), **changes)
        self.roll.history.add(self.job.record(entry))
        return entry

    @contextmanager
    def step(self, step: RollStep, **fields: object) -> Iterator[StepResult]:
        """Journal a step's intent, and then its outcome."""
        self.job.stop_if_cancelled()
        entry, note = self.record(self.entry(step, **fields)), StepResult()
        try:
            yield note
        except InspectorError as error:
            outcome = Outcome.CANCELLED if isinstance(error, CancelledError) else Outcome.FAILED
            with suppress(RefusedError):
                self.record(entry, outcome=outcome, message=str(error))
            raise
        self.record(entry, outcome=note.outcome, message=note.message, roll=note.roll or entry.roll)

    def begin(self, drain: NodeDrain, censuses: Sequence[Census]) -> None:
        """Note how things stand before anything is touched, and cordon the node."""
        node = drain.node
        notes = RollNotes(
            pool=node.pool,
            control_plane=is_control_plane(node),
            ready_pods={str(each.workload): each.ready for each in censuses},
            daemon_sets_not_ready=tuple(sorted(self._daemon_sets_not_ready(node, self._daemon_sets()))),
            startup_taints=tuple(taint.key for taint in node.spec.taints if startup_meaning(taint)),
        )
        with self.step(RollStep.CHECK, boot_id=node.status.node_info.boot_id, roll=notes) as note:
            note.message = "its batch was rehearsed again, and can go"
        self._require(PatchNode(drain.cordon, ACTION, roll_step=RollStep.CORDON).run(self.job))
        self.say("cordoned" if drain.cordon.edits else "already cordoned")

    def drain(self, drain: NodeDrain) -> None:
        with self.step(RollStep.DRAIN) as note:
            for step in emptying_steps(drain, self.roll.options.drain):
                assert isinstance(step, DrainStep)
                result = replace(step, action=ACTION, guard=self.roll.others.check).run(self.job)
                self._require(result)
                note.message = result.message if result else ""
        self.say(note.message)

    def confirm_empty(self, node: Node) -> None:
        """Time has passed since the drain, and someone may have uncordoned the node."""
        job = self.job.part(self.job.on_progress, lambda _: None)
        self._require(ConfirmDrained(node, self.roll.options.drain, action=ACTION).run(job))

    def uncordon(self, node: Node) -> bool:
        """Take the roll's own cordon off the node, and leave anyone else's. True if it now takes pods."""
        if not node.spec.unschedulable:
            return True
        cordon = cordons_of_rolls(entries_here(self.job)).get(node.metadata.uid)
        if cordon is None:
            return False
        guard = OwnChangeGuard(cordon, frozenset([cordon.field_manager]))
        try:
            guard.check(self.job, node)
        except RefusedError:
            return False
        change = replace(try_change(self.job, UNCORDONING, node, ask_server=False), guards=(guard,))
        self._require(PatchNode(change, ACTION, roll_step=RollStep.UNCORDON).run(self.job))
        self.say("uncordoned")
        return True

    def await_agents(self, node: Node) -> tuple[str, ...]:
        """Wait until the node is fit for pods. What was amiss before does not count; returns those DaemonSets."""
        before = self.member.notes(RollStep.CHECK)[0]

        def missing() -> str:
            now = self.job.writer.get(NODES, node.name)
            if now is None or now.metadata.uid != node.metadata.uid:
                raise RefusedError(f"{node.name} was deleted after it had come back")
            if not now.ready:
                return "it to be Ready again"
            not_ready = self._daemon_sets_not_ready(now, self._daemon_sets())
            if waiting := sorted(not_ready.difference(before.daemon_sets_not_ready)):
                return f"the DaemonSet pods of {listed(waiting)}"
            taints = [taint for taint in passing_taints(now) if taint.key not in before.startup_taints]
            return f"the taint {taints[0].key} to go" if taints else ""

        wait_until_nothing(self.job, missing, self.timeout)
        return before.daemon_sets_not_ready

    def _daemon_sets(self) -> list[DaemonSet]:
        try:
            return self.job.writer.get_all(DAEMON_SETS)
        except ClusterError as error:
            if is_forbidden(error):
                return []  # the pods that are on the node have to do
            raise

    def _daemon_sets_not_ready(self, node: Node, daemon_sets: list[DaemonSet]) -> set[str]:
        return daemon_sets_not_ready(node, daemon_sets, survey.all_pods_of(self.job, node.name))

    def _require(self, result: Result | None) -> None:
        if result is not None and not result.ok:
            self.job.stop_if_cancelled()
            raise RefusedError(result.message.removesuffix("."))

    def _pass_on(self, news: Result | str) -> None:
        """That a pod was evicted goes without saying, as the next news is that it is gone."""
        if isinstance(news, str) or not news.ok:
            self.roll.job.on_message(news)
