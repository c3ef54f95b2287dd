"""A bounded history of what changed."""

from typing import Any

from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject
from inspector.store.store import Store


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
