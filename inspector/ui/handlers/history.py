"""Comparing with a snapshot, and steering a replay."""

import os
import threading
import time
from functools import partial

from inspector.analysis.diff.compare import Side, comparable, compare
from inspector.analysis.diff.difference import Difference
from inspector.analysis.volumes.states import volumes_on
from inspector.model.errors import InputError
from inspector.model.units import duration
from inspector.runtime.comparing import WANTS, side_of
from inspector.runtime.loading import load
from inspector.runtime.opening import open_session
from inspector.runtime.options import Options
from inspector.snapshot.recording.moment import parse_moment
from inspector.sources.recording import RecordingSource
from inspector.ui.app import InspectorApp
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.views.cells import Span, Tone
from inspector.views.pages import differences
from inspector.views.timeline import link_to

_MOST_ROWS = 2000
_JUMP_SECONDS = 30
_SEEK = "seek"


class _DiffPane(ChoicePane):
    hints = (("enter", "go there"), ("/", "filter"))


def diff(app: InspectorApp, path: str) -> None:
    if not path:
        app.ask_for("diff")
        return
    if path == "-":
        raise InputError("standard input is the keyboard: name a file")
    session = app.session

    def read() -> Side:
        other = open_session(Options(paths=(os.path.expanduser(path),)), follow=False, config=session.config)
        try:
            load(other, WANTS)
        finally:
            other.close()
        for node in other.store.node_names():
            volumes_on(other.store, node)  # the store remembers them, which spares the app's thread
        for notice in other.notices:
            session.notify(notice)
        return side_of(other)

    app.say(f"Reading {path}…", keep=False)
    app.in_background(read, partial(_show_diff, app))


def pause(app: InspectorApp) -> None:
    replay = _replay(app)
    if replay.playback == "ended":
        _go(app, replay.recording.start, play=True)
    else:
        replay.pause(replay.playback != "paused")


def step(app: InspectorApp) -> None:
    replay = _replay(app)
    _go(app, replay.next_change() or replay.recording.end, play=False)


def step_back(app: InspectorApp) -> None:
    replay = _replay(app)
    _go(app, replay.next_change(back=True) or replay.recording.start, play=False)


def forward(app: InspectorApp) -> None:
    _go(app, _replay(app).target + _JUMP_SECONDS)


def rewind(app: InspectorApp) -> None:
    _go(app, _replay(app).target - _JUMP_SECONDS)


def seek(app: InspectorApp, text: str) -> None:
    recording = _replay(app).recording
    if text:
        _go(app, parse_moment(text, recording.start, recording.end), play=False)
    else:
        app.ask_for("seek")


def _show_diff(app: InspectorApp, old: Side) -> None:
    session = app.session
    new = side_of(session)
    comparison = compare(old, new, session.selector, session.options.namespace)
    if not comparable(old.store, new.store, by_label=session.selector is not None):
        raise InputError(f"there is nothing to compare: {'; '.join(each.reason for each in comparison.not_compared)}")
    found = differences.in_order(comparison)
    lines, below = differences.table(found[:_MOST_ROWS]), differences.left_out(comparison)
    if len(found) > _MOST_ROWS:
        below.insert(0, Span(f"{len(found) - _MOST_ROWS:,} more: the diff command prints them all.", Tone.WARN))
    options = [(line, partial(_visit, app, each)) for line, each in zip(lines[1:], found, strict=False)]
    choices = Choices(list(options), [*differences.summary(comparison), *lines[:1]], below)
    app.say(f"Compared with {old.name}", keep=False)
    app.open(_DiffPane(lambda _: choices, "Diff"))


def _visit(app: InspectorApp, difference: Difference) -> None:
    link = link_to(difference)
    if link is None or not app.session.store.mentions_node(link.node):
        raise InputError(f"{difference.object} is on no node that is known now")
    app.go(link)


def _replay(app: InspectorApp) -> RecordingSource:
    source = app.session.source
    if not isinstance(source, RecordingSource):
        raise InputError("this is not a recording: make one with the record command, and open it with --from")
    return source


def _go(app: InspectorApp, moment: float, *, play: bool | None = None) -> None:
    replay = _replay(app)
    start, end = replay.recording.start, replay.recording.end
    back = moment < replay.target
    replay.seek(moment, play=play)
    if back:
        _keep_cursors(app, replay)
    app.say(f"+{duration(replay.target - start)} of {duration(end - start)}", keep=False)


def _keep_cursors(app: InspectorApp, replay: RecordingSource) -> None:
    """Going back empties every table for a moment, and a cursor would fall to whichever row came first."""
    if _SEEK in app.cancellable:
        return  # the cursors of before the first jump are the ones to keep
    rows = [(pane, entry.id) for pane in app.workspace.live_tables() if (entry := pane.selected)]
    cancel = app.cancellable[_SEEK] = threading.Event()

    def wait() -> None:
        while replay.playback == "seeking" and not cancel.wait(0.05):
            pass
        del app.cancellable[_SEEK]

    def restore(_: None) -> None:
        app.session.pump(time.monotonic() + 1.0)
        app.feed.refresh_tables(0.0)
        for pane, row in rows:
            pane.select(row)

    app.in_background(wait, restore)
