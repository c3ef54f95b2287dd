"""An explanation: an object's chain of causes and symptoms, with what the rules make of them."""

from dataclasses import dataclass, replace
from enum import StrEnum

from inspector.analysis.explain.chain import Chain, follow_chain
from inspector.analysis.explain.errors import SeenError, errors_of
from inspector.analysis.explain.symptoms import Symptoms, symptoms_of
from inspector.analysis.history.blame import Blame, blame_for
from inspector.analysis.history.happenings import Happening
from inspector.analysis.history.node_history import recent_history
from inspector.analysis.managers.life import NodeLife, life_of
from inspector.analysis.managers.ownership import current_status
from inspector.analysis.managers.prospect import Prospect, prospect_of
from inspector.analysis.pressure.picture import Pressure, pressure_on, short_resources
from inspector.analysis.scheduling.autoscaling import node_expected_until
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.pending import is_pending
from inspector.analysis.scheduling.refusals import Refusal, refusals_by
from inspector.analysis.scheduling.verdict import SchedulingVerdict, scheduling_verdict, with_advice
from inspector.audit.auditor import Auditor
from inspector.audit.finding import Finding, Severity
from inspector.audit.report import RuleCoverage, rule_coverage
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

# A shared claim has a place on each of its nodes. Those of the volumes in trouble come after them.
_PLACES_FORESEEN = 12


class Conclusion(StrEnum):
    """The answer in one word. The first that applies counts."""

    FAULT = "fault"  # a warning, or worse, bears on it
    CHECKING = "checking"  # the rules have not all been run yet
    STALE = "stale"  # the data has stopped coming
    IGNORED = "ignored"  # there would be a fault, but the configuration ignores it
    TOO_EARLY = "too-early"  # something is not ready, and is still within its grace period
    WAITING = "waiting"  # a pod has no node, and that is no fault so far: it is new or gated, or a node is coming
    UNEXPLAINED = "unexplained"  # something is not ready, and no rule says why
    SYMPTOMS = "symptoms"  # nothing is broken now, but there are warnings, restarts or terminations
    INCOMPLETE = "incomplete"  # nothing was found, but something could not be checked
    NO_FAULT = "no-fault"  # nothing was found by any check


@dataclass(frozen=True)
class Explanation:
    """All that is known of why an object is as it is. `reports/explain.py` has its words and its record."""

    now: float  # the moment that it holds for
    verdict: Conclusion
    chain: Chain
    symptoms: Symptoms
    errors: list[SeenError]  # the known ones among those that the chain and the symptoms quote
    findings: list[Finding]  # of every object along the chain, the worst first
    ignored: list[Finding]  # warnings and worse that the configuration leaves out
    next_warning: tuple[float, Finding] | None  # the first to come if nothing changes, and when
    rules: RuleCoverage
    scheduling: SchedulingVerdict | None  # for a pod that has no node
    node_promised: bool  # an autoscaler has said that it is bringing a node for that pod
    turned_away: list[Refusal]  # for a node: the pending pods that may be meant for it, and that it does not take
    history: list[Happening]  # of a node over the last day, the oldest first
    pressure: Pressure | None  # of a node that is short of something, or has been
    blame: Blame | None  # for a failing pod that has its like on other nodes
    life: NodeLife  # for a node: its manager and its cordon
    prospect: Prospect | None  # for a pod that has no node: what keeps a new one from coming


