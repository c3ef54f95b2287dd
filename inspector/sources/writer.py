"""What actions need of a cluster: fresh reads, and the only two writes that this program makes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from inspector.model.errors import RefusedError
from inspector.model.kinds import Kind
from inspector.model.meta import KubeObject, Model
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.workload import PodDisruptionBudget

T = TypeVar("T", bound=KubeObject)
# Why the budgets forbid a pod's eviction, and those whose disruption it would use up. That rule lives a layer above.
BudgetRule = Callable[[Iterable[PodDisruptionBudget], Pod], tuple[str, Iterable[PodDisruptionBudget]]]


@dataclass(frozen=True)
class Place:
    """The cluster that an action goes to."""

    context: str
    server: str
    flags: tuple[str, ...]  # make kubectl reach the same cluster as the same user


class ManagedFields(Model, frozen=True):
    """One entry of an object's `metadata.managedFields`."""

    manager: str = ""
    fields_v1: dict[str, Any] = {}


class Writer(ABC):
    """A cluster as actions see it. Every call may block, is safe on any thread, and fails as `kube.errors` do."""

    place: Place
    # Reboots or, given True, replaces a node. Only the demo has it, in place of the user's command.
    simulate_maintenance: Callable[[str, bool], None] | None = None

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def identity(self) -> str: ...

    @abstractmethod
    def get(self, kind: Kind[T], key: str) -> T | None:
        """The object as of now, never from a cache."""

    @abstractmethod
    def get_all(self, kind: Kind[T], *, node: str | None = None, namespace: str | None = None) -> list[T]:
        """As of now and complete, or an error."""

    def only_namespaces(self, kind: Kind[T]) -> list[str]:
        """The namespaces to which a file is confined. Empty for a cluster, where no plan is made from a part."""
        return []

    @abstractmethod
    def may_patch_nodes(self) -> bool | None:
        """None if the server does not say."""

    @abstractmethod
    def may_evict(self, namespace: str) -> bool | None: ...

    @abstractmethod
    def patch_node(self, name: str, patch: dict[str, Any], manager: str, *, dry_run: bool = False) -> Node:
        """Send a JSON merge patch as this field manager. Returns the node as the server then has it."""

    def kubeconfig(self, folder: Path) -> str:
        """The KUBECONFIG that takes a user's command to this cluster as this user. It may write into the folder."""
        raise RefusedError("commands are run only on a real cluster")

    def managed_fields(self, node: str) -> tuple[ManagedFields, ...]:
        """Who last set each of a node's fields. Empty where that is not recorded."""
        return ()

    @abstractmethod
    def evict(self, pod: Pod, grace_period: int | None, *, dry_run: bool = False) -> None:
        """Fails with 409 if another pod now has the name."""


def eviction_body(pod: Pod, grace_period: int | None) -> dict[str, Any]:
    options: dict[str, Any] = {"preconditions": {"uid": pod.metadata.uid}}
    if grace_period is not None:
        options["gracePeriodSeconds"] = grace_period
    metadata = {"name": pod.name, "namespace": pod.metadata.namespace}
    return {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options}
