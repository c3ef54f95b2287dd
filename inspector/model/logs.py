"""What log is asked for, and how it arrives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class ContainerLog:
    """Each line begins with its time and a space."""

    node: str
    namespace: str
    pod: str
    container: str
    previous: bool = False
    follow: bool = True
    tail: int = 1000
    since: str = ""  # a line's time, in place of `tail`


@dataclass(frozen=True, slots=True)
class NodeLog:
    node: str
    query: str = "kubelet"  # a service, or a file under /var/log
    tail: int = 1000


LogRequest = ContainerLog | NodeLog


class LogStream(Protocol):
    def __iter__(self) -> Iterator[bytes]:
        """Blocks, and may raise InspectorError. Pieces need not end with a line."""

    def abort(self) -> None:
        """From any thread."""
