"""A node's history: its events and conditions, joined with how its pods ended."""

import re
from collections.abc import Iterator
from dataclasses import replace

from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.history.pod_endings import container_endings, pod_ending, refusal_or_eviction
from inspector.analysis.inventory.events import subject_key
from inspector.analysis.nodes.signs import minor_version
from inspector.analysis.nodes.status import failed_at
from inspector.analysis.pods.warnings import is_about
from inspector.analysis.pressure.resource import BY_CONDITION, BY_KUBELET_NAME, Resource
from inspector.model.event import Event
from inspector.model.kinds import NODE_EVENTS, NODES, PODS, SANDBOX_CHANGES, WARNINGS
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

HISTORY_KINDS = (NODES, PODS, WARNINGS, NODE_EVENTS, SANDBOX_CHANGES)
_RECENT_SECONDS = 86400
# The kernel's kill, the kubelet's event and the container's end lie this close together.
_SAME_KILL_SECONDS = 30
# Conditions that change this close together were changed by one report.
_SAME_REPORT_SECONDS = 15
# By the reasons of the kubelet, the node controller, node-problem-detector, and the agents of the clouds.
_SORTS = {
    reason: sort
    for sort, reasons in {
        Sort.SHUTDOWN: "Shutdown SpotInterrupted SpotInterruption InstanceStopping InstanceTerminating "
        "PreemptScheduled TerminateScheduled RebootScheduled RedeployScheduled",
        Sort.OUT_OF_MEMORY: "SystemOOM",
        Sort.KERNEL_FAULT: "KernelOops KernelBug SoftLockup TaskHung UnregisterNetDevice Ext4Error IOError "
        "XfsHasShutdown FilesystemIsReadOnly MemoryReadError",
        Sort.PRESSURE: "EvictionThresholdMet NodeHasInsufficientMemory NodeHasDiskPressure NodeHasInsufficientPID",
        Sort.RUNTIME_FAULT: "ContainerGCFailed DockerHung",
        Sort.DISK_FILLING: "ImageGCFailed FreeDiskSpaceFailed",
        Sort.REBOOT: "Rebooted",
        Sort.RUNTIME_START: "ContainerdStart DockerStart",
        Sort.NOT_READY: "NodeNotReady",
        Sort.READY: "NodeReady",
    }.items()
    for reason in reasons.split()
}
_RESOURCES = {
    "SystemOOM": Resource.MEMORY,
    "NodeHasInsufficientMemory": Resource.MEMORY,
    "NodeHasDiskPressure": Resource.DISK,
    "NodeHasInsufficientPID": Resource.PIDS,
}
# Nearly every kubelet says the first as it starts. The second repeats the kubelet's own Starting.
_ROUTINE = ("InvalidDiskCapacity", "KubeletStart")
_FREES_TOO_LITTLE = re.compile("required amount of images|wanted to free|free disk space", re.IGNORECASE)


def node_history(store: Store, node: Node) -> list[Happening]:
    """All that the API still holds, the oldest first. The server keeps events for an hour by default."""
    name = node.name
    of_pods: list[Happening] = []
    for pod in store.on_node(PODS, name):
        status = pod.status
        if status.reason and (ending := pod_ending(store, pod)):
            of_pods.append(ending)
            continue
        for container in status.container_statuses + status.init_container_statuses:
            if container.restart_count or (container.state.terminated and container.state.terminated.exit_code):
                of_pods += container_endings(pod, container)
    events = {each.key: each for kind in (NODE_EVENTS, WARNINGS) for each in store.on_node(kind, name)}
    found = [*_from_events(store, node, list(events.values())), *_ended_pressures(node), *_lost_sandboxes(store, name)]
    if of_pods:
        found = _with_kills_attributed(node, found, of_pods)
    return sorted(found, key=lambda each: (each.at, each.object, each.sort, each.container, each.message))


def recent_history(store: Store, node: Node, now: float) -> list[Happening]:
    """The history of the last day. For a node that is down, that day ends at its failure."""
    start = min(now, failed_at(node) or now) - _RECENT_SECONDS
    return [each for each in node_history(store, node) if each.at >= start]


