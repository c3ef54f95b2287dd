"""What follows a rehearsal's verdict: workloads, pods without a place, Services, volumes, budgets and capacity."""

from collections.abc import Iterable, Iterator, Sequence

from inspector.actions.forecast import Forecast
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.rehearsal.capacity import Gap, PoolRoom
from inspector.analysis.rehearsal.fates import Ending, Fate, Hold, Miss, Mode, PodOutcome
from inspector.analysis.rehearsal.impact import WorkloadEffect, WorkloadImpact
from inspector.analysis.rehearsal.rehearse import Rehearsal
from inspector.analysis.rehearsal.storage import DataKind, TrappedVolume
from inspector.analysis.scheduling.folding import distinct_reasons, is_mutual
from inspector.analysis.scheduling.labels import equalities
from inspector.analysis.scheduling.wording import (
    amount_of,
    describe,
    describe_affinity,
    describe_requirement,
    describe_unknown,
    figure,
)
from inspector.analysis.wording import agree, listed
from inspector.model.pod import Pod
from inspector.model.units import counted
from inspector.reports.notes import Level, Note, PreviewSection, folded
from inspector.reports.what_if_verdict import (
    budget_note,
    control_plane_note,
    halted_evictions_note,
    new_nodes,
    verdict_notes,
)

_EFFECTS: dict[WorkloadEffect, tuple[str, Level]] = {
    WorkloadEffect.DOWN: ("goes down", "danger"),
    WorkloadEffect.LOSES_MAJORITY: ("loses its majority", "danger"),
    WorkloadEffect.REDUCED: ("runs short", "warning"),
    WorkloadEffect.INTERRUPTED: ("is down for a while", "warning"),
    WorkloadEffect.MAJORITY_INTERRUPTED: ("lacks a majority for a while", "warning"),
    WorkloadEffect.UNKNOWN: ("is undecided", "warning"),
    WorkloadEffect.STAYS: ("cannot be evicted", "warning"),
    WorkloadEffect.RECOVERS: ("recovers", "plain"),
}
_ENDINGS = {
    Ending.DAEMON_SET: "a DaemonSet's pod goes with its node",
    Ending.STATIC: "a static pod goes with its node",
    Ending.BARE: "no controller recreates it",
    Ending.JOB_FAILS: "its Job allows no further failure, and fails",
    Ending.LEAVING: "it is being deleted already",
}
HOLDS = {
    Hold.DEADLOCK: "its budget is used up by evicted pods that do not come back",
    Hold.STATEFUL_SET: "a StatefulSet replaces a pod only once its dead node is fenced or deleted",
    Hold.VOLUME: "its single-node volume stays attached until the dead node is fenced or deleted",
    Hold.TOLERATION: "it tolerates its dead node for ever, so nothing evicts it",
    Hold.JOB: "its Job replaces a pod only once that has stopped, which takes a fence",
    Hold.OLD_POD: "a pod on a dead node is in its way until that node is fenced or deleted",
    Hold.ORDER: "its StatefulSet starts pods in order, and an earlier one does not come back",
}
_DATA = {
    DataKind.LOCAL: "on a node's own disk",
    DataKind.EPHEMERAL: "ephemeral, and deleted with the pod",
    DataKind.EMPTY_DIR: "emptyDir",
}
# A section folds what is beyond this many lines.
_SHOWN = 12


def detail_sections(found: Rehearsal, *, whole: bool = False) -> list[PreviewSection]:
    """The sections below the verdict. With `whole`, nothing is folded, and every move is listed."""
    plane, mode = found.control_plane, found.scenario.mode
    cluster = [control_plane_note(plane, mode)] if plane else []
    if found.zones_without_evictions:
        cluster.append(halted_evictions_note(found.zones_without_evictions))
    return [
        *trouble_sections(found, whole=whole),
        _section("Services without a ready endpoint", _service_notes(found), whole),
        _section("Trapped volumes", map(_trapped_note, found.trapped), whole),
        _section("Data that is lost", _data_notes(found, whole), whole),
        _section("Budgets that block", map(budget_note, found.budgets), whole),
        PreviewSection("Control plane", cluster),
        _section("Room left afterwards", map(_pool_note, found.pools), whole),
        moves_section(found, whole=True) if whole else PreviewSection("", []),
    ]


