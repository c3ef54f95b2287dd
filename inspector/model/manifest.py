"""Static pod manifests, and the pods that they are held against."""

from typing import Any

from inspector.model.meta import KubeObject
from inspector.model.pod import PodMeta


class Manifest(KubeObject, frozen=True):
    """Named after its file, or its place in a URL's answer."""

    node: str = ""
    source: str = "file"  # or "http", as in the annotation kubernetes.io/config.source
    rank: int = 0  # of several that define one pod, the kubelet runs the highest
    pod: str = ""  # the pod's key, with the node's suffix
    spec: dict[str, Any] = {}
    error: str = ""  # why no kubelet would accept it

    def nodes(self) -> tuple[str, ...]:
        return (self.node,)


class PodDefinition(KubeObject, frozen=True):
    """A pod with its whole spec. Loaded only for one node, or for the control plane."""

    metadata: PodMeta
    spec: dict[str, Any] = {}

    def nodes(self) -> tuple[str, ...]:
        return (str(self.spec.get("nodeName") or ""),)
