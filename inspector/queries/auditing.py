"""The question behind `audit`: what is wrong? It also connects a session's auditor to its source."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from inspector.analysis.managers.statements import pool_event_kinds
from inspector.analysis.nodes.symptom import MEMORY_SYMPTOMS
from inspector.audit.context import AuditedCluster
from inspector.audit.finding import Finding, Severity
from inspector.audit.report import Report, Shortfall, ShortfallCause, build_report
from inspector.audit.rule import all_rules
from inspector.kube.shell import connection_flags
from inspector.model.commands import UNKNOWN_CONTEXT, Commands
from inspector.model.coverage import State
from inspector.model.kinds import (
    AUTOSCALER_STATUS,
    CORDONED_NODES,
    CORE_KINDS,
    FINDING_KINDS,
    MANIFESTS,
    NODE_EVENTS,
    NOMINATIONS,
    ON_DEMAND_KINDS,
    POD_METRICS,
    PODS,
    SANDBOX_CHANGES,
    SCALE_UP_REFUSALS,
    SCALE_UPS,
    WARNINGS,
    AnyKind,
)
from inspector.model.meta import NO_NODE
from inspector.queries.cordons import cordoned_nodes, read_journal_cordons
from inspector.queries.loading import load, load_with_version, no_such, require_selection
from inspector.queries.session import Session
from inspector.store.derived import Grouping
from inspector.store.store import Store
from inspector.views.base import Want
from inspector.views.gaps import gaps
from inspector.views.rows.selection import Selection

_MOST_PODS_WITH_METRICS = 20_000
_BACK_OFFS = Grouping(WARNINGS, lambda event: event.nodes() if event.reason == "BackOff" else ())


def audit(
    session: Session, selection: Selection, *, rules: Collection[str] = (), asked: Collection[AnyKind] = ()
) -> Report:
    """Run the rules, or only those named, and give the findings on what is selected.

    `asked` are the on-demand kinds to load too. A selection that matches nothing is an InputError.
    """
    session.want_all((kind, None) for kind in CORE_KINDS)  # the server lists them while the rules are imported
    _warn_of_idle_ignores(session)
    if rules:
        session.auditor.choose(rules)
    audit_once(session, asked)
    require_selection(session, selection)
    store = session.store
    report = build_report(
        store,
        session.auditor,
        session.now(),
        has_node=lambda node: selection.has_node(store, node),
        namespace=selection.namespace,
        asked=ON_DEMAND_KINDS if rules else asked,
    )
    return replace(report, shortfalls=[*shortfalls_of_source(session), *report.shortfalls])


def audit_once(session: Session, asked: Collection[AnyKind] = ()) -> None:
    """Load what the chosen rules read, with these on-demand kinds, and run them. Only the core kinds must arrive."""
    read = {kind for rule in session.auditor.rules for kind in rule.needs + rule.uses}
    extras = [*(kind for kind in (*FINDING_KINDS, NODE_EVENTS) if kind in read), *asked]
    wants: list[Want] = [(kind, session.options.node if kind in asked else None) for kind in (*CORE_KINDS, *extras)]
    load_with_version(session, wants, [kind for kind in extras if kind is not MANIFESTS])
    if later := [kind for kind in kinds_for_what_is_there(session) if kind in read]:
        load(session, [(kind, None) for kind in later], optional=later)
    read_journal_cordons(session)
    aim_auditor(session)
    session.auditor.finish(session.now())
    # Only a shortage of memory is worth the list of every pod's use, which names the culprits.
    short_of_memory = any(_is_about_memory(each) for each in session.auditor.findings() if each.node)
    if short_of_memory and can_afford_pod_metrics(session):
        load_more(session, [(POD_METRICS, None)])


def can_afford_pod_metrics(session: Session) -> bool:
    """metrics-server cannot be asked for one node's pods, and a long list is too much to ask every 15 s."""
    return not session.follow or len(session.store.pods) <= _MOST_PODS_WITH_METRICS


def load_more(session: Session, wants: list[Want]) -> None:
    """Load what may add to the findings and may fail to arrive, and bring the findings up to date."""
    load(session, wants, optional=[kind for kind, _ in wants])
    session.auditor.finish(session.now())


def _is_about_memory(finding: Finding) -> bool:
    return finding.severity > Severity.INFO and finding.symptom in MEMORY_SYMPTOMS


def kinds_for_what_is_there(session: Session) -> list[AnyKind]:
    """The kinds that are worth their cost to the server only in some clusters, or while a pod has no node."""
    store = session.store
    kinds: list[AnyKind] = [CORDONED_NODES] if cordoned_nodes(session) else []
    if store.on_node(PODS, NO_NODE):
        kinds += [SCALE_UPS, NOMINATIONS]
        if store.all(AUTOSCALER_STATUS):
            kinds.append(SCALE_UP_REFUSALS)
    if SANDBOX_CHANGES not in session.wanted and (session.connection is None or _pods_back_off_together(store)):
        kinds.append(SANDBOX_CHANGES)
    return kinds + pool_event_kinds(store)


def _pods_back_off_together(store: Store) -> bool:
    by_node = _BACK_OFFS.of(store)
    return any(len(by_node[node]) > 1 for node in by_node)


def commands_for(session: Session) -> Commands:
    """How the commands in remedies reach the same cluster."""
    if session.connection is not None:
        return Commands(connection_flags(session.connection.options, session.connection.target))
    return Commands(("--demo",) if session.options.demo else UNKNOWN_CONTEXT)


def aim_auditor(session: Session) -> None:
    """Tell the auditor which cluster it judges. Repeat it while the session lasts, as the version is learnt late."""
    session.auditor.aim(AuditedCluster(commands_for(session), session.source.origin.version))


def shortfalls_of_source(session: Session) -> Iterator[Shortfall]:
    """Why the data cannot vouch for the cluster, whatever the rules."""
    store = session.store
    for damage in session.source.damage:
        yield Shortfall(ShortfallCause.DAMAGED, f"a file is damaged: {damage}")
    if session.connection is not None:
        if withheld := [kind.name for kind in CORE_KINDS if not store.coverage(kind).whole]:
            yield Shortfall(ShortfallCause.WITHHELD, f"the cluster withholds {', '.join(withheld)}")
    elif not any(store.all(kind) for kind in CORE_KINDS):
        yield Shortfall(ShortfallCause.NOTHING_CHECKED, f"{session.source.origin.name} holds no nodes, pods or volumes")
    if stale := [kind for kind in CORE_KINDS if store.coverage(kind).state is State.STALE]:
        yield Shortfall(
            ShortfallCause.STALE, f"the data is not current ({'; '.join(gaps(store, stale, session.now()))})"
        )


def _warn_of_idle_ignores(session: Session) -> None:
    for ignore in session.config.settings.ignore:
        if ignore.rule not in all_rules():
            session.notify(f"{session.config.where(ignore.rule)}: {no_such('rule', ignore.rule, all_rules())}")
        elif ignore.has_expired(time.time()):
            session.notify(f"{session.config.where(ignore.rule)}: ignoring {ignore.rule} expired on {ignore.expires}.")
