"""The app: it routes keys to handlers, runs the feed between them, and offers handlers what they need."""

import asyncio
import contextlib
import contextvars
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from textual import events
from textual.app import App, ComposeResult

from inspector.config.file import Config
from inspector.config.read_only import strictest
from inspector.model.errors import InputError, InspectorError
from inspector.queries.config_watch import watch_config
from inspector.queries.opening import tighten
from inspector.queries.session import Session
from inspector.ui import terminal
from inspector.ui.canvas import Canvas
from inspector.ui.commands import COMMANDS, Command, keymap
from inspector.ui.feed import Feed
from inspector.ui.footer import footer
from inspector.ui.frame import Frame
from inspector.ui.header import banners, header
from inspector.ui.input import handle
from inspector.ui.lines import Ground, Line, line, wrap
from inspector.ui.pacer import Pacer
from inspector.ui.palette import Commands
from inspector.ui.panes.base import Pane
from inspector.ui.panes.page import PagePane
from inspector.ui.preload import preload
from inspector.ui.prompt import Prompt
from inspector.ui.settings import unknown_names
from inspector.ui.workspace import Here, Workspace
from inspector.views.base import Link, ViewContext
from inspector.views.cells import Cell, Span, Tone

T = TypeVar("T")

_PAINT_EVERY_SECONDS = 0.1
_MESSAGE_SECONDS = 12.0
_INPUT = (events.InputEvent, events.Paste)
_USED_INPUT = (events.Key, events.Paste, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)


