"""The Textual app. It takes keys in the order typed, runs the live loop between them, and keeps the screens in step."""

import asyncio
import os
import time
from collections.abc import Sequence
from functools import partial

from textual import events
from textual.app import App
from textual.notifications import SeverityLevel
from textual.timer import Timer

from inspector.background.keys_first import hold_threads, release_threads
from inspector.background.time_share import note_key
from inspector.background.tuning import switch_threads_often
from inspector.model.text import visible
from inspector.queries.config_watch import watch_config
from inspector.queries.session import Session
from inspector.ui import keyboard, settings, terminal
from inspector.ui.alerts import CriticalAlerts
from inspector.ui.app_context import AppContext, AppTask
from inspector.ui.arrival import on_arrival
from inspector.ui.footer import footer_hints
from inspector.ui.pacer import Pacer
from inspector.ui.preload import preload_controls, preload_views
from inspector.ui.screens.base import AppScreen, OverlayScreen
from inspector.ui.screens.main import MainScreen
from inspector.views.cells import Span, Tone

_PAINT_EVERY_SECONDS = 0.1
_CONTROLS_AT_THE_LATEST_SECONDS = 0.5
_FOOTER_REST_SECONDS = 0.15  # Textual rebuilds the whole footer on a change, so that waits for a pause in the typing
_MESSAGE_SECONDS = 12.0
_CLEAN_UP_SECONDS = 0.6  # for cancelled work to remove its temporary file
_SEVERITIES: dict[Tone, SeverityLevel] = {Tone.WARN: "warning", Tone.BAD: "error"}