def build_explanation(store: Store, auditor: Auditor, subject: ObjectRef, now: float, node: str = "") -> Explanation:
    """Explain a pod, claim, PV, VolumeAttachment or node. With `node`, a volume is seen from that node first."""
    as_of = auditor.as_of(now)
    chain = follow_chain(store, subject, as_of, node=node, settle_seconds=auditor.thresholds.error_seconds)
    symptoms = symptoms_of(store, subject, as_of)
    places = list(dict.fromkeys(chain.places))
    rules = rule_coverage(store, auditor, [name for name, _ in places if name != NO_NODE])
    found = (each for name, objects in places for each in auditor.concerning(name) if _bears_on(each, objects))
    findings = sorted(dict.fromkeys(found), key=lambda each: _order(each, subject))
    ignored = [
        each
        for name, objects in places
        for each in auditor.ignored.get(name, ())
        if each.severity > Severity.INFO and _bears_on(each, objects)
    ]

    scheduling = _scheduling(store, auditor, subject)
    refusals = refusals_by(store, auditor.pending_groups(), subject.key) if subject.kind == "node" else []
    prospect = prospect_of(store, current_status(store, as_of), scheduling) if scheduling else None
    promised = scheduling is not None and (node_expected_until(store, [scheduling.pod]) or 0.0) > as_of
    promised = promised and not (prospect and prospect.has_failed)
    next_warning = None
    if any(each.severity > Severity.INFO for each in findings):
        verdict = Conclusion.FAULT
    elif not auditor.settled:
        verdict = Conclusion.CHECKING
    elif as_of < now:
        verdict = Conclusion.STALE
    elif ignored:
        verdict = Conclusion.IGNORED
    elif chain.broken and (next_warning := _next_warning(auditor, places, as_of)):
        verdict = Conclusion.TOO_EARLY
    elif scheduling is not None:
        verdict = Conclusion.WAITING
    elif chain.broken:
        verdict = Conclusion.UNEXPLAINED
    elif symptoms:
        verdict = Conclusion.SYMPTOMS
    elif rules.unchecked or not chain.fully_known or not symptoms.warnings_known:
        verdict = Conclusion.INCOMPLETE
    else:
        verdict = Conclusion.NO_FAULT
    return Explanation(
        as_of,
        verdict,
        chain,
        symptoms,
        errors_of(store, chain, symptoms),
        findings,
        list(dict.fromkeys(ignored)),
        next_warning,
        rules,
        scheduling,
        promised,
        refusals,
        *_history_and_pressure(store, subject, as_of),
        blame_for(store, store.pods[subject.key]) if subject.kind == "pod" and subject.key in store.pods else None,
        life_of(store, subject.key, as_of, try_places=True) if subject.kind == "node" else NodeLife(),
        prospect if not promised else None,
    )


def _history_and_pressure(store: Store, subject: ObjectRef, now: float) -> tuple[list[Happening], Pressure | None]:
    node = store.nodes.get(subject.key) if subject.kind == "node" else None
    if node is None:
        return [], None
    history = recent_history(store, node, now)
    short = short_resources(node, history)
    return history, pressure_on(store, node, short, now) if short else None


def _scheduling(store: Store, auditor: Auditor, subject: ObjectRef) -> SchedulingVerdict | None:
    pod = store.pods.get(subject.key) if subject.kind == "pod" else None
    if pod is None or not is_pending(pod):
        return None
    for group in auditor.pending_groups():
        for verdict, pods in group.parts:
            # A verdict names the claims of the pod that it was worked out for.
            reusable = verdict.sample is None and verdict.pod.claim_keys() == pod.claim_keys()
            if reusable and any(each is pod for each in pods):
                return replace(with_advice(store, verdict), pod=pod)
    return scheduling_verdict(Overlay(store), pod)


def _order(finding: Finding, subject: ObjectRef) -> tuple[int, bool, bool]:
    """The worst first. Among equals a node's trouble leads its own explanation, and ends that of anything else."""
    own = finding.whole_node and subject == ObjectRef("node", finding.node)
    return -finding.severity, not own, finding.whole_node


def _next_warning(
    auditor: Auditor, places: list[tuple[str, tuple[ObjectRef, ...]]], now: float
) -> tuple[float, Finding] | None:
    firsts = []
    for node, objects in [place for place in places if place[0] != NO_NODE][-_PLACES_FORESEEN:]:
        coming = (pair for pair in auditor.foresee(node, now) if _bears_on(pair[1], objects))
        if first := next(coming, None):
            firsts.append(first)
    return min(firsts, key=lambda pair: pair[0], default=None)


def _bears_on(finding: Finding, objects: tuple[ObjectRef, ...]) -> bool:
    return not objects or finding.explains(*objects)
