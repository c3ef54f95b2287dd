"""What one action works with: the cluster, the journal, and where its news goes. It never sees the live store."""

import dataclasses
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from inspector.actions.edits import Edit
from inspector.actions.journal import FORMAT_VERSION, Entry, Journal, Outcome
from inspector.analysis.nodes.fencing import LifeSigns
from inspector.model.errors import RefusedError
from inspector.model.kinds import AnyKind, Kind
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import rfc3339
from inspector.sources.writer import T, Writer


class CancelledError(RefusedError):
    """The user has cancelled the action."""

    def __init__(self) -> None:
        super().__init__("cancelled")


class Caution(str):
    """News that fails nothing, but that the user should not miss."""

    __slots__ = ()


@dataclass(frozen=True)
class Result:
    """What became of one object."""

    object: ObjectRef
    outcome: Outcome
    message: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome in (Outcome.DONE, Outcome.UNCHANGED)


@dataclass
class Job:
    """The means and the results of one action. It is used on worker threads."""

    writer: Writer
    journal: Journal
    read_only: Callable[[], str]  # the reason, which a reloaded configuration can bring at any time
    # Copies of the kinds that the app holds live. They inform a preview; what is written never rests on them.
    at_hand: Mapping[AnyKind, Mapping[str, Any]] = field(default_factory=dict)
    # For silent nodes: what the app saw, and for how many seconds it has watched that stand still.
    watched: Mapping[str, tuple[LifeSigns, float]] = field(default_factory=dict)
    on_progress: Callable[[str], None] = lambda _: None  # each replaces the one before
    on_message: Callable[[Result | str], None] = lambda _: None
    cancelled: threading.Event = field(default_factory=threading.Event)
    paused: threading.Event = field(default_factory=threading.Event)  # for a plan that `can_pause`
    results: list[Result] = field(default_factory=list)
    steps_done: int = 0
    journaled: bool = False  # the journal has an entry of this job
    batch: str = field(default_factory=lambda: uuid.uuid4().hex)  # of its entries in the journal
    _user: str | None = None
    _began: dict[ObjectRef, float] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def succeeded(self) -> bool:
        return all(result.ok for result in self.results)

    def refuse_if(self, reason: str) -> None:
        if reason:
            raise RefusedError(reason)

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def wait(self, seconds: float) -> None:
        """Wait, or raise CancelledError as soon as the user cancels."""
        if self.cancelled.wait(seconds):
            raise CancelledError

    def seconds_spent_on(self, target: ObjectRef) -> float:
        """The time since this was first asked about the object, so that its steps share one timeout."""
        return time.monotonic() - self._began.setdefault(target, time.monotonic())

    def part(self, on_progress: Callable[[str], None], on_message: Callable[[Result | str], None]) -> "Job":
        """A job for one part of this one, with its own news, results and timeouts. It reads nothing from the app."""
        return dataclasses.replace(
            self, on_progress=on_progress, on_message=on_message, results=[], at_hand={}, _began={}
        )

    def every(self, kind: Kind[T]) -> list[T]:
        """All objects of a kind, for a preview."""
        if kind in self.at_hand:
            return list(self.at_hand[kind].values())
        return self.writer.get_all(kind)

    def one(self, kind: Kind[T], key: str) -> T | None:
        """One object, for a preview. Only the server can say that it is absent."""
        return self.at_hand.get(kind, {}).get(key) or self.writer.get(kind, key)

    def user(self) -> str:
        """Who the server takes us for. It is asked once, and from then on `bare_entry` names the user too."""
        with self._lock:
            if self._user is None:
                self._user = self.writer.identity()
            return self._user

    def entry(self, action: str, target: Node | Pod, edits: tuple[Edit, ...] = (), undoes: str = "") -> Entry:
        """The journal's entry for a change to this object. It is not written yet."""
        self.user()
        entry = replace(self.bare_entry(action, ref_of(target), undoes), uid=target.metadata.uid, edits=edits)
        if isinstance(target, Pod):
            return entry
        return replace(entry, boot_id=target.status.node_info.boot_id, field_manager=self.journal.field_manager)

    def bare_entry(self, action: str, target: ObjectRef, undoes: str = "") -> Entry:
        """The entry for an object that was not read. It asks nothing of the server, which may be down."""
        place = self.writer.place
        return Entry(
            version=FORMAT_VERSION,
            id=uuid.uuid4().hex,
            batch=self.batch,
            time=self.time(),
            context=place.context,
            server=place.server,
            user=self._user or "",
            action=action,
            object=str(target),
            uid="",
            outcome=Outcome.INTENT,
            undoes=undoes,
        )

    def record(self, entry: Entry) -> Entry:
        """Write an entry. Raises RefusedError if the journal cannot be written."""
        self.journal.append(entry)
        self.journaled = True
        return entry

    def conclude(self, entry: Entry, outcome: Outcome, message: str) -> Result:
        """Write an entry's outcome. The change is made by now, so a journal that fails only adds to the message."""
        try:
            self.record(replace(entry, time=self.time(), outcome=outcome, message=message))
        except RefusedError as error:
            message = f"{message} (but {error})"
        return Result(entry.ref, outcome, message)

    def report(self, news: Result | str) -> None:
        with self._lock:
            if isinstance(news, Result):
                self.results.append(news)
            self.on_message(news)

    def time(self) -> str:
        """Now, as the journal writes it."""
        return rfc3339(self.writer.now()) or ""


def ref_of(target: Node | Pod) -> ObjectRef:
    return ObjectRef("node" if isinstance(target, Node) else "pod", target.key)
