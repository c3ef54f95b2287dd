"""A command in a pseudo-terminal, and the screen that a user would see."""

import codecs
import contextlib
import os
import re
import select
import signal
import subprocess
import sys
import threading

import pyte

from tests.lab.command import environment
from tests.lab.waiting import wait_for

KEYS = {
    "enter": "\r", "escape": "\x1b", "tab": "\t", "shift+tab": "\x1b[Z", "space": " ", "backspace": "\x7f",
    "up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
    "pageup": "\x1b[5~", "pagedown": "\x1b[6~", "delete": "\x1b[3~",
} | {f"ctrl+{chr(96 + code)}": chr(code) for code in range(1, 27)}  # fmt: skip
# Makes the terminal the command's own, so that Ctrl-C and resizes reach it, and a hangup when its owner dies.
LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def spawn(command, size, env=None, cwd=None):
    """The process, and the file descriptor of its terminal."""
    master, slave = os.openpty()
    set_size(master, size)
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", LOGIN, *map(str, command)],
        stdin=slave,
        env=environment({"TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": None, "LINES": None} | (env or {})),
        cwd=cwd,
    )
    os.close(slave)
    return process, master


def set_size(descriptor, size):
    import termios  # Windows lacks it, and runs the tests that need no terminal.

    columns, rows = size
    termios.tcsetwinsize(descriptor, (rows, columns))


def read(descriptor):
    """What has arrived, or nothing once the terminal has closed."""
    try:
        return os.read(descriptor, 1 << 16)
    except OSError:
        return b""


class Emulator:
    """pyte, fed with bytes, minus the sequences that it would print as text."""

    def __init__(self, size):
        self.screen = pyte.Screen(*size)
        self._stream = pyte.Stream(self.screen)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def feed(self, data):
        text = self._held + self._decoder.decode(data)
        self._held = match.group() if (match := _UNFINISHED.search(text, max(0, len(text) - 64))) else ""
        self._stream.feed(_UNKNOWN.sub("", text[: len(text) - len(self._held)]))

    def lines(self):
        columns, buffer = range(self.screen.columns), self.screen.buffer
        return ["".join(buffer[y][x].data for x in columns).rstrip() for y in range(self.screen.lines)]


# Keyboard protocols and mode queries.
_UNKNOWN = re.compile(r"\x1b\[(?:[<>=][\d;]*[a-zA-Z]|\?[\d;]*(?:\$p|[mnu]))")
_UNFINISHED = re.compile(r"\x1b(?:\[[\d;<>=?$]*)?\Z")


class Terminal:
    """`size` is (columns, rows). `output` holds every byte that the command wrote."""

    def __init__(self, command, *, size=(120, 40), env=None, cwd=None):
        self.output = bytearray()
        self._emulator, self._fed = Emulator(size), 0
        self._closing = threading.Event()
        self.process, self._master = spawn(command, size, env, cwd)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def lines(self):
        fresh = bytes(self.output[self._fed :])
        self._fed += len(fresh)
        self._emulator.feed(fresh)
        return self._emulator.lines()

    @property
    def text(self):
        return "\n".join(self.lines)

    def line_with(self, text):
        """The first line that has the text, or ""."""
        return next((line for line in self.lines if text in line), "")

    def type(self, text):
        os.write(self._master, text.encode())

    def press(self, *keys):
        """Characters, or names from KEYS. After "escape", wait for its effect: with the next key it would be Alt."""
        self.type("".join(key if len(key) == 1 else KEYS[key] for key in keys))

    def click(self, column, row):
        """The left button, counting from 0."""
        self.type(f"\x1b[<0;{column + 1};{row + 1}M\x1b[<0;{column + 1};{row + 1}m")

    def resize(self, columns, rows):
        self._emulator.screen.resize(rows, columns)
        set_size(self._master, (columns, rows))

    def wait_for(self, expected, *, timeout=90):
        """Wait for a text, a compiled pattern, or a function of the screen's text."""
        __tracebackhide__ = True
        test = expected if callable(expected) else getattr(expected, "search", lambda text: expected in text)

        def shown():
            ended, text = not self._reader.is_alive(), self.text
            if not (result := test(text)) and ended:
                status = self.process.wait(timeout)
                raise EOFError(f"the command ended without showing {expected!r}, with status {status}:\n{text}")
            return result

        return self._wait(shown, repr(expected), timeout)

    def wait_until_gone(self, text, *, timeout=90):
        self.wait_for(lambda screen: text not in screen, timeout=timeout)

    def wait(self, *, timeout=90):
        """The exit status. Afterwards `output` is complete."""
        self._wait(lambda: self.process.poll() is not None, "the command to end", timeout)
        self._reader.join(timeout)
        return self.process.returncode

    def close(self):
        if self._closing.is_set():
            return
        self._closing.set()
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        self._reader.join()
        os.close(self._master)
        self.process.wait()

    def _wait(self, condition, what, timeout):
        __tracebackhide__ = True
        try:
            return wait_for(condition, what, timeout=timeout, interval=0.05)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text}") from None

    def _read(self):
        while not self._closing.is_set():
            if select.select([self._master], [], [], 0.1)[0]:
                if not (data := read(self._master)):
                    return
                self.output += data
