"""What the Node authorizer lets a node's credential read, because of the pods that are bound to the node."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from inspector.analysis.nodes.signs import minor_version
from inspector.analysis.volumes.claims import pvs_naming
from inspector.model.kinds import POD_REFERENCES
from inspector.model.meta import NO_NODE, key_of
from inspector.model.references import Named, PodReferences
from inspector.model.storage import PersistentVolume, SecretReference
from inspector.store.store import Store

SECRET, CONFIG_MAP, SERVICE_ACCOUNT = "Secret", "ConfigMap", "ServiceAccount"
CLAIM, VOLUME, RESOURCE_CLAIM = "PersistentVolumeClaim", "PersistentVolume", "ResourceClaim"
# What a kubelet does with each kind: verb, group, resource and subresource. The most sensitive comes first.
REQUESTS = {
    SECRET: ("get", "", "secrets", ""),
    SERVICE_ACCOUNT: ("create", "", "serviceaccounts", "token"),
    CONFIG_MAP: ("get", "", "configmaps", ""),
    CLAIM: ("get", "", "persistentvolumeclaims", ""),
    VOLUME: ("get", "", "persistentvolumes", ""),
    RESOURCE_CLAIM: ("get", "resource.k8s.io", "resourceclaims", ""),
}
REACHED_KINDS = tuple(REQUESTS)
PROXY = "proxy"
# From this minor version a kubelet honours nodes/pods, nodes/healthz and nodes/configz by default.
_FINE_GRAINED_FROM = 33


class KubeletPath(NamedTuple):
    """One path of the kubelet's API, with the right that it needs."""

    path: str
    subresource: str  # of nodes, for which the kubelet checks a client that connects to it directly
    falls_back: bool = False  # to nodes/proxy


KUBELET_PATHS = (
    KubeletPath("/stats/summary", "stats"),
    KubeletPath("/metrics", "metrics"),
    KubeletPath("/logs/", "log"),
    KubeletPath("/pods", "pods", falls_back=True),
    KubeletPath("/healthz", "healthz", falls_back=True),
    KubeletPath("/configz", "configz", falls_back=True),
    KubeletPath("/containerLogs", PROXY),
    KubeletPath("/exec", PROXY),
)


class AccessTarget(NamedTuple):
    """An object that a node's credential may be able to read."""

    kind: str
    namespace: str
    name: str


@dataclass(slots=True)
class Reach:
    """An object that a node can read, with the pods and the ways that give it the right."""

    node: str
    target: AccessTarget
    pods: set[str] = field(default_factory=set)
    ways: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Review:
    """The server's answers about one node's access. None stands where it gave none."""

    targets: dict[AccessTarget, bool | None]  # for the node's credential
    subresources: dict[str, bool | None]  # of the node, for the current user
    kubelet_version: str = ""

    def directly(self, path: KubeletPath) -> bool | None:
        """Whether the kubelet lets the current user read the path over a direct connection."""
        own, proxy = self.subresources[path.subresource], self.subresources[PROXY]
        if not path.falls_back:
            return own
        minor = minor_version(self.kubelet_version)
        if proxy or own is False or (minor is not None and minor < _FINE_GRAINED_FROM):
            return proxy
        return None if minor is None else own


def reach(store: Store, node: str) -> list[Reach]:
    """What the node's credential can reach. Finished pods count; mirror pods do not, as a node makes those itself."""
    if node == NO_NODE:
        return []
    found: dict[AccessTarget, Reach] = {}
    for pod in store.on_node(POD_REFERENCES, node):
        if pod.metadata.annotations.config_mirror is None:
            for target, way in _targets(store, pod):
                each = found.setdefault(target, Reach(node, target))
                each.pods.add(pod.key)
                each.ways.add(way)
    return list(found.values())


def _targets(store: Store, pod: PodReferences) -> Iterator[tuple[AccessTarget, str]]:
    namespace = pod.metadata.namespace
    for kind, named, way in _references(pod):
        if named is None or not named.name:
            continue
        yield AccessTarget(kind, namespace, named.name), way
        if kind != CLAIM:
            continue
        # The authorizer goes by the name in claimRef alone, so a released volume counts while a claim has that name.
        for pv in pvs_naming(store, key_of(namespace, named.name)):
            yield AccessTarget(VOLUME, "", pv.name), "claim"
            for secret, use in _secrets_of(pv):
                if secret is not None and secret.name:
                    yield AccessTarget(SECRET, secret.namespace or namespace, secret.name), use


def _references(pod: PodReferences) -> Iterator[tuple[str, Named | None, str]]:
    spec, status = pod.spec, pod.status
    yield SERVICE_ACCOUNT, Named(spec.service_account_name), "token"
    for secret in spec.image_pull_secrets:
        yield SECRET, secret, "image-pull"
    for container in pod.all_containers:
        for source in container.env_from:
            yield SECRET, source.secret_ref, "env"
            yield CONFIG_MAP, source.config_map_ref, "env"
        for value in filter(None, (each.value_from for each in container.env)):
            yield SECRET, value.secret_key_ref, "env"
            yield CONFIG_MAP, value.config_map_key_ref, "env"
    for volume in spec.volumes:
        yield CONFIG_MAP, volume.config_map, "volume"
        for name in volume.secret_names():
            yield SECRET, Named(name), "csi-publish" if volume.csi else "volume"
        for projection in (volume.projected and volume.projected.sources) or ():
            yield SECRET, projection.secret, "volume"
            yield CONFIG_MAP, projection.config_map, "volume"
        if volume.persistent_volume_claim:
            yield CLAIM, Named(volume.persistent_volume_claim.claim_name), "volume"
        elif volume.ephemeral:
            yield CLAIM, Named(f"{pod.name}-{volume.name}"), "volume"
    generated = {each.name: each.resource_claim_name for each in status.resource_claim_statuses}
    for claim in spec.resource_claims:
        yield RESOURCE_CLAIM, Named(claim.resource_claim_name or generated.get(claim.name, "")), "device"
    if extended := status.extended_resource_claim_status:
        yield RESOURCE_CLAIM, Named(extended.resource_claim_name), "device"


def _secrets_of(pv: PersistentVolume) -> Iterator[tuple[SecretReference | None, str]]:
    """The Secrets of a volume that a kubelet needs. A CSI controller's Secrets are not among them."""
    spec = pv.spec
    if csi := spec.csi:
        yield csi.node_stage_secret_ref, "csi-stage"
        yield csi.node_publish_secret_ref, "csi-publish"
        yield csi.node_expand_secret_ref, "csi-expand"
    if spec.azure_file:
        yield SecretReference(spec.azure_file.secret_namespace, spec.azure_file.secret_name), "volume"
    for source in (spec.cephfs, spec.cinder, spec.flex_volume, spec.iscsi, spec.rbd, spec.scale_io, spec.storageos):
        if source is not None:
            yield source.secret_ref, "volume"
