"""The loop in which a roll waits, and its watch over the nodes that are not its concern."""

import threading
import time
from collections.abc import Callable, Iterable

from inspector.actions.job import Job
from inspector.analysis.nodes.maintenance import gone_down
from inspector.analysis.wording import agree, listed
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.model.units import duration
from inspector.sources.cluster.failures import is_forbidden

_POLL_SECONDS = 1.0
_WATCH_SECONDS = 3.0


class TimedOutError(RefusedError):
    """A wait has lasted longer than --timeout."""


def wait_until_nothing(job: Job, missing: Callable[[], str], timeout: float, *, every: float = _POLL_SECONDS) -> None:
    """Poll until `missing` names nothing. A timeout of 0 is none.

    It outlasts a server that is away, as the node that reboots may be the one that serves the API.
    """
    began, what = time.monotonic(), "the server"
    while True:
        job.stop_if_cancelled()
        asked, trouble = time.monotonic(), ""
        try:
            what = missing()
        except ClusterError as error:
            if is_forbidden(error):
                raise
            trouble = f"; the cluster cannot be read: {error}"
        if not what:
            return
        now = time.monotonic()
        if timeout and now - began >= timeout:
            raise TimedOutError(f"waited {duration(timeout)} in vain for {what}{trouble}")
        job.on_progress(f"{duration(now - began)}, waiting for {what}{trouble}")
        job.wait(every if trouble else max(every, 2 * (now - asked)))


class OtherNodes:
    """Stops a roll when a node goes down that it has not taken down. Safe to use from any thread."""

    def __init__(self, job: Job, nodes: Iterable[Node]) -> None:
        self._job = job
        self._ready = {node.metadata.uid for node in nodes if node.ready}
        self._down: list[str] = []
        self._due = 0.0
        self._lock = threading.Lock()
        self.excused: set[str] = set()  # the UIDs of the batch in hand

    def check(self, *, now: bool = False) -> None:
        """Raises RefusedError if one is down. Unless `now`, it reads the nodes only as often as is cheap."""
        with self._lock:
            asked = time.monotonic()
            if now or asked >= self._due:
                nodes = self._job.writer.get_all(NODES)
                self._due = time.monotonic() + max(_WATCH_SECONDS, 20 * (time.monotonic() - asked))
                self._down = gone_down(nodes, self._ready - self.excused)
                self._ready.update(node.metadata.uid for node in nodes if node.ready)
            if down := self._down:
                raise RefusedError(f"{listed(down, 5)} {agree(len(down), 'has', 'have')} gone down during the roll")

    def expect_ready(self, node: Node) -> None:
        """Watch a node that has come back."""
        with self._lock:
            self._ready.add(node.metadata.uid)
