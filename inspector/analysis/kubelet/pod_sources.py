"""Where a node's pods come from, and the kubelet's list of them held against the API server's."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.kubelet.usage import report_of
from inspector.model.kinds import PODS
from inspector.model.kubelet import KubeletPod
from inspector.model.meta import NO_NODE
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

# The two lists are read at different moments, so a pod this young proves nothing.
_SETTLE_SECONDS = 10


class Disagreement(StrEnum):
    """A pod on which the API server and the kubelet differ."""

    NO_MIRROR = "runs without a mirror pod"
    OLD_MIRROR = "its mirror pod has another hash"
    ONLY_KUBELET = "only the kubelet has it"
    ONLY_API = "the kubelet does not have it"
    OTHER_UID = "the kubelet has another pod of this name"


@dataclass(frozen=True, slots=True)
class Nominations:
    waiting: list[Pod]  # nominated to this node, and not bound
    arrived: list[Pod]  # bound here, and nominated to another


def pod_source(pod: Pod) -> str:
    """api, file or http. Only a mirror pod tells the last two, and its annotation may have been left out."""
    return (pod.metadata.annotations.config_source or "static") if pod.is_mirror else "api"


def mirror_pods(store: Store, node: str) -> dict[str, Pod]:
    return {pod.key: pod for pod in store.on_node(PODS, node) if pod.is_mirror}


def nominations(store: Store, node: str) -> Nominations:
    return Nominations(
        [pod for pod in store.on_node(PODS, NO_NODE) if pod.status.nominated_node_name == node and not pod.finished],
        [pod for pod in store.on_node(PODS, node) if pod.status.nominated_node_name not in ("", node)],
    )


def disagreements(store: Store, node: str) -> dict[str, Disagreement] | None:
    """The pods on which the kubelet and the API server differ, by key. None unless both lists are known."""
    report = report_of(store, node)
    if report is None or report.pods is None or not store.coverage(PODS).covers_node(node):
        return None
    in_api = {pod.key: pod for pod in store.on_node(PODS, node)}
    settled = (epoch(report.asked_at) or 0) - _SETTLE_SECONDS
    young = {key for key, pod in in_api.items() if (epoch(pod.metadata.creation_timestamp) or 0) > settled}
    found = {}
    for own in report.pods:
        if own.key not in young and (verdict := _compare(own, in_api.get(own.key))):
            found[own.key] = verdict
    for key in in_api.keys() - young - {own.key for own in report.pods}:
        if not in_api[key].finished and not in_api[key].deleting:
            found[key] = Disagreement.ONLY_API
    return dict(sorted(found.items()))


def _compare(own: KubeletPod, pod: Pod | None) -> Disagreement | None:
    if not own.is_static:
        if pod is None:
            return Disagreement.ONLY_KUBELET
        return None if pod.metadata.uid == own.metadata.uid else Disagreement.OTHER_UID
    if pod is None or not pod.is_mirror:
        return Disagreement.NO_MIRROR
    own_hash = own.metadata.annotations.config_hash or own.metadata.uid
    return None if pod.metadata.annotations.config_mirror == own_hash else Disagreement.OLD_MIRROR
