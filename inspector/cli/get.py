"""`get VIEW`: the app's tables, printed once."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from inspector.cli.common import Command, given_options, node_options
from inspector.views.catalog import GET_VIEWS, view_name, view_named

if TYPE_CHECKING:
    from inspector.queries.session import Session
    from inspector.views.base import View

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
    view = view_name(typed)
    if view is None:
        if meant := _FOUND_IN.get(typed.lower().removesuffix("s")):
            raise click.UsageError(f"there is no view {typed!r}. Did you mean {meant}?")
        raise click.UsageError(f"{no_such('view', typed, GET_VIEWS)}\nViews: {', '.join(GET_VIEWS)}.")
    if name is not None and view != "nodes":
        raise click.UsageError(f"only `get nodes` takes a name. Narrow {view} with --node, -l or -n.")
    return view, name


@click.command(
    cls=Command,
    params=node_options(),
    help=f"Print a table.\n\nVIEW is one of: {', '.join(GET_VIEWS)}. A figure that is unknown is ?, or null.",
    epilog="""
    get nodes
    get volumes --node worker-7 -o wide
    get pods --from incident.yaml -o json
    """,
)
@click.argument("view", shell_complete=lambda _, __, typed: [name for name in GET_VIEWS if name.startswith(typed)])
@click.argument("name", required=False)
@click.option("-A", "--all-namespaces", is_flag=True, help="As in kubectl. It is the default.")
@click.option("-o", "--output", type=click.Choice(["table", "wide", "json", "yaml", "csv"]), default="table")
@click.option(
    "-L", "--label-columns", "labels", metavar="LABEL", multiple=True, help="With nodes: a column for a label."
)
@click.option("--usage", is_flag=True, help="Also ask metrics-server, or with --node that node's kubelet, for usage.")
@click.option("--confirm", is_flag=True, help="With access and --node: have the server confirm each row.")
def get(
    view: str, name: str | None, all_namespaces: bool, output: str, labels: tuple[str, ...], usage: bool, confirm: bool
) -> None:
    from inspector.cli import console
    from inspector.model.kinds import NODES, WARNINGS
    from inspector.model.meta import NO_NODE
    from inspector.queries.loading import require_node
    from inspector.views.cells import plain
    from inspector.views.gaps import gaps
    from inspector.views.rows.columns import chosen_columns
    from inspector.views.rows.output import as_table, render

    view, node = _view_and_node(view, name)
    options, table = given_options(), view_named(view)
    if node and options.node not in (None, node):
        raise click.UsageError(f"{node} and --node {options.node} are different nodes.")
    options = replace(options, node=node or options.node, namespace=None if all_namespaces else options.namespace)
    if confirm and (view != "access" or not options.node):
        raise click.UsageError("--confirm goes with `get access --node NODE`.")
    if labels and view != "nodes":
        raise click.UsageError("-L goes with `get nodes`.")
    with console.opened(options) as session:
        wants = table.wants(options.node) + [(NODES, None)] * bool(options.selector)
        extras = table.usage_wants(options.node) if usage else []
        # A reduced snapshot may hold only the warnings, which the table then shows.
        fallback = [(WARNINGS, None)] if view == "events" and options.paths else []
        console.load(session, [*wants, *extras, *fallback], optional=[kind for kind, _ in extras])
        if options.node:
            require_node(session, options.node)
        scene, loaded = session.scene(), [kind for kind, _ in wants + extras]
        rows = session.selection(options.node).all_rows(table, scene)
        missing = gaps(scene.store, loaded, scene.now, options.node)
        notes = table.preface(scene, options.node or NO_NODE) if table.preface_in_get else []
        more: dict[str, Any] = {}
        if confirm and options.node:
            from inspector.cli.access import confirmed

            table, more, answers = confirmed(session, options.node, rows)
            notes += answers
        if output not in ("table", "wide"):
            console.show(render(table, rows, scene, output, loaded, **more))
        elif rows:
            wide, settings = output == "wide", session.config.settings
            columns = chosen_columns(table, scene.store, settings, wide=wide, one_node=False, labels=labels)
            console.show(as_table(columns, rows, scene))
        elif not missing:
            console.say(table.nothing())
        for line in [*missing, *map(plain, notes if output in ("table", "wide") else ())]:
            console.say(line)
        if _withheld(session, table):
            raise click.exceptions.Exit(3)


def _withheld(session: "Session", view: "View[Any]") -> bool:
    """The cluster refused what the table is made of, so that an empty table would prove nothing."""
    from inspector.model.coverage import State
    from inspector.model.kinds import NODES

    def forbidden(kind: Any) -> bool:
        return session.connection is not None and session.store.coverage(kind).state is State.FORBIDDEN

    if session.selector is not None and forbidden(NODES):
        return True
    return all(map(forbidden, view.kinds[: view.sources]))
