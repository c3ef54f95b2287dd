"""Saving a snapshot from the app."""

import os
import re
import threading
import time
from dataclasses import replace

from inspector.model.coverage import State
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.kinds import NODES
from inspector.queries.export.save import Export, LastKnown, Saved, save_last_known, save_snapshot
from inspector.ui.app_context import AppContext
from inspector.views.cells import Tone

_WORK = "snapshot"
_PROGRESS_SECONDS = 0.5


def snapshot(app: AppContext, path: str) -> None:
    # One that was cancelled may still wait for a silent server, and must not keep the next from being saved.
    if _WORK in app.work.labels():
        raise RefusedError("a snapshot is being saved; :cancel stops it")
    session, cancel = app.session, threading.Event()
    source, known = session.source, LastKnown.of(session.store, session.now())
    server_is_gone = session.connection is not None and session.store.coverage(NODES).state is State.STALE
    told = 0.0

    def progress(text: str) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS and not cancel.is_set():
            told = time.monotonic()
            app.later(lambda: app.say(f"Saving a snapshot. {text}", keep=False))

    export = Export(
        os.path.abspath(os.path.expanduser(path) or fresh_name("snapshot", source.origin.name, ".yaml")),
        nodes=[row.name for row in app.workspace.node_list.marked_rows()],
        selector=session.options.selector or "",
        progress=progress,
        cancel=cancel,
    )
    if export.nodes:
        export = replace(export, selector="")
    selected = (
        name for name in session.store.nodes if export.selector and session.selection().has_node(session.store, name)
    )
    export = replace(export, extras=session.timeline.documents({*export.nodes, *selected}))

    def save() -> Saved:
        try:
            if not server_is_gone:
                try:
                    return save_snapshot(source, export)
                except ClusterError as error:
                    if not cancel.is_set():
                        session.notify(f"{error}. Saving what was last known instead.")
            return save_last_known(known, source.origin, export)
        finally:
            app.work.remove(cancel)

    def done(saved: Saved) -> None:
        missing = f" Missing: {'; '.join(saved.gaps())}." if saved.gaps() else ""
        app.say(f"{saved.summary()} {saved.what_remains()}{missing}", Tone.WARN if saved.header.reduced else Tone.PLAIN)

    app.work.add(_WORK, cancel)
    app.say("Saving a snapshot…", keep=False)
    app.in_background(save, done)


def fresh_name(what: str, origin: str, suffix: str) -> str:
    """A name for a file in the current folder that is not taken."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", origin).strip("-")[-40:] or "cluster"
    stem = f"{what}-{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = [f"{stem}{suffix}", *(f"{stem}-{count}{suffix}" for count in range(1, 1000))]
    return next((each for each in names if not os.path.lexists(each)), f"{stem}{suffix}")
