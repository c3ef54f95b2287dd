"""`doctor`: the connection, who we are, and what each missing right costs."""

from contextlib import closing

import click

from inspector.cli.common import Command, options_without_selector


@click.command(
    cls=Command,
    help="Check the connection, identity and rights, and say what each missing right costs.\n\n"
    "Exits with 3 if the server cannot be reached or does not accept you. Missing rights alone are no failure.",
    epilog="""
    doctor
    doctor --context prod-eu --as jane
    doctor -o json
    """,
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def doctor(output: str) -> None:
    from inspector.cli import console
    from inspector.config.file import find_config
    from inspector.kube.connection import connect
    from inspector.queries.doctor import examine
    from inspector.queries.opening import why_read_only
    from inspector.reports import doctor as doctor_report
    from inspector.reports.formats import as_document

    options = options_without_selector(harmless=True)
    if options.demo or options.paths:
        raise click.UsageError("doctor checks a cluster, so it takes neither --demo nor --from.")
    config = find_config(options.config)
    with closing(connect(options.connection)) as connection:
        read_only = why_read_only(connection, options, config)
        if output == "text":  # at once, so that a wait shows what is being waited for
            console.show(doctor_report.settings_text(connection, read_only))
        found = examine(connection, options.namespace)
    if output == "text":
        console.show(doctor_report.examination_text(found, connection.now()))
    else:
        console.show(as_document(doctor_report.as_record(connection, read_only, found), output))
    if found.failure:
        raise found.failure