def trouble_sections(found: Rehearsal, *, whole: bool = False) -> list[PreviewSection]:
    """The part that a preview shows too."""
    return [
        PreviewSection("Workloads: ready now → during → after", _workload_notes(found.workloads, whole)),
        _section("Pods without a place", _pod_notes(found, PodOutcome.HOMELESS, "danger"), whole),
        _section("Capacity that would close the gap", _gap_notes(found), whole),
        _section("Pods that are held", _pod_notes(found, PodOutcome.HELD, "danger"), whole),
        _section("Pods that are not replaced", _pod_notes(found, PodOutcome.ENDS, "warning"), whole),
        _section("Pods that are undecided", _pod_notes(found, PodOutcome.UNKNOWN, "warning"), whole),
        _section("Preemption", _preemption_notes(found.fates), whole),
    ]


def forecast_sections(forecast: Forecast) -> list[PreviewSection]:
    """How the preview of a drain or a fence opens."""
    found = forecast.rehearsal
    if found is None:
        return [
            PreviewSection("Verdict", [Note(f"Where the pods would go is not known: {forecast.unknown}", "warning")])
        ]
    return [PreviewSection("Verdict", verdict_notes(found)), *trouble_sections(found)]


def moves_section(found: Rehearsal, *, whole: bool = False) -> PreviewSection:
    notes = (Note(f"{each.pod.key} → {each.to}") for each in found.fates if each.outcome is PodOutcome.MOVES)
    return _section("Where the pods fit (the scheduler may choose other nodes)", notes, whole)


def fate_reason(fate: Fate) -> str:
    """Why a pod does not simply move, as a clause. Empty if it does."""
    if fate.miss is not None:
        return _miss_reason(fate.miss, fate.pod)
    if fate.hold is Hold.BUDGET and fate.budget is not None:
        return budget_reason(fate.budget)
    if fate.hold is not None:
        return HOLDS[fate.hold]
    if fate.ending is not None:
        return _ENDINGS[fate.ending]
    return ", and ".join(dict.fromkeys(map(describe_unknown, fate.unknowns)))


def _section(title: str, notes: Iterable[Note], whole: bool) -> PreviewSection:
    return PreviewSection(title, list(notes) if whole else folded(list(notes), _SHOWN), is_detail=True)


def _miss_reason(miss: Miss, pod: Pod) -> str:
    if miss.named_node:
        return f"cannot move: its template has nodeName {miss.named_node}, so its replacement goes there again"
    verdict = "cannot fit" if miss.proven else "no place found"
    if miss.until_deleted:
        verdict = "no place until the dead Nodes are deleted"
    if miss.nearest is None:
        needs = [describe_requirement(each) for each in equalities(pod.spec.node_selector)]
        if required := pod.spec.affinity.node_affinity.required:
            needs.append(describe_affinity(required))
        needs += [f"{describe_affinity(each)} for its volume" for each in miss.ties]
        why = f"it needs {listed(needs, 6)}, and no such node is left" if needs else "no other node is Ready"
        return f"{verdict}: {why}"
    distinct = [each for each in distinct_reasons(miss.nearest) if not is_mutual(each, miss.nearest)]
    reasons = ", and ".join(map(describe, distinct[:2])) or "may fit in another order"
    node = miss.nearest.node
    if miss.candidates == 1:
        return f"{verdict}: on {node}, the only node left that suits it, it {reasons}"
    best = f"the best of {miss.candidates:,} nodes" if miss.candidates else "the best node"
    return f"{verdict}: on {best}, {node}, it {reasons}"


def _workload_notes(impacts: Sequence[WorkloadImpact], whole: bool) -> list[Note]:
    def is_uneventful(impact: WorkloadImpact) -> bool:
        ends = any(each.ends_for_good for each in impact.fates)
        return impact.effect is WorkloadEffect.RECOVERS and impact.after == impact.workload.ready and not ends

    eventful = shown = list(impacts)
    if not whole and len(impacts) > _SHOWN // 2:
        eventful = [each for each in impacts if not is_uneventful(each)]
        shown = eventful[: 2 * _SHOWN]
    rows = [(str(each.ref), _replicas(each), *_effect_words(each)) for each in shown]
    names, counts = (min(56, max((len(row[at]) for row in rows), default=0)) for at in (0, 1))
    notes = [Note(f"{name:{names}}  {replicas:{counts}}  {words}", level) for name, replicas, words, level in rows]
    if len(shown) < len(eventful):
        notes.append(Note(f"… and {len(eventful) - len(shown):,} more.", "quiet"))
    if calm := len(impacts) - len(eventful):
        others = counted(calm, "other workload" if shown else "workload")
        notes.append(Note(f"{others} {agree(calm, 'recovers by itself', 'recover by themselves')}.", "quiet"))
    return notes


