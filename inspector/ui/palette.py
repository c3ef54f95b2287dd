"""Textual's command palette, filled from our table of commands."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider

from inspector.ui.commands import SECTIONS, keys_of
from inspector.views.catalog import APP_VIEWS

if TYPE_CHECKING:
    from inspector.ui.app import InspectorApp


class Commands(Provider):
    async def discover(self) -> Hits:
        for title, run in self._entries():
            yield DiscoveryHit(title, run)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, run in self._entries():
            if score := matcher.match(title):
                yield Hit(score, matcher.highlight(title), run)

    def _entries(self) -> Iterator[tuple[str, Callable[[], None]]]:
        app = cast("InspectorApp", self.app)
        for section, commands in sorted(SECTIONS.items(), key=lambda item: item[0] in ("Move", "The selected node")):
            for command in commands:
                # Titles are parsed as markup, so the keys that are brackets are left out.
                keys = [key for key in keys_of(command, app.keys) if section != "Move"]
                title = f"{command.name}: {command.help}" + (f"  ({keys[0]})" if keys and "[" not in keys[0] else "")
                yield title, partial(app.perform, command)
        for view in APP_VIEWS:
            yield f"{view}: Show this table for the whole cluster", partial(app.attempt, app.workspace.show_top, view)
