"""Cutting nodes into batches. Each is rehearsed on the cluster as the batches before it leave it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from inspector.actions import survey
from inspector.actions.job import Job
from inspector.actions.roll.options import IfNoRoom, RollOptions
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.rehearsal.fates import Fate, Hold, Mode, PodOutcome, Scenario
from inspector.analysis.rehearsal.impact import WorkloadEffect
from inspector.analysis.rehearsal.rehearse import Rehearsal, rehearse
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.wording import agree, listed
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES, PODS
from inspector.model.node import Node
from inspector.model.units import counted

_INTERRUPTIONS = (WorkloadEffect.INTERRUPTED, WorkloadEffect.MAJORITY_INTERRUPTED)
OUTAGES = (WorkloadEffect.DOWN, WorkloadEffect.LOSES_MAJORITY, *_INTERRUPTIONS)


@dataclass(frozen=True)
class NodeBatch:
    """Nodes that are out of service together."""

    nodes: tuple[str, ...]
    rehearsal: Rehearsal | None  # None for the batch that an earlier run has begun
    obstacle: str = ""  # why it cannot be rolled
    reduced: bool = False  # more nodes at once would not have fitted, or would have taken a workload down


def in_rolling_order(nodes: Iterable[Node]) -> list[Node]:
    """The control plane first, as upgrades need it. Then the cordoned nodes, which give no room, and zone by zone."""

    def order(node: Node) -> tuple[bool, bool, str, int, str]:
        return not is_control_plane(node), not node.spec.unschedulable, node.zone, len(node.name), node.name

    return sorted(nodes, key=order)


def cluster_to_rehearse_on(job: Job, names: Sequence[str], *, must_be_whole: bool = True) -> Overlay:
    """The cluster as it is now. Without all its pods a rehearsal finds no obstacle, so no roll may rest on that."""
    store = survey.whole_cluster(job)
    for kind in (NODES, PODS) if must_be_whole else (NODES,):
        if not store.coverage(kind).whole:
            raise ClusterError(f"the roll cannot be rehearsed: {store.coverage(kind).reason}")
    if missing := [name for name in names if name not in store.nodes]:
        raise RefusedError(f"{listed(missing)} went away just now")
    return Overlay(store)


def make_batches(
    job: Job, overlay: Overlay, nodes: Sequence[Node], size: int, options: RollOptions, stay_cordoned: Collection[str]
) -> list[NodeBatch]:
    """Batches of up to `size` nodes, in the order given. The overlay is left as the roll would leave the cluster."""
    batches: list[NodeBatch] = []
    done = 0
    while done < len(nodes):
        job.stop_if_cancelled()
        job.on_progress(f"Rehearsing batch {len(batches) + 1}, from {nodes[done].name}")
        workers = takewhile(lambda node: not is_control_plane(node), nodes[done : done + size])
        wanted = names = tuple(node.name for node in workers) or (nodes[done].name,)
        while len(names) > 1 and _is_too_much(overlay, names, options):
            names = names[: len(names) * 3 // 4]
        rehearsal = rehearse_batch(overlay, names, options)
        _bring_back(overlay, rehearsal, stay_cordoned, options)
        batches.append(NodeBatch(names, rehearsal, obstacle_in(rehearsal, options), reduced=names != wanted))
        done += len(names)
    return batches


def rehearse_batch(overlay: Overlay, names: Sequence[str], options: RollOptions) -> Rehearsal:
    scenario = Scenario(Mode.DRAIN, tuple(names), options.drain.flags().pod_selector)
    return rehearse(overlay, scenario, with_capacity=False)


def homeless(rehearsal: Rehearsal) -> list[Fate]:
    return [each for each in rehearsal.fates if each.outcome is PodOutcome.HOMELESS]


def obstacle_in(rehearsal: Rehearsal, options: RollOptions) -> str:
    """Why a batch must not be begun, or nothing. A budget that refuses only for now is waited for."""
    for fate in rehearsal.fates:
        if fate.budget is not None and fate.budget.permanent:
            return f"{fate.pod.key} can never be evicted: {budget_reason(fate.budget)}"
    plane = rehearsal.control_plane
    if plane is not None:
        for members in filter(None, (plane.nodes, plane.etcd)):
            if members.left < min(members.ready, members.total - 1):
                return "another control-plane node is not Ready, and only one may be out at a time"
    pinned = [each.pod.key for each in rehearsal.pinned]
    if pinned and options.if_no_room is not IfNoRoom.LEAVE_PENDING:
        tied = agree(len(pinned), "is tied to its node", "are tied to their nodes")
        return f"{listed(pinned)} {tied} by a local volume or a host name, so no other node will do, not even a new one"
    keys = [each.pod.key for each in homeless(rehearsal)]
    if keys and options.if_no_room is IfNoRoom.REFUSE:
        return f"no place was found for {counted(len(keys), 'pod')} ({listed(keys)})"
    held = [each.pod.key for each in rehearsal.fates if each.hold is Hold.DEADLOCK]
    if held and options.if_no_room is not IfNoRoom.WAIT:
        their = agree(len(held), "its", "their")
        return f"{listed(held)} cannot be evicted, as pods that do not come back use up {their} disruption budget"
    return ""


def _is_too_much(overlay: Overlay, names: Sequence[str], options: RollOptions) -> bool:
    """Whether fewer of these nodes at once might do better."""
    with overlay.trial():
        rehearsal = rehearse_batch(overlay, names, options)
    if obstacle_in(rehearsal, options):
        return True
    # Pods that wait for an autoscaler look like a lasting outage, and are none.
    harmful = _INTERRUPTIONS if options.if_no_room is IfNoRoom.WAIT else OUTAGES
    hit = (each for each in rehearsal.workloads if each.effect in harmful)
    return any(len({fate.pod.spec.node_name for fate in each.fates}) > 1 for each in hit)


def _bring_back(overlay: Overlay, rehearsal: Rehearsal, stay_cordoned: Collection[str], options: RollOptions) -> None:
    for name in rehearsal.scenario.nodes:
        if name not in stay_cordoned:
            overlay.uncordon(name)
    if options.if_no_room is not IfNoRoom.WAIT:
        for fate in homeless(rehearsal):
            overlay.put_pod(fate.pod, fate.pod.spec.node_name)
