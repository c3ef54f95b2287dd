"""A scratch folder, loopback ports and child processes that never outlive their owner."""

import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab.programs import CACHE

# Below the range that systems use for outgoing connections, so a port stays free while its server restarts.
PORTS = range(20000, 32000)


class Processes:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="kube-lab-"))
        self.running = {}
        self._port_locks = []
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")), str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def port(self):
        """A free loopback port, which no other lab takes until this one closes."""
        import fcntl

        locks = CACHE / "ports"
        locks.mkdir(parents=True, exist_ok=True)
        for port in random.SystemRandom().sample(PORTS, 200):
            lock = (locks / str(port)).open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            except OSError:
                lock.close()
                continue
            self._port_locks.append(lock)
            return port
        raise RuntimeError("no free port on loopback")

    def start(self, name, command, env=None):
        with self.log(name).open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"HOME": str(self.folder), **(env or {})},
                start_new_session=True,
            )
        self.running[name] = process
        self._reaper.stdin.write(b"+%d\n" % process.pid)

    def stop(self, name, *, gracefully=False):
        if process := self.running.pop(name, None):
            process.terminate() if gracefully else process.kill()
            process.wait()
            self._reaper.stdin.write(b"-%d\n" % process.pid)

    def check(self):
        """Raise, with the end of its log, if a process has ended by itself."""
        for name, process in self.running.items():
            if process.poll() is not None:
                tail = self.log(name).read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{name} ended with status {process.returncode}:\n{tail}")

    def log(self, name):
        return self.folder / f"{name}.log"

    def close(self):
        for name in reversed(list(self.running)):
            self.stop(name)
        self._reaper.stdin.close()
        self._reaper.wait()
        for lock in self._port_locks:
            lock.close()
