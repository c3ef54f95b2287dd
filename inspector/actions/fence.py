"""The guards on the out-of-service taint, whichever action adds or removes it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.forecast import Forecast, forecast
from inspector.actions.job import Job, ref_of
from inspector.actions.journal import Entry, Outcome
from inspector.actions.plan import Topic, Unknowns
from inspector.analysis.nodes import fencing
from inspector.analysis.nodes.consequences import taint_evictions
from inspector.analysis.nodes.fencing import LifeSigns
from inspector.analysis.rehearsal.fates import Mode, Scenario
from inspector.analysis.volumes.claims import pod_volumes
from inspector.model.backing import Backing, backing_of_pv
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import LEASES, NODES, PVS
from inspector.model.meta import key_of
from inspector.model.node import Lease, Node, node_lease_key
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class ListedVolume:
    """A volume in a node's status."""

    unique_name: str
    ref: ObjectRef  # its claim, or else its PV, or else the volume itself
    backing: Backing | None = None  # if its PV could be read


@dataclass
class FenceGuard:
    """What was found before a fence. It lets the patch go only while the node shows the same signs of life."""

    node: Node
    signs: LifeSigns
    found_at: float
    forecast: Forecast
    silent_too: list[str] = field(default_factory=list)  # nodes that went silent at about the same time
    deleted: list[ObjectRef] = field(default_factory=list)
    staying: list[ObjectRef] = field(default_factory=list)  # pods that tolerate the taint
    detached: list[ListedVolume] = field(default_factory=list)
    kept: list[ListedVolume] = field(default_factory=list)  # as a pod that stays wants them
    unknown: Unknowns = field(default_factory=dict)
    needs_typed_name = True

    def check(self, job: Job, node: Node) -> None:
        _lease_if_dead(job, node, self.signs)


@dataclass(frozen=True)
class UnfenceGuard:
    """What was found before an unfence."""

    fence: Entry | None  # the journal's record of the fence
    rebooted: bool | None
    volumes: list[ListedVolume]

    @property
    def needs_typed_name(self) -> bool:
        return not self.rebooted or bool(self.volumes)

    def check(self, job: Job, node: Node) -> None:
        if not self.needs_typed_name and fencing.listed_volumes(node):
            raise RefusedError("it has begun to list volumes since the preview")


def watch_for_life(job: Job, node: Node) -> LifeSigns:
    """Watch a node until nothing has moved for two renewal intervals. Raises RefusedError if something does."""
    lease = _lease_if_dead(job, node, None)
    signs, started = fencing.life_signs(node, lease), time.monotonic()
    needed = fencing.STILL_INTERVALS * survey.heartbeat_of(lease, job.writer.now()).interval
    seen, seconds = job.watched.get(node.name, (None, 0.0))
    if seen == signs:
        started -= seconds
    still = time.monotonic() - started
    while still < needed:
        job.on_progress(f"Watching the Lease of {node.name}: still for {still:.0f}s of the {needed:.0f}s needed")
        job.wait(min(_POLL_SECONDS, needed - still))
        still = time.monotonic() - started  # before the reads: they prove nothing about the time that they take
        fresh = job.writer.get(NODES, node.name)
        if fresh is None:
            raise RefusedError("it has been deleted")
        _lease_if_dead(job, fresh, signs)
    return signs


def fence_guard(job: Job, signs: LifeSigns, before: Node, after: Node) -> FenceGuard:
    """Find what a fence does to the node's pods and volumes."""
    pods, cluster = survey.all_pods_of(job, before.name), survey.whole_cluster(job)
    guard = FenceGuard(before, signs, job.writer.now(), forecast(cluster, Scenario(Mode.FENCE, (before.name,))))
    job = survey.with_at_hand(job, cluster)
    try:
        guard.silent_too = fencing.silent_together(before, job.every(NODES))
    except ClusterError as error:
        guard.unknown[Topic.PARTITION] = str(error)
    deleted = {ref_of(each.pod) for each in taint_evictions(pods, before, after)}
    deleted.update(ref_of(pod) for pod in pods if pod.deleting)
    staying = [pod for pod in pods if ref_of(pod) not in deleted]
    guard.deleted, guard.staying = sorted(deleted), sorted(map(ref_of, staying))
    volumes = _listed_volumes(job, before)
    try:
        wanted = _wanted_volumes(job, staying) if volumes else set()
    except ClusterError as error:
        guard.unknown[Topic.DETACHES] = str(error)
    else:
        guard.kept = [each for each in volumes if each.unique_name in wanted]
        guard.detached = [each for each in volumes if each.unique_name not in wanted]
    return guard


def unfence_guard(job: Job, node: Node) -> UnfenceGuard:
    """Find whether a fenced node may still have volumes mounted."""
    fence = _last_fence(job, node)
    return UnfenceGuard(fence, fencing.has_rebooted(node, fence.boot_id if fence else ""), _listed_volumes(job, node))


def _wanted_volumes(job: Job, pods: Sequence[Pod]) -> set[str]:
    """The unique names of the volumes that the attach/detach controller keeps for these pods."""
    wanting = [pod for pod in pods if not pod.terminated]
    store = survey.with_volumes(job, wanting)
    backings = [volume.backing for pod in wanting for volume in pod_volumes(store, pod) if volume.backing]
    return {name for backing in backings for name in (backing.volume, backing.in_tree_volume)}


def _listed_volumes(job: Job, node: Node) -> list[ListedVolume]:
    found = {name: ListedVolume(name, ObjectRef("volume", name)) for name in fencing.listed_volumes(node)}
    if not found:
        return []
    with suppress(ClusterError):
        for pv in job.every(PVS):
            backing, claim = backing_of_pv(pv), pv.spec.claim_ref
            if backing.volume in found:
                ref = ObjectRef("pvc", key_of(claim.namespace, claim.name)) if claim else ObjectRef("pv", pv.name)
                found[backing.volume] = ListedVolume(backing.volume, ref, backing)
    return sorted(found.values(), key=lambda each: each.ref.key)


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
    """The journal's entry for the fence that the node has now.

    A later change to the taint that got no reply may have removed it, and then the present fence is someone else's.
    """
    for entry in reversed(job.journal.entries()):
        edits = [each for each in entry.edits if each.out_of_service]
        if edits and entry.uid == node.metadata.uid and entry.may_have_changed:
            fenced = entry.outcome is Outcome.DONE and any(each.after is not None for each in edits)
            return entry if fenced else None
    return None
