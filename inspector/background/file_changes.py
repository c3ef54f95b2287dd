"""Notices when files change: the one use of watchfiles."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable

from inspector.background.threads import spawn

log = logging.getLogger(__name__)

_QUIET_MS = 150  # ends a burst of changes; it is also the longest wait for the thread to stop
_TICK_SECONDS = 1.0
_EXIT_WAIT_SECONDS = 0.5

Stamp = tuple[int, int, int]


def stamp(file: str) -> Stamp | None:
    """A value that changes when a file is written, replaced or removed, or a symlink on the way to it is swapped."""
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

    def watch() -> None:
        import watchfiles  # here, as it would compete with the first paint

        folders, due = _folders(paths()), 0.0  # something may have changed before the watch began
        if not folders:
            check()
            return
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
            if changes or time.monotonic() >= due:
                check()
                due = time.monotonic() + recheck_seconds
            # A watch ends with its folder, even if another takes the name.
            if any(path in folders for _, path in changes) or _folders(paths()) != folders:
                return

    def run() -> None:
        while not stop.wait(_TICK_SECONDS):
            try:
                watch()
            except (OSError, RuntimeError) as error:  # a folder is gone, or the system has no watches left
                log.debug("cannot watch the %s files: %s", name, error)
                check()

    def end() -> None:
        stop.set()
        thread.join(_EXIT_WAIT_SECONDS)

    thread = spawn(name, run)
    atexit.register(end)  # watchfiles 1.0 aborts the process if the interpreter ends while it waits in native code


def _folders(paths: Iterable[str]) -> set[str]:
    """The folders to watch. A file's folder stands in for it, as a watch on a file is lost when it is replaced."""
    found = set()
    for path in paths:
        if os.path.isdir(path):
            found.add(os.path.realpath(path))
        elif os.path.isfile(path):
            found |= {os.path.realpath(os.path.dirname(path)), os.path.dirname(os.path.realpath(path))}
    return found
