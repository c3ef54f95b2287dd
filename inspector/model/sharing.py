"""Lets pods share the parts that are equal, which takes a third or more off the memory of a big cluster.

The reader of a list does it, while the pods are fresh in the CPU's cache and before they pile up. The store does it
for all other pods.
"""

from sys import intern

from msgspec.structs import force_setattr

from inspector.model.placement import Affinity
from inspector.model.pod import Pod
from inspector.model.recent import Recent

_SPEC_PARTS = (
    "tolerations",
    "containers",
    "init_containers",
    "volumes",
    "node_selector",
    "affinity",
    "topology_spread_constraints",
)
_REMEMBERED = 6_000  # owners, or nodes


class Sharing:
    """Compares each pod with one other: its earlier version, or else a pod of the same owner, or else the last."""

    def __init__(self) -> None:
        self._last: Pod | None = None
        self._by_owner: Recent[str, Pod] = Recent(_REMEMBERED)
        self._affinity_by_node: Recent[str, Affinity] = Recent(_REMEMBERED)

    def share(self, pod: Pod, earlier_version: Pod | None = None) -> None:
        """Swaps parts for equal ones, so the pod stays frozen for all who look at it."""
        _intern_words(pod)
        _share_times(pod)
        owners = pod.metadata.owner_references
        other = earlier_version or self._last
        if owners and earlier_version is None:
            if sibling := self._by_owner.get(owners[0].uid):
                other = sibling
            else:
                self._by_owner.remember(owners[0].uid, pod)
        self._last = pod
        if other is not None:
            _share_parts(pod, other)
        if owners and owners[0].kind == "DaemonSet":
            self._share_pinning(pod)

    def _share_pinning(self, pod: Pod) -> None:
        """A DaemonSet pod's affinity names its node, so it equals that of other DaemonSets' pods there."""
        spec = pod.spec
        known = self._affinity_by_node.get(spec.node_name)
        if known is None:
            self._affinity_by_node.remember(spec.node_name, spec.affinity)
        elif known == spec.affinity:
            force_setattr(spec, "affinity", known)


def _intern_words(pod: Pod) -> None:
    meta, spec, status = pod.metadata, pod.spec, pod.status
    force_setattr(meta, "namespace", intern(meta.namespace))
    force_setattr(spec, "node_name", intern(spec.node_name))
    force_setattr(spec, "scheduler_name", intern(spec.scheduler_name))
    force_setattr(spec, "priority_class_name", intern(spec.priority_class_name))
    force_setattr(spec, "preemption_policy", intern(spec.preemption_policy))
    force_setattr(status, "phase", intern(status.phase))
    force_setattr(status, "qos_class", intern(status.qos_class))
    for condition in status.conditions:
        force_setattr(condition, "type", intern(condition.type))
        force_setattr(condition, "status", intern(condition.status))


def _share_times(pod: Pod) -> None:
    """Several of a pod's own times fall in the same second."""
    created = previous = pod.metadata.creation_timestamp
    if pod.status.start_time == created:
        force_setattr(pod.status, "start_time", created)
    for condition in pod.status.conditions:
        if condition.last_transition_time == created:
            force_setattr(condition, "last_transition_time", created)
        elif condition.last_transition_time == previous:
            force_setattr(condition, "last_transition_time", previous)
        previous = condition.last_transition_time


def _share_parts(pod: Pod, other: Pod) -> None:
    meta, spec, status = pod.metadata, pod.spec, pod.status
    for name in _SPEC_PARTS:
        mine = getattr(spec, name)
        if mine and mine == (theirs := getattr(other.spec, name)):
            force_setattr(spec, name, theirs)
    if status.container_statuses == other.status.container_statuses:
        force_setattr(status, "container_statuses", other.status.container_statuses)
    if meta.labels == other.metadata.labels:
        force_setattr(meta, "labels", other.metadata.labels)
    if meta.annotations == other.metadata.annotations:
        force_setattr(meta, "annotations", other.metadata.annotations)
    if meta.owner_references == other.metadata.owner_references:
        force_setattr(meta, "owner_references", other.metadata.owner_references)
