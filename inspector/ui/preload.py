"""Imports what was left out of the start, so that the first use of a key does not wait for it."""

import threading
from importlib import import_module

from inspector.audit.rule import all_rules

_MODULES = (
    "ui.handlers.moving",
    "ui.handlers.tables",
    *(f"views.{name}" for name in ("pods", "volumes", "pages.explanation", "findings", "timeline", "pages.lease_page")),
    "ui.actions.handlers",
)


def preload() -> threading.Event:
    """The event is set once all is there."""
    done = threading.Event()

    def run() -> None:
        for name in _MODULES:
            import_module(f"inspector.{name}")
        all_rules()
        done.set()

    threading.Thread(target=run, name="preload", daemon=True).start()
    return done
