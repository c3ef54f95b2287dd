"""Nodes and Leases."""

from msgspec import field

from inspector.model.meta import NO_NODE, AnnotatedMeta, FreeCondition, KubeObject, LabelledMeta, Model, Present, Time

NODE_LEASE_NAMESPACE = "kube-node-lease"
CONTROLLER_MANAGER_LEASE = "kube-system/kube-controller-manager"
SCHEDULER_LEASE = "kube-system/kube-scheduler"
# The server's clock is known to about a second, and its times on objects are rounded down.
CLOCK_NOISE_SECONDS = 2.0
TAINT_PREFIX = "node.kubernetes.io/"
OUT_OF_SERVICE = f"{TAINT_PREFIX}out-of-service"
UNSCHEDULABLE = f"{TAINT_PREFIX}unschedulable"
CONTROLLER_MANAGED_ATTACH = "volumes.kubernetes.io/controller-managed-attach-detach"
HOSTNAME = "kubernetes.io/hostname"
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
    "worker.gardener.cloud/pool",
)
INSTANCE_TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")


class Taint(Model, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: Time = None

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class NodeSpec(Model, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    provider_id: str = field(default="", name="providerID")
    pod_cidrs: tuple[str, ...] = field(default=(), name="podCIDRs")
    pod_cidr: str = field(default="", name="podCIDR")

    @property
    def pod_ranges(self) -> tuple[str, ...]:
        """The pod CIDRs. An old or shortened file has only the single one."""
        return self.pod_cidrs or ((self.pod_cidr,) if self.pod_cidr else ())


class NodeCondition(FreeCondition, frozen=True):
    last_heartbeat_time: Time = None


class NodeAddress(Model, frozen=True):
    type: str = ""
    address: str = ""


class NodeSystemInfo(Model, frozen=True):
    architecture: str = ""
    boot_id: str = field(default="", name="bootID")
    machine_id: str = field(default="", name="machineID")
    container_runtime_version: str = ""
    kernel_version: str = ""
    kubelet_version: str = ""
    operating_system: str = ""
    os_image: str = ""


class AttachedVolume(Model, frozen=True):
    name: str = ""


class NodeStatus(Model, frozen=True):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    conditions: tuple[NodeCondition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeSystemInfo = NodeSystemInfo()
    volumes_attached: tuple[AttachedVolume, ...] = ()
    volumes_in_use: tuple[str, ...] = ()


class Node(KubeObject, frozen=True):
    metadata: AnnotatedMeta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)

    def condition(self, type_: str) -> NodeCondition | None:
        return next((condition for condition in self.status.conditions if condition.type == type_), None)

    @property
    def ready(self) -> bool:
        condition = self.condition("Ready")
        return condition is not None and condition.status == "True"

    @property
    def unreachable(self) -> bool:
        """The controller has stopped hearing from the kubelet. kubectl prints this, too, as NotReady."""
        condition = self.condition("Ready")
        return condition is not None and condition.status == "Unknown"

    @property
    def zone(self) -> str:
        return self._first_label(ZONE_LABELS)

    @property
    def pool(self) -> str:
        return self._first_label(POOL_LABELS)

    @property
    def instance_type(self) -> str:
        return self._first_label(INSTANCE_TYPE_LABELS)

    def _first_label(self, keys: tuple[str, ...]) -> str:
        labels = self.metadata.labels
        return next((labels[key] for key in keys if key in labels), "")


class ContainerImage(Model, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: int | None = None


class NodeImagesStatus(Model, frozen=True):
    images: tuple[ContainerImage, ...] = ()


class NodeImages(KubeObject, frozen=True):
    """A Node's image list, which is larger than the rest of it and so loaded apart."""

    status: NodeImagesStatus = NodeImagesStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)


class LeaseSpec(Model, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int | None = None
    renew_time: Time = None


class _ManagedLeaseSpec(Model, frozen=True):
    renew_time: Present | None = field(default=None, name="f:renewTime")


class _ManagedLease(Model, frozen=True):
    spec: _ManagedLeaseSpec = field(default=_ManagedLeaseSpec(), name="f:spec")


class _LeaseManager(Model, frozen=True):
    time: Time = None
    fields_v1: _ManagedLease = _ManagedLease()


class LeaseMeta(LabelledMeta, frozen=True):
    """A Lease's metadata, with who last wrote its renewTime and when."""

    managed_fields: tuple[_LeaseManager, ...] = ()


class Lease(KubeObject, frozen=True):
    metadata: LeaseMeta
    spec: LeaseSpec = LeaseSpec()

    @property
    def is_api_server(self) -> bool:
        """Whether it is the identity Lease that an API server renews for itself."""
        return "apiserver.kubernetes.io/identity" in self.metadata.labels

    @property
    def clock_offset(self) -> float | None:
        """The holder's clock minus the API server's at the last renewal, or 0 if they agree.

        None if the managed fields do not say. Its creation does not count: a restored backup brings old Leases.
        """
        meta, renewed = self.metadata, self.spec.renew_time
        times = [each.time for each in meta.managed_fields if each.time and each.fields_v1.spec.renew_time]
        if not times or renewed is None or meta.creation_timestamp is None:
            return None
        if (max(times) - meta.creation_timestamp).total_seconds() <= CLOCK_NOISE_SECONDS:
            return None
        offset = (renewed - max(times)).total_seconds()
        return offset if abs(offset) > CLOCK_NOISE_SECONDS else 0.0

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name if self.metadata.namespace == NODE_LEASE_NAMESPACE else NO_NODE,)


def node_lease_key(node: str) -> str:
    return f"{NODE_LEASE_NAMESPACE}/{node}"
