"""The plan of a roll: which nodes are left to do, in which batches. Making it only reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.drain_plan import DrainPlan, plan_drain
from inspector.actions.job import Job
from inspector.actions.nodes import read_node
from inspector.actions.plan import Plan
from inspector.actions.roll.batches import NodeBatch, cluster_to_rehearse_on, homeless, in_rolling_order, make_batches
from inspector.actions.roll.history import ACTION, History, cordons_of_rolls, entries_here, unfinished_roll
from inspector.actions.roll.locks import only_roll
from inspector.actions.roll.options import IfNoRoom, RollOptions
from inspector.actions.roll.run import Roll
from inspector.analysis.wording import agree, listed
from inspector.model.errors import RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.model.selectors import parse_selector, selects
from inspector.model.units import duration

# After this long, an unfinished roll may well have been for some other maintenance than today's.
_FORGOTTEN_AFTER = 3 * 86400


@dataclass(kw_only=True)
class RollPlan(Plan):
    """The roll of some nodes, or what is left of it. `targets` also has those that are done."""

    can_pause = True

    options: RollOptions
    selector: str
    time: float  # the moment that it describes
    history: History  # of the unfinished roll that it goes on with; otherwise empty
    uids: dict[str, str]  # of the targets
    cluster: dict[str, Node]  # all nodes, by name
    file: str = ""  # the file that it was made from, if not a cluster
    simulated: bool = False  # in the demo
    batches: list[NodeBatch] = field(default_factory=list)
    drain: DrainPlan | None = None  # of the nodes that are not begun, with their pods as they are now
    done: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # deleted or replaced before their turn
    stay_cordoned: list[str] = field(default_factory=list)

    @property
    def writes(self) -> bool:
        return bool(self.batches or self.gone)

    @property
    def step_count(self) -> int:
        return len(self.targets)

    def run(self, job: Job) -> None:
        with only_roll(job):
            roll = Roll(job, self.options, self.history, self.uids, self.selector, self.cluster.values())
            roll.run([batch.nodes for batch in self.batches], self.gone)


def plan_roll(
    job: Job, names: Sequence[str], selector: str, options: RollOptions, *, to_apply: bool, file: str = ""
) -> RollPlan:
    """Plan the roll of the named nodes in that order, or of those that the selector chooses."""
    if to_apply:
        job.refuse_if(job.read_only())
        with only_roll(job):
            pass
    job.on_progress("Reading the cluster")
    cluster = {node.name: node for node in job.writer.get_all(NODES)}
    entries = [] if file else entries_here(job)
    if selector:
        parsed = parse_selector(selector)
        names = [each.name for each in in_rolling_order(cluster.values()) if selects(parsed, each.metadata.labels)]
    asked = {name: cluster[name].metadata.uid if name in cluster else "" for name in names}
    history = History() if options.resume is False else unfinished_roll(entries, asked, selector)
    if options.resume and not history.entries:
        raise RefusedError("the journal has no unfinished roll of these nodes to resume")
    uids = _targets(job, asked, selector, history)
    plan = RollPlan(
        action=ACTION,
        place=job.writer.place,
        targets=[ObjectRef("node", name) for name in uids],
        options=options,
        selector=selector,
        time=job.writer.now(),
        history=history,
        uids=uids,
        cluster=cluster,
        file=file,
        simulated=job.writer.simulate_maintenance is not None,
    )
    begun, waiting = _sort_out(plan)
    ours = cordons_of_rolls(entries)
    cordoned = [name for name in (*begun, *waiting) if name in cluster and cluster[name].spec.unschedulable]
    plan.stay_cordoned = [name for name in cordoned if cluster[name].metadata.uid not in ours]
    if begun:
        plan.batches.append(NodeBatch(tuple(begun), None))
    if waiting:
        overlay = cluster_to_rehearse_on(job, waiting, must_be_whole=to_apply)
        job = survey.with_at_hand(job, overlay.store)
        to_drain = {name: uids[name] for name in waiting}
        plan.drain = plan_drain(job, to_drain, options.drain, to_apply=to_apply, rehearsed=False)
        for name in begun:
            if name in overlay.nodes and name not in plan.stay_cordoned:
                overlay.uncordon(name)
        nodes = [cluster[name] for name in waiting]
        size = options.batch_size(len(uids))
        plan.batches += make_batches(job, overlay, nodes, size, options, plan.stay_cordoned)
    plan.refusal = _refusal(plan, resuming_batch=bool(begun))
    return plan


def _targets(job: Job, asked: Mapping[str, str], selector: str, history: History) -> dict[str, str]:
    """The nodes of this run, with their UIDs. A node that has replaced one of them is never among them."""
    members = {name: member.uid for name, member in history.members.items()}
    if selector and selector == history.selector:
        return members
    if not asked:
        raise RefusedError(f"no node matches {selector}")
    successors = {member.successor for member in history.members.values()} - {""}
    found = {}
    for name, uid in asked.items():
        if name in members:
            found[name] = members[name]
        elif uid not in successors:
            try:
                found[name] = uid or read_node(job, name).metadata.uid
            except RefusedError as error:
                raise RefusedError(f"{ObjectRef('node', name)}: {error}") from None
    if not found:
        raise RefusedError("these nodes came new in an unfinished roll; give --restart to roll them all the same")
    return found


def _sort_out(plan: RollPlan) -> tuple[list[str], list[str]]:
    """Fill in the nodes that are done or gone, and return those that are begun and those that wait."""
    begun, waiting = [], []
    for name, uid in plan.uids.items():
        member, node = plan.history.members.get(name), plan.cluster.get(name)
        if member is not None and member.finished:
            plan.done.append(name)
        elif member is not None and member.begun:
            begun.append(name)
        elif node is None or node.metadata.uid != uid:
            plan.gone.append(name)
        else:
            waiting.append(name)
    return begun, waiting


def _refusal(plan: RollPlan, *, resuming_batch: bool) -> str:
    idle = plan.time - plan.history.last_active if plan.history.entries else 0
    if idle > _FORGOTTEN_AFTER and plan.options.resume is None:
        choice = "give --resume to go on with it, or --restart to roll every node anew"
        return f"a roll of these nodes was left unfinished {duration(idle)} ago: {choice}"
    if not plan.writes:
        were = agree(len(plan.done), "was", "were")
        return f"{listed(plan.done)} {were} already done by a roll that is unfinished: give --restart to do it again"
    if plan.drain is None:
        return ""
    if plan.drain.refusal:
        return plan.drain.refusal
    if resuming_batch:
        return ""  # its nodes must be brought back whatever follows, and each later batch is checked again
    if silent := [each.node.name for each in plan.drain.drains if each.hangs]:
        they = agree(len(silent), "it", "them")
        return f"{listed(silent)} cannot be drained, as no kubelet answers there: fence {they} or leave {they} out"
    for number, batch in enumerate(plan.batches, 1):
        if batch.obstacle:
            refusal = f"batch {number} ({listed(batch.nodes)}) cannot be rolled: {batch.obstacle}"
            found, if_no_room = batch.rehearsal, plan.options.if_no_room
            if found and found.pinned and if_no_room is not IfNoRoom.LEAVE_PENDING:
                refusal += ". If such pods may wait for their node, give --if-no-room=leave-pending"
            elif found and homeless(found) and if_no_room is IfNoRoom.REFUSE:
                refusal += ". If the cluster adds nodes by itself, give --if-no-room=wait"
            return refusal
    return ""
