"""An action on the command line: print its preview, ask, apply it and print each result."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import click

from inspector.actions import intents
from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import DrainPlan, plan_drain
from inspector.actions.evict import checked_grace_period, plan_evict
from inspector.actions.job import CancelledError, Job, Result
from inspector.actions.nodes import ONE_AT_A_TIME, Request, plan_nodes, selected_nodes
from inspector.actions.plan import Plan
from inspector.actions.roll.options import RollOptions
from inspector.actions.roll.plan import RollPlan, plan_roll
from inspector.actions.run import ActionRun, Stage
from inspector.actions.undo import plan_undo
from inspector.cli import console, targets
from inspector.cli.common import given_options, options_without_selector
from inspector.kube.scrub import scrub
from inspector.model.errors import InputError, RefusedError
from inspector.model.refs import ObjectRef
from inspector.queries.acting import Acting
from inspector.queries.options import Options
from inspector.reports import previews
from inspector.reports.drain_previews import drain_record
from inspector.reports.formats import as_document
from inspector.reports.roll_previews import roll_record
from inspector.views.cells import Cell, plain

P = TypeVar("P", bound=Plan)


@dataclass(frozen=True)
class Consent:
    """How far the user has agreed to go."""

    dry_run: str
    yes: bool
    powered_off: str = ""

    @property
    def ask_server(self) -> bool:
        return self.dry_run != "client"

    @property
    def to_apply(self) -> bool:
        return self.dry_run == "none"


def change_nodes(action: str, words: Sequence[str], consent: Consent, *, overwrite: bool = False) -> None:
    options = given_options()
    if action in intents.WITHOUT_ARGUMENTS:
        intent = intents.WITHOUT_ARGUMENTS[action]
    else:
        words, changes = targets.split_changes(words)
        intent = intents.parse_intent(action, changes, overwrite=overwrite)
    names = targets.node_names(words, options.selector)

    def plan(job: Job) -> Plan:
        if intent.touches_fence and len(names) != 1:
            raise RefusedError(ONE_AT_A_TIME)
        if consent.powered_off and [consent.powered_off] != names:
            raise RefusedError(f"--powered-off says {consent.powered_off}, which is not the node to {action}")
        if intent is intents.FENCING and consent.to_apply and consent.yes and not consent.powered_off:
            # Said now, rather than after watching the Lease.
            raise RefusedError(f"give --powered-off {names[0]} as well, to confirm that the machine is powered off")
        requests = [Request(name, intent) for name in names or selected_nodes(job, options.selector or "")]
        return plan_nodes(job, requests, ask_server=consent.ask_server)

    with _acting(options, consent) as acting:
        _see_through(acting.start(action, plan), consent, _first_node(names))


def undo(consent: Consent) -> None:
    with _acting(options_without_selector(), consent) as acting:
        _see_through(acting.start("undo", lambda job: plan_undo(job, ask_server=consent.ask_server)), consent)


def evict(words: Sequence[str], grace_period: int | None, consent: Consent) -> None:
    options, grace_period = options_without_selector(), checked_grace_period(grace_period)
    namespace, name = targets.pod_name(words, options.namespace)
    with _acting(options, consent) as acting:
        pod = ObjectRef("pod", f"{namespace or acting.session.home_namespace}/{name}")
        run = acting.start("evict", lambda job: plan_evict(job, pod.key, grace_period, ask_server=consent.ask_server))
        _see_through(run, consent, pod)


def drain_options(flags: dict[str, Any]) -> DrainOptions:
    """Raises InputError for a bad value, before the cluster is asked."""
    chosen = DrainOptions(**flags)
    chosen.flags()
    return replace(chosen, grace_period=checked_grace_period(chosen.grace_period))


def drain(words: Sequence[str], flags: dict[str, Any], consent: Consent, output: str) -> None:
    chosen = drain_options(flags)

    def plan(job: Job, names: Sequence[str], selector: str, file: str) -> DrainPlan:
        nodes = dict.fromkeys(names or selected_nodes(job, selector), "")
        return replace(plan_drain(job, nodes, chosen, to_apply=consent.to_apply), file=file)

    _print_or_apply("drain", words, plan, drain_record, consent, output)


def roll(words: Sequence[str], chosen: RollOptions, consent: Consent, output: str) -> None:
    def plan(job: Job, names: Sequence[str], selector: str, file: str) -> RollPlan:
        return plan_roll(job, names, selector, chosen, to_apply=consent.to_apply, file=file)

    _print_or_apply("roll", words, plan, roll_record, consent, output)


def _print_or_apply(
    action: str,
    words: Sequence[str],
    make_plan: Callable[[Job, Sequence[str], str, str], P],
    record: Callable[[P], dict[str, Any]],
    consent: Consent,
    output: str,
) -> None:
    """An action whose dry run only reads, and can be printed as data. `make_plan` gets names, selector and file."""
    if output != "text" and consent.to_apply:
        raise InputError(f"-o {output} prints the plan, and needs --dry-run")
    options = given_options()
    names = targets.node_names(words, options.selector)
    with _acting(options, consent, writes=consent.to_apply) as acting:
        source = acting.session.source

        def plan(job: Job) -> P:
            return make_plan(job, names, options.selector or "", source.origin.name if source.stored else "")

        if output == "text":
            _see_through(acting.start(action, plan), consent, _first_node(names))
            return
        job = acting.job()
        planned = plan(job)
        console.show(as_document(record(planned), output))
        job.refuse_if(planned.refusal)


def _first_node(names: Sequence[str]) -> ObjectRef:
    """What the journal names if no plan can be made. With a selector, no name is known by then."""
    return ObjectRef("node", names[0] if names else "")


@contextlib.contextmanager
def _acting(options: Options, consent: Consent, *, writes: bool = True) -> Iterator[Acting]:
    # The demo's controllers run only while it is followed.
    with console.opened(options, follow=options.demo and consent.to_apply, writes=writes) as session:
        acting = Acting(session)
        if writes and session.read_only:
            raise RefusedError(acting.read_only())
        yield acting


def _see_through(run: ActionRun, consent: Consent, target: ObjectRef | None = None) -> None:
    """Show a run and answer it, until it has ended. Raises unless all went well."""
    try:
        with _showing_news(run):
            run.make_plan()
        while run.stage is not Stage.ENDED:
            plan = _show_preview(run)
            if not consent.to_apply:
                _print(["This was a dry run: nothing was changed."])
                if plan.refused:
                    raise RefusedError("some nodes would be refused")
                return
            run.confirm(_confirm(plan, consent) if plan.writes else "")
            with _showing_news(run), _cancel_on_interrupt(run), _pause_on_suspend(run):
                run.carry_out(ask_again=lambda: not consent.yes)
    finally:
        if consent.to_apply and (consent.yes or run.error is not None) and target is not None:
            run.journal_if_untouched(target)
    _conclude(run)


def _show_preview(run: ActionRun) -> Plan:
    """Print the plan, if there is one to show. Raises if it cannot be applied."""
    plan = run.plan
    if plan is not None and (lines := previews.preview_lines(plan)):
        if run.news:
            _print([""])
        _print([previews.title(plan), previews.place_line(plan.place), "", *lines, ""])
    if run.error is not None:
        raise run.error
    assert plan is not None
    return plan


def _conclude(run: ActionRun) -> None:
    results = run.job.results
    if len(results) > 1:
        _print([previews.tally(results)])
    if run.error is not None and not isinstance(run.error, CancelledError):
        raise run.error
    if run.cancelled:
        raise click.Abort
    failed = [result for result in results if not result.ok]
    if len(failed) == 1:
        raise RefusedError(f"{failed[0].object}: {failed[0].message}")
    if failed:
        raise RefusedError(f"not all done: {previews.tally(failed)}")


def _confirm(plan: Plan, consent: Consent) -> str:
    """Get the user's yes, or raise. Returns the node's name if it was typed or given."""
    if consent.yes:
        return consent.powered_off
    if not (sys.stdin and sys.stdin.isatty()):
        also = f" and --powered-off {plan.typed_name}" if plan.typed_name and not consent.powered_off else ""
        raise RefusedError(f"nothing was changed: there is no terminal to ask on, so give --yes{also}")
    if plan.typed_name:
        # An Enter pressed while the Lease was being watched is no answer.
        typed = "\n"
        while typed.isspace():
            typed = _ask(f"Type {plan.typed_name} to confirm that {previews.typing_means(plan)}: ")
        if typed.strip() != plan.typed_name:
            raise RefusedError("nothing was changed: that is not the node's name")
        return plan.typed_name
    if _ask(f"{plain(previews.title(plan))}? [y/N] ").strip().lower() not in ("y", "yes"):
        raise RefusedError("nothing was changed")
    return ""


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def _print(lines: Iterable[Cell]) -> None:
    console.show("".join(f"{scrub(plain(line))}\n" for line in lines))


@contextlib.contextmanager
def _showing_news(run: ActionRun) -> Iterator[None]:
    with console.Progress() as progress:

        def tell(news: Result | str) -> None:
            progress.clear()
            # A closed pipe must not stop an action halfway.
            with contextlib.suppress(BrokenPipeError):
                _print([previews.news_line(news)])

        run.on_news, run.on_change = tell, lambda: progress.update(run.progress)
        yield


@contextlib.contextmanager
def _cancel_on_interrupt(run: ActionRun) -> Iterator[None]:
    """The first Ctrl-C lets requests under way end, so that what is left can be told. A second one does not wait."""

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        run.cancel()

    previous = signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextlib.contextmanager
def _pause_on_suspend(run: ActionRun) -> Iterator[None]:
    """Ctrl-Z pauses a roll and lets it go on. Stopping the process would leave it blind in the middle of a batch."""
    if not run.can_pause or sys.platform == "win32":
        yield
        return
    handlers = {signal.SIGTSTP: lambda *_: run.pause(not run.paused), signal.SIGCONT: lambda *_: run.pause(False)}
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    if sys.stdin and sys.stdin.isatty():
        console.say("Ctrl-Z pauses and goes on. Ctrl-C cancels.")
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
