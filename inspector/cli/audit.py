"""`audit`: run the rules once, and print what they find."""

import click

from inspector.cli.common import Command, given_options, node_options
from inspector.model.errors import InspectorError


def _rule_ids(ctx: click.Context, _: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name.strip() for value in given for name in value.split(","))
    if names and not ctx.resilient_parsing:
        from inspector.audit.rule import all_rules
        from inspector.queries.loading import no_such

        for name in names:
            if name not in all_rules():
                raise click.UsageError(f"{no_such('rule', name, all_rules())} See --list-rules.", ctx)
    return names


def _complete_rule(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from inspector.audit.rule import all_rules

    return [name for name in all_rules() if name.startswith(typed)]


@click.command(
    cls=Command,
    params=node_options(),
    help="List what is wrong, whether it will clear, and what is safe to do. Always read-only.\n\n"
    "Exits with 1 if there are findings at or above --fail-on, and with 3 if the audit is incomplete.",
    epilog="""
    audit
    audit --node worker-7 --kubelet
    audit --from incident.yaml -o markdown
    audit --rule volume-stranded,multi-attach --fail-on critical
    audit --baseline yesterday.json
    """,
)
@click.option(
    "-o", "--output", type=click.Choice(["text", "json", "yaml", "markdown", "junit", "prometheus"]), default="text"
)
@click.option(
    "--fail-on",
    type=click.Choice(["info", "warning", "critical", "never"]),
    default="warning",
    help="The least severity that gives status 1. Default: warning.",
)
@click.option("--strict", is_flag=True, help="Exit with 3 if any requested rule went unchecked.")
@click.option("--baseline", type=click.Path(), help="An earlier audit's JSON. Only what it lacks can fail this one.")
@click.option("--kubelet", is_flag=True, help="Also ask each node's kubelet; needs nodes/proxy.")
@click.option(
    "--rule",
    "rules",
    metavar="ID",
    multiple=True,
    callback=_rule_ids,
    shell_complete=_complete_rule,
    help="Run only these rules.",
)
@click.option("--list-rules", is_flag=True, help="Print the rules' IDs and what they look for.")
def audit(
    output: str,
    fail_on: str,
    strict: bool,
    baseline: str | None,
    kubelet: bool,
    rules: tuple[str, ...],
    list_rules: bool,
) -> None:
    from inspector.audit.finding import Severity
    from inspector.cli import console
    from inspector.files.baseline import read_baseline
    from inspector.model.kinds import KUBELET_REPORTS, MANIFESTS, AnyKind
    from inspector.queries import auditing
    from inspector.reports import audit as audit_report

    if list_rules:
        console.show(audit_report.rule_list(output))
        return
    options, threshold = given_options(), Severity.__members__.get(fail_on.upper())
    asked: list[AnyKind] = []
    if kubelet:
        asked.append(KUBELET_REPORTS)
    if options.manifests:
        asked.append(MANIFESTS)
    try:
        known = [] if baseline is None else read_baseline(baseline)
        with console.opened(options) as session:
            report = auditing.audit(session, session.selection(options.node), rules=rules, asked=asked)
    except InspectorError as error:
        # A CI system that finds no report, or the last run's, may show that as a pass.
        console.show(audit_report.render_failure(error, output))
        raise
    report = report.against(known)
    if strict:
        report = report.strict()
    console.show(audit_report.render(report, output, threshold))
    for shortfall in report.shortfalls:
        console.say(audit_report.incomplete(shortfall))
    raise click.exceptions.Exit(report.exit_status(threshold))
