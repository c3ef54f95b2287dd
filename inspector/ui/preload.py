"""Imports, on another thread, what was left out of the start, so that neither the first rows nor a key wait for it."""

from importlib import import_module

from inspector.background.threads import spawn
from inspector.ui.tabs import TOP_TABS
from inspector.views.catalog import view_named

_CONTROLS = ("commands", "screens.overlays", "widgets.tab_bar", "widgets.prompt_bar")
_PAGES = ("life", "finding")


def preload_controls() -> None:
    """Import what the commands, the tabs and the prompt need. It blocks."""
    for name in _CONTROLS:
        import_module(f"inspector.ui.{name}")


def preload_pages() -> None:
    """Import what a node's first page shows once the pods and the findings are in."""
    spawn("preload", lambda: [import_module(f"inspector.views.pages.{name}") for name in _PAGES])


def preload_views() -> None:
    def run() -> None:
        for name in TOP_TABS:
            view_named(name)

    spawn("preload", run)
