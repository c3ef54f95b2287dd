"""Volumes that are tied to where their pod is not, or cannot be."""

from collections.abc import Iterator

from inspector.analysis.scheduling.node_affinity import unmet
from inspector.analysis.scheduling.pending import pending_since
from inspector.analysis.scheduling.verdict import PendingCause
from inspector.analysis.scheduling.wording import describe_affinity
from inspector.analysis.volumes.diagnosis import VolumeProblem
from inspector.analysis.volumes.topology import affinities
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import earliest_start, is_new, misplaced_pods, node_is_coming
from inspector.audit.phrases import check_first, for_age, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.volumes import diagnoses
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE, NodeSelector
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_Needs = tuple[NodeSelector, ...]  # a node must meet them all
_PLACE_EMPTY = (
    "Add a node there, or restore the volume elsewhere. For new claims, use volumeBindingMode: WaitForFirstConsumer."
)
_MACHINE_GONE = (
    "The data is on that machine's own disk, so bring the machine back under its name. Only if the data may be lost, "
    "delete the claim and then the pod, to start with an empty volume."
)


@rule("volume-topology", needs=(NODES, PODS, PVS, PVCS), uses=(ATTACHMENTS,), scope=(Scope.NODE, Scope.CLUSTER))
def volume_topology(context: RuleContext) -> Iterator[Finding]:
    """A pod's volumes are tied to a zone or node where the pod is not, or cannot run.

    In the first case, the pod is bound to a node that a PersistentVolume's `nodeAffinity` rules out. An attach that
    fails or hangs on that node is part of this finding.

    In the second case, the pod has had no node for `pod-start-seconds`, and no Ready, uncordoned node suits all of its
    volumes. Pods whose volumes need the same nodes share one finding. They are not reported while an autoscaler is
    bringing a node.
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
                    f"The attach fails: {quoted(error)}" if error else "",
                ),
                "Delete the pod, so that it is scheduled where the volume is. If it is the node's label that "
                "is wrong, correct that.",
                about=ObjectRef("pod", pod.key),
                related=(ObjectRef("pv", pv),),
                since=earliest_start([pod]),
                clears=False,
            )


def _unschedulable(context: RuleContext) -> Iterator[Finding]:
    by_needs: dict[_Needs, tuple[list[Pod], tuple[str, ...]]] = {}
    for group in context.memory.pending:
        overdue = context.lasted(group.since, context.thresholds.pod_start_seconds)
        if group.cause is PendingCause.VOLUME_TOPOLOGY and overdue and not node_is_coming(context, group):
            for verdict, pods in group.parts:
                needs = tuple(dict.fromkeys(affinities(context.store, verdict.pod).values()))
                by_needs.setdefault(needs, ([], verdict.unusable))[0].extend(pods)
    for needs, (pods, unusable) in by_needs.items():
        yield _no_node(context, sorted(pods, key=lambda pod: pod.key), needs, unusable)


def _no_node(context: RuleContext, pods: list[Pod], needs: _Needs, unusable: tuple[str, ...]) -> Finding:
    store, since = context.store, min(filter(None, map(pending_since, pods)), default=None)
    by_pv = {pv: affinity for pod in pods for pv, affinity in affinities(store, pod).items()}
    why = f"their volumes need {', and '.join(map(describe_affinity, needs))}"
    if len(pods) == 1:
        why = "; ".join(f"volume {pv} needs {describe_affinity(affinity)}" for pv, affinity in by_pv.items())
    if unusable:
        fits, remedy = f"What fits is cordoned or not Ready: {listed(unusable)}.", "Bring such a node back, or add one."
    else:
        where = " in this file" if store.coverage(NODES).assumed else ""
        fits = f"No node{where} satisfies {agree(len(needs), 'that', 'all of that')}."
        is_local = all(store.all(PVS)[name].is_local for name in by_pv)
        remedy = check_first(context, NODES, "no such node exists") + (_MACHINE_GONE if is_local else _PLACE_EMPTY)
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
