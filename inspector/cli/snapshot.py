"""`snapshot FILE`: save the evidence."""

import signal
import sys

import click

from inspector.cli.anonymizing import anonymize_options, anonymizer_for
from inspector.cli.common import Command, given_options


@click.command(
    cls=Command,
    epilog="""
    snapshot incident.yaml.gz
    snapshot - --node worker-7 --node worker-8
    snapshot for-the-vendor.yaml.gz --anonymize
    snapshot shareable.yaml --from must-gather.tar.gz
    """,
)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option("--node", "nodes", metavar="NAME", multiple=True, help="Only this node and what belongs to it.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("--no-redact", is_flag=True, help="Keep environment values, commands and annotations.")
@click.option("--kubelet", is_flag=True, help="Also ask each node's kubelet; needs nodes/proxy.")
@anonymize_options
def snapshot(
    file: str,
    nodes: tuple[str, ...],
    overwrite: bool,
    no_redact: bool,
    kubelet: bool,
    anonymize: bool,
    key_file: str | None,
) -> None:
    """Save the cluster, or some nodes, as redacted YAML that --from opens.

    FILE is compressed if it ends in .gz, and - is standard output.
    """
    from inspector.cli import console
    from inspector.files.output import check_target
    from inspector.queries.export.save import Export, save_snapshot

    options = given_options()
    if anonymize and no_redact:
        raise click.UsageError("--anonymize always redacts, so it does not go with --no-redact.")
    check_target(file, overwrite=overwrite)
    anonymizer = anonymizer_for(file, anonymize, key_file)
    console.on_ending_signals(signal.default_int_handler)  # so that the temporary file is removed
    with console.opened(options) as session:
        for notice in session.source.notices:
            console.say(notice)
        with console.Progress() as progress:
            export = Export(
                file,
                nodes,
                options.selector or "",
                overwrite=overwrite,
                redact=not no_redact,
                kubelet=kubelet,
                anonymizer=anonymizer,
                progress=(lambda _: None) if file == "-" and sys.stdout.isatty() else progress.update,
            )
            saved = save_snapshot(session.source, export)
    if options.namespace:
        console.say("--namespace does not narrow a snapshot: it holds every namespace that could be read.")
    for gap in saved.gaps():
        console.say(f"Not saved in full: {gap}")
    console.say(f"{saved.summary()} {saved.what_remains()}")
