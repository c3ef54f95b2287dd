"""Leases: nodes' heartbeats, leader elections and API server identities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, lease_heartbeat, lease_purpose, owner_is_current
from inspector.audit.finding import Finding
from inspector.model.kinds import LEASES, NODES, AnyKind
from inspector.model.node import Lease
from inspector.model.refs import ObjectRef
from inspector.model.units import age, duration, epoch, rfc3339
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, missing, natural

_SIGNS = {LeaseState.FRESH: ("●", Tone.GOOD), LeaseState.LATE: ("!", Tone.WARN), LeaseState.SILENT: ("✗", Tone.BAD)}


def lease_cell(context: ViewContext, heartbeat: Heartbeat) -> Cell:
    if heartbeat.state is LeaseState.UNKNOWN:
        if heartbeat.lease is None:
            return missing(context.store, LEASES)
        return Span(f"? {duration(heartbeat.age)}", Tone.DIM)
    if heartbeat.state not in _SIGNS:
        return Span("none", Tone.WARN) if heartbeat.state is LeaseState.MISSING else Span("released", Tone.DIM)
    if context.store.heartbeats.live_since is None:
        return Span(f"? {duration(heartbeat.age)}", Tone.DIM)  # as of when our watch went down
    sign, tone = _SIGNS[heartbeat.state]
    return [Span(sign, tone), Span(f" {duration(heartbeat.age):>3}", Tone.PLAIN if tone is Tone.GOOD else tone)]


def lease_rank(heartbeat: Heartbeat) -> float | None:
    """A sort key that puts the longest silent first. Fresh Leases tie, so that renewals do not shuffle the rows."""
    return math.inf if heartbeat.state is LeaseState.FRESH else heartbeat.last


def skew_cell(heartbeat: Heartbeat) -> Cell:
    if heartbeat.skew is None:
        return UNKNOWN
    if off := heartbeat.seconds_off:
        return Span(f"{duration(off)} {'ahead' if heartbeat.skew > 0 else 'behind'}", Tone.WARN)
    return Span("in step", Tone.DIM)


def owner_cell(context: ViewContext, lease: Lease) -> Cell:
    owner = next(iter(lease.metadata.owner_references), None)
    if owner is None:
        return NONE
    if lease_purpose(lease) == "node" and owner_is_current(context.store, lease) is False:
        return Span("an earlier Node of this name", Tone.WARN)
    return f"{owner.kind}/{owner.name}"


@dataclass(slots=True)
class LeaseRow:
    """One Lease in the table."""

    lease: Lease  # as it was when the row was made: renewals alone do not remake rows
    state: LeaseState

    def heartbeat(self, context: ViewContext) -> Heartbeat:
        return lease_heartbeat(context.store, self.lease.key, context.now)


def _lasts(row: LeaseRow, _: ViewContext) -> Cell:
    seconds = row.lease.spec.lease_duration_seconds
    return NONE if seconds is None else duration(seconds)


class Leases(View[LeaseRow]):
    """The table of Leases."""

    name = "leases"
    rows_are_subjects = True
    kinds = (LEASES, NODES)
    columns = (
        Column("NAMESPACE", lambda row, _: row.lease.metadata.namespace, priority=3, width=24),
        Column("NAME", lambda row, _: row.lease.name, priority=0),
        Column("FOR", lambda row, _: lease_purpose(row.lease), priority=6, fields=("purpose",)),
        Column(
            "RENEWED",
            lambda row, context: lease_cell(context, row.heartbeat(context)),
            sort=lambda row, context: lease_rank(row.heartbeat(context)),
            priority=0,
            fields=("renewAgeSeconds", "heartbeat"),
        ),
        Column(
            "LASTS",
            _lasts,
            sort=lambda row, _: row.lease.spec.lease_duration_seconds,
            priority=5,
            fields=("durationSeconds",),
        ),
        Column(
            "CLOCK",
            lambda row, context: skew_cell(row.heartbeat(context)),
            sort=lambda row, context: row.heartbeat(context).seconds_off,
            descending=True,
            priority=4,
            fields=("clockSkewSeconds",),
        ),
        Column("HOLDER", lambda row, _: row.lease.spec.holder_identity or NONE, priority=1),
        Column(
            "OWNER", lambda row, context: owner_cell(context, row.lease), priority=7, fields=("owner", "ownerIsCurrent")
        ),
        Column(
            "AGE",
            lambda row, context: age(row.lease.metadata.creation_timestamp, context.now),
            sort=lambda row, _: epoch(row.lease.metadata.creation_timestamp),
            priority=8,
            fields=("created",),
        ),
    )
    fields = (
        "namespace",
        "name",
        "purpose",
        "holder",
        "renewTime",
        "renewAgeSeconds",
        "durationSeconds",
        "heartbeat",
        "clockSkewSeconds",
        "owner",
        "ownerIsCurrent",
        "created",
    )

    def rows(self, context: ViewContext, node: str) -> Sequence[LeaseRow]:
        leases = context.store.on_node(LEASES, node)
        return [LeaseRow(lease, lease_heartbeat(context.store, lease.key, context.now).state) for lease in leases]

    def key(self, row: LeaseRow) -> str:
        return row.lease.key

    def record(self, row: LeaseRow, context: ViewContext) -> dict[str, Any]:
        heartbeat = row.heartbeat(context)
        lease = heartbeat.lease or row.lease
        owner = next(iter(lease.metadata.owner_references), None)
        return {
            "namespace": lease.metadata.namespace,
            "name": lease.name,
            "purpose": lease_purpose(lease),
            "holder": lease.spec.holder_identity or None,
            "renewTime": rfc3339(lease.spec.renew_time),
            "renewAgeSeconds": None if heartbeat.age is None else round(heartbeat.age, 1),
            "durationSeconds": lease.spec.lease_duration_seconds,
            "heartbeat": str(heartbeat.state),
            "clockSkewSeconds": None if heartbeat.skew is None else round(heartbeat.skew, 1),
            "owner": owner and f"{owner.kind}/{owner.name}",
            "ownerIsCurrent": owner_is_current(context.store, lease) if lease_purpose(lease) == "node" else None,
            "created": rfc3339(lease.metadata.creation_timestamp),
        }

    def words(self, row: LeaseRow) -> str:
        return f"{row.lease.key} {lease_purpose(row.lease)} {row.lease.spec.holder_identity} {row.state}"

    def order(self, row: LeaseRow) -> Any:
        is_node = lease_purpose(row.lease) == "node"
        return not (is_node and self.faulty(row)), is_node, natural(row.lease.key)

    def faulty(self, row: LeaseRow) -> bool:
        return row.state in (LeaseState.LATE, LeaseState.SILENT)

    def namespace(self, row: LeaseRow) -> str:
        return row.lease.metadata.namespace

    def subject(self, row: LeaseRow) -> tuple[AnyKind, str]:
        return LEASES, row.lease.key

    def link(self, row: LeaseRow, context: ViewContext) -> Link | None:
        if lease_purpose(row.lease) == "node":
            return Link(row.lease.name, "lease")
        # A leader calls itself HOSTNAME_UUID, and the host is a node or a pod.
        host = row.lease.spec.holder_identity.partition("_")[0]
        if pod := context.store.pods.get(f"{row.lease.metadata.namespace}/{host}"):
            return Link(pod.spec.node_name, "pods", pod.key)
        return Link(host) if host in context.store.nodes else None

    def findings(self, row: LeaseRow, context: ViewContext) -> Sequence[Finding]:
        return context.auditor.about(row.lease.nodes()[0], ObjectRef("lease", row.lease.key))


VIEW = Leases()
