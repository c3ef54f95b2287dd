"""A roll's plan as a preview and as a record."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from inspector.actions.roll.batches import OUTAGES, NodeBatch, homeless
from inspector.actions.roll.options import IfNoRoom
from inspector.actions.roll.plan import RollPlan
from inspector.actions.user_command import masked
from inspector.analysis.nodes.maintenance import Until
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.pods.drain import DrainDecision, Loss
from inspector.analysis.rehearsal.fates import Fate, Hold, PodOutcome
from inspector.analysis.rehearsal.rehearse import Rehearsal
from inspector.analysis.rehearsal.storage import DataKind
from inspector.analysis.wording import agree, capitalized, listed
from inspector.model.units import counted, duration, rfc3339
from inspector.reports.notes import Level, Note, PreviewSection, file_section, folded, unknown_notes
from inspector.reports.what_if_details import fate_reason
from inspector.reports.what_if_verdict import headline, level_of

_UNEVENTFUL_BATCHES_SHOWN = 12
_REASONS_SHOWN = 4
_BACK = {
    Until.REBOOT: "until it is Ready with a new boot ID, or has been replaced",
    Until.REPLACED: "until a new node is Ready in its place",
    Until.READY: "until it is Ready, with no sign of a reboot asked for",
}
_LOSSES = {
    Loss.DAEMON_SET_GONE: "No DaemonSet is left to recreate",
    Loss.FORCE_DELETE: "A grace period of 0 makes a force-delete of evicting",
}
_SCRATCH_DATA = {DataKind.EMPTY_DIR: "emptyDir", DataKind.EPHEMERAL: "ephemeral volumes'"}
_NO_ROOM = {
    IfNoRoom.WAIT: "The roll waits for the cluster to add nodes.",
    IfNoRoom.LEAVE_PENDING: "Such pods stay Pending until their node is back.",
}


def roll_sections(plan: RollPlan) -> Iterator[PreviewSection]:
    if plan.file:
        yield file_section(plan.file, plan.time)
    yield PreviewSection("Verdict", list(_verdict(plan)))
    yield PreviewSection("Going on with an unfinished roll", list(_resuming(plan)))
    yield PreviewSection("Batches", list(_batch_notes(plan.batches)))
    yield PreviewSection("For each batch", list(_course(plan)))
    yield PreviewSection("Also note", list(_cautions(plan)))


def roll_record(plan: RollPlan) -> dict[str, Any]:
    """What `roll --dry-run -o json` prints. assets/schemas/roll.json describes it."""
    options = plan.options
    return {
        "context": plan.place.context or None,
        "file": plan.file or None,
        "time": rfc3339(plan.time),
        "refusal": plan.refusal or None,
        "maxUnavailable": options.batch_size(len(plan.targets)),
        "run": masked(options.command) or None,
        "until": options.until.value,
        "ifNoRoom": options.if_no_room.value,
        "resumes": plan.history.entries[0].time if plan.history.entries else None,
        "done": plan.done,
        "gone": plan.gone,
        "stayCordoned": plan.stay_cordoned,
        "batches": [_batch_record(batch) for batch in plan.batches],
    }


def _rehearsals(plan: RollPlan) -> list[Rehearsal]:
    return [batch.rehearsal for batch in plan.batches if batch.rehearsal]


def _verdict(plan: RollPlan) -> Iterator[Note]:
    if not plan.batches:
        return
    sizes, rehearsals = [len(batch.nodes) for batch in plan.batches], _rehearsals(plan)
    pace = "one at a time" if max(sizes) == 1 else f"up to {max(sizes):,} at a time"
    shape = f"{counted(sum(sizes), 'node')} in {counted(len(sizes), 'batch', 'batches')}, {pace}."
    blocked = [str(number) for number, batch in enumerate(plan.batches, 1) if batch.obstacle]
    placeless = {each.pod.key for found in rehearsals for each in homeless(found)}
    undecided = {each.pod.key for found in rehearsals for each in found.fates if each.outcome is PodOutcome.UNKNOWN}
    waiting = sorted({each.pod.key for found in rehearsals for each in found.fates if _waits_for_budget(each)})
    harm = list(_harm(plan))
    if blocked:
        yield Note(f"{shape} {agree(len(blocked), 'Batch', 'Batches')} {listed(blocked)} cannot be rolled.", "danger")
    elif placeless:
        no_place = f"No place was found for {counted(len(placeless), 'pod')}."
        until = "" if placeless <= set(_stranded(plan)) else f" {_NO_ROOM[plan.options.if_no_room]}"
        yield Note(f"{shape} {no_place}{until}", "warning")
    elif undecided or not all(found.all_pods_known for found in rehearsals):
        which = counted(len(undecided), "pod has", "pods have") if undecided else "every pod has"
        yield Note(f"{shape} Whether {which} a place is not known.", "warning")
    else:
        placed = " Every pod that is replaced has a place." if rehearsals else ""
        yield Note(shape + placed, "plain" if waiting or harm else "good")
    yield from harm
    if waiting:
        yield Note(f"Budgets do not allow evicting {listed(waiting)} now. The roll stalls until they do.", "warning")
    if any(batch.reduced for batch in plan.batches):
        why = "more nodes at once would leave pods without a place, or take a workload down"
        yield Note(f"Some batches are smaller than --max-unavailable allows: {why}.")
    if plan.drain and (blocking := [e for d in plan.drain.drains for e in d.pods if e.decision is DrainDecision.BLOCK]):
        for flag in sorted({flag for each in blocking for flag in each.needs}):
            keys = [each.pod.key for each in blocking if flag in each.needs]
            yield Note(f"{flag} is needed for {listed(keys, 2)}.", "danger")


def _harm(plan: RollPlan) -> Iterator[Note]:
    """What the roll costs, the lasting before the passing."""
    rehearsals = _rehearsals(plan)
    fates = [each for found in rehearsals for each in found.fates]
    ending = {each.pod.key: each for each in fates if each.ends_for_good}
    for reason, keys in _by_reason(ending.values()).items():
        yield Note(f"{listed(keys, 5)} {agree(len(keys), 'ends', 'end')} for good: {reason}.", "danger")
    if stranded := _stranded(plan):
        stay = agree(len(stranded), "its node is", "their nodes are")
        why = f"as {stay} replaced or left cordoned"
        yield Note(f"{listed(list(stranded), 5)} may stay Pending after the roll, {why}.", "danger")
    if left := sorted(set(_data_left_behind(plan))):
        yield Note(f"The data of {listed(left, 5)} is on a node's own disk, and does not follow its pod.", "danger")
    lasting = {each.workload for each in (*ending.values(), *stranded.values())}
    outages = (each for found in rehearsals for each in found.workloads if each.effect in OUTAGES)
    if hit := sorted({each.ref.key for each in outages if each.ref not in lasting and each.ref.kind != "job"}):
        are = agree(len(hit), "is", "are")
        yield Note(f"{listed(hit, 5)} {are} down or without a majority for part of the roll.", "warning")
    running = (each.workload for each in fates if each.workload.kind == "job" and not (each.ending or each.stays))
    if jobs := sorted({each.key for each in running if each not in lasting}):
        lose = agree(len(jobs), "Job {} loses", "Jobs {} lose").format(listed(jobs, 5))
        yield Note(f"{lose} the work under way, and each eviction may count as a failure.", "warning")
    if victims := sorted({each.pod.key for each in fates if each.preempted_by}):
        yield Note(f"To make room, pods of lower priority are preempted, such as {listed(victims)}.", "warning")
    for kind, what in _SCRATCH_DATA.items():
        if keys := sorted({each.pod.key for found in rehearsals for each in found.lost_data if each.kind is kind}):
            yield Note(f"The {what} data of {counted(len(keys), 'pod')} is lost: {listed(keys)}", "warning")


def _stranded(plan: RollPlan) -> dict[str, Fate]:
    """The pods that are left Pending for a node that does not return to service, by their keys."""
    if plan.options.if_no_room is not IfNoRoom.LEAVE_PENDING:
        return {}
    found: dict[str, Fate] = {}
    for rehearsal in _rehearsals(plan):
        lost = rehearsal.pinned if plan.options.until is Until.REPLACED else []
        shut_out = [each for each in homeless(rehearsal) if each.pod.spec.node_name in plan.stay_cordoned]
        found |= {each.pod.key: each for each in (*lost, *shut_out)}
    return found


def _data_left_behind(plan: RollPlan) -> Iterator[str]:
    """The claims that are only a path on a node, and the local volumes of nodes that are replaced."""
    for found in _rehearsals(plan):
        yield from (each.volume for each in found.lost_data if each.kind is DataKind.LOCAL)
        if plan.options.until is Until.REPLACED:
            yield from (each.claim.key for each in found.trapped if each.is_local)


def _by_reason(fates: Iterable[Fate]) -> dict[str, list[str]]:
    """The keys of the pods that fare alike."""
    alike: dict[str, list[str]] = {}
    for fate in fates:
        alike.setdefault(fate_reason(fate), []).append(fate.pod.key)
    return alike


def _resuming(plan: RollPlan) -> Iterator[Note]:
    history = plan.history
    if not history.entries:
        return
    yield Note(f"It began at {history.entries[0].time}. --restart would roll every node anew.")
    if plan.done:
        yield Note(f"{len(plan.done):,} of {len(plan.targets):,} done, not to be touched again: {listed(plan.done, 6)}")
    if plan.gone:
        yield Note(f"Deleted or replaced before their turn: {listed(plan.gone, 6)}")
    if history.command != masked(plan.options.command):
        yield Note(f"Its command was different: {history.command or '(none)'}", "warning")
    if left := [name for name, each in history.members.items() if not each.finished and name not in plan.uids]:
        yield Note(f"Not asked for this time, and left as they are: {listed(left, 6)}", "warning")


def _batch_notes(batches: Sequence[NodeBatch]) -> Iterator[Note]:
    """Each batch with trouble, and the first few of the others."""
    uneventful = 0
    for number, batch in enumerate(batches, 1):
        head, found = f"{number:>{len(str(len(batches)))}}. {listed(batch.nodes, 4)}", batch.rehearsal
        if found is None:
            yield Note(f"{head}: begun by the earlier run, and taken on from there")
            continue
        level: Level = "danger" if batch.obstacle else "plain" if level_of(found) == "good" else "warning"
        uneventful += level == "plain"
        if level != "plain" or uneventful <= _UNEVENTFUL_BATCHES_SHOWN:
            yield Note(f"{head}: {headline(found)}", level)
            yield from folded(_reasons(batch, found), _REASONS_SHOWN)
    if uneventful > _UNEVENTFUL_BATCHES_SHOWN:
        yield Note(
            f"… and {counted(uneventful - _UNEVENTFUL_BATCHES_SHOWN, 'more batch', 'more batches')} without trouble.",
            "quiet",
        )


def _reasons(batch: NodeBatch, found: Rehearsal) -> list[Note]:
    alike = _by_reason(each for each in found.fates if each.is_stuck or each.outcome is PodOutcome.UNKNOWN)
    notes = [Note(f"    {listed(keys, 2)}: {reason}") for reason, keys in alike.items()]
    return notes or ([Note(f"    {capitalized(batch.obstacle)}.")] if batch.obstacle else [])


def _course(plan: RollPlan) -> Iterator[Note]:
    if not plan.batches:
        return
    options = plan.options
    yield Note("Rehearse it again, cordon and drain it, and wait until the replacements are Ready.")
    if plan.simulated:
        yield Note("The demo runs no command, and maintains each node by itself.")
    elif options.command:
        yield Note(f"Run for each node: {masked(options.command)}")
    elif options.until is Until.READY:
        yield Note("Nothing is done to the nodes, as no --run is given.", "warning")
    else:
        yield Note("Leave each node to you or another program to maintain, as no --run is given.", "warning")
    yield Note(f"Wait {_BACK[options.until]}.")
    yield Note("Uncordon it, and wait for its DaemonSet pods.")
    limit = f"a wait lasts {duration(options.drain.timeout)}, " if options.drain.timeout else ""
    yield Note(f"The roll stops if the command fails, {limit}or another node goes down.", "quiet")


def _cautions(plan: RollPlan) -> Iterator[Note]:
    drains = plan.drain.drains if plan.drain else []
    for loss, what in _LOSSES.items():
        if keys := [each.pod.key for drain in drains for each in drain.pods if each.must_go and loss in each.losses]:
            yield Note(f"{what} {counted(len(keys), 'pod')}: {listed(keys)}", "warning")
    if plan.stay_cordoned:
        stay = agree(len(plan.stay_cordoned), "was cordoned before, and stays", "were cordoned before, and stay")
        yield Note(f"{listed(plan.stay_cordoned)} {stay} cordoned.")
    if down := sorted(name for name, node in plan.cluster.items() if not node.ready):
        yield Note(f"Not Ready already, which does not stop the roll: {listed(down)}", "warning")
    masters = [name for name, node in plan.cluster.items() if is_control_plane(node)]
    if 0 < len(masters) < 3 and any(drain.node.name in masters for drain in drains):
        few = counted(len(masters), "control-plane node")
        yield Note(f"With {few}, the API may be away during the maintenance. The roll waits for it.", "warning")
    blank = [drain.node.name for drain in drains if not drain.node.status.node_info.boot_id]
    if blank and plan.options.until is Until.REBOOT:
        yield Note(f"No boot ID is reported by {listed(blank)}, so a reboot may not show.", "warning")
    yield from unknown_notes({topic: why for drain in drains for topic, why in drain.unknown.items()})


def _waits_for_budget(fate: Fate) -> bool:
    budget = fate.budget
    return budget is not None and not budget.permanent and (fate.hold is Hold.BUDGET or budget.up_to_operator)


def _batch_record(batch: NodeBatch) -> dict[str, Any]:
    pods = None
    if batch.rehearsal is not None:
        pods = [
            {
                "namespace": each.pod.metadata.namespace,
                "name": each.pod.name,
                "node": each.pod.spec.node_name,
                "outcome": each.outcome.value,
                "to": each.to or None,
                "reason": fate_reason(each) or None,
            }
            for each in batch.rehearsal.fates
        ]
    return {"nodes": list(batch.nodes), "obstacle": batch.obstacle or None, "reduced": batch.reduced, "pods": pods}
