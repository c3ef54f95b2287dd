"""The plan for cordon, uncordon, label, annotate, taint, fence, unfence and undo: one patch for each of some nodes."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from inspector.actions import fence, survey
from inspector.actions.consequences import Consequences, find_consequences
from inspector.actions.edits import edited, merge_patch
from inspector.actions.intents import NodePatchIntent
from inspector.actions.job import CancelledError, Job, Result, ref_of
from inspector.actions.journal import Entry, Outcome
from inspector.actions.patching import PATIENCE_SECONDS, Guard, NodeChange, PatchNode, back_off, is_busy
from inspector.actions.plan import Plan, Planner
from inspector.actions.replacements import AFTER_FENCE, following
from inspector.background.threads import in_parallel
from inspector.kube.errors import ApiError
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import OUT_OF_SERVICE, Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.selectors import parse_selector, selects
from inspector.model.suggestion import did_you_mean
from inspector.model.units import counted

ONE_AT_A_TIME = f"{OUT_OF_SERVICE} is set and removed on one named node at a time, never by selector"


@dataclass(frozen=True)
class Request:
    """What is asked of one node."""

    node: str
    intent: NodePatchIntent
    uid: str = ""  # the node that is meant, where the name alone could mislead
    undoes: str = ""  # a journal entry's id
    guard: Guard | None = None


@dataclass(kw_only=True)
class NodesPlan(Plan):
    """Patches to nodes, with what will follow from them."""

    requests: Sequence[Request] = ()
    changes: list[NodeChange] = field(default_factory=list)
    consequences: Consequences = field(default_factory=Consequences)
    fencing: fence.FenceGuard | fence.UnfenceGuard | None = None  # if the out-of-service taint changes
    reverses: Sequence[Entry] = ()  # for an undo: the journal's entries of the last action

    def run(self, job: Job) -> None:
        guard = self.fencing
        if not isinstance(guard, fence.FenceGuard):
            super().run(job)
            return

        def deleted_pods() -> list[Pod]:
            return [pod for pod in survey.all_pods_of(job, guard.node.name) if ref_of(pod) in guard.deleted]

        with following(job, deleted_pods, AFTER_FENCE):
            super().run(job)

    def planner_for_outdated(self, results: Iterable[Result]) -> Planner | None:
        outdated = {result.object for result in results if result.outcome is Outcome.OUTDATED}
        uids = {change.before.name: change.before.metadata.uid for change in self.changes if change.ref in outdated}
        again = [replace(request, uid=uids[request.node]) for request in self.requests if request.node in uids]
        if not again:
            return None
        return lambda job: plan_nodes(job, again)


def plan_nodes(job: Job, requests: Sequence[Request], *, ask_server: bool = True) -> NodesPlan:
    """The plan for requests of one action. With `ask_server`, each patch is tried as a dry run."""
    job.refuse_if(job.read_only())
    if len(requests) > 1 and any(each.intent.touches_fence for each in requests):
        raise RefusedError(ONE_AT_A_TIME)
    targets = [ObjectRef("node", each.node) for each in requests]
    plan = NodesPlan(action=requests[0].intent.action, place=job.writer.place, targets=targets, requests=requests)

    def prepare(request: Request) -> NodeChange | Result:
        job.stop_if_cancelled()
        job.on_progress(f"Checking {request.node}")
        try:
            node = read_node(job, request.node, request.uid, suggest=len(requests) == 1)
            return _guarded_change(job, plan, request, node, ask_server)
        except CancelledError:
            raise
        except RefusedError as error:
            return Result(ObjectRef("node", request.node), Outcome.REFUSED, str(error))

    for prepared in in_parallel(prepare, requests):
        if isinstance(prepared, Result):
            plan.refused.append(prepared)
        else:
            plan.changes.append(prepared)
            plan.steps.append(PatchNode(prepared, plan.action))
    if not plan.changes:
        first = plan.refused[0]
        plan.refusal = f"{first.object}: {first.message}" if len(requests) == 1 else "no node can be changed"
    plan.consequences = find_consequences(job, [change for change in plan.changes if change.edits])
    if plan.fencing is not None and plan.fencing.needs_typed_name:
        plan.typed_name = requests[0].node
    return plan


def selected_nodes(job: Job, selector: str) -> list[str]:
    """The names of the nodes with these labels. Raises RefusedError if there are none."""
    parsed = parse_selector(selector)
    names = sorted(node.name for node in job.writer.get_all(NODES) if selects(parsed, node.metadata.labels))
    if not names:
        raise RefusedError(f"no node matches {selector}")
    return names


def read_node(job: Job, name: str, uid: str = "", *, suggest: bool = True) -> Node:
    """The node as of now. Raises RefusedError if it is absent, or is not the one with this UID."""
    node = job.writer.get(NODES, name)
    if node is None:
        hint = ""
        if suggest:
            with suppress(ClusterError):
                hint = did_you_mean(name, [each.name for each in job.every(NODES)])
        raise RefusedError(f"there is no such node.{hint}" if hint else "there is no such node")
    if uid and node.metadata.uid != uid:
        raise RefusedError("it has been deleted and created again, and is not the node that was meant")
    return node


def named(names: Sequence[str]) -> str:
    """One node's name, or the number of several."""
    return names[0] if len(names) == 1 else counted(len(names), "node")


def try_change(job: Job, intent: NodePatchIntent, node: Node, *, ask_server: bool) -> NodeChange:
    """The change that an intent means for a node. A server-side dry run also meets RBAC, validation and admission."""
    give_up, attempt = time.monotonic() + PATIENCE_SECONDS, 0
    while True:
        edits = intent.edits(node)
        if not edits or not ask_server:
            return NodeChange(intent, node, edits, edited(node, edits))
        try:
            after = job.writer.patch_node(node.name, merge_patch(node, edits), job.journal.field_manager, dry_run=True)
        except ApiError as error:
            if not is_busy(error) or time.monotonic() > give_up:
                raise RefusedError(f"the server refuses: {error}") from None
            attempt += 1
            back_off(job, attempt, error)
            node = read_node(job, node.name, node.metadata.uid)
        else:
            return NodeChange(intent, node, edits, after)


def _guarded_change(job: Job, plan: NodesPlan, request: Request, node: Node, ask_server: bool) -> NodeChange:
    """The change with its guards, each of which has passed once. Also sets `plan.fencing`."""
    guards: list[Guard] = []
    if request.guard is not None:
        request.guard.check(job, node)
        guards.append(request.guard)
    fences = any(each.out_of_service and each.after is not None for each in request.intent.edits(node))
    signs = fence.watch_for_life(job, node) if fences else None
    change = try_change(job, request.intent, node, ask_server=ask_server)
    if touched := [each for each in change.edits if each.out_of_service]:
        if any(each.after is not None for each in touched):
            signs = signs or fence.watch_for_life(job, change.before)
            plan.fencing = fence.fence_guard(job, signs, change.before, change.after)
        else:
            plan.fencing = fence.unfence_guard(job, change.before)
        guards.append(plan.fencing)
    return replace(change, undoes=request.undoes, guards=tuple(guards))
