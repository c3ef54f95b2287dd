"""The main screens with their colours, held against text files. After an intended change, run with UPDATE_SCREENS=1.

The cluster, the rule, the columns, the tabs and the dialog are this file's own, so that a new feature changes nothing.
"""

import os
import string
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import rule
from inspector.config.file import find_config
from inspector.model.kinds import NODES
from inspector.model.refs import ObjectRef
from inspector.ui.panes.dialog import DialogPane
from inspector.views.cells import Span, Tone
from inspector.views.pages.resource_bars import resource_bars
from tests.lab import objects
from tests.ui.driver import running
from tests.ui.small_cluster import NAMES, cluster, session_of

NOW = datetime(2026, 1, 15, 9, 30, tzinfo=UTC)
COLUMNS = """
[columns]
nodes = ["name", "status", "cpu-req", "pods", "zone"]
pods = ["namespace", "name", "status", "node"]
findings = ["severity", "rule", "node", "message"]
"""
# Name → size, theme and keys.
SCREENS = {
    "nodes": ((120, 28), "textual-dark", ["2"]),
    "nodes-light": ((120, 28), "textual-light", ["2", "enter"]),
    "nodes-small": ((80, 24), "textual-dark", ["space", "j"]),
    "nodes-terminal-colours": ((80, 24), "ansi-dark", []),
    "overview": ((80, 10), "textual-dark", ["1"]),
    "findings": ((100, 16), "textual-dark", [":findings", "enter"]),
    "filter": ((80, 16), "textual-dark", ["P", "/db", "left"]),
    "page": ((80, 16), "textual-light", ["y", "/kind", "enter"]),
    "list": ((80, 16), "textual-dark", ["H", "j"]),
    "map": ((80, 10), "textual-dark", ["m", "f12"]),
    "dialog": ((80, 16), "textual-dark", None),
}


@rule("down", needs=(NODES,))
def down(context):
    """A node is not Ready."""
    if not context.store.nodes[context.name].ready:
        name = context.name
        yield Finding("down", Severity.CRITICAL, name, ObjectRef("node", name), f"{name} is down.", "Look at it.")


class Dialog(DialogPane):
    hints = (("y", "go ahead"),)

    def above(self):
        return [Span("Where it acts", Tone.ACCENT)]

    def below(self, width):
        return [Span("A question?", Tone.WARN)]

    def progress(self):
        return 1, 4


def picture(strips):
    """The text, then a letter for each cell's style, then what the letters stand for."""
    letters, text, cells = {}, [], []
    for strip in strips:
        text.append(strip.text.rstrip())
        row = ""
        for piece, style, _ in strip:
            for character in piece:
                ink = character != " " or style.reverse
                colour = style.color.name if ink and style.color else ""
                marks = [word for word in ("bold", "reverse", "underline") if ink and getattr(style, word)]
                name = " ".join(filter(None, [colour, *marks, f"on {style.bgcolor.name}" if style.bgcolor else ""]))
                row += letters.setdefault(name, ("." + string.ascii_letters)[len(letters)])
        cells.append(row)
    return "\n".join([*text, "", *cells, "", *(f"{letter} {name}".rstrip() for name, letter in letters.items())]) + "\n"


@pytest.fixture
def session(tmp_path, monkeypatch):
    def timestamp(ago=0, *, micro=False):
        return (NOW - timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    monkeypatch.setattr(objects, "timestamp", timestamp)
    monkeypatch.setattr("inspector.audit.auditor.all_rules", lambda: {"down": down})
    monkeypatch.setattr("inspector.ui.screens.main.TOP_TABS", ("nodes", "findings", "pods"))
    monkeypatch.setattr("inspector.ui.footer._relevant_commands", lambda _: ["help", "filter", "explain"])
    monkeypatch.setattr("inspector.ui.panes.table.gaps", lambda *_, **__: [])
    monkeypatch.setattr("inspector.views.pages.overview._SECTIONS", (resource_bars,))
    config = find_config(None).path
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(COLUMNS)
    session = session_of(tmp_path, cluster(NAMES["eks"]))
    monkeypatch.setattr(session, "now", NOW.timestamp)
    return session


@pytest.mark.parametrize("name", SCREENS)
async def test_screen(session, name):
    size, theme, keys = SCREENS[name]
    path = Path(__file__).parent / "screens" / f"{name}.txt"
    async with running(session, size) as user:
        user.textual.theme = theme
        if keys is None:
            await user.do(lambda: user.app.open(Dialog(lambda _: [f"Step {n}" for n in range(30)], "A dialog")))
        await user.press(*keys or ())
        if name == "page":
            await user.wait_for("kind: Node")
        await user.at_rest()
        if os.environ.get("UPDATE_SCREENS"):
            path.write_text(picture(user.strips), encoding="utf-8")
        assert picture(user.strips) == path.read_text(encoding="utf-8")
