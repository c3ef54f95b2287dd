"""The plan of a drain, pod by pod. Making it only reads, so it is also available in read-only mode."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_volumes import volume_notes
from inspector.actions.draining import NodeDrain, drain_node, fates_now
from inspector.actions.intents import CORDONING
from inspector.actions.job import CancelledError, Job
from inspector.actions.journal import Outcome
from inspector.actions.nodes import named, read_node, try_change
from inspector.actions.patching import apply_change
from inspector.actions.plan import Level, Note, Plan, Result, Section
from inspector.analysis.inventory.endpoints import services_losing_last_endpoint
from inspector.analysis.nodes.heartbeat import Pulse
from inspector.analysis.pods.drain import DrainDecision, PodFate
from inspector.background.threads import in_parallel
from inspector.model import kinds
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.node import Node, node_lease_key
from inspector.model.pod import Pod
from inspector.model.units import counted, some_of
from inspector.store.store import Store


@dataclass(kw_only=True)
class DrainPlan(Plan):
    options: DrainOptions
    drains: list[NodeDrain] = field(default_factory=list)

    def _run(self, job: Job) -> None:
        # All are cordoned first, so that no pod moves to a node whose turn is still to come.
        cordons = in_parallel(lambda drain: apply_change(job, drain.cordon, "drain"), self.drains)
        for cordon in cordons:
            if cordon.outcome is not Outcome.UNCHANGED:
                job.report(cordon)
        for drain, cordon in zip(self.drains, cordons, strict=True):
            if cordon.ok and job.cancelled.is_set():
                job.report(Result(cordon.object, Outcome.CANCELLED, "not drained, and still cordoned"))
            elif cordon.ok:
                drain_node(job, drain, self.options)


def plan_drain(job: Job, nodes: dict[str, str], options: DrainOptions, *, to_apply: bool) -> DrainPlan:
    """`nodes` maps names to UIDs, where those are known. Without `to_apply` not even a dry run is sent."""
    plan = DrainPlan(title=f"Drain {named(list(nodes))}", options=options)
    for name, uid in nodes.items():
        job.pause(0)
        job.on_progress(f"Listing the pods of {name}")
        try:
            cordon = try_change(job, CORDONING, read_node(job, name, uid), ask_server=to_apply)
        except CancelledError:
            raise
        except RefusedError as error:
            raise RefusedError(f"node/{name}: {error}") from None
        plan.drains.append(_plan_node(job, plan, NodeDrain(cordon), list(nodes)))
    fates = [each for drain in plan.drains for each in drain.fates]
    if blocking := [each for each in fates if each.fate is DrainDecision.BLOCK]:
        flags = " ".join(sorted({flag for each in blocking for flag in each.needs}))
        plan.refusal = f"{counted(len(blocking), 'pod blocks', 'pods block')} the drain without {flags}"
    elif to_apply:
        namespaces = sorted({each.pod.metadata.namespace for each in fates if each.fate is DrainDecision.EVICT})
        allowed = in_parallel(job.writer.may_evict, namespaces)
        if denied := [namespace for namespace, may in zip(namespaces, allowed, strict=True) if may is False]:
            plan.refusal = f"no right to create pods/eviction in {some_of(denied)}"
    plan.commands = [job.kubectl("drain", *nodes, *options.words())]
    return plan


def _plan_node(job: Job, plan: DrainPlan, drain: NodeDrain, leaving: list[str]) -> NodeDrain:
    node = drain.cordon.before
    pods, warnings = survey.all_pods_of(job, node.name), []
    try:
        budgets = survey.in_namespaces_of(job, kinds.BUDGETS, pods)
    except ClusterError as error:
        budgets = None
        warnings.append(Note(f"Which budgets stand in the way is not known: {error}", "warning"))
    drain.fates = fates_now(job, pods, plan.options, budgets)
    going = [each.pod for each in drain.fates if each.fate is not DrainDecision.SKIP]
    job.on_progress(f"Checking the volumes and Services of {node.name}")
    volumes = volume_notes(job, drain, leaving, whole_node=not plan.options.pod_selector)
    warnings = _cannot_finish(job, node, drain.fates) + warnings + [note for note in volumes if note.level == "danger"]
    warnings += _services(job, going, leaving, plan.drains)
    count = Counter(each.fate for each in drain.fates)
    summary = (
        f"{count[DrainDecision.EVICT]} to evict, {count[DrainDecision.SKIP]} skipped, "
        f"{count[DrainDecision.BLOCK]} blocking"
    )
    head = [Note(str(edit)) for edit in drain.cordon.edits] or [Note("It is already cordoned.", "quiet")]
    head += [Note("Evictions cannot be undone.", "warning")] if going else []
    rows = sorted(map(_row, drain.fates), key=lambda row: row[0])
    sections = [
        Section(node.name, head + warnings),
        Section(f"Pods: {summary}", [note for _, note in rows] or [Note("It has no pods.", "quiet")]),
        Section("Volumes", [note for note in volumes if note.level != "danger"]),
    ]
    plan.sections += [section for section in sections if section.notes]
    return drain


def _row(fate: PodFate) -> tuple[int, Note]:
    """With its rank: what needs attention comes first."""
    budget = fate.budget
    remarks = [*fate.losses, *([budget.reason] if budget and budget.reason else [])]
    level: Level
    if fate.fate is DrainDecision.SKIP:
        rank, level, remarks = 4, "quiet", [fate.reason]
    elif fate.fate is DrainDecision.BLOCK:
        rank, level, remarks = 0, "danger", [f"needs {' '.join(fate.needs)}", *remarks]
    elif budget and budget.hopeless:
        rank, level = 1, "danger"
    else:
        rank, level = (2, "warning") if remarks else (3, "plain")
    word = {DrainDecision.BLOCK: "blocks", DrainDecision.EVICT: "evict ", DrainDecision.SKIP: "skip  "}[fate.fate]
    return rank, Note(f"{word} {fate.pod.key}" + (f": {'; '.join(remarks)}" if remarks else ""), level)


def _cannot_finish(job: Job, node: Node, fates: Sequence[PodFate]) -> list[Note]:
    notes = []
    if any(each.fate is not DrainDecision.SKIP and not each.pod.finished for each in fates) and _is_silent(job, node):
        why = "no kubelet confirms that pods have stopped, so they stay Terminating"
        remedy = "If the machine is off, fence it instead"
        notes.append(Note(f"The node is silent, and the drain cannot finish: {why}. {remedy}.", "danger"))
    if stuck := [each.pod.key for each in fates if each.budget and each.budget.hopeless]:
        notes.append(Note(f"Disruption budgets will keep the drain from finishing: {some_of(stuck)}", "danger"))
    return notes


def _is_silent(job: Job, node: Node) -> bool:
    if node.unreachable:
        return True
    try:
        lease = job.writer.get(kinds.LEASES, node_lease_key(node.name))
    except ClusterError:
        return False
    return lease is not None and survey.heartbeat_of(lease, job.writer.now()).pulse is Pulse.SILENT


def _services(job: Job, going: list[Pod], leaving: list[str], earlier: Sequence[NodeDrain]) -> list[Note]:
    """A Service that is spread over several of the nodes is named with the last of them."""
    store = Store()
    try:
        survey.fill(store, kinds.ENDPOINT_SLICES, survey.in_namespaces_of(job, kinds.ENDPOINT_SLICES, going))
    except ClusterError as error:
        return [Note(f"Which Services lose their last endpoint is not known: {error}", "warning")]
    gone = {each.pod.key for drain in earlier for each in drain.fates if each.fate is not DrainDecision.SKIP}
    told = services_losing_last_endpoint(store, leaving, gone) or ()
    emptied = services_losing_last_endpoint(store, leaving, gone | {pod.key for pod in going}) or ()
    services = [service for service in emptied if service not in told]
    lose = f"{counted(len(services), 'Service loses its', 'Services lose their')} last ready endpoint"
    return [Note(f"{lose}, until a replacement is ready: {some_of(services, 20)}", "danger")] if services else []
