"""The priority classes that every cluster has."""

from inspector.model.pod import Pod

CLUSTER_CRITICAL, NODE_CRITICAL = 2_000_000_000, 2_000_001_000
SYSTEM_PRIORITIES = {"system-cluster-critical": CLUSTER_CRITICAL, "system-node-critical": NODE_CRITICAL}


def is_critical(pod: Pod) -> bool:
    """Whether the pod has one of these priorities. A file may have kept only the class's name."""
    return pod.spec.priority >= CLUSTER_CRITICAL or pod.spec.priority_class_name in SYSTEM_PRIORITIES
