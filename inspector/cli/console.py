"""Results go to standard output; progress and messages to standard error."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType

from inspector.kube.scrub import scrub
from inspector.model.kinds import AnyKind
from inspector.model.text import visible, visible_lines
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.session import Session


def show(text: str) -> None:
    """The text must already be safe to print."""
    sys.stdout.write(text)
    sys.stdout.flush()


def say(message: str) -> None:
    print(visible_lines(scrub(message)), file=sys.stderr)


def on_ending_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    """Handle Ctrl-C, a kill and a closed terminal. A signal that is ignored, as under nohup, stays so."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handler)


class Progress:
    """One line that rewrites itself, on a terminal only, once the wait is long enough to notice."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 1.0
        self._shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def update(self, text: str) -> None:
        if time.monotonic() >= self._due and sys.stderr.isatty():
            self._due, self._shown = time.monotonic() + 0.2, True
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 2
            print(f"\r\x1b[K{visible(text)[:width]}", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def opened(options: Options, *, follow: bool = False, writes: bool = False, signs_in: bool = True) -> Iterator[Session]:
    """A session for one command, with credentials in hand if it `signs_in`. Its notices are printed when it ends."""
    session = open_session(options, follow=follow, writes=writes)
    session.on_loading = partial(_show_loading, session, Progress())
    try:
        if signs_in and session.connection is not None:
            session.connection.authenticate()
        yield session
    finally:
        session.close()
        say_notices(session)


def say_notices(session: Session) -> None:
    while session.notices:
        say(session.notices.popleft())


def _show_loading(session: Session, progress: Progress, waiting: list[AnyKind]) -> None:
    if waiting:
        progress.update("Loading " + ", ".join(f"{len(session.store.all(kind)):,} {kind}" for kind in waiting))
    else:
        progress.clear()
        say_notices(session)
