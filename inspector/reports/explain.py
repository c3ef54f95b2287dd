"""An explanation as a page and as a record.

To add a section, give `Explanation` a field, add its lines to `_SECTIONS`, and add it to `as_record` and the schema.
"""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.analysis.explain.chain import EXPLAINED
from inspector.analysis.explain.links import ChainLink, LinkHealth, NodePodsLink, PodLink, VolumeLink
from inspector.analysis.explain.symptoms import Restart, Symptoms, Termination, WarningEvent
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.scheduling.advice import headline
from inspector.analysis.wording import agree, listed, pod_names, pod_objects, quoted
from inspector.audit.explanation import Conclusion, Explanation
from inspector.audit.finding import Finding
from inspector.audit.phrases import blocker_text, sentences
from inspector.model.refs import ObjectRef
from inspector.model.units import age, clock_time, counted, duration, rfc3339
from inspector.reports.explain_chain import link_text
from inspector.reports.explain_errors import error_lines, error_record, leading_error
from inspector.reports.explain_history import blame_lines, eviction_lines, history_lines, history_record
from inspector.reports.explain_life import held_text, life_lines, life_record
from inspector.reports.explain_picture import chain_picture
from inspector.reports.explain_scheduling import scheduling_lines, scheduling_record, turned_away_lines, waiting_text
from inspector.views.cells import Cell, Span, Tone
from inspector.views.findings import finding_record
from inspector.views.pages.finding import finding_details
from inspector.views.pages.layout import heading, labelled

_SYMPTOMS_SHOWN = 6  # of each sort
_MARKS = {
    LinkHealth.OK: Span("· ", Tone.DIM),
    LinkHealth.BROKEN: Span("✗ ", Tone.BAD),
    LinkHealth.UNKNOWN: Span("? ", Tone.WARN),
}
_TONES = {Conclusion.FAULT: Tone.BAD, Conclusion.CHECKING: Tone.DIM, Conclusion.NO_FAULT: Tone.GOOD}


def as_page(explanation: Explanation) -> list[Cell]:
    """The lines for the screen and the terminal, with the answer first. They are not wrapped."""
    subject = explanation.chain.subject
    lines: list[Cell] = [
        Span(f"{EXPLAINED[subject.kind].kind} {subject.key}", Tone.HEADING),
        Span(summary(explanation), _tone(explanation)),
    ]
    if explanation.verdict is Conclusion.FAULT:  # on a small screen the findings are below the fold
        lines.append([Span("Do: ", Tone.HEADING), Span(explanation.findings[0].remedy)])
    elif seen := leading_error(explanation):
        lines.append([Span("Do: ", Tone.HEADING), Span(sentences(seen.error.remedy, seen.error.avoid))])
    for section in _SECTIONS:
        lines += section(explanation)
    return lines


def _tone(explanation: Explanation) -> Tone:
    tone = _TONES.get(explanation.verdict, Tone.WARN)
    return Tone.WARN if tone is Tone.GOOD and held_text(explanation.life) else tone


def as_record(explanation: Explanation) -> dict[str, Any]:
    """The explanation in JSON and YAML. These fields are public."""
    chain, symptoms, now = explanation.chain, explanation.symptoms, explanation.now
    broken, coming = chain.broken, explanation.next_warning
    blockers = ((link.pod, each) for link in chain.links if isinstance(link, PodLink) for each in link.blockers)
    return {
        "version": 1,
        "time": rfc3339(now),
        "object": str(chain.subject),
        "verdict": str(explanation.verdict),
        "summary": summary(explanation),
        "chain": [_link_record(link, now) | {"cause": link is broken} for link in chain.links],
        "blockers": [
            {"kind": str(each.kind), "object": str(each.object), "message": blocker_text(pod, each)}
            for pod, each in blockers
        ],
        **scheduling_record(explanation),
        **history_record(explanation),
        **life_record(explanation.life),
        "findings": [finding_record(each, now) for each in explanation.findings],
        "knownErrors": [error_record(each) for each in explanation.errors],
        "ignoredRules": sorted({each.rule for each in explanation.ignored}),
        "nextWarning": {"rule": coming[1].rule, "at": rfc3339(coming[0])} if coming else None,
        "warnings": [_warning_record(each) for each in symptoms.warnings],
        "warningsKnown": symptoms.warnings_known,
        "restarts": [_ending_record(each) | {"count": each.count} for each in symptoms.restarts],
        "terminations": [_ending_record(each) | {"message": each.message or None} for each in symptoms.terminations],
        "checked": explanation.rules.checked,
        "unchecked": [{"rule": rule, "reason": reason} for rule, reason in explanation.rules.unchecked.items()],
        "ids": chain.ids,
    }


def summary(explanation: Explanation) -> str:
    """The verdict in a sentence or two."""
    text = _verdict_text(explanation)
    if explanation.verdict is not Conclusion.FAULT:
        text = sentences(held_text(explanation.life), text)
    if failed := explanation.rules.failed:
        text += f" {counted(len(failed), 'rule')} crashed, so a fault may have been missed."
    return text


