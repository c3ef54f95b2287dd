"""How far a roll has come, as the journal tells it. A roll's entries share one `batch`, also across runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from inspector.actions.edits import CORDON
from inspector.actions.job import Job
from inspector.actions.journal import Entry, Outcome, RollNotes

ACTION = "roll"


class RollStep(StrEnum):
    """The journal's names for the steps of a roll, in their order."""

    START = "start"  # of each run
    CHECK = "check"
    CORDON = "cordon"
    DRAIN = "drain"
    REPLACEMENTS = "replacements"
    MAINTAIN = "maintain"
    SUCCESSOR = "successor"
    RETURN = "return"
    UNCORDON = "uncordon"
    AGENTS = "daemonsets"
    FINISH = "finish"
    END = "end"  # of each run


@dataclass
class Member:
    """One node of a roll, with the entries about it."""

    name: str
    uid: str
    entries: list[Entry] = field(default_factory=list)

    def first(self, step: RollStep) -> Entry | None:
        return next((each for each in self.entries if each.step == step), None)

    def last(self, step: RollStep) -> Entry | None:
        return next((each for each in reversed(self.entries) if each.step == step), None)

    def notes(self, step: RollStep) -> list[RollNotes]:
        return [each.roll for each in self.entries if each.step == step and each.roll]

    def is_among(self, nodes: Mapping[str, str]) -> bool:
        """Whether these names and UIDs mean it. A finished node's name may since have gone to another machine."""
        if self.name not in nodes:
            return False
        return not self.finished or nodes[self.name] in (self.uid, self.successor, "")

    @property
    def begun(self) -> bool:
        return bool(self.entries)

    @property
    def finished(self) -> bool:
        last = self.last(RollStep.FINISH)
        return last is not None and last.outcome in (Outcome.DONE, Outcome.UNCHANGED)

    @property
    def successor(self) -> str:
        """The UID of the Node that has taken its place, if one has."""
        return next((each.roll.successor for each in reversed(self.entries) if each.roll and each.roll.successor), "")


class History:
    """One roll's entries, by node."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries: list[Entry] = []
        self.members: dict[str, Member] = {}
        self.selector = self.command = ""
        self.others: frozenset[str] = frozenset()
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Take in a new entry, or the outcome of an earlier one."""
        if entry.step == RollStep.START and entry.roll:
            self.others = self.others or frozenset(entry.roll.others)
            self.selector, self.command = self.selector or entry.roll.selector, entry.command
            for name, uid in entry.roll.nodes.items():
                self.members.setdefault(name, Member(name, uid))
        elif entry.ref.kind == "node" and (member := self.members.get(entry.ref.name)):
            member.entries = [*(each for each in member.entries if each.id != entry.id), entry]
        self.entries.append(entry)

    @property
    def finished(self) -> bool:
        return all(member.finished for member in self.members.values())

    @property
    def last_active(self) -> float:
        """When its last entry was written. 0 if that cannot be told."""
        return self.entries[-1].at or 0.0


def entries_here(job: Job) -> list[Entry]:
    """The journal's entries for the job's cluster. Raises RefusedError if some are of a newer release."""
    return [entry for entry in job.journal.entries(strict=True) if entry.server == job.writer.place.server]


def unfinished_roll(entries: Sequence[Entry], nodes: Mapping[str, str], selector: str) -> History:
    """The latest unfinished roll of this selector or of any of these nodes, or else an empty History.

    `nodes` maps names to UIDs, which are empty for those that no longer exist. Nothing is left of a roll whose
    remaining nodes a later one has taken on.
    """
    rolls: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.action == ACTION and entry.step:
            rolls[entry.batch] = rolls.pop(entry.batch, [])  # so that the last to be active is last
            rolls[entry.batch].append(entry)
    taken_on: set[str] = set()
    for history in map(History, reversed(rolls.values())):
        members = history.members.values()
        is_left = any(not each.finished and each.name not in taken_on for each in members)
        if is_left and ((selector and selector == history.selector) or any(each.is_among(nodes) for each in members)):
            return history
        taken_on.update(history.members)
    return History()


def cordons_of_rolls(entries: Iterable[Entry]) -> dict[str, Entry]:
    """The entries by which a roll cordoned a node that has not been uncordoned since, by the node's UID."""
    found: dict[str, Entry] = {}
    for entry in entries:
        for edit in entry.edits:
            if edit.slot != CORDON:
                continue
            if edit.after and entry.may_have_changed and entry.action == ACTION:
                found[entry.uid] = entry
            elif entry.outcome is Outcome.DONE:
                found.pop(entry.uid, None)
    return found
