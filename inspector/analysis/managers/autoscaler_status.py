"""The cluster autoscaler's status: YAML from its release 1.30, and lines of text before."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from inspector.model.errors import InspectorError
from inspector.model.secrets import mask_secrets

_TEXT_BEGINS = "Cluster-autoscaler status at"
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)? ?([-+]\d\d:?\d\d)?")
_TEXT_LINE = re.compile(r"^[ \t]*(Name|Health|ScaleUp|ScaleDown|LastTransitionTime):[ \t]*(.*)", re.MULTILINE)
_FIGURE = re.compile(r"\b(\w+)=(\d{1,9})\b")


@dataclass(frozen=True, slots=True)
class NodeGroup:
    """One of the cloud's groups of machines, or the whole cluster. A figure that the status lacks is None."""

    name: str
    healthy: bool = True
    registered: int | None = None
    target: int | None = None
    minimum: int | None = None
    maximum: int | None = None
    overdue: int = 0  # machines that have been without a Node for longer than the autoscaler waits
    scale_up: str = ""  # such as InProgress, NoActivity or Backoff
    scale_up_since: float | None = None
    error: str = ""  # why it is in backoff

    @property
    def short_name(self) -> str:
        """The group's name, without the URL or the path that some clouds put before it."""
        return self.name.rpartition("/")[2]

    @property
    def in_backoff(self) -> bool:
        return self.scale_up == "Backoff"

    @property
    def at_maximum(self) -> bool:
        return self.target is not None and self.maximum is not None and self.target >= self.maximum

    @property
    def at_minimum(self) -> bool:
        return self.target is not None and self.minimum is not None and self.target <= self.minimum


@dataclass(frozen=True, slots=True)
class AutoscalerStatus:
    """What the autoscaler last wrote."""

    time: float | None
    cluster: NodeGroup
    groups: tuple[NodeGroup, ...]


@lru_cache(maxsize=2)
def parse_status(text: str) -> AutoscalerStatus | None:
    """The status in the text of the autoscaler's ConfigMap. None if that is in neither known form."""
    return _from_text(text) if text.lstrip().startswith(_TEXT_BEGINS) else _from_yaml(text)


def _from_yaml(text: str) -> AutoscalerStatus | None:
    from inspector.files.syntax.yaml_load import load_yaml

    try:
        status = load_yaml(text)
    except (ValueError, InspectorError):
        return None
    if _at(status, "autoscalerStatus") is None and _at(status, "clusterWide") is None:
        return None
    groups = _at(status, "nodeGroups")
    return AutoscalerStatus(
        _time(_at(status, "time")),
        _yaml_group(_at(status, "clusterWide")),
        tuple(_yaml_group(each) for each in groups if _at(each, "name")) if isinstance(groups, list) else (),
    )


def _yaml_group(group: Any) -> NodeGroup:
    def figure(path: str) -> int | None:
        value = _at(group, f"health.{path}")
        return value if isinstance(value, int) else None

    error = (_at(group, f"scaleUp.backoffInfo.{part}") for part in ("errorCode", "errorMessage"))
    return NodeGroup(
        str(_at(group, "name") or ""),
        healthy=_at(group, "health.status") != "Unhealthy",
        registered=figure("nodeCounts.registered.total"),
        target=figure("cloudProviderTarget"),
        minimum=figure("minSize"),
        maximum=figure("maxSize"),
        overdue=figure("nodeCounts.longUnregistered") or 0,
        scale_up=str(_at(group, "scaleUp.status") or ""),
        scale_up_since=_time(_at(group, "scaleUp.lastTransitionTime")),
        error=mask_secrets(": ".join(str(part) for part in error if part)),
    )


def _from_text(text: str) -> AutoscalerStatus:
    sections: list[dict[str, str]] = [{}]  # the cluster's, then each group's
    last = ""
    for label, value in _TEXT_LINE.findall(text):
        if label == "Name":
            sections.append({})
        if label == "LastTransitionTime":
            sections[-1][f"{last} since"] = value
        else:
            sections[-1][label], last = value.strip(), label
    cluster, *groups = map(_text_group, sections)
    return AutoscalerStatus(_time(text.lstrip().partition("\n")[0]), cluster, tuple(groups))


def _text_group(lines: dict[str, str]) -> NodeGroup:
    health = lines.get("Health", "")
    figures = {name: int(value) for name, value in _FIGURE.findall(health)}
    return NodeGroup(
        lines.get("Name", ""),
        healthy=not health.startswith("Unhealthy"),
        registered=figures.get("registered"),
        target=figures.get("cloudProviderTarget"),
        minimum=figures.get("minSize"),
        maximum=figures.get("maxSize"),
        overdue=figures.get("longUnregistered", 0),
        scale_up=lines.get("ScaleUp", "").partition(" ")[0],
        scale_up_since=_time(lines.get("ScaleUp since")),
    )


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _time(value: Any) -> float | None:
    """From RFC 3339, or from Go's own form: 2026-01-02 15:04:05.678 +0000 UTC. Go's zero time is no time."""
    found = _TIME.search(str(value))
    try:
        moment = datetime.fromisoformat(f"{found[1]}T{found[2]}{found[3] or 'Z'}") if found else None
    except ValueError:
        return None
    return moment.timestamp() if moment and moment > datetime(2000, 1, 1, tzinfo=UTC) else None
