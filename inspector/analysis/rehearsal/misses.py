"""Why replacements found no place, and for which of them it is shown that none can exist."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from inspector.analysis.rehearsal.controllers import UNREACHABLE_TAINTS
from inspector.analysis.rehearsal.fates import Miss, Mode
from inspector.analysis.rehearsal.placing import Placing, Replacement, spread_selectors
from inspector.analysis.scheduling.binding import pod_claims, volume_affinities
from inspector.analysis.scheduling.labels import Requirements, SelectorIndex, meets_all
from inspector.analysis.scheduling.overlay import CORDON_TAINT
from inspector.analysis.scheduling.placer import Placer, node_of_template
from inspector.analysis.scheduling.pod_filters import hard_spreads
from inspector.analysis.scheduling.reasons import Plugin, Unknown
from inspector.analysis.scheduling.taints import tolerates
from inspector.model.kinds import NODES
from inspector.model.node import HOSTNAME
from inspector.model.pod import Pod

Twins = dict[Hashable, list[Replacement]]


def explain_misses(placing: Placing) -> None:
    """Gives each replacement that was not placed its `Miss`. The overlay is left as it was."""
    if not placing.overlay.store.coverage(NODES).whole:
        for each in placing.missed:
            each.fate.unknowns += (Unknown(Plugin.RESOURCES, NODES),)  # one that we cannot see may take it
        return
    missed = _by_twins(placing.missed)
    for twins in missed.values():
        pod, candidates = twins[0].pod, placing.candidates
        ties, named_node = volume_affinities(placing.overlay, pod), node_of_template(placing.overlay.store, pod)
        miss = Miss(candidates.nearest_miss(pod), len(candidates.of(pod)), ties, named_node=named_node)
        for each in twins:
            each.fate.miss = miss
    if missed:
        _prove(placing, missed)
    _try_without_lost_nodes(placing)


def _by_twins(replacements: Sequence[Replacement]) -> Twins:
    found: Twins = {}
    for each in replacements:
        found.setdefault(each.twins, []).append(each)
    return found


def _prove(placing: Placing, missed: Twins) -> None:
    """Offers each set of twins all the room that there is. Those still left over cannot fit, whatever the order."""
    overlay = placing.overlay
    short = {twins[0].fate.workload for twins in missed.values()}
    placed = _by_twins([each for each in placing.placed if each.fate.workload in short])
    mixed = _spread_with_others(placing, missed)
    to_try = []
    for key, twins in missed.items():
        first = twins[0]
        if _may_return(placing, first.pod) or _may_depend_on_lost_nodes(placing, first.pod):
            continue
        if not placing.candidates.of(first.pod):
            _mark_proven(twins)
        elif not placing.preempts and key not in mixed and _order_is_irrelevant(placing, first.pod):
            to_try.append(key)
    if not to_try:
        return
    with overlay.trial():
        for each in placing.placed:
            overlay.remove_pod(each.pod)
        for key in to_try:
            if left_over := _left_over(placing, [*placed.get(key, ()), *missed[key]]):
                _mark_proven(missed[key][-left_over:])


def _mark_proven(replacements: list[Replacement]) -> None:
    for each in replacements:
        each.fate.miss = each.fate.miss and replace(each.fate.miss, proven=True)


def _left_over(placing: Placing, twins: list[Replacement]) -> int:
    with placing.overlay.trial():
        for count, each in enumerate(twins):
            if placing.placer.place(each.pod) is None:
                return len(twins) - count
    return 0


def _may_return(placing: Placing, pod: Pod) -> bool:
    """Whether the scheduler may put it back on one of the nodes that go."""
    taints = (CORDON_TAINT,) if placing.scenario.mode is Mode.DRAIN else UNREACHABLE_TAINTS
    return all(any(tolerates(each, taint) for each in pod.spec.tolerations) for taint in taints)


def _may_depend_on_lost_nodes(placing: Placing, pod: Pod) -> bool:
    """Whether its spread counts them. A cloud deletes such Nodes by itself, so it is not shown to stay Pending."""
    counts_them = any(each.node_taints_policy != "Honor" for each in hard_spreads(pod))
    return counts_them and placing.scenario.mode is not Mode.DRAIN and bool(placing.candidates.of(pod))


def _order_is_irrelevant(placing: Placing, pod: Pod) -> bool:
    """Whether any way of placing a pod and its twins ends with the same number placed."""
    spec = pod.spec
    if spec.affinity.pod_affinity.required or pod_claims(placing.overlay, pod).waiting:
        return False
    spreads = hard_spreads(pod)
    wide_terms = {each.topology_key for each in spec.affinity.pod_anti_affinity.required} - {HOSTNAME}
    return len(spreads) + len(wide_terms) <= 1 and not (spreads and placing.outranks_others(pod))


def _spread_with_others(placing: Placing, missed: Twins) -> set[Hashable]:
    """The sets of twins whose spread also counts other replacements. Placing those elsewhere might make room."""
    selectors: SelectorIndex[tuple[Requirements, Hashable]] = SelectorIndex()
    for key, (first, *_) in missed.items():
        for wanted in spread_selectors(first.pod):
            selectors.add(wanted, (wanted, key), first.pod.metadata.namespace)
    return {
        key
        for other in (*placing.placed, *placing.missed)
        for wanted, key in selectors.candidates(other.pod.metadata.labels, other.pod.metadata.namespace)
        if other.twins != key and meets_all(wanted, other.pod.metadata.labels)
    }


def _try_without_lost_nodes(placing: Placing) -> None:
    """A dead node's zone still counts in a spread, as the emptiest. That ends when its Nodes are deleted."""
    overlay = placing.overlay
    spread = [each for each in placing.missed if _may_depend_on_lost_nodes(placing, each.pod)]
    if not spread:
        return
    with overlay.trial():
        for name in placing.scenario.nodes:
            overlay.remove_node(name)
        placer = Placer(overlay, among=placing.candidates.among)
        for twins in _by_twins(spread).values():
            found = True
            for each in twins:
                found = found and placer.place(each.pod) is not None
                each.fate.miss = each.fate.miss and replace(each.fate.miss, until_deleted=found)
