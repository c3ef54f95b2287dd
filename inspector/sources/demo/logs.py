"""The demo's logs: each line is a function of the container and the time."""

import threading
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime

from inspector.model.errors import ClusterError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import ContainerLog, LogRequest
from inspector.sources.demo.world import World, micro_stamp

_BACKLOG = 200
_MESSAGES = (
    'level=info msg="request served" status=200 duration={n}ms',
    'level=info msg="request served" status=200 duration={n}ms cache=hit',
    'level=info msg="health check passed"',
    'level=info msg="flushed {n} records"',
    'level=debug msg="connection pool" idle={n}',
    'level=info msg="request served" status=204 duration={n}ms',
    'level=warn msg="slow upstream, trying again" waited={n}ms',
)
_KUBELET = (
    'kubelet[1187]: "SyncLoop (PLEG): event for pod" type="ContainerStarted"',
    'kubelet[1187]: "Observed pod startup duration" podStartE2EDuration="{n}ms"',
    'kubelet[1187]: "SyncLoop (probe)" probe="readiness" status="ready"',
)
_LAST_WORDS = 'level=fatal msg="cannot go on, exiting"'


class DemoLog:
    """A made-up container log."""

    def __init__(self, world: World, request: LogRequest, now: Callable[[], float]) -> None:
        self._world, self._request, self._now = world, request, now
        self._aborted = threading.Event()

    def abort(self) -> None:
        self._aborted.set()

    def __iter__(self) -> Iterator[bytes]:
        request = self._request
        if request.node in self._world.dead:
            raise ClusterError(f"the kubelet of {request.node} does not answer")
        if isinstance(request, ContainerLog):
            yield from self._container(request)
        else:
            now = int(self._now())
            yield _lines(request.node, _KUBELET, now - _BACKLOG, now)

    def _container(self, request: ContainerLog) -> Iterator[bytes]:
        key = f"{request.namespace}/{request.pod}"
        pod = self._world.cluster.struct(PODS, key)
        if pod is None:
            raise UnavailableError(f'pods "{request.pod}" not found')
        statuses = pod.status.container_statuses + pod.status.init_container_statuses
        status = next((each for each in statuses if each.name == request.container), None)
        restarted = status is not None and status.restart_count > 0
        if request.previous and not restarted:
            raise ClusterError(f'previous terminated container "{request.container}" not found')
        if status is None or (status.state.waiting and not restarted):
            raise ClusterError(f'container "{request.container}" is waiting to start')
        name, sent = f"{key}/{request.container}", int(self._now())
        start = int(datetime.fromisoformat(request.since).timestamp()) if request.since else sent - _BACKLOG
        if request.previous or not status.state.running:
            last_words = f"{micro_stamp(sent)[:-1]}000Z {_LAST_WORDS}\n".encode()
            yield b"" if request.since else _lines(name, _MESSAGES, start, sent) + last_words
            return
        yield _lines(name, _MESSAGES, start, sent)
        while request.follow and not self._aborted.wait(0.5) and self._world.cluster.struct(PODS, key):
            start, sent = sent, int(self._now())
            yield _lines(name, _MESSAGES, start, sent)


def _lines(name: str, messages: tuple[str, ...], start: int, end: int) -> bytes:
    lines = []
    for second in range(start, end):
        chance = zlib.crc32(f"{second}{name}".encode()) >> 4
        if chance % 3 == 0:
            text = messages[chance // 3 % len(messages)].format(n=chance % 487)
            lines.append(f"{micro_stamp(second + chance % 997 / 1000)[:-1]}000Z {text}\n")
    return "".join(lines).encode()