class InspectorApp(App[None]):
    TITLE = "kube-node-inspector"
    COMMANDS = {Commands}

    def __init__(self, session: Session, labels: Sequence[str] = ()) -> None:
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self.animation_level = "none"
        self.canvas = Canvas(self._draw)
        self.prompt: Prompt | None = None
        self.said: deque[str] = deque(maxlen=50)
        self.stopping = threading.Event()  # set when the app ends
        self.cancellable: dict[str, threading.Event] = {}  # work under way that `:cancel` and quitting stop
        self.keys = keymap({})
        self._message: tuple[Span, float] | None = None
        self._failure: BaseException | None = None
        self._pacer = Pacer()
        self._preloaded: threading.Event | None = None
        self._post: Callable[..., object] = lambda *_: None
        self._first_session = session
        # For the next context: every read-only pattern seen in this run still holds, and so does any mistake.
        self.strictest_config = session.config
        self._adopt(session, labels)
        self._configure(session.config)

    # What handlers use. All but `later` must be called on the app's thread.

    @property
    def here(self) -> Here:
        return self.workspace.here()

    def say(self, message: str, tone: Tone = Tone.PLAIN, *, keep: bool = True) -> None:
        """Above the footer for a few seconds, and with `keep` also on the data page."""
        self._message = (Span(" ".join(message.splitlines()), tone), time.monotonic() + _MESSAGE_SECONDS)
        if keep:
            self.said.append(self._message[0].text)
        self.repaint()

    def open(self, pane: Pane) -> None:
        """Lay a pane over the tables, until Esc."""
        self.workspace.overlays.append(pane)

    def open_page(self, title: str, content: Callable[[ViewContext], list[Cell]]) -> PagePane:
        self.open(page := PagePane(content, title))
        return page

    def go(self, link: Link) -> None:
        self.workspace.go(link)

    def ask(self, prompt: Prompt) -> None:
        self.prompt = prompt

    def ask_for(self, name: str, known: Sequence[str] = ()) -> None:
        """Ask for the argument of a command that was given none."""
        command = COMMANDS[name]
        self.prompt = Prompt(
            f"{name} ",
            lambda text: self.perform(command, text.strip()) if text.strip() else None,
            complete=lambda text: [each for each in known if each.startswith(text)],
            hint="" if known else command.takes,
        )

    def in_background(self, work: Callable[[], T], done: Callable[[T], None]) -> None:
        """`work` runs on a daemon thread and must not touch the store. Nothing follows after a context switch."""
        session = self.session

        def finish(step: Callable[[], None]) -> None:
            if session is self.session:
                step()

        def run() -> None:
            try:
                self.later(finish, partial(done, work()))
            except Exception as error:
                self.later(finish, partial(_raise, error))

        threading.Thread(target=run, daemon=True).start()

    def later(self, function: Callable[..., None], *arguments: Any) -> None:
        """From any thread, without waiting."""
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._post(self.attempt, function, *arguments)

    def attempt(self, function: Callable[..., None], *arguments: Any) -> None:
        """Run a step, show an expected failure as a message, and paint the result."""
        try:
            try:
                function(*arguments)
            except InspectorError as error:
                first, space, rest = str(error).partition(" ")
                # A file's or a node's name must keep its spelling.
                self.say((first[:1].upper() + first[1:] if first.isalpha() else first) + space + rest, Tone.BAD)
            self.feed.refresh_tables(0.0)
            self.repaint()
            self._pacer.wake()
        except Exception as error:
            self._crash(error)

    def perform(self, command: Command, argument: str = "") -> None:
        if self.workspace.overlays and not command.works_in_overlays:
            self.workspace.close_overlays()
        arguments = [command.given or argument] if command.given or command.takes else []
        self.attempt(lambda: command.function()(self, *arguments))

    def repaint(self) -> None:
        self.canvas.repaint()

    def switch_to(self, session: Session) -> None:
        """Nothing of the old session stays: it takes its store and all panes with it."""
        self.workspace.close_overlays()
        for cancel in self.cancellable.values():
            cancel.set()
        self.session.close()
        self.said.clear()
        self._message = None
        self._adopt(session, self.workspace.labels)
        # A session is a cycle, so the old one is freed only by a collection, once its threads have let go.
        self.set_timer(1, self.feed.collector.sweep)
        self._connect()

    def run_to_the_end(self) -> int:
        """The exit status. A failure is raised once the terminal is restored."""
        if failure := self.session.first_failure:
            raise failure
        sys.setswitchinterval(0.001)  # a reader thread must not keep a key waiting
        try:
            self.run()
        finally:
            self.stopping.set()
            self.session.close()
            _let_finish(self.cancellable)
        if self._failure is not None:
            raise self._failure
        return self.return_code or 0

    # Textual's side.

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._post = partial(asyncio.get_running_loop().call_soon_threadsafe, context=contextvars.copy_context())
        terminal.exit_on_signals(self)
        watch_config(self.session.config, partial(self.later, self._reload), self.stopping)
        self.feed.work()
        self.call_after_refresh(self._connect)
        self.run_worker(self._drive(), exit_on_error=False)

    def on_unmount(self) -> None:
        self.stopping.set()
        self.workspace.close_overlays()

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, in the order typed; Textual's own routing would let a later key overtake."""
        if isinstance(event, events.Key) and event.key == "ctrl+c":
            self.exit(return_code=130)
        elif len(self.screen_stack) != 1 or event.is_forwarded or not isinstance(event, _INPUT):
            await super().on_event(event)
        elif isinstance(event, _USED_INPUT):
            self._message = None
            self.attempt(handle, self, event)
            self._pacer.key_pressed()
            self.feed.collector.key_pressed()

    def _fatal_error(self) -> None:
        """Textual would print a traceback with local variables, which may hold credentials."""
        self._failure = self._failure or self._exception
        self._close_messages_no_wait()

    def panic(self, *_: object) -> None:
        self._fatal_error()

    def _crash(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._exception = self._exception or (error if isinstance(error, Exception) else None)
        self.exit(return_code=1)

    async def _drive(self) -> None:
        try:
            await self._pacer.run(self._step, self._paint)
        except Exception as error:
            self._crash(error)

    def _step(self) -> tuple[bool, bool]:
        session = self.session
        if session is self._first_session and (failure := session.first_failure):
            raise failure
        busy = self.feed.work()
        self.feed.demand.ask_for_what_is_shown()
        while session.notices:
            self.say(session.notices.popleft(), Tone.WARN)
        return busy, self.feed.changed()

    def _paint(self) -> float:
        self.workspace.invalidate()
        self.repaint()
        if not (self.feed.loaded or any(each.ground is Ground.CURSOR for each in self.canvas.lines)):
            return 0.0  # the first row must not wait
        self._preloaded = self._preloaded or preload()
        return _PAINT_EVERY_SECONDS if self.feed.loaded else 2 * _PAINT_EVERY_SECONDS

    def _adopt(self, session: Session, labels: Sequence[str]) -> None:
        self.session = session
        self.workspace = Workspace(session, labels)
        self.feed = Feed(session, self.workspace)
        self.frame = Frame(self.workspace)

    def _connect(self) -> None:
        self.session.on_arrival = self._pacer.wake
        self.feed.demand.ask_for_core()
        if connection := self.session.connection:
            connection.terminal = partial(terminal.lent, self, asyncio.get_running_loop(), connection.cancel_plugin)
            connection.watch_files(self.session.notify)
        self._pacer.wake()

    def _reload(self, config: Config) -> None:
        tighten(self.session, config)
        self.strictest_config = strictest(self.strictest_config, config)
        if config.mistake:
            raise InputError(f"{config.mistake}. The earlier settings stay, and this run is now read-only.")
        self.say(f"Reloaded {config.path}")
        self._configure(config)
        self.workspace.invalidate()

    def _configure(self, config: Config) -> None:
        settings = config.settings
        self.keys = keymap(settings.keys)
        if self.no_color:
            self.theme = "ansi-dark"
        elif settings.theme in self.available_themes:
            self.theme = settings.theme
        for problem in unknown_names(config, self.available_themes):
            self.session.notify(problem)

    def _usable(self, action: str) -> bool:
        if not (self.feed.loaded and self._preloaded and self._preloaded.is_set()):
            return True
        from inspector.ui.actions.handlers import unavailable

        return not unavailable(self, action)

    def _draw(self, width: int, height: int) -> list[Line]:
        top = [header(self.session, self.feed, width), *map(line, banners(self.session))]
        bottom = [self.prompt.draw(width) if self.prompt else footer(self.workspace, self.keys, width, self._usable)]
        lines = self.frame.draw(self.session.scene(), width, height, top, bottom)
        if self._message and time.monotonic() < self._message[1] and height > 4:
            # Laid over the last lines, so that nothing jumps.
            message = [line(parts, Ground.CURSOR) for parts in wrap(self._message[0], width - 2)][: height // 4]
            lines[-1 - len(message) : -1] = message
        return lines


def _raise(error: Exception) -> None:
    raise error


def _let_finish(work: dict[str, threading.Event]) -> None:
    """Give cancelled work a moment to remove its temporary file."""
    for cancel in list(work.values()):
        cancel.set()
    give_up = time.monotonic() + 0.6
    while work and time.monotonic() < give_up:
        time.sleep(0.02)
