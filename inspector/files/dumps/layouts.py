"""What a file's path in a dump tells: which tool wrote it, for which namespace, and of which kind."""

import re
from dataclasses import dataclass
from typing import Literal

from inspector.model.kinds import BASE_KINDS, PVCS, PVS, AnyKind

Tool = Literal["troubleshoot", "must-gather", "sonobuoy", "rancher", "insights", "cluster-info"]

_ROOT = r"(?P<root>.*/)?"
_LAYOUTS: dict[Tool, re.Pattern[str]] = {
    "troubleshoot": re.compile(_ROOT + r"cluster-resources/(?:[^/]+/(?P<namespace>[^/.]+)\.\w+|.+)"),
    "sonobuoy": re.compile(_ROOT + r"resources/(?:ns/(?P<namespace>[^/]+)|cluster)/[^/]+"),
    "must-gather": re.compile(_ROOT + r"(?:namespaces/(?P<namespace>[^/]+)/[^/]+/.+|cluster-scoped-resources/.+)"),
    "rancher": re.compile(_ROOT + r"yamls/(?:namespaced/(?P<namespace>[^/]+)|cluster)/.+"),
    "insights": re.compile(
        _ROOT + r"config/(?:(?:pod|pdbs)/(?P<namespace>[^/]+)|node|persistentvolumes|storage/\w+)/[^/]+\.json"
    ),
}
_BY_RESOURCE: dict[str, AnyKind] = {kind.name: kind for kind in BASE_KINDS} | {"pvs": PVS, "pvcs": PVCS}
_BY_RESOURCE |= {kind.kind.lower(): kind for kind in BASE_KINDS if not kind.only_name}


@dataclass(frozen=True)
class DumpLocation:
    """Where a file lies in a dump."""

    root: str  # of the dump that the file is in
    tool: Tool | None = None
    namespace: str = ""
    kind: AnyKind | None = None  # that the path names


def location_of(path: str) -> DumpLocation:
    for tool, pattern in _LAYOUTS.items():
        if match := pattern.fullmatch(path):
            root = match["root"] or ""
            kind = _kind_named(path.removeprefix(root), tool)
            return DumpLocation(root.rstrip("/"), tool, match["namespace"] or "", kind)
    return DumpLocation(path.rpartition("/")[0], kind=_kind_named(path, None))


def _kind_named(path: str, tool: Tool | None) -> AnyKind | None:
    *folders, name = f"/{path}".lower().split("/")
    words = [name.removeprefix("core_v1_").partition(".")[0]]
    if tool == "insights":
        words = folders[2:4]  # config/node/NAME.json, config/storage/storageclasses/NAME.json
    elif tool in ("troubleshoot", "must-gather"):
        words.insert(0, folders[-1])
    for word in words:
        if kind := _BY_RESOURCE.get(word.replace("-", "")):
            return kind
    return None
