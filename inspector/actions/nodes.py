"""The plan for cordon, uncordon, label, annotate, taint, fence, unfence and undo: a intent for each of some nodes."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from inspector.actions import fence
from inspector.actions.edits import Edit, differences, edited, merge_patch
from inspector.actions.effects import effects
from inspector.actions.intents import NodePatchIntent
from inspector.actions.job import CancelledError, Job
from inspector.actions.journal import Outcome
from inspector.actions.patching import PATIENCE_SECONDS, NodeChange, apply_change, back_off, is_busy
from inspector.actions.plan import Note, Plan, Result, Section
from inspector.background.threads import in_parallel
from inspector.kube.errors import ApiError
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES
from inspector.model.node import OUT_OF_SERVICE, Node
from inspector.model.selectors import parse_selector, selects
from inspector.model.suggestion import did_you_mean
from inspector.model.units import counted, some_of

ONE_AT_A_TIME = f"{OUT_OF_SERVICE} is set and removed on one named node at a time, never by selector"
_VERBS = {"label": "label", "annotation": "annotate", "taint": "taint"}


@dataclass(frozen=True)
class Request:
    node: str
    intent: NodePatchIntent
    uid: str = ""  # the node that is meant, where the name alone could mislead
    undoes: str = ""


@dataclass(kw_only=True)
class NodesPlan(Plan):
    action: str
    changes: list[NodeChange] = field(default_factory=list)
    refused: list[Result] = field(default_factory=list)

    def _run(self, job: Job) -> None:
        for result in self.refused:
            job.report(result)
        in_parallel(lambda change: job.report(apply_change(job, change, self.action)), self.changes)

    def outdated(self, results: Iterable[Result]) -> list[Request]:
        """What to ask the user about again."""
        names = {result.object for result in results if result.outcome is Outcome.OUTDATED}
        return [
            Request(change.before.name, change.intent, change.before.metadata.uid, change.undoes)
            for change in self.changes
            if f"node/{change.before.name}" in names
        ]


def selected_nodes(job: Job, selector: str) -> list[str]:
    parsed = parse_selector(selector)
    names = sorted(node.name for node in job.writer.get_all(NODES) if selects(parsed, node.metadata.labels))
    job.refuse_if("" if names else f"no node matches {selector}")
    return names


def read_node(job: Job, name: str, uid: str = "", *, suggest: bool = True) -> Node:
    node = job.writer.get(NODES, name)
    if node is None:
        try:
            hint = did_you_mean(name, [each.name for each in job.every(NODES)]) if suggest else ""
        except ClusterError:
            hint = ""
        raise RefusedError(f"there is no such node.{hint}" if hint else "there is no such node")
    if uid and node.metadata.uid != uid:
        raise RefusedError("it has been deleted and created again, and is not the node that was meant")
    return node


def plan_nodes(job: Job, requests: Sequence[Request], *, ask_server: bool = True) -> NodesPlan:
    job.refuse_if(job.read_only())
    job.refuse_if(ONE_AT_A_TIME if len(requests) > 1 and any(each.intent.touches_fence for each in requests) else "")
    action, names = requests[0].intent.action, [each.node for each in requests]
    plan = NodesPlan(title=f"{action.capitalize()} {named(names)}", action=action)
    guards: list[fence.Guard] = []

    def prepare(request: Request) -> NodeChange | Result:
        job.pause(0)
        job.on_progress(f"Checking {request.node}")
        try:
            node = read_node(job, request.node, request.uid, suggest=len(requests) == 1)
            return _guarded(job, request, node, guards, ask_server)
        except CancelledError:
            raise
        except RefusedError as error:
            return Result(f"node/{request.node}", Outcome.REFUSED, str(error))

    for prepared in in_parallel(prepare, requests):
        if isinstance(prepared, Result):
            plan.refused.append(prepared)
        else:
            plan.changes.append(prepared)
    changing = [change for change in plan.changes if change.edits]
    plan.writes, plan.partly_refused = bool(changing), bool(plan.refused)
    if not plan.changes:
        first = plan.refused[0]
        plan.refusal = f"{first.object}: {first.message}" if len(requests) == 1 else "no node can be changed"
    if plan.changes or len(requests) > 1:
        plan.sections = _before_and_after(plan)
    notes = [note for guard in guards for note in guard.notes] + effects(job, changing)
    plan.sections += [Section("Consequences", notes)] if notes else []
    plan.commands = kubectl_commands(job, [(change.before.name, change.edits) for change in changing])
    if guards and guards[0].typing_means:
        plan.typed_name, plan.typing_means = names[0], guards[0].typing_means
    return plan


def named(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else counted(len(names), "node")


def try_change(job: Job, intent: NodePatchIntent, node: Node, *, ask_server: bool) -> NodeChange:
    """A server-side dry run, which also meets RBAC, validation and admission."""
    give_up, attempt = time.monotonic() + PATIENCE_SECONDS, 0
    while True:
        edits = intent.edits(node)
        if not edits or not ask_server:
            return NodeChange(intent, node, edits, edited(node, edits))
        try:
            after = job.writer.patch_node(node.name, merge_patch(node, edits), "kube-node-inspector", dry_run=True)
        except ApiError as error:
            if not is_busy(error) or time.monotonic() > give_up:
                raise RefusedError(f"the server refuses: {error}") from None
            back_off(job, attempt := attempt + 1, error)
            node = read_node(job, node.name, node.metadata.uid)
        else:
            return NodeChange(intent, node, edits, after)


def kubectl_commands(job: Job, changes: Iterable[tuple[str, Sequence[Edit]]]) -> list[str]:
    nodes_by_words: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for name, edits in changes:
        for which in dict.fromkeys(each.field for each in edits):
            group = [each for each in edits if each.field == which]
            if which == "unschedulable":
                nodes_by_words.setdefault((("cordon" if group[0].after else "uncordon",), ()), []).append(name)
                continue
            overwrite = ["--overwrite"] * any(None not in (each.before, each.after) for each in group)
            words = (*(each.argument() for each in group), *overwrite)
            nodes_by_words.setdefault(((_VERBS[which], "nodes"), words), []).append(name)
    return [job.kubectl(*verb, *names, *words) for (verb, words), names in nodes_by_words.items()]


def _guarded(job: Job, request: Request, node: Node, guards: list[fence.Guard], ask_server: bool) -> NodeChange:
    intent = request.intent
    adds = any(each.out_of_service and each.after is not None for each in intent.edits(node))
    signs = fence.watch_for_life(job, node) if adds else None
    change = replace(try_change(job, intent, node, ask_server=ask_server), undoes=request.undoes)
    touched = [each for each in change.edits if each.out_of_service]
    if not touched:
        return change
    if any(each.after is not None for each in touched):
        guard = fence.fence_guard(job, signs or fence.watch_for_life(job, change.before), change.before, change.after)
    else:
        guard = fence.unfence_guard(job, change.before)
    guards.append(guard)
    return replace(change, guard=guard.check)


def _before_and_after(plan: NodesPlan) -> list[Section]:
    """Nodes that fare alike share a section."""
    alike: dict[tuple[Note, ...], list[str]] = {}
    for result in plan.refused:
        alike.setdefault((Note(f"Refused: {result.message}", "danger"),), []).append(result.object.partition("/")[2])
    for change in plan.changes:
        notes = tuple(Note(str(each)) for each in differences(change.before, change.after))
        nothing = "The server would drop this change." if change.edits else "Nothing to change: it is already so."
        alike.setdefault(notes or (Note(nothing, "quiet"),), []).append(change.before.name)
    return [Section(some_of(names, 50), notes) for notes, names in alike.items()]
