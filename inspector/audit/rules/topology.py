"""Volumes that are tied to where their pod is not, or cannot be."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.status import takes_pods
from inspector.analysis.volumes.topology import affinities, describe_affinity
from inspector.analysis.wording import listed
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import creating_pods, earliest_scheduled
from inspector.audit.finding import Finding, Severity
from inspector.audit.look import Look
from inspector.audit.phrases import check_first, for_age, sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.model.kinds import NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE, NodeSelector, find_condition
from inspector.model.selectors import admits, unmet
from inspector.model.units import epoch
from inspector.store.store import Store

_Fit = tuple[bool, tuple[str, ...]]  # whether a usable node fits, or else the unusable ones that do


def _placement_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[str, bool, int]]]:
    if node := store.nodes.get(name):
        yield "", (name, takes_pods(node), hash(frozenset(node.metadata.labels.items())))


class _Fits(dict[tuple[NodeSelector, ...], _Fit]):
    """Answers that hold until a node's labels or usability change."""

    def __init__(self, _: Counter[tuple[str, bool, int]]) -> None:
        super().__init__()

    def __ne__(self, other: object) -> bool:
        return self is not other


_FITS = Tally((NODES,), _placement_entries, _Fits)


@rule("volume-topology", needs=(NODES, PODS, PVS, PVCS), scope=(Scope.NODE, Scope.CLUSTER))
def volume_topology(look: Look) -> Iterator[Finding]:
    """A pod's volumes are tied to a zone or node where it is not, or cannot be.

    Either a pod is bound to a node that a PV's `nodeAffinity` rules out, or it has been unschedulable for
    `pod-start-seconds` and no Ready, uncordoned node satisfies all of its PVs.
    """
    if look.name == NO_NODE:
        yield from _unschedulable(look)
        return
    for pod in look.once(creating_pods):
        for pv, selector in affinities(look.store, pod).items():
            if admits(selector, look.node) or is_new(look):
                continue
            terms = (unmet(term, look.node) for term in selector.node_selector_terms)
            failing = min(terms, key=len, default=[])
            labels = look.node.metadata.labels
            has = [
                f"has {each.key}={labels[each.key]}" if each.key in labels else f"lacks the label {each.key}"
                for each in failing
            ]
            yield look.finding(
                Severity.WARNING,
                f"Pod {pod.key} is on {look.name}, but its volume {pv} needs {describe_affinity(selector)}; this node "
                f"{listed(has) or 'is ruled out'}.",
                "Delete the pod, so that it is scheduled where the volume is. If it is the node's label that "
                "is wrong, correct that.",
                about=f"pod/{pod.key}",
                related=(f"pv/{pv}",),
                since=earliest_scheduled([pod]),
                clears=False,
            )


def _unschedulable(look: Look) -> Iterator[Finding]:
    store = look.store
    for pod in store.on_node(PODS, NO_NODE) if store.coverage(NODES).whole else ():
        selectors = affinities(store, pod)
        if not selectors or pod.deleting or pod.finished:
            continue
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        since = epoch((scheduled and scheduled.last_transition_time) or pod.metadata.creation_timestamp)
        if (scheduled and scheduled.reason == "SchedulingGated") or not look.lasted(
            since, look.thresholds.pod_start_seconds
        ):
            continue
        fits, key = look.shared(_FITS), tuple(selectors.values())
        if key not in fits:
            fits[key] = _fit(store, key)
        usable, unusable = fits[key]
        if usable:
            continue
        needs = "; ".join(f"volume {pv} needs {describe_affinity(selector)}" for pv, selector in selectors.items())
        nowhere = (
            f"No node{' in this file' * store.coverage(NODES).assumed} satisfies "
            f"{'that' if len(key) == 1 else 'all of that'}."
        )
        yield look.finding(
            Severity.WARNING,
            sentences(
                f"Pod {pod.key} has had no node{for_age(since)}: {needs}.",
                f"What fits is cordoned or not Ready: {listed(unusable)}." if unusable else nowhere,
            ),
            "Bring such a node back, or add one."
            if unusable
            else check_first(look, NODES, "no such node exists")
            + (
                "Add a node there, or restore the volume elsewhere. For new claims, use volumeBindingMode: "
                "WaitForFirstConsumer."
            ),
            about=f"pod/{pod.key}",
            related=(*(f"pv/{pv}" for pv in selectors), *(f"pvc/{claim}" for claim in pod.claim_keys())),
            since=since,
            clears=None if unusable else False,
        )


def _fit(store: Store, selectors: tuple[NodeSelector, ...]) -> _Fit:
    unusable = []
    for node in store.nodes.values():
        if all(admits(selector, node) for selector in selectors):
            if takes_pods(node):
                return True, ()
            unusable.append(node.name)
    return False, tuple(sorted(unusable))
