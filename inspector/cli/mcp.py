"""`mcp`: a read-only server for an assistant, on standard input and output."""

from dataclasses import replace
from importlib.util import find_spec

import click

from inspector.cli.common import Command, options_without_selector
from inspector.model.errors import InputError


@click.command(
    cls=Command,
    epilog="""
    mcp --context prod
    mcp --from incident.yaml
    """,
)
def mcp() -> None:
    """Let an assistant ask audit, explain, fit, what-if, the tables and the timeline, over MCP.

    Your assistant starts this command, and talks to it on standard input and output. It is always read-only.
    """
    options = replace(options_without_selector(), read_only=True)
    if "-" in options.paths:
        raise click.UsageError("standard input carries the protocol, so --from needs a file.")
    if find_spec("mcp") is None:
        raise InputError(
            "mcp needs the extra of that name. In a checkout, run: pip install '.[mcp]'\n"
            "With pipx, run: pipx inject kube-node-inspector 'mcp>=2.4,<3'"
        )

    from inspector.cli import console
    from inspector.mcp.server import serve

    with console.opened(options, follow=not options.paths) as session:
        session.on_loading = lambda _: None
        serve(session)
