"""Who needs to know which nodes changed: subscribers, and results that are kept per node."""

from collections.abc import Collection, Iterable
from typing import Any
from weakref import WeakSet

from inspector.model.kinds import AnyKind


class Dirty:
    """The nodes that changed since the subscriber last looked. It subscribes for as long as it is referenced."""

    def __init__(self, kinds: Iterable[AnyKind]) -> None:
        self.kinds = frozenset(kinds)
        self.nodes: set[str] = set()
        self.everything = True

    def __bool__(self) -> bool:
        return self.everything or bool(self.nodes)


class Invalidation:
    def __init__(self) -> None:
        self._subscribers: WeakSet[Dirty] = WeakSet()
        self._memos: dict[object, dict[str, Any]] = {}
        self._memos_by_kind: dict[AnyKind, list[dict[str, Any]]] = {}

    def subscribe(self, kinds: Iterable[AnyKind]) -> Dirty:
        dirty = Dirty(kinds)
        self._subscribers.add(dirty)
        return dirty

    def memo(self, owner: object, kinds: Iterable[AnyKind]) -> dict[str, Any]:
        memo = self._memos.get(owner)
        if memo is None:
            memo = self._memos[owner] = {}
            for kind in kinds:
                self._memos_by_kind.setdefault(kind, []).append(memo)
        return memo

    def touch(self, kind: AnyKind, nodes: Collection[str]) -> None:
        for memo in self._memos_by_kind.get(kind, ()):
            if memo:
                for node in nodes:
                    memo.pop(node, None)
        for dirty in self._subscribers:
            if kind in dirty.kinds:
                dirty.nodes.update(nodes)

    def touch_all(self, kind: AnyKind) -> None:
        for memo in self._memos_by_kind.get(kind, ()):
            memo.clear()
        for dirty in self._subscribers:
            if kind in dirty.kinds:
                dirty.everything = True
