"""A memory of bounded size."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(dict[K, V]):
    """A dict that forgets its oldest entries."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def remember(self, key: K, value: V) -> None:
        self.pop(key, None)
        self[key] = value
        if len(self) > self._limit:
            for oldest in list(self)[: self._limit // 10]:
                del self[oldest]
