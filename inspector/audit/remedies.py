"""Remedies that fit the case: the one for a known error, and a cordon only where it can help."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from inspector.analysis.errors.known import Fault, KnownError
from inspector.analysis.nodes.signs import agent_conditions, is_virtual
from inspector.analysis.nodes.status import takes_pods
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding
from inspector.audit.phrases import sentences
from inspector.audit.tally import Tally
from inspector.model.kinds import NODE_EVENTS, NODES
from inspector.store.store import Store

NOT_READY = SymptomKind.DOWN  # a sign of sickness: a kind of symptom, or the type of a condition that an agent raises
_ANY, _TAKES_PODS = "any node", "takes pods"


class _Fleet(NamedTuple):
    """What decides on a cordon, among the nodes of a pool or of the cluster."""

    nodes: int  # up to 2
    takers: int  # of pods, up to 2
    widespread: frozenset[str]  # the signs that several nodes have, and more than half of them


def following(finding: Finding, error: KnownError | None, *, then: str = "") -> Finding:
    """The finding with the cause, outlook and remedy of its error. For an unknown error it stays as it is.

    `then` is advice that holds whatever the error is.
    """
    if error is None:
        return finding
    outlook = error.outlook or (finding.outlook if error.clears is None else "")
    return replace(
        finding,
        message=sentences(finding.message, error.cause),
        cause=error.cause,
        remedy=sentences(error.remedy, error.avoid, then),
        clears=finding.clears if error.clears is None else error.clears,
        outlook=outlook,
        evidence=(*finding.evidence, ("More on this error", error.source)),
        error=error,
    )


def start_symptom(error: KnownError | None) -> Symptom | None:
    """What nodes share that cannot start pods for this error. A workload's own error is no symptom of a node."""
    return Symptom(SymptomKind.NOT_STARTING, error.id) if error and error.fault is not Fault.WORKLOAD else None


def cordon_helps(context: RuleContext, sign: str = "") -> bool:
    """Whether a cordon would help: another node must take pods, and most must not have the same `sign`."""
    node = context.found
    if node is None or node.spec.unschedulable or is_widespread(context, sign):
        return False
    cluster, coverage = context.shared(_FLEETS), context.store.coverage(NODES)
    may_be_an_excerpt = not coverage.whole or (cluster.nodes == 1 and coverage.assumed)
    other_takers = cluster.takers - 1 if takes_pods(node) else cluster.takers
    return other_takers > 0 or may_be_an_excerpt


def with_cordon(context: RuleContext, finding: Finding, sign: str = "") -> Finding:
    """The finding with a cordon as the first step of its remedy, if that helps. By default its symptom is the sign."""
    if not cordon_helps(context, sign or (finding.symptom.kind if finding.symptom else "")):
        return finding
    command = context.commands.inspector("cordon", context.name)
    return replace(finding, remedy=f"Cordon it. {finding.remedy}", action="cordon", command=command)


def is_widespread(context: RuleContext, sign: str) -> bool:
    """Whether most nodes of the cluster, or of this node's pool, have the sign."""
    return any(sign in context.shared(_FLEETS, group).widespread for group in {"", context.node.pool})


def _fleet_entries(store: Store, name: str) -> Iterator[tuple[str, str]]:
    node = store.nodes.get(name)
    if node is None or is_virtual(node):
        return
    signs = [_ANY, *(condition.type for condition, fault in agent_conditions(node) if fault)]
    if takes_pods(node):
        signs.append(_TAKES_PODS)
    if not node.ready:
        signs.append(NOT_READY)
    events = store.events_about(NODE_EVENTS, "Node", name)
    if sum(each.occurrences for each in events if each.reason == "NodeNotReady") > 1:
        signs.append(SymptomKind.FLAPPING)
    yield from ((group, sign) for group in sorted({"", node.pool}) for sign in signs)


def _fleet(counts: Counter[str]) -> _Fleet:
    total = counts[_ANY]
    widespread = {sign for sign, count in counts.items() if count > 1 and count * 2 > total}
    return _Fleet(min(total, 2), min(counts[_TAKES_PODS], 2), frozenset(widespread - {_ANY, _TAKES_PODS}))


_FLEETS = Tally((NODES, NODE_EVENTS), _fleet_entries, _fleet)
