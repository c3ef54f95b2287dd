"""What the objects themselves tell of the time before we watched."""

from collections.abc import Iterator

from inspector.analysis.diff.difference import Difference
from inspector.analysis.diff.nodes import condition_difference, follows_ready, taint_difference
from inspector.analysis.diff.pods import pod_deleting, pod_restarted
from inspector.analysis.diff.volumes import changed_volumes, volume_difference
from inspector.analysis.nodes.signs import is_well
from inspector.analysis.pods.status import deleted_at, summarize
from inspector.analysis.volumes.states import AT_REST, volumes_on
from inspector.model.kinds import PODS
from inspector.model.units import epoch
from inspector.store.store import Store

_PODS_PER_NODE = 5


def inferred_changes(store: Store, name: str) -> Iterator[tuple[float | None, Difference]]:
    """The changes on a node that its objects date, each with that time."""
    if node := store.nodes.get(name):
        for condition in node.status.conditions:
            if condition.type == "Ready" or not (is_well(condition) or follows_ready(node, condition)):
                yield epoch(condition.last_transition_time), condition_difference(node, None, condition)
        for taint in node.spec.taints:
            yield epoch(taint.time_added), taint_difference(node, taint, added=True)
    for _, volume in changed_volumes((), volumes_on(store, name)):
        if volume is not None and volume.state not in AT_REST:
            yield volume.since, volume_difference(store, None, volume)
    yield from sorted(_of_pods(store, name), key=lambda pair: -pair[0])[:_PODS_PER_NODE]


def _of_pods(store: Store, node: str) -> Iterator[tuple[float, Difference]]:
    for pod in store.on_node(PODS, node):
        summary = summarize(pod)
        if summary.restarts and summary.last_restart:
            yield summary.last_restart.timestamp(), pod_restarted(pod, summary.restarts - 1, summary.restarts)
        if (asked := deleted_at(pod)) and not pod.finished:
            yield asked, pod_deleting(pod)
