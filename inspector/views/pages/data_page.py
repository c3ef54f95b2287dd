"""Where the data is from, and how complete and current each kind is."""

from collections.abc import Iterable

from inspector.model.coverage import State
from inspector.model.kinds import AnyKind
from inspector.sources.base import Origin
from inspector.views.base import ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone
from inspector.views.gaps import describe
from inspector.views.pages.layout import aligned, heading, labelled


def data_page(
    context: ViewContext, origin: Origin, read_only: str, wanted: Iterable[AnyKind], said: list[str]
) -> list[Cell]:
    rows: list[list[Cell]] = []
    for kind in wanted:
        coverage = context.store.coverage(kind)
        trouble = describe(coverage, context.now)
        count = f"{len(context.store.all(kind)):,}" if coverage.has_data or coverage.state is State.LOADING else NONE
        complete = "complete, as far as the file shows" if coverage.assumed else "complete"
        rows.append([str(kind), count, Span(trouble, Tone.WARN) if trouble else Span(complete, Tone.GOOD)])
    return [
        Span("Source", Tone.HEADING),
        *labelled(
            [
                (origin.noun.capitalize(), origin.name),
                ("Server", origin.server),
                ("Version", origin.version),
                ("User", origin.user),
                ("Read-only", read_only or "no"),
            ]
        ),
        *_failed_rules(context),
        *heading("Kinds"),
        *aligned(rows),
        *(heading("Messages") if said else []),
        *(f"  {message}" for message in reversed(said)),
    ]


def _failed_rules(context: ViewContext) -> list[Cell]:
    failures = sorted(context.auditor.failures.items())
    if not failures:
        return []
    rows: list[list[Cell]] = [[Span(rule, Tone.BAD), why] for rule, why in failures]
    return [*heading("Rules that failed, whose findings may be missing"), *aligned(rows)]