class InspectorApp(App[None], inherit_bindings=False):
    """The app. All that a key can change is in `state`, which the screens only show."""

    TITLE = "kube-node-inspector"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # ours takes its keys in order, like any other prompt

    def __init__(self, session: Session, labels: Sequence[str] = ()) -> None:
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self.animation_level = "none"
        self.error_console.quiet = True  # Textual's tracebacks show local variables, which may hold credentials
        self.failure: Exception | None = None
        self.state = AppContext(self, session, labels)
        self.state.on_switch = self._switched
        self.has_controls = False
        self._first_session: Session | None = session
        self._pacer = Pacer()
        self._alerts = CriticalAlerts(self.state)
        self._overlay_screens: dict[type[OverlayScreen], OverlayScreen] = {}
        self._shown_stage = (0, False, False)
        self._shown_rows: list[int] = []
        self._notified: tuple[Span, ...] = ()
        self._footer_timer: Timer | None = None
        self._mouse_in_use = False
        self._is_loading_controls = False
        settings.apply_theme(self, session.config)

    def run_to_the_end(self) -> int:
        """Run the app and return the exit status. A failure is raised once the terminal is restored."""
        state = self.state
        if failure := state.session.first_failure:
            raise failure
        switch_threads_often()
        try:
            self.run()
        finally:
            state.stopping.set()
            state.session.close()
            state.work.cancel_all()
            state.work.wait(_CLEAN_UP_SECONDS)
        if self.failure is not None:
            raise self.failure
        return self.return_code or 0

    def get_default_screen(self) -> MainScreen:
        self.state.live.step()  # so that the first paint has the rows that have arrived
        return MainScreen(self.state)

    def on_mount(self) -> None:
        state = self.state
        terminal.exit_on_signals(self)
        watch_config(state.session.config, partial(state.later, settings.reload, state), state.stopping)
        self.call_after_refresh(self._connect)
        self.set_timer(_CONTROLS_AT_THE_LATEST_SECONDS, self._load_controls)
        self.run_worker(self._run_live_loop(), exit_on_error=False)

    def on_unmount(self) -> None:
        self.state.stopping.set()
        self.state.workspace.close_overlays()

    async def on_event(self, event: events.Event) -> None:
        """Handle keys here, each to its end. Textual's own routing would let a later key overtake an earlier one."""
        if isinstance(event, events.Key) and event.key == "ctrl+c":
            self.exit(return_code=130)
        elif isinstance(event, events.Key | events.Paste):
            hold_threads()
            with self._pacer.answering():
                await self._take_input(event)
        else:
            if isinstance(event, events.MouseDown):
                await self._mount_controls()
                self._use_mouse(True)
            await super().on_event(event)

    async def on_app_task(self, task: AppTask) -> None:
        if not self._is_ending:
            await self._mount_controls()
            self.state.attempt(task.function)
            await self._show_result()

    async def _take_input(self, event: events.Key | events.Paste) -> None:
        state = self.state
        if not self.screen_stack:
            return  # the app is ending
        await self._mount_controls()
        self.app_focus = True
        self._use_mouse(False)
        state.messages, state.workspace.untouched = (), False
        bar = self._app_screen.prompt_bar
        if state.prompt is not None and bar is not None:
            await keyboard.type_into(state, state.prompt, bar, event)
        elif isinstance(event, events.Key):  # outside a prompt, pasted text must not be taken for keys
            state.attempt(partial(keyboard.press, state, event))
        await self._show_result()
        note_key()
        state.live.collector.postpone_sweep()
        if self._footer_timer is not None:
            self._footer_timer.reset()

    async def _show_result(self) -> None:
        """Make the screens show what a key or a step did."""
        self.state.tables.refresh(0.0)
        await self._switch_screen()
        self.repaint()
        self._shown_rows = self._row_revisions()
        self._pacer.wake()

    async def _switch_screen(self) -> None:
        """Show the workspace's last overlay, or the main screen. Nothing else pushes or pops a screen."""
        from inspector.ui.screens.overlays import screen_type  # not before the first rows

        overlays, current = self.state.workspace.overlays, self.screen
        wanted = screen_type(overlays[-1]) if overlays else MainScreen
        if type(current) is wanted:
            if isinstance(current, OverlayScreen):
                current.pane = overlays[-1]
            return
        with self.batch_update():
            if isinstance(current, OverlayScreen):
                current.release()
                await self.pop_screen()
            if overlays:
                await self._push_overlay(screen_type(overlays[-1]))
        self._app_screen.call_after_refresh(self._update_footer)

    async def _push_overlay(self, kind: type[OverlayScreen]) -> None:
        is_new = kind not in self._overlay_screens
        if is_new:
            self._overlay_screens[kind] = kind(self.state)
            self.install_screen(self._overlay_screens[kind], kind.__name__)
        screen = self._overlay_screens[kind]
        screen.pane = self.state.workspace.overlays[-1]
        await self.push_screen(screen)
        if is_new:
            await screen.mount_controls()

    def repaint(self) -> None:
        screen = self._app_screen
        if screen.is_mounted:
            screen.update()
            screen.call_after_refresh(self._update_controls)

    @property
    def _is_ending(self) -> bool:
        """Whether Textual has begun to take the widgets away."""
        return not self.is_running or self.state.stopping.is_set()

    @property
    def _app_screen(self) -> AppScreen:
        assert isinstance(self.screen, AppScreen)
        return self.screen

    def _load_controls(self) -> None:
        if not self._is_loading_controls:
            self._is_loading_controls = True
            hold_threads()  # the first key waits for these
            self.state.in_background(preload_controls, lambda _: None)  # any step mounts them

    async def _mount_controls(self) -> None:
        """Load the commands and add the tabs and the footer. The first rows do not wait for this, but keys do."""
        if self.has_controls:
            return
        self.has_controls = True
        settings.apply_keys(self.state, self.state.session.config)
        with self._pacer.answering():
            await self._app_screen.mount_controls()
        self._footer_timer = self.set_interval(_FOOTER_REST_SECONDS, self._update_footer)
        self._update_footer()
        self.repaint()
        preload_views()

    def _update_controls(self) -> None:
        """Called after each paint."""
        if self.has_controls:
            release_threads()
        if not self._is_ending:
            self._app_screen.update_controls()
            if self._footer_timer is not None:
                self._footer_timer.resume()
            if self.state.messages is not self._notified:
                self.call_later(self._update_notifications)

    def _update_footer(self) -> None:
        if self._footer_timer is not None and not self._is_ending:
            self._footer_timer.pause()
            self._app_screen.show_hints(footer_hints(self.state, self.size.width))

    def _update_notifications(self) -> None:
        if self.state.messages is self._notified:
            return
        self._notified = self.state.messages
        self.clear_notifications()
        for text, tone in self._notified:
            severity = _SEVERITIES.get(tone, "information")
            self.notify(visible(text), severity=severity, timeout=_MESSAGE_SECONDS, markup=False)
        if self._notified:
            self.set_timer(_MESSAGE_SECONDS, partial(self._expire, self._notified))

    def _expire(self, messages: tuple[Span, ...]) -> None:
        if self.state.messages is messages:
            self.state.messages = ()

    def _use_mouse(self, in_use: bool) -> None:
        if in_use or self._mouse_in_use:
            self._mouse_in_use = in_use
            self._app_screen.prepare_for_mouse(in_use)

    def _handle_exception(self, error: Exception) -> None:
        """End the app, for `run_to_the_end` to report. The one private name of Textual in use; a test guards it."""
        self.failure = self.failure or error
        self.exit(return_code=1)

    async def _run_live_loop(self) -> None:
        try:
            await self._pacer.run(self.step, self._paint)
        except Exception as error:
            self._handle_exception(error)

    def step(self) -> tuple[bool, bool]:
        """One slice of the live loop. Returns whether more work waits, and whether the screen is out of date."""
        state, session, live = self.state, self.state.session, self.state.live
        if session is self._first_session and (failure := session.first_failure):
            raise failure
        busy = live.step()
        live.want_shown(state.workspace.wants(), state.workspace.node)
        if live.audited:
            state.tables.anchor_cursors()
            self._alerts.check()
        state.run_what_is_ready()
        while session.notices:
            state.later(state.say, session.notices.popleft(), Tone.WARN)
        stage, rows = (int(time.monotonic()), live.audited, live.loaded), self._row_revisions()  # ages tick each second
        changed = live.take_news() or stage != self._shown_stage or rows != self._shown_rows
        self._shown_stage, self._shown_rows = stage, rows
        return busy, changed

    def _row_revisions(self) -> list[int]:
        return [pane.table.revision for pane in self.state.workspace.live_tables()]

    def _paint(self) -> float:
        """Repaint for new data, and return how long to rest before the next time."""
        state = self.state
        if self._is_ending:
            return _PAINT_EVERY_SECONDS
        state.workspace.invalidate()
        self.repaint()
        if not (state.live.loaded or state.workspace.node_list.table.total):
            return 0.0  # the first row must not wait
        if not self.has_controls:
            self.call_after_refresh(self._load_controls)
        return _PAINT_EVERY_SECONDS if state.live.loaded else 2 * _PAINT_EVERY_SECONDS

    def _connect(self) -> None:
        state, session = self.state, self.state.session
        session.on_arrival = self._pacer.wake
        state.live.start()
        state.when(lambda: state.live.loaded, partial(on_arrival, state))
        if connection := session.connection:
            connection.terminal = partial(terminal.lent, self, asyncio.get_running_loop(), connection.cancel_plugin)
            connection.watch_files(session.notify)
        self._pacer.wake()

    def _switched(self) -> None:
        self._first_session = None
        self._alerts = CriticalAlerts(self.state)
        # A session is a cycle, so the old one is freed only by a collection, once its threads have let go.
        self.set_timer(1, self.state.live.collector.sweep)
        self._connect()
