"""A bounded history of what changed."""

from typing import Any

from inspector.analysis.difference import Difference
from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject, Model
from inspector.store.store import Store


class Entry(Model, frozen=True):
    at: float
    what: Difference
    number: int = 0
    inferred: bool = False
    count: int = 1


class Timeline:
    """Calls `store.touch(TIMELINE, nodes)` for the nodes whose entries changed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def observe(self, kind: AnyKind, old: KubeObject | None, new: KubeObject | None, at: float) -> None:
        """One of the store's observers."""

    def clear(self) -> None:
        """When the store is reset."""

    def documents(self) -> list[dict[str, Any]]:
        """For a snapshot's extras."""
        return []

    def entries(self, node: str) -> list[Entry]:
        return []
