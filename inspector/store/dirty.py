"""Subscriptions: which nodes have changed for each reader since it last asked."""

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Any
from weakref import WeakSet

from inspector.model.kinds import AnyKind


class Output(Enum):
    """What is worked out from the store by node. Whoever makes it touches the nodes for which it changed."""

    FINDINGS = auto()
    TIMELINE = auto()


Topic = AnyKind | Output


class Dirty:
    """The nodes that changed since the subscriber last took them. It subscribes for as long as it is referenced."""

    def __init__(self, topics: Iterable[Topic]) -> None:
        self.topics = frozenset(topics)
        self.kinds = frozenset(topic for topic in self.topics if not isinstance(topic, Output))
        self.nodes: set[str] = set()
        self.everything = True

    def __bool__(self) -> bool:
        return self.everything or bool(self.nodes)


class Subscriptions:
    """Passes each touch to the subscribers, and drops the results that `per_node` keeps for the touched nodes."""

    def __init__(self) -> None:
        self._subscribers: WeakSet[Dirty] = WeakSet()
        self._results: dict[object, dict[str, Any]] = {}
        self._results_by_topic: dict[Topic, list[dict[str, Any]]] = {}

    def subscribe(self, topics: Iterable[Topic]) -> Dirty:
        dirty = Dirty(topics)
        self._subscribers.add(dirty)
        return dirty

    def results_of(self, function: object, topics: Iterable[Topic]) -> dict[str, Any]:
        results = self._results.get(function)
        if results is None:
            results = self._results[function] = {}
            for topic in topics:
                self._results_by_topic.setdefault(topic, []).append(results)
        return results

    def is_followed(self, topic: Topic) -> bool:
        """Whether it matters to anyone which nodes change. During a command's first lists it does not."""
        has_results = any(self._results_by_topic.get(topic, ()))
        return has_results or any(topic in each.topics and not each.everything for each in self._subscribers)

    def touch(self, topic: Topic, nodes: Collection[str]) -> None:
        for results in self._results_by_topic.get(topic, ()):
            if results:
                for node in nodes:
                    results.pop(node, None)
        for dirty in self._subscribers:
            if topic in dirty.topics:
                dirty.nodes.update(nodes)

    def touch_all(self, topic: Topic) -> None:
        for results in self._results_by_topic.get(topic, ()):
            results.clear()
        for dirty in self._subscribers:
            if topic in dirty.topics:
                dirty.everything = True
