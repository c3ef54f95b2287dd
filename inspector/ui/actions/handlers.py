"""What the action keys do: find what is meant, and open its preview."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from inspector.actions import intents
from inspector.actions.edits import edit, values
from inspector.actions.evict import plan_evict
from inspector.actions.intents import EFFECTS, NodePatchIntent, parse_intent
from inspector.actions.job import Job
from inspector.actions.journal import Entry
from inspector.actions.nodes import ONE_AT_A_TIME, Request, named, plan_nodes
from inspector.actions.plan import Plan
from inspector.actions.roll.batches import in_rolling_order
from inspector.actions.undo import plan_undo
from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
from inspector.model.errors import InputError, RefusedError
from inspector.model.node import Node
from inspector.reports.previews import journal_lines
from inspector.ui.actions.dialog import ActionDialog, Switch
from inspector.ui.actions.drain_form import DrainForm
from inspector.ui.actions.roll_form import RollForm
from inspector.ui.app_context import AppContext, as_sentence
from inspector.ui.availability import nodes_of_selected_pools, selected_pod, unavailable
from inspector.ui.prompt import Prompt
from inspector.views.cells import Cell, Span, Tone

Nodes = dict[str, str]  # names, and the UIDs that they had on the screen

_ENTRIES_SHOWN = 500
_HINTS = {
    "label": "key=value or key-",
    "annotate": "key=value or key-; tab: the CRI socket",
    "taint": "key=value:Effect or key-",
}


def cordon(app: AppContext) -> None:
    _change(app, _nodes(app, "cordon"), intents.CORDONING)


def uncordon(app: AppContext) -> None:
    _change(app, _nodes(app, "uncordon"), intents.UNCORDONING)


def fence(app: AppContext) -> None:
    _change(app, _nodes(app, "fence"), intents.FENCING)


def unfence(app: AppContext) -> None:
    _change(app, _nodes(app, "unfence"), intents.UNFENCING)


def label(app: AppContext) -> None:
    _ask_what(app, _nodes(app, "label"), "label")


def annotate(app: AppContext) -> None:
    _ask_what(app, _nodes(app, "annotate"), "annotate")


def taint(app: AppContext) -> None:
    _ask_what(app, _nodes(app, "taint"), "taint")


def drain(app: AppContext) -> None:
    running = app.acting.running_drain(app.selected.nodes)
    _drain(app, _with_uids(app, app.selected.nodes) if running else _nodes(app, "drain"))


def roll(app: AppContext) -> None:
    if running := app.acting.running_roll():
        dialog = ActionDialog(app, "roll", "Roll", RollForm([]).plan)
        app.open(dialog)
        dialog.follow(running)
        return
    known = app.session.store.nodes
    _require(app, "roll")
    chosen = nodes_of_selected_pools(app) or list(_nodes(app, "roll"))
    ordered = [node.name for node in in_rolling_order(known[name] for name in chosen if name in known)]
    form = RollForm([*ordered, *(name for name in chosen if name not in known)])
    _open(app, "roll", f"Roll {named(chosen)}", form.plan, form.switches())


def evict(app: AppContext) -> None:
    _require(app, "evict")
    pod = selected_pod(app)
    if pod is None:
        raise InputError("select a pod to evict, as on a node's Pods tab")
    if len(app.selected.marked) > 1:
        raise InputError("pods are evicted one at a time: clear the marks, or drain the node")
    _open(app, "evict", f"Evict {pod.key}", lambda job: plan_evict(job, pod.key, uid=pod.metadata.uid))


def undo(app: AppContext) -> None:
    _require(app, "undo")
    _open(app, "undo", "Undo", plan_undo)


def remedy(app: AppContext) -> None:
    finding = next((each for each in app.selected.findings if each.action and each.node), None)
    _require(app, finding.action if finding else "remedy")
    if finding is None:
        raise InputError("no finding here has an action that fits; x explains what to do")
    nodes = _with_uids(app, [finding.node])
    if finding.action == "drain":
        _drain(app, nodes)
    elif finding.action in intents.WITHOUT_ARGUMENTS:
        _change(app, nodes, intents.WITHOUT_ARGUMENTS[finding.action])
    elif finding.argument:
        _change(app, nodes, parse_intent(finding.action, [finding.argument]))
    else:
        _ask_what(app, nodes, finding.action)


def journal(app: AppContext) -> None:
    kept = app.acting.journal
    page = app.open_page(f"Journal: {kept.path or 'in memory'}", lambda _: [Span("Reading…", Tone.DIM)])

    def fill(entries: list[Entry]) -> None:
        lines: list[Cell] = journal_lines(entries[-_ENTRIES_SHOWN:]) or [Span("Nothing has been changed yet.")]
        if len(entries) > _ENTRIES_SHOWN:
            lines.append(Span(f"The file has {len(entries) - _ENTRIES_SHOWN:,} earlier entries.", Tone.DIM))
        page.fill(lines)

    app.in_background(kept.entries, fill)


def _require(app: AppContext, action: str) -> None:
    if reason := unavailable(app, action):
        raise RefusedError(f"cannot {'act' if action == 'remedy' else action}: {reason}")


def _nodes(app: AppContext, action: str) -> Nodes:
    _require(app, action)
    if not app.selected.nodes:
        raise InputError(f"select or mark a node to {action}")
    return _with_uids(app, app.selected.nodes)


def _with_uids(app: AppContext, names: Sequence[str]) -> Nodes:
    known = app.session.store.nodes
    return {name: known[name].metadata.uid if name in known else "" for name in names}


def _open(
    app: AppContext, action: str, title: str, planner: Callable[[Job], Plan], switches: tuple[Switch, ...] = ()
) -> ActionDialog:
    dialog = ActionDialog(app, action, title, planner, switches)
    app.open(dialog)
    dialog.replan()
    return dialog


def _change(app: AppContext, nodes: Nodes, intent: NodePatchIntent) -> None:
    if intent.touches_fence and len(nodes) > 1:
        raise RefusedError(f"{ONE_AT_A_TIME}: clear the marks")

    def plan(job: Job) -> Plan:
        return plan_nodes(job, [Request(name, intent, uid) for name, uid in nodes.items()])

    def toggle(dialog: ActionDialog) -> None:
        nonlocal intent
        intent = replace(intent, overwrite=not intent.overwrite)
        dialog.replan()

    overwrite = Switch("o", lambda: f"[{'x' if intent.overwrite else ' '}] overwrite", toggle)
    sets_values = intent.action in _HINTS and any(value is not None for value in intent.wanted.values())
    _open(
        app,
        intent.action,
        f"{intent.action.capitalize()} {named(list(nodes))}",
        plan,
        (overwrite,) if sets_values else (),
    )


def _drain(app: AppContext, nodes: Nodes) -> None:
    form = DrainForm(nodes)
    title = f"Drain {named(list(nodes))}"
    dialog = ActionDialog(app, "drain", title, form.plan, form.switches(), nodes)
    app.open(dialog)
    if running := app.acting.running_drain(nodes):
        dialog.follow(running)
    else:
        dialog.replan()


def _ask_what(app: AppContext, nodes: Nodes, action: str, typed: str = "", problem: str = "") -> None:
    def submit(text: str) -> None:
        try:
            words = shlex.split(text)
            changes = [word for word in words if word != "--overwrite"]
            intent = parse_intent(action, changes, overwrite=changes != words)
        except (InputError, ValueError) as error:
            _ask_what(app, nodes, action, text, as_sentence(str(error)))
            return
        _change(app, nodes, intent)

    node = app.session.store.nodes.get(next(iter(nodes)))
    name = named(list(nodes))
    label = f"{action} {name if len(name) <= 24 else '…' + name[-23:]} "
    complete = partial(_completions, action, node)
    app.ask(Prompt(label, submit, typed, complete=complete, hint=_HINTS[action], problem=problem, history=action))


def _completions(action: str, node: Node | None, text: str) -> list[str]:
    word = text.rpartition(" ")[2]
    head = text.removesuffix(word)
    if action == "annotate" and ("cri-socket".startswith(word) or CRI_SOCKET.startswith(word)):
        return [f"{head}{CRI_SOCKET}=unix:///"]
    if action == "taint" and ":" in word and not word.endswith("-"):
        options = [f"{word.partition(':')[0]}:{effect}" for effect in EFFECTS]
    elif action == "taint":
        options = [edit(slot, "", None).argument() for slot in (values(node) if node else ()) if slot[0] == "taint"]
    else:
        meta = node.metadata if node else None
        options = sorted((meta.labels if action == "label" else meta.annotations) if meta else ())
    return [head + option for option in options if option.startswith(word)]
