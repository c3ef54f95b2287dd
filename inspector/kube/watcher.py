"""Notices when a kubeconfig, a credential or another small file of settings changes."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence

from inspector.background.file_changes import CANNOT_WATCH, Stamp, activity, stamp

log = logging.getLogger(__name__)

_START_DELAY = 1.0  # importing watchfiles would compete with the first paint
_RECHECK_SECONDS = 5  # for what raises no event: network mounts, new folders, a change just as the watch starts

Fingerprint = tuple[Stamp | None, ...]


def fingerprint(files: Sequence[str]) -> Fingerprint:
    return tuple(stamp(file) if os.path.isfile(file) else None for file in files)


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


def _folders(files: Sequence[str]) -> set[str]:
    return {os.path.dirname(path) for file in files if os.path.isfile(file) for path in (file, os.path.realpath(file))}


def _activity(folders: set[str], stop: threading.Event) -> Iterator[object]:
    try:
        if folders:
            yield from activity(folders, stop, quiet_ms=400, every_seconds=_RECHECK_SECONDS)
    except CANNOT_WATCH as error:
        log.warning("cannot watch %s, so it is polled: %s", ", ".join(sorted(folders)), error)
    while not stop.wait(_RECHECK_SECONDS):
        yield None
