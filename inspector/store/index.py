"""The container that the store is built from."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

V = TypeVar("V")


class Index(Generic[V]):
    """Members by group. A group vanishes with its last member, so churn leaves nothing behind."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, V]] = {}

    def __getitem__(self, group: str) -> Mapping[str, V]:
        return self._groups.get(group) or {}

    def __contains__(self, group: str) -> bool:
        return group in self._groups

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def add(self, group: str, key: str, value: V) -> None:
        members = self._groups.get(group)
        if members is None:
            self._groups[group] = {key: value}
        else:
            members[key] = value

    def discard(self, group: str, key: str) -> None:
        members = self._groups.get(group)
        if members is not None:
            members.pop(key, None)
            if not members:
                del self._groups[group]
