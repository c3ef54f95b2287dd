"""The table of kinds: where each is served, what it decodes to, when it is loaded, and how it is redacted.

To add a kind, write its struct, describe it here, and put it in one of the three lists at the end. Sources, the store,
snapshots, recordings, the gate and `doctor` follow. `python -m tests.queries.rights_page` then updates the role.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from inspector.model import redaction
from inspector.model.certificate_request import CLIENT_SIGNER, SERVING_SIGNER, CertificateRequest
from inspector.model.cordon import CordonedNode
from inspector.model.dra import DeviceTaintRule, ResourceClaim, ResourceSlice
from inspector.model.endpoints import EndpointSlice, Namespace
from inspector.model.event import Event
from inspector.model.kubelet import KubeletReport
from inspector.model.managers import AutoscalerStatusMap, Machine, MachineHealthCheck, NodeClaim, NodePool
from inspector.model.manifest import Manifest, PodDefinition
from inspector.model.meta import KubeObject
from inspector.model.node import Lease, Node, NodeImages
from inspector.model.pod import Pod
from inspector.model.redaction import NOTHING_MORE, Redaction
from inspector.model.references import AuthenticationConfig, PodReferences
from inspector.model.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from inspector.model.usage import NodeMetrics, PodMetrics
from inspector.model.workload import BatchJob, DaemonSet, Deployment, PodDisruptionBudget, StatefulSet

T_co = TypeVar("T_co", bound=KubeObject, covariant=True)

# The API group of the objects that this program makes up itself.
OWN_GROUP = "kube-node-inspector.local"


class NodeLink(Enum):
    """How the objects of a kind relate to nodes."""

    # Each belongs to the nodes that its struct's `nodes()` names, or is reached from an object that does, as a claim is
    # from its pod. A snapshot of some nodes keeps only theirs.
    OWN_NODES = auto()
    # They belong to no node. A snapshot of some nodes keeps them all.
    SHARED = auto()
    # They are shared, and when one changes, whatever depends on the kind is worked out again for every node.
    EVERY_NODE = auto()


@dataclass(frozen=True, eq=False)
class Kind(Generic[T_co]):
    """One kind of object that we read, with all that the rest of the program needs to know of it."""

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
    optional: bool = False  # most clusters and files lack it, which needs no mention
    called: str = ""  # in messages, where the name is not one that kubectl knows
    without: str = ""  # what the user loses without the right to list it
    node_link: NodeLink = NodeLink.SHARED
    # With a rule, whole objects are saved, less what the rule hides. Without one, only the struct's fields are saved.
    redaction: Redaction | None = None
    trimmed: bool = False  # only the struct's fields are saved, although it has a rule

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.called or self.name

    @property
    def resource(self) -> str:
        return self.served_as or (self.part_of.resource if self.part_of else self.name)

    @property
    def only_name(self) -> str:
        """The name of the one object that the kind consists of, or empty. No other object of the resource is read."""
        return self.only[1] if self.only and self.only[0] == "metadata.name" else ""

    @property
    def is_add_on(self) -> bool:
        """Whether it is a custom resource, which most clusters do not serve."""
        return "." in self.group and not self.group.endswith(".k8s.io") and self.group != OWN_GROUP

    def api_version(self, version: str = "") -> str:
        version = version or self.versions[0]
        return f"{self.group}/{version}" if self.group else version

    def path(self, version: str = "", namespace: str = "", name: str = "") -> str:
        root = "/apis" if self.group else "/api"
        namespace = namespace or self.only_namespace
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        tail = f"/{quote(name, safe='')}" if name else ""
        return f"{root}/{self.api_version(version)}{scope}/{self.resource}{tail}"

    def includes(self, document: dict[str, Any]) -> bool:
        """Whether an object of this resource is one that the kind keeps."""
        if self.only_namespace and _at(document, "metadata", "namespace") != self.only_namespace:
            return False
        if self.only_label and _at(document, "metadata", "labels", self.only_label[0]) != self.only_label[1]:
            return False
        if self.only is None:
            return True
        value = _at(document, *self.only[0].split("."))
        return ("true" if value is True else value) == self.only[1]


def _at(value: object, *path: str) -> object:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


AnyKind = Kind[KubeObject]

_STORAGE = "storage.k8s.io"
_DRA = "resource.k8s.io"
_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
_METRICS = "metrics.k8s.io"
_METRICS_VERSIONS = ("v1beta1", "v1")  # every server so far has the beta

NODES = Kind(
    "nodes",
    "Node",
    Node,
    without="no nodes, and so almost nothing",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
LEASES = Kind(
    "leases",
    "Lease",
    Lease,
    group="coordination.k8s.io",
    namespaced=True,
    without="no heartbeats, and no fencing",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
PODS = Kind(
    "pods",
    "Pod",
    Pod,
    namespaced=True,
    by_node=True,
    without="no pods, requests or desired volumes, and no drain",
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.POD,
)
PVS = Kind(
    "persistentvolumes",
    "PersistentVolume",
    PersistentVolume,
    without="attachments cannot be traced to claims",
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.PERSISTENT_VOLUME,
)
PVCS = Kind(
    "persistentvolumeclaims",
    "PersistentVolumeClaim",
    PersistentVolumeClaim,
    namespaced=True,
    without="volumes cannot be traced to pods",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
ATTACHMENTS = Kind(
    "volumeattachments",
    "VolumeAttachment",
    VolumeAttachment,
    group=_STORAGE,
    without="no attach state or attach errors",
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.VOLUME_ATTACHMENT,
)
CSI_NODES = Kind(
    "csinodes",
    "CSINode",
    CSINode,
    group=_STORAGE,
    without="no attach limits or registered drivers",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
CSI_DRIVERS = Kind(
    "csidrivers",
    "CSIDriver",
    CSIDriver,
    group=_STORAGE,
    without="unknown whether a volume needs attaching",
    node_link=NodeLink.EVERY_NODE,
    redaction=NOTHING_MORE,
)

STORAGE_CLASSES = Kind(
    "storageclasses",
    "StorageClass",
    StorageClass,
    group=_STORAGE,
    without="unbound claims are not explained",
    node_link=NodeLink.EVERY_NODE,
    redaction=redaction.STORAGE_CLASS,
)
STORAGE_CAPACITIES = Kind(
    "csistoragecapacities",
    "CSIStorageCapacity",
    CSIStorageCapacity,
    group=_STORAGE,
    namespaced=True,
    optional=True,
    without="unknown whether a node has storage for a new volume",
    redaction=NOTHING_MORE,
)
EVENTS = Kind(
    "events",
    "Event",
    Event,
    namespaced=True,
    without="no events, or findings that rest on them",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
WARNINGS = Kind(
    "warnings", "Event", Event, namespaced=True, part_of=EVENTS, only=("type", "Warning"), called="warning events"
)
BUDGETS = Kind(
    "poddisruptionbudgets",
    "PodDisruptionBudget",
    PodDisruptionBudget,
    group="policy",
    namespaced=True,
    without="a drain plan cannot say which budget blocks it",
    redaction=NOTHING_MORE,
)
DAEMON_SETS = Kind(
    "daemonsets",
    "DaemonSet",
    DaemonSet,
    group="apps",
    namespaced=True,
    without="no findings or previews about DaemonSets",
    redaction=redaction.WORKLOAD,
)
DEPLOYMENTS = Kind(
    "deployments",
    "Deployment",
    Deployment,
    group="apps",
    namespaced=True,
    optional=True,
    without="unknown how many replicas a Deployment wants",
)
STATEFUL_SETS = Kind(
    "statefulsets",
    "StatefulSet",
    StatefulSet,
    group="apps",
    namespaced=True,
    optional=True,
    without="unknown how many replicas a StatefulSet wants, and whether it starts them in order",
)
JOBS = Kind(
    "jobs",
    "Job",
    BatchJob,
    group="batch",
    namespaced=True,
    optional=True,
    without="a rehearsal assumes that every Job replaces its pods",
)
RESOURCE_SLICES = Kind(
    "resourceslices",
    "ResourceSlice",
    ResourceSlice,
    group=_DRA,
    versions=_DRA_VERSIONS,
    without="no DRA devices",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
RESOURCE_CLAIMS = Kind(
    "resourceclaims",
    "ResourceClaim",
    ResourceClaim,
    group=_DRA,
    versions=_DRA_VERSIONS,
    namespaced=True,
    without="unknown who holds a DRA device",
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.RESOURCE_CLAIM,
)
DEVICE_TAINT_RULES = Kind(
    "devicetaintrules",
    "DeviceTaintRule",
    DeviceTaintRule,
    group=_DRA,
    versions=("v1", "v1beta2", "v1alpha3"),
    optional=True,
    without="a DRA device that an administrator took out shows as unknown",
    node_link=NodeLink.EVERY_NODE,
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
    without="no expiry dates of the cluster's CAs",
    redaction=NOTHING_MORE,
)

ENDPOINT_SLICES = Kind(
    "endpointslices",
    "EndpointSlice",
    EndpointSlice,
    group="discovery.k8s.io",
    namespaced=True,
    without="no endpoints",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
NODE_EVENTS = Kind(
    "nodeevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("involvedObject.kind", "Node"),
    called="node events",
)
# What the cluster autoscaler and Karpenter say to a pod for which they bring a node. Read only while pods are pending.
SANDBOX_CHANGES = Kind(
    "sandboxevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("reason", "SandboxChanged"),
    called="sandbox events",
)
SCALE_UPS = Kind(
    "scaleupevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("reason", "TriggeredScaleUp"),
    called="the cluster autoscaler's events",
)
NOMINATIONS = Kind(
    "nominationevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("reason", "Nominated"),
    called="Karpenter's events",
)
SCALE_UP_REFUSALS = Kind(
    "noscaleupevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("reason", "NotTriggerScaleUp"),
    called="the cluster autoscaler's refusals",
)
NODE_CLAIMS = Kind(
    "nodeclaims",
    "NodeClaim",
    NodeClaim,
    group="karpenter.sh",
    versions=("v1", "v1beta1"),
    optional=True,
    without="no word of Karpenter's machines that never join, or of drift",
    node_link=NodeLink.OWN_NODES,
)
NODE_POOLS = Kind(
    "nodepools",
    "NodePool",
    NodePool,
    group="karpenter.sh",
    versions=("v1", "v1beta1"),
    optional=True,
    without="no limits or disruption budgets of Karpenter's pools",
)
MACHINES = Kind(
    "machines",
    "Machine",
    Machine,
    group="cluster.x-k8s.io",
    versions=("v1beta2", "v1beta1"),
    namespaced=True,
    optional=True,
    without="no word of Cluster API's machines that never join or never leave",
    node_link=NodeLink.OWN_NODES,
)
MACHINE_HEALTH_CHECKS = Kind(
    "machinehealthchecks",
    "MachineHealthCheck",
    MachineHealthCheck,
    group="cluster.x-k8s.io",
    versions=("v1beta2", "v1beta1"),
    namespaced=True,
    optional=True,
    without="unknown when Cluster API gives up a machine that never joins",
)
AUTOSCALER_STATUS = Kind(
    "autoscalerstatus",
    "ConfigMap",
    AutoscalerStatusMap,
    namespaced=True,
    served_as="configmaps",
    only=("metadata.name", "cluster-autoscaler-status"),
    only_namespace="kube-system",
    optional=True,
    called="the cluster autoscaler's status",
    without="no sizes or backoff of the cluster autoscaler's groups",
    redaction=redaction.AUTOSCALER_STATUS,
    trimmed=True,
)
# What a manager says on its own objects. Read only where that manager is.
NODE_CLAIM_EVENTS = Kind(
    "nodeclaimevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("involvedObject.kind", "NodeClaim"),
    called="NodeClaims' events",
)
NODE_POOL_EVENTS = Kind(
    "nodepoolevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("involvedObject.kind", "NodePool"),
    called="NodePools' events",
)
AUTOSCALER_EVENTS = Kind(
    "autoscalerevents",
    "Event",
    Event,
    namespaced=True,
    part_of=EVENTS,
    only=("involvedObject.name", AUTOSCALER_STATUS.only_name),
    called="events on the cluster autoscaler's status",
)


def _certificate_requests(purpose: str, signer: str) -> Kind[CertificateRequest]:
    """Asked for by signer, so that the requests of people and other programs are never read."""
    return Kind(
        f"{purpose}certificaterequests",
        "CertificateSigningRequest",
        CertificateRequest,
        group="certificates.k8s.io",
        served_as="certificatesigningrequests",
        only=("spec.signerName", signer),
        optional=True,
        called=f"kubelets' {purpose} certificate requests",
        without="no word of kubelets that wait for a certificate",
        node_link=NodeLink.OWN_NODES,
        redaction=redaction.CERTIFICATE_REQUEST,
        trimmed=True,
    )


CLIENT_CERTIFICATE_REQUESTS = _certificate_requests("client", CLIENT_SIGNER)
SERVING_CERTIFICATE_REQUESTS = _certificate_requests("serving", SERVING_SIGNER)
# Read only while a node is cordoned.
CORDONED_NODES = Kind(
    "cordonednodes", "Node", CordonedNode, part_of=NODES, only=("spec.unschedulable", "true"), called="cordoned nodes"
)
NAMESPACES = Kind(
    "namespaces",
    "Namespace",
    Namespace,
    without="no checks on namespaces",
    redaction=NOTHING_MORE,
)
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
    versions=_METRICS_VERSIONS,
    served_as="nodes",
    watchable=False,
    called="node metrics",
    without="no measured usage of nodes",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
POD_METRICS = Kind(
    "podmetrics",
    "PodMetrics",
    PodMetrics,
    group=_METRICS,
    versions=_METRICS_VERSIONS,
    namespaced=True,
    served_as="pods",
    watchable=False,
    called="pod metrics",
    without="no measured usage of pods",
    node_link=NodeLink.OWN_NODES,
    redaction=NOTHING_MORE,
)
KUBELET_REPORTS = Kind(
    "kubeletreports",
    "KubeletReport",
    KubeletReport,
    group=OWN_GROUP,
    by_node=True,
    watchable=False,
    called="kubelet reports",
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.KUBELET_REPORT,
)
# Read from --manifests, not from the cluster.
MANIFESTS = Kind(
    "manifests",
    "StaticPodManifest",
    Manifest,
    group=OWN_GROUP,
    watchable=False,
    node_link=NodeLink.OWN_NODES,
    redaction=redaction.MANIFEST,
)

# Loaded at the start, in this order.
CORE_KINDS: tuple[AnyKind, ...] = (NODES, LEASES, PODS, PVS, PVCS, ATTACHMENTS, CSI_NODES, CSI_DRIVERS)
# What tells of the controllers that add and remove nodes. Most clusters have few of these, or none.
MANAGER_KINDS: tuple[AnyKind, ...] = (
    NODE_CLAIMS,
    NODE_POOLS,
    MACHINES,
    MACHINE_HEALTH_CHECKS,
    AUTOSCALER_STATUS,
    CLIENT_CERTIFICATE_REQUESTS,
    SERVING_CERTIFICATE_REQUESTS,
)
# Small, and loaded once the core kinds are in.
FINDING_KINDS: tuple[AnyKind, ...] = (
    STORAGE_CLASSES,
    WARNINGS,
    BUDGETS,
    DAEMON_SETS,
    RESOURCE_SLICES,
    RESOURCE_CLAIMS,
    AUTHENTICATION,
    STORAGE_CAPACITIES,
    NAMESPACES,
    *MANAGER_KINDS,
)
ON_DEMAND_KINDS: tuple[AnyKind, ...] = (
    EVENTS,
    NODE_EVENTS,
    SANDBOX_CHANGES,
    SCALE_UPS,
    NOMINATIONS,
    SCALE_UP_REFUSALS,
    NODE_CLAIM_EVENTS,
    NODE_POOL_EVENTS,
    AUTOSCALER_EVENTS,
    CORDONED_NODES,
    ENDPOINT_SLICES,
    DEPLOYMENTS,
    STATEFUL_SETS,
    JOBS,
    DEVICE_TAINT_RULES,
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
# Those that are not a part of another. Files hold objects of these.
BASE_KINDS = tuple(kind for kind in KINDS if kind.part_of is None)
_BY_KIND = {name: [kind for kind in BASE_KINDS if kind.kind == name] for name in {kind.kind for kind in BASE_KINDS}}


def kind_of(document: dict[str, Any]) -> AnyKind | None:
    """The kind of an object, or None if we do not read it.

    The group matters, as Longhorn also has a kind called Node. So does the name, as we read only certain ConfigMaps.
    """
    api_version = str(document.get("apiVersion") or "")
    for kind in _BY_KIND.get(str(document.get("kind")), ()):
        in_group = not api_version or api_version.rpartition("/")[0] == kind.group
        if in_group and kind.includes(document):
            return kind
    return None
