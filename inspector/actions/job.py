"""One run of one action, from its plan to its results. It lives on worker threads, and never sees the live store."""

import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from inspector.actions.edits import Edit
from inspector.actions.journal import FORMAT_VERSION, Entry, Journal, Outcome
from inspector.actions.plan import Result
from inspector.analysis.nodes.fencing import LifeSigns
from inspector.model.commands import Commands
from inspector.model.errors import RefusedError
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import KubeObject
from inspector.model.node import Node
from inspector.model.units import rfc3339
from inspector.sources.writer import T, Writer


class CancelledError(RefusedError):
    def __init__(self) -> None:
        super().__init__("cancelled")


@dataclass
class Job:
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
    results: list[Result] = field(default_factory=list)
    _batch: str = field(default_factory=lambda: uuid.uuid4().hex)
    _user: str | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def succeeded(self) -> bool:
        return all(result.ok for result in self.results)

    def refuse_if(self, reason: str) -> None:
        if reason:
            raise RefusedError(reason)

    def pause(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise CancelledError

    def every(self, kind: Kind[T]) -> list[T]:
        return list(self.at_hand[kind].values()) if kind in self.at_hand else self.writer.get_all(kind)

    def one(self, kind: Kind[T], key: str) -> T | None:
        return self.at_hand.get(kind, {}).get(key) or self.writer.get(kind, key)

    def kubectl(self, *words: str) -> str:
        return Commands(self.writer.place.flags).kubectl(*words)

    def user(self) -> str:
        with self._lock:
            if self._user is None:
                self._user = self.writer.identity()
            return self._user

    def intend(self, action: str, target: KubeObject, edits: tuple[Edit, ...] = (), undoes: str = "") -> Entry:
        """Raises RefusedError if the journal cannot be written."""
        place = self.writer.place
        entry = Entry(
            version=FORMAT_VERSION,
            id=uuid.uuid4().hex,
            batch=self._batch,
            time=rfc3339(self.writer.now()) or "",
            context=place.context,
            server=place.server,
            user=self.user(),
            action=action,
            object=object_name(target),
            uid=target.metadata.uid,
            outcome=Outcome.INTENT,
            edits=edits,
            boot_id=target.status.node_info.boot_id if isinstance(target, Node) else "",
            undoes=undoes,
        )
        self.journal.append(entry)
        return entry

    def conclude(self, entry: Entry, outcome: Outcome, message: str) -> Result:
        try:
            self.journal.append(replace(entry, time=rfc3339(self.writer.now()) or "", outcome=outcome, message=message))
        except RefusedError as error:
            message = f"{message} (but {error})"
        return Result(entry.object, outcome, message)

    def report(self, news: Result | str) -> None:
        with self._lock:
            if isinstance(news, Result):
                self.results.append(news)
            self.on_message(news)


def object_name(target: KubeObject) -> str:
    return f"{type(target).__name__.lower()}/{target.key}"
