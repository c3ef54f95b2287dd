"""The workload that a pod belongs to, as far as the pod itself tells."""

from inspector.model.meta import OwnerReference, key_of
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


def workload_of(pod: Pod) -> ObjectRef:
    """The pod's controller, or the Deployment behind its ReplicaSet. A pod without a controller stands for itself."""
    owner, namespace = pod.metadata.controller, pod.metadata.namespace
    if owner is None:
        return ObjectRef("pod", pod.key)
    stem, _, suffix = owner.name.rpartition("-")
    if owner.kind == "ReplicaSet" and stem and pod.metadata.labels.get("pod-template-hash") == suffix:
        return ObjectRef("deployment", key_of(namespace, stem))
    return ObjectRef(owner.kind.lower(), key_of(namespace, owner.name))


def has_custom_controller(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return owner is not None and is_custom_resource(owner)


def is_custom_resource(owner: OwnerReference) -> bool:
    """Built-in API groups have no dot, or end in `.k8s.io`."""
    group = owner.api_version.rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def rollout_between(one: Pod, other: Pod) -> str:
    """The name of the Deployment of which the two pods are different revisions, or nothing."""
    first, second = one.metadata.controller, other.metadata.controller
    if not (first and second and first.kind == second.kind == "ReplicaSet") or first.name == second.name:
        return ""
    stem = first.name.rpartition("-")[0]
    alike = one.metadata.namespace == other.metadata.namespace and stem == second.name.rpartition("-")[0]
    return stem if alike else ""
