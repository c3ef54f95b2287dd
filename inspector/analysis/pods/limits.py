"""The memory limits of a pod's containers."""

from inspector.model.pod import Pod
from inspector.model.quantity import amount

# Docker refuses less, and runc needs about as much to start a container.
_LEAST_MEMORY = 6 * 2**20


def memory_limit(pod: Pod, container: str) -> int | None:
    """The lower of the container's own limit and its pod's, in bytes."""
    own = [each.resources for each in pod.spec.containers + pod.spec.init_containers if each.name == container]
    limits = (amount("memory", (each.limits or {}).get("memory")) for each in (*own, pod.spec.resources) if each)
    return min(filter(None, limits), default=None)


def unusable_memory_limit(pod: Pod) -> str:
    """A memory limit under which nothing can start, as it is written. Empty if the pod has none."""
    resources = (*(each.resources for each in pod.spec.containers + pod.spec.init_containers), pod.spec.resources)
    texts = ((each.limits or {}).get("memory") for each in resources if each)
    return next((str(text) for text in texts if 0 < (amount("memory", text) or 0) < _LEAST_MEMORY), "")
