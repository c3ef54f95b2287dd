"""`what-if lose` and `what-if drain`: a rehearsal, which never writes."""

import click

from inspector.cli.common import Command, given_options


@click.command(
    "what-if",
    cls=Command,
    epilog="""
    what-if lose -l topology.kubernetes.io/zone=eu-west-1b
    what-if drain worker-7 worker-8 -o json
    what-if lose --each node --from incident.yaml
    """,
)
@click.argument("mode", type=click.Choice(["lose", "drain"]), metavar="lose|drain")
@click.argument("words", metavar="[NODE...]", nargs=-1)
@click.option("--each", metavar="node|zone|pool|LABEL", help="Lose each in turn, to find single points of failure.")
@click.option("-o", "--output", type=click.Choice(["text", "wide", "json", "yaml"]), default="text")
def what_if(mode: str, words: tuple[str, ...], each: str | None, output: str) -> None:
    """Say where the pods would go, and what would break, if nodes died or were drained.

    Name the nodes, or choose them with -l. -o wide folds nothing, and -n shows one namespace. The exit status is 1 if
    a pod would have no place, or would wait for a person.
    """
    if each is not None and (mode != "lose" or words or not each.strip()):
        raise click.UsageError("give `what-if lose --each node|zone|pool|LABEL`, without names. -l narrows the nodes.")

    from inspector.analysis.rehearsal.fates import Mode
    from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS
    from inspector.cli import console, targets
    from inspector.queries import what_if as queries
    from inspector.queries.loading import is_unreliable
    from inspector.reports import what_if as reports
    from inspector.reports.formats import as_answer, as_document

    options, whole = given_options(), output == "wide"
    names = [] if each else targets.node_names(words, options.selector)
    with console.opened(options) as session:
        queries.load_for_rehearsal(session)
        store, namespace = session.store, options.namespace or ""
        nodes = names or queries.selected_nodes(store, session.selection())
        as_page = output in ("text", "wide")
        if each:
            with console.Progress() as line:
                points = queries.weak_points(
                    store, each, nodes, namespace, lambda done, total: line.update(f"Rehearsed {done:,} of {total:,}")
                )
            found = [loss.rehearsal for loss in points.losses]
            if as_page:
                console.show(as_answer(reports.weak_points_page(points, whole=whole), store.node_names()))
            else:
                console.show(as_document(reports.weak_points_record(points), output))
        else:
            answer = queries.what_if(store, Mode(mode), nodes, namespace)
            found = [answer.rehearsal]
            if as_page:
                console.show(as_answer(reports.what_if_page(answer, whole=whole), store.node_names()))
            else:
                console.show(as_document(reports.what_if_record(answer), output))
        lacking = queries.lacking_kinds(store, found)
        for note in queries.gap_notes(store, lacking, session.now()):
            console.say(note)
        if any(one.stuck for one in found):
            raise click.exceptions.Exit(1)
        if (session.connection and lacking) or is_unreliable(session, REHEARSAL_KINDS):
            raise click.exceptions.Exit(3)
