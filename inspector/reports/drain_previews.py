"""A drain's plan as a preview and as a record, and the preview of one eviction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspector.actions.drain_plan import DrainPlan, NodeDrain
from inspector.actions.drain_volumes import DrainVolume, VolumeOutcome
from inspector.actions.evict import EvictPlan
from inspector.actions.plan import Topic
from inspector.analysis.nodes.heartbeat import LeaseState
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.pods.daemon_sets import daemon_set_of, is_foreign_daemon
from inspector.analysis.pods.drain import (
    DrainDecision,
    PodDecision,
    SkipReason,
    describe_loss,
    keep_running_mark,
    losses,
)
from inspector.analysis.pods.status import summarize
from inspector.analysis.rehearsal.fates import Fate, Hold
from inspector.analysis.wording import agree, capitalized
from inspector.kube.scrub import scrub
from inspector.model.commands import Commands
from inspector.model.units import counted, duration, rfc3339, some_of
from inspector.reports.notes import Level, Note, PreviewSection, file_section, folded, keys, unknown_notes
from inspector.reports.what_if import rehearsal_record
from inspector.reports.what_if_details import HOLDS, forecast_sections
from inspector.reports.what_if_verdict import pods_with_budget_told

_VERBS = {DrainDecision.BLOCK: "blocks", DrainDecision.EVICT: "evict ", DrainDecision.SKIP: "skip  "}
_SKIPPED = {
    SkipReason.NOT_SELECTED: "not chosen by --pod-selector",
    SkipReason.DAEMON_SET: "DaemonSet pod",
    SkipReason.STATIC: "static pod",
}
_MOST_URGENT_FIRST: tuple[Level, ...] = ("danger", "warning", "plain", "quiet")
# Beyond these, nodes share a section, and pods or volumes a line.
_FEW_NODES, _FEW_LINES = 2, 12


class _Line(NamedTuple):
    """What is said of one pod or volume, with its name kept apart."""

    before: str
    name: str
    after: str
    level: Level


def drain_sections(plan: DrainPlan) -> Iterator[PreviewSection]:
    if plan.file:
        yield file_section(plan.file, plan.time)
    if plan.forecast is not None:
        yield from forecast_sections(plan.forecast)
    if len(plan.drains) <= _FEW_NODES:
        for drain in plan.drains:
            yield PreviewSection(drain.node.name, [*_cordon_notes([drain]), *_node_notes(plan, drain)])
            yield from _pods_and_volumes(plan, [drain])
    else:
        yield PreviewSection(f"{len(plan.drains):,} nodes, in this order", list(_nodes_notes(plan)))
        yield from _pods_and_volumes(plan, plan.drains)


def drain_command(plan: DrainPlan) -> str:
    return Commands(plan.place.flags).kubectl("drain", *(node.name for node in plan.targets), *plan.options.words())


def drain_record(plan: DrainPlan) -> dict[str, Any]:
    """What `drain --dry-run -o json` prints. assets/schemas/drain.json describes it."""
    return {
        "context": plan.place.context or None,
        "file": plan.file or None,
        "time": rfc3339(plan.time),
        "refusal": plan.refusal or None,
        "whatIf": plan.rehearsal and rehearsal_record(plan.rehearsal),
        "nodes": [_node_record(drain) for drain in plan.drains],
        "steps": [{"step": step.name, "object": str(step.target)} for step in plan.steps],
        "kubectl": scrub(drain_command(plan)),
    }


def evict_sections(plan: EvictPlan) -> list[PreviewSection]:
    pod, owner = plan.pod, plan.pod.metadata.controller
    facts = [f"{summarize(pod).status} on {pod.spec.node_name or 'no node'}"]
    if owner:
        facts.append(f"owned by {owner.kind} {owner.name}")
    seconds = pod.spec.termination_grace_period_seconds if plan.grace_period is None else plan.grace_period
    if seconds is not None:
        facts.append(f"grace period {seconds}s")
    notes = [Note("An eviction cannot be undone.", "warning")]
    notes += [Note(f"{capitalized(describe_loss(loss, pod))}.", "danger") for loss in losses(pod, plan.grace_period)]
    if pod.is_mirror:
        notes.append(Note("This is a static pod's mirror: its containers keep running, and it comes back.", "warning"))
    elif daemon_set_of(pod) or is_foreign_daemon(pod):
        notes.append(Note("Its DaemonSet starts another on the same node."))
    if plan.hangs:
        silent = f"{pod.spec.node_name} is silent, so the pod will stay Terminating and keep its volumes."
        notes.append(Note(silent, "danger"))
    return [PreviewSection(pod.key, [Note(", ".join(facts))]), PreviewSection("Consequences", notes)]


def _cordon_notes(drains: Sequence[NodeDrain]) -> Iterator[Note]:
    changing = [each for each in drains if each.cordon.edits]
    if len(drains) == 1:
        yield Note(str(changing[0].cordon.edits[0])) if changing else Note("It is already cordoned.", "quiet")
    else:
        already = len(drains) - len(changing)
        yield Note("All are cordoned before the first eviction." + (f" {already:,} already are." if already else ""))
    if any(each.going for each in drains):
        yield Note("Evictions cannot be undone.", "warning")


def _nodes_notes(plan: DrainPlan) -> Iterator[Note]:
    """Several nodes under one heading. What holds for more than one is said once."""
    drains = plan.drains
    yield Note(some_of([each.node.name for each in drains], 50))
    yield from _cordon_notes(drains)
    nodes_of: dict[Note, list[str]] = {}
    for drain in drains:
        for note in _node_notes(plan, drain):
            nodes_of.setdefault(note, []).append(drain.node.name)
    notes = [
        note if len(names) == len(drains) else Note(f"{some_of(names, 3)}: {note.text}", note.level)
        for note, names in nodes_of.items()
    ]
    yield from folded(sorted(notes, key=lambda note: _MOST_URGENT_FIRST.index(note.level)), _FEW_LINES)


def _node_notes(plan: DrainPlan, drain: NodeDrain) -> Iterator[Note]:
    if drain.hangs and not drain.liveness.fenced:
        why = "no kubelet confirms that pods have stopped, so they stay Terminating"
        remedy = "If the machine is off, fence it instead"
        if drain.liveness.renewing:
            remedy = "Its Lease is still renewed, so check its kubelet"
        yield Note(f"The node is silent, and the drain cannot finish: {why}. {remedy}.", "danger")
    elif drain.going and not drain.liveness.unresponsive and drain.liveness.heartbeat.state is LeaseState.SILENT:
        old = f"Its Lease has not been renewed for {duration(drain.liveness.heartbeat.silence)}, or its clock is slow"
        yield Note(f"{old}. If its kubelet has stopped, the pods will stay Terminating.", "warning")
    stuck = [each.ref for each in drain.pods if each.budget and each.budget.permanent]
    if stuck and plan.rehearsal is None:  # or the verdict has said so
        yield Note(f"Disruption budgets will keep the drain from finishing: {keys(stuck)}", "danger")
    if held := [each.ref for each in drain.pods if each.budget and each.budget.up_to_operator]:
        leave = "Leave those budgets as they are: they may protect data."
        yield Note(f"The drain waits until an operator lifts the budget of {keys(held)}. {leave}", "warning")
    for pod, why in drain.storage.stranded.items():
        if pod.key not in plan.fates or plan.fates[pod.key].miss is None:  # or the verdict has said so
            yield Note(f"No other node can take the volumes of {pod.key}: {why}.", "danger")
    if drain.services:
        lose = f"{counted(len(drain.services), 'Service loses its', 'Services lose their')} last ready endpoint"
        yield Note(f"{lose}, until a replacement is ready: {keys(drain.services, 20)}", "danger")
    yield from unknown_notes(drain.unknown)


def _pods_and_volumes(plan: DrainPlan, drains: Sequence[NodeDrain]) -> Iterator[PreviewSection]:
    pods = [each for drain in drains for each in drain.pods]
    count = Counter(each.decision for each in pods)
    title = (
        f"Pods: {count[DrainDecision.EVICT]:,} to evict, {count[DrainDecision.SKIP]:,} skipped, "
        f"{count[DrainDecision.BLOCK]:,} blocking"
    )
    if held := sum(each.must_go and each.budget is not None and each.budget.refuses for each in pods):
        title += f", {held:,} held by {agree(held, 'a budget', 'budgets')}"
    if any(Topic.PODS in drain.unknown for drain in drains):
        title += ", of those in the file"
    blocking_first = sorted(pods, key=lambda each: each.decision is not DrainDecision.BLOCK)
    told = pods_with_budget_told(plan.rehearsal) if plan.rehearsal else set()
    lines = [_pod_line(each, plan.fates.get(each.pod.key), budget_told=each.pod.key in told) for each in blocking_first]
    yield PreviewSection(title, _as_notes(lines) or [Note("None.", "quiet")])
    volumes = [each for drain in drains for each in drain.storage.volumes]
    if plan.options.pod_selector:
        volumes = [each for each in volumes if each.outcome is not VolumeOutcome.UNUSED]
    yield PreviewSection("Volumes", _as_notes([_volume_line(each) for each in volumes]))


def _as_notes(lines: Sequence[_Line]) -> list[Note]:
    """The most urgent first. In a long list, objects of which the same is said share a line."""
    alike: dict[object, list[_Line]] = {}
    for line in sorted(lines, key=lambda line: _MOST_URGENT_FIRST.index(line.level)):
        alike.setdefault(line if len(lines) <= _FEW_LINES else line._replace(name=""), []).append(line)
    notes = []
    for group in alike.values():
        first = group[0]
        names = some_of([each.name for each in group], 10 if first.level == "danger" else 3)
        notes.append(Note(f"{first.before}{names}{first.after}", first.level))
    urgent = sum(each.level == "danger" for each in notes)
    return folded(notes, urgent + 2 * _FEW_LINES)


def _pod_line(decided: PodDecision, fate: Fate | None, *, budget_told: bool) -> _Line:
    verb, key, budget = f"{_VERBS[decided.decision]} ", decided.pod.key, decided.budget
    if decided.skipped:
        return _Line(verb, key, f": {_SKIPPED[decided.skipped]}", "quiet")
    remarks = [f"needs {' '.join(decided.needs)}"] if decided.needs else []
    remarks += [describe_loss(loss, decided.pod) for loss in decided.losses]
    if mark := keep_running_mark(decided.pod):
        remarks.append(f"it is marked {mark}, which a drain does not honour")
    if is_foreign_daemon(decided.pod):
        remarks.append("its DaemonSet is a custom resource, which may start it here again")
    if fate is not None and fate.hold is Hold.DEADLOCK:
        remarks.append(HOLDS[fate.hold])
    elif budget and budget.refuses:
        remarks.append("held by its budget" if budget_told else budget_reason(budget))
    if not remarks:
        return _Line(verb, key, "", "plain")
    stops_the_drain = decided.needs or (budget and budget.permanent)
    return _Line(verb, key, f": {'; '.join(remarks)}", "danger" if stops_the_drain else "warning")


def _volume_line(volume: DrainVolume) -> _Line:
    def line(what: str, level: Level = "plain") -> _Line:
        return _Line("", volume.ref.key, f" ({volume.backing.type}) {what}", level)

    match volume.outcome:
        case VolumeOutcome.DELETED:
            return line("is ephemeral: its data is deleted with the pod", "warning")
        case VolumeOutcome.LEFT_ON_NODE:
            return line("is a path on this node: its data does not move with the pod", "warning")
        case VolumeOutcome.UNUSED:
            waits = "is used by no pod there; the drain waits for its detach"
            return line(f"{waits}. Its last error: {volume.error}", "warning") if volume.error else line(waits)
    return line("must be detached and move" if volume.attached else "must move, and needs no detach")


def _node_record(drain: NodeDrain) -> dict[str, Any]:
    unknown = drain.unknown
    volumes = [
        {"object": str(each.ref), "type": each.backing.type, "outcome": each.outcome.value, "detaches": each.attached}
        for each in drain.storage.volumes
    ]
    stranded = [{"object": str(pod), "reason": why} for pod, why in drain.storage.stranded.items()]
    return {
        "name": drain.node.name,
        "cordoned": drain.node.spec.unschedulable,
        "silent": drain.liveness.unresponsive,
        "pods": [_pod_record(each) for each in drain.pods],
        "volumes": None if Topic.VOLUMES in unknown else volumes,
        "stranded": None if Topic.VOLUMES in unknown or Topic.VOLUME_PLACES in unknown else stranded,
        "servicesLosingLastEndpoint": None if Topic.SERVICES in unknown else [str(each) for each in drain.services],
        "unknown": [{"what": topic.value, "reason": scrub(reason)} for topic, reason in unknown.items()],
    }


def _pod_record(decided: PodDecision) -> dict[str, Any]:
    budget = None
    if check := decided.budget:
        budget = {
            "verdict": check.verdict.value,
            "names": [each.name for each in check.budgets],
            "permanent": check.permanent,
            "message": budget_reason(check) or None,
        }
    return {
        "namespace": decided.ref.namespace,
        "name": decided.ref.name,
        "decision": decided.decision.value,
        "skipped": decided.skipped.value if decided.skipped else None,
        "needs": list(decided.needs),
        "losses": [loss.value for loss in decided.losses],
        "budget": budget,
        "marked": keep_running_mark(decided.pod) or None,
    }
