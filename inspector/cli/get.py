"""`get VIEW`: the app's tables, printed once."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from inspector.cli.common import Command, given_options, node_options
from inspector.views.catalog import GET_VIEWS, view_name, view_named

if TYPE_CHECKING:
    from inspector.queries.session import Session
    from inspector.reports.tables import Table
    from inspector.views.rows.selection import Selection

_VIEWS = (*GET_VIEWS, "timeline", "journal")
# Not aliases, as the rows are not those objects.
_FOUND_IN = {
    "finding": "the command audit",
    **dict.fromkeys(("pv", "pvc", "persistentvolume", "persistentvolumeclaim", "volumeattachment"), "volumes"),
    **dict.fromkeys(("csinode", "csidriver"), "drivers"),
}


def _view_and_node(typed: str, name: str | None) -> tuple[str, str | None]:
    """Also takes kubectl's `node NAME` and `node/NAME`."""
    from inspector.queries.loading import no_such

    if name is None and "/" in typed:
        typed, name = typed.split("/", 1)
    view = view_name(typed, _VIEWS)
    if view is None:
        if meant := _FOUND_IN.get(typed.lower().removesuffix("s")):
            raise click.UsageError(f"there is no view {typed!r}. Did you mean {meant}?")
        raise click.UsageError(f"{no_such('view', typed, _VIEWS)}\nViews: {', '.join(_VIEWS)}.")
    if name is not None and view != "nodes":
        raise click.UsageError(f"only `get nodes` takes a name. Narrow {view} with --node, -l or -n.")
    return view, name


def _table(session: "Session", view: str, selection: "Selection", usage: bool) -> "Table":
    from inspector.queries.tables import get_table

    if view in GET_VIEWS:
        return get_table(session, view_named(view), selection, usage=usage)
    from inspector.queries.history import get_journal, get_timeline

    return get_timeline(session, selection) if view == "timeline" else get_journal(session, selection)


@click.command(
    cls=Command,
    params=node_options(),
    help=f"Print a table.\n\nVIEW is one of: {', '.join(_VIEWS)}. A figure that is unknown is ?, or null.",
    epilog="""
    get nodes
    get nodes --where 'cpu>80 kernel=6.1*' --sort-by mem
    get volumes --node worker-7 -o wide
    get pods --from incident.yaml -o json
    """,
)
@click.argument("view", shell_complete=lambda _, __, typed: [name for name in _VIEWS if name.startswith(typed)])
@click.argument("name", required=False)
@click.option("-A", "--all-namespaces", is_flag=True, help="As in kubectl. It is the default.")
@click.option("-o", "--output", type=click.Choice(["table", "wide", "json", "yaml", "csv", "name"]), default="table")
@click.option("--where", metavar="FILTER", multiple=True, help="Only these rows: words, a|b, cpu>80 or kernel=6.1*.")
@click.option("--sort-by", metavar="COLUMN", default="", help="A column, field or node label, with :asc or :desc.")
@click.option("--no-headers", is_flag=True, help="Leave out the titles of a table or of CSV.")
@click.option(
    "-L", "--label-columns", "labels", metavar="LABEL", multiple=True, help="With nodes: a column for a label."
)
@click.option("--usage", is_flag=True, help="Also ask metrics-server, or with --node that node's kubelet, for usage.")
@click.option("--confirm", is_flag=True, help="With access and --node: have the server confirm each row.")
def get(
    view: str,
    name: str | None,
    all_namespaces: bool,
    output: str,
    where: tuple[str, ...],
    sort_by: str,
    no_headers: bool,
    labels: tuple[str, ...],
    usage: bool,
    confirm: bool,
) -> None:
    from inspector.analysis.wording import capitalized
    from inspector.cli import console
    from inspector.model.errors import InputError
    from inspector.model.units import counted
    from inspector.queries.loading import require_namespace
    from inspector.queries.narrowing import narrowed
    from inspector.reports.tables import as_data, as_names, as_text
    from inspector.views.cells import plain
    from inspector.views.rows.columns import chosen_columns

    view, node = _view_and_node(view, name)
    options = given_options()
    if node and options.node not in (None, node):
        raise click.UsageError(f"{node} and --node {options.node} are different nodes.")
    options = replace(options, node=node or options.node, namespace=None if all_namespaces else options.namespace)
    if confirm and (view != "access" or not options.node):
        raise click.UsageError("--confirm goes with `get access --node NODE`.")
    if labels and view != "nodes":
        raise click.UsageError("-L goes with `get nodes`.")
    with console.opened(options, signs_in=view != "journal") as session:
        selection, store = session.selection(options.node), session.store
        table = _table(session, view, selection, usage)
        if confirm and options.node:
            from inspector.queries.access_review import confirm_access  # a file needs none of the network's code

            table = confirm_access(session, table, options.node)
        if where or sort_by:
            table = narrowed(session, table, where, sort_by)
        notes = list(table.gaps)
        if output in ("table", "wide"):
            notes += map(plain, table.notes)
            if table.rows:
                settings, wide = session.config.settings, output == "wide"
                columns = chosen_columns(table.view, store, settings, wide=wide, one_node=False, labels=labels)
                console.show(as_text(table, columns, headers=not no_headers))
            elif table.filtered_out:
                notes.insert(
                    0, f"No row passes the filter. Without it, the table has {counted(table.filtered_out, 'row')}."
                )
            elif not table.gaps:
                notes.insert(0, table.view.nothing(table.context))
        elif output == "name":
            console.show(as_names(table))
        else:
            console.show(as_data(table, output, headers=not no_headers))
        if options.selector and store.nodes and not any(selection.has_node(store, node) for node in store.nodes):
            notes.append(f"No node matches {options.selector}. -l selects nodes by their labels, in every view.")
        if options.namespace and not table.rows and view != "journal":
            try:
                require_namespace(session, options.namespace)
            except InputError as unknown:
                notes.append(capitalized(str(unknown)))
        for note in notes:
            console.say(note)
        if table.withheld:
            raise click.exceptions.Exit(3)
