"""The course of one action: plan, ask, carry out, and ask again about whatever changed after the preview."""

from collections.abc import Callable
from enum import Enum, auto

from inspector.actions.job import Job, Result
from inspector.actions.journal import Outcome
from inspector.actions.plan import Plan, Planner
from inspector.model.errors import InspectorError
from inspector.model.refs import ObjectRef


class Stage(Enum):
    """Where an action stands."""

    PLANNING = auto()
    REFUSED = auto()
    ASKING = auto()
    RUNNING = auto()
    ENDED = auto()


class ActionRun:
    """One action, from its first plan to its last result. The app and the commands only show it and answer it.

    `make_plan` and `carry_out` block, and leave a failure in `error`. Everything else returns at once.
    """

    def __init__(self, job: Job, action: str, planner: Planner) -> None:
        self.job, self.action = job, action
        self.stage = Stage.PLANNING
        self.plan: Plan | None = None
        self.error: InspectorError | None = None
        self.news: list[Result | str] = []  # all that has happened, oldest first
        self.progress = ""  # what it is waiting for now
        self.on_change: Callable[[], None] = lambda: None  # called on worker threads, after news or progress
        self.on_news: Callable[[Result | str], None] = lambda _: None  # likewise, with each piece of news
        self._planner = planner
        self._typed = ""
        job.on_progress, job.on_message = self._note_progress, self._note_news

    @property
    def cancelled(self) -> bool:
        return self.job.cancelled.is_set()

    @property
    def succeeded(self) -> bool:
        return self.error is None and self.job.succeeded

    @property
    def steps(self) -> tuple[int, int]:
        """How many steps are done, and how many there are."""
        return self.job.steps_done, self.plan.step_count if self.plan else 0

    @property
    def can_pause(self) -> bool:
        return self.plan is not None and self.plan.can_pause

    @property
    def paused(self) -> bool:
        return self.job.paused.is_set()

    def pause(self, paused: bool) -> None:
        """Let it begin nothing new, or let it go on."""
        if paused:
            self.job.paused.set()
        else:
            self.job.paused.clear()

    def cancel(self) -> None:
        """Stop it. Requests that are under way end first, so that what is left can be told."""
        self.job.cancelled.set()

    def make_plan(self) -> None:
        """Make the plan. Ends in ASKING, or in REFUSED with the reason in `error`."""
        self._enter(Stage.PLANNING)
        self.plan = None
        try:
            self.plan = self._planner(self.job)
            self.job.refuse_if(self.plan.refusal)
        except InspectorError as error:
            self.error = error
            self._enter(Stage.REFUSED)
        else:
            self._enter(Stage.ASKING)

    def confirm(self, typed: str = "") -> None:
        """Take the user's yes, with the node's name where the plan wants it typed."""
        assert self.stage is Stage.ASKING
        self._typed = typed
        self._enter(Stage.RUNNING)

    def carry_out(self, ask_again: Callable[[], bool] = lambda: False) -> None:
        """Apply the confirmed plan. Ends in ENDED, unless nodes changed after the preview and `ask_again` says yes."""
        plan, job = self.plan, self.job
        assert plan is not None and self.stage is Stage.RUNNING
        try:
            plan.apply(job, self._typed)
        except InspectorError as error:
            self.error = error
        self.journal_if_untouched(plan.targets[0])
        planner = plan.planner_for_outdated(job.results)
        if planner is None or self.cancelled or not ask_again():
            self._enter(Stage.ENDED)
            return
        job.results[:] = [result for result in job.results if result.outcome is not Outcome.OUTDATED]
        self._planner = planner
        self.make_plan()

    def journal_if_untouched(self, target: ObjectRef) -> None:
        """Record an action that got to no object, so that an undo after it does not reverse an earlier one."""
        if self.job.journaled or self.action == "undo" or self.job.read_only():
            return
        outcome = Outcome.CANCELLED if self.error is None else Outcome.REFUSED
        self.job.conclude(self.job.bare_entry(self.action, target), outcome, str(self.error or "not started"))

    def _enter(self, stage: Stage) -> None:
        self.stage, self.progress = stage, ""

    def _note_progress(self, text: str) -> None:
        self.progress = text
        self.on_change()

    def _note_news(self, news: Result | str) -> None:
        self.news.append(news)
        self.on_news(news)
        self.on_change()