def _verdict_text(explanation: Explanation) -> str:
    now, broken = explanation.now, explanation.chain.broken
    where = f"The trouble is with {_name(broken)}" if broken else ""
    seen = leading_error(explanation)
    match explanation.verdict:
        case Conclusion.FAULT:
            # The first remedy follows, so this must be about the same thing.
            worst, count = explanation.findings[0], len(explanation.findings)
            is_about_it = broken is not None and _is_about(worst, broken)
            says_nothing = broken is not None and broken.object == explanation.chain.subject and not worst.cause
            opening = sentences(f"{where}.", worst.cause) if is_about_it and not says_nothing else worst.text(now)
            if explanation.scheduling is not None and worst.explains(explanation.chain.subject):
                opening = f"It has no node. {headline(explanation.scheduling)}"
            return f"{opening} {counted(count, 'finding')} below {agree(count, 'says', 'say')} more."
        case Conclusion.CHECKING:
            return "The rules are still being run."
        case Conclusion.STALE:
            return f"This may be out of date. No rule found a fault at {clock_time(now)}; the data is from then."
        case Conclusion.IGNORED:
            return f"The rule {explanation.ignored[0].rule} reports this, but the configuration ignores it."
        case Conclusion.TOO_EARLY:
            assert explanation.next_warning is not None
            at, finding = explanation.next_warning
            when = f"in about {duration(at - now)}" if at - now >= 1 else "at any moment"
            stuck = f"If nothing changes, it counts as stuck {when} ({finding.rule})."
            cause = seen.error.cause if seen else ""
            return sentences(f"{where}, but that is still within its grace period.", cause, stuck)
        case Conclusion.UNEXPLAINED if seen:
            return f"The trouble is with {seen.object.kind} {seen.object.key}. {seen.error.cause}"
        case Conclusion.WAITING:
            return waiting_text(explanation)
        case Conclusion.UNEXPLAINED:
            return f"{where}, but no rule finds the cause in a node or a volume."
        case Conclusion.SYMPTOMS:
            had = f"It has had {_count_symptoms(explanation.symptoms)}, listed below."
            return sentences(had, _oom_kills(explanation.symptoms), "No rule finds a fault now.")
        case Conclusion.INCOMPLETE:
            return "No fault was found, but not everything could be checked."
        case Conclusion.NO_FAULT:
            return "No fault was found by the checks below."


def _is_about(finding: Finding, link: ChainLink) -> bool:
    if isinstance(link, NodePodsLink):
        return finding.explains(*pod_objects(link.unready))
    if link.object.kind == "node":
        return finding.node == link.node
    return finding.explains(link.object)


def _name(link: ChainLink) -> str:
    if isinstance(link, VolumeLink):
        return f"volume {link.diagnosis.name} on {link.node}"
    if isinstance(link, NodePodsLink):
        return pod_names(link.unready)
    kind = {"pvc": "claim", "pv": "PV"}.get(link.object.kind, link.object.kind)
    return f"{kind} {link.object.key}"


def _count_symptoms(symptoms: Symptoms) -> str:
    counts = {
        "restart": sum(each.count for each in symptoms.restarts),
        "termination": len(symptoms.terminations),
        "warning": sum(each.count for each in symptoms.warnings),
    }
    return listed([counted(count, noun) for noun, count in counts.items() if count])


def _oom_kills(symptoms: Symptoms) -> str:
    count = sum(each.reason == "OOMKilled" for each in symptoms.restarts)
    return f"{counted(count, 'container was', 'containers were')} OOMKilled." if count else ""


def _chain_lines(explanation: Explanation) -> list[Cell]:
    links = explanation.chain.links
    texts = ([_MARKS[link.health], Span(link_text(link, explanation.now))] for link in links)
    return [*chain_picture(explanation.chain), "", *texts]


def _finding_lines(explanation: Explanation) -> list[Cell]:
    lines: list[Cell] = []
    for at, finding in enumerate(explanation.findings):
        opens_the_page = at == 0 and explanation.verdict is Conclusion.FAULT
        lines += ["", *finding_details(finding, explanation.now, with_remedy=not opens_the_page)]
    return lines


def _symptom_lines(explanation: Explanation) -> list[Cell]:
    symptoms, subject, now = explanation.symptoms, explanation.chain.subject, explanation.now
    told = {(each.object, each.reason) for each in explanation.history}
    if explanation.scheduling is not None and scheduler_refusal(explanation.scheduling.pod):
        told.add((subject, "FailedScheduling"))  # the pod's own line quotes the scheduler
    warnings = [each for each in symptoms.warnings if (each.object, each.reason) not in told]
    return [
        *_some("Terminations", [_termination_text(each, subject, now) for each in symptoms.terminations]),
        *_some("Restarts", [_restart_text(each, subject, now) for each in symptoms.restarts]),
        *_some("Warning events", [_warning_text(each, subject, now) for each in warnings]),
    ]


