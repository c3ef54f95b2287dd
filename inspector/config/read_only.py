"""What makes a cluster read-only."""

import os
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec

from inspector.config.file import Config

READ_ONLY_VARIABLE = "KUBE_NODE_INSPECTOR_READ_ONLY"


def read_only_reason(flag: bool, config: Config, *, context: str, cluster: str, server: str) -> str:
    """Empty if writes are allowed."""
    if flag:
        return "--read-only was given"
    if os.environ.get(READ_ONLY_VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off"):
        return f"{READ_ONLY_VARIABLE} is set"
    if config.mistake:
        return f"the configuration cannot be read ({config.mistake})"
    for pattern in config.settings.read_only:
        # A kubeconfig may end the server's URL with a slash, which ours has lost.
        for what, value in (("context", context), ("cluster", cluster), ("server", server), ("server", f"{server}/")):
            # A name such as [::1] is also taken literally, where a pattern would read it as a set.
            if pattern == value or fnmatchcase(value.lower(), pattern.lower()):
                return f"the pattern {pattern!r} in {config.path} matches the {what} {value}"
    return ""


def strictest(earlier: Config, reloaded: Config) -> Config:
    """A reload can only tighten: patterns that were removed, and a mistake that was mended, count until a restart."""
    settings = earlier.settings if reloaded.mistake else reloaded.settings
    patterns = tuple(dict.fromkeys(earlier.settings.read_only + reloaded.settings.read_only))
    settings = msgspec.structs.replace(settings, read_only=patterns)
    return replace(reloaded, settings=settings, mistake=reloaded.mistake or earlier.mistake)
