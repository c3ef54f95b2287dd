"""A report's opening: what happened, since when, whom it hit, and whether it is over."""

from collections.abc import Iterator

from inspector.analysis.diff.difference import Subject
from inspector.analysis.timeline.history import TimelineEntry
from inspector.analysis.timeline.stretches import Stretch, unwatched
from inspector.analysis.wording import agree, capitalized, listed
from inspector.audit.episodes import Episode
from inspector.audit.finding import Severity
from inspector.audit.retrospect import Hit, Status
from inspector.model.kinds import PODS
from inspector.model.units import counted, duration
from inspector.reports.incident.findings import told
from inspector.reports.incident.material import Material, SpanEvidence
from inspector.reports.incident.record import Beat, Limits, Look, Opening, WorkloadRow
from inspector.reports.journal import JournalRow
from inspector.views.cells import natural

_OUTAGES_TOLD_SINGLY = 2
_RULES_TOLD = 4
_ACTIONS_TOLD = 4
_SAME_TROUBLE_SECONDS = 120


def opening(material: Material, limits: Limits) -> Opening:
    past = material.retrospect
    beats = [*_outage_beats(material), *_finding_beats(material), *_change_beats(material), *_action_beats(material)]
    return Opening(
        past.status,
        _headline(material),
        tuple(sorted(beats, key=lambda beat: int(beat.at or 0))),
        _aside(material),
        _since_when(material),
        _whom(material),
        tuple(_workload_row(hit) for hit in past.hits[: limits.workloads]),
        max(0, len(past.hits) - limits.workloads),
        _over(material),
    )


def _headline(material: Material) -> str:
    past = material.retrospect
    lead = past.episodes[0] if past.episodes else None
    if past.outages and (lead is None or lead.is_outage or lead.severity < Severity.CRITICAL):
        if len(past.outages) > 1:
            return f"{len(past.outages):,} nodes went down"
        [(node, stretches)] = past.outages.items()
        seconds = duration(sum((each.end or material.audit.now) - each.start for each in stretches))
        if len(stretches) > 1:
            return f"{node} went down {len(stretches):,} times, for {seconds} in all"
        lasts = past.still_down and past.status is not Status.UNKNOWN
        at_least = "at least " if stretches[0].end is None and not lasts else ""
        return f"{node} {'has been' if lasts else 'was'} down for {at_least}{seconds}"
    if lead is not None:
        finding = lead.worst
        place = f"{len(lead.nodes):,} nodes" if finding.is_incident else finding.node or str(finding.object)
        return f"{finding.rule} on {place}"
    if past.setbacks:
        return f"{counted(len(past.setbacks), 'change')} for the worse on {listed(past.nodes, 2)}, and no finding"
    return "No fault was found" if past.status is Status.QUIET else "Too little is known for a verdict"


def _outage_beats(material: Material) -> Iterator[Beat]:
    down = sorted(
        ((each, node) for node, stretches in material.retrospect.outages.items() for each in stretches),
        key=lambda pair: (pair[0].start, natural(pair[1])),
    )
    if len(down) <= _OUTAGES_TOLD_SINGLY:
        for stretch, node in down:
            yield Beat(stretch.start, Look.BAD, f"Node {node} became {stretch.state}.")
            if stretch.end is not None:
                yield _return_beat(material, stretch, node)
        return
    names = list(dict.fromkeys(node for _, node in down))
    first, last = down[0][0].start, down[-1][0].start
    spread = f", the last time at {material.when(last)}" if last - first >= 1 else ""
    times = f" {len(down):,} times" if len(down) > len(names) else ""
    yield Beat(first, Look.BAD, f"{counted(len(names), 'node')} went down{times}{spread}: {listed(names)}.")
    store = material.context.store
    if back := [name for name in names if name in store.nodes and store.nodes[name].ready]:
        ends = (material.retrospect.outages[name][-1].end or 0 for name in back)
        yield Beat(max(ends), Look.GOOD, f"By then, {len(back):,} of them had become Ready again.")


def _return_beat(material: Material, stretch: Stretch, node: str) -> Beat:
    after = duration((stretch.end or 0) - stretch.start)
    removals = (each for each in material.context.timeline.seen_on(node) if each.what.change == "node-gone")
    if any(each.at == stretch.end for each in removals):
        return Beat(stretch.end, Look.PLAIN, f"Node {node} was deleted, after {after} down.")
    return Beat(stretch.end, Look.GOOD, f"Node {node} was Ready again, after {after}.")


