"""Imports what was left out of the start, so that the first use of a tab does not wait for it."""

from inspector.background.threads import spawn
from inspector.ui.tabs import TOP_TABS
from inspector.views.catalog import view_named


def preload() -> None:
    def run() -> None:
        for name in TOP_TABS:
            view_named(name)

    spawn("preload", run)
