"""What makes a cluster read-only."""

import os
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec

from inspector.config.file import Config, resembles_read_only

_PREFIX = "KUBE_NODE_INSPECTOR_"  # of KUBE_NODE_INSPECTOR_READ_ONLY


def read_only_reason(flag: bool, config: Config, *, context: str, cluster: str, server: str) -> str:
    """Why the cluster is read-only, or empty if writes are allowed."""
    if flag:
        return "--read-only was given"
    for name, value in os.environ.items():
        # A misspelt name counts, and so does any value that does not clearly say no.
        is_meant = name.upper().startswith(_PREFIX) and resembles_read_only(name[len(_PREFIX) :])
        if is_meant and value.strip().lower() not in ("", "0", "false", "no", "off"):
            return f"{name} is set"
    if config.mistake:
        return f"the configuration cannot be read ({config.mistake})"
    for pattern in config.settings.read_only:
        # A kubeconfig may end the server's URL with a slash, which ours has lost.
        for what, value in (("context", context), ("cluster", cluster), ("server", server), ("server", f"{server}/")):
            # A name such as [::1] is also taken literally, where a pattern would read it as a set.
            if pattern == value or fnmatchcase(value.lower(), pattern.strip().lower()):
                return f"the pattern {pattern!r} in {config.path} matches the {what} {value}"
    return ""


def strictest(earlier: Config, reloaded: Config) -> Config:
    """A reload can only tighten: patterns that were removed, and a mistake that was mended, count until a restart."""
    settings = earlier.settings if reloaded.mistake else reloaded.settings
    patterns = tuple(dict.fromkeys(earlier.settings.read_only + reloaded.settings.read_only))
    settings = msgspec.structs.replace(settings, read_only=patterns)
    return replace(reloaded, settings=settings, mistake=reloaded.mistake or earlier.mistake)
