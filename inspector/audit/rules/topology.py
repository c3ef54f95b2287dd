"""Volumes that are tied to where their pod is not, or cannot be."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.status import takes_pods
from inspector.analysis.scheduling.node_affinity import unmet
from inspector.analysis.scheduling.wording import describe_affinity
from inspector.analysis.volumes.diagnosis import VolumeProblem
from inspector.analysis.volumes.topology import NodeFinder, affinities
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import earliest_start, is_new, misplaced_pods
from inspector.audit.phrases import check_first, for_age, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.audit.volumes import diagnoses
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE, NodeSelector, find_condition
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

_Needs = tuple[NodeSelector, ...]  # a node must meet them all


def _placement_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[str, bool, int]]]:
    if node := store.nodes.get(name):
        yield "", (name, takes_pods(node), hash(frozenset(node.metadata.labels.items())))


class _Fits:
    """Answers that hold until a node's labels or usability change. No two are equal, so then its readers are told."""

    def __init__(self, _: Counter[tuple[str, bool, int]]) -> None:
        self._finder: NodeFinder | None = None
        self._known: dict[_Needs, list[str] | None] = {}

    def unusable(self, store: Store, needs: _Needs) -> list[str] | None:
        """The nodes that fit, but are cordoned or not Ready. None if a usable one fits."""
        if needs not in self._known:
            self._finder = self._finder or NodeFinder(store)
            usable = any(map(takes_pods, self._finder.admitted(needs)))
            self._known[needs] = None if usable else sorted(node.name for node in self._finder.admitted(needs))
        return self._known[needs]


_FITS = Tally((NODES,), _placement_entries, _Fits)


@rule("volume-topology", needs=(NODES, PODS, PVS, PVCS), uses=(ATTACHMENTS,), scope=(Scope.NODE, Scope.CLUSTER))
def volume_topology(context: RuleContext) -> Iterator[Finding]:
    """A pod's volumes are tied to a zone or node where it is not, or cannot be.

    Either a pod is bound to a node that a PV's `nodeAffinity` rules out, or it has been unschedulable for
    `pod-start-seconds` and no Ready, uncordoned node satisfies all of its PVs. Unschedulable pods whose
    volumes need the same share one finding. An attach that fails or hangs on the wrong node is part of this finding.
    """
    if context.name == NO_NODE:
        yield from _unschedulable(context)
        return
    for pod, pv, selector in context.once(misplaced_pods):
        if not is_new(context):
            terms = (unmet(term, context.node) for term in selector.node_selector_terms)
            failing = min(terms, key=len, default=[])
            labels = context.node.metadata.labels
            has = [
                f"has {each.key}={labels[each.key]}" if each.key in labels else f"lacks the label {each.key}"
                for each in failing
            ]
            error = next(
                (each.error for each in diagnoses(context, VolumeProblem.ATTACH_FAILED) if each.facts.pv == pv), ""
            )
            yield context.finding(
                Severity.WARNING,
                sentences(
                    f"Pod {pod.key} is on {context.name}, but its volume {pv} needs "
                    f"{describe_affinity(selector)}; this "
                    f"node {listed(has) or 'is ruled out'}.",
                    error and f"The attach fails: {quoted(error)}",
                ),
                "Delete the pod, so that it is scheduled where the volume is. If it is the node's label that "
                "is wrong, correct that.",
                about=ObjectRef("pod", pod.key),
                related=(ObjectRef("pv", pv),),
                since=earliest_start([pod]),
                clears=False,
            )


def _unschedulable(context: RuleContext) -> Iterator[Finding]:
    store = context.store
    groups: dict[_Needs, list[Pod]] = {}
    for pod in store.on_node(PODS, NO_NODE) if store.coverage(NODES).whole else ():
        needs = tuple(dict.fromkeys(affinities(store, pod).values()))
        if needs and context.lasted(_unscheduled_since(pod), context.thresholds.pod_start_seconds):
            groups.setdefault(needs, []).append(pod)
    for needs, pods in groups.items():
        if (unusable := context.shared(_FITS).unusable(store, needs)) is not None:
            yield _no_node(context, sorted(pods, key=lambda pod: pod.key), needs, unusable)


def _unscheduled_since(pod: Pod) -> float | None:
    """None if the scheduler is not trying."""
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    if pod.deleting or pod.finished or (scheduled and scheduled.reason == "SchedulingGated"):
        return None
    return epoch((scheduled and scheduled.last_transition_time) or pod.metadata.creation_timestamp)


def _no_node(context: RuleContext, pods: list[Pod], needs: _Needs, unusable: list[str]) -> Finding:
    store, since = context.store, min(filter(None, map(_unscheduled_since, pods)), default=None)
    by_pv = {pv: affinity for pod in pods for pv, affinity in affinities(store, pod).items()}
    why = f"their volumes need {', and '.join(map(describe_affinity, needs))}"
    if len(pods) == 1:
        why = "; ".join(f"volume {pv} needs {describe_affinity(affinity)}" for pv, affinity in by_pv.items())
    if unusable:
        fits, remedy = f"What fits is cordoned or not Ready: {listed(unusable)}.", "Bring such a node back, or add one."
    else:
        where = " in this file" * store.coverage(NODES).assumed
        fits = f"No node{where} satisfies {agree(len(needs), 'that', 'all of that')}."
        remedy = check_first(context, NODES, "no such node exists") + (
            "Add a node there, or restore the volume elsewhere. For new claims, use volumeBindingMode: "
            "WaitForFirstConsumer."
        )
    claims = (ObjectRef("pvc", claim) for pod in pods for claim in pod.claim_keys())
    return context.finding(
        Severity.WARNING,
        for_age(
            capitalized(f"{pod_names(pods)} {agree(len(pods), 'has', 'have')} had no node"), since, f": {why}. {fits}"
        ),
        remedy,
        about=ObjectRef("pod", pods[0].key),
        related=(*pod_objects(pods[1:]), *(ObjectRef("pv", pv) for pv in by_pv), *dict.fromkeys(claims)),
        since=since,
        clears=None if unusable else False,
    )
