"""The attributes by which nodes can differ."""

from enum import IntEnum, auto
from ipaddress import ip_network
from typing import NamedTuple

from inspector.analysis.nodes.status import internal_ip
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.model.kinds import NODES, PODS
from inspector.model.node import INSTANCE_TYPE_LABELS, POOL_LABELS, ZONE_LABELS
from inspector.store.store import Store, per_node

_TOLD_OTHERWISE = frozenset(("kubernetes.io/hostname", *ZONE_LABELS, *POOL_LABELS, *INSTANCE_TYPE_LABELS))


class Attribute(IntEnum):
    """What a trait is about. Of traits that separate nodes equally well, the first is the likelier cause."""

    ARCHITECTURE = auto()
    KERNEL = auto()
    OS_IMAGE = auto()
    RUNTIME = auto()
    KUBELET = auto()
    DAEMON_SET = auto()
    ZONE = auto()
    POOL = auto()
    INSTANCE_TYPE = auto()
    SUBNET = auto()
    LABEL = auto()
    CREATED_SINCE = auto()
    CREATED_BY = auto()


class Trait(NamedTuple):
    """One attribute of a node, with its value."""

    attribute: Attribute
    name: str  # the label's key, or the DaemonSet's
    value: str


@per_node(NODES, PODS)
def traits_of(store: Store, name: str) -> tuple[Trait, ...]:
    """A node's versions, place, labels and DaemonSet revisions. Its age is no trait until it is compared."""
    node = store.nodes[name]
    info = node.status.node_info
    values = {
        Attribute.ARCHITECTURE: info.architecture,
        Attribute.KERNEL: info.kernel_version,
        Attribute.OS_IMAGE: info.os_image,
        Attribute.RUNTIME: info.container_runtime_version,
        Attribute.KUBELET: info.kubelet_version,
        Attribute.ZONE: node.zone,
        Attribute.POOL: node.pool,
        Attribute.INSTANCE_TYPE: node.instance_type,
    }
    traits = {Trait(attribute, "", value) for attribute, value in values.items() if value}
    traits.update(_subnets(internal_ip(node)))
    labels = node.metadata.labels.items()
    traits.update(Trait(Attribute.LABEL, key, value) for key, value in labels if key not in _TOLD_OTHERWISE)
    for pod in store.on_node(PODS, name):
        # A rollout deletes the old pod of a dead node in vain. That it stays behind follows from the fault.
        revision = pod.metadata.labels.get("controller-revision-hash")
        if revision and not pod.deleting and (daemon_set := daemon_set_of(pod)):
            traits.add(Trait(Attribute.DAEMON_SET, daemon_set, revision))
    return tuple(sorted(traits))


def _subnets(address: str) -> list[Trait]:
    """The API does not tell a node's netmask, so the usual ones are tried."""
    try:
        lengths = (64,) if ":" in address else (24, 20, 16)
        return [Trait(Attribute.SUBNET, f"/{each}", str(ip_network((address, each), strict=False))) for each in lengths]
    except ValueError:
        return []
