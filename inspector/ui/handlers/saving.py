"""Saving a snapshot from the app."""

import os
import re
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from inspector.model.coverage import State
from inspector.model.errors import ClusterError, InputError, RefusedError
from inspector.model.kinds import NODES
from inspector.queries.export.save import Export, LastKnown, Saved, save_last_known, save_snapshot
from inspector.ui.app_context import AppContext
from inspector.views.cells import Tone

if TYPE_CHECKING:
    from inspector.queries.anonymize.anonymizer import Anonymizer

_WORK = "snapshot"
_PROGRESS_SECONDS = 0.5


def snapshot(app: AppContext, typed: str) -> None:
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

    path, anonymize = target_of(typed, "snapshot", source.origin.name, ".yaml")
    export = Export(
        path,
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
            chosen = replace(export, anonymizer=own_anonymizer(path)) if anonymize else export
            if not server_is_gone:
                try:
                    return save_snapshot(source, chosen)
                except ClusterError as error:
                    if not cancel.is_set():
                        session.notify(f"{error}. Saving what was last known instead.")
            return save_last_known(known, source.origin, chosen)
        finally:
            app.work.remove(cancel)

    def done(saved: Saved) -> None:
        missing = f" Missing: {'; '.join(saved.gaps())}." if saved.gaps() else ""
        app.say(f"{saved.summary()} {saved.what_remains()}{missing}", Tone.WARN if saved.header.reduced else Tone.PLAIN)

    app.work.add(_WORK, cancel)
    app.say("Saving a snapshot…", keep=False)
    app.in_background(save, done)


def target_of(typed: str, what: str, origin: str, suffix: str) -> tuple[str, bool]:
    """The file that was typed, or a fresh one, and whether --anonymize was typed with it."""
    path, anonymize = re.subn(r"(?:^|\s+)--anonymize(?:\s+|$)", "", typed)
    # A misspelt option must not become the name of a file that has the real names in it.
    if option := re.search(r"(?<!\S)--\S+", path):
        raise InputError(f":{what} takes a file and --anonymize, but not {option[0]}")
    path = os.path.expanduser(path) or fresh_name(what, "anonymized" if anonymize else origin, suffix)
    return os.path.abspath(path), bool(anonymize)


def own_anonymizer(path: str) -> "Anonymizer":
    """With the user's own key. It takes a moment, so call it in the background."""
    from inspector.queries.anonymize.anonymizer import Anonymizer

    return Anonymizer(None, path)


def fresh_name(what: str, origin: str, suffix: str) -> str:
    """A name for a file in the current folder that is not taken."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", origin).strip("-")[-40:] or "cluster"
    stem = f"{what}-{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = [f"{stem}{suffix}", *(f"{stem}-{count}{suffix}" for count in range(1, 1000))]
    return next((each for each in names if not os.path.lexists(each)), f"{stem}{suffix}")
