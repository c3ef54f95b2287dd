"""Steering the replay of a recording."""

import threading
import time

from inspector.files.recording.moment import parse_moment
from inspector.model.errors import InputError
from inspector.model.units import duration
from inspector.sources.base import Replay
from inspector.ui.app import InspectorApp

_JUMP_SECONDS = 30
_SEEK = "seek"


def pause(app: InspectorApp) -> None:
    replay = _replay(app)
    if replay.playback == "ended":
        _go(app, replay.span[0], play=True)
    else:
        replay.pause(replay.playback != "paused")


def step(app: InspectorApp) -> None:
    replay = _replay(app)
    _go(app, replay.next_change() or replay.span[1], play=False)


def step_back(app: InspectorApp) -> None:
    replay = _replay(app)
    _go(app, replay.next_change(back=True) or replay.span[0], play=False)


def forward(app: InspectorApp) -> None:
    _go(app, _replay(app).target + _JUMP_SECONDS)


def rewind(app: InspectorApp) -> None:
    _go(app, _replay(app).target - _JUMP_SECONDS)


def seek(app: InspectorApp, text: str) -> None:
    start, end = _replay(app).span
    if text:
        _go(app, parse_moment(text, start, end), play=False)
    else:
        app.ask_for("seek")


def _replay(app: InspectorApp) -> Replay:
    replay = app.session.source.replay
    if replay is None:
        raise InputError("this is not a recording: make one with the record command, and open it with --from")
    return replay


def _go(app: InspectorApp, moment: float, *, play: bool | None = None) -> None:
    replay = _replay(app)
    start, end = replay.span
    back = moment < replay.target
    replay.seek(moment, play=play)
    if back:
        _keep_cursors(app, replay)
    app.say(f"+{duration(replay.target - start)} of {duration(end - start)}", keep=False)


def _keep_cursors(app: InspectorApp, replay: Replay) -> None:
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
