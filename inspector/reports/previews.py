"""Plans, results and the journal as lines, the same on the screen and on the command line."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from inspector.actions.drain_plan import DrainPlan
from inspector.actions.edits import kubectl_commands
from inspector.actions.evict import EvictPlan
from inspector.actions.fence import UnfenceGuard
from inspector.actions.job import Caution, Result
from inspector.actions.journal import Entry, Outcome, undone_ids
from inspector.actions.nodes import NodesPlan, named
from inspector.actions.plan import Plan
from inspector.actions.roll.plan import RollPlan
from inspector.model.commands import Commands, quoted
from inspector.model.kinds import PODS
from inspector.reports import drain_previews, node_previews, roll_previews
from inspector.reports.notes import Level, Note, PreviewSection, marked, outcome_text, section_lines
from inspector.sources.writer import Place, eviction_body
from inspector.views.cells import Cell

_OUTCOME_LEVELS: dict[Outcome, Level] = {
    Outcome.DONE: "good",
    Outcome.UNCHANGED: "quiet",
    Outcome.INTENT: "warning",
    Outcome.CANCELLED: "warning",
    Outcome.OUTDATED: "warning",
}


def place_line(place: Place) -> str:
    return f"context {place.context or '(none)'}, server {place.server}"


def title(plan: Plan) -> str:
    """The action and what it is for, such as "Cordon 3 nodes"."""
    what = named([target.key or "nodes" for target in plan.targets])
    if isinstance(plan, NodesPlan) and plan.reverses:
        return f"Undo {plan.reverses[0].action} of {what}"
    return f"{plan.action.capitalize()} {what}"


def commands(plan: Plan) -> list[str]:
    """The shell commands that do the same with kubectl."""
    match plan:
        case NodesPlan():
            return kubectl_commands(plan.place.flags, [(each.before.name, each.edits) for each in plan.changes])
        case DrainPlan():
            return [drain_previews.drain_command(plan)]
        case EvictPlan(pod=pod):
            path = PODS.path(namespace=pod.metadata.namespace, name=pod.name) + "/eviction"
            body = json.dumps(eviction_body(pod, plan.grace_period), separators=(",", ":"))
            return [f"echo {quoted(body)} | {Commands(plan.place.flags).kubectl('create', '--raw', path, '-f', '-')}"]
    return []


def typing_means(plan: Plan) -> str:
    """What the user vouches for by typing the node's name."""
    if isinstance(plan, NodesPlan) and isinstance(plan.fencing, UnfenceGuard):
        return "the machine has been powered off since it was fenced"
    return "the machine is powered off"


def preview_lines(plan: Plan) -> list[Cell]:
    """All that the user should read before confirming."""
    with_kubectl = PreviewSection("With kubectl", [Note(command, "quiet") for command in commands(plan)])
    return section_lines([*_sections(plan), with_kubectl])


def _sections(plan: Plan) -> Iterable[PreviewSection]:
    match plan:
        case NodesPlan():
            return node_previews.sections(plan)
        case DrainPlan():
            return drain_previews.drain_sections(plan)
        case EvictPlan():
            return drain_previews.evict_sections(plan)
        case RollPlan():
            return roll_previews.roll_sections(plan)
    return ()


def news_line(news: Result | str) -> Cell:
    if isinstance(news, str):
        return marked(news, "warning" if isinstance(news, Caution) else "plain")
    outcome = "" if news.outcome is Outcome.DONE else f" {news.outcome}"
    return marked(f"{news.object}{outcome}: {news.message}", _OUTCOME_LEVELS.get(news.outcome, "danger"))


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])


def journal_lines(entries: Sequence[Entry]) -> list[Cell]:
    """The journal as a page, the newest entry first."""
    undone = undone_ids(entries)
    lines: list[Cell] = []
    for entry in reversed(entries):
        head = f"{entry.time} {entry.action} {entry.object}: {outcome_text(entry, undone=entry.id in undone)}"
        lines.append(marked(head, _OUTCOME_LEVELS.get(entry.outcome, "danger")))
        lines += [marked(str(edit), "plain") for edit in entry.edits]
        if entry.message and entry.outcome is not Outcome.DONE:
            lines.append(marked(entry.message, "plain"))
        lines.append(marked(f"by {entry.user or 'an unknown user'} on {entry.context} ({entry.server})", "quiet"))
    return lines
