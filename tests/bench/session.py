"""Running a program, in a terminal or not, while measuring its time, CPU and memory."""

import codecs
import contextlib
import os
import re
import select
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.bench import screen
from tests.lab import terminal
from tests.lab.command import environment


class Failed(Exception):
    """A program ended badly, took too long or showed wrong figures."""


class Meter:
    """CPU and memory of a process and all its descendants."""

    def __init__(self, pid):
        self._root = psutil.Process(pid)
        self._family, self._cpu = [self._root], {}
        self.peak_megabytes = self.megabytes = 0
        self._stopped = threading.Event()
        threading.Thread(target=self._sample, daemon=True).start()

    def cpu_seconds(self):
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                self._cpu[process.pid] = sum(process.cpu_times()[:2])
        return sum(self._cpu.values())

    def stop(self):
        self._stopped.set()

    def _sample(self):
        searched = time.monotonic()
        while not self._stopped.wait(0.05):
            if time.monotonic() - searched > 1:  # Finding children reads the whole process table.
                searched = time.monotonic()
                with contextlib.suppress(psutil.Error):
                    self._family = [self._root, *self._root.children(recursive=True)]
            now, peak = map(sum, zip(*map(_memory, self._family), strict=True))
            self.megabytes, self.peak_megabytes = now / 1e6, max(self.peak_megabytes, peak / 1e6)


def _memory(process):
    """Resident bytes now, and at their highest where the system keeps that."""
    with contextlib.suppress(OSError, TypeError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return [int(re.search(rf"{name}:\s+(\d+)", status)[1]) * 1024 for name in ("VmRSS", "VmHWM")]
    with contextlib.suppress(psutil.Error):
        return [process.memory_info().rss] * 2
    return [0, 0]


def run(command, env, timeout, *, output=os.devnull, statuses=(0,)):
    """Wall seconds and peak megabytes of a command that ends by itself."""
    with open(output, "wb") as out, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=errors, env=environment(env))
        meter, timer = Meter(process.pid), threading.Timer(timeout, process.kill)
        timer.start()
        try:
            status = process.wait()  # With a timeout it would poll, which is too coarse.
            seconds = time.perf_counter() - started
        finally:
            timer.cancel()
            meter.stop()
            process.kill()
        if status not in statuses:
            errors.seek(0)
            raise Failed(f"exit status {status} after {seconds:.0f} s: {errors.read().decode()[-400:].strip()}")
    return seconds, meter.peak_megabytes


class TextScreen:
    """The text on the screen, for programs that place the cursor and print cells of width one.

    pyte keeps colours cell by cell, and would take a noticeable share of the CPU and of each key's latency.
    """

    _STYLE = re.compile(r"\x1b(?:\[[\d;:]*m|\(.|\][^\x07\x1b]*(?:\x07|\x1b\\)|[=>])")
    _CONTROL = re.compile(r"(\x1b\[[ -?]*[@-~]|[\r\n])")
    _UNFINISHED = re.compile(r"\x1b(?:\[[ -?]*|\(|\][^\x07\x1b]*\x1b?)?\Z")

    def __init__(self, size):
        self._columns, rows = size
        self.lines = [""] * rows
        self._x = self._y = 0
        self._held = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def feed(self, data):
        text = self._STYLE.sub("", self._held + self._decoder.decode(data))
        self._held = match.group() if (match := self._UNFINISHED.search(text)) else ""
        for index, part in enumerate(self._CONTROL.split(text[: len(text) - len(self._held)])):
            if index % 2:
                self._control(part)
            elif part:
                line, end = self.lines[self._y].ljust(self._x), self._x + len(part)
                self.lines[self._y] = (line[: self._x] + part + line[end:])[: self._columns]
                self._x = end

    def _control(self, code):
        if code == "\r":
            self._x = 0
        elif code == "\n":
            self._y = min(self._y + 1, len(self.lines) - 1)
        elif code[-1] == "H":
            row, _, column = code[2:-1].partition(";")
            self._y, self._x = min(int(row or 1), len(self.lines)) - 1, int(column or 1) - 1
        elif code[-1] == "J":
            self.lines = [""] * len(self.lines)
        elif code[-1] == "K":
            self.lines[self._y] = self.lines[self._y][: self._x]


class Session:
    """A program in a pseudo-terminal. Times are perf_counter values."""

    def __init__(self, command, env, timeout):
        self._screen, self._timeout = TextScreen(screen.SIZE), timeout
        self.started = self._painted = time.perf_counter()
        self._process, self._master = terminal.spawn(command, screen.SIZE, {"COLORTERM": "truecolor", **env})
        self.meter = Meter(self._process.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.meter.stop()
        self._process.kill()
        os.close(self._master)
        self._process.wait()

    @property
    def lines(self):
        return self._screen.lines

    def send(self, keys):
        os.write(self._master, keys.encode())

    def until(self, condition, what, timeout=None):
        """When the output arrived that made the condition true of the screen."""
        self._painted = time.perf_counter()
        deadline = self._painted + (timeout or self._timeout)
        while not condition(self.lines):
            if not self._read(deadline):
                raise self._failure(f"timed out waiting for {what}")
        return self._painted

    def rest(self, seconds):
        deadline = time.perf_counter() + seconds
        while self._read(deadline):
            pass

    def cpu_percent(self, seconds):
        before = self.meter.cpu_seconds()
        self.rest(seconds)
        return 100 * (self.meter.cpu_seconds() - before) / seconds

    def _read(self, deadline):
        left = deadline - time.perf_counter()
        if left <= 0 or not select.select([self._master], [], [], left)[0]:
            return False
        if not (data := terminal.read(self._master)):
            raise self._failure(f"ended with exit status {self._process.wait()}")
        self._painted = time.perf_counter()
        self._screen.feed(data)
        return True

    def _failure(self, message):
        return Failed("\n".join([message, *(line.rstrip() for line in self.lines if line.strip())]))
