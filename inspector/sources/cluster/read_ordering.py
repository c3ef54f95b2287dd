"""Keeps a consistent read of single objects in order with a watch that may lag behind it, or race it."""

from collections.abc import Collection, Sequence

from inspector.model.meta import KubeObject
from inspector.sources.cluster.endpoint import revision_of


class ReadOrdering:
    """Knows which objects the store has in a version that the watch has yet to reach."""

    def __init__(self) -> None:
        self._checking: set[str] = set()  # being read, and not mentioned by the watch since the read began
        self._again: set[str] = set()
        self._ahead: dict[str, int] = {}  # versions that the store has and the watch has yet to reach

    def begin(self, keys: Collection[str]) -> None:
        self._checking, self._again = set(keys), set()

    def end(self) -> tuple[set[str], set[str]]:
        """The keys whose answer may be used, and those to read again."""
        result = self._checking, self._again
        self.begin(())
        return result

    def overtook(self, objects: Sequence[KubeObject]) -> None:
        for found in objects:
            if (version := _version(found)) is not None:
                self._ahead[found.key] = version

    def current(self, objects: Sequence[KubeObject]) -> Sequence[KubeObject]:
        """The objects from a list or watch that are not older than what the store has."""
        if not self._checking and not self._ahead:
            return objects
        kept = []
        for found in objects:
            key, version = found.key, _version(found)
            self._checking.discard(key)
            if version is None or version >= self._ahead.get(key, 0):
                self._ahead.pop(key, None)
                kept.append(found)
        return kept

    def relisted(self, keys: set[str], resource_version: str) -> Collection[str]:
        """The keys that exist after a list, which cannot speak of objects that are newer than itself."""
        self._again |= self._checking
        self._checking = set()
        reached = revision_of(resource_version)
        self._ahead = {key: ahead for key, ahead in self._ahead.items() if 0 < reached < ahead}
        return keys.union(self._ahead) if self._ahead else keys


def _version(found: KubeObject) -> int | None:
    return revision_of(found.metadata.resource_version) or None
