"""A drained node's maintenance: the user's command, run at most once, and the wait for the node to come back."""

import threading
from collections.abc import Iterable

from inspector.actions.job import CancelledError, Caution
from inspector.actions.journal import Entry, Outcome, RollNotes
from inspector.actions.roll.command import DetachedCommand
from inspector.actions.roll.history import RollStep
from inspector.actions.roll.locks import folder_of_rolls
from inspector.actions.roll.turn import Turn
from inspector.actions.roll.waiting import TimedOutError, wait_until_nothing
from inspector.actions.user_command import UserCommand, masked, outcome_of
from inspector.analysis.nodes.maintenance import Until, shows_maintenance
from inspector.analysis.nodes.status import is_control_plane
from inspector.model.errors import RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.model.selectors import parse_selector, selects

_AWAITED = {Until.REBOOT: "it to reboot", Until.REPLACED: "it to be replaced", Until.READY: "it to be Ready"}
_COMMAND_POLL_SECONDS = 0.2
# So that two nodes of a batch do not take the same new node for their replacement.
_CLAIMING = threading.Lock()


class Maintenance:
    """One node's maintenance, as far as the journal and the cluster show it."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._member, self._job = turn, turn.member, turn.job
        self._until = turn.roll.options.until
        # The demo reboots its nodes by itself.
        self._line = "" if self._job.writer.simulate_maintenance else turn.roll.options.command

    def is_under_way(self, node: Node | None) -> bool:
        """Whether an earlier run got so far that the node must only be waited for, not drained or maintained again."""
        entry = self._member.last(RollStep.MAINTAIN)
        if node is None or node.metadata.uid != self._member.uid:
            return True
        if entry is None:
            return False
        if entry.outcome is Outcome.INTENT and entry.command:
            return not self._command(entry).never_ran
        if self._until is Until.READY:
            return entry.outcome is Outcome.DONE
        if shows_maintenance(node, self._member.uid, entry.boot_id, self._until):
            return True
        if node.ready:
            return node.spec.unschedulable and self._is_handed_over()
        # A command that failed may have lost its connection to a node that reboots, so that gets one wait.
        return entry.outcome is Outcome.DONE or not self._was_awaited_in_vain()

    def start(self, node: Node) -> None:
        """Run the command to its end, unless it has succeeded before. Without one, say that the node is free."""
        turn = self._turn
        if self._is_handed_over():
            return
        if self._line:
            turn.confirm_empty(node)
            self._run(UserCommand(self._line, node))
            return
        # Whoever maintains it may have acted as soon as it was cordoned.
        checked = self._member.first(RollStep.CHECK)
        entry = turn.entry(RollStep.MAINTAIN, boot_id=checked.boot_id if checked else "")
        turn.record(entry, outcome=Outcome.DONE, message="it is left to someone else to maintain")
        if simulate := self._job.writer.simulate_maintenance:
            simulate(node.name, self._until is Until.REPLACED)
            turn.say("the demo maintains it, and runs no command")
        elif self._until is not Until.READY:
            turn.say(f"it is yours to {'reboot or replace' if self._until is Until.REBOOT else 'replace'} now")

    def rejoin(self) -> None:
        """Follow the command that an earlier run left behind, if there is one."""
        entry = self._member.last(RollStep.MAINTAIN)
        if entry is not None and entry.outcome is Outcome.INTENT and entry.command:
            self._turn.say("the command was started by an earlier run, and is not run again")
            self._follow(entry, self._command(entry))

    def await_return(self) -> Node | None:
        """The node once it is back and Ready, or the one that took its place. None if it is gone for good."""
        turn, found = self._turn, list[Node]()
        maintained = self._member.last(RollStep.MAINTAIN)

        def missing() -> str:
            node = self._job.writer.get(NODES, turn.name) or self._successor()
            if node is None:
                return "a new node in its place"
            found[:] = [node]
            if not shows_maintenance(node, self._member.uid, maintained.boot_id if maintained else "", self._until):
                if node.ready and not node.spec.unschedulable:
                    raise RefusedError("someone has uncordoned it before it was maintained")
                return _AWAITED[self._until] if node.ready else "it to come back"
            return "" if node.ready else f"{'it' if node.name == turn.name else node.name} to be Ready"

        given_up = maintained is None or self._was_awaited_in_vain()
        if given_up and turn.read() is None and self._successor() is None:
            return None
        with turn.step(RollStep.RETURN) as note:
            try:
                wait_until_nothing(self._job, missing, turn.timeout)
            except TimedOutError as error:
                self._give_up_on_lost_command()
                raise RefusedError(f"it did not come back: {error}") from None
            node = found[0]
            if node.metadata.uid != self._member.uid:
                note.message, note.roll = f"replaced by {node.name}", RollNotes(successor=node.metadata.uid)
            else:
                rebooted = maintained and shows_maintenance(node, self._member.uid, maintained.boot_id, Until.REBOOT)
                note.message = "rebooted" if rebooted else "Ready"
        self._give_up_on_lost_command()
        turn.say(note.message)
        return node

    def _is_handed_over(self) -> bool:
        """Whether this very command has succeeded, or the node was left to someone else and none is given now."""
        entry = self._member.last(RollStep.MAINTAIN)
        return entry is not None and entry.outcome is Outcome.DONE and masked(self._line) in ("", entry.command)

    def _was_awaited_in_vain(self) -> bool:
        """Whether the wait for its return has failed since the last command."""
        entries = [each for each in self._member.entries if each.step in (RollStep.MAINTAIN, RollStep.RETURN)]
        return bool(entries) and entries[-1].step == RollStep.RETURN and entries[-1].outcome is Outcome.FAILED

    def _run(self, command: UserCommand) -> None:
        turn = self._turn
        self._job.stop_if_cancelled()
        self._job.refuse_if(self._job.read_only())
        assert command.node is not None
        boot_id = command.node.status.node_info.boot_id
        entry = turn.entry(RollStep.MAINTAIN, command=masked(command.line), boot_id=boot_id)
        detached = self._command(entry)
        try:
            detached.prepare()
            turn.record(entry)
            detached.start(self._job, command)
        except (OSError, ValueError, RefusedError) as error:
            message = f"the command could not be started: {error}"
            turn.record(entry, outcome=Outcome.FAILED, message=message)
            detached.remove()
            raise RefusedError(message) from None
        turn.say("running the command")
        self._follow(entry, detached)

    def _follow(self, entry: Entry, command: DetachedCommand) -> None:
        turn = self._turn

        def missing() -> str:
            running = command.running
            for line in command.new_lines():
                self._job.report(f"{turn.name} | {line}")
            return "the command to end" if running else ""

        try:
            wait_until_nothing(self._job, missing, turn.timeout, every=_COMMAND_POLL_SECONDS)
        except TimedOutError as error:
            raise RefusedError(f"{error}. It was left running, and writes to {command.output}") from None
        except CancelledError:
            command.stop()
            stopped = (Outcome.CANCELLED, "the command was stopped")
            self._conclude(entry, command, *(outcome_of(0) if command.status == 0 else stopped))
            raise
        if command.status is not None:
            outcome, message = outcome_of(command.status)
            self._conclude(entry, command, outcome, message)
            if outcome is not Outcome.DONE:
                raise RefusedError(message)
        elif self._until is Until.READY:
            self._give_up_on_lost_command()
            raise RefusedError("the command was killed, and how far it got is not known. The next run repeats it")
        else:
            self._job.report(Caution(f"{turn.name}: the command was killed, so only the node can show if it worked"))

    def _give_up_on_lost_command(self) -> None:
        """Close the entry of a command that left no exit status. Until then, no run repeats it."""
        entry = self._member.last(RollStep.MAINTAIN)
        if entry is not None and entry.outcome is Outcome.INTENT:
            self._conclude(entry, self._command(entry), Outcome.UNKNOWN, "the command was killed")

    def _conclude(self, entry: Entry, command: DetachedCommand, outcome: Outcome, message: str) -> None:
        self._turn.record(entry, outcome=outcome, message=message)
        command.remove()

    def _command(self, entry: Entry) -> DetachedCommand:
        assert self._job.journal.path is not None
        return DetachedCommand(folder_of_rolls(self._job.journal.path) / entry.id)

    def _successor(self) -> Node | None:
        """The new node that stands for this one, which has been deleted. Once found, it is no other's."""
        nodes = self._job.writer.get_all(NODES)
        with _CLAIMING:
            if claimed := next((each for each in nodes if each.metadata.uid == self._member.successor), None):
                return claimed
            node = next(iter(self._like_it(each for each in nodes if each.ready)), None)
            if node is not None:
                entry = self._turn.entry(RollStep.SUCCESSOR, roll=RollNotes(successor=node.metadata.uid))
                self._turn.record(entry, outcome=Outcome.DONE, message=f"{node.name} has joined in its place")
            return node

    def _like_it(self, nodes: Iterable[Node]) -> list[Node]:
        """Those that joined during the roll and are nobody's yet: of its pool, or else chosen by the selector."""
        history, was = self._turn.roll.history, self._member.notes(RollStep.CHECK)[0]
        members = history.members
        taken = history.others.union(*((each.uid, each.successor) for each in members.values()))
        selector = parse_selector(history.selector) if history.selector and not was.pool else None
        return [
            node
            for node in nodes
            if node.metadata.uid not in taken
            and node.name not in members
            and (node.pool, is_control_plane(node)) == (was.pool, was.control_plane)
            and (selector is None or selects(selector, node.metadata.labels))
        ]
