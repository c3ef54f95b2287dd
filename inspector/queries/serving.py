"""A session that stays current on a thread of its own, and answers the questions of other threads."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from inspector.background.threads import spawn
from inspector.model.errors import ClusterError
from inspector.queries.live import LiveLoop
from inspector.queries.past import load_past
from inspector.queries.session import Session

T = TypeVar("T")

# Clients commonly give up on a call after a minute, so a long first load is reported well before that.
LOADING_PATIENCE_SECONDS = 30.0
_GATHER_SECONDS = 0.05


@dataclass
class _Question:
    ask: Callable[[Session], Any]
    answer: "Future[Any]" = field(default_factory=Future)
    asked_at: float = field(default_factory=time.monotonic)


class ServedSession:
    """Owns a session's store. Questions are answered one at a time, each from the store as it is then."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._questions: queue.SimpleQueue[_Question] = queue.SimpleQueue()
        self._loop = LiveLoop(session) if session.follow else None
        self._failure: Exception | None = None
        self._news = threading.Event()  # a change or a question has come
        session.on_arrival = self._news.set
        spawn("served session", self._run)

    def ask(self, question: Callable[[Session], T]) -> "Future[T]":
        """From any thread. The future has the function's result, or what it raised."""
        asked = _Question(question)
        self._questions.put(asked)
        self._news.set()
        return asked.answer

    def _run(self) -> None:
        try:
            if self._loop is None:
                load_past(self._session)
            else:
                self._follow(self._loop)
        except Exception as error:  # from here on, every question is told why the store is no longer kept
            self._failure = error
        while True:
            self._answer(self._questions.get())

    def _follow(self, loop: LiveLoop) -> None:
        loop.start()
        waiting: list[_Question] = []
        was_audited = False
        while True:
            self._news.clear()
            more = loop.step()
            was_audited = was_audited or loop.audited
            is_idle = not more and not waiting
            if is_idle and self._questions.empty():
                is_idle = self._news.wait(1.001 - time.monotonic() % 1)  # the loop ticks each second
            with contextlib.suppress(queue.Empty):  # changes gather meanwhile, but a question does not wait for that
                waiting.append(self._questions.get(block=is_idle, timeout=_GATHER_SECONDS))
            if waiting and was_audited:
                self._answer(waiting.pop(0))
            elif waiting and (reason := self._why_not_loaded(waiting[0])):
                self._refuse(waiting.pop(0), reason)
            elif waiting and not more:
                time.sleep(_GATHER_SECONDS)

    def _why_not_loaded(self, question: _Question) -> Exception | None:
        session = self._session
        if session.first_failure is not None:
            return session.first_failure
        if time.monotonic() - question.asked_at < LOADING_PATIENCE_SECONDS:
            return None
        counts = [f"{len(session.store.all(kind)):,} {kind}" for kind in session.wanted if session.is_loading([kind])]
        so_far = f" ({', '.join(counts)} so far)" if counts else ""
        return ClusterError(f"the cluster is still loading{so_far}. Ask again shortly")

    def _refuse(self, question: _Question, reason: Exception) -> None:
        if question.answer.set_running_or_notify_cancel():
            question.answer.set_exception(reason)

    def _answer(self, question: _Question) -> None:
        if self._failure is not None:
            self._refuse(question, self._failure)
        elif question.answer.set_running_or_notify_cancel():
            try:
                self._catch_up()
                question.answer.set_result(question.ask(self._session))
            except Exception as error:
                question.answer.set_exception(error)

    def _catch_up(self) -> None:
        """Apply what came during the last answer. What is left over makes the coverage say that we are behind."""
        if self._loop is not None:
            self._session.pump(time.monotonic() + _GATHER_SECONDS)
            self._session.tick()
            self._session.auditor.finish(self._session.now())
