"""Steering the replay of a recording."""

from inspector.files.recording.moment import parse_moment
from inspector.model.errors import InputError
from inspector.model.units import duration
from inspector.sources.base import Replay
from inspector.ui.app_context import AppContext

_JUMP_SECONDS = 30


def pause(app: AppContext) -> None:
    replay = _replay(app)
    if replay.playback == "ended":
        _go(app, replay.span[0], play=True)
    else:
        replay.pause(replay.playback != "paused")


def step(app: AppContext) -> None:
    replay = _replay(app)
    _go(app, replay.next_change() or replay.span[1], play=False)


def step_back(app: AppContext) -> None:
    replay = _replay(app)
    _go(app, replay.next_change(back=True) or replay.span[0], play=False)


def forward(app: AppContext) -> None:
    _go(app, _replay(app).target + _JUMP_SECONDS)


def rewind(app: AppContext) -> None:
    _go(app, _replay(app).target - _JUMP_SECONDS)


def seek(app: AppContext, text: str) -> None:
    start, end = _replay(app).span
    if text:
        _go(app, parse_moment(text, start, end), play=False)
    else:
        app.ask_for("seek")


def _replay(app: AppContext) -> Replay:
    replay = app.session.source.replay
    if replay is None:
        raise InputError("this is not a recording: make one with the record command, and open it with --from")
    return replay


def _go(app: AppContext, moment: float, *, play: bool | None = None) -> None:
    replay = _replay(app)
    start, end = replay.span
    back = moment < replay.target
    replay.seek(moment, play=play)
    if back:
        _keep_cursors(app, replay)
    app.say(f"+{duration(replay.target - start)} of {duration(end - start)}", keep=False)


def _keep_cursors(app: AppContext, replay: Replay) -> None:
    """Going back empties every table for a moment, and a cursor would fall to whichever row came first."""
    workspace, session = app.workspace, app.session
    if workspace.kept_cursors:
        return  # the cursors of before the first jump are the ones to keep
    workspace.kept_cursors = [(pane, entry.id) for pane in workspace.live_tables() if (entry := pane.selected)]

    def restore() -> None:
        for pane, row in workspace.kept_cursors:
            pane.select(row)
        workspace.kept_cursors = []

    app.when(lambda: replay.playback != "seeking" and not session.behind, restore)