def _finding_beats(material: Material) -> Iterator[Beat]:
    """The gravest finding of each of the gravest rules. A node that is down has been told of already."""
    past = material.retrospect
    by_rule: dict[str, list[Episode]] = {}
    for each in past.episodes:
        if not (each.is_outage and each.worst.node in past.outages):
            by_rule.setdefault(each.worst.rule, []).append(each)
    for rule, (first, *others) in list(by_rule.items())[:_RULES_TOLD]:
        text = told(first, material)
        if first.ended is not None:
            text = f"{rule}, until {material.when(first.ended)}: “{text}”"
        if others:
            text += f" There {agree(len(others), 'is', 'are')} {len(others):,} more of the rule {rule}."
        yield Beat(first.start, Look.BAD if first.severity is Severity.CRITICAL else Look.WARN, text)


def _change_beats(material: Material) -> Iterator[Beat]:
    past = material.retrospect
    troubled = set(past.nodes)

    def of(change: str) -> list[TimelineEntry]:
        found = (each for each in past.entries if each.what.change == change)
        return [each for each in found if each.what.node in troubled or each.what.from_node in troubled]

    if rebooted := of("node-rebooted"):
        names = list(dict.fromkeys(each.what.node for each in rebooted))
        yield Beat(rebooted[0].at, Look.WARN, f"{agree(len(names), 'Node', 'Nodes')} {listed(names)} rebooted.")
    if moved := of("volume-moved"):
        what = moved[-1].what
        before = f" {counted(len(moved) - 1, 'other volume')} had moved before it." if len(moved) > 1 else ""
        text = f"Volume {what.object_name} moved from {what.from_node} to {what.node}.{before}"
        yield Beat(moved[-1].at, Look.GOOD, text)
    if not past.episodes and not past.outages:
        for each in [each for each in past.setbacks if each.what.change != "node-rebooted"][:_RULES_TOLD]:
            place = "" if each.what.subject is Subject.NODE else f" on {each.what.node}"
            yield Beat(each.at, Look.WARN, f"{each.what.object_name}{place}: {each.what.message}")


def _action_beats(material: Material) -> Iterator[Beat]:
    batches: dict[str, list[tuple[float, JournalRow]]] = {}
    for at, row in material.actions:
        if row.entry.may_have_changed:
            batches.setdefault(row.entry.batch, []).append((at, row))
    troubled = set(material.retrospect.nodes)
    relevant_first = sorted(batches.values(), key=lambda rows: troubled.isdisjoint(row.node for _, row in rows))
    for rows in relevant_first[:_ACTIONS_TOLD]:
        at, first = rows[0]
        nodes = list(dict.fromkeys(row.node for _, row in rows if row.node))
        targets = nodes or [row.entry.object for _, row in rows]
        yield Beat(at, Look.OURS, f"{first.entry.user or 'We'} ran {first.entry.action} on {listed(targets)}.")


def _aside(material: Material) -> str:
    past = material.retrospect
    episodes = past.with_members
    critical = sum(each.severity is Severity.CRITICAL for each in episodes)
    parts = []
    if episodes:
        on_nodes = f", on {counted(len(past.nodes), 'node')}" if past.nodes else ""
        counts = ((critical, "critical finding"), (len(episodes) - critical, "warning"))
        parts.append(f"In all, {listed([counted(*each) for each in counts if each[0]])}{on_nodes}.")
    else:
        parts.append("No rule raised a warning or worse.")
    if count := len(past.background):
        parts.append(f"Apart from this, {counted(count, 'warning')} stood already, or cannot be dated.")
    nodes = material.context.store.nodes
    idle = [name for name, node in nodes.items() if not node.ready and name not in past.outages]
    if idle := sorted(filter(material.focus.has_node, idle), key=natural):
        parts.append(f"Not Ready at the end, without having gone down in this time: {listed(idle)}.")
    if past.status is Status.QUIET and material.witness is SpanEvidence.INFERRED:
        parts.append("Nobody was watching, so a fault that came and went may have left only events, or nothing.")
    return " ".join(parts)


