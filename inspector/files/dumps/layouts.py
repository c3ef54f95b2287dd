"""What a file's place in a dump tells: which tool wrote it, for which namespace, and of which kind."""

import re
from dataclasses import dataclass
from typing import Literal

from inspector.model.kinds import KINDS, PVCS, PVS, AnyKind

Tool = Literal["troubleshoot", "must-gather", "sonobuoy", "cluster-info"]

_ROOT = r"(?P<root>.*/)?"
_LAYOUTS: dict[Tool, re.Pattern[str]] = {
    "troubleshoot": re.compile(_ROOT + r"cluster-resources/(?:[^/]+/(?P<namespace>[^/.]+)\.\w+|.+)"),
    "sonobuoy": re.compile(_ROOT + r"resources/(?:ns/(?P<namespace>[^/]+)|cluster)/[^/]+"),
    "must-gather": re.compile(_ROOT + r"(?:namespaces/(?P<namespace>[^/]+)/[^/]+/.+|cluster-scoped-resources/.+)"),
}
_LOG = re.compile(r"(?:.*/)?(?:logs\.txt|(?:\w+_|pod)?logs/.*\.(?:log|txt)(?:\.gz)?)")
_BY_RESOURCE: dict[str, AnyKind] = {kind.name: kind for kind in KINDS if kind.part_of is None} | {
    "pvs": PVS,
    "pvcs": PVCS,
}


@dataclass(frozen=True)
class Place:
    root: str  # of the dump that the file is in
    tool: Tool | None = None
    namespace: str = ""
    kind: AnyKind | None = None  # of items that name none


def place_of(path: str) -> Place:
    for tool, pattern in _LAYOUTS.items():
        if match := pattern.fullmatch(path):
            return Place((match["root"] or "").rstrip("/"), tool, match["namespace"] or "", _kind_named(path, tool))
    return Place(path.rpartition("/")[0], kind=_kind_named(path, None))


def is_log(inner: str) -> bool:
    """A program may log whole objects, which are not the cluster's."""
    return _LOG.fullmatch(inner) is not None


def _kind_named(path: str, tool: Tool | None) -> AnyKind | None:
    *_, folder, name = f"/{path}".lower().split("/")
    name = name.removeprefix("core_v1_").partition(".")[0]
    for word in (folder, name) if tool == "troubleshoot" else (name,):
        if kind := _BY_RESOURCE.get(word.replace("-", "")):
            return kind
    return None
