"""The smallest changes that let a pod onto a node. Each is tried on the overlay, and kept only if the pod then fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import islice

from msgspec.structs import replace

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.priorities import NODE_CRITICAL
from inspector.analysis.scheduling import changes as c
from inspector.analysis.scheduling import reasons as r
from inspector.analysis.scheduling.changes import Change
from inspector.analysis.scheduling.fit import NodeFit, PodFilters, fit_pod
from inspector.analysis.scheduling.folding import FoldedNodes, distinct_reasons, fold, is_condition_taint, is_near
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import nodes_worth_trying
from inspector.analysis.scheduling.preemption import preemption
from inspector.analysis.scheduling.reasons import ClaimProblem, Reason
from inspector.model.kinds import NODES, STORAGE_CLASSES
from inspector.model.meta import Requirement
from inspector.model.node import HOSTNAME
from inspector.model.pod import Pod
from inspector.model.quantity import counts_bytes
from inspector.model.selectors import meets

_GROUPS_TRIED = 4
_FIXES_KEPT = 3
_MOST_CHANGES = 4
_MODELS_TRIED = 8
_MIB = 2**20


@dataclass(frozen=True, slots=True)
class Fix:
    """Changes that together let the pod onto a node."""

    changes: tuple[Change, ...]
    node: str  # one that then takes it; empty for a node that is to be added
    certain: bool = True  # if not, nothing known then speaks against the node, but something is not known


@dataclass(frozen=True, slots=True)
class AbsentLabel:
    """A label that the pod requires and that no node has, with what may have been meant."""

    requirement: Requirement
    meant: Requirement | None


def absent_label(overlay: Overlay, nearest: NodeFit) -> AbsentLabel | None:
    """The first label that the nearest node lacks and that no other node has either."""
    if not overlay.store.coverage(NODES).whole:
        return None
    for reason in nearest.reasons:
        if isinstance(reason, r.LabelMismatch) and reason.requirement.key != "metadata.name":
            wanted = reason.requirement
            if absent := overlay.once((AbsentLabel, wanted), partial(_if_absent, overlay, wanted)):
                return absent
    return None


def _if_absent(overlay: Overlay, wanted: Requirement) -> AbsentLabel | None:
    if any(meets(wanted, node.metadata.labels) for node in overlay.nodes.values()):
        return None
    return AbsentLabel(wanted, _meant(overlay, wanted))


def _meant(overlay: Overlay, wanted: Requirement) -> Requirement | None:
    """The same key with a value that is spelt nearly alike, or the same value under such a key."""
    labels = [node.metadata.labels for node in overlay.nodes.values()]
    values = sorted({each[wanted.key] for each in labels if wanted.key in each})
    if wanted.operator == "In" and wanted.key != HOSTNAME:
        for value in wanted.values:
            if close := closest(value, values):
                return replace(wanted, values=(close,))
    keys = sorted({key for each in labels for key in each})
    close = None if values else closest(wanted.key, keys)
    renamed = replace(wanted, key=close or "")
    return renamed if close and any(meets(renamed, each) for each in labels) else None


def closest(word: str, known: Sequence[str]) -> str | None:
    """The one that a misspelt word may have meant."""
    by_lower = {each.lower(): each for each in known}
    close = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[close[0]] if close else None


def find_fixes(overlay: Overlay, pod: Pod, groups: list[FoldedNodes], absent: AbsentLabel | None) -> list[Fix]:
    """The fixes for a pod that these groups of nodes all refuse, the smallest first."""
    if absent is not None and absent.meant is not None:
        return _after(overlay, pod, c.ChangeSelector(absent.requirement, absent.meant))
    found: list[Fix | None] = []
    if belongs_to_node(pod):
        found.append(_by_priority(overlay, pod, groups[0]))
    near = [group for group in groups[1:_GROUPS_TRIED] if is_near(group.nearest)]
    for group in (groups[0], *near):
        found += [next(filter(None, (_tried(overlay, pod, *each) for each in _options(overlay, pod, group))), None)]
        if group is groups[0] and not belongs_to_node(pod):
            found.append(_one_more_node(overlay, pod, groups))
    return _smallest([fix for fix in found if fix])


def _smallest(fixes: list[Fix]) -> list[Fix]:
    """Those with the fewest changes first, and none that takes all the sorts of change of an earlier one."""
    kept: list[Fix] = []
    for fix in sorted(fixes, key=lambda each: len(each.changes)):
        sorts = set(map(type, fix.changes))
        if not any(sorts.issuperset(map(type, each.changes)) for each in kept):
            kept.append(fix)
    return kept[:_FIXES_KEPT]


def _after(overlay: Overlay, pod: Pod, first: Change) -> list[Fix]:
    """The fixes that begin with a correction, which may bring other nodes into question."""
    with overlay.trial():
        corrected = first.apply(overlay, pod)
        groups = fold(fit_pod(overlay, corrected, nodes_worth_trying(overlay, corrected)).nodes)
        if not groups:
            return []
        if groups[0].fits is not False:
            return [Fix((first,), groups[0].names[0], certain=bool(groups[0].fits))]
        rest = find_fixes(overlay, corrected, groups, None)
    return [Fix((first, *fix.changes), fix.node, fix.certain) for fix in rest]


def _tried(overlay: Overlay, pod: Pod, changes: Sequence[Change], node: str) -> Fix | None:
    with overlay.trial():
        for change in changes:
            pod = change.apply(overlay, pod)
        answer = PodFilters(overlay, pod).check(overlay.nodes[node])
    if answer.reasons:
        return None
    return Fix(tuple(changes), "" if node == c.NEW_NODE else node, certain=bool(answer.fits))


def _options(overlay: Overlay, pod: Pod, group: FoldedNodes) -> Iterator[tuple[list[Change], str]]:
    """Sets of changes that answer every reason of the group's nearest node, the gentler first."""
    nearest = group.nearest
    answers = [_answers(overlay, pod, nearest.node, reason) for reason in distinct_reasons(nearest)]
    if all(answers) and len(answers) <= _MOST_CHANGES:
        for choice in range(max(map(len, answers))):
            changes = [each[min(choice, len(each) - 1)] for each in answers]
            yield list(dict.fromkeys(changes)), nearest.node


