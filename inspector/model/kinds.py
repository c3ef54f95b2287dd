"""The table of kinds: where each is served, what it decodes to, and when it is loaded."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from inspector.model.dra import ResourceClaim, ResourceSlice
from inspector.model.endpoints import EndpointSlice, Namespace
from inspector.model.event import Event
from inspector.model.kubelet import KubeletReport
from inspector.model.manifest import Manifest, PodDefinition
from inspector.model.meta import KubeObject
from inspector.model.node import Lease, Node, NodeImages
from inspector.model.pod import Pod
from inspector.model.references import AuthenticationConfig, PodReferences
from inspector.model.storage import (
    CSIDriver,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from inspector.model.usage import NodeMetrics, PodMetrics
from inspector.model.workload import DaemonSet, PodDisruptionBudget

T_co = TypeVar("T_co", bound=KubeObject, covariant=True)

# The API group of the objects that this program makes up itself.
OWN_GROUP = "kube-node-inspector.local"


@dataclass(frozen=True, eq=False)
class Kind(Generic[T_co]):
    name: str  # in JSON and files
    kind: str
    struct: type[T_co]
    _: KW_ONLY
    group: str = ""
    versions: tuple[str, ...] = ("v1",)  # the preferred one first
    namespaced: bool = False
    served_as: str = ""  # the resource, where it differs from the name
    part_of: "Kind[KubeObject] | None" = None  # the same objects, fewer of them or other fields
    only: tuple[str, str] | None = None  # a field and the value it must have
    only_label: tuple[str, str] | None = None  # a label and the value it must have
    only_namespace: str = ""
    by_node: bool = False  # can be asked for one node at a time
    watchable: bool = True
    called: str = ""  # in messages, where the name is not one that kubectl knows

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.called or self.name

    @property
    def resource(self) -> str:
        return self.served_as or (self.part_of.resource if self.part_of else self.name)

    def api_version(self, version: str = "") -> str:
        version = version or self.versions[0]
        return f"{self.group}/{version}" if self.group else version

    def path(self, version: str = "", namespace: str = "", name: str = "") -> str:
        root = "/apis" if self.group else "/api"
        namespace = namespace or self.only_namespace
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        tail = f"/{quote(name, safe='')}" if name else ""
        return f"{root}/{self.api_version(version)}{scope}/{self.resource}{tail}"

    def includes(self, whole: dict[str, Any]) -> bool:
        """Whether a whole object of this resource is one that the kind keeps."""
        if self.only_namespace and _at(whole, "metadata", "namespace") != self.only_namespace:
            return False
        if self.only_label and _at(whole, "metadata", "labels", self.only_label[0]) != self.only_label[1]:
            return False
        return self.only is None or _at(whole, *self.only[0].split(".")) == self.only[1]


def _at(value: object, *path: str) -> object:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


AnyKind = Kind[KubeObject]

_STORAGE = "storage.k8s.io"
_DRA = "resource.k8s.io"
_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
_METRICS = "metrics.k8s.io"

NODES = Kind("nodes", "Node", Node)
LEASES = Kind("leases", "Lease", Lease, group="coordination.k8s.io", namespaced=True)
PODS = Kind("pods", "Pod", Pod, namespaced=True, by_node=True)
PVS = Kind("persistentvolumes", "PersistentVolume", PersistentVolume)
PVCS = Kind("persistentvolumeclaims", "PersistentVolumeClaim", PersistentVolumeClaim, namespaced=True)
ATTACHMENTS = Kind("volumeattachments", "VolumeAttachment", VolumeAttachment, group=_STORAGE)
CSI_NODES = Kind("csinodes", "CSINode", CSINode, group=_STORAGE)
CSI_DRIVERS = Kind("csidrivers", "CSIDriver", CSIDriver, group=_STORAGE)

STORAGE_CLASSES = Kind("storageclasses", "StorageClass", StorageClass, group=_STORAGE)
EVENTS = Kind("events", "Event", Event, namespaced=True)
WARNINGS = Kind(
    "warnings", "Event", Event, namespaced=True, part_of=EVENTS, only=("type", "Warning"), called="warning events"
)
BUDGETS = Kind("poddisruptionbudgets", "PodDisruptionBudget", PodDisruptionBudget, group="policy", namespaced=True)
DAEMON_SETS = Kind("daemonsets", "DaemonSet", DaemonSet, group="apps", namespaced=True)
RESOURCE_SLICES = Kind("resourceslices", "ResourceSlice", ResourceSlice, group=_DRA, versions=_DRA_VERSIONS)
RESOURCE_CLAIMS = Kind(
    "resourceclaims", "ResourceClaim", ResourceClaim, group=_DRA, versions=_DRA_VERSIONS, namespaced=True
)
AUTHENTICATION = Kind(
    "authentication",
    "ConfigMap",
    AuthenticationConfig,
    namespaced=True,
    served_as="configmaps",
    only=("metadata.name", "extension-apiserver-authentication"),
    only_namespace="kube-system",
    called="cluster CAs",
)

ENDPOINT_SLICES = Kind("endpointslices", "EndpointSlice", EndpointSlice, group="discovery.k8s.io", namespaced=True)
NODE_EVENTS = Kind(
    "nodeevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("involvedObject.kind", "Node"),
    called="node events",
)
NAMESPACES = Kind("namespaces", "Namespace", Namespace)
NODE_IMAGES = Kind("nodeimages", "Node", NodeImages, part_of=NODES, called="node images")
POD_REFERENCES = Kind(
    "podreferences",
    "Pod",
    PodReferences,
    namespaced=True,
    part_of=PODS,
    by_node=True,
    called="pods (for access and images)",
)
POD_DEFINITIONS = Kind(
    "poddefinitions", "Pod", PodDefinition, namespaced=True, part_of=PODS, by_node=True, called="pods (for static pods)"
)
CONTROL_PLANE = Kind(
    "controlplanepods",
    "Pod",
    PodDefinition,
    namespaced=True,
    part_of=PODS,
    only_label=("tier", "control-plane"),
    only_namespace="kube-system",
    called="control-plane pods",
)
NODE_METRICS = Kind(
    "nodemetrics",
    "NodeMetrics",
    NodeMetrics,
    group=_METRICS,
    versions=("v1beta1",),
    served_as="nodes",
    watchable=False,
    called="node metrics",
)
POD_METRICS = Kind(
    "podmetrics",
    "PodMetrics",
    PodMetrics,
    group=_METRICS,
    versions=("v1beta1",),
    namespaced=True,
    served_as="pods",
    watchable=False,
    called="pod metrics",
)
KUBELET_REPORTS = Kind(
    "kubeletreports",
    "KubeletReport",
    KubeletReport,
    group=OWN_GROUP,
    by_node=True,
    watchable=False,
    called="kubelet reports",
)
# Read from --manifests, not from the cluster.
MANIFESTS = Kind("manifests", "StaticPodManifest", Manifest, group=OWN_GROUP, watchable=False)
# Never stored. They are touched like kinds, so that tables follow them in the same way.
FINDINGS = Kind("findings", "Finding", KubeObject, group=OWN_GROUP)
TIMELINE = Kind("timeline", "Timeline", KubeObject, group=OWN_GROUP)

# Loaded at the start, in this order.
CORE_KINDS: tuple[AnyKind, ...] = (NODES, LEASES, PODS, PVS, PVCS, ATTACHMENTS, CSI_NODES, CSI_DRIVERS)
# Small, and loaded once the core kinds are in.
FINDING_KINDS: tuple[AnyKind, ...] = (
    STORAGE_CLASSES,
    WARNINGS,
    BUDGETS,
    DAEMON_SETS,
    RESOURCE_SLICES,
    RESOURCE_CLAIMS,
    AUTHENTICATION,
)
ON_DEMAND_KINDS: tuple[AnyKind, ...] = (
    EVENTS,
    NODE_EVENTS,
    ENDPOINT_SLICES,
    NAMESPACES,
    NODE_IMAGES,
    POD_REFERENCES,
    POD_DEFINITIONS,
    CONTROL_PLANE,
    NODE_METRICS,
    POD_METRICS,
    KUBELET_REPORTS,
    MANIFESTS,
)
KINDS = CORE_KINDS + FINDING_KINDS + ON_DEMAND_KINDS
BY_NAME = {kind.name: kind for kind in KINDS}
_BY_GROUP_AND_KIND = {(kind.group, kind.kind): kind for kind in KINDS if kind.part_of is None}


def kind_for(api_version: str, kind: str) -> AnyKind | None:
    """The kind of a whole object. The group matters: Longhorn also has a kind called Node."""
    return _BY_GROUP_AND_KIND.get((api_version.rpartition("/")[0], kind))
