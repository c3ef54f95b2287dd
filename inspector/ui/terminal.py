"""Giving the terminal back: to a credential plugin for a while, and to the shell when a signal ends us."""

import asyncio
import contextlib
import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from textual.app import App


def exit_on_signals(app: App[None]) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
                # Behind what the app is doing, as widgets that are being added fail once it is ending.
                loop.add_signal_handler(number, app.call_later, app.exit, None, 128 + number)


class _TerminalOutput(io.FileIO):
    """The terminal as a file that raises SIGHUP, and no error, once the terminal has gone."""

    _gone = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            if not self._gone:
                self._gone = True
                os.kill(os.getpid(), signal.SIGHUP)
            return len(data)


def exit_when_the_terminal_goes() -> None:
    """Call it before the app starts. Textual's writer dies of a failed write, and then the app blocks for ever."""
    if sys.platform != "win32":
        output = io.BufferedWriter(_TerminalOutput(sys.stderr.fileno(), "w", closefd=False))
        text = io.TextIOWrapper(output, sys.stderr.encoding, sys.stderr.errors, line_buffering=True)
        sys.__stderr__ = text  # type: ignore[misc]  # this is where Textual paints


@contextlib.contextmanager
def lent(app: App[None], loop: asyncio.AbstractEventLoop, interrupt: Callable[[], None]) -> Iterator[None]:
    """Entered on another thread. The app stands still meanwhile, and Ctrl-C calls `interrupt`."""
    ready, done = threading.Event(), threading.Event()

    def hold() -> None:
        with contextlib.suppress(NotImplementedError):
            loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, lambda *_: interrupt())
        try:
            with app.suspend():
                ready.set()
                done.wait()
        finally:
            ready.set()
            # Only after the loop has read a Ctrl-C that came meanwhile, which would otherwise end the app now.
            loop.call_later(0, exit_on_signals, app)
            app.refresh(layout=True)

    loop.call_soon_threadsafe(hold)
    ready.wait()
    try:
        yield
    finally:
        done.set()
