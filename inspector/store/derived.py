"""Indexes that only some readers need. Each is built when it is first read, and from then on listens to the store."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from inspector.model.coverage import State
from inspector.model.kinds import Kind
from inspector.model.meta import KubeObject
from inspector.store.index import Index
from inspector.store.store import ObjectChange, Store

T = TypeVar("T", bound=KubeObject)
V = TypeVar("V")


class Derived(Generic[T, V]):
    """A value that is kept from all objects of one kind.

    `update` is given an object's old and new form. `concerns` names the other nodes that an object bears on.
    """

    def __init__(
        self,
        kind: Kind[T],
        empty: Callable[[], V],
        update: Callable[[V, T | None, T | None], None],
        concerns: Callable[[Store, T], Iterable[str]] | None = None,
    ) -> None:
        self.kind, self._empty, self._update, self._concerns = kind, empty, update, concerns
        self._kept: WeakKeyDictionary[Store, V] = WeakKeyDictionary()

    def of(self, store: Store) -> V:
        """The value for a store. If it is first read while the kind loads, it grows with the list."""
        if store not in self._kept:
            value = self._kept[store] = self._empty()
            self._fill(value, store.all(self.kind))
            store.listen([self.kind], partial(self._changed, store, value))
        return self._kept[store]

    def _fill(self, value: V, objects: Mapping[str, T]) -> None:
        for found in objects.values():
            self._update(value, None, found)

    def _changed(self, store: Store, value: V, change: ObjectChange) -> None:
        old, new = cast("T | None", change.old), cast("T | None", change.new)
        self._update(value, old, new)
        # The end of a first list touches every node anyway.
        if self._concerns is not None and store.coverage(self.kind).state is not State.LOADING:
            store.touch(self.kind, {node for each in (old, new) if each for node in self._concerns(store, each)})


class Grouping(Derived[T, Index[T]]):
    """The objects of one kind by group, such as pending pods by owner. `groups` names those of an object."""

    def __init__(
        self,
        kind: Kind[T],
        groups: Callable[[T], Iterable[str]],
        concerns: Callable[[Store, T], Iterable[str]] | None = None,
    ) -> None:
        super().__init__(kind, Index, self._regroup, concerns)
        self.groups = groups

    def _fill(self, value: Index[T], objects: Mapping[str, T]) -> None:
        for key, found in objects.items():  # the store's keys, as `found.key` would make each string again
            for group in self.groups(found):
                value.add(group, key, found)

    def _regroup(self, index: Index[T], old: T | None, new: T | None) -> None:
        if old is not None:
            for group in self.groups(old):
                index.discard(group, old.key)
        if new is not None:
            for group in self.groups(new):
                index.add(group, new.key, new)
