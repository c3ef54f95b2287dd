"""The top line: whose data this is, whether it is live, and how the cluster is doing."""

import time
from collections.abc import Callable

from inspector.analysis.currency import delay
from inspector.audit.finding import Severity
from inspector.model.coverage import StaleCause, State
from inspector.model.kinds import CORE_KINDS, NODES
from inspector.model.units import age, clock_time, counted, duration, rfc3339
from inspector.queries.session import Session
from inspector.ui.app_context import AppContext
from inspector.ui.lines import Background, Line, cut_middle, spread, width_of
from inspector.views.cells import Cell, Span, Tone, spans

_BEHIND_SECONDS = 3.0
_NODE_TONES = {"ready": Tone.GOOD, "not ready": Tone.BAD, "unreachable": Tone.BAD, "cordoned": Tone.WARN}


def _failed_rules(app: AppContext) -> list[Span]:
    failed = len(app.session.auditor.failures)
    return [Span(f"✗ {counted(failed, 'rule')} failed", Tone.BAD)] if failed else []


def _nodes(app: AppContext) -> list[Span]:
    if not app.session.store.coverage(NODES).has_data:
        return []
    counts = app.node_counts.counts()
    return [Span(f"{counts[state]:,} {state}", tone) for state, tone in _NODE_TONES.items() if counts[state]]


def _pending(app: AppContext) -> list[Span]:
    if not app.live.loaded or not (count := app.session.auditor.pending_pods.count):
        return []
    return [Span(f"{count:,} pending", Tone.WARN)]


def _findings(app: AppContext) -> list[Span]:
    counts = []
    if critical := app.session.auditor.counts[Severity.CRITICAL]:
        counts.append(Span(f"{critical:,} critical", Tone.BAD))
    if warnings := app.session.auditor.counts[Severity.WARNING]:
        counts.append(Span(counted(warnings, "warning"), Tone.WARN))
    if app.live.loaded and not app.live.audited:  # no count of findings must not read as none
        counts.append(Span("checking…", Tone.WARN))
    return counts


# The counts at the right. They run on every key, so they must be cheap. When room is short the last ones go first,
# and those in Tone.BAD last of all.
COUNTS: tuple[Callable[[AppContext], list[Span]], ...] = (_failed_rules, _nodes, _findings, _pending)


def header(app: AppContext, width: int) -> Line:
    session, origin = app.session, app.session.source.origin
    state = []
    if session.options.demo:
        state += [Span(" "), Span(" DEMO ", Tone.SELECTED)]
    if session.read_only:
        state += [Span(" "), Span(" READ-ONLY ", Tone.SELECTED)]
    state += [Span("  "), *spans(_state(session, app.live.loaded))]
    name = cut_middle(spans(Span(origin.name, Tone.HEADING)), max(12, min(width // 3, width - width_of(state) - 2)))
    facts = [spans(Span(f" · {fact}", Tone.DIM)) for fact in (origin.version, origin.user) if fact]
    counts = [span for count in COUNTS for span in count(app)]
    # What matters least gives way first.
    while True:
        left = [Span(" "), *name, *(span for fact in facts for span in fact), *state]
        right = [span for count in counts for span in (Span(" · ", Tone.DIM), count)][1:]
        if width_of(left) + width_of(right) + 3 <= width or not (facts or counts):
            return Line(spread(left, [*right, Span(" ")], width), Background.BAR)
        if facts:
            facts.pop()
        else:
            counts.remove(min(reversed(counts), key=lambda count: count.tone is Tone.BAD))


def banners(session: Session) -> list[Cell]:
    """The lines under the header that say what is wrong, while the connection or the audit is in trouble."""
    lines: list[Cell] = []
    if wait := session.connection and session.connection.plugin_wait:
        waited = time.monotonic() - wait.since
        if waited > 1:
            waiting = f"Waiting {duration(waited)} for the credential plugin {wait.command}; :cancel stops it."
            lines += [Span(waiting, Tone.WARN), *wait.output.splitlines()[-3:]]
    reasons: dict[str, list[str]] = {}
    for kind in CORE_KINDS:
        coverage = session.store.coverage(kind)
        if coverage.reason and coverage.state in (State.STALE, State.LOADING):
            reasons.setdefault(coverage.reason, []).append(kind.name)
    for reason, names in sorted(reasons.items(), key=lambda item: -len(item[1]))[:2]:
        lines.append(Span(reason if len(names) > 3 else f"{', '.join(names)}: {reason}", Tone.BAD))
    late = delay(session.store, session.now())
    if late and late.reason and late.reason not in reasons and not session.source.stored:
        lines.append(Span(late.reason, Tone.BAD))  # a server that cannot write leaves every kind complete
    if failed := len(session.auditor.failures):
        lines.append(
            Span(f"Findings may be missing: {counted(failed, 'rule')} failed. :data has the details.", Tone.BAD)
        )
    return lines


def _state(session: Session, loaded: bool) -> Cell:
    store, now, source = session.store, session.now(), session.source
    coverages = {kind: store.coverage(kind) for kind in CORE_KINDS}
    stale = [each.since or now for each in coverages.values() if each.state is State.STALE]
    if source.stored and loaded:
        moment = Span(f"{source.replay.playback if source.replay else 'captured'} {rfc3339(now)}", Tone.ACCENT)
        return [moment, Span(" stale", Tone.BAD)] if stale else moment
    if late := delay(store, now):
        sign, tone = ("◐", Tone.WARN) if late.cause is StaleCause.BEHIND else ("✗", Tone.BAD)
        return Span(f"{sign} {late.headline(now)}", tone)
    loading = [kind for kind, each in coverages.items() if each.state is State.LOADING]
    if failing := [coverages[kind].since or now for kind in loading if coverages[kind].reason]:
        return Span(f"✗ loading fails since {clock_time(min(failing))}, retrying", Tone.BAD)
    if loading:
        largest = max(loading, key=lambda kind: len(store.all(kind)))
        return Span(f"◌ loading {largest.name} {len(store.all(largest)):,}", Tone.WARN)
    if not loaded:
        return Span("◌ loading", Tone.WARN)
    if session.behind > _BEHIND_SECONDS:
        return Span(f"◐ at least {duration(session.behind)} behind, catching up", Tone.WARN)
    if polled := [each.since or now for each in coverages.values() if each.polled]:
        return Span(f"◐ not watched, listed {age(min(polled), now)} ago", Tone.WARN)
    if not any(each.has_data for each in coverages.values()):
        return Span("✗ nothing may be read", Tone.BAD)
    if all(each.whole for each in coverages.values()):
        return Span("● live", Tone.GOOD)
    return [Span("● live", Tone.GOOD), Span(", partial", Tone.WARN)]
