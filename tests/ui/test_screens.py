"""The main screens, held against text files. After an intended change, run this file with UPDATE_SCREENS=1."""

import os
from pathlib import Path

import pytest

from tests.ui.driver import running, still_demo

SCREENS = {
    "nodes": ((120, 35), []),
    "nodes-small": ((80, 24), []),
    "node-pods": ((120, 35), ["2", "enter"]),
    "node-volumes-small": ((80, 24), ["3"]),
    "volumes": ((200, 50), ["]"]),
    "findings": ((120, 35), ["]]]"]),
    "explain": ((80, 24), ["/worker-10", "enter", "2", "x"]),
    "map": ((80, 24), ["m"]),
}


@pytest.mark.parametrize("name", SCREENS)
async def test_screen(name):
    size, keys = SCREENS[name]
    path = Path(__file__).parent / "screens" / f"{name}.txt"
    async with running(still_demo(read_only=True), size) as app:
        await app.press(*keys)
        # Columns keep the widest width that they ever had, which depends on what was painted while loading.
        for pane in app.app.workspace.live_tables():
            pane._needed.clear()
        await app.settle()
        if os.environ.get("UPDATE_SCREENS"):
            path.write_text(app.text + "\n", encoding="utf-8")
        assert app.text + "\n" == path.read_text(encoding="utf-8")
