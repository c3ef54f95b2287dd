"""Runs the app without a terminal, and waits for conditions instead of for time."""

import asyncio
import contextlib
import json
import logging
import time

from textual import events

from inspector.config.file import find_config
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.session import Session
from inspector.sources.demo.source import DemoSource
from inspector.ui.app import InspectorApp
from inspector.ui.footer import footer_hints
from inspector.ui.screens.overlays import ChoiceScreen
from inspector.ui.widgets.line_view import LineView
from inspector.views.cells import plain

NAMED_KEYS = {"enter", "escape", "tab", "backspace", "delete", "space", "up", "down", "left", "right"}
NAMED_KEYS |= {"home", "end", "pagedown", "pageup", "f12"}


def key_events(*keys):
    """Each is a key's name, or text to type."""
    for key in keys:
        for each in [key] if key in NAMED_KEYS or key.startswith(("ctrl+", "shift+")) else key:
            yield events.Key("space", " ") if each in (" ", "space") else events.Key(each, None)


class Bugs(logging.Handler):
    """Collects the failures that the app survives."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.seen = []

    def emit(self, record):
        if record.exc_info:
            self.seen.append(self.format(record))


class Driver:
    def __init__(self, textual, pilot):
        self.textual, self.pilot = textual, pilot
        self.app = textual.state

    @property
    def strips(self):
        return self.textual.screen._compositor.render_strips()

    @property
    def lines(self):
        """The screen, without the scrollbars."""
        return [strip.text.rstrip().rstrip("▁▂▃▄▅▆▇").rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The selected line of the pane that has the keys."""
        screen = self.textual.screen
        if isinstance(screen, ChoiceScreen):
            return screen.options.highlighted_option.prompt.plain
        lines = (line for view in screen.query(LineView) if view.region for line in view.lines)
        return next(plain(line.spans).rstrip() for line in lines if line.background == "cursor")

    @property
    def tabs(self):
        """The labels of the current tabs that are on the screen."""
        return [tab.label_text for tab in self.textual.screen.query("Tab.-active") if tab.region]

    async def press(self, *keys):
        """The screen settles after each key or text, so that the next finds all rows."""
        for key in keys:
            await self.burst(key)
            await self.settle()
        if not keys:
            await self.settle()

    async def burst(self, *keys):
        """All keys arrive at once."""
        await self.send(*key_events(*keys))

    async def send(self, *messages):
        for message in messages:
            self.textual.post_message(message)
        await self.do(lambda: None)

    async def do(self, function):
        """Run a function as a step of the app, after the keys that are waiting."""
        done = []
        self.app.later(function)
        self.textual.call_later(done.append, True)
        await self.wait_for(lambda: done, every=0.001)

    async def mouse(self, kind, x, y):
        await self.send(kind(None, x, y, 0, 0, 1, False, False, False, screen_x=x, screen_y=y))

    async def click(self, x, y):
        await self.mouse(events.MouseDown, x, y)
        await self.mouse(events.MouseUp, x, y)
        await self.painted()
        await self.settle()

    def find(self, text):
        """Where the text starts on the screen."""
        return next((line.index(text), y) for y, line in enumerate(self.lines) if text in line)

    async def wait_for(self, condition, every=0.02):
        """Text, or a function."""
        give_up = time.monotonic() + 30
        while not (condition() if callable(condition) else condition in self.text):
            if self.textual.failure:
                raise self.textual.failure
            assert self.textual.is_running and not self.app.stopping.is_set(), "the app has ended"
            assert time.monotonic() < give_up, f"no {condition} in\n{self.text}"
            await asyncio.sleep(every)

    async def painted(self):
        """Wait until the screen has nothing left to lay out or paint."""
        await self.pilot.pause(0)
        done = []
        self.textual.screen.call_after_refresh(done.append, True)
        await self.wait_for(lambda: done, every=0.002)

    async def settle(self):
        """Do at once what the live loop would do over the next moments."""
        app = self.app

        def settled():
            session = app.session
            busy = self.textual.step()[0] or session.auditor.step(session.now(), time.monotonic() + 0.1)
            busy = busy or app.tables.refresh(0.1)
            return app.live.audited and not busy and not session.is_loading(session.wanted)

        await self.wait_for(settled, every=0.001)
        app.tables.anchor_cursors()
        await self.do(lambda: app.workspace.invalidate())
        await self.painted()
        await self.wait_for(self._shows_the_messages, every=0.002)
        await self.painted()

    async def at_rest(self):
        """Wait for the footer too, which follows the keys after a pause."""
        await self.settle()

        def footer_is_current():
            hints = [word for _, word in footer_hints(self.app, self.textual.size.width)]
            return [key.description for key in self.textual.screen.query("FooterKey")] == hints

        await self.wait_for(footer_is_current)
        await self.painted()

    def _shows_the_messages(self):
        toasts = [toast.render().plain for toast in self.textual.screen.query("Toast") if toast.region]
        return toasts == [plain(each) for each in self.app.messages]


@contextlib.asynccontextmanager
async def running(session, size=(120, 35), labels=(), settle=True, bugs_expected=False):
    textual, bugs = InspectorApp(session, labels), Bugs()
    logging.getLogger("inspector").addHandler(bugs)
    try:
        async with textual.run_test(size=size, notifications=True) as pilot:
            driver = Driver(textual, pilot)
            if settle:
                await driver.settle()
            yield driver
    finally:
        logging.getLogger("inspector").removeHandler(bugs)
        textual.state.session.close()
    if textual.failure:
        raise textual.failure
    assert bugs_expected or not bugs.seen, bugs.seen[0]


def still_demo(**options):
    """The demo at one fixed moment."""
    read_only = "--read-only was given" if options.get("read_only") else ""
    return Session(DemoSource(follow=False), Options(demo=True, **options), find_config(None), read_only=read_only)


def from_objects(path, objects, **options):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return open_session(Options(paths=(str(path),), **options), follow=True)
