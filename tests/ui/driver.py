"""Runs the app without a terminal, and waits for conditions instead of for time."""

import asyncio
import contextlib
import json
import time

from textual import events

from inspector.config.file import find_config
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.session import Session
from inspector.sources.demo.source import DemoSource
from inspector.ui.app import InspectorApp

NAMED_KEYS = {"enter", "escape", "tab", "backspace", "space", "up", "down", "left", "right", "pagedown", "pageup"}


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        canvas = self.app.canvas
        return [canvas.render_line(y).text.rstrip() for y in range(canvas.size.height)]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The selected line of the pane that has the keys."""
        return next(self.lines[y] for y, line in enumerate(self.app.canvas.lines) if line.ground == "cursor")

    async def press(self, *keys):
        """A key's name, or text to type. The screen settles after each, so that the next finds all rows."""
        for key in keys:
            for each in [key] if key in NAMED_KEYS or key.startswith("ctrl+") else key:
                character = " " if each == "space" else each if len(each) == 1 else None
                await self.app.on_event(events.Key("space" if each == " " else each, character))
            await self.settle()
        if not keys:
            await self.settle()

    async def click(self, x, y):
        await self.app.on_event(events.MouseDown(None, x, y, 0, 0, 1, False, False, False))
        await self.settle()

    async def wait_for(self, condition):
        """Text, or a function."""
        give_up = time.monotonic() + 60
        while not (condition() if callable(condition) else condition in self.text):
            assert self.app.is_running and not self.app.stopping.is_set(), "the app has ended"
            assert time.monotonic() < give_up, f"no {condition} in\n{self.text}"
            await asyncio.sleep(0.01)

    async def settle(self):
        app = self.app

        def settled():
            session = app.session
            app.feed.demand.ask_for_what_is_shown()
            busy = app.feed.work() or session.auditor.step(session.now(), time.monotonic() + 0.1)
            busy = busy or app.feed.refresh_tables(0.1)
            return app.feed.loaded and session.auditor.settled and not busy and not session.is_loading(session.wanted)

        await self.wait_for(settled)
        app.workspace.invalidate()
        app.repaint()


@contextlib.asynccontextmanager
async def running(session, size=(120, 35), labels=(), settle=True):
    app = InspectorApp(session, labels)
    try:
        async with app.run_test(size=size) as pilot:
            driver = Driver(app, pilot)
            if settle:
                await driver.settle()
            yield driver
    finally:
        app.session.close()


def still_demo(**options):
    """The demo at one fixed moment."""
    read_only = "--read-only was given" if options.get("read_only") else ""
    return Session(DemoSource(follow=False), Options(demo=True, **options), find_config(None), read_only=read_only)


def from_objects(path, objects, **options):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return open_session(Options(paths=(str(path),), **options), follow=True)