def _from_events(store: Store, node: Node, events: list[Event]) -> Iterator[Happening]:
    born = (epoch(node.metadata.creation_timestamp) or 0.0) - _SAME_REPORT_SECONDS
    for event in events:
        at = epoch(event.last_seen)
        if at is None or at < born:  # of an earlier machine of this name
            continue
        if event.involved_object.kind == "Node":
            if happening := _of_node(event, at):
                yield happening
        elif happening := refusal_or_eviction(ObjectRef("pod", subject_key(event)), event.reason, event.message, at):
            pod = store.pods.get(happening.object.key)
            if pod is None or pod.spec.node_name != node.name or pod.status.reason != event.reason:
                yield happening  # or else the pod's own status tells it


def _of_node(event: Event, at: float) -> Happening | None:
    reason, message = event.reason, event.message
    sort, resource = _SORTS.get(reason), _RESOURCES.get(reason)
    if reason == "Starting" and message.startswith("Starting kubelet"):
        sort = Sort.KUBELET_START
    elif reason == "EvictionThresholdMet":
        resource = BY_KUBELET_NAME.get(message.rpartition(" ")[2])
    elif reason == "OOMKilling" and "Out of memory" in message:  # at a limit, it is "Memory cgroup out of memory"
        sort, resource = Sort.OUT_OF_MEMORY, Resource.MEMORY
    elif reason == "ImageGCFailed" and not _FREES_TOO_LITTLE.search(message):
        sort = Sort.WARNING
    if sort is None and (event.type != "Warning" or reason in _ROUTINE):
        return None
    node, first_at = ObjectRef("node", event.involved_object.name), min(epoch(event.first_seen) or at, at)
    return Happening(sort or Sort.WARNING, at, first_at, node, reason, message, event.occurrences, resource)


def _lost_sandboxes(store: Store, node: str) -> Iterator[Happening]:
    """The kubelet says the same of a sandbox that it has never managed to set up, so the pod must have restarted."""
    for event in store.on_node(SANDBOX_CHANGES, node):
        pod, at = store.pods.get(subject_key(event)), epoch(event.last_seen)
        if pod is None or at is None or not is_about(event, pod):
            continue
        if restarts := max((each.restart_count for each in pod.status.container_statuses), default=0):
            first_at, count = min(epoch(event.first_seen) or at, at), min(event.occurrences, restarts)
            yield Happening(Sort.SANDBOX_LOST, at, first_at, ObjectRef("pod", pod.key), event.reason, count=count)


def _ended_pressures(node: Node) -> Iterator[Happening]:
    """The pressure condition that changed later than its like did. A start or an outage changes all at once."""
    dated = [
        (each.last_transition_time.timestamp(), each.type, each.status)
        for each in node.status.conditions
        if each.type in BY_CONDITION and each.last_transition_time
    ]
    for at, name, status in dated:
        if status == "False" and at - min(dated)[0] > _SAME_REPORT_SECONDS:
            yield Happening(Sort.PRESSURE_ENDED, at, at, ObjectRef("node", node.name), name, "", 1, BY_CONDITION[name])


def _with_kills_attributed(node: Node, of_node: list[Happening], of_pods: list[Happening]) -> list[Happening]:
    """OOMKilled reads the same at a container's limit and when the node ran out. The node's own event tells which."""
    kills = {_period(at) for each in of_node if each.sort is Sort.OUT_OF_MEMORY for at in (each.first_at, each.at)}
    at_limit = [each for each in of_pods if each.sort is Sort.OVER_LIMIT and each.container]
    if not kills or not at_limit:
        return of_node + of_pods
    if _calls_every_kill_a_system_oom(node):
        limited = {_period(each.at) for each in at_limit}
        return [each for each in of_node if not (each.reason == "SystemOOM" and _is_near(each, limited))] + of_pods
    starved = {each for each in at_limit if _is_near(each, kills)}
    return of_node + [replace(each, sort=Sort.STARVED) if each in starved else each for each in of_pods]


def _period(at: float) -> int:
    return int(at // _SAME_KILL_SECONDS)


def _is_near(happening: Happening, periods: set[int]) -> bool:
    own = _period(happening.at)
    return not periods.isdisjoint((own - 1, own, own + 1))


def _calls_every_kill_a_system_oom(node: Node) -> bool:
    """Kubelets before 1.21 cannot read from the log of Linux 5 and later whose limit was hit."""
    info = node.status.node_info
    return (minor_version(info.kubelet_version) or 21) < 21 and not info.kernel_version.startswith(("3.", "4."))
