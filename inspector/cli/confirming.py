"""An action on the command line: print its preview, ask, apply it and print each result."""

import contextlib
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from inspector.actions import intents
from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import plan_drain
from inspector.actions.evict import checked_grace_period, plan_evict
from inspector.actions.job import Job
from inspector.actions.journal import Outcome
from inspector.actions.nodes import ONE_AT_A_TIME, NodesPlan, Request, plan_nodes, selected_nodes
from inspector.actions.plan import Note, Plan, Result, Section
from inspector.actions.undo import plan_undo
from inspector.cli import console, targets
from inspector.cli.common import given_options, options_without_selector
from inspector.kube.scrub import scrub
from inspector.model.errors import RefusedError
from inspector.model.units import rfc3339
from inspector.queries.acting import Acting
from inspector.queries.options import Options
from inspector.queries.session import Session
from inspector.reports.previews import news_line, place_line, preview_lines, tally
from inspector.views.cells import Cell, plain


@dataclass(frozen=True)
class Consent:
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
    options, intent = given_options(), intents.WITHOUT_ARGUMENTS.get(action)
    if intent is None:
        words, changes = targets.split_changes(words)
        intent = intents.parse_intent(action, changes, overwrite=overwrite)
    names = targets.node_names(words, options.selector)
    if intent.touches_fence and len(names) != 1:
        raise RefusedError(ONE_AT_A_TIME)
    if consent.powered_off and [consent.powered_off] != names:
        raise RefusedError(f"--powered-off says {consent.powered_off}, which is not the node to {action}")
    with _started(options, consent) as (_, job):
        if intent is intents.FENCING and consent.to_apply and consent.yes and not consent.powered_off:
            # Said now, rather than after watching the Lease.
            raise RefusedError(f"give --powered-off {names[0]} as well, to confirm that the machine is powered off")
        with _progress(job):
            requests = [Request(name, intent) for name in names or selected_nodes(job, options.selector or "")]
            plan = plan_nodes(job, requests, ask_server=consent.ask_server)
        _carry_out(job, plan, consent)


def undo(consent: Consent) -> None:
    options = options_without_selector()
    with _started(options, consent) as (_, job):
        with _progress(job):
            plan = plan_undo(job, ask_server=consent.ask_server)
        _carry_out(job, plan, consent)


def evict(words: Sequence[str], grace_period: int | None, consent: Consent) -> None:
    options, grace_period = options_without_selector(), checked_grace_period(grace_period)
    namespace, name = targets.pod_name(words, options.namespace)
    with _started(options, consent) as (session, job):
        namespace = namespace or (session.connection and session.connection.target.namespace) or "default"
        _carry_out(job, plan_evict(job, f"{namespace}/{name}", grace_period, ask_server=consent.ask_server), consent)


def drain(words: Sequence[str], flags: dict[str, Any], consent: Consent) -> None:
    options, chosen = given_options(), DrainOptions(**flags)
    chosen = replace(chosen, grace_period=checked_grace_period(chosen.grace_period))
    chosen.flags()  # refuses a bad selector before the cluster is asked
    names = targets.node_names(words, options.selector)
    with _started(options, consent, writes=consent.to_apply) as (session, job):
        with _progress(job):
            nodes = dict.fromkeys(names or selected_nodes(job, options.selector or ""), "")
            plan = plan_drain(job, nodes, chosen, to_apply=consent.to_apply)
        if options.paths:
            caution = Note(
                f"This is the state of {rfc3339(session.now())}. A pod that the file lacks is not in the plan.",
                "warning",
            )
            plan.sections.insert(0, Section(f"From {session.source.origin.name}", [caution]))
        _carry_out(job, plan, consent)


@contextlib.contextmanager
def _started(options: Options, consent: Consent, *, writes: bool = True) -> Iterator[tuple[Session, Job]]:
    # The demo's controllers run only while it is followed.
    with console.opened(options, follow=options.demo and consent.to_apply, writes=writes) as session:
        acting = Acting(session)
        if writes and session.read_only:
            raise RefusedError(acting.read_only())
        yield session, acting.job()


def _carry_out(job: Job, plan: Plan, consent: Consent) -> None:
    while True:
        if plan.sections:
            _print([plan.title, place_line(job.writer.place), "", *preview_lines(plan), ""])
        job.refuse_if(plan.refusal)
        if not consent.to_apply:
            _print(["This was a dry run: nothing was changed."])
            job.refuse_if("some nodes would be refused" if plan.partly_refused else "")
            return
        typed = _confirm(plan, consent) if plan.writes else ""
        with _progress(job), _cancel_on_interrupt(job):
            plan.apply(job, typed)
        again = plan.outdated(job.results) if isinstance(plan, NodesPlan) else []
        if not again or consent.yes or job.cancelled.is_set():
            break
        job.results[:] = [result for result in job.results if result.outcome is not Outcome.OUTDATED]
        _print([""])
        plan = plan_nodes(job, again)
    if len(job.results) > 1:
        _print([tally(job.results)])
    if job.cancelled.is_set():
        raise click.Abort
    if failed := [result for result in job.results if not result.ok]:
        last = failed[-1]
        raise RefusedError(f"{last.object}: {last.message}" if len(failed) == 1 else f"not all done: {tally(failed)}")


def _confirm(plan: Plan, consent: Consent) -> str:
    """Returns the name that was typed or given."""
    if consent.yes:
        return consent.powered_off
    if not (sys.stdin and sys.stdin.isatty()):
        also = f" and --powered-off {plan.typed_name}" if plan.typed_name and not consent.powered_off else ""
        raise RefusedError(f"nothing was changed: there is no terminal to ask on, so give --yes{also}")
    if plan.typed_name:
        # An Enter pressed while the Lease was being watched is no answer.
        typed = "\n"
        while typed.isspace():
            typed = _ask(f"Type {plan.typed_name} to confirm that {plan.typing_means}: ")
        if typed.strip() != plan.typed_name:
            raise RefusedError("nothing was changed: that is not the node's name")
        return plan.typed_name
    if _ask(f"{plain(plan.title)}? [y/N] ").strip().lower() not in ("y", "yes"):
        raise RefusedError("nothing was changed")
    return ""


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def _print(lines: Iterable[Cell]) -> None:
    console.show("".join(f"{scrub(plain(line))}\n" for line in lines))


@contextlib.contextmanager
def _progress(job: Job) -> Iterator[None]:
    with console.Progress() as progress:

        def tell(news: Result | str) -> None:
            progress.clear()
            # A closed pipe must not stop an action halfway.
            with contextlib.suppress(BrokenPipeError):
                _print([news_line(news)])

        job.on_progress, job.on_message = progress.update, tell
        yield


@contextlib.contextmanager
def _cancel_on_interrupt(job: Job) -> Iterator[None]:
    """The first Ctrl-C lets requests under way end, so that what is left can be told. A second one does not wait."""

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        job.cancelled.set()

    previous = signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
