"""The one use of watchfiles."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator

from inspector.background.threads import spawn

# watchfiles raises these when a folder is gone, or the system has no watches left.
CANNOT_WATCH = (OSError, RuntimeError)
_EXIT_WAIT_SECONDS = 0.4

Stamp = tuple[int, int, int]


def stamp(file: str) -> Stamp | None:
    """Changes when a file is written, replaced or removed, or when a symlink on the way to it is swapped."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def activity(
    folders: Iterable[str],
    stop: threading.Event,
    *,
    quiet_ms: int,
    every_seconds: float,
    recursive: bool = False,
    ignore_denied: bool = False,
) -> Iterator[bool]:
    """True after changes and a quiet moment, and False now and then without any, until `stop` is set.

    Folders, because a watch on a file is lost when the file is replaced by a rename. The idle thread wakes every
    `quiet_ms`.
    """
    import watchfiles

    changes = watchfiles.watch(
        *folders,
        watch_filter=None,
        recursive=recursive,
        step=quiet_ms,
        stop_event=stop,
        rust_timeout=int(every_seconds * 1000),
        yield_on_timeout=True,
        ignore_permission_denied=ignore_denied,
    )
    return map(bool, changes)


def spawn_watcher(name: str, work: Callable[[], object], stop: Callable[[], object]) -> None:
    """It is stopped at exit: the interpreter can abort if it ends while a thread is inside watchfiles' native code."""
    thread = spawn(name, work)

    def end() -> None:
        stop()
        thread.join(_EXIT_WAIT_SECONDS)

    atexit.register(end)
