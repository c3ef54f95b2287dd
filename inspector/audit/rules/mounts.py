"""Volumes that a pod cannot have where it is, or anywhere."""

import re
from collections import Counter
from collections.abc import Iterator

from inspector.analysis.volumes.claims import pod_volumes
from inspector.analysis.volumes.mentions import VOLUME_KINDS
from inspector.analysis.wording import listed, pod_names, pod_objects, quoted
from inspector.audit.drivers import driver_unknown_to_kubelet, mount_failures
from inspector.audit.finding import Finding, Severity
from inspector.audit.look import Look
from inspector.audit.rule import Scope, rule
from inspector.audit.situation import check_first, creating_pods, earliest_scheduled, for_age, is_new, sentences
from inspector.audit.starts import affinities, waiting_for_volumes
from inspector.audit.tally import Tally
from inspector.model.event import Event
from inspector.model.kinds import DAEMON_SETS, NODES, PODS, PVCS, PVS, WARNINGS
from inspector.model.meta import NO_NODE, NodeSelector, Requirement, find_condition
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.selectors import admits, unmet
from inspector.model.units import epoch
from inspector.store.store import Store

_Fit = tuple[bool, tuple[str, ...]]  # whether a usable node fits, or else the unusable ones that do


@rule("mount-failing", needs=(NODES, PODS, WARNINGS), uses=(*VOLUME_KINDS, DAEMON_SETS))
def mount_failing(look: Look) -> Iterator[Finding]:
    """The kubelet keeps failing to mount a volume for a pod that has not started.

    From its warnings, after `pod-settle-seconds`, and only where no fault of the attachment or the driver explains it.
    Pods with the same error share one finding.
    """
    groups: dict[str, list[tuple[Pod, Event]]] = {}
    for pod, event in look.once(mount_failures):
        if pod.key not in look.once(waiting_for_volumes) and not (driver_unknown_to_kubelet(event)):
            groups.setdefault(re.sub(r'for volume "[^"]*"|\[[^]]*\]', "", event.message), []).append((pod, event))
    for group in groups.values():
        pods, message = [pod for pod, _ in group], group[0][1].message
        since = earliest_scheduled(pods)
        volumes = [each for pod in pods for each in pod_volumes(look.store, pod) if each.claim]
        volumes = [each for each in volumes if f'"{each.pv}"' in message] or volumes
        yield look.finding(
            Severity.WARNING,
            f"A mount for {pod_names(pods)} on {look.name} has been failing{for_age(since)}: {quoted(message)}",
            "Fix what the error names. For a disk, check in the storage backend that this machine really has it, and "
            "read the log of the driver's node plugin.",
            about=f"pod/{pods[0].key}",
            related=pod_objects(pods[1:]) + tuple(f"pvc/{each.claim}" for each in volumes),
            since=since,
            outlook="It is retried, and clears only if the cause passes.",
            evidence=tuple(
                (f"Volume handle of {each.pv}", each.backing.handle) for each in volumes[:3] if each.backing
            ),
        )


def _placement_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[str, bool, int]]]:
    if node := store.nodes.get(name):
        yield "", (name, _is_usable(node), hash(frozenset(node.metadata.labels.items())))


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
                f"Pod {pod.key} is on {look.name}, but its volume {pv} needs {_needs(selector)}; this node "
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
        needs = "; ".join(f"volume {pv} needs {_needs(selector)}" for pv, selector in selectors.items())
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
            if _is_usable(node):
                return True, ()
            unusable.append(node.name)
    return False, tuple(sorted(unusable))


def _is_usable(node: Node) -> bool:
    return node.ready and not node.spec.unschedulable


def _needs(selector: NodeSelector) -> str:
    terms = (
        " and ".join(map(_requirement, term.match_expressions + term.match_fields))
        for term in selector.node_selector_terms
    )
    return " or ".join(terms)


def _requirement(each: Requirement) -> str:
    values = ",".join(each.values)
    return f"{each.key}={values}" if each.operator == "In" else f"{each.key} {each.operator} {values}".strip()
