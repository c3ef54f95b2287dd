"""Selectors in one hashable form, and an index that finds the selectors that may match some labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from inspector.model.meta import LabelSelector, Requirement
from inspector.model.selectors import meets

T = TypeVar("T")
Requirements = tuple[Requirement, ...]


def equalities(labels: Mapping[str, str] | None) -> Requirements:
    return tuple(Requirement(key, "In", (value,)) for key, value in (labels or {}).items())


def requirements_of(selector: LabelSelector) -> Requirements:
    return equalities(selector.match_labels) + selector.match_expressions


def with_own_labels(given: Requirements, keys: Iterable[str], operator: str, labels: Mapping[str, str]) -> Requirements:
    """Adds a pod's values for `matchLabelKeys` or `mismatchLabelKeys`, unless the API server has done so."""
    named = {each.key for each in given}
    return given + tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels.keys() - named)


def meets_all(requirements: Requirements, labels: Mapping[str, str]) -> bool:
    return all(meets(each, labels) for each in requirements)


class SelectorIndex(Generic[T]):
    """Items that each have a selector, filed under one label that their selector requires."""

    def __init__(self) -> None:
        self._by_label: dict[str, dict[str, list[T]]] = {}
        self._unfiled: list[T] = []

    def add(self, requirements: Requirements, item: T) -> None:
        required = next((each for each in requirements if each.operator == "In"), None)
        if required is None:
            self._unfiled.append(item)
            return
        by_value = self._by_label.setdefault(required.key, {})
        for value in set(required.values):
            by_value.setdefault(value, []).append(item)

    def candidates(self, labels: Mapping[str, str]) -> Iterator[T]:
        """Every item whose selector matches the labels, and some whose selector does not."""
        yield from self._unfiled
        for key, by_value in self._by_label.items():
            if key in labels:
                yield from by_value.get(labels[key], ())
