"""What a command can read and do: the session, the workspace, prompts, messages and work in the background."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import App
from textual.message import Message

from inspector.background.threads import spawn
from inspector.model.errors import InspectorError
from inspector.queries.live import LiveLoop
from inspector.queries.session import Session
from inspector.ui.background_work import BackgroundWork
from inspector.ui.bugs import report_bug
from inspector.ui.panes.base import Pane
from inspector.ui.panes.page import PagePane
from inspector.ui.prompt import Prompt
from inspector.ui.visible_tables import VisibleTables
from inspector.ui.workspace import Selected, Workspace
from inspector.views.base import Link, ViewContext, Want
from inspector.views.cells import Cell, Span, Tone
from inspector.views.fleet import NodeCounts

if TYPE_CHECKING:
    from inspector.queries.acting import Acting

T = TypeVar("T")

_MESSAGES_SHOWN = 3


@dataclass(frozen=True)
class Command:
    """One thing that the user can do, by a key, after `:` or from the palette."""

    name: str  # after `:`, and in the configuration file
    keys: str  # separated by spaces
    help: str
    run: Callable[..., None]  # is given the AppContext, and with `takes` the argument too
    _: KW_ONLY
    takes: str = ""  # what may follow the name after `:`
    writes: bool = False
    # Most keys are off while a page covers the tables, as none may act on a row that cannot be seen.
    in_pages: bool = False
    complete: Callable[["AppContext"], Sequence[str]] | None = None  # the arguments that Tab offers


class AppTask(Message):
    """A function for the app's thread. It waits in the same queue as the keys, so it never interrupts one."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self.function = function


class AppContext:
    """The state of the running app. The screens show it, and commands change it.

    Only `later` may be called from another thread.
    """

    def __init__(self, textual: App[None], session: Session, labels: Sequence[str]) -> None:
        self.textual = textual
        self.sections: Mapping[str, Sequence[Command]] = {}  # these three are filled after the first paint
        self.commands: Mapping[str, Command] = {}
        self.keys: Mapping[str, Command] = {}
        self.prompt: Prompt | None = None
        self.prompt_history: dict[str, list[str]] = {}
        self.messages: tuple[Span, ...] = ()  # shown until the next key
        self.said: deque[str] = deque(maxlen=50)  # for the data page
        self.stopping = threading.Event()  # set when the app ends
        self.work = BackgroundWork()
        # For the next context: every read-only pattern seen in this run still holds, and so does any mistake.
        self.strictest_config = session.config
        self.on_switch: Callable[[], None] = lambda: None
        self._acting: Acting | None = None
        self._waiting: list[tuple[Callable[[], bool], Callable[[], None]]] = []
        self._adopt(session, labels)

    @property
    def selected(self) -> Selected:
        return self.workspace.selected()

    @property
    def acting(self) -> "Acting":
        """What actions need of this session."""
        if self._acting is None:
            from inspector.queries.acting import Acting  # the first rows must not wait for the actions' code

            self._acting = Acting(self.session)
        return self._acting

    def say(self, message: str, tone: Tone = Tone.PLAIN, *, keep: bool = True) -> None:
        """Show a notification. With `keep`, the data page lists it too; without, the next one replaces it."""
        text = " ".join(message.splitlines())
        earlier = [each for each in self.messages if each.text in self.said and each.text != text]
        self.messages = (*earlier, Span(text, tone))[-_MESSAGES_SHOWN:]
        if keep:
            self.said.append(text)

    def open(self, pane: Pane) -> None:
        """Lay a pane over the tables, until Esc."""
        self.workspace.overlays.append(pane)

    def open_page(
        self, title: str, content: Callable[[ViewContext], list[Cell]], wants: Sequence[Want] = ()
    ) -> PagePane:
        """Open a page that is worked out again whenever the data changes. `wants` is what it needs loaded."""
        page = PagePane(content, title)
        page.wants = wants
        self.open(page)
        return page

    def open_answer(self, title: str, content: Callable[[ViewContext], list[Cell]], wants: Sequence[Want] = ()) -> None:
        """Like `open_page`, for a page of sentences. Nodes have the short names there that they have in the tables."""
        page = PagePane(content, title, lambda: self.workspace.short_names)
        page.wants = wants
        self.open(page)

    def go(self, link: Link) -> None:
        self.workspace.go(link)

    def ask(self, prompt: Prompt) -> None:
        self.prompt = prompt

    def ask_for(self, name: str) -> None:
        """Ask for the argument of a command that was given none."""
        command = self.commands[name]
        known = command.complete(self) if command.complete else ()

        def submit(text: str) -> None:
            if text.strip():
                self.perform(command, text.strip())

        def complete(text: str) -> list[str]:
            return [each for each in known if each.startswith(text)]

        self.ask(Prompt(f"{name} ", submit, complete=complete, hint="" if known else command.takes, history=name))

    def perform(self, command: Command, argument: str = "") -> None:
        if not command.in_pages:
            self.workspace.close_overlays()
        if command.takes:
            command.run(self, argument)
        else:
            command.run(self)

    def keys_of(self, name: str) -> list[str]:
        """The keys that a command has now, with the user's configuration."""
        return [key for key, command in self.keys.items() if command.name == name]

    def in_background(self, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """Run `work` on a daemon thread, where it must not touch the store. Nothing follows after a context switch."""
        session = self.session

        def finish(step: Callable[[], None]) -> None:
            if session is self.session:
                step()

        def run() -> None:
            try:
                self.later(finish, partial(done, work()))
            except Exception as error:
                self.later(finish, partial(_raise, error))

        spawn("app-work", run)

    def later(self, function: Callable[..., None], *arguments: Any) -> None:
        """Have the app's thread run the function, and then show the result. It does not wait."""
        with contextlib.suppress(RuntimeError):  # the event loop has ended
            self.textual.post_message(AppTask(partial(function, *arguments)))

    def when(self, condition: Callable[[], bool], then: Callable[[], None]) -> None:
        """Run `then` once, as soon as the data makes the condition true."""
        self._waiting.append((condition, then))

    def run_what_is_ready(self) -> None:
        waiting, self._waiting = self._waiting, []
        for condition, then in waiting:
            if condition():
                self.later(then)
            else:
                self._waiting.append((condition, then))

    def attempt(self, function: Callable[[], None]) -> None:
        """Run the function, and show its failure as a message."""
        try:
            function()
        except InspectorError as error:
            self.say(as_sentence(str(error)), Tone.BAD)
        except Exception as error:
            self.say(report_bug("The command", error), Tone.BAD)

    def switch_to(self, session: Session) -> None:
        """Leave the session for another. It takes its store and all panes with it."""
        self.workspace.close_overlays()
        self.work.cancel_all()
        self.session.close()
        self.said.clear()
        self.messages = ()
        self._adopt(session, self.workspace.labels)
        self.on_switch()

    def _adopt(self, session: Session, labels: Sequence[str]) -> None:
        self.session = session
        self.workspace = Workspace(session, labels)
        self.tables = VisibleTables(self.workspace)
        self.live = LiveLoop(session, self.tables)
        self.node_counts = NodeCounts(session.store, session.selection())
        self._acting, self._waiting = None, []


def as_sentence(message: str) -> str:
    """The message with a capital, unless it starts with a file's or a node's name, which must keep its spelling."""
    if message.partition(" ")[0].isalpha():
        return message[:1].upper() + message[1:]
    return message


def key_label(key: str) -> str:
    """A key as the help and the footer write it."""
    return key.replace("ctrl+", "^").replace("escape", "esc")


def _raise(error: Exception) -> None:
    raise error
