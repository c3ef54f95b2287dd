"""Pods. Every field here is paid for 150,000 times; fields that one view needs go in `references.py`."""

from msgspec import field
from msgspec.structs import force_setattr

from inspector.model.meta import Condition, KubeObject, LabelledMeta, Model, Present, Time, WithMessage, is_true
from inspector.model.placement import Placement, SpreadConstraint
from inspector.model.storage import ClaimTemplate, HealthReport, VolumeSource

_TOKEN_VOLUME = "kube-api-access-"  # how the name of a service account's projected volume begins


class Resources(Model, frozen=True):
    requests: dict[str, str] | None = None
    limits: dict[str, str] | None = None


class ContainerPort(Model, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class Container(Model, frozen=True):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""
    ports: tuple[ContainerPort, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Meaningful for init containers only."""
        return self.restart_policy == "Always"


class ClaimSource(Model, frozen=True):
    claim_name: str = ""


class EphemeralSource(Model, frozen=True):
    volume_claim_template: ClaimTemplate = ClaimTemplate()


class EmptyDir(Model, frozen=True):
    medium: str = ""


class Volume(VolumeSource, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None


class ReadinessGate(Model, frozen=True):
    condition_type: str = ""


class SchedulingGate(Model, frozen=True):
    name: str = ""


class ResourceClaimName(Model, frozen=True):
    name: str = ""
    resource_claim_name: str = ""


class PodSpec(Placement, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    readiness_gates: tuple[ReadinessGate, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, str] | None = None
    termination_grace_period_seconds: int | None = None
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    resource_claims: tuple[ResourceClaimName, ...] = ()
    scheduler_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    host_network: bool = False

    def __post_init__(self) -> None:
        """Leave out the token's volume. It tells nothing, and its random name would keep replicas from sharing."""
        for at, volume in enumerate(self.volumes):
            if volume.name.startswith(_TOKEN_VOLUME) and volume == Volume(name=volume.name):
                force_setattr(self, "volumes", self.volumes[:at] + self.volumes[at + 1 :])
                return


class Waiting(WithMessage, frozen=True):
    reason: str = ""
    message: str = ""


class Terminated(Model, frozen=True):
    reason: str = ""
    exit_code: int = 0
    signal: int = 0
    finished_at: Time = None


class ContainerState(Model, frozen=True):
    waiting: Waiting | None = None
    running: Present | None = None
    terminated: Terminated | None = None


class DeviceHealth(WithMessage, frozen=True):
    resource_id: str = field(default="", name="resourceID")
    health: str = ""
    message: str = ""


class ResourceHealth(Model, frozen=True):
    name: str = ""
    resources: tuple[DeviceHealth, ...] = ()


class ContainerStatus(Model, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool | None = None
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    resources: Resources | None = None
    allocated_resources: dict[str, str] | None = None
    allocated_resources_status: tuple[ResourceHealth, ...] = ()


class ClaimedResource(Model, frozen=True):
    """An amount of CPU, memory or the like that comes with a DRA claim."""

    name: str = ""
    quantity: str | None = None
    per_pod: str | None = None
    per_container: str | None = None


class NodeResourceClaim(Model, frozen=True):
    """What one DRA claim takes of the node's allocatable resources."""

    containers: tuple[str, ...] = ()
    resources: dict[str, str] | None = None  # in 1.36; later releases have the two fields below
    mapping: tuple[ClaimedResource, ...] = ()
    overhead: tuple[ClaimedResource, ...] = ()


class PodStatus(WithMessage, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    node_allocatable_resource_claim_statuses: tuple[NodeResourceClaim, ...] = ()
    qos_class: str = ""
    pod_ip: str = field(default="", name="podIP")
    nominated_node_name: str = ""
    start_time: Time = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[ResourceClaimName, ...] = ()
    resources: Resources | None = None
    allocated_resources: dict[str, str] | None = None
    volume_health: tuple[HealthReport, ...] = ()


class PodAnnotations(Model, frozen=True):
    config_source: str = field(default="", name="kubernetes.io/config.source")
    config_hash: str = field(default="", name="kubernetes.io/config.hash")
    config_mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    default_container: str = field(default="", name="kubectl.kubernetes.io/default-container")
    apiserver_endpoint: str = field(default="", name="kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint")
    etcd_client_urls: str = field(default="", name="kubeadm.kubernetes.io/etcd.advertise-client-urls")
    do_not_disrupt: str = field(default="", name="karpenter.sh/do-not-disrupt")
    safe_to_evict: str = field(default="", name="cluster-autoscaler.kubernetes.io/safe-to-evict")
    safe_local_volumes: str = field(default="", name="cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes")
    daemon_set_pod: str = field(default="", name="cluster-autoscaler.kubernetes.io/daemonset-pod")


class PodMeta(LabelledMeta, frozen=True):
    annotations: PodAnnotations = PodAnnotations()
    deletion_grace_period_seconds: int | None = None


class Pod(KubeObject, frozen=True):
    metadata: PodMeta
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.spec.node_name,)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def terminated(self) -> bool:
        """As the attach/detach controller sees it: a deleting pod that was last reported running still counts."""
        return self.finished or (self.deleting and self.idle)

    @property
    def idle(self) -> bool:
        """No container was last reported running."""
        status = self.status
        return all(
            container.state.waiting or container.state.terminated
            for container in status.init_container_statuses
            + status.container_statuses
            + status.ephemeral_container_statuses
        )

    @property
    def ready(self) -> bool:
        return is_true(self.status.conditions, "Ready")

    @property
    def is_mirror(self) -> bool:
        return self.metadata.annotations.config_mirror is not None

    def claim_key(self, volume: Volume) -> str | None:
        """The claim behind a volume. A generic ephemeral volume's claim is named after the pod."""
        if volume.persistent_volume_claim is not None:
            return f"{self.metadata.namespace}/{volume.persistent_volume_claim.claim_name}"
        if volume.ephemeral is not None:
            return f"{self.metadata.namespace}/{self.metadata.name}-{volume.name}"
        return None

    def claim_keys(self) -> list[str]:
        return [key for volume in self.spec.volumes if (key := self.claim_key(volume))]
