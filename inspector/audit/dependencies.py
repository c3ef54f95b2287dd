"""What each node's rules read beyond that node, so that it is audited again when that changes, and only then."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

from inspector.model.kinds import Kind
from inspector.store.derived import Grouping
from inspector.store.store import ObjectChange, Store

# Where something was read, and under which key: an object of a kind, a group of a Grouping or of a Tally, or a node.
Dependency = tuple[Hashable, str]

OTHER_NODE = "the objects of a node"
OTHER_FINDINGS = "the findings of a node"


class Dependencies:
    """The readers of each dependency, and the nodes that have become outdated through one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read_by_node: dict[str, set[Dependency]] = {}
        self._readers: dict[Dependency, set[str]] = {}
        self._listening: set[Hashable] = set()
        self._outdated: set[str] = set()

    def record(self, node: str, read: set[Dependency]) -> None:
        """Replace what a node depends on, after its audit."""
        before = self._read_by_node.pop(node, set())
        if read:
            self._read_by_node[node] = read
        for dependency in before - read:
            self._readers[dependency].remove(node)
            if not self._readers[dependency]:
                del self._readers[dependency]
        for dependency in read - before:
            self._readers.setdefault(dependency, set()).add(node)
            self._listen_to(dependency[0])

    def changed(self, where: Hashable, keys: Iterable[str]) -> None:
        if self._readers:
            for key in keys:
                self._outdated.update(self._readers.get((where, key), ()))

    def take_outdated(self) -> set[str]:
        outdated, self._outdated = self._outdated, set()
        return outdated

    def _listen_to(self, where: Hashable) -> None:
        if where in self._listening:
            return
        self._listening.add(where)
        if isinstance(where, Kind):
            self._store.listen([where], self._object_changed)
        elif isinstance(where, Grouping):
            self._store.listen([where.kind], partial(self._member_changed, where))

    def _object_changed(self, change: ObjectChange) -> None:
        self.changed(change.kind, (each.key for each in (change.old, change.new) if each))

    def _member_changed(self, grouping: Grouping[Any], change: ObjectChange) -> None:
        self.changed(grouping, (group for each in (change.old, change.new) if each for group in grouping.groups(each)))
