"""`report FILE`: tell an incident to someone who was not there."""

import click

from inspector.cli.anonymizing import anonymize_options, anonymizer_for
from inspector.cli.common import Command, given_options


@click.command(
    cls=Command,
    epilog="""
    report incident.html --from failover.jsonl.gz --since 09:10 --until 09:45
    report ticket.md --node worker-7 --since 30m
    report demo.html --demo
    """,
)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option("--node", "nodes", metavar="NAME", multiple=True, help="Only this node; may be repeated.")
@click.option("--since", metavar="TIME", help="Such as 30m or 09:10. By default the last hour, or a recording's start.")
@click.option("--until", metavar="TIME", help="By default now, or a recording's end.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@anonymize_options
def report(
    file: str,
    nodes: tuple[str, ...],
    since: str | None,
    until: str | None,
    overwrite: bool,
    anonymize: bool,
    key_file: str | None,
) -> None:
    """Write a redacted incident report: what happened, whom it hit, and whether it is over.

    FILE ends in .html or .md, and - prints Markdown.
    """
    from inspector.cli import console
    from inspector.files.output import STDOUT, check_target
    from inspector.model.kinds import NODES
    from inspector.model.units import rfc3339
    from inspector.queries.anonymize.report import KnownNames, anonymized_report
    from inspector.queries.reporting import ReportRequest, incident_report, save_report
    from inspector.reports.incident.record import SHARING_NOTE
    from inspector.reports.incident.render import form_of

    options, form = given_options(), form_of(file)
    if until is not None and options.at is not None:
        raise click.UsageError("--at and --until both say where the report ends: give one.")
    check_target(file, overwrite=overwrite)
    anonymizer = anonymizer_for(file, anonymize, key_file)
    with console.opened(options) as session, console.Progress() as progress:
        request = ReportRequest(nodes, session.selector, since, until)
        record = incident_report(
            session, request, form.limits, progress=lambda at: progress.update(f"Playing {rfc3339(at)}")
        )
        withheld = session.connection is not None and not session.store.coverage(NODES).has_data
        shared = anonymized_report(record, KnownNames.of(session), anonymizer) if anonymizer else record
    save_report(shared, form, file, overwrite=overwrite)
    if file != STDOUT:
        remains = anonymizer.what_remains() if anonymizer else SHARING_NOTE
        console.say(f"Wrote {file}: {record.opening.headline}. {remains}")
    if withheld:
        console.say("The nodes could not be read, so the report says little.")
        raise click.exceptions.Exit(3)
