"""How much is known of a kind. Unknown is not empty."""

from dataclasses import dataclass, replace
from enum import StrEnum


class State(StrEnum):
    LOADING = "loading"
    COMPLETE = "complete"
    PARTIAL = "partial"
    STALE = "stale"
    FORBIDDEN = "forbidden"
    NOT_SERVED = "not-served"
    NOT_COLLECTED = "not-collected"


class StaleCause(StrEnum):
    """Why a kind is stale."""

    DISCONNECTED = "disconnected"  # there is no working watch
    BEHIND = "behind"  # there is one, but its changes reach the store late
    STALLED = "stalled"  # the API server answers, but its storage does not


@dataclass(frozen=True)
class Coverage:
    state: State
    # Why it is not complete. While loading, a reason means that the first list is failing and being retried.
    reason: str = ""
    # When the trouble began; for a complete kind that may not be watched, when it was listed.
    since: float | None = None
    # When set, only these namespaces or nodes are known whole. A stale kind keeps its scope.
    namespaces: frozenset[str] | None = None
    nodes: frozenset[str] | None = None
    # The kind appears in a file that does not say whether all of it is there.
    assumed: bool = False
    # Listed from a cache that may lag, so an absent object or an old Lease must be confirmed by a consistent read.
    cached: bool = False
    # Listed again now and then, as it may not be watched.
    polled: bool = False
    cause: StaleCause = StaleCause.DISCONNECTED  # when it is stale

    @property
    def has_data(self) -> bool:
        return self.state in (State.COMPLETE, State.PARTIAL, State.STALE)

    @property
    def absent(self) -> bool:
        """The cluster or the file does not have the kind, and no attempt to read it has failed."""
        return self.state is State.NOT_SERVED or (self.state is State.NOT_COLLECTED and not self.reason)

    @property
    def whole(self) -> bool:
        """Every object of the kind is known, though perhaps as of some time ago."""
        return self.state in (State.COMPLETE, State.STALE) and self.namespaces is None and self.nodes is None

    @property
    def live(self) -> bool:
        return self.state in (State.COMPLETE, State.PARTIAL) and not self.polled

    @property
    def extent(self) -> "Coverage":
        """How much is known, leaving out how fresh it is and for which nodes."""
        state = self.state
        if state is State.STALE:
            state = State.COMPLETE if self.whole else State.PARTIAL
        return replace(self, state=state, reason="", since=None, nodes=None, polled=False, cause=Coverage.cause)

    def covers_node(self, node: str) -> bool:
        """Everything of this kind that belongs to the node is known; one node may be ready before the rest."""
        return self.whole or (self.namespaces is None and self.nodes is not None and node in self.nodes)

    def covers_namespace(self, namespace: str) -> bool:
        return self.whole or (
            self.has_data and self.nodes is None and self.namespaces is not None and namespace in self.namespaces
        )


NOT_COLLECTED = Coverage(State.NOT_COLLECTED)
LOADING = Coverage(State.LOADING)
COMPLETE = Coverage(State.COMPLETE)
