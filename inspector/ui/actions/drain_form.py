"""kubectl drain's flags as keys of the dialog."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import plan_drain
from inspector.actions.evict import checked_grace_period
from inspector.actions.job import Job
from inspector.actions.plan import Plan
from inspector.model.errors import InputError
from inspector.model.selectors import parse_selector
from inspector.model.units import parse_duration
from inspector.ui.actions.dialog import ActionDialog, Switch
from inspector.ui.prompt import Prompt


class DrainForm:
    """The keys that switch a drain's flags in its dialog."""

    def __init__(self, nodes: dict[str, str], options: DrainOptions | None = None) -> None:
        self._nodes, self.options = nodes, options or DrainOptions()

    def plan(self, job: Job) -> Plan:
        return plan_drain(job, self._nodes, self.options, to_apply=True)

    def switches(self) -> tuple[Switch, ...]:
        return (
            self._toggle("i", "ignore_daemonsets"),
            self._toggle("e", "delete_emptydir_data"),
            self._toggle("F", "force"),  # not f, which may have opened this dialog
            self._value("p", "grace_period", "Grace period in seconds", _grace_period),
            self._value("t", "timeout", "Timeout, such as 10m", _timeout),
            self._value("s", "pod_selector", "Pod selector", _selector),
        )

    def _set(self, dialog: ActionDialog, name: str, value: Any) -> None:
        self.options = replace(self.options, **{name: value})
        dialog.replan()

    def _toggle(self, key: str, name: str) -> Switch:
        return Switch(
            key,
            lambda: f"[{'x' if getattr(self.options, name) else ' '}] {name.replace('_', '-')}",
            lambda dialog: self._set(dialog, name, not getattr(self.options, name)),
        )

    def _value(self, key: str, name: str, question: str, parse: Callable[[str], Any]) -> Switch:
        def label() -> str:
            flag = f"--{name.replace('_', '-')}"
            return next((word for word in self.options.words() if word.startswith(flag)), flag).removeprefix("--")

        def ask(dialog: ActionDialog) -> None:
            def submit(text: str) -> None:
                self._set(dialog, name, parse(text.strip()))

            dialog.app.ask(Prompt(f"{question}: ", submit, hint="empty for kubectl's default"))

        return Switch(key, label, ask)


def _seconds(text: str) -> int | None:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 7):
        raise InputError(f"{text!r} is not a number of seconds")
    return int(text) if text else None


def _timeout(text: str) -> float:
    seconds = parse_duration(text or "0")
    if seconds is None:
        raise InputError(f"{text!r} is not a duration such as 30s, 10m or 1h30m")
    return seconds


def _grace_period(text: str) -> int | None:
    return checked_grace_period(_seconds(text))


def _selector(text: str) -> str:
    parse_selector(text)
    return text
