"""One action over the tables: its preview, the confirmation, then its progress and results."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from inspector.actions.job import Job
from inspector.actions.nodes import NodesPlan, plan_nodes
from inspector.actions.plan import Plan, Result
from inspector.model.errors import InspectorError
from inspector.queries.acting import Acting
from inspector.reports.previews import news_line, place_line, preview_lines, tally
from inspector.ui.app import InspectorApp
from inspector.ui.handlers.copying import put_on_clipboard
from inspector.ui.lines import BLANK, Ground, Line, line, width_of, wrap
from inspector.ui.panes.base import FAR
from inspector.ui.panes.page import PagePane
from inspector.ui.prompt import Prompt
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone

T = TypeVar("T")

# Longer than a keyboard waits before it repeats, so that a key that is held down never confirms.
_REPEAT_SECONDS = 0.7
_LINES_WHILE_RUNNING = 300


class Stage(Enum):
    PLANNING = auto()
    REFUSED = auto()
    ASKING = auto()
    RUNNING = auto()
    ENDED = auto()


@dataclass(frozen=True)
class Switch:
    """A key that changes what is planned."""

    key: str
    label: Callable[[], str]
    press: Callable[["ActionDialog"], None]


class ActionDialog(PagePane):
    def __init__(
        self,
        app: InspectorApp,
        acting: Acting,
        action: str,
        title: str,
        planner: Callable[[Job], Plan],
        switches: tuple[Switch, ...] = (),
    ) -> None:
        super().__init__(lambda _: self._body, title)
        self.app, self.action, self.stage = app, action, Stage.PLANNING
        self._acting, self._planner, self._switches = acting, planner, switches
        self._job = acting.job()
        self._plan: Plan | None = None
        self._body: list[Cell] = []
        self._news: list[Cell] = []
        self._status = Span("")
        self._progress = ""
        self._seen = False  # the preview has been on the screen
        self._yes_at = float("-inf")
        self._update_due = False

    def replan(self, preface: list[Cell] | None = None) -> None:
        self._job.cancelled.set()
        job = self._job = self._acting.job()
        job.on_progress, job.on_message = partial(self._note_progress, job), self._note_news
        self._plan, self._seen, self._news = None, False, preface or []
        self._enter(Stage.PLANNING, Span("Asking the cluster…", Tone.DIM))
        self.app.in_background(partial(_caught, partial(self._planner, job)), partial(self._planned, job))

    def draw(self, scene: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        top = [line(parts) for parts in wrap(Span(place_line(self._job.writer.place), Tone.ACCENT), width - 2)]
        notes: list[Cell] = [self._status]
        if self._switches and self.stage in (Stage.PLANNING, Stage.REFUSED, Stage.ASKING):
            notes[:0] = self._switch_lines(width - 2)
        bottom = [line(parts, Ground.BAR) for note in notes for parts in wrap(note, width - 2)][: max(1, height // 2)]
        room = max(1, height - len(top) - len(bottom))
        self._seen = self.stage is Stage.ASKING
        return [*top, *[*super().draw(scene, width, room, focused), *[BLANK] * room][:room], *bottom][:height]

    def press(self, key: str) -> bool:
        if self.stage is Stage.RUNNING:
            return self._press_while_running(key)
        switch = next((each for each in self._switches if each.key == key), None)
        if key == "y":
            self._yes()
        elif switch and self.stage is not Stage.ENDED:
            switch.press(self)
        elif key == "Y" and self._plan and self._plan.commands:
            put_on_clipboard(self.app, "The command", "\n".join(self._plan.commands))
        elif key == "n" and self.stage is Stage.ASKING and not self.filter_text:
            self._leave()
        else:
            return super().press(key)
        return True

    def close(self) -> None:
        if self.stage is not Stage.RUNNING:
            self._job.cancelled.set()
        elif not self.app.stopping.is_set():
            self.app.say(f"{self.title} goes on. :cancel stops it.", keep=False)

    def _press_while_running(self, key: str) -> bool:
        if key in ("escape", "q"):
            self._job.cancelled.set()
            self._status = Span("Cancelling: waiting for the requests under way…", Tone.WARN)
        elif key == "b":
            self._leave()
        else:
            return super().press(key)
        return True

    def _planned(self, job: Job, plan: Plan | InspectorError) -> None:
        if job is not self._job or job.cancelled.is_set():
            return
        if isinstance(plan, InspectorError):
            self._show(self._news)
            self._enter(Stage.REFUSED, Span(f"✗ {plan}", Tone.BAD))
            return
        self._plan, self.title = plan, plan.title
        self._show([*self._news, *preview_lines(plan)])
        self.move(-FAR)
        if plan.refusal:
            self._enter(Stage.REFUSED, Span(f"✗ {plan.refusal}", Tone.BAD))
        elif not plan.writes and self.action != "undo":
            self._enter(Stage.ENDED, Span("Nothing to change."))
        elif plan.typed_name:
            self._enter(Stage.ASKING, Span(f"Type {plan.typed_name} to confirm that {plan.typing_means}.", Tone.WARN))
            if self.app.workspace.focused is self and self.app.prompt is None:
                self._ask_for_name()
        else:
            self._enter(Stage.ASKING, Span(f"{plan.title}? Press y to go ahead.", Tone.WARN))

    def _yes(self) -> None:
        repeated = time.monotonic() - self._yes_at < _REPEAT_SECONDS
        self._yes_at = time.monotonic()
        if self._plan and self._seen and not repeated:
            if self._plan.typed_name:
                self._ask_for_name()
            else:
                self._apply("")

    def _ask_for_name(self, typed: str = "", problem: str = "") -> None:
        prompt = Prompt("Node's name: ", self._apply, typed, on_cancel=self._leave, problem=problem)
        prompt.hint = "↑↓ scroll, esc cancels"
        self.app.ask(prompt)

    def _apply(self, typed: str) -> None:
        plan, job = self._plan, self._job
        if plan is None or self.stage is not Stage.ASKING or job.cancelled.is_set():
            return
        if typed.strip() != plan.typed_name:
            self._ask_for_name(typed, "that is not its name" if typed else "")
            return
        job.refuse_if(self._acting.unavailable(self.action))
        self._news, label = [], f"{self.title} ({id(self)})"
        self._show([])
        self._enter(Stage.RUNNING, Span("Working…"))
        cancellable = self.app.cancellable
        cancellable[label] = job.cancelled

        def run() -> InspectorError | None:
            try:
                return _caught(partial(plan.apply, job, plan.typed_name))
            finally:
                del cancellable[label]

        self.app.in_background(run, self._applied)

    def _applied(self, error: InspectorError | None) -> None:
        job, on_screen = self._job, self in self.app.workspace.overlays
        again = self._plan.outdated(job.results) if isinstance(self._plan, NodesPlan) else []
        if again and on_screen and not job.cancelled.is_set():
            self._planner, self._switches = lambda job: plan_nodes(job, again), ()
            self.replan([*self._news, ""])
            return
        self._show(list(self._news), follow=True)
        well = error is None and job.succeeded
        summary = f"{self.title}: {error or tally(job.results)}"
        self._enter(Stage.ENDED, Span(f"{'✓' if well else '✗'} {summary}", Tone.GOOD if well else Tone.BAD))
        if well and len(job.results) == 1 and self.action != "drain":
            self._leave()
            self.app.say(f"{job.results[0].object}: {job.results[0].message}", Tone.GOOD)
        elif not on_screen:
            last = "".join(f". {result.object}: {result.message}" for result in job.results[-1:])
            self.app.say(summary + last, self._status.tone)

    def _note_progress(self, job: Job, text: str) -> None:
        """On a worker's thread, like `_note_news`."""
        if job is self._job:
            self._progress = text
            self._update_soon()

    def _note_news(self, news: Result | str) -> None:
        self._news.append(news_line(news))
        self._update_soon()

    def _update_soon(self) -> None:
        if not self._update_due:
            self._update_due = True
            self.app.later(self._update)

    def _update(self) -> None:
        self._update_due = False
        if self.stage in (Stage.PLANNING, Stage.RUNNING) and self._progress and not self._job.cancelled.is_set():
            self._status = Span(self._progress)
        if self.stage is Stage.RUNNING:
            self._show(self._news[-_LINES_WHILE_RUNNING:], follow=True)

    def _show(self, lines: list[Cell], *, follow: bool = False) -> None:
        if follow and not self.position().endswith("↓"):
            self._top = FAR  # the next draw brings it back to the last page
        self._body = lines
        self.invalidate()

    def _enter(self, stage: Stage, status: Span) -> None:
        self.stage, self._status, self._progress, self._seen = stage, status, "", False
        copy = (("Y", "copy kubectl"),) if self._plan and self._plan.commands else ()
        self.hints = {
            Stage.PLANNING: (),
            Stage.ASKING: (("y", "go ahead"), ("j/k", "scroll"), *copy),
            Stage.RUNNING: (("b", "go on in the background"), ("esc", "cancel")),
        }.get(stage, (("j/k", "scroll"), *copy))

    def _switch_lines(self, width: int) -> list[list[Span]]:
        lines: list[list[Span]] = [[]]
        for each in self._switches:
            parts = [Span(each.key, Tone.ACCENT), Span(f" {each.label()}  ")]
            if lines[-1] and width_of(lines[-1] + parts) > width:
                lines.append([])
            lines[-1] += parts
        return lines

    def _leave(self) -> None:
        overlays = self.app.workspace.overlays
        if self in overlays:
            overlays.remove(self)
            self.close()


def _caught(work: Callable[[], T]) -> T | InspectorError:
    try:
        return work()
    except InspectorError as error:
        return error
