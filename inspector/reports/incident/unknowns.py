"""What a report cannot tell, and why."""

from collections.abc import Iterator

from inspector.analysis.timeline.stretches import unwatched
from inspector.analysis.wording import capitalized
from inspector.model.kinds import CORE_KINDS, EVENTS
from inspector.model.units import counted, duration, some_of
from inspector.reports.incident.material import Material, SpanEvidence
from inspector.views.gaps import gaps

_GAPS_NAMED = 5
_SORTS = {"pod": "routine changes to pods", "pod-trouble": "troubles of pods", "connection": "gaps"}


def unknowns(material: Material) -> Iterator[str]:
    yield from _of_the_time(material)
    context, audit = material.context, material.audit
    for gap in gaps(context.store, (*CORE_KINDS, EVENTS), context.now):
        yield f"At the end, {gap}."
    for shortfall in audit.shortfalls:
        yield f"{capitalized(shortfall.message).rstrip('.')}."
    if audit.unchecked:
        share, rules = f"{len(audit.unchecked)} of {len(audit.rules)}", some_of(list(audit.unchecked), 12)
        yield f"{share} rules could not be checked in full: {rules}. Missing: {'; '.join(audit.gaps)}."
    for sort, count in context.timeline.dropped.items():
        if (kept_since := context.timeline.kept_since(sort)) > material.focus.since:
            what = _SORTS.get(sort, f"entries on {sort}s")
            yield (
                f"The timeline holds {what} only from {material.when(kept_since)} on; {count:,} earlier ones did not "
                "fit. In a recording, an earlier --until brings them back."
            )
    yield from material.caveats
    yield "What other people and programs did shows only by its effects. Logs and machines were not looked at."


def _of_the_time(material: Material) -> Iterator[str]:
    focus, timeline = material.focus, material.context.timeline
    told = "what the objects and the events still tell, marked ~. By default a cluster keeps events for an hour."
    if material.witness is SpanEvidence.INFERRED:
        saved = "a saved timeline, and " if any(not each.inferred for each in material.retrospect.entries) else ""
        at = material.when(material.context.now)
        yield f"This is from the state at {at}. Of the time before, it has only {saved}{told}"
    elif (began := timeline.watching_since) is not None and began > focus.since + 1:
        yield f"Watching began at {material.when(began)}. Of the time before, this has only {told}"
    lost = [each for each in unwatched(timeline) if each.overlaps(focus.since, focus.until)]
    for gap in lost[:_GAPS_NAMED]:
        start = material.when(gap.start)
        if gap.end is None:
            yield f"There is no data from {start} on ({gap.state})."
        else:
            span = f"{duration(gap.end - gap.start)}, from {start} to {material.when(gap.end)}"
            yield f"There is no data for {span} ({gap.state}). What changed in that time is dated at its end."
    if rest := lost[_GAPS_NAMED:]:
        seconds = sum((each.end or focus.until) - each.start for each in rest)
        yield f"The data has {counted(len(rest), 'more gap')}, of {duration(seconds)} in all."
