"""Ending a program that we started."""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def kill(process: "subprocess.Popen[bytes]", *, group: bool) -> None:
    """With `group`, for one that has a session of its own, its children end too. Windows has no such groups."""
    with suppress(OSError):  # it has ended already
        if sys.platform != "win32" and group:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
