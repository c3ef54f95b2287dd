"""Imports, on another thread, what was left out of the start, so that neither the first rows nor a key wait for it."""

from importlib import import_module

from inspector.background.keys_first import give_way
from inspector.background.threads import spawn
from inspector.ui.tabs import TOP_TABS
from inspector.views.catalog import view_named

_CONTROLS = ("commands", "screens.overlays", "widgets.tab_bar", "widgets.prompt_bar")
_PAGES = ("life", "finding")  # what a node's first page shows once the pods and the findings are in


def preload_controls() -> None:
    """Import what the commands, the tabs and the prompt need. It blocks."""
    for name in _CONTROLS:
        import_module(f"inspector.ui.{name}")


def preload_views() -> None:
    """Import the tabs' tables and the rest of a node's first page. It returns at once."""

    def run() -> None:
        for name in _PAGES:
            give_way()
            import_module(f"inspector.views.pages.{name}")
        for name in TOP_TABS:
            give_way()
            view_named(name)

    spawn("preload", run)
