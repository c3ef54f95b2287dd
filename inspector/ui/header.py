"""The top line: whose data this is, whether it is live, and how the fleet is doing."""

import time

from inspector.analysis.currency import delay
from inspector.audit.finding import Severity
from inspector.model.coverage import StaleCause, State
from inspector.model.kinds import CORE_KINDS, NODES
from inspector.model.units import age, clock_time, counted, duration, rfc3339
from inspector.queries.session import Session
from inspector.ui.feed import Feed
from inspector.ui.lines import Ground, Line, cut_middle, spread, width_of
from inspector.views.cells import Cell, Span, Tone, spans

_BEHIND_SECONDS = 3.0
_COUNT_TONES = {"ready": Tone.GOOD, "not ready": Tone.BAD, "unreachable": Tone.BAD, "cordoned": Tone.WARN}


def header(session: Session, feed: Feed, width: int) -> Line:
    origin = session.source.origin
    badges = ["DEMO"] * session.options.demo + ["READ-ONLY"] * bool(session.read_only)
    state = [span for badge in badges for span in (Span(" "), Span(f" {badge} ", Tone.SELECTED))]
    state += [Span("  "), *spans(_state(session, feed))]
    name = cut_middle(spans(Span(origin.name, Tone.HEADING)), max(12, min(width // 3, width - width_of(state) - 2)))
    facts = [spans(Span(f" · {fact}", Tone.DIM)) for fact in (origin.version, origin.user) if fact]
    counts = _counts(session, feed)
    # What matters least gives way first.
    while True:
        left = [Span(" "), *name, *(span for fact in facts for span in fact), *state]
        right = [span for count in counts for span in (Span(" · ", Tone.DIM), count)][1:]
        if width_of(left) + width_of(right) + 3 <= width or not (facts or counts):
            return Line(spread(left, [*right, Span(" ")], width), Ground.BAR)
        if facts:
            facts.pop()
        else:
            counts.remove(min(reversed(counts), key=lambda count: count.tone is Tone.BAD))


def banners(session: Session) -> list[Cell]:
    """Under the header, while the connection is in trouble: what is wrong."""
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
    return lines


def _state(session: Session, feed: Feed) -> Cell:
    store, now = session.store, session.now()
    coverages = {kind: store.coverage(kind) for kind in CORE_KINDS}
    stale = [each.since or now for each in coverages.values() if each.state is State.STALE]
    if session.source.stored and feed.loaded:
        moment = f"{session.source.replay.playback} " if session.source.replay else "captured "
        return [Span(f"{moment}{rfc3339(now)}", Tone.ACCENT), Span(" stale" * bool(stale), Tone.BAD)]
    if late := delay(store, now):
        sign, tone = ("◐", Tone.WARN) if late.cause is StaleCause.BEHIND else ("✗", Tone.BAD)
        return Span(f"{sign} {late.headline(now)}", tone)
    loading = [kind for kind, each in coverages.items() if each.state is State.LOADING]
    if failing := [each.since or now for each in map(coverages.__getitem__, loading) if each.reason]:
        return Span(f"✗ loading fails since {clock_time(min(failing))}, retrying", Tone.BAD)
    if loading:
        largest = max(loading, key=lambda kind: len(store.all(kind)))
        return Span(f"◌ loading {largest.name} {len(store.all(largest)):,}", Tone.WARN)
    if not feed.loaded:
        return Span("◌ loading", Tone.WARN)
    if session.behind > _BEHIND_SECONDS:
        return Span(f"◐ at least {duration(session.behind)} behind, catching up", Tone.WARN)
    if polled := [each.since or now for each in coverages.values() if each.polled]:
        return Span(f"◐ not watched, listed {age(min(polled), now)} ago", Tone.WARN)
    if not any(each.has_data for each in coverages.values()):
        return Span("✗ nothing may be read", Tone.BAD)
    return [
        Span("● live", Tone.GOOD),
        Span(", partial" * (not all(each.whole for each in coverages.values())), Tone.WARN),
    ]


def _counts(session: Session, feed: Feed) -> list[Span]:
    counts = []
    if session.store.coverage(NODES).has_data:
        tally = feed.tally.counts()
        counts = [Span(f"{tally[state]:,} {state}", tone) for state, tone in _COUNT_TONES.items() if tally[state]]
    if critical := session.auditor.counts[Severity.CRITICAL]:
        counts.append(Span(f"{critical:,} critical", Tone.BAD))
    if warnings := session.auditor.counts[Severity.WARNING]:
        counts.append(Span(counted(warnings, "warning"), Tone.WARN))
    if feed.loaded and not feed.audited:  # no count of findings must not read as none
        counts.append(Span("checking…", Tone.WARN))
    return counts
