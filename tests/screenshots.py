"""`make screenshots`: the pictures in assets/, from the demo."""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.ui.driver import running, still_demo

# Name → size, theme and keys.
SHOTS = {
    "nodes": ((130, 36), "textual-dark", ["3"]),
    "drain": ((110, 30), "textual-dark", ["/worker-4", "enter", "D", "i"]),
    "pending": ((130, 16), "textual-dark", ["Q", "G"]),
    "what-if": ((130, 36), "textual-dark", ["/zone=eu-west-1b", "enter", "ctrl+a", "w"]),
    "findings-light": ((130, 36), "textual-light", ["X"]),
}


async def shoot(path, size, theme, keys):
    async with running(still_demo(), size) as app:
        app.textual.theme = theme
        await app.press(*keys)
        if "D" in keys:
            await app.wait_for("Press y to go ahead")
        await app.wait_for(lambda: not re.search(r"(Planning|Fetching|Asking|Rehears)[^\n]*…", app.text))
        await app.at_rest()
        # Without web fonts, so that showing the picture fetches nothing.
        picture = re.sub(r"\s*@font-face \{.*?\}", "", app.textual.export_screenshot(simplify=True), flags=re.S)
        path.write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8")


def main(folder):
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, XDG_CONFIG_HOME=home, XDG_STATE_HOME=home, COLORTERM="truecolor")
        for name, shot in SHOTS.items():
            asyncio.run(shoot(folder / f"{name}.svg", *shot))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "assets")
