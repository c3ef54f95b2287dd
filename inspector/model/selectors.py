"""Label selectors, node selectors and tolerations."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from inspector.model.errors import InputError
from inspector.model.meta import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import Node, Taint
from inspector.model.pod import Toleration
from inspector.model.workload import Placement

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})")
_COMPARISON = re.compile(rf"({_KEY})\s*(==|!=|=)\s*({_VALUE})")
_ORDER = re.compile(rf"({_KEY})\s*([<>])\s*([0-9]{{1,18}})")
_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\((\s*(?:{_NAME}\s*)?(?:,\s*(?:{_NAME}\s*)?)*)\)")
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt", "in": "In", "notin": "NotIn"}


def parse_selector(text: str) -> LabelSelector:
    """A selector as kubectl's -l takes it."""
    if not text.strip():
        return LabelSelector()
    terms = re.split(r",(?![^(]*\))", text)
    return LabelSelector(match_expressions=tuple(_requirement(term.strip(), text) for term in terms))


def _requirement(term: str, selector: str) -> Requirement:
    if match := _EXISTS.fullmatch(term):
        return Requirement(match[2], "DoesNotExist" if match[1] else "Exists")
    if match := _COMPARISON.fullmatch(term) or _ORDER.fullmatch(term) or _SET.fullmatch(term):
        return Requirement(match[1], _OPERATORS[match[2]], tuple(value.strip() for value in match[3].split(",")))
    raise InputError(f"{term!r} in the selector {selector!r} is not key, !key, key=value, key!=value or key in (a,b)")


def meets(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value is not None and len(requirement.values) == 1:
            try:
                difference = int(value) - int(requirement.values[0])
            except ValueError:
                return False
            return difference > 0 if requirement.operator == "Gt" else difference < 0
    return False


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """A null selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and all(labels.get(key) == value for key, value in selector.match_labels.items())
        and all(meets(requirement, labels) for requirement in selector.match_expressions)
    )


def unmet(term: NodeSelectorTerm, node: Node) -> list[Requirement]:
    fields = {"metadata.name": node.name}
    return [each for each in term.match_expressions if not meets(each, node.metadata.labels)] + [
        each for each in term.match_fields if not meets(each, fields)
    ]


def admits(selector: NodeSelector | None, node: Node) -> bool:
    """No selector admits every node; a term without requirements admits none."""
    return selector is None or any(
        (term.match_expressions or term.match_fields) and not unmet(term, node) for term in selector.node_selector_terms
    )


def may_run_on(placement: Placement, node: Node) -> bool:
    """By a pod's node selector and required node affinity."""
    labels = node.metadata.labels
    required = placement.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    return all(labels.get(key) == value for key, value in placement.node_selector.items()) and admits(required, node)


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or (toleration.operator in ("", "Equal") and toleration.value == taint.value)


def barring_taints(tolerations: Collection[Toleration], node: Node) -> Iterator[Taint]:
    """The node's taints that keep the scheduler from placing a pod with these tolerations."""
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not any(tolerates(each, taint) for each in tolerations):
            yield taint


def seconds_until_evicted(tolerations: Iterable[Toleration], taints: Iterable[Taint]) -> int | None:
    """How long the taint eviction controller lets a pod stay, or None for ever.

    For each NoExecute taint only the first matching toleration counts, and the shortest of those wins.
    """
    tolerations = tuple(tolerations)
    waits = []
    for taint in taints:
        if taint.effect != "NoExecute":
            continue
        used = next((toleration for toleration in tolerations if tolerates(toleration, taint)), None)
        if used is None:
            return 0
        if used.toleration_seconds is not None:
            waits.append(max(0, used.toleration_seconds))
    return min(waits, default=None)
