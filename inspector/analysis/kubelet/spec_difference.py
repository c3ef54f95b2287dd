"""Where a manifest's spec differs from its mirror pod's. The hash cannot tell: only Go can compute it."""

from collections.abc import Iterator
from typing import Any

from inspector.model.quantity import nanos
from inspector.model.redaction import REDACTED

# The kubelet and admission plugins rewrite these.
_IGNORED = frozenset({"tolerations", "nodeName", "priority", "preemptionPolicy"})
# Nothing fills these in, so one that only the mirror pod has was taken out of the manifest.
_NEVER_DEFAULTED = (
    "initContainers", "command", "args", "env", "ports", "volumes", "volumeMounts", "hostNetwork", "livenessProbe",
    "readinessProbe", "startupProbe",
)  # fmt: skip
_QUANTITIES = ("requests", "limits", "sizeLimit")


def spec_differences(manifest: dict[str, Any], mirror: dict[str, Any]) -> list[str]:
    """The paths of the fields, without their values, which may be secret."""
    return list(_differences({key: manifest[key] for key in manifest if key not in _IGNORED}, mirror, ()))


def _differences(ours: Any, theirs: Any, path: tuple[str, ...]) -> Iterator[str]:
    if any(value in (REDACTED, [REDACTED]) for value in (ours, theirs)):
        return
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key, value in ours.items():
            if value or key in theirs:
                yield from _differences(value, theirs.get(key), (*path, key))
        yield from (".".join((*path, key)) for key in _NEVER_DEFAULTED if theirs.get(key) and key not in ours)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            name = one.get("name", index) if isinstance(one, dict) else index
            yield from _differences(one, other, (*path[:-1], f"{path[-1]}[{name}]"))
    elif not _is_equal(ours, theirs, path):
        yield ".".join(path)


def _is_quantity(path: tuple[str, ...]) -> bool:
    return any(step in _QUANTITIES for step in path[-2:])


def _is_equal(ours: Any, theirs: Any, path: tuple[str, ...]) -> bool:
    if _is_quantity(path) and not isinstance(ours, dict):
        return nanos(str(ours)) == nanos(str(theirs))
    if not ours:  # an empty value is left out, or gets a default
        return not theirs or (path[-1] not in _NEVER_DEFAULTED and ours is not False)
    return bool(ours == theirs)
