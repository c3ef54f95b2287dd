"""What every source offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from inspector.model.changes import Change
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.kinds import AnyKind
from inspector.model.logs import LogRequest, LogStream

Emit = Callable[[Change], None]
RawObject = dict[str, Any]


@dataclass(frozen=True)
class Origin:
    """Where the data is from, for the header and for snapshots. What is not known is empty."""

    type: Literal["cluster", "file", "recording", "demo"]
    name: str  # the context, or the file's name
    server: str = ""
    version: str = ""
    user: str = ""


class Source(ABC):
    """Reads on daemon threads of its own, and hands changes to `emit`, which blocks while the queue is full."""

    origin: Origin  # replaced as more is learnt

    @property
    def first_failure(self) -> InspectorError | None:
        """Why nothing was ever read, if the server cannot be reached or does not accept us."""
        return None

    @property
    def playback(self) -> str:
        """For the header of a recording, such as "paused"."""
        return ""

    @abstractmethod
    def start(self, emit: Emit) -> None:
        """Never blocks. No kind is sent until it is wanted."""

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

    @abstractmethod
    def fetch(self, kind: AnyKind, key: str) -> RawObject | None:
        """One whole object with its apiVersion and kind, or None if it does not exist. May block."""

    @abstractmethod
    def fetch_all(self, kind: AnyKind, node: str | None = None) -> Iterator[RawObject]:
        """Whole objects, streamed; with `node`, for a kind that is `by_node`, only that node's. May block."""

    def logs(self, request: LogRequest) -> LogStream:
        """Never blocks: the request is sent when the stream is read."""
        raise UnavailableError(f"a {self.origin.type} holds no logs")

    def confirm_absent(self, kind: AnyKind, key: str) -> None:  # noqa: B027
        """Answer with Removed or Put. Needed only of a source whose coverage is `cached`. Never blocks."""

    @abstractmethod
    def stop(self) -> None:
        """Never blocks."""
