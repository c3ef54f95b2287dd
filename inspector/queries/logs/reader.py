"""Reads log streams, each on a daemon thread, into an inbox that the screen empties."""

import itertools
import logging
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from inspector.background.threads import spawn
from inspector.model.errors import InspectorError, UnavailableError
from inspector.model.logs import ContainerLog, LogRequest, LogStream
from inspector.queries.logs.ring import LINE_BYTES, RING_LINES, LogLine
from inspector.sources.base import Source

log = logging.getLogger(__name__)

CUT = "… (cut)"
_RETRY_SECONDS = (1, 2, 5, 10, 20)
_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ?", re.ASCII)
# A container that writes faster than this is read more slowly, so that its reader leaves time for the keys.
_BATCH, _BATCH_PAUSE = 250, 0.002


def tag_of(request: LogRequest) -> str:
    if isinstance(request, ContainerLog):
        return f"{request.node} {request.namespace}/{request.pod} {request.container}"
    return f"{request.node} {request.query}"


class LogReader:
    """Reads several logs at once.

    A followed stream that ends, as when its container restarts, is asked for again from its last line.
    """

    def __init__(self, source: Source, requests: Sequence[LogRequest], *, merged: bool) -> None:
        self.requests: list[LogRequest] = []
        self.problems: dict[str, str] = {}  # by tag
        self.answered: set[str] = set()
        self.open: dict[str, LogStream] = {}
        self._source, self._merged = source, merged
        self._inbox: deque[LogLine] = deque(maxlen=RING_LINES)
        self._arrived = 0
        self._numbers = itertools.count()
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._ends: dict[LogRequest, threading.Event] = {}
        self.add(requests)

    def add(self, requests: Iterable[LogRequest]) -> None:
        for request in requests:
            self.requests.append(request)
            ended = self._ends[request] = threading.Event()
            spawn("log", partial(self._read, request, ended))

    def drop(self, request: LogRequest) -> None:
        """Its lines stay. The same container may be added again at once, as for a StatefulSet's next pod."""
        tag = tag_of(request)
        self.requests.remove(request)
        with self._lock:
            self._ends.pop(request).set()
            self.problems.pop(tag, None)
            stream = self.open.pop(tag, None)
        if stream is not None:
            stream.abort()

    def take(self) -> tuple[list[LogLine], int]:
        """What has arrived, and how many lines were dropped because nobody took them."""
        with self._lock:
            lines, arrived = list(self._inbox), self._arrived
            self._inbox.clear()
            self._arrived = 0
        return lines, arrived - len(lines)

    def stop(self) -> None:
        for request in list(self.requests):
            self.drop(request)

    def _read(self, request: LogRequest, ended: threading.Event) -> None:
        tag, place, idle = tag_of(request), _Place(), 0
        again = isinstance(request, ContainerLog) and request.follow
        while True:
            before, problem = place.time, ""
            try:
                resumed = replace(request, since=place.time) if isinstance(request, ContainerLog) else request
                self._read_once(resumed, place, ended)
            except InspectorError as error:
                problem, again = str(error), again and not isinstance(error, UnavailableError)
            except Exception as error:  # a bug of ours must not look like a quiet container
                log.exception("reading the log of %s", tag)
                problem, again = f"internal error: {type(error).__name__}", False
            with self._lock:
                if ended.is_set():
                    return  # the tag may be another stream's by now
                self.open.pop(tag, None)
                if problem:
                    self.problems[tag] = problem
                else:
                    self.problems.pop(tag, None)
                self.answered.add(tag)
            idle = 0 if place.time != before else min(idle + 1, len(_RETRY_SECONDS) - 1)
            if not again or ended.wait(_RETRY_SECONDS[idle]):
                return

    def _read_once(self, request: LogRequest, place: "_Place", ended: threading.Event) -> None:
        tag, stamped = tag_of(request), isinstance(request, ContainerLog)
        stream = self._source.logs(request)
        with self._lock:
            if ended.is_set():
                return
            self.open[tag] = stream
        place.resume()
        for texts in split_lines(stream):
            self.problems.pop(tag, None)
            for start in range(0, len(texts), _BATCH):
                with self._turn:
                    self._deliver(texts[start : start + _BATCH], tag, place if stamped else None)
                    if len(texts) > _BATCH and ended.wait(_BATCH_PAUSE):
                        return
            self.answered.add(tag)

    def _deliver(self, texts: list[str], tag: str, place: "_Place | None") -> None:
        lines, merged = [], self._merged
        for whole in texts:
            time, text = _unstamp(whole) if place else ("", whole)
            if place is None or place.is_new(time, text):
                order = (time or (place.time if place else "")) if merged else ""
                lines.append(LogLine(order, next(self._numbers), time, tag if merged else "", text))
        with self._lock:
            self._inbox.extend(lines)
            self._arrived += len(lines)


class _Place:
    """How far a stream was read. The server resumes at a whole second, so some lines come twice."""

    def __init__(self) -> None:
        self.time = ""
        self._at_time = 0  # lines that carry this very time
        self._to_skip: int | None = None
        self._remark = ""

    def resume(self) -> None:
        self._to_skip = self._at_time if self.time else None

    def is_new(self, time: str, text: str) -> bool:
        if not time:  # the kubelet's own remark, which each new try would repeat
            repeated, self._remark = text == self._remark, text
            return not repeated
        if self._to_skip is not None:
            if time < self.time:
                return False
            if time == self.time and self._to_skip:
                self._to_skip -= 1
                return False
            self._to_skip = None
        if time > self.time:
            self.time, self._at_time = time, 1
        elif time == self.time:
            self._at_time += 1
        return True


def split_lines(pieces: Iterable[bytes]) -> Iterator[list[str]]:
    """The lines that each piece completes. However long a line is, only its start is ever held."""
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        rest = rest[: LINE_BYTES + 1]
        yield [_decode(line) for line in lines]
    if rest:
        yield [_decode(rest)]


def _decode(line: bytes) -> str:
    text = line[:LINE_BYTES].decode(errors="replace").removesuffix("\r")
    return text + CUT if len(line) > LINE_BYTES else text


def _unstamp(line: str) -> tuple[str, str]:
    """The time in UTC with nine decimals, so that times compare as text, and the rest."""
    match = _STAMP.match(line)
    if match is None:
        return "", line
    seconds, fraction, zone = match.groups("")
    if zone != "Z":
        try:
            seconds = datetime.fromisoformat(seconds + zone).astimezone(UTC).isoformat()[:19]
        except (ValueError, OverflowError):
            return "", line
    return f"{seconds}.{fraction:0<9}Z", line[match.end() :]
