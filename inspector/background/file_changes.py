"""Notices when files change: the one use of watchfiles."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from inspector.background.threads import spawn

log = logging.getLogger(__name__)

_QUIET_MS = 150  # ends a burst of changes; it is also the longest wait for the thread to stop
_TICK_SECONDS = 1.0
_TICKS_BEFORE_RETRY = 5
_EXIT_WAIT_SECONDS = 0.5

Stamp = tuple[int, int, int]


def stamp(file: str) -> Stamp | None:
    """Changes when a file is written, replaced or removed, or when a symlink on the way to it is swapped."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def watch_paths(
    name: str,
    paths: Callable[[], Iterable[str]],
    check: Callable[[], object],
    stop: threading.Event,
    *,
    recheck_seconds: float,
    recursive: bool = False,
) -> None:
    """Until `stop` is set, call `check` on a daemon thread whenever one of these files or folders may have changed.

    It is also called every `recheck_seconds`, for what raises no event, such as a change on a network mount.
    """

    def run() -> None:
        stop.wait(_TICK_SECONDS)  # importing watchfiles would compete with the first paint
        while not stop.is_set():
            folders, due = _folders(paths()), 0.0  # something may have changed before the watch began
            for changed in _changes(folders, stop, recursive):
                if changed or time.monotonic() >= due:
                    check()
                    due = time.monotonic() + recheck_seconds
                # A watch ends with its folder, even if another takes the name.
                if stop.is_set() or not changed.isdisjoint(folders) or _folders(paths()) != folders:
                    break

    def end() -> None:
        stop.set()
        thread.join(_EXIT_WAIT_SECONDS)

    thread = spawn(name, run)
    atexit.register(end)  # watchfiles 1.0 aborts the process if the interpreter ends while it waits in native code


def _folders(paths: Iterable[str]) -> set[str]:
    """A file's folder stands in for it, as a watch on a file is lost when a rename replaces it."""
    found = set()
    for path in paths:
        if os.path.isdir(path):
            found.add(os.path.realpath(path))
        elif os.path.isfile(path):
            found |= {os.path.realpath(os.path.dirname(path)), os.path.dirname(os.path.realpath(path))}
    return found


def _changes(folders: set[str], stop: threading.Event, recursive: bool) -> Iterator[set[str]]:
    """The paths that changed, and at each tick without a change an empty set. Ends soon if it cannot watch."""
    import watchfiles

    try:
        if folders:
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                recursive=recursive,
                step=_QUIET_MS,
                stop_event=stop,
                rust_timeout=int(_TICK_SECONDS * 1000),
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                yield {path for _, path in changes}
    except (OSError, RuntimeError) as error:  # a folder is gone, or the system has no watches left
        log.debug("cannot watch %s, so it is polled: %s", ", ".join(sorted(folders)), error)
    for _ in range(_TICKS_BEFORE_RETRY):
        if stop.wait(_TICK_SECONDS):
            return
        yield set()