def _check_lines(explanation: Explanation) -> list[Cell]:
    rules, known = explanation.rules, explanation.symptoms.warnings_known
    objects = ["the state of the objects above"]
    if pods := explanation.symptoms.pods:
        when = "" if explanation.chain.subject.kind == "pod" else " over the last day"
        objects.append(f"the containers of {counted(pods, 'pod')}{when}")
    if known:
        objects.append("warning events")
    total = len(rules.checked) + len(rules.unchecked)
    objects.append(f"{len(rules.checked)} of {total} rules" if rules.unchecked else f"all {total} rules")
    lines = [*heading("What was checked"), f"  Checked: {listed(objects, len(objects))}."]
    if not known:
        lines.append(Span("  Its warning events could not all be read.", Tone.WARN))
    lines += [Span(f"  Rule {rule} crashed: {how}.", Tone.BAD) for rule, how in rules.failed.items()]
    if lacking := [rule for rule in rules.unchecked if rule not in rules.failed]:
        lines.append(Span(f"  Not checked in full: {listed(lacking, 8)}. What is missing:", Tone.WARN))
        lines += [Span(f"    {gap}", Tone.DIM) for gap in rules.gaps]
    measured = explanation.pressure is not None and any(each.source for each in explanation.pressure.orders)
    unread = "logs," if measured else "logs, usage,"
    return [*lines, Span(f"  Not looked at: {unread} and whether the application itself works.", Tone.DIM)]


def _id_lines(explanation: Explanation) -> list[Cell]:
    shown = {value for finding in explanation.findings for _, value in finding.evidence}
    ids = labelled(pair for pair in explanation.chain.ids.items() if pair[1] not in shown)
    return heading("To look up outside the cluster") + ids if ids else []


_SECTIONS: Sequence[Callable[[Explanation], list[Cell]]] = (
    _chain_lines,
    _finding_lines,
    error_lines,
    scheduling_lines,
    life_lines,
    turned_away_lines,
    blame_lines,
    eviction_lines,
    history_lines,
    _symptom_lines,
    _id_lines,
    _check_lines,
)


def _some(title: str, texts: list[str]) -> list[Cell]:
    if not texts:
        return []
    lines = [*heading(title), *(f"  {text}" for text in texts[:_SYMPTOMS_SHOWN])]
    if len(texts) > _SYMPTOMS_SHOWN:
        lines.append(Span(f"  There are {len(texts) - _SYMPTOMS_SHOWN:,} more, which -o json lists.", Tone.DIM))
    return lines


def _when(at: float | None, now: float) -> str:
    return "" if at is None else f" {age(at, now)} ago"


def _container(name: str, pod: ObjectRef, subject: ObjectRef) -> str:
    return f"Container {name}" if pod == subject else f"Container {name} of pod {pod.key}"


def _exit(reason: str, exit_code: int | None) -> str:
    return f"{reason} (exit code {exit_code})" if reason else f"exit code {exit_code}"


def _termination_text(ended: Termination, subject: ObjectRef, now: float) -> str:
    when = _when(ended.at, now)
    if ended.container:
        return (
            f"{_container(ended.container, ended.object, subject)} ended{when}: {_exit(ended.reason, ended.exit_code)}."
        )
    text = f"Pod {ended.object.key} failed{when} ({ended.reason})"
    return f"{text}: {quoted(ended.message)}" if ended.message else f"{text}."


def _restart_text(restart: Restart, subject: ObjectRef, now: float) -> str:
    text = f"{_container(restart.container, restart.object, subject)} has restarted {counted(restart.count, 'time')}."
    if restart.exit_code is None:
        return text
    return f"{text} It last ended{_when(restart.at, now)}: {_exit(restart.reason, restart.exit_code)}."


def _warning_text(warning: WarningEvent, subject: ObjectRef, now: float) -> str:
    about = "" if warning.object == subject else f" of {warning.object}"
    times = f", {warning.count:,} times in all" if warning.count > 1 else ""
    return f"{warning.reason}{about}{_when(warning.at, now)}{times}: {quoted(warning.message)}"


def _link_record(link: ChainLink, now: float) -> dict[str, Any]:
    return {
        "object": str(link.object),
        "node": link.node or None,
        "state": str(link.state),
        "health": str(link.health),
        "message": link_text(link, now),
    }


def _warning_record(warning: WarningEvent) -> dict[str, Any]:
    return {
        "object": str(warning.object),
        "reason": warning.reason,
        "message": warning.message,
        "count": warning.count,
        "time": rfc3339(warning.at),
    }


def _ending_record(ended: Restart | Termination) -> dict[str, Any]:
    return {
        "object": str(ended.object),
        "container": ended.container or None,
        "reason": ended.reason or None,
        "exitCode": ended.exit_code,
        "time": rfc3339(ended.at),
    }
