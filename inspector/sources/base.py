"""What every source offers, so that no caller has to ask which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from inspector.files.format import SnapshotHeader
from inspector.model.changes import Change
from inspector.model.coverage import COMPLETE, Coverage
from inspector.model.damage import FileDamage
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.kinds import AnyKind
from inspector.model.logs import LogRequest, LogStream
from inspector.model.meta import KubeObject
from inspector.sources.writer import BudgetRule, Writer

Emit = Callable[[Change], None]
# An object with all its fields, as parsed JSON. The store's structs keep only the fields in use.
RawObject = dict[str, Any]
Playback = Literal["playing", "paused", "seeking", "ended"]


@dataclass(frozen=True)
class Origin:
    """Where the data is from, for the header and for snapshots. What is not known is empty."""

    noun: str  # what messages call the source: cluster, file, recording or demo
    name: str  # the context, or the file's name
    server: str = ""
    version: str = ""
    user: str = ""


@dataclass(frozen=True)
class Listed:
    """How much of a kind a list held, and the resource version at which it was read."""

    coverage: Coverage
    resource_version: str = ""


class Replay(Protocol):
    """The controls of a source that plays a span of time. Times are epoch seconds."""

    @property
    def playback(self) -> Playback: ...

    @property
    def span(self) -> tuple[float, float]:
        """The first and the last moment."""

    @property
    def target(self) -> float:
        """Where the replay is, or is on its way to."""

    def seek(self, moment: float, *, play: bool | None = None) -> None: ...

    def pause(self, paused: bool) -> None: ...

    def next_change(self, *, back: bool = False) -> float | None: ...

    def copy(self) -> "Source":
        """Another source of the same recording and with the same target, for another session to take `changes` from."""

    def changes(self, kinds: Iterable[AnyKind], since: float, until: float) -> Iterator[tuple[float, Change | None]]:
        """Each change with its moment, on the caller's thread and without waiting, in place of `Source.want`.

        They begin with a snapshot at or before `since`. None marks that a snapshot is complete.
        """


class Source(ABC):
    """Where objects come from. It reads on daemon threads of its own, and hands changes to `emit`."""

    origin: Origin  # replaced as more is learnt
    # The data was saved earlier, so it is never live, has no logs and takes no writes.
    stored = False

    @property
    def cluster_name(self) -> str:
        """What to call the cluster: its context, or the name of a file that does not tell."""
        header = self.snapshot_header
        return (header and header.cluster.name) or self.origin.name

    @property
    def first_failure(self) -> InspectorError | None:
        """Why nothing was ever read, if the server cannot be reached or does not accept us."""
        return None

    @property
    def replay(self) -> Replay | None:
        """The controls, if this source can be played."""
        return None

    @property
    def notices(self) -> Sequence[str]:
        """What was skipped or assumed when the source was opened. `start` also emits these."""
        return ()

    @property
    def damage(self) -> Sequence[FileDamage]:
        """The files of which a part could not be read. Anything at all may have been in that part."""
        return ()

    @property
    def snapshot_header(self) -> SnapshotHeader | None:
        """The header of the snapshot that was opened, if it is one of ours."""
        return None

    @property
    def extras(self) -> Sequence[RawObject]:
        """Documents of ours that were saved beside the objects, such as a timeline."""
        return ()

    @property
    def redacted(self) -> bool:
        """Whether every object had its secrets removed when it was saved."""
        return False

    @abstractmethod
    def start(self, emit: Emit) -> None:
        """Begin to send changes to `emit`, which blocks while the queue is full. No kind is sent until it is wanted."""

    @abstractmethod
    def want(self, kind: AnyKind, node: str | None = None) -> None:
        """Load a kind and keep it current. Never blocks, never calls `emit` itself, and may be repeated.

        Every kind that is wanted gets a Health in the end. With `node`, for a kind that is `by_node`, only that
        node's objects are needed, in place of those of the node that was wanted before; a source may give all.
        For kubelet reports, NO_NODE says that none is shown any more.
        """

    @abstractmethod
    def now(self) -> float:
        """The server's clock, or the time of capture, in epoch seconds."""

    def identify(self) -> Origin:
        """The origin, with all that the source can tell of it. May block."""
        return self.origin

    def stated_coverage(self, kind: AnyKind) -> Coverage:
        """How much of a kind the source has, as far as it knows without asking a server."""
        return COMPLETE

    @abstractmethod
    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        """One raw object with its apiVersion and kind, or None if it does not exist. May block."""

    @abstractmethod
    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        """Raw objects, streamed; with `node`, for a kind that is `by_node`, only that node's. May block."""

    def list_raw(self, kind: AnyKind, on_end: Callable[[Listed], None]) -> Iterator[RawObject]:
        """All the raw objects of a kind that can be had, for a snapshot. `on_end` is told how many that was."""
        coverage = self.stated_coverage(kind)
        if coverage.has_data:
            yield from self.fetch_all(kind)
        on_end(Listed(coverage))

    def follow_raw(self, kinds: Iterable[AnyKind], emit: Emit) -> None:
        """Send every change of these kinds until `stop`, for a recording. `raw_of` gives each object's fields."""
        self.start(emit)
        for kind in kinds:
            self.want(kind)

    def raw_of(self, kind: AnyKind, found: KubeObject) -> RawObject | None:
        """All the fields of an object that `follow_raw` sent."""
        return self.fetch(kind, found.key)

    def writer(self, budget_rule: BudgetRule) -> Writer | None:
        """What actions read from and write to. A source that stands in for a server evicts by `budget_rule`."""
        return None

    def logs(self, request: LogRequest) -> LogStream:
        """A container's or the node's log. Never blocks: the request is sent when the stream is read."""
        raise UnavailableError(f"a {self.origin.noun} holds no logs")

    def confirm(self, kind: AnyKind, keys: Collection[str]) -> None:  # noqa: B027
        """Read these consistently, and answer with Removed or a confirmed Put. Never blocks.

        It is needed only of a source whose coverage is `cached`.
        """

    @abstractmethod
    def stop(self) -> None:
        """End the readers. Never blocks."""
