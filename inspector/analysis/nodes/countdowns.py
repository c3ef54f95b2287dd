"""When the controllers will act, with their default settings. They keep these timers in memory only."""

from collections.abc import Iterable

from inspector.analysis.nodes.signs import minor_version
from inspector.analysis.scheduling.taints import seconds_until_evicted
from inspector.model.node import Node
from inspector.model.pod import Pod

FORCED_DETACH_SECONDS = 360


def node_monitor_grace(server_version: str) -> int:
    """The seconds of silence after which a node is marked NotReady."""
    minor = minor_version(server_version)
    return 40 if minor is not None and minor < 32 else 50


def evictions(node: Node, pods: Iterable[Pod]) -> list[tuple[float | None, Pod]]:
    """The pods that the node's NoExecute taints will evict, and when; None if no taint says when it was added."""
    taints = [taint for taint in node.spec.taints if taint.effect == "NoExecute"]
    found = []
    for pod in pods if taints else ():
        if pod.deleting or pod.finished:
            continue
        waits = [(taint.time_added, seconds_until_evicted(pod.spec.tolerations, [taint])) for taint in taints]
        if any(wait is not None for _, wait in waits):
            # The timer starts when the controller first sees both the taint and the pod.
            born = pod.metadata.creation_timestamp
            due = [max(added, born or added).timestamp() + wait for added, wait in waits if added and wait is not None]
            found.append((min(due, default=None), pod))
    return found
