"""Every right that the program can use, and what its lack costs."""

from dataclasses import dataclass
from typing import Literal

from inspector.model import kinds
from inspector.model.kinds import AnyKind

Purpose = Literal["core", "view", "extra", "act"]


@dataclass(frozen=True, slots=True)
class Right:
    """One verb on one resource, and what the user loses without it."""

    purpose: Purpose  # assets/rbac/viewer.yaml grants "core" and "view"
    verb: str
    group: str
    resource: str  # with its subresource, as in a role
    cost: str
    kind: AnyKind | None = None  # tells in which namespaces the right still helps

    @property
    def name(self) -> str:
        """The name of the one object that the right is needed for, or empty."""
        return self.kind.only_name if self.kind else ""

    @property
    def resource_name(self) -> str:
        if self.name:
            return f"{self.resource}/{self.name}"
        return f"{self.resource}.{self.group}" if self.group else self.resource


@dataclass(frozen=True, slots=True)
class RightStatus:
    """The server's answer about one right."""

    right: Right
    allowed: bool | None  # wherever it is needed; None if the server would not say
    namespaces: tuple[str, ...] = ()  # of those that we fall back on, where it is allowed all the same


def _to_read(kind: AnyKind) -> list[Right]:
    costs = {"list": kind.without or f"no {kind}"}
    if kind.watchable:
        costs |= {"watch": "refreshed slowly, not live", "get": "no YAML or fresh check of a single one"}
    purpose: Purpose = "core" if kind in kinds.CORE_KINDS else "view"
    return [Right(purpose, verb, kind.group, kind.resource, cost, kind) for verb, cost in costs.items()]


# Kinds that differ only in a selector need the same rights.
_READ = {
    (kind.group, kind.resource, kind.only_name): kind for kind in kinds.BASE_KINDS if kind.group != kinds.OWN_GROUP
}
RIGHTS = (
    *(right for kind in _READ.values() for right in _to_read(kind)),
    Right("view", "get", "", "pods/log", "no container logs", kinds.PODS),
    Right("extra", "get", "", "nodes/proxy", "no kubelet health, configuration, statistics or logs"),
    Right("extra", "create", "authorization.k8s.io", "subjectaccessreviews", "a node's access is not confirmed"),
    Right("act", "patch", "", "nodes", "no cordon, label, annotate, taint, drain or fence"),
    Right("act", "create", "", "pods/eviction", "no evict or drain", kinds.PODS),
)
