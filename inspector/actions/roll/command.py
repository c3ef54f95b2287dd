"""The user's command for one node, run so that it outlives us and a later run can tell how it ended."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from inspector.actions.job import Job
from inspector.actions.roll.locks import try_lock
from inspector.actions.user_command import UserCommand
from inspector.model.secrets import mask_secrets

# Its standard input is the locked state file, which the command itself does not inherit.
_SUPERVISOR = 'echo $$ >&0; /bin/sh -c "$1" </dev/null; echo $? >&0'
_STOP_SECONDS = 5.0
_LINES_AT_ONCE = 200
_BYTES_AT_ONCE = 64 << 10


class DetachedCommand:
    """A command whose state is in a folder, so that it makes no difference which run of the program started it.

    The file `state` holds its process group and then its exit status, and is locked for as long as it runs.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._state, self.output = folder / "state", folder / "output"
        self._process: subprocess.Popen[bytes] | None = None
        self._shown = 0

    def prepare(self) -> None:
        """Make its files. That comes before the journal's intent, so that an empty `state` proves it never ran."""
        self._folder.mkdir(mode=0o700)
        self._state.touch()
        self.output.touch()

    def start(self, job: Job, command: UserCommand) -> None:
        environment = command.environment(job, self._folder)
        with self._state.open("ab") as state, self.output.open("ab") as output:
            try_lock(state)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _SUPERVISOR, "sh", command.line],
                stdin=state,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,  # so that neither a closed terminal nor a prompt gets in the way
            )

    @property
    def running(self) -> bool:
        if self._process is not None:
            return self._process.poll() is None
        try:
            with self._state.open("rb") as state:
                return not try_lock(state)
        except FileNotFoundError:
            return False

    @property
    def never_ran(self) -> bool:
        return self._state.exists() and not self.running and not self._numbers()

    @property
    def status(self) -> int | None:
        """None if it still runs, or was killed together with its supervisor."""
        numbers = self._numbers()
        return numbers[1] if len(numbers) > 1 else None

    def new_lines(self) -> list[str]:
        """What it has printed since the last call, without secrets. Of a flood, only the end."""
        ended = not self.running
        try:
            with self.output.open("rb") as file:
                start = max(self._shown, file.seek(0, os.SEEK_END) - _BYTES_AT_ONCE)
                file.seek(start)
                data = file.read(_BYTES_AT_ONCE)
        except FileNotFoundError:
            return []
        if not ended:
            data = data[: data.rfind(b"\n") + 1]
        lines = [line for line in data.decode(errors="replace").splitlines() if line.strip()]
        cut = start > self._shown or len(lines) > _LINES_AT_ONCE
        self._shown = start + len(data)
        last = [mask_secrets(line) for line in lines[-_LINES_AT_ONCE:]]
        return ["…", *last] if cut else last

    def stop(self) -> None:
        """Ask it and its children to end, and kill those that do not."""
        groups = [self._process.pid] if self._process else self._numbers()[:1]
        if not groups or not self.running:
            return
        give_up = time.monotonic() + _STOP_SECONDS
        with suppress(ProcessLookupError, PermissionError):  # none is left
            os.killpg(groups[0], signal.SIGTERM)
            while time.monotonic() < give_up:
                time.sleep(0.05)
                if not self.running:
                    os.killpg(groups[0], 0)
            os.killpg(groups[0], signal.SIGKILL)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _numbers(self) -> list[int]:
        try:
            return [int(word) for word in self._state.read_bytes().split()]
        except (FileNotFoundError, ValueError):
            return []
