"""The answers to `what-if`, as a page and as a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis.rehearsal.capacity import Gap, PoolRoom
from inspector.analysis.rehearsal.control_plane import ControlPlane, Members
from inspector.analysis.rehearsal.fates import Fate, Mode, PodOutcome
from inspector.analysis.rehearsal.impact import WorkloadEffect, WorkloadImpact
from inspector.analysis.rehearsal.rehearse import Rehearsal
from inspector.analysis.rehearsal.weak_points import GroupLoss
from inspector.analysis.wording import agree, listed
from inspector.model.coverage import Coverage
from inspector.model.kinds import AnyKind
from inspector.model.units import counted
from inspector.reports.coverage import coverage_record
from inspector.reports.notes import Note, PreviewSection, section_lines
from inspector.reports.what_if_details import detail_sections, fate_reason
from inspector.reports.what_if_verdict import budget_note, headline, level_of, verdict_notes
from inspector.views.cells import Cell
from inspector.views.gaps import not_current

_GROUPS_SHOWN = 20


@dataclass(frozen=True)
class WhatIf:
    """One rehearsal, and what it rests on."""

    rehearsal: Rehearsal
    coverage: Mapping[AnyKind, Coverage]
    namespace: str = ""  # if it is narrowed to one


@dataclass(frozen=True)
class WeakPoints:
    """The loss of each group of nodes in turn, the worst first."""

    by: str  # node, zone, pool or a label
    losses: Sequence[GroupLoss]
    ungrouped: int  # the nodes without that label
    coverage: Mapping[AnyKind, Coverage]
    namespace: str = ""


def what_if_page(answer: WhatIf, *, whole: bool = False) -> list[Cell]:
    """The lines of one rehearsal, with the verdict first. With `whole`, nothing is folded."""
    found = answer.rehearsal
    nodes = found.scenario.nodes
    subject = f"{nodes[0]} is" if len(nodes) == 1 else f"{len(nodes):,} nodes are"
    title = f"If {subject} {'drained' if found.scenario.mode is Mode.DRAIN else 'lost'}{_within(answer.namespace)}"
    names = [Note(listed(nodes, len(nodes) if whole else 3), "quiet")] if len(nodes) > 1 else []
    verdict = PreviewSection(title, _dated(verdict_notes(found), answer.coverage))
    return section_lines([verdict, *detail_sections(found, whole=whole), PreviewSection("The nodes", names)])


def weak_points_page(answer: WeakPoints, *, whole: bool = False) -> list[Cell]:
    harmful = [each for each in answer.losses if any(each.harm)]
    shown = harmful if whole else harmful[:_GROUPS_SHOWN]
    notes = [note for each in shown for note in _loss_notes(each, answer.by)]
    if len(shown) < len(harmful):
        notes.append(Note(f"… and {len(harmful) - len(shown):,} more.", "quiet"))
    calm = [each.name for each in answer.losses if not any(each.harm)]
    if all(each.rehearsal.all_pods_known for each in answer.losses):
        calm_title = "Their pods move, and nothing is left without a replica"
    else:
        calm_title = "No harm was found among the pods that are known"
    names = [Note(listed(calm, len(calm) if whole else 6), "quiet")] if calm else []
    return section_lines(
        [
            PreviewSection(f"If each {_noun(answer)} is lost in turn{_within(answer.namespace)}", _summary(answer)),
            PreviewSection("The worst first", notes),
            PreviewSection(calm_title, names),
        ]
    )


def what_if_record(answer: WhatIf) -> dict[str, Any]:
    """The answer in JSON and YAML. These fields are public: assets/schemas/what-if.json describes them."""
    verdict = [each.text for each in _dated(verdict_notes(answer.rehearsal), answer.coverage)]
    dated = {"summary": verdict[0], "verdict": verdict, "coverage": coverage_record(answer.coverage)}
    return rehearsal_record(answer.rehearsal) | dated


def weak_points_record(answer: WeakPoints) -> dict[str, Any]:
    """The answer in JSON and YAML. These fields are public: assets/schemas/what-if-each.json describes them."""
    without_capacity = ("gaps", "pools")
    items = [
        {"name": each.name} | {k: v for k, v in rehearsal_record(each.rehearsal).items() if k not in without_capacity}
        for each in answer.losses
    ]
    summary = _summary(answer)[0].text
    return {"each": answer.by, "summary": summary, "items": items, "coverage": coverage_record(answer.coverage)}


def rehearsal_record(found: Rehearsal) -> dict[str, Any]:
    gap_of = {each.pod.key: gap for gap in found.gaps for each in gap.fates}
    services = [{"object": str(each.ref), "lasting": each.lasting} for each in found.services or ()]
    return {
        "mode": found.scenario.mode.value,
        "nodes": list(found.scenario.nodes),
        "summary": headline(found),
        "verdict": [each.text for each in verdict_notes(found)],
        "pods": [_pod_record(each, gap_of.get(each.pod.key)) for each in _trouble_first(found.fates)],
        "workloads": [_workload_record(each) for each in found.workloads],
        "services": None if found.services is None else services,
        "trappedVolumes": [
            {"claim": each.claim.key, "pv": each.pv, "pod": each.pod.key, "zone": each.zone or None}
            for each in found.trapped
        ],
        "lostData": [{"kind": each.kind.value, "pod": each.pod.key, "volume": each.volume} for each in found.lost_data],
        "budgets": _budget_records(found) if found.all_budgets_known else None,
        "deadlocksAt": found.deadlocks_at or None,
        "controlPlane": found.control_plane and _control_plane_record(found.control_plane),
        "zonesWithoutEvictions": found.zones_without_evictions,
        "gaps": [_gap_record(each) for each in found.gaps],
        "pools": [_pool_record(each) for each in found.pools],
    }


def _within(namespace: str) -> str:
    return f", for namespace {namespace}" if namespace else ""


def _noun(answer: WeakPoints) -> str:
    return answer.by if answer.by in ("node", "zone", "pool") else f"{answer.by} group"


def _summary(answer: WeakPoints) -> list[Note]:
    losses, noun = answer.losses, _noun(answer)
    rehearsals = [each.rehearsal for each in losses]
    failing = sum(each.is_single_point_of_failure for each in losses)
    stuck = sum(bool(each.stuck) for each in rehearsals)
    undecided = sum(bool(each.outcomes[PodOutcome.UNKNOWN]) or not each.all_pods_known for each in rehearsals)
    brief = sum(
        bool(each.effects[WorkloadEffect.INTERRUPTED] + each.effects[WorkloadEffect.MAJORITY_INTERRUPTED])
        for each in rehearsals
    )
    total = counted(len(losses), noun)
    if failing:
        points = agree(failing, "is a single point", "are single points")
        notes = [Note(f"{failing:,} of {total} {points} of failure.", "danger")]
    elif undecided:
        notes = [Note(f"No single point of failure was found among {total}.", "warning")]
    else:
        notes = [Note(f"None of {total} takes a workload down for good.", "warning" if stuck or brief else "good")]
    if stuck:
        notes.append(
            Note(f"For {counted(stuck, noun)}, the loss leaves some pods without a place, or waiting.", "danger")
        )
    if brief:
        notes.append(
            Note(f"For {counted(brief, noun)}, the loss takes a workload down until its pods have moved.", "warning")
        )
    if undecided:
        notes.append(Note(f"For {counted(undecided, noun)}, the outcome depends on what is not known.", "warning"))
    if answer.ungrouped:
        notes.append(Note(f"{counted(answer.ungrouped, 'node has', 'nodes have')} no {answer.by}.", "quiet"))
    return _dated(notes, answer.coverage)


def _dated(verdict: list[Note], coverage: Mapping[AnyKind, Coverage]) -> list[Note]:
    """A verdict from stale data says so first, and is never good news."""
    if caution := not_current(coverage):
        first, *rest = verdict
        return [Note(f"{caution} {first.text}", "warning" if first.level == "good" else first.level), *rest]
    return verdict


def _loss_notes(loss: GroupLoss, by: str) -> list[Note]:
    found = loss.rehearsal
    name = loss.name if by == "node" else f"{loss.name} ({counted(len(found.scenario.nodes), 'node')})"
    reasons = [Note(f"  {each.text}") for each in verdict_notes(found)[1 : 2 if by == "node" else None]]
    return [Note(f"{name}: {headline(found)}", level_of(found)), *reasons]


def _trouble_first(fates: Sequence[Fate]) -> list[Fate]:
    """Those that are stuck, undecided or end for good come first, so that a list that is cut keeps them."""
    return sorted(
        fates, key=lambda each: each.outcome in (PodOutcome.MOVES, PodOutcome.ENDS) and not each.ends_for_good
    )


def _pod_record(fate: Fate, gap: Gap | None) -> dict[str, Any]:
    outcome, miss = fate.outcome, fate.miss
    return {
        "namespace": fate.pod.metadata.namespace,
        "name": fate.pod.name,
        "node": fate.pod.spec.node_name,
        "outcome": outcome.value,
        "to": (fate.to or None) if outcome in (PodOutcome.MOVES, PodOutcome.HELD) and not fate.unknowns else None,
        "workload": str(fate.workload),
        "message": fate_reason(fate) or None,
        "ending": fate.ending and fate.ending.value,
        "hold": fate.hold and fate.hold.value,
        "cannotFit": miss and miss.proven,
        "fitsOnceNodesAreDeleted": miss and miss.until_deleted,
        "newNode": gap and _sort_record(gap),
        "evictedAfterSeconds": fate.evicted_after,
        "preemptedBy": fate.preempted_by or None,
    }


def _workload_record(impact: WorkloadImpact) -> dict[str, Any]:
    ref = impact.ref
    return {
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "wanted": impact.workload.wanted,
        "now": impact.workload.ready,
        "during": impact.during,
        "after": impact.after,
        "effect": impact.effect.value,
    }


def _budget_records(found: Rehearsal) -> list[dict[str, Any]]:
    return [
        {
            "budgets": [each.key for each in block.check.budgets],
            "deadlock": block.deadlock,
            "pods": [each.pod.key for each in block.fates],
            "message": budget_note(block).text,
        }
        for block in found.budgets
    ]


def _control_plane_record(plane: ControlPlane) -> dict[str, Any]:
    def members(of: Members) -> dict[str, int]:
        return {"total": of.total, "ready": of.ready, "left": of.left}

    return {"nodes": members(plane.nodes), "etcd": plane.etcd and members(plane.etcd), "stops": plane.stops}


def _sort_record(gap: Gap) -> dict[str, Any]:
    like = gap.like
    return {
        "pool": like.pool or None,
        "zone": like.zone or None,
        "instanceType": like.instance_type or None,
        "like": like.name,
        "inLostZone": gap.in_lost_zone,
    }


def _gap_record(gap: Gap) -> dict[str, Any]:
    return _sort_record(gap) | {"nodes": len(gap.nodes), "pods": len(gap.fates), "requests": gap.requests}


def _pool_record(room: PoolRoom) -> dict[str, Any]:
    return {
        "pool": room.pool or None,
        "nodesBefore": room.nodes_before,
        "nodesAfter": room.nodes_after,
        "allocatable": room.allocatable,
        "free": room.free,
    }
