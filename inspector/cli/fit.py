"""`fit pod/NAME` and `fit -f FILE`: the scheduler's verdict, node by node."""

import click

from inspector.cli.common import Command, SharedOption, given_options


@click.command(
    cls=Command,
    params=[SharedOption(["--node"], "Options", metavar="NAME", help="Ask only about this node.")],
    epilog="""
    fit pod/web-0 -n shop
    fit pod/web-0 --node worker-7 -o json
    fit -f deploy.yaml
    """,
)
@click.argument("words", metavar="[pod/NAME]", nargs=-1)
@click.option("-f", "--filename", "path", metavar="FILE", help="A manifest of a pod or a workload; - is stdin.")
@click.option("-o", "--output", type=click.Choice(["text", "wide", "json", "yaml"]), default="text")
def fit(words: tuple[str, ...], path: str | None, output: str) -> None:
    """Say which nodes can take a pod, and why the others cannot.

    With -f, it also says how many more replicas fit. If the file has several workloads, name one as KIND/NAME.
    The exit status is 1 if no node can take it.
    """
    typed, options = "/".join(words), given_options()
    kind, _, name = typed.partition("/")
    if path is None and (kind.lower() not in ("pod", "pods", "po") or not name):
        raise click.UsageError("give pod/NAME, or a manifest with -f FILE.")
    if path == "-" and "-" in options.paths:
        raise click.UsageError("standard input can be only one of -f and --from.")

    from inspector.cli import console
    from inspector.files.workloads import read_workloads
    from inspector.queries.fit import load_and_fit_manifest, load_and_fit_pod
    from inspector.queries.loading import is_unreliable
    from inspector.reports.fit import as_page, as_record
    from inspector.reports.formats import as_answer, as_document
    from inspector.views.gaps import gaps

    manifest = None if path is None else read_workloads(path)
    with console.opened(options) as session:
        selection = session.selection(options.node)
        if manifest is None:
            answer = load_and_fit_pod(session, name, selection)
        else:
            answer = load_and_fit_manifest(session, manifest, typed, selection)
        if output in ("text", "wide"):
            console.show(as_answer(as_page(answer, every_node=output == "wide"), session.store.node_names()))
        else:
            console.show(as_document(as_record(answer), output))
        told = answer.doubtful_kinds
        for line in gaps(session.store, told, session.now()):
            console.say(line)
        if answer.fit.fits is False:
            raise click.exceptions.Exit(1)
        if is_unreliable(session, answer.coverage):
            raise click.exceptions.Exit(3)
        if answer.fit.fits is None and session.connection and not all(answer.coverage[kind].whole for kind in told):
            raise click.exceptions.Exit(3)
