"""Whether an autoscaler has said that it is bringing a node for a pod."""

from collections.abc import Sequence

from inspector.analysis.pods.warnings import is_about
from inspector.model.event import Event
from inspector.model.kinds import NOMINATIONS, SCALE_UPS
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

AUTOSCALER_KINDS = (SCALE_UPS, NOMINATIONS)
# The cluster autoscaler and Karpenter both give a node this long to come.
_NODE_COMES_SECONDS = 900
# A promise that has been repeated for this long is not being kept.
_PATIENCE_SECONDS = 3600


def node_expected_until(store: Store, pods: Sequence[Pod]) -> float | None:
    """The time up to which a node that was promised for one of these pods may still come. None if none was."""
    known = [kind for kind in AUTOSCALER_KINDS if store.all(kind)]
    ends = (
        _expiry(event)
        for kind in known
        for pod in pods
        for event in store.events_about(kind, "Pod", pod.key)
        if is_about(event, pod)
    )
    return max(ends, default=None)


def _expiry(event: Event) -> float:
    first, last = epoch(event.first_seen) or 0.0, epoch(event.last_seen) or 0.0
    return min(last + _NODE_COMES_SECONDS, first + _PATIENCE_SECONDS)
