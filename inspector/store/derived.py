"""Indexes that only some views need. Each is built when it is first read, and from then on follows every change."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from inspector.model.coverage import State
from inspector.model.kinds import Kind
from inspector.model.meta import KubeObject
from inspector.store.index import Index
from inspector.store.store import Store

T = TypeVar("T", bound=KubeObject)
V = TypeVar("V")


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
        self._kept: WeakKeyDictionary[Store, V] = WeakKeyDictionary()

    def of(self, store: Store) -> V:
        """First read while the kind is still loading, it grows with the list, and never holds up a key."""
        if store not in self._kept:
            value = self._kept[store] = self._empty()
            for found in store.all(self._kind).values():
                self._update(value, None, found)
            store.follow(self._kind, partial(self._changed, store, value))
        return self._kept[store]

    def _changed(self, store: Store, value: V, old: T | None, new: T | None) -> None:
        self._update(value, old, new)
        # The end of a first list touches every node anyway.
        if self._concerns is not None and store.coverage(self._kind).state is not State.LOADING:
            store.touch(self._kind, {node for each in (old, new) if each for node in self._concerns(store, each)})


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
