"""Reads the configuration file again when it changes."""

import threading
from collections.abc import Callable

from inspector.background.threads import spawn
from inspector.config.file import Config, read_config
from inspector.kube import watcher


def watch_config(config: Config, on_change: Callable[[Config], None], stop: threading.Event) -> None:
    """`on_change` is called on a daemon thread."""
    last = config

    def check() -> None:
        nonlocal last
        current = read_config(config.path)
        if current != last:
            last = current
            on_change(current)

    spawn("config", lambda: watcher.watch(lambda: [str(config.path)], check, stop))
