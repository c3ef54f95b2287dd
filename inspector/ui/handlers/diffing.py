"""Comparing the cluster with a snapshot."""

import os
from contextlib import closing
from functools import partial

from inspector.analysis.diff.compare import comparable, compare
from inspector.analysis.diff.difference import Difference
from inspector.model.errors import InputError
from inspector.queries.comparing import WANTS, copy_of_side, side_of
from inspector.queries.loading import load
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.reports import diff as diff_report
from inspector.ui.app_context import AppContext
from inspector.ui.panes.choice import ChoicePane, Choices
from inspector.views.cells import Span, Tone
from inspector.views.timeline import link_to

_MOST_ROWS = 2000


class _DiffPane(ChoicePane):
    hints = (("enter", "go there"), ("/", "filter"))


def diff(app: AppContext, path: str) -> None:
    if not path:
        app.ask_for("diff")
        return
    if path == "-":
        raise InputError("standard input is the keyboard: name a file")
    session, newer = app.session, copy_of_side(app.session)

    def work() -> Choices:
        options = Options(paths=(os.path.expanduser(path),))
        with closing(open_session(options, follow=False, config=session.config)) as other:
            load(other, WANTS)
        for notice in other.notices:
            session.notify(notice)
        old, new = side_of(other), newer()
        comparison = compare(old, new, session.selector, session.options.namespace)
        if not comparable(old.store, new.store, by_label=session.selector is not None):
            raise InputError(diff_report.nothing_to_compare(comparison))
        found = diff_report.in_order(comparison)
        lines, below = diff_report.table(found[:_MOST_ROWS]), diff_report.left_out(comparison)
        if len(found) > _MOST_ROWS:
            below.insert(0, Span(f"{len(found) - _MOST_ROWS:,} more: the diff command prints them all.", Tone.WARN))
        rows = [(line, partial(_visit, app, each)) for line, each in zip(lines[1:], found, strict=False)]
        return Choices(list(rows), [*diff_report.summary(comparison), *lines[:1]], below)

    def show(choices: Choices) -> None:
        app.say(f"Compared with {path}", keep=False)
        app.open(_DiffPane(lambda _: choices, "Diff"))

    app.say(f"Reading {path}…", keep=False)
    app.in_background(work, show)


def _visit(app: AppContext, difference: Difference) -> None:
    link = link_to(difference)
    if link is None or not app.session.store.mentions_node(link.node):
        raise InputError(f"{difference.object} is on no node that is known now")
    app.go(link)