def _answers(overlay: Overlay, pod: Pod, node: str, reason: Reason) -> Sequence[Change]:
    match reason:
        case r.Gated():
            return [c.RemoveGates()]
        case r.Cordoned():
            return [c.Uncordon(node)]
        case r.Untolerated(taint):
            return [c.MendNode(node) if is_condition_taint(taint) else c.Tolerate(taint)]
        case r.LabelMismatch(requirement) if requirement.key != "metadata.name":
            return [c.ChangeSelector(requirement, None)]
        case r.Insufficient():
            return _for_room(overlay, pod, node, reason)
        case r.PortTaken() | r.DiskInUse() | r.ClaimInUse():
            return [c.RemovePod(reason.holder)]
        case r.Avoids():
            return [c.PreferAntiAffinity(reason.key)]
        case r.AvoidedBy():
            return [c.RemovePod(reason.holder)]
        case r.Skewed() | r.SpreadLabelMissing():
            return [c.HonorTaints(reason.key), c.PreferSpread(reason.key)]
        case r.NoCompanion():
            return [c.PreferAffinity()]
        case r.ClaimPinned(gone=True):
            return [c.Unpin(reason.claim)]
        case r.ClaimUnusable(problem=ClaimProblem.NO_SUCH_CLASS):
            classes = overlay.store.all(STORAGE_CLASSES)
            default = next((name for name, each in classes.items() if each.is_default), None)
            other = closest(reason.name, sorted(classes)) or default
            return [c.ChangeClass(reason.claim, other)] if other else []
    return []


def _for_room(overlay: Overlay, pod: Pod, node: str, short: r.Insufficient) -> list[Change]:
    resource, free = short.resource, short.free
    most = free - free % _MIB if counts_bytes(resource) else free
    # A request that is cut to less than a tenth is no longer the same pod.
    if resource != "pods" and most * 10 >= short.needed:
        return [c.LowerRequest(resource, most)]

    def amount(other: Pod) -> int:
        return 1 if resource == "pods" else overlay.requests(other).get(resource, 0)

    enough = [
        each for each in overlay.pods_on(node) if not belongs_to_node(each) and free + amount(each) >= short.needed
    ]
    # Any pod but a DaemonSet's is as well served by one more node.
    if not enough or not belongs_to_node(pod):
        return []
    return [c.RemovePod(min(enough, key=lambda each: (each.spec.priority, amount(each), each.key)).key)]


def _by_priority(overlay: Overlay, pod: Pod, nearest: FoldedNodes) -> Fix | None:
    if pod.spec.priority >= NODE_CRITICAL:
        return None
    change = c.RaisePriority(NODE_CRITICAL)
    urgent = change.apply(overlay, pod)
    outcome = preemption(overlay, fit_pod(overlay, urgent, nearest.names[:1]))
    return Fix((change,), outcome.node) if outcome.victims else None


def _one_more_node(overlay: Overlay, pod: Pod, groups: list[FoldedNodes]) -> Fix | None:
    tried = (_tried(overlay, pod, [change], c.NEW_NODE) for change in islice(_models(overlay, groups), _MODELS_TRIED))
    return next(filter(None, tried), None)


def _models(overlay: Overlay, groups: list[FoldedNodes]) -> Iterator[c.AddNode]:
    """Nodes to copy: one of each zone and size among the nearest misses, then one moved to where the volumes are."""
    seen = set()
    for group in groups[:_GROUPS_TRIED]:
        for name in group.names if is_near(group.nearest) else []:
            node = overlay.nodes[name]
            sort = (node.zone, node.pool, node.status.allocatable.get("cpu"))
            if sort not in seen:
                seen.add(sort)
                yield c.AddNode(node.name, node.zone)
    nearest = groups[0].nearest
    labels: dict[str, str] = {}
    for reason in nearest.reasons:
        needs: Sequence[Requirement] = ()
        if isinstance(reason, r.VolumeElsewhere) and reason.affinity.node_selector_terms:
            needs = reason.affinity.node_selector_terms[0].match_expressions
        elif isinstance(reason, r.VolumeInOtherZone | r.LabelMismatch):
            needs = [reason.requirement]
        labels |= {each.key: each.values[0] for each in needs if each.operator == "In" and each.values}
    if labels and labels.keys().isdisjoint((HOSTNAME, "metadata.name")):
        yield c.AddNode(nearest.node, "", tuple(labels.items()))