def _effect_words(impact: WorkloadImpact) -> tuple[str, Level]:
    if impact.effect is WorkloadEffect.RECOVERS and any(each.ends_for_good for each in impact.fates):
        return "is not replaced", "warning"
    if impact.effect is WorkloadEffect.RECOVERS and impact.workload.ready == impact.during == impact.after:
        return "is unchanged", "plain"
    return _EFFECTS[impact.effect]


def _replicas(impact: WorkloadImpact) -> str:
    hit = impact.workload
    doubt = "≥" if any(each.outcome is PodOutcome.UNKNOWN for each in impact.fates) else ""
    return f"{hit.ready} → {impact.during} → {doubt}{impact.after} of {hit.size}"


def _pod_notes(found: Rehearsal, outcome: PodOutcome, level: Level) -> Iterator[Note]:
    """One line for the pods of a workload that fare alike. Those that a budget holds are told with that budget."""
    alike: dict[tuple[str, str], list[Fate]] = {}
    for fate in found.fates:
        if fate.outcome is outcome and not (fate.goes_with_node or fate.stays or fate.ending is Ending.LEAVING):
            alike.setdefault((fate.workload.key, fate_reason(fate)), []).append(fate)
    for (workload, reason), fates in sorted(alike.items(), key=lambda item: (-len(item[1]), item[0])):
        who = fates[0].pod.key if len(fates) == 1 else f"{len(fates):,} pods of {workload}"
        yield Note(f"{who}: {reason}.", level)


def _preemption_notes(fates: Sequence[Fate]) -> Iterator[Note]:
    victims: dict[str, list[Fate]] = {}
    for fate in fates:
        if fate.preempted_by:
            victims.setdefault(fate.preempted_by, []).append(fate)
    for key, own in victims.items():
        names = listed([each.pod.key for each in own])
        yield Note(f"{key} fits only by preempting pods of lower priority, such as {names}.", "warning")


def _gap_notes(found: Rehearsal) -> Iterator[Note]:
    yield from map(_gap_note, found.gaps)
    if any(not each.in_lost_zone for each in found.gaps):
        yield Note("An autoscaler may add such nodes, if one manages them.", "quiet")
    helped = {each.pod.key for gap in found.gaps for each in gap.fates}
    short = [each.pod.key for each in found.fates if each.miss is not None and not each.miss.until_deleted]
    if others := [key for key in short if key not in helped]:
        yield Note(f"No new node like the present ones would take {listed(others)}.", "warning")


def _gap_note(gap: Gap) -> Note:
    asked = listed([amount_of(name, amount) for name, amount in gap.requests.items() if amount], 4)
    pods = counted(len(gap.fates), "pod") + (f" ({asked})" if asked else "")
    if gap.in_lost_zone:
        return Note(f"Only the lost zone would do for {pods}: {new_nodes(gap)}.", "warning")
    return Note(f"{new_nodes(gap)} would take {pods}.")


def _service_notes(found: Rehearsal) -> Iterator[Note]:
    if found.services is None:
        yield Note("Not known, as the EndpointSlices are not.", "warning")
    for each in found.services or ():
        yield Note(each.ref.key, "danger") if each.lasting else Note(f"{each.ref.key}, for a while", "warning")


def _trapped_note(volume: TrappedVolume) -> Note:
    where = f"in zone {volume.zone}" if volume.zone else f"tied to {describe_affinity(volume.affinity)}"
    return Note(f"{volume.claim.key} of pod {volume.pod.name} is {where}.", "danger")


def _data_notes(found: Rehearsal, whole: bool) -> Iterator[Note]:
    for kind, what in _DATA.items():
        own = [each for each in found.lost_data if each.kind is kind]
        names = list(dict.fromkeys(each.pod.key if kind is DataKind.EMPTY_DIR else each.volume for each in own))
        if not names:
            continue
        if kind is DataKind.LOCAL:
            what += ", and left behind" if found.scenario.mode is Mode.DRAIN else ", and lost with that disk"
        noun = "pod has an" if kind is DataKind.EMPTY_DIR else "volume is"
        many = "pods have an" if kind is DataKind.EMPTY_DIR else "volumes are"
        text = f"{counted(len(names), noun, many)} {what}: {listed(names, len(names) if whole else 3)}."
        yield Note(text, "danger" if kind is DataKind.LOCAL else "warning")


def _pool_note(room: PoolRoom) -> Note:
    name = f"Pool {room.pool}" if room.pool else "Without a pool"
    nodes = f"{name}: {room.nodes_after:,} of {counted(room.nodes_before, 'node')}"
    free = [f"{figure(each, room.free[each])} of {amount_of(each, all_)}" for each, all_ in room.allocatable.items()]
    return Note(f"{nodes}, with {listed(free, 6)} free.") if room.nodes_after else Note(f"{nodes}.", "warning")
