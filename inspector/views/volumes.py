"""One row for each volume on each node: desired state, VolumeAttachment and the node's two lists, side by side."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.slots import driver_slots
from inspector.analysis.volumes.states import (
    AT_REST,
    FAULTY,
    NodeVolume,
    VolumeState,
    elsewhere,
    held_and_wanted,
    volumes_on,
)
from inspector.audit.finding import Finding
from inspector.model.kinds import ATTACHMENTS, CSI_DRIVERS, CSI_NODES, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import split_key
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import age, rfc3339
from inspector.store.dirty import Output
from inspector.views import usage, volume_usage
from inspector.views.base import Column, Link, View, ViewContext, Want, object_name
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, marked, natural, plain, some, yes_no
from inspector.views.drivers import slots_cell


def attachment_state(facts: VolumeFacts) -> str | None:
    """What the VolumeAttachment itself says, in one word. None if there is none."""
    attachment = facts.attachment
    if attachment is None:
        return None
    if facts.detach_started:
        return "deleting"
    if attachment.status.attached:
        return "attached"
    return "error" if attachment.status.attach_error else "pending"


def _claim(row: NodeVolume, context: ViewContext) -> Cell:
    return marked(row.facts.name, max((each.severity for each in VIEW.findings(row, context)), default=None))


def _pod_name(pod: Pod) -> str:
    if pod.finished:
        return f"{pod.name} (Done)"
    return f"{pod.name} (Term)" if pod.deleting else pod.name


def _pods(row: NodeVolume, context: ViewContext) -> Cell:
    names = [_pod_name(pod) for pod in row.facts.pods]
    return some(names) or (NONE if context.store.coverage(PODS).covers_node(row.facts.node) else UNKNOWN)


def _attachment(row: NodeVolume, context: ViewContext) -> Cell:
    if state := attachment_state(row.facts):
        return Span(state, Tone.PLAIN if state == "attached" else Tone.WARN)
    return NONE if context.store.coverage(ATTACHMENTS).covers_node(row.facts.node) else UNKNOWN


def _state(row: NodeVolume, _: ViewContext) -> Cell:
    if row.state in FAULTY:
        return Span(row.state, Tone.BAD)
    if row.state is VolumeState.ATTACHED:
        return Span(row.state, Tone.GOOD)
    return Span(row.state, Tone.DIM if row.state in AT_REST or row.state is VolumeState.UNKNOWN else Tone.WARN)


def _for(row: NodeVolume, context: ViewContext) -> Cell:
    return NONE if row.since is None and row.state in AT_REST else age(row.since, context.now)


def _elsewhere(row: NodeVolume, context: ViewContext) -> Cell:
    backing = row.facts.backing
    if backing and backing.shared and row.state in AT_REST:
        return Span("shareable", Tone.DIM) if backing.volume else NONE
    held, wanted = held_and_wanted(context.store, row.facts)
    waiting = [node for node in wanted if node not in held]
    parts = [f"{verb} by {some(nodes)}" for verb, nodes in (("held", held), ("wanted", waiting)) if nodes]
    return Span(", ".join(parts), Tone.WARN) if parts else NONE


def _contention(row: NodeVolume, context: ViewContext) -> tuple[int, str]:
    """The sort key of ELSEWHERE."""
    # A shared volume's row is not made again when other nodes change, so their names cannot decide its place.
    if row.facts.backing and row.facts.backing.shared:
        return 1 if row.state in AT_REST else 2, ""
    cell = _elsewhere(row, context)
    return (0, "") if cell is NONE else (3, natural(plain(cell)))


def _flag(title: str, name: str, priority: int) -> Column[NodeVolume]:
    return Column(title, lambda row, _: yes_no(getattr(row.facts, name)), priority=priority)


class Volumes(View[NodeVolume]):
    """The table behind `get volumes` and the Volumes tab."""

    name = "volumes"
    kinds = (ATTACHMENTS, NODES, PODS, PVS, PVCS, CSI_NODES, CSI_DRIVERS)
    follows = (Output.FINDINGS,)
    sources = 3
    columns = (
        Column("NODE", lambda row, _: row.facts.node, priority=0, width=28, names_node=True),
        Column(
            "CLAIM",
            _claim,
            sort=lambda row, _: natural(row.facts.name),
            priority=0,
            width=32,
            fields=("claim", "pv", "volume"),
        ),
        Column("POD", _pods, priority=4, width=26, fields=("pods",)),
        _flag("DESIRED", "desired", 1),
        Column("ATTACHMENT", _attachment, priority=2, fields=("attachmentState", "attachment")),
        _flag("ATTACHED", "attached", 2),
        _flag("IN USE", "in_use", 2),
        Column("STATE", _state, sort=lambda row, _: str(row.state), priority=0),
        Column("FOR", _for, sort=lambda row, _: row.since, priority=2, fields=("since",)),
        *volume_usage.volume_columns(),
        Column(
            "ELSEWHERE",
            _elsewhere,
            sort=_contention,
            descending=True,
            priority=3,
            width=30,
            fields=("heldBy", "wantedBy", "shared"),
        ),
        Column("DRIVER", lambda row, _: row.facts.backing.type if row.facts.backing else UNKNOWN, wide=True),
        Column("PV", lambda row, _: row.facts.pv or NONE, wide=True),
        Column("HANDLE", lambda row, _: (row.facts.backing and row.facts.backing.handle) or NONE, wide=True),
        Column(
            "ERROR",
            lambda row, _: Span(row.error or row.facts.unbound, Tone.BAD),
            descending=True,
            priority=7,
            fields=("error", "unbound"),
        ),
    )
    fields = (
        "node",
        "volume",
        "pv",
        "claim",
        "pods",
        "driver",
        "desired",
        "attachment",
        "attached",
        "inUse",
        "state",
        "since",
        "error",
        "heldBy",
        "wantedBy",
        *volume_usage.VOLUME_FIELDS,
        "attachmentState",
        "handle",
        "shared",
        "unbound",
    )

    def usage_wants(self, node: str | None) -> list[Want]:
        return usage.usage_wants(None, node)

    def rows(self, context: ViewContext, node: str) -> Sequence[NodeVolume]:
        return volumes_on(context.store, node)

    def key(self, row: NodeVolume) -> str:
        return row.facts.id

    def record(self, row: NodeVolume, context: ViewContext) -> dict[str, Any]:
        facts = row.facts
        held, wanted = held_and_wanted(context.store, facts)
        return {
            "node": facts.node,
            "volume": facts.volume or None,
            "pv": facts.pv or None,
            "claim": facts.claim or None,
            "pods": [pod.key for pod in facts.pods],
            "driver": facts.backing and facts.backing.type,
            "desired": facts.desired,
            "attachment": facts.attachment and facts.attachment.name,
            "attached": facts.attached,
            "inUse": facts.in_use,
            "state": str(row.state),
            "since": rfc3339(row.since),
            "error": row.error or None,
            "heldBy": held,
            "wantedBy": wanted,
            **volume_usage.volume_record(row, context),
            "attachmentState": attachment_state(facts),
            "handle": (facts.backing and facts.backing.handle) or None,
            "shared": facts.backing and facts.backing.shared,
            "unbound": facts.unbound or None,
        }

    def words(self, row: NodeVolume) -> str:
        facts = row.facts
        names = (facts.node, facts.claim, facts.pv, facts.id, *(pod.name for pod in facts.pods))
        return " ".join((*names, row.state, row.error))

    def order(self, row: NodeVolume) -> Any:
        """Failures first, and among them the oldest, as it may be holding up the rest."""
        if row.state in FAULTY:
            return 0, row.since or 0.0
        if self.faulty(row):
            return 1, 0.0
        return (2 if row.state is VolumeState.ATTACHED else 3), 0.0

    def faulty(self, row: NodeVolume) -> bool:
        return row.state not in AT_REST and row.state is not VolumeState.UNKNOWN

    def namespace(self, row: NodeVolume) -> str:
        facts = row.facts
        return facts.pods[0].metadata.namespace if facts.pods else split_key(facts.claim)[0]

    def names(self, row: NodeVolume, context: ViewContext) -> list[str]:
        return [object_name(PVS, row.facts.pv)] if row.facts.pv else []

    def subject(self, row: NodeVolume) -> tuple[AnyKind, str]:
        facts = row.facts
        if facts.attachment:
            return ATTACHMENTS, facts.attachment.name
        if facts.pv and not facts.unbound:
            return PVS, facts.pv
        if facts.claim:
            return PVCS, facts.claim
        return (PODS, facts.pods[0].key) if facts.pods else (NODES, facts.node)

    def link(self, row: NodeVolume, context: ViewContext) -> Link | None:
        """To the node that holds the volume; from there, to the pod that keeps it there, or to who waits for it."""
        facts = row.facts
        others = elsewhere(context.store, facts)
        holder = next((other for other in others if other.holds), None)
        if holder and not facts.attached:
            return Link(holder.node, "volumes", holder.id)
        if facts.pods:
            return Link(facts.node, "pods", facts.pods[0].key)
        return Link(others[0].node, "volumes", others[0].id) if others else None

    def findings(self, row: NodeVolume, context: ViewContext) -> Sequence[Finding]:
        facts = row.facts
        return context.auditor.about(
            facts.node, ObjectRef("volume", facts.volume), ObjectRef("pv", facts.pv), ObjectRef("pvc", facts.claim)
        )

    def detail(self, row: NodeVolume, context: ViewContext) -> list[Cell]:
        facts = row.facts
        lines: list[Cell] = [Span(row.error or facts.unbound, Tone.BAD)] if row.error or facts.unbound else []
        backing = facts.backing
        names = (facts.pv, backing.type, backing.handle) if backing else (facts.pv,)
        return [*lines, *volume_usage.expansion_line(row, context), Span(" · ".join(filter(None, names)), Tone.DIM)]

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        return [
            [
                Span(f"{each.driver.name}  ", Tone.DIM),
                slots_cell(each, context),
                Span(f" slots · node ID {each.driver.node_id}", Tone.DIM),
            ]
            for each in driver_slots(context.store, node)
        ]


VIEW = Volumes()
