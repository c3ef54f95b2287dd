"""A node's static pods: manifests, the kubelet's own list and mirror pods, joined by the pod's name."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from inspector.analysis.kubelet.pod_sources import Disagreement, disagreements, mirror_pods, pod_source
from inspector.analysis.kubelet.spec_difference import spec_differences
from inspector.analysis.kubelet.usage import report_of
from inspector.analysis.nodes.signs import minor_version
from inspector.model.kinds import KUBELET_REPORTS, MANIFESTS, NODES, POD_DEFINITIONS, PODS
from inspector.model.kubelet import KubeletPod
from inspector.model.manifest import Manifest
from inspector.model.meta import split_key
from inspector.model.pod import Pod
from inspector.store.store import Store, per_node

STATIC_KINDS = (PODS, NODES, MANIFESTS, POD_DEFINITIONS, KUBELET_REPORTS)
_API_VOLUMES = ("secret", "configMap", "persistentVolumeClaim", "csi", "ephemeral", "glusterfs", "azureFile")
_API_FIELDS = ("serviceAccountName", "serviceAccount", "imagePullSecrets", "resourceClaims")
_REJECTS_REFERENCES_FROM = 34


class StaticState(StrEnum):
    """Whether a static pod runs as its manifest says."""

    INVALID = "invalid"
    SHADOWS = "shadows"  # it wins over another file that defines the same pod
    SHADOWED = "shadowed"
    MISSING = "missing"  # a manifest without a mirror pod
    NO_MIRROR = "no-mirror"  # the kubelet has it, and the API server does not
    DIFFERS = "differs"
    NO_MANIFEST = "no-manifest"
    NOT_RUNNING = "not-running"
    UNKNOWN = "unknown"
    RUNNING = "running"


@dataclass(frozen=True, slots=True)
class StaticPod:
    """A static pod, as its manifest, its kubelet and its mirror pod show it."""

    node: str
    key: str  # the pod's; empty for a manifest that cannot be read
    state: StaticState
    reason: str
    manifest: Manifest | None
    mirror: Pod | None
    own: KubeletPod | None
    rivals: tuple[str, ...] = ()  # the other files that define this pod, the winning one first

    @property
    def source(self) -> str:
        if self.mirror:
            return pod_source(self.mirror)
        if self.own:
            return self.own.metadata.annotations.config_source
        return self.manifest.source if self.manifest else ""

    @property
    def hash(self) -> str:
        if self.state is StaticState.SHADOWED:
            return ""
        if self.own:
            return self.own.metadata.annotations.config_hash or self.own.metadata.uid
        return (self.mirror and self.mirror.metadata.annotations.config_mirror) or ""


@per_node(*STATIC_KINDS)
def static_pods(store: Store, node: str) -> list[StaticPod]:
    return list(_Joining(store, node).rows()) if node else []


class _Joining:
    def __init__(self, store: Store, node: str) -> None:
        self.store, self.node = store, node
        self.mirrors = mirror_pods(store, node)
        report = report_of(store, node)
        self.own = {pod.key: pod for pod in (report and report.pods) or () if pod.is_static}
        self.disputes = disagreements(store, node) or {}
        self.manifests = sorted(store.on_node(MANIFESTS, node), key=lambda each: -each.rank)

    def rows(self) -> Iterator[StaticPod]:
        valid: dict[str, list[Manifest]] = {}
        for manifest in self.manifests:
            if error := manifest.error or self._refusal(manifest):
                yield StaticPod(self.node, manifest.pod, StaticState.INVALID, error, manifest, None, None)
            else:
                valid.setdefault(manifest.pod, []).append(manifest)
        for key in sorted({*valid, *self.mirrors, *self.own}):
            mirror, own, files = self.mirrors.get(key), self.own.get(key), valid.get(key, [])
            winner, losers = files[0] if files else None, tuple(each.name for each in files[1:])
            state, reason = self._judge(key, winner, mirror)
            if losers:
                wins = f"wins over {', '.join(losers)}"
                state, reason = StaticState.SHADOWS, f"{wins}; {reason}" if reason else wins
            yield StaticPod(self.node, key, state, reason, winner, mirror, own, losers)
            for loser in files[1:]:
                rivals = tuple(each.name for each in files if each is not loser)
                reason = f"ignored: {rivals[0]} defines the same pod"
                yield StaticPod(self.node, key, StaticState.SHADOWED, reason, loser, mirror, own, rivals)

    def _judge(self, key: str, manifest: Manifest | None, mirror: Pod | None) -> tuple[StaticState, str]:
        if mirror is None:
            coverage = self.store.coverage(PODS)
            if not (coverage.covers_node(self.node) or coverage.covers_namespace(split_key(key)[0])):
                return StaticState.UNKNOWN, ""
            if key in self.own:
                return StaticState.NO_MIRROR, "the kubelet has it, but the API server has no mirror pod"
            absent = "in this file" if coverage.assumed else "in the API server"
            return StaticState.MISSING, f"no mirror pod {absent}"
        if manifest and (paths := self._differences(manifest, mirror)):
            return StaticState.DIFFERS, f"the mirror pod differs in {', '.join(paths)}"
        if dispute := self.disputes.get(key):
            return StaticState.DIFFERS if dispute is Disagreement.OLD_MIRROR else StaticState.NOT_RUNNING, dispute
        if manifest is None and self._expects_manifest(mirror):
            return StaticState.NO_MANIFEST, "no valid manifest here defines it"
        statuses = mirror.status.container_statuses
        if mirror.status.phase != "Running" or any(each.state.running is None for each in statuses):
            return StaticState.NOT_RUNNING, ""
        return StaticState.RUNNING, ""

    def _expects_manifest(self, mirror: Pod) -> bool:
        """A kubelet may have both a folder and a URL, and only one was given."""
        same_source = all(pod_source(mirror) in (each.source, "static") for each in self.manifests)
        return self.store.coverage(MANIFESTS).covers_node(self.node) and same_source

    def _differences(self, manifest: Manifest, mirror: Pod) -> list[str]:
        whole = self.store.all(POD_DEFINITIONS).get(mirror.key)
        if whole is not None and whole.metadata.uid == mirror.metadata.uid:
            return spec_differences(manifest.spec, whole.spec)
        ours = [{"name": each.get("name"), "image": each.get("image")} for each in _items(manifest.spec, "containers")]
        theirs = [{"name": each.name, "image": each.image} for each in mirror.spec.containers]
        return spec_differences({"containers": ours}, {"containers": theirs})

    def _refusal(self, manifest: Manifest) -> str:
        node = self.store.nodes.get(self.node)
        minor = minor_version(node.status.node_info.kubelet_version) if node else None
        if minor is None or minor < _REJECTS_REFERENCES_FROM:
            return ""
        reference = next(_api_references(manifest.spec), "")
        return f"a static pod may not refer to API objects, as {reference} does" if reference else ""


def _api_references(spec: dict[str, Any]) -> Iterator[str]:
    yield from (name for name in _API_FIELDS if spec.get(name))
    for volume in _items(spec, "volumes"):
        projected = _items(volume.get("projected"), "sources")
        if any(name in volume for name in _API_VOLUMES) or any("downwardAPI" not in each for each in projected):
            yield f"volume {volume.get('name')}"
    for container in _items(spec, "initContainers") + _items(spec, "containers"):
        sources = (each.get("valueFrom") for each in _items(container, "env"))
        if container.get("envFrom") or any(
            isinstance(source, dict) and source.keys() & {"secretKeyRef", "configMapKeyRef"} for source in sources
        ):
            yield f"the environment of {container.get('name')}"


def _items(parent: Any, name: str) -> list[dict[str, Any]]:
    found = parent.get(name) if isinstance(parent, dict) else None
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
