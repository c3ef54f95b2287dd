"""Ends a lab's processes and removes its folder when the owner goes away, even by SIGKILL.

The owner writes "+PID" and "-PID" lines to standard input. The system closes that pipe when the owner dies.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def main(folder):
    running = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    if running:
        time.sleep(0.5)  # A dying process may still create a file.
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
