"""Reads the configuration file again when it changes."""

import threading
from collections.abc import Callable

from inspector.background.file_changes import watch_paths
from inspector.config.file import Config, read_config

_RECHECK_SECONDS = 5


def watch_config(config: Config, on_change: Callable[[Config], None], stop: threading.Event) -> None:
    """`on_change` is called on a daemon thread."""
    last = config

    def check() -> None:
        nonlocal last
        current = read_config(config.path)
        if current != last:
            last = current
            on_change(current)

    if config.path.is_file() or not config.path.exists():  # a pipe can be read only once
        watch_paths("config", lambda: [str(config.path)], check, stop, recheck_seconds=_RECHECK_SECONDS)
