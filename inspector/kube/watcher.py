"""Notices when a kubeconfig or a credential file changes."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence

log = logging.getLogger(__name__)

_START_DELAY = 1.0  # importing watchfiles would compete with the first paint
_RECHECK_SECONDS = 5  # for what raises no event: network mounts, new folders, a change just as the watch starts

Fingerprint = tuple[tuple[int, int, int] | None, ...]


def fingerprint(files: Sequence[str]) -> Fingerprint:
    """Changes when a file is written, replaced or removed, or when a symlink on the way to it is swapped."""
    return tuple(_identity(file) for file in files)


def watch(files: Callable[[], Sequence[str]], check: Callable[[], None], stop: threading.Event) -> None:
    """Call `check` whenever one of the files may have changed, until `stop` is set."""
    stop.wait(_START_DELAY)
    while not stop.is_set():
        check()
        folders = _folders(files())
        for _ in _activity(folders, stop):
            check()
            if _folders(files()) != folders:
                break


def _identity(file: str) -> tuple[int, int, int] | None:
    if not os.path.isfile(file):
        return None
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _folders(files: Sequence[str]) -> set[str]:
    # Folders, because a watch on a file is lost when the file is replaced by a rename.
    return {os.path.dirname(path) for file in files if os.path.isfile(file) for path in (file, os.path.realpath(file))}


def _activity(folders: set[str], stop: threading.Event) -> Iterator[object]:
    import watchfiles

    try:
        if folders:
            yield from watchfiles.watch(
                *folders,
                watch_filter=None,
                recursive=False,
                step=400,  # also the interval at which the idle thread wakes
                stop_event=stop,
                rust_timeout=_RECHECK_SECONDS * 1000,
                yield_on_timeout=True,
                raise_interrupt=False,
            )
    except (OSError, RuntimeError) as error:
        log.warning("cannot watch the kubeconfig, so it is polled: %s", error)
    while not stop.wait(_RECHECK_SECONDS):
        yield None
