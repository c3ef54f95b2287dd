"""Plans, results and the journal as lines, the same on the screen and on the command line."""

from collections import Counter
from collections.abc import Sequence

from inspector.actions.journal import Entry, Outcome
from inspector.actions.plan import Level, Plan, Result
from inspector.sources.writer import Place
from inspector.views.cells import Cell, Span, Tone

_LEVELS: dict[Level, tuple[str, Tone]] = {
    "plain": (" ", Tone.PLAIN),
    "quiet": (" ", Tone.DIM),
    "good": ("✓", Tone.GOOD),
    "warning": ("!", Tone.WARN),
    "danger": ("✗", Tone.BAD),
}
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
    return plan.title


def commands(plan: Plan) -> list[str]:
    return plan.commands


def typing_means(plan: Plan) -> str:
    return plan.typing_means


def preview_lines(plan: Plan) -> list[Cell]:
    lines: list[Cell] = []
    for section in plan.sections:
        lines += ["", Span(section.title, Tone.HEADING), *(_marked(*note) for note in section.notes)]
    if plan.commands:
        lines += ["", Span("With kubectl", Tone.HEADING), *(_marked(command, "quiet") for command in plan.commands)]
    return lines[1:]


def news_line(news: Result | str) -> Cell:
    if isinstance(news, str):
        return _marked(news, "plain")
    outcome = "" if news.outcome is Outcome.DONE else f" {news.outcome}"
    return _marked(f"{news.object}{outcome}: {news.message}", _OUTCOME_LEVELS.get(news.outcome, "danger"))


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])


def journal_lines(entries: Sequence[Entry]) -> list[Cell]:
    """The newest first."""
    undone = {entry.undoes for entry in entries if entry.outcome in (Outcome.DONE, Outcome.UNCHANGED)}
    lines: list[Cell] = []
    for entry in reversed(entries):
        outcome = "no outcome recorded" if entry.outcome is Outcome.INTENT else entry.outcome
        head = f"{entry.time} {entry.action} {entry.object}: {outcome}{', undone' if entry.id in undone else ''}"
        lines.append(_marked(head, _OUTCOME_LEVELS.get(entry.outcome, "danger")))
        details = [*map(str, entry.edits), *([entry.message] if entry.outcome is not Outcome.DONE else [])]
        lines += [_marked(detail, "plain") for detail in details if detail]
        lines.append(_marked(f"by {entry.user or 'an unknown user'} on {entry.context} ({entry.server})", "quiet"))
    return lines


def _marked(text: str, level: Level) -> Span:
    mark, tone = _LEVELS[level]
    return Span(f"{mark} {text}", tone)
