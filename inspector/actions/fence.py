"""The guards on the out-of-service taint, whichever action adds or removes it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.job import Job
from inspector.actions.journal import Entry, Outcome
from inspector.actions.plan import Note
from inspector.analysis.nodes import fencing
from inspector.analysis.nodes.consequences import taint_evictions
from inspector.analysis.nodes.fencing import LifeSigns
from inspector.model.backing import backing_of_pv
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import LEASES, NODES, PVS
from inspector.model.meta import key_of
from inspector.model.node import Lease, Node, node_lease_key
from inspector.model.units import age, counted, some_of

_POLL_SECONDS = 1.0


@dataclass
class Guard:
    check: Callable[[Node], None]  # again, just before each request
    typing_means: str  # empty if the name need not be typed
    notes: list[Note] = field(default_factory=list)


def watch_for_life(job: Job, node: Node) -> LifeSigns:
    """Returns once nothing has moved for two renewal intervals. Raises RefusedError otherwise."""
    lease = _lease_if_dead(job, node, None)
    signs, started = fencing.life_signs(node, lease), time.monotonic()
    needed = fencing.STILL_INTERVALS * survey.heartbeat_of(lease, job.writer.now()).interval
    seen, seconds = job.watched.get(node.name, (None, 0.0))
    if seen == signs:
        started -= seconds
    still = time.monotonic() - started
    while still < needed:
        job.on_progress(f"Watching the Lease of {node.name}: still for {still:.0f}s of the {needed:.0f}s needed")
        job.pause(min(_POLL_SECONDS, needed - still))
        still = time.monotonic() - started  # before the reads: they prove nothing about the time that they take
        fresh = job.writer.get(NODES, node.name)
        if fresh is None:
            raise RefusedError("it has been deleted")
        _lease_if_dead(job, fresh, signs)
    return signs


def fence_guard(job: Job, signs: LifeSigns, before: Node, after: Node) -> Guard:
    def check(node: Node) -> None:
        _lease_if_dead(job, node, signs)

    guard = Guard(check, "the machine is powered off")
    notes, pods = guard.notes, survey.all_pods_of(job, before.name)
    notes.append(Note("If the machine is still running, this can corrupt its volumes.", "danger"))
    try:
        if others := fencing.silent_together(before, job.every(NODES)):
            together = f"{counted(len(others), 'other node')} went silent at about the same time ({some_of(others)})"
            notes.append(Note(f"{together}: this may be a network partition, with the machines running.", "danger"))
    except ClusterError as error:
        notes.append(Note(f"Whether other nodes went silent too is not known: {error}", "warning"))
    doomed = {each.pod.key for each in taint_evictions(pods, before, after)} | {pod.key for pod in pods if pod.deleting}
    deleted = f"Its pods will be force-deleted, whatever their disruption budgets: {some_of(sorted(doomed), 20)}"
    notes.append(Note(deleted, "warning") if doomed else Note("It has no pod that would be force-deleted now."))
    if staying := sorted({pod.key for pod in pods} - doomed):
        notes.append(Note(f"Not evicted by this taint, and keeping their volumes: {some_of(staying)}"))
    if volumes := _volume_names(job, before):
        notes.append(Note(f"Detached without waiting for an unmount: {some_of(volumes)}", "warning"))
    renewed = age(signs.renew_time, job.writer.now())
    notes.append(Note(f"Its Lease was last renewed {renewed} ago, and stood still while we watched."))
    if before.spec.provider_id:
        notes.append(Note(f"The machine to check: {before.spec.provider_id}"))
    return guard


def unfence_guard(job: Job, node: Node) -> Guard:
    fenced = _last_fence(job, node)
    boot_id = fenced.boot_id if fenced else ""
    rebooted, volumes = fencing.has_rebooted(node, boot_id), _volume_names(job, node)
    safe = bool(rebooted) and not volumes

    def check(fresh: Node) -> None:
        if safe and fencing.listed_volumes(fresh):
            raise RefusedError("it has begun to list volumes since the preview")

    guard = Guard(check, "" if safe else "the machine has been powered off since it was fenced")
    if fenced is None or rebooted is None:
        why = "it reports no boot ID" if fenced else "the journal does not have that fence"
        guard.notes.append(Note(f"Whether it has rebooted since it was fenced is not known: {why}.", "danger"))
    elif rebooted:
        guard.notes.append(Note(f"It has rebooted since it was fenced at {fenced.time}.", "good"))
    else:
        stale = "it may still have volumes mounted that other nodes now use"
        guard.notes.append(Note(f"It has not rebooted since it was fenced at {fenced.time}: {stale}.", "danger"))
    listed = f"It still lists {counted(len(volumes), 'volume')}: {some_of(volumes, 20)}"
    guard.notes.append(Note(listed, "danger") if volumes else Note("It lists no volumes.", "good"))
    return guard


def _volume_names(job: Job, node: Node) -> list[str]:
    """Those that the node lists: by claim and handle where the PV can be read, and else by unique name."""
    listed, names = fencing.listed_volumes(node), {}
    with suppress(ClusterError):
        for pv in job.every(PVS) if listed else ():
            backing, claim = backing_of_pv(pv), pv.spec.claim_ref
            name = key_of(claim.namespace, claim.name) if claim else pv.name
            names[backing.volume] = f"{name} ({backing.handle or backing.type})"
    return sorted(names.get(volume, volume) for volume in listed)


def _lease_if_dead(job: Job, node: Node, earlier: LifeSigns | None) -> Lease:
    try:
        lease = None if node.ready else job.writer.get(LEASES, node_lease_key(node.name))
    except ClusterError as error:
        raise RefusedError(f"it must not be fenced: its Lease cannot be read, so it may be alive: {error}") from None
    reason = fencing.why_not_fence(node, lease, earlier)
    if reason or lease is None:
        raise RefusedError(f"it must not be fenced: {reason}")
    return lease


def _last_fence(job: Job, node: Node) -> Entry | None:
    for entry in reversed(job.journal.entries()):
        edits = [each for each in entry.edits if each.out_of_service]
        if edits and entry.uid == node.metadata.uid and entry.outcome is Outcome.DONE:
            return entry if any(each.after is not None for each in edits) else None
    return None
