"""The page of a rehearsal, which runs on a copy of the store and on another thread."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from inspector.analysis.rehearsal.fates import Mode
from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS
from inspector.model.errors import InputError, InspectorError
from inspector.model.units import clock_time
from inspector.queries import what_if as queries
from inspector.reports import what_if as reports
from inspector.ui.app_context import AppContext, as_sentence
from inspector.ui.panes.page import PagePane
from inspector.views.cells import Cell, Span, Tone


class _StoppedError(Exception):
    """Nobody waits for the answer any more."""


class WhatIfPane(PagePane):
    """A rehearsal of one moment. It does not follow the cluster, as that would take seconds each time."""

    def __init__(self, app: AppContext, nodes: Sequence[str], mode: Mode, each: str) -> None:
        super().__init__(lambda _: [], "What if", lambda: app.workspace.short_names)
        self.wants = [(kind, None) for kind in REHEARSAL_KINDS]
        self._app, self._nodes, self._mode, self._each = app, nodes, mode, each
        self._whole = False
        self._page: Callable[[bool], list[Cell]] | None = None
        self._stopped = threading.Event()

    def start(self) -> None:
        session = self._app.session
        self._stopped.set()
        stopped = self._stopped = threading.Event()
        self._page = None
        self._show([Span("Rehearsing…", Tone.DIM)])
        session.want_all(self.wants)
        self._app.when(lambda: not session.is_loading(REHEARSAL_KINDS), lambda: self._rehearse(stopped))

    def press(self, key: str) -> bool:
        if key == "d" and not self._each:
            self._mode = Mode.LOSE if self._mode is Mode.DRAIN else Mode.DRAIN
            self.start()
        elif key == "r":
            self.start()
        elif key == "a" and self._page is not None:
            self._whole = not self._whole
            self._show(self._page(self._whole))
        else:
            return super().press(key)
        return True

    def _show(self, lines: list[Cell]) -> None:
        other = [] if self._each else [("d", "lose instead" if self._mode is Mode.DRAIN else "drain instead")]
        self.hints = (*other, ("a", "fold" if self._whole else "show all"), ("r", "again"), *PagePane.hints)
        self.fill(lines)

    def _rehearse(self, stopped: threading.Event) -> None:
        app, session, mode, each, whole = self._app, self._app.session, self._mode, self._each, self._whole
        try:
            queries.require_nodes_and_pods(session)
        except InspectorError as error:
            self._show([Span(as_sentence(str(error)), Tone.BAD)])
            return
        copy, now, namespace = queries.copy_for_rehearsal(session), session.now(), session.options.namespace or ""
        nodes = self._nodes or queries.selected_nodes(session.store, session.selection())

        def progress(done: int, total: int) -> None:
            if stopped.is_set() or self not in app.workspace.overlays:
                raise _StoppedError
            if done % 25 == 0:
                app.later(self._show, [Span(f"Rehearsed {done:,} of {total:,}…", Tone.DIM)])

        def work() -> Callable[[bool], list[Cell]] | None:
            store = copy()
            try:
                if each:
                    points = queries.weak_points(store, each, nodes, namespace, progress)
                    found, page = [one.rehearsal for one in points.losses], partial(reports.weak_points_page, points)
                else:
                    answer = queries.what_if(store, mode, nodes, namespace)
                    found, page = [answer.rehearsal], partial(reports.what_if_page, answer)
            except _StoppedError:
                return None
            except InputError as error:
                message = as_sentence(str(error))
                return lambda _: [Span(message, Tone.BAD)]
            notes = [
                Span(note, Tone.WARN) for note in queries.gap_notes(store, queries.lacking_kinds(store, found), now)
            ]
            when = Span(f"As of {clock_time(now)}. Nothing was changed.", Tone.DIM)
            pages: dict[bool, list[Cell]] = {form: [*notes, *page(whole=form), "", when] for form in (False, True)}
            return pages.__getitem__

        def done(page: Callable[[bool], list[Cell]] | None) -> None:
            if page is not None and not stopped.is_set():
                self._page = page
                self._show(page(whole))

        app.in_background(work, done)
