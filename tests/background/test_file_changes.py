import subprocess
import sys

WATCHING_AT_EXIT = """
import atexit, sys, threading
from inspector.background import file_changes

file_changes._EXIT_WAIT_SECONDS = 60
atexit.register(lambda: print([thread.name for thread in threading.enumerate()]))
watching = threading.Event()
file_changes.watch_paths("watcher", lambda: sys.argv[1:], watching.set, threading.Event(), recheck_seconds=60)
watching.wait()
"""


def test_no_watcher_outlives_the_interpreter(tmp_path):
    result = subprocess.run([sys.executable, "-c", WATCHING_AT_EXIT, tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "['MainThread']\n", "")
