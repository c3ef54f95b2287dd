"""Giving the terminal back: to a credential plugin for a while, and to the shell when a signal ends us."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from textual.app import App


def exit_on_signals(app: App[None]) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
                # Behind what the app is doing, as widgets that are being added fail once it is ending.
                loop.add_signal_handler(number, app.call_later, app.exit, None, 128 + number)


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
