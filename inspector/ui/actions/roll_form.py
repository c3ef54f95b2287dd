"""A roll's flags as keys of the dialog, after those of a drain."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from typing import Any

from inspector.actions.job import Job
from inspector.actions.plan import Plan
from inspector.actions.roll.options import RollOptions, check_max_unavailable
from inspector.actions.roll.plan import plan_roll
from inspector.ui.actions.dialog import ActionDialog, Switch
from inspector.ui.actions.drain_form import DrainForm
from inspector.ui.prompt import Prompt


class RollForm:
    """The keys that set a roll's flags in its dialog."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._options = names, RollOptions()
        self._drain = DrainForm({}, self._options.drain)

    def plan(self, job: Job) -> Plan:
        return plan_roll(job, self._names, "", replace(self._options, drain=self._drain.options), to_apply=True)

    def switches(self) -> tuple[Switch, ...]:
        return (
            self._value("m", "max_unavailable", "Nodes at a time, such as 2 or 10%", _max_unavailable),
            self._value("c", "command", "Command for each $NODE", str),
            self._choice("u", "until"),
            self._choice("a", "if_no_room"),
            Switch("z", self._resume_label, self._next_resume),
            *self._drain.switches(),
        )

    def _set(self, dialog: ActionDialog, name: str, value: Any) -> None:
        self._options = replace(self._options, **{name: value})
        dialog.replan()

    def _value(self, key: str, name: str, question: str, parse: Callable[[str], str]) -> Switch:
        def label() -> str:
            if name == "command":
                return "run=…" if self._options.command else "run"
            return f"{name.replace('_', '-')}={getattr(self._options, name)}"

        def ask(dialog: ActionDialog) -> None:
            def submit(text: str) -> None:
                self._set(dialog, name, parse(text.strip()))

            typed = self._options.command if name == "command" else ""
            dialog.app.ask(Prompt(f"{question}: ", submit, typed, history=f"roll {name}"))

        return Switch(key, label, ask)

    def _choice(self, key: str, name: str) -> Switch:
        def take_next(dialog: ActionDialog) -> None:
            now: StrEnum = getattr(self._options, name)
            choices = list(type(now))
            self._set(dialog, name, choices[(choices.index(now) + 1) % len(choices)])

        return Switch(key, lambda: f"{name.replace('_', '-')}={getattr(self._options, name)}", take_next)

    def _resume_label(self) -> str:
        return {None: "[ ] restart", False: "[x] restart", True: "[x] resume"}[self._options.resume]

    def _next_resume(self, dialog: ActionDialog) -> None:
        self._set(dialog, "resume", {None: False, False: True, True: None}[self._options.resume])


def _max_unavailable(text: str) -> str:
    return check_max_unavailable(text or "1")
