"""One node's Lease, with the heartbeats that we saw."""

from itertools import pairwise

from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, node_heartbeat
from inspector.model.kinds import LEASES
from inspector.model.node import node_lease_key
from inspector.model.units import age, clock_time, counted, duration, rfc3339
from inspector.store.heartbeats import Renewals
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone, spans, sparkline
from inspector.views.gaps import gaps
from inspector.views.leases import lease_cell, owner_cell, skew_cell
from inspector.views.pages.layout import aligned, heading, labelled

_LISTED = 8


def lease_page(context: ViewContext, node: str) -> list[Cell]:
    store = context.store
    heartbeat = node_heartbeat(store, node, context.now)
    lease = heartbeat.lease
    if lease is None:
        if heartbeat.state is LeaseState.UNKNOWN:
            return [Span(line, Tone.DIM) for line in gaps(store, [LEASES], context.now)]
        absent = "is not in this file" if store.coverage(LEASES).assumed else "does not exist"
        return [Span(f"The Lease {node_lease_key(node)} {absent}. A running kubelet creates it.", Tone.WARN)]
    renewals = store.heartbeats.renewals[lease.key]
    ready = store.nodes[node].condition("Ready") if node in store.nodes else None
    posted = ready and ready.last_heartbeat_time
    return [
        *labelled(
            [
                ("Renewed", [*spans(lease_cell(context, heartbeat)), Span(f" ago. {_basis(context, heartbeat)}")]),
                ("renewTime", rfc3339(lease.spec.renew_time) or "never"),
                ("Node's clock", skew_cell(heartbeat)),
                (
                    "Stepped back",
                    f"{age(renewals.stepped_back_at, context.now)} ago" if renewals.stepped_back_at else "",
                ),
                ("Lasts", f"{duration(4 * heartbeat.interval)}; a renewal is due every {duration(heartbeat.interval)}"),
                ("Holder", lease.spec.holder_identity),
                ("Owner", owner_cell(context, lease)),
                ("Status posted", f"{age(posted, context.now)} ago; every 5m is normal" if posted else ""),
            ]
        ),
        *heading("Heartbeats seen"),
        *_history(renewals, heartbeat, context.now),
    ]


def _basis(context: ViewContext, heartbeat: Heartbeat) -> str:
    if context.store.heartbeats.live_since is None:
        return "That was so when the watch broke."
    if heartbeat.slow_clock:
        return "The controller keeps the node Ready, so its clock is probably slow."
    if heartbeat.excused:
        return "The control plane stalled, so that says nothing of the node."
    if heartbeat.unconfirmed:
        return "The server has yet to confirm that."
    if heartbeat.skew is not None:
        return "Judged by the API server's clock."
    return "Judged by renewTime: until a renewal is seen, a slow clock looks like silence."


def _history(renewals: Renewals, heartbeat: Heartbeat, now: float) -> list[Cell]:
    arrivals = list(renewals.arrivals)
    if not arrivals:
        watched = f" in {duration(heartbeat.watched_still)} of watching" if heartbeat.watched_still >= 1 else ""
        return [Span(f"  None{watched}.", Tone.DIM)]
    intervals = [later - earlier for earlier, later in pairwise(arrivals)]
    chart = sparkline(intervals, 4 * heartbeat.interval)
    rows: list[list[Cell]] = [
        [
            clock_time(at),
            f"{age(at, now)} ago",
            Span(f"{gap:.1f}s", Tone.WARN if gap > 2 * heartbeat.interval else Tone.PLAIN) if gap else "",
        ]
        for at, gap in zip(arrivals, [0.0, *intervals], strict=True)
    ]
    return [
        [Span(f"  {counted(len(arrivals), 'renewal')}  "), Span(chart, Tone.ACCENT)],
        *aligned(rows[: -_LISTED - 1 : -1], titles=("ARRIVED", "", "INTERVAL")),
    ]
