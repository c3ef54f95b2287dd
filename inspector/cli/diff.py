"""`diff A [B]`: what changed."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from inspector.cli.common import Command, given_options
from inspector.model.errors import InputError

if TYPE_CHECKING:
    from inspector.analysis.diff.compare import Side
    from inspector.queries.options import Options


@click.command(
    cls=Command,
    epilog="""
    diff before.yaml
    diff before.yaml after.yaml -o json
    diff failover.jsonl failover.jsonl --at start
    """,
)
@click.argument("a", type=click.Path(allow_dash=True, readable=False))
@click.argument("b", type=click.Path(allow_dash=True, readable=False), required=False)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def diff(a: str, b: str | None, output: str) -> None:
    """Say what changed from A to B, or without B, from A to the cluster.

    A and B are anything that --from opens. --at applies to the first of them that is a recording.
    The exit status is 1 if there are differences.
    """
    from inspector.cli import console
    from inspector.files.recording.input import is_recording
    from inspector.model.selectors import parse_selector
    from inspector.queries import comparing
    from inspector.reports.diff import as_text, document
    from inspector.reports.formats import as_document
    from inspector.views.rows.selection import Selection

    options = given_options()
    if b is not None and (options.paths or options.demo):
        raise InputError("B cannot be combined with --from or --demo: each names the newer side")
    newer = replace(options, paths=(b,)) if b is not None else options
    if a == "-" and "-" in newer.paths:
        raise InputError("standard input can be only one of the two sides")
    at_first = is_recording(a) or not newer.paths
    older = replace(options, paths=(a,), demo=False, at=options.at if at_first else None)
    old, new = _side(older), _side(replace(newer, at=None) if at_first else newer)
    if b is not None and old.name == new.name:
        old, new = replace(old, name=a), replace(new, name=b)
    selector = parse_selector(options.selector) if options.selector else None
    selection = Selection(selector=selector, namespace=options.namespace)
    comparison = comparing.diff(old, new, selection, of_cluster=not (newer.paths or newer.demo))
    console.show(as_document(document(comparison), output) if output == "json" else as_text(comparison))
    if comparison.differences:
        raise click.exceptions.Exit(1)


def _side(options: "Options") -> "Side":
    from inspector.cli import console
    from inspector.queries.comparing import load_side

    with console.opened(options) as session:
        return load_side(session)