def _since_when(material: Material) -> str:
    past = material.retrospect
    if past.began is None:
        return "The objects do not say when it began." if past.episodes else "There is nothing to date."
    if past.ended is not None:
        text = f"From {material.when(past.began)} to {material.when(past.ended)}: {duration(past.ended - past.began)}."
    else:
        ago = duration(material.context.now - past.began)
        text = f"Since {material.when(past.began)}, {ago} before the end of the data."
    gaps = unwatched(material.context.timeline)
    if gap := next((each for each in gaps if each.overlaps(past.began - 1, past.began)), None):
        text += f" It may have begun sooner: there is no data from {material.when(gap.start)} until then."
    elif past.began < material.focus.since:
        text += " That is before the time that this report covers."
    lead = past.episodes[0] if past.episodes else None
    if lead is not None and lead.start is not None and lead.start - past.began > _SAME_TROUBLE_SECONDS:
        text += f" The gravest finding, {lead.worst.rule}, began at {material.when(lead.start)}."
    if undated := sum(each.start is None for each in past.episodes):
        text += f" {counted(undated, 'finding')} cannot be dated."
    return text


def _whom(material: Material) -> str:
    hits = material.retrospect.hits
    coverage = material.context.store.coverage(PODS)
    if not coverage.has_data:
        return "That is not known, as the pods are not."
    partly = "" if coverage.whole else " Only some pods are known."
    if not hits:
        return f"No pod is known to have been hit.{partly}"
    namespaces = sorted({hit.workload.ref.namespace for hit in hits})
    text = (
        f"{counted(sum(hit.pods for hit in hits), 'pod')} of {counted(len(hits), 'workload')}, "
        f"in {agree(len(namespaces), 'namespace', 'namespaces')} {listed(namespaces)}."
    )
    if coverage.whole and (out := [str(hit.workload.ref) for hit in hits if _was_out(hit)]):
        text += f" Left without a ready pod: {listed(out)}."
    return text + partly


def _was_out(hit: Hit) -> bool:
    fewest = hit.low_point.ready if hit.low_point else hit.workload.ready
    return fewest == 0 and hit.workload.size > 0 and hit.workload.ref.kind != "job"


def _workload_row(hit: Hit) -> WorkloadRow:
    now, low = hit.workload, hit.low_point
    at_worst = f"{low.ready or 'none'} ready for {duration(low.seconds)}" if low else ""
    at_end = f"{now.ready:,} of {now.size:,} ready" if now.pods or hit.is_short else "no pods"
    look = Look.GOOD if now.pods else Look.PLAIN
    if hit.is_short:
        look = Look.WARN if now.ready else Look.BAD
    return WorkloadRow(str(now.ref), hit.pods, at_worst, at_end, look)


def _over(material: Material) -> str:
    past, audit = material.retrospect, material.audit
    as_of, remains = material.when(audit.now), listed(list(_what_remains(material)), 4)
    unchecked = f" {counted(len(audit.unchecked), 'rule')} could not be checked." if audit.unchecked else ""
    match past.status:
        case Status.ONGOING:
            return f"No. At {as_of}, {remains}."
        case Status.OVER:
            since = f", since {material.when(past.ended)}" if past.ended else ""
            return f"Yes{since}. Nothing of it was left at {as_of}, where the data ends.{unchecked}"
        case Status.QUIET:
            return f"No warning stood at {as_of}.{unchecked}"
    why = audit.shortfalls[0].message if audit.shortfalls else "the nodes or the pods are not known"
    last = f" At {as_of}, {remains}." if remains else ""
    return f"That cannot be told. {capitalized(why).rstrip('.')}.{last}"


def _what_remains(material: Material) -> Iterator[str]:
    past = material.retrospect
    if down := past.still_down:
        yield f"{down[0]} was still down" if len(down) == 1 else f"{len(down):,} nodes were still down"
    if short := sum(hit.is_short for hit in past.hits):
        yield f"{counted(short, 'workload')} lacked ready pods"
    if past.still_stuck:
        yield f"{counted(past.still_stuck, 'volume')} {agree(past.still_stuck, 'was', 'were')} stuck"
    if past.standing:
        yield f"{counted(len(past.standing), 'finding')} stood"
