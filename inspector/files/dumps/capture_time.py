"""When a dump that does not say so was made: the newest time at which something in it happened."""

from collections.abc import Iterator
from datetime import datetime

from inspector.files.dumps.dump import Dump
from inspector.model.event import Event
from inspector.model.kinds import LEASES, NODES
from inspector.model.meta import NO_NODE, KubeObject, Time
from inspector.model.node import Lease, Node
from inspector.model.pod import Pod
from inspector.model.storage import VolumeAttachment

_AGREEMENT = 60.0
_WITNESSES = 2


def capture_time(dump: Dump) -> float | None:
    newest: dict[str, datetime] = {}  # by the node whose clock may have written it
    for held in dump.held.values():
        for found in held.objects.values():
            if latest := max(filter(None, _times(found)), default=None):
                node = found.source.host if isinstance(found, Event) else next(iter(found.nodes()), NO_NODE)
                newest[node] = max(latest, newest.get(node, latest))
    ranked = sorted(((time.timestamp(), node) for node, time in newest.items()), reverse=True)
    if len(ranked) > 1 and ranked[0][1] != NO_NODE and _runs_ahead(dump, ranked[0][0], ranked[1][0]):
        del ranked[0]
    return ranked[0][0] if ranked else None


def _runs_ahead(dump: Dump, first: float, second: float) -> bool:
    """One node with a fast clock must not make all the others look silent."""
    ready = {node.name for node in dump.objects(NODES) if node.ready}
    renewed = [lease.spec.renew_time for lease in dump.objects(LEASES) if lease.nodes()[0] in ready]
    agreeing = sum(1 for time in renewed if time and abs(time.timestamp() - second) <= _AGREEMENT)
    return first - second > _AGREEMENT and agreeing >= _WITNESSES and agreeing * 2 > len(ready)


def _times(found: KubeObject) -> Iterator[Time]:
    """Not deletionTimestamp, which is a deadline."""
    yield found.metadata.creation_timestamp
    match found:
        case Pod():
            yield found.status.start_time
            yield from (condition.last_transition_time for condition in found.status.conditions)
            for status in found.status.container_statuses:
                yield from (
                    state.terminated.finished_at for state in (status.state, status.last_state) if state.terminated
                )
        case Event():
            yield found.last_seen
        case Lease():
            yield found.spec.renew_time
        case Node():
            yield from (taint.time_added for taint in found.spec.taints)
            for condition in found.status.conditions:
                yield from (condition.last_heartbeat_time, condition.last_transition_time)
        case VolumeAttachment():
            yield from (error.time for error in (found.status.attach_error, found.status.detach_error) if error)
