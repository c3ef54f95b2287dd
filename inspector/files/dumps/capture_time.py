"""When a dump that does not say so was made: the newest time at which something in it happened, by a sound clock."""

import time
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_high

from inspector.files.dumps.dump import Dump
from inspector.files.dumps.evidence import FileEvidence
from inspector.model.event import Event
from inspector.model.kinds import LEASES, NODES
from inspector.model.meta import KubeObject, Time
from inspector.model.node import NODE_LEASE_NAMESPACE, Lease, Node, node_lease_key
from inspector.model.pod import Pod
from inspector.model.storage import VolumeAttachment

# Kubelets renew every 10 s, so the renewals of sound clocks lie this close together.
_AGREEMENT_SECONDS = 15.0
# A node that was silent for longer would have been marked as unreachable.
_NODE_GRACE_SECONDS = 60.0
_DAY = 86400.0
_CONTROL_PLANE_LEASES = ("kube-system/kube-controller-manager", "kube-system/kube-scheduler")
_API_SERVER_LABEL = "apiserver.kubernetes.io/identity"


def capture_time(dump: Dump) -> float | None:
    """None if nothing in the dump has a time."""
    return _newest_by_sound_clocks(dump, [found for held in dump.held.values() for found in held.objects.values()])


def lease_time(dump: Dump, files: Sequence[FileEvidence]) -> float | None:
    """When the nodes' Leases were listed, if that was apart from the rest, as in a bundle."""
    listings = [each for file in files for each in file.listings if NODE_LEASE_NAMESPACE in each.namespaces(LEASES)]
    objects = [found for listing in listings for found in listing]
    if len(objects) == sum(len(held.objects) for held in dump.held.values()):
        return None  # they were listed with everything else
    ready = {node.name for node in dump.objects(NODES) if node.ready}
    if not any(isinstance(found, Lease) and found.name in ready for found in objects):
        return None  # none of them need be fresh, so they do not date their file
    return _newest_by_sound_clocks(dump, objects)


def newest_time(objects: Iterable[KubeObject]) -> float:
    """The newest time in these objects, by whatever clock; 0 if they have none."""
    return max((moment for found in objects for moment in _seconds(_times(found))), default=0.0)


def _newest_by_sound_clocks(dump: Dump, objects: Sequence[KubeObject]) -> float | None:
    renewed = {
        found.key: (found, found.spec.renew_time.timestamp())
        for found in objects
        if isinstance(found, Lease) and found.spec.renew_time
    }
    ready = [node.name for node in dump.objects(NODES) if node.ready]
    by_node = {name: renewed[node_lease_key(name)][1] for name in ready if node_lease_key(name) in renewed}
    control_plane = [(lease, at) for lease, at in renewed.values() if _is_control_plane(lease)]
    votes = [*by_node.values(), *(at for _, at in control_plane)]
    # One object that is dated far in the future must not age all the others.
    latest = max(time.time(), median_high(votes or [0.0])) + _DAY
    if len(votes) < 2:
        return _newest((moment for found in objects for moment in _seconds(_times(found))), latest)

    agreed = median_high(votes)
    by_server = [moment for found in objects for moment in _seconds(_server_times(found))]
    for lease, at in control_plane:
        host = lease.spec.holder_identity.partition("_")[0]
        if by_node.get(host, agreed) <= agreed + _NODE_GRACE_SECONDS:
            by_server.append(at)
    agreed = max(agreed, _newest(by_server, latest) or agreed)
    if any(at > agreed + _AGREEMENT_SECONDS for _, at in renewed.values()):
        # Some clock is fast, and any pod on its node may have written a time.
        latest = agreed + _AGREEMENT_SECONDS
    return _newest((moment for found in objects for moment in _seconds(_times(found))), latest)


def _newest(moments: Iterable[float], latest: float) -> float | None:
    return max((moment for moment in moments if moment <= latest), default=None)


def _is_control_plane(lease: Lease) -> bool:
    return lease.key in _CONTROL_PLANE_LEASES or _API_SERVER_LABEL in lease.metadata.labels


def _seconds(times: Iterable[Time]) -> Iterator[float]:
    return (each.timestamp() for each in times if each)


def _server_times(found: KubeObject) -> Iterator[Time]:
    """The times that the control plane wrote."""
    yield found.metadata.creation_timestamp
    if isinstance(found, Node) and found.unreachable:
        yield from (each.last_transition_time for each in found.status.conditions if each.type == "Ready")


def _times(found: KubeObject) -> Iterator[Time]:
    """The times at which something happened to an object. deletionTimestamp is none, as it is a deadline."""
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
