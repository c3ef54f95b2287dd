"""`--where` and `--sort-by`, for any table that `get` prints."""

from dataclasses import replace

from inspector.model.meta import NO_NODE
from inspector.queries.loading import load
from inspector.queries.session import Session
from inspector.reports.tables import Table
from inspector.views.base import Want
from inspector.views.gaps import gaps
from inspector.views.rows.fields import field_wants
from inspector.views.rows.filter import FilterRow, names_in, parse_filter
from inspector.views.rows.order import order_name, parse_order, rank


def narrowed(session: Session, table: Table, filters: tuple[str, ...], order: str) -> Table:
    """The rows that pass every filter, in that order. What the named fields are made of is loaded first."""
    names = [name for text in filters for name in names_in(text)] + ([order_name(order)] if order else [])
    table = _with_fields(session, table, names)
    view, context = table.view, table.context
    nodes = table.nodes or [view.record(row, context).get("node") or NO_NODE for row in table.rows]
    kept = all_rows = [
        FilterRow(node, row, view.words(row).lower()) for node, row in zip(nodes, table.rows, strict=True)
    ]
    for text in filters:
        by = parse_filter(text, view, context, lambda: all_rows)
        tests = {node: by.on_node(view, context, node) for node in set(nodes)}
        kept = [each for each in kept if tests[each.node](each.row, each.words)]
    if order:
        column, descending = parse_order(order, view, context.store)
        kept = sorted(kept, key=lambda each: rank(column, descending, view, context, each.node, each.row))
    rows, nodes = [each.row for each in kept], [each.node for each in kept]
    return replace(table, rows=rows, nodes=nodes, filtered_out=len(all_rows) - len(kept))


def _with_fields(session: Session, table: Table, names: list[str]) -> Table:
    node, needed, usage = session.options.node, list[Want](), list[Want]()
    for name in names:
        wants, usage_wants = field_wants(table.view, name, node)
        needed, usage = needed + wants, usage + usage_wants
    more = [want for want in dict.fromkeys(needed + usage) if want[0] not in table.kinds]
    if not more:
        return table
    load(session, more, optional=[kind for kind, _ in usage])
    kinds = [kind for kind, _ in more]
    missing = gaps(session.store, kinds, session.now(), node)
    return replace(table, kinds=[*table.kinds, *kinds], gaps=[*table.gaps, *missing], context=session.scene())
