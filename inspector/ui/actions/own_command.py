"""One of the user's own commands: it is shown, confirmed, and then run on the terminal or into a page."""

import asyncio
import contextlib
from functools import partial

from inspector.actions.job import Result
from inspector.actions.user_command import DESCRIBING, UserCommand, masked, run_for_output, run_on_terminal
from inspector.config.own_commands import DESCRIBE, SHELL, OwnCommand
from inspector.model.errors import InputError, RefusedError
from inspector.model.text import visible
from inspector.reports.previews import place_line
from inspector.ui import terminal
from inspector.ui.actions.yes_key import YesKey
from inspector.ui.app_context import AppContext, as_sentence
from inspector.ui.availability import selected_pod
from inspector.ui.lines import Line
from inspector.ui.panes.dialog import DialogPane
from inspector.ui.prompt import Prompt
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import aligned, heading


def preview(app: AppContext, own: OwnCommand) -> None:
    if app.session.read_only:
        raise RefusedError(f"cannot run {own.name}: {app.acting.read_only()}")
    if app.session.options.demo:
        raise RefusedError(f"cannot run {own.name}: the demo has no cluster that a command could reach")
    app.open(dialog := CommandDialog(app, own, _command(app, own)))
    if own.confirm == "name":
        dialog.ask_for_name()


def _command(app: AppContext, own: OwnCommand) -> UserCommand:
    """The command for the selected pod, or else for the marked or selected node."""
    selected, nodes = app.selected, app.session.store.nodes
    if selected.marked and (len(selected.marked) > 1 or selected.marked[0] is not selected.row):
        raise InputError(f"{own.name} runs for the selected row alone, so clear the marks first")
    if own.pod and (pod := selected_pod(app)):
        return UserCommand(own.pod, nodes.get(pod.spec.node_name), pod)
    if not own.node or selected.node is None:
        raise InputError(f"select a {'node' if own.node else 'pod'} to run {own.name} for")
    if selected.node not in nodes:
        raise InputError(f"cannot run {own.name}: the Node {selected.node} is gone, or you may not read it")
    return UserCommand(own.node, nodes[selected.node])


class CommandDialog(DialogPane):
    """Shows the command and its variables, and runs it at most once."""

    def __init__(self, app: AppContext, own: OwnCommand, command: UserCommand) -> None:
        self._app, self._own, self._command, self._job = app, own, command, app.acting.job()
        target = command.pod or command.node
        assert target is not None
        self._target = target
        super().__init__(lambda _: [], f"{own.name}: {'pod' if command.pod else 'node'} {target.key}")
        self.fill(self._preview())
        self._action = DESCRIBING if own is DESCRIBE else "command"
        self._drawn = self._started = self._running = False
        self._yes = YesKey()
        if "y" in app.keys_of(own.name):
            self._yes.press()
        how = f"Type {target.name} to run it." if own.confirm == "name" else "Run it? Press y to go ahead."
        self._status = Span(how, Tone.WARN)
        self.hints = (("y", "go ahead"),)

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        if not self._drawn:
            self._drawn = True
            self._app.later(self._now_seen)  # behind the keys that were typed ahead
        return super().draw(context, width, height, focused)

    def above(self) -> list[Cell]:
        return [Span(place_line(self._job.writer.place), Tone.ACCENT)]

    def below(self, width: int) -> list[Cell]:
        return [self._status]

    def progress(self) -> tuple[int, int | None] | None:
        return (0, None) if self._running else None

    def press(self, key: str) -> bool:
        if self._started or key not in ("y", "n"):
            return super().press(key)
        if key == "n":
            self._leave()
        elif self._own.confirm == "name":
            self.ask_for_name()
        elif self._yes.press():
            self._run()
        return True

    def close(self) -> None:
        self._job.cancelled.set()

    def ask_for_name(self, typed: str = "", problem: str = "") -> None:
        def submit(text: str) -> None:
            if text.strip() == self._target.name:
                self._run()
            else:
                self.ask_for_name(text, "That is not its name." if text else "")

        label = f"{'Pod' if self._command.pod else 'Node'}'s name: "
        self._app.ask(Prompt(label, submit, typed, on_cancel=self._leave, problem=problem, hint="Esc cancels."))

    def _now_seen(self) -> None:
        self._yes.seen = True

    def _preview(self) -> list[Cell]:
        variables = self._command.variables(self._job.writer.place.context)
        lines: list[Cell] = [f"{self._own.help.rstrip('.')}.", ""] if self._own.help else []
        lines += [Span(f"  {each}", Tone.HEADING) for each in masked(self._command.line).splitlines()]
        lines += [*heading("Its variables"), *aligned([name, value] for name, value in variables.items() if value), ""]
        node = self._command.node
        if self._own is SHELL and node is not None and not node.ready:
            lines += [
                Span("! The node is not Ready, so the debug pod may never start. Ctrl-C ends the wait.", Tone.WARN),
                "",
            ]
        return [
            *lines,
            Span("It runs in your shell with this context and identity. Nothing checks what it does.", Tone.DIM),
        ]

    def _run(self) -> None:
        app, job, store = self._app, self._job, self._app.session.store
        current = (store.pods if self._command.pod else store.nodes).get(self._target.key)
        if current is None or current.metadata.uid != self._target.metadata.uid:
            self._leave()
            raise RefusedError(f"{self._target.key} was deleted or replaced meanwhile, so {self._own.name} did not run")
        job.refuse_if(job.read_only())
        self._started = True
        if self._own.output == "page":
            self._running, self._status, self.hints = True, Span("Running…"), (("escape", "cancel"),)
            app.work.add(self.title, job.cancelled)
            app.in_background(self._capture, self._show_output)
        else:
            self._leave()
            run = partial(self._use_terminal, asyncio.get_running_loop())
            app.in_background(run, lambda result: app.say(self._summary(result).text, self._summary(result).tone))

    def _capture(self) -> tuple[Result, list[str]] | RefusedError:
        try:
            return run_for_output(self._job, self._command, self._action)
        except RefusedError as error:
            return error
        finally:
            self._app.work.remove(self._job.cancelled)

    def _show_output(self, outcome: tuple[Result, list[str]] | RefusedError) -> None:
        self._running, self.hints = False, DialogPane.hints
        if isinstance(outcome, RefusedError):
            self._status = Span(f"✗ {as_sentence(str(outcome))}", Tone.BAD)
            return
        result, lines = outcome
        self._status = self._summary(result)
        self.fill([*lines] or [Span("It printed nothing.", Tone.DIM)])
        if self not in self._app.workspace.overlays:
            self._app.say(*self._status)

    def _use_terminal(self, loop: asyncio.AbstractEventLoop) -> Result:
        self._job.user()  # a credential plugin may need the terminal for this, which cannot be lent twice
        with terminal.lent(self._app.textual, loop, interrupt=lambda: None):  # Ctrl-C reaches the command by itself
            print(visible(self.title), flush=True)
            result = run_on_terminal(self._job, self._command, self._action)
            with contextlib.suppress(EOFError):
                input(f"\n{visible(as_sentence(result.message))}. Press Enter to go back to the app. ")
        return result

    def _summary(self, result: Result) -> Span:
        return Span(
            f"{'✓' if result.ok else '✗'} {self._own.name}: {result.message}.", Tone.GOOD if result.ok else Tone.BAD
        )

    def _leave(self) -> None:
        if self in (overlays := self._app.workspace.overlays):
            overlays.remove(self)
