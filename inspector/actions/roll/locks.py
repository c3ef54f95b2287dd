"""File locks beside the journal. The system releases them when their holder ends, also by kill -9."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from inspector.actions.job import Job
from inspector.model.errors import RefusedError


def folder_of_rolls(journal: Path) -> Path:
    return journal.with_name("rolls")


def try_lock(file: IO[bytes]) -> bool:
    """Lock a file until it is closed in every process that has inherited it. False if another holds it."""
    if sys.platform == "win32":
        raise RefusedError("a roll needs the shell and the file locks of Linux or macOS")
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def only_roll(job: Job) -> Iterator[None]:
    """Be this journal's only roll of the cluster. Two would take each other's room, or maintain a node twice."""
    if job.journal.path is None:
        yield
        return
    name = hashlib.sha256(job.writer.place.server.encode()).hexdigest()[:16]
    path = folder_of_rolls(job.journal.path) / f"{name}.lock"
    try:
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise RefusedError(f"{path} cannot be written: {error.strerror}") from None
    with file:
        if not try_lock(file):
            raise RefusedError("another roll of yours is under way on this cluster")
        yield
