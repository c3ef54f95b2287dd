"""Indexes that only some views need. Each is built when it is first read, and from then on follows every change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import KubeObject
from inspector.store.dirty import Dirty
from inspector.store.index import Index
from inspector.store.store import Store

T = TypeVar("T", bound=KubeObject)
V = TypeVar("V")


@dataclass
class _Kept(Generic[V]):
    value: V
    dirty: Dirty
    revision: int = -1


class Derived(Generic[T, V]):
    def __init__(
        self,
        kind: Kind[T],
        empty: Callable[[], V],
        update: Callable[[V, T | None, T | None], None],
        concerns: Callable[[Store, T], Iterable[str]] | None = None,
    ) -> None:
        """`update` is given an object's old and new form. `concerns` names the other nodes that an object bears on."""
        self._kind, self._empty, self._update, self._concerns = kind, empty, update, concerns
        self._kept: WeakKeyDictionary[Store, _Kept[V]] = WeakKeyDictionary()

    def of(self, store: Store) -> V:
        kind, kept = self._kind, self._kept.get(store)
        if kept is None:
            kept = self._kept[store] = _Kept(self._empty(), store.subscribe([kind]))
            store.observers.append(partial(self._observe, store, kept))
        # Observers hear of every change only while the kind is whole.
        if kept.dirty.everything or (kept.revision != store.revision(kind) and not store.coverage(kind).whole):
            kept.value, kept.revision, kept.dirty.everything = self._empty(), store.revision(kind), False
            for found in store.all(kind).values():
                self._update(kept.value, None, found)
        return kept.value

    def _observe(
        self, store: Store, kept: _Kept[V], kind: AnyKind, old: KubeObject | None, new: KubeObject | None, _at: float
    ) -> None:
        if kind is not self._kind:
            return
        before, after = cast(T | None, old), cast(T | None, new)
        self._update(kept.value, before, after)
        if self._concerns is not None:
            store.touch(kind, {node for each in (before, after) if each for node in self._concerns(store, each)})
        kept.dirty.nodes.clear()


def grouped(
    kind: Kind[T], groups: Callable[[T], Iterable[str]], concerns: Callable[[Store, T], Iterable[str]] | None = None
) -> Derived[T, Index[T]]:
    def update(index: Index[T], old: T | None, new: T | None) -> None:
        if old is not None:
            for group in groups(old):
                index.discard(group, old.key)
        if new is not None:
            for group in groups(new):
                index.add(group, new.key, new)

    return Derived(kind, Index, update, concerns)
