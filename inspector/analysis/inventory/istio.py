"""What Istio's control plane derives for an endpoint from its pod and node."""

from dataclasses import dataclass

from inspector.model.kinds import NAMESPACES
from inspector.model.node import ZONE_LABELS
from inspector.model.pod import Pod
from inspector.store.store import Store

_SYSTEM_NAMESPACE = "istio-system"
_NETWORK = "topology.istio.io/network"
_TLS_MODE = "security.istio.io/tlsMode"
_POD_LOCALITY = ("topology.istio.io/locality", "istio-locality")
_NODE_LOCALITY = (
    ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"),
    ZONE_LABELS,
    ("topology.istio.io/subzone",),
)


@dataclass(frozen=True, slots=True)
class MeshEndpoint:
    """An endpoint as Istio sees it."""

    locality: str
    network: str
    tls_mode: str


def mesh_endpoint(store: Store, pod: Pod) -> MeshEndpoint | None:
    """The pod as Istio sees it. None if neither the cluster nor the pod shows a sign of Istio."""
    labels, system = pod.metadata.labels, store.all(NAMESPACES).get(_SYSTEM_NAMESPACE)
    if system is None and labels.keys().isdisjoint((_TLS_MODE, _NETWORK, *_POD_LOCALITY)):
        return None
    network = labels.get(_NETWORK) or (system.metadata.labels.get(_NETWORK, "") if system else "")
    return MeshEndpoint(_locality(store, pod), network, labels.get(_TLS_MODE, "disabled"))


def _locality(store: Store, pod: Pod) -> str:
    if own := _first(pod.metadata.labels, _POD_LOCALITY):
        return own if "/" in own else own.replace(".", "/")  # a label's value cannot hold a slash
    node = store.nodes.get(pod.spec.node_name)
    parts = [_first(node.metadata.labels, keys) for keys in _NODE_LOCALITY] if node else []
    return "/".join(parts) if any(parts) else ""


def _first(labels: dict[str, str], keys: tuple[str, ...]) -> str:
    return next(filter(None, map(labels.get, keys)), "")
