"""The scheduler's verdict on the selected pod, or on the pending pods that the selected node turns away."""

import time
from collections.abc import Callable

from inspector.model.errors import InputError
from inspector.model.kinds import PODS
from inspector.queries.fit import fit_of_pod, with_prospect
from inspector.reports.fit import as_page
from inspector.ui.app_context import AppContext
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone
from inspector.views.gaps import gaps
from inspector.views.pages.turned_away import turned_away

# A page rests this many times as long as it took to work out, so that keys are answered on a big, busy cluster.
_REST = 10
_TOO_QUICK_TO_REST_SECONDS = 0.05


def fit(app: AppContext) -> None:
    subject, node = app.selected.subject, app.selected.node
    if subject is not None and subject[0] is PODS:
        app.open_answer(f"Where pod {subject[1]} fits", _resting(lambda context: _pod_page(context, subject[1])))
    elif node:
        app.open_answer(f"Pending pods and {node}", _resting(lambda context: turned_away(context, node)))
    else:
        raise InputError("select a pod or a node")


def _pod_page(context: ViewContext, key: str) -> list[Cell]:
    if key not in context.store.pods:
        return [Span("This pod has gone.", Tone.WARN)]
    answer = with_prospect(fit_of_pod(context.store, key), context.store, context.now)
    doubts = (Span(gap, Tone.WARN) for gap in gaps(context.store, answer.doubtful_kinds, context.now))
    return [*doubts, *as_page(answer)]


def _resting(content: Callable[[ViewContext], list[Cell]]) -> Callable[[ViewContext], list[Cell]]:
    lines: list[Cell] = []
    due = 0.0

    def latest(context: ViewContext) -> list[Cell]:
        nonlocal lines, due
        if time.monotonic() >= due:
            start = time.thread_time()
            lines = content(context)
            cost = time.thread_time() - start
            due = time.monotonic() + _REST * cost if cost > _TOO_QUICK_TO_REST_SECONDS else 0.0
        return lines

    return latest
