"""The preview of patches to nodes: before and after, and what follows from them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from inspector.actions.consequences import BarredVolume, Consequences
from inspector.actions.edits import differences
from inspector.actions.fence import FenceGuard, ListedVolume, UnfenceGuard
from inspector.actions.job import ref_of
from inspector.actions.nodes import NodesPlan
from inspector.actions.patching import NodeChange
from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
from inspector.analysis.nodes.consequences import controller_wants
from inspector.model.node import CONTROLLER_MANAGED_ATTACH, Taint
from inspector.model.units import age, counted, duration, some_of
from inspector.reports.notes import Note, PreviewSection, keys, unknown_notes
from inspector.reports.what_if_details import forecast_sections, moves_section


def sections(plan: NodesPlan) -> list[PreviewSection]:
    found = [_last_action(plan)] if plan.reverses else []
    if isinstance(plan.fencing, FenceGuard):
        found += forecast_sections(plan.fencing.forecast)
    if plan.changes or len(plan.targets) > 1:
        found += _before_and_after(plan)
    notes: list[Note] = []
    if isinstance(plan.fencing, FenceGuard):
        notes += _fence_notes(plan.fencing)
    elif isinstance(plan.fencing, UnfenceGuard):
        notes += _unfence_notes(plan.fencing)
    notes += dict.fromkeys(note for change in plan.changes for note in _edit_notes(change))
    notes += _consequence_notes(plan.consequences)
    found.append(PreviewSection("Consequences", notes))
    if isinstance(plan.fencing, FenceGuard) and (rehearsal := plan.fencing.forecast.rehearsal):
        found.append(moves_section(rehearsal))
    return found


def _last_action(plan: NodesPlan) -> PreviewSection:
    first = plan.reverses[0]
    notes = [Note(f"{first.action} at {first.time}, by {first.user or 'an unknown user'}")]
    made = [entry for entry in plan.reverses if entry.may_have_changed]
    if not made:
        notes.append(Note(f"It changed nothing, so there is nothing to reverse ({first.outcome}: {first.message})"))
    if evictions := [entry for entry in made if not entry.edits]:
        notes.append(Note(f"Its {counted(len(evictions), 'eviction')} cannot be undone.", "warning"))
    return PreviewSection("The last action", notes)


def _before_and_after(plan: NodesPlan) -> list[PreviewSection]:
    """A section for each group of nodes that fare alike."""
    alike: dict[tuple[Note, ...], list[str]] = {}
    for result in plan.refused:
        alike.setdefault((Note(f"Refused: {result.message}", "danger"),), []).append(result.object.name)
    for change in plan.changes:
        notes = tuple(Note(str(each)) for each in differences(change.before, change.after))
        nothing = "The server would drop this change." if change.edits else "Nothing to change: it is already so."
        alike.setdefault(notes or (Note(nothing, "quiet"),), []).append(change.before.name)
    return [PreviewSection(some_of(names, 50), notes) for notes, names in alike.items()]


def _edit_notes(change: NodeChange) -> Iterator[Note]:
    """What follows from the node alone."""
    for edit in change.edits:
        if edit.field == "unschedulable" and edit.after:
            yield Note("No new pods are scheduled there. Those that run stay.")
        elif edit.field == "unschedulable" and not change.after.ready:
            yield Note(f"{change.after.name} is not Ready, so it still takes no pods.", "warning")
        elif edit.field == "taint":
            wanted = controller_wants(change.after, Taint(edit.key, effect=edit.effect))
            if wanted is not None and wanted == (edit.after is None):
                reverts = "put it back while its cause lasts" if wanted else "remove it again"
                yield Note(f"The node controller owns the {edit.subject}, and will revert this: {reverts}.", "warning")
        elif edit.slot == ("annotation", CONTROLLER_MANAGED_ATTACH, "") and edit.after is None:
            yield Note("Without this annotation the controller attaches no more volumes to the node.", "danger")
        elif edit.slot == ("annotation", CRI_SOCKET, ""):
            yield Note("Only kubeadm reads this, through 1.33. The kubelet's own endpoint does not change.")


def _consequence_notes(found: Consequences) -> Iterator[Note]:
    if found.evictions == []:
        yield Note("No pod is evicted.")
    evictions = found.evictions or []
    if running := sorted(ref_of(each.pod) for each in evictions if each.seconds is None):
        how = f"An earlier taint has started the eviction timer of {counted(len(running), 'pod')}, and this one"
        yield Note(f"{how} does not change it: {keys(running, 30)}", "danger")
    timed = sorted((each.seconds, ref_of(each.pod)) for each in evictions if each.seconds is not None)
    for wait, group in groupby(timed, key=lambda each: each[0]):
        pods = [pod for _, pod in group]
        when = f"after {duration(wait)}" if wait else "at once"
        how = f"Evicts {counted(len(pods), 'pod')} {when}, regardless of disruption budgets"
        yield Note(f"{how}: {keys(pods, 30)}", "danger")
    for daemon_set, deleted in sorted(found.daemon_sets_leaving.items()):
        stops = f"DaemonSet {daemon_set.key} stops selecting the node"
        yield Note(f"{stops}, and deletes {keys(deleted)}.", "danger") if deleted else Note(f"{stops}.", "warning")
    for daemon_set in found.daemon_sets_coming:
        yield Note(f"DaemonSet {daemon_set.key} begins to select the node.")
    if used := [_barred_name(each) for each in found.barred_volumes if each.in_use]:
        why = "In use there, and by their node affinity not to be mounted there again"
        yield Note(f"{why}: {some_of(used, 10)}", "danger")
    if others := [_barred_name(each) for each in found.barred_volumes if not each.in_use]:
        barred = f"Node affinity bars {counted(len(others), 'volume')} that no pod there uses"
        yield Note(f"{barred}: {some_of(others, 3)}", "warning")
    yield from unknown_notes(found.unknown)


def _barred_name(volume: BarredVolume) -> str:
    return f"{volume.pv.key} ({volume.claim.key})" if volume.claim else volume.pv.key


def _fence_notes(guard: FenceGuard) -> Iterator[Note]:
    yield Note("If the machine is still running, this can corrupt its volumes.", "danger")
    if others := guard.silent_too:
        together = f"{counted(len(others), 'other node')} went silent at about the same time ({some_of(others)})"
        yield Note(f"{together}: this may be a network partition, with the machines running.", "danger")
    yield from unknown_notes(guard.unknown)
    if guard.deleted:
        deleted = keys(guard.deleted, 20)
        yield Note(f"Its pods will be force-deleted, whatever their disruption budgets: {deleted}", "warning")
    else:
        yield Note("It has no pod that would be force-deleted now.")
    if guard.staying:
        yield Note(f"Not evicted by this taint: {keys(guard.staying)}")
    if guard.detached:
        yield Note(f"Detached without waiting for an unmount: {_volume_names(guard.detached)}", "warning")
    if guard.kept:
        yield Note(f"Still attached, for pods that are not evicted: {_volume_names(guard.kept)}", "warning")
    renewed = age(guard.signs.renew_time, guard.found_at)
    yield Note(f"Its Lease was last renewed {renewed} ago, and did not change while it was watched.")
    if guard.node.spec.provider_id:
        yield Note(f"The machine to check: {guard.node.spec.provider_id}")


def _unfence_notes(guard: UnfenceGuard) -> Iterator[Note]:
    fence = guard.fence
    if fence is None or guard.rebooted is None:
        why = "it reports no boot ID" if fence else "the journal does not have that fence"
        yield Note(f"Whether it has rebooted since it was fenced is not known: {why}.", "danger")
    elif guard.rebooted:
        yield Note(f"It has rebooted since it was fenced at {fence.time}.", "good")
    else:
        stale = "it may still have volumes mounted that other nodes now use"
        yield Note(f"It has not rebooted since it was fenced at {fence.time}: {stale}.", "danger")
    if guard.volumes:
        yield Note(f"It still lists {counted(len(guard.volumes), 'volume')}: {_volume_names(guard.volumes)}", "danger")
    else:
        yield Note("It lists no volumes.", "good")


def _volume_names(volumes: Iterable[ListedVolume]) -> str:
    names = []
    for volume in volumes:
        backing = volume.backing
        names.append(f"{volume.ref.key} ({backing.handle or backing.type})" if backing else volume.ref.key)
    return some_of(names, 20)
