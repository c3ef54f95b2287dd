"""`audit`: run the rules once, and print what they find."""

from typing import TYPE_CHECKING

import click

from inspector.cli.common import Command, given_options, node_options

if TYPE_CHECKING:
    from inspector.audit.finding import Severity
    from inspector.audit.report import Report
    from inspector.queries.session import Session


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
    "Exits with 1 if there are findings at or above --fail-on, and with 3 if the cluster withholds a core kind.",
    epilog="""
    audit
    audit --node worker-7 --kubelet
    audit --from incident.yaml -o markdown
    audit --rule volume-stranded,multi-attach --fail-on critical
    """,
)
@click.option("-o", "--output", type=click.Choice(["text", "json", "yaml", "markdown", "junit"]), default="text")
@click.option(
    "--fail-on",
    type=click.Choice(["info", "warning", "critical", "never"]),
    default="warning",
    help="The least severity that gives status 1. Default: warning.",
)
@click.option("--strict", is_flag=True, help="Exit with 3 if any requested rule went unchecked.")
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
def audit(output: str, fail_on: str, strict: bool, kubelet: bool, rules: tuple[str, ...], list_rules: bool) -> None:
    from inspector.audit.finding import Severity
    from inspector.audit.report import build_report
    from inspector.cli import console
    from inspector.model.kinds import KUBELET_REPORTS, MANIFESTS, ON_DEMAND_KINDS, AnyKind
    from inspector.queries.auditing import audit_once
    from inspector.queries.loading import require_node

    if list_rules:
        console.show(_rule_list(output))
        return
    options, threshold = given_options(), Severity.__members__.get(fail_on.upper())
    with console.opened(options) as session:
        _check_ignores(session)
        session.auditor.choose(rules)
        asked: list[AnyKind] = [KUBELET_REPORTS] * kubelet
        asked += [MANIFESTS] * bool(options.manifests)
        audit_once(session, console.load, asked)
        if options.node:
            require_node(session, options.node)
        store, selection = session.store, session.selection(options.node)
        report = build_report(
            store,
            session.auditor,
            session.now(),
            has_node=lambda node: selection.has_node(store, node),
            namespace=options.namespace,
            asked=ON_DEMAND_KINDS if rules else asked,
        )
        console.show(_render(report, output, threshold))
        if options.selector and not any(selection.has_node(store, node) for node in store.nodes):
            console.say(f"No node matches {options.selector}.")
        if withheld := _withheld(session):
            console.say(f"This audit is incomplete: the cluster withholds {', '.join(withheld)}.")
        if withheld or (strict and report.unchecked):
            raise click.exceptions.Exit(3)
        if threshold is not None and any(each.severity >= threshold for each in report.findings):
            raise click.exceptions.Exit(1)


def _withheld(session: "Session") -> list[str]:
    from inspector.model.kinds import CORE_KINDS

    kinds = CORE_KINDS if session.connection is not None else ()
    return [kind.name for kind in kinds if not session.store.coverage(kind).whole]


def _check_ignores(session: "Session") -> None:
    from inspector.audit.rule import all_rules
    from inspector.queries.loading import no_such

    for ignore in session.config.settings.ignore:
        if ignore.rule not in all_rules():
            session.notify(f"{session.config.where(ignore.rule)}: {no_such('rule', ignore.rule, all_rules())}")


def _render(report: "Report", output: str, threshold: "Severity | None") -> str:
    from inspector.reports import audit as audit_report
    from inspector.views.rows.output import as_document

    match output:
        case "text":
            return audit_report.as_text(report)
        case "markdown":
            return audit_report.as_markdown(report)
        case "junit":
            return audit_report.as_junit(report, threshold)
    return as_document(audit_report.as_record(report), output)


def _rule_list(output: str) -> str:
    from inspector.audit.rule import all_rules
    from inspector.views.rows.output import as_document

    rules = sorted(all_rules().values(), key=lambda rule: rule.id)
    if output in ("json", "yaml"):
        records = [
            {"rule": each.id, "summary": each.summary, "needs": [kind.name for kind in each.needs]} for each in rules
        ]
        return as_document({"rules": records}, output)
    width = max(len(rule.id) for rule in rules)
    return "".join(f"{rule.id:<{width}}  {rule.summary}\n" for rule in rules)
