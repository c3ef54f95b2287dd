"""Selectors in one hashable form, and an index that finds the selectors that may match some labels."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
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
    """Items that each have a selector, filed under their namespace and all the labels that the selector requires.

    One label would not do: the releases of one chart differ in only one of theirs, and any may be that one.
    """

    def __init__(self) -> None:
        # By namespace, by the labels' keys, and by their values.
        self._filed: dict[str | None, dict[tuple[str, ...], dict[tuple[str | None, ...], list[T]]]] = {}

    def add(self, requirements: Requirements, item: T, namespace: str | None = None) -> None:
        """File an item. Without a namespace, it is a candidate in all of them."""
        listing = [each for each in requirements if each.operator == "In"]
        required = sorted((each for each in listing if len(each.values) == 1), key=lambda each: each.key) or listing[:1]
        by_values = self._filed.setdefault(namespace, {}).setdefault(tuple(each.key for each in required), {})
        for values in product(*(set(each.values) for each in required)):
            by_values.setdefault(values, []).append(item)

    def candidates(self, labels: Mapping[str, str], namespace: str = "") -> Iterator[T]:
        """Every item whose selector matches the labels, and some whose selector does not."""
        for scope in (None, namespace):
            for keys, by_values in self._filed.get(scope, {}).items():
                yield from by_values.get(tuple(map(labels.get, keys)), ())
