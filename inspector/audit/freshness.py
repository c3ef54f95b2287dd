"""Up to when each kind is known, so that our own outage never runs a grace period out."""

from collections.abc import Iterable

from inspector.model.coverage import State
from inspector.model.kinds import AnyKind
from inspector.store.store import Store

# A watch that has come back first delivers what it missed.
_CATCH_UP_SECONDS = 3.0


class Freshness:
    """The kinds that are stale or only just back, each with the time up to which it is known."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known_until: dict[AnyKind, float] = {}
        self._back_at: dict[AnyKind, float] = {}

    @property
    def any_stale(self) -> bool:
        return bool(self._known_until)

    def as_of(self, kinds: Iterable[AnyKind], now: float) -> float:
        return min([now, *(self._known_until[kind] for kind in kinds if kind in self._known_until)])

    def update(self, kinds: Iterable[AnyKind], now: float) -> bool:
        """Read the kinds' coverage again. True if anything changed."""
        before = dict(self._known_until)
        for kind in kinds:
            coverage = self._store.coverage(kind)
            if coverage.state is State.STALE or (coverage.polled and kind.watchable):
                self._known_until[kind] = coverage.since or before.get(kind, now)
                self._back_at.pop(kind, None)
            elif kind in before and now >= self._back_at.setdefault(kind, now) + _CATCH_UP_SECONDS:
                del self._known_until[kind], self._back_at[kind]
        return self._known_until != before
