"""What the controllers that add and remove nodes keep in the API: Karpenter, Cluster API and the cluster autoscaler.

These kinds are saved with only the fields below, so bootstrap data and references to it stay out of snapshots.
"""

from msgspec import field
from msgspec.structs import force_setattr

from inspector.model.meta import (
    AnnotatedMeta,
    FreeCondition,
    KubeObject,
    LabelledMeta,
    LabelSelector,
    Model,
    ObjectReference,
    Requirement,
    Time,
)
from inspector.model.node import Taint
from inspector.model.secrets import mask_secrets

KARPENTER_POOL = "karpenter.sh/nodepool"
# A custom resource keeps a quantity as it was written, which may be as a number.
Quantities = dict[str, str | int | float]


class NodeClaimSpec(Model, frozen=True):
    expire_after: str = ""
    termination_grace_period: str = ""


class NodeClaimStatus(Model, frozen=True):
    node_name: str = ""
    provider_id: str = field(default="", name="providerID")
    conditions: tuple[FreeCondition, ...] = ()
    last_pod_event_time: Time = None


class NodeClaim(KubeObject, frozen=True):
    """Karpenter's record of one machine. Until that has a Node, it is indexed under its own name."""

    metadata: AnnotatedMeta
    spec: NodeClaimSpec = NodeClaimSpec()
    status: NodeClaimStatus = NodeClaimStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.status.node_name or self.name,)

    @property
    def provider_id(self) -> str:
        return self.status.provider_id

    @property
    def pool(self) -> str:
        return self.metadata.labels.get(KARPENTER_POOL, "")


class PoolBudget(Model, frozen=True):
    """How many of a NodePool's nodes may be disrupted at once."""

    nodes: str = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: str = ""


class PoolDisruption(Model, frozen=True):
    consolidation_policy: str = ""
    consolidate_after: str = ""
    budgets: tuple[PoolBudget, ...] | None = None


class PoolTemplateMeta(Model, frozen=True):
    labels: dict[str, str] = {}


class PoolTemplateSpec(Model, frozen=True):
    taints: tuple[Taint, ...] = ()
    requirements: tuple[Requirement, ...] = ()


class PoolTemplate(Model, frozen=True):
    metadata: PoolTemplateMeta = PoolTemplateMeta()
    spec: PoolTemplateSpec = PoolTemplateSpec()


class NodePoolSpec(Model, frozen=True):
    template: PoolTemplate = PoolTemplate()
    disruption: PoolDisruption = PoolDisruption()
    limits: Quantities = {}
    replicas: int | None = None  # set in a pool of fixed size


class NodePoolStatus(Model, frozen=True):
    resources: Quantities = {}
    conditions: tuple[FreeCondition, ...] = ()


class NodePool(KubeObject, frozen=True):
    """Karpenter's description of the nodes that it may launch, and of when it may remove them."""

    spec: NodePoolSpec = NodePoolSpec()
    status: NodePoolStatus = NodePoolStatus()


class MachineTimeouts(Model, frozen=True):
    node_drain_timeout_seconds: int | None = None
    node_volume_detach_timeout_seconds: int | None = None


class MachineSpec(Model, frozen=True):
    cluster_name: str = ""
    provider_id: str = field(default="", name="providerID")
    deletion: MachineTimeouts = MachineTimeouts()
    # The same two in v1beta1, as durations.
    node_drain_timeout: str = ""
    node_volume_detach_timeout: str = ""


class MachineDeletion(Model, frozen=True):
    node_drain_start_time: Time = None
    wait_for_node_volume_detach_start_time: Time = None


class NewerConditions(Model, frozen=True):
    conditions: tuple[FreeCondition, ...] = ()


class MachineStatus(Model, frozen=True):
    phase: str = ""
    node_ref: ObjectReference = ObjectReference()
    conditions: tuple[FreeCondition, ...] = ()
    v1beta2: NewerConditions = field(default=NewerConditions(), name="v1beta2")
    deletion: MachineDeletion = MachineDeletion()
    failure_reason: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "failure_reason", mask_secrets(self.failure_reason))


class Machine(KubeObject, frozen=True):
    """Cluster API's record of one machine. Until that has a Node, it is indexed under its own name."""

    metadata: AnnotatedMeta
    spec: MachineSpec = MachineSpec()
    status: MachineStatus = MachineStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.status.node_ref.name or self.name,)

    @property
    def provider_id(self) -> str:
        return self.spec.provider_id

    @property
    def cluster(self) -> str:
        """NAMESPACE/NAME of the cluster that it is for, which need not be the one that holds it."""
        return f"{self.metadata.namespace}/{self.spec.cluster_name}"

    @property
    def pool(self) -> str:
        labels = self.metadata.labels
        return labels.get("cluster.x-k8s.io/deployment-name") or labels.get("cluster.x-k8s.io/control-plane-name", "")

    @property
    def conditions(self) -> tuple[FreeCondition, ...]:
        """v1beta1 has the newer conditions beside its own. The newer come first."""
        return self.status.v1beta2.conditions + self.status.conditions


class HealthChecks(Model, frozen=True):
    node_startup_timeout_seconds: int | None = None


class HealthCheckSpec(Model, frozen=True):
    cluster_name: str = ""
    selector: LabelSelector = LabelSelector()
    checks: HealthChecks = HealthChecks()
    node_startup_timeout: str = ""  # the same in v1beta1, as a duration


class HealthCheckStatus(Model, frozen=True):
    conditions: tuple[FreeCondition, ...] = ()
    v1beta2: NewerConditions = field(default=NewerConditions(), name="v1beta2")


class MachineHealthCheck(KubeObject, frozen=True):
    """Cluster API's rule for when the Machines that it selects are given up."""

    metadata: AnnotatedMeta
    spec: HealthCheckSpec = HealthCheckSpec()
    status: HealthCheckStatus = HealthCheckStatus()

    @property
    def cluster(self) -> str:
        return f"{self.metadata.namespace}/{self.spec.cluster_name}"

    @property
    def conditions(self) -> tuple[FreeCondition, ...]:
        return self.status.v1beta2.conditions + self.status.conditions


class StatusText(Model, frozen=True):
    status: str = ""


class AutoscalerStatusMap(KubeObject, frozen=True):
    """The ConfigMap kube-system/cluster-autoscaler-status."""

    metadata: LabelledMeta
    data: StatusText = StatusText()
