"""One action over the tables: its preview, the confirmation, then its progress and results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from inspector.actions.plan import Planner
from inspector.actions.run import ActionRun, Stage
from inspector.reports.previews import commands, news_line, place_line, preview_lines, tally, title, typing_means
from inspector.ui.actions.yes_key import YesKey
from inspector.ui.app_context import AppContext
from inspector.ui.clipboard import put_on_clipboard
from inspector.ui.lines import Line, width_of
from inspector.ui.panes.base import FAR
from inspector.ui.panes.dialog import DialogPane
from inspector.ui.prompt import Prompt
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone

_LINES_WHILE_RUNNING = 300


@dataclass(frozen=True)
class Switch:
    """A key that changes what is planned."""

    key: str
    label: Callable[[], str]
    press: Callable[["ActionDialog"], None]


class ActionDialog(DialogPane):
    """Shows one ActionRun, and lets the user confirm, change or cancel it."""

    def __init__(
        self,
        app: AppContext,
        action: str,
        title: str,
        planner: Planner,
        switches: tuple[Switch, ...] = (),
        nodes: Iterable[str] = (),
    ) -> None:
        super().__init__(lambda _: [], title)
        self.app, self.action, self.stage = app, action, Stage.PLANNING
        self._acting, self._planner, self._switches, self._nodes = app.acting, planner, switches, nodes
        self._run = ActionRun(app.acting.job(), action, planner)
        self._status = Span("")
        self._yes_key = YesKey()
        self._update_due = False

    def replan(self) -> None:
        self._run.cancel()
        run = self._run = self._acting.start(self.action, self._planner, self._nodes)
        run.on_change = self._update_soon
        self._enter(Stage.PLANNING, Span("Asking the cluster…", Tone.DIM))
        self.app.in_background(run.make_plan, lambda _: self._planned(run))

    def follow(self, run: ActionRun) -> None:
        """Show a run that another dialog began."""
        self._run, run.on_change = run, self._update_soon
        self.title = title(run.plan) if run.plan else self.title
        self._enter(Stage.RUNNING, Span("Working…"))
        self._update()

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        self._yes_key.seen = self.stage is Stage.ASKING
        return super().draw(context, width, height, focused)

    def above(self) -> list[Cell]:
        return [Span(place_line(self._run.job.writer.place), Tone.ACCENT)]

    def below(self, width: int) -> list[Cell]:
        if self._switches and self.stage in (Stage.PLANNING, Stage.REFUSED, Stage.ASKING):
            return [*self._switch_lines(width), self._status]
        return [self._status]

    def progress(self) -> tuple[int, int | None] | None:
        return self._run.steps if self.stage is Stage.RUNNING else None

    def press(self, key: str) -> bool:
        if self.stage is Stage.RUNNING:
            return self._press_while_running(key)
        switch = next((each for each in self._switches if each.key == key), None)
        if key == "y":
            self._yes()
        elif switch and self.stage is not Stage.ENDED:
            switch.press(self)
        elif key == "Y" and self._commands():
            put_on_clipboard(self.app, "The command", "\n".join(self._commands()))
        elif key == "n" and self.stage is Stage.ASKING and not self.filter_text:
            self._leave()
        else:
            return super().press(key)
        return True

    def close(self) -> None:
        if self.stage is not Stage.RUNNING:
            self._run.cancel()
        elif not self.app.stopping.is_set():
            self.app.say(f"{self.title} goes on. :cancel stops it.", keep=False)

    def _press_while_running(self, key: str) -> bool:
        if key in ("escape", "q"):
            self._run.cancel()
            self._status = Span("Cancelling: waiting for the requests under way…", Tone.WARN)
        elif key == "p" and self._run.can_pause:
            self._run.pause(not self._run.paused)
            self._enter(Stage.RUNNING, self._status)
        elif key == "b":
            self._leave()
        else:
            return super().press(key)
        return True

    def _planned(self, run: ActionRun) -> None:
        if run is not self._run or run.cancelled:
            return
        plan = run.plan
        lines: list[Cell] = [*map(news_line, run.news), ""] if run.news else []
        if plan is not None:
            self.title = title(plan)
            lines += preview_lines(plan)
        self._show(lines)
        self.move(-FAR)
        if plan is None or run.stage is Stage.REFUSED:
            self._enter(Stage.REFUSED, Span(f"✗ {run.error}", Tone.BAD))
        elif not plan.writes:
            self._enter(Stage.ASKING, Span("Nothing to change."))
            self._apply(plan.typed_name)  # for the journal, so that an undo does not reach past it
        elif plan.typed_name:
            self._enter(Stage.ASKING, Span(f"Type {plan.typed_name} to confirm that {typing_means(plan)}.", Tone.WARN))
            if self.app.workspace.focused is self and self.app.prompt is None:
                self._ask_for_name()
        else:
            self._enter(Stage.ASKING, Span(f"{self.title}? Press y to go ahead.", Tone.WARN))

    def _yes(self) -> None:
        if self._yes_key.press() and self._run.plan:
            if self._run.plan.typed_name:
                self._ask_for_name()
            else:
                self._apply("")

    def _ask_for_name(self, typed: str = "", problem: str = "") -> None:
        prompt = Prompt("Node's name: ", self._apply, typed, on_cancel=self._leave, problem=problem, moves_cursor=True)
        prompt.hint = "↑ and ↓ scroll the preview, and Esc cancels."
        self.app.ask(prompt)

    def _apply(self, typed: str) -> None:
        run = self._run
        if run.plan is None or self.stage is not Stage.ASKING or run.cancelled:
            return
        if typed.strip() != run.plan.typed_name:
            self._ask_for_name(typed, "That is not its name." if typed else "")
            return
        run.job.refuse_if(self._acting.unavailable(self.action))
        run.confirm(run.plan.typed_name)
        self._show([])
        self._enter(Stage.RUNNING, Span("Working…"))
        self.app.work.add(self.title, run.job.cancelled)

        def work() -> None:
            try:
                run.carry_out(ask_again=lambda: self in self.app.workspace.overlays)
            finally:
                self.app.work.remove(run.job.cancelled)

        self.app.in_background(work, lambda _: self._shown_in()._applied())

    def _shown_in(self) -> "ActionDialog":
        """The dialog that shows this run now: another, if a drain was left and opened again."""
        dialogs = (each for each in self.app.workspace.overlays if isinstance(each, ActionDialog))
        return next((each for each in dialogs if each._run is self._run), self)

    def _applied(self) -> None:
        run, results = self._run, self._run.job.results
        if run.stage is not Stage.ENDED:
            self._switches = ()
            self._planned(run)
            return
        self._show([news_line(each) for each in run.news], follow=True)
        succeeded = run.succeeded
        summary = f"{self.title}: {run.error or tally(results)}"
        self._enter(Stage.ENDED, Span(f"{'✓' if succeeded else '✗'} {summary}", Tone.GOOD if succeeded else Tone.BAD))
        if succeeded and len(run.news) == len(results) == 1 and self.action != "drain":
            self._leave()
            self.app.say(f"{results[0].object}: {results[0].message}", Tone.GOOD)
        elif self not in self.app.workspace.overlays:
            last = "".join(f". {result.object}: {result.message}" for result in results[-1:])
            self.app.say(summary + last, self._status.tone)

    def _update_soon(self) -> None:
        """On a worker's thread."""
        if not self._update_due:
            self._update_due = True
            self.app.later(self._update)

    def _update(self) -> None:
        self._update_due = False
        if self.stage in (Stage.PLANNING, Stage.RUNNING) and self._run.progress and not self._run.cancelled:
            self._status = Span(self._run.progress)
        if self.stage is Stage.RUNNING:
            self._show([news_line(each) for each in self._run.news[-_LINES_WHILE_RUNNING:]], follow=True)

    def _show(self, lines: list[Cell], *, follow: bool = False) -> None:
        if follow and self.shows_the_end:
            self.scroll_to(FAR)
        self.fill(lines)

    def _enter(self, stage: Stage, status: Span) -> None:
        self.stage, self._status, self._yes_key.seen = stage, status, False
        copy = (("Y", "copy kubectl"),) if self._commands() else ()
        pause = (("p", "go on" if self._run.paused else "pause"),) if self._run.can_pause else ()
        self.hints = {
            Stage.PLANNING: (),
            Stage.ASKING: (("y", "go ahead"), ("j", "scroll"), *copy),
            Stage.RUNNING: (("b", "go on in the background"), *pause, ("escape", "cancel")),
        }.get(stage, (("j", "scroll"), *copy))

    def _commands(self) -> list[str]:
        return commands(self._run.plan) if self._run.plan else []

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
