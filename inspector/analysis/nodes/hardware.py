"""What kind of machine a node is: how it is paid for, and its GPUs."""

from inspector.analysis.pods.allocation import allocatable
from inspector.model.node import Node
from inspector.model.quantity import amount

SPOT = "spot"
_CAPACITY_LABELS = (
    "karpenter.sh/capacity-type",
    "eks.amazonaws.com/capacityType",
    "kubernetes.azure.com/scalesetpriority",
    "kubernetes.azure.com/priority",
    "cloud.google.com/gke-provisioning",
    "node.kubernetes.io/lifecycle",
)
_SPOT_FLAGS = ("cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible")
_CAPACITY_TYPES = {
    **dict.fromkeys(("spot", "ec2spot", "preemptible"), SPOT),
    **dict.fromkeys(("on_demand", "ondemand", "normal", "regular", "standard"), "on-demand"),
}
_GPU_RESOURCES = ("/gpu", "/gpu.shared", "gpu.intel.com/i915", "gpu.intel.com/xe")


def capacity_type(labels: dict[str, str]) -> str:
    """How the node is paid for, such as spot, on-demand or reserved. Empty if no label says."""
    if any(labels.get(key) == "true" for key in _SPOT_FLAGS):
        return SPOT
    value = next((labels[key] for key in _CAPACITY_LABELS if key in labels), "").lower()
    return _CAPACITY_TYPES.get(value, value)


def gpu_resources(node: Node) -> list[str]:
    """The extended resources by which a device plugin offers the node's GPUs."""
    return [name for name in node.status.allocatable if name.endswith(_GPU_RESOURCES) and allocatable(node, name)]


def reserved(node: Node, resource: str) -> int | None:
    """What the kubelet keeps from pods, with its eviction threshold. Huge pages are taken from memory too."""
    capacity = node.status.capacity
    has, offers = amount(resource, capacity.get(resource)), amount(resource, node.status.allocatable.get(resource))
    if has is None or offers is None:
        return None
    if resource == "memory":
        has -= sum(amount(name, text) or 0 for name, text in capacity.items() if name.startswith("hugepages-"))
    return max(0, has - offers)
