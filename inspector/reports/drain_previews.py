"""A drain's plan as a preview and as a record, and the preview of one eviction."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from inspector.actions.drain_plan import DrainPlan, NodeDrain
from inspector.actions.drain_volumes import DrainVolume, VolumeOutcome
from inspector.actions.evict import EvictPlan
from inspector.actions.plan import Topic
from inspector.analysis.nodes.heartbeat import Pulse
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.pods.daemon_sets import daemon_set_of, is_foreign_daemon
from inspector.analysis.pods.drain import DrainDecision, PodDecision, SkipReason, describe_loss, losses
from inspector.analysis.pods.status import summarize
from inspector.analysis.wording import capitalized
from inspector.kube.scrub import scrub
from inspector.model.commands import Commands
from inspector.model.units import counted, duration, rfc3339
from inspector.reports.notes import Level, Note, PreviewSection, keys, unknown_notes

_VERBS = {DrainDecision.BLOCK: "blocks", DrainDecision.EVICT: "evict ", DrainDecision.SKIP: "skip  "}
_SKIPPED = {
    SkipReason.NOT_SELECTED: "not chosen by --pod-selector",
    SkipReason.DAEMON_SET: "DaemonSet pod",
    SkipReason.STATIC: "static pod",
}
_MOST_URGENT_FIRST: tuple[Level, ...] = ("danger", "warning", "plain", "quiet")


def drain_sections(plan: DrainPlan) -> Iterator[PreviewSection]:
    if plan.file:
        caution = f"This is the state of {rfc3339(plan.time)}. A pod that the file lacks is not in the plan."
        yield PreviewSection(f"From {plan.file}", [Note(caution, "warning")])
    for drain in plan.drains:
        yield PreviewSection(drain.node.name, list(_node_notes(drain)))
        yield _pods_section(drain)
        volumes = drain.storage.volumes
        if plan.options.pod_selector:
            volumes = [each for each in volumes if each.outcome is not VolumeOutcome.UNUSED]
        yield PreviewSection("Volumes", [_volume_note(each) for each in volumes])


def drain_command(plan: DrainPlan) -> str:
    return Commands(plan.place.flags).kubectl("drain", *(node.name for node in plan.targets), *plan.options.words())


def drain_record(plan: DrainPlan) -> dict[str, Any]:
    """What `drain --dry-run -o json` prints. assets/schemas/drain.json describes it."""
    return {
        "context": plan.place.context or None,
        "file": plan.file or None,
        "time": rfc3339(plan.time),
        "refusal": plan.refusal or None,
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


def _node_notes(drain: NodeDrain) -> Iterator[Note]:
    yield Note(str(drain.cordon.edits[0])) if drain.cordon.edits else Note("It is already cordoned.", "quiet")
    if drain.going:
        yield Note("Evictions cannot be undone.", "warning")
    if drain.hangs and not drain.liveness.fenced:
        why = "no kubelet confirms that pods have stopped, so they stay Terminating"
        remedy = "If the machine is off, fence it instead"
        if drain.liveness.renewing:
            remedy = "Its Lease is still renewed, so check its kubelet"
        yield Note(f"The node is silent, and the drain cannot finish: {why}. {remedy}.", "danger")
    elif drain.going and not drain.liveness.unresponsive and drain.liveness.heartbeat.pulse is Pulse.SILENT:
        old = f"Its Lease has not been renewed for {duration(drain.liveness.heartbeat.silence)}, or its clock is slow"
        yield Note(f"{old}. If its kubelet has stopped, the pods will stay Terminating.", "warning")
    if stuck := [each.ref for each in drain.pods if each.budget and each.budget.permanent]:
        yield Note(f"Disruption budgets will keep the drain from finishing: {keys(stuck)}", "danger")
    if held := [each.ref for each in drain.pods if each.budget and each.budget.up_to_operator]:
        leave = "Leave those budgets as they are: they may protect data."
        yield Note(f"The drain waits until an operator lifts the budget of {keys(held)}. {leave}", "warning")
    for pod, why in drain.storage.stranded.items():
        yield Note(f"No other node can take the volumes of {pod.key}: {why}.", "danger")
    if drain.services:
        lose = f"{counted(len(drain.services), 'Service loses its', 'Services lose their')} last ready endpoint"
        yield Note(f"{lose}, until a replacement is ready: {keys(drain.services, 20)}", "danger")
    yield from unknown_notes(drain.unknown)


def _pods_section(drain: NodeDrain) -> PreviewSection:
    count = Counter(each.decision for each in drain.pods)
    title = (
        f"Pods: {count[DrainDecision.EVICT]} to evict, {count[DrainDecision.SKIP]} skipped, "
        f"{count[DrainDecision.BLOCK]} blocking"
    )
    if Topic.PODS in drain.unknown:
        title += ", of those in the file"
    blocking_first = sorted(drain.pods, key=lambda each: each.decision is not DrainDecision.BLOCK)
    notes = sorted(map(_pod_note, blocking_first), key=lambda note: _MOST_URGENT_FIRST.index(note.level))
    return PreviewSection(title, notes or [Note("None.", "quiet")])


def _pod_note(decided: PodDecision) -> Note:
    head, budget = f"{_VERBS[decided.decision]} {decided.pod.key}", decided.budget
    if decided.skipped:
        return Note(f"{head}: {_SKIPPED[decided.skipped]}", "quiet")
    remarks = [f"needs {' '.join(decided.needs)}"] if decided.needs else []
    remarks += [describe_loss(loss, decided.pod) for loss in decided.losses]
    if budget and budget.refuses:
        remarks.append(budget_reason(budget))
    if is_foreign_daemon(decided.pod):
        remarks.append("its DaemonSet is a custom resource, which may start it here again")
    if not remarks:
        return Note(head)
    stops_the_drain = decided.needs or (budget and budget.permanent)
    return Note(f"{head}: {'; '.join(remarks)}", "danger" if stops_the_drain else "warning")


def _volume_note(volume: DrainVolume) -> Note:
    what = f"{volume.ref.key} ({volume.backing.type})"
    match volume.outcome:
        case VolumeOutcome.DELETED:
            return Note(f"{what} is ephemeral: its data is deleted with the pod", "warning")
        case VolumeOutcome.LEFT_ON_NODE:
            return Note(f"{what} is a path on this node: its data does not move with the pod", "warning")
        case VolumeOutcome.UNUSED:
            waits = f"{what} is used by no pod there; the drain waits for its detach"
            return Note(f"{waits}. Its last error: {volume.error}", "warning") if volume.error else Note(waits)
    return Note(f"{what} must be detached and move" if volume.attached else f"{what} must move, and needs no detach")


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
    }
