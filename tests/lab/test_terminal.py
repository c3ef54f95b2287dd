"""A Textual app can be driven and read through the pseudo-terminal."""

import sys

import pytest

from tests.lab.terminal import Terminal

APP = """
from textual.app import App
from textual.widgets import Static

class Echo(App):
    def compose(self):
        yield Static("● waiting")
    def on_key(self, event):
        self.query_one(Static).update(f"key {event.key}")
        if event.key == "q":
            self.exit(return_code=7)
    def on_click(self, event):
        self.query_one(Static).update(f"click {event.screen_x},{event.screen_y}")
    def on_resize(self, event):
        if event.size.width == 60:
            self.query_one(Static).update("narrow")

app = Echo()
app.run()
raise SystemExit(app.return_code)
"""


def test_keys_clicks_resizes_and_the_exit_status():
    with Terminal([sys.executable, "-c", APP], size=(80, 24)) as terminal:
        terminal.wait_for("waiting")
        assert terminal.lines == ["● waiting"] + [""] * 23
        terminal.press("ctrl+s")
        terminal.wait_for("key ctrl+s")
        terminal.click(3, 5)
        terminal.wait_for("click 3,5")
        terminal.resize(60, 20)
        terminal.wait_for("narrow")
        terminal.press("q")
        assert terminal.wait() == 7


def test_waiting_on_an_ended_command_shows_its_screen():
    with Terminal(["echo", "goodbye"]) as terminal, pytest.raises(EOFError, match="goodbye"):
        terminal.wait_for("hello")
