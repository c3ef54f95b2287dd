"""The coverage of a kind, from that of the scopes in which it is read."""

from collections.abc import Mapping
from dataclasses import replace

from inspector.model.coverage import Coverage, State


def combine(wide: Coverage, by_namespace: Mapping[str, Coverage], node: str | None) -> Coverage:
    """`wide` is for all namespaces, and `by_namespace` for those tried when that is forbidden."""
    coverage = _of_namespaces(wide, by_namespace) if by_namespace else wide
    if node is None or not coverage.has_data:
        return coverage
    state = State.PARTIAL if coverage.state is State.COMPLETE else coverage.state
    return replace(coverage, state=state, nodes=frozenset({node}))


def _of_namespaces(wide: Coverage, by_namespace: Mapping[str, Coverage]) -> Coverage:
    for state in (State.NOT_COLLECTED, State.LOADING):
        for coverage in by_namespace.values():
            if coverage.state is state:
                return coverage
    readable = {namespace: coverage for namespace, coverage in by_namespace.items() if coverage.has_data}
    if not readable:
        return wide
    worst = max(readable.values(), key=lambda one: (one.state is State.STALE, one.polled, -(one.since or 0)))
    if worst.state is not State.STALE:
        worst = replace(worst, state=State.PARTIAL, reason="; ".join(filter(None, (wide.reason, worst.reason))))
    return replace(worst, namespaces=frozenset(readable))
