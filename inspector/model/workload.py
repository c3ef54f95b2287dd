"""Workloads and PodDisruptionBudgets. Only a DaemonSet's template is kept, and the nodeName of the others'."""

from msgspec import field

from inspector.model.meta import Condition, KubeObject, LabelSelector, Meta, Model
from inspector.model.placement import Placement


class GenerationMeta(Meta, frozen=True):
    generation: int = 0


class HostPath(Model, frozen=True):
    path: str = ""


class TemplateVolume(Model, frozen=True):
    host_path: HostPath | None = None


class TemplateContainer(Model, frozen=True):
    name: str = ""
    image: str = ""


class TemplateSpec(Placement, frozen=True):
    containers: tuple[TemplateContainer, ...] = ()
    volumes: tuple[TemplateVolume, ...] = ()


class PodTemplate(Model, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class DaemonSetSpec(Model, frozen=True):
    template: PodTemplate = PodTemplate()


class DaemonSetStatus(Model, frozen=True):
    desired_number_scheduled: int | None = None


class DaemonSetAnnotations(Model, frozen=True):
    kured_lock: str = field(default="", name="weave.works/kured-node-lock")


class DaemonSetMeta(Meta, frozen=True):
    annotations: DaemonSetAnnotations = DaemonSetAnnotations()


class DaemonSet(KubeObject, frozen=True):
    metadata: DaemonSetMeta
    spec: DaemonSetSpec = DaemonSetSpec()
    status: DaemonSetStatus = DaemonSetStatus()


class NamedNode(Model, frozen=True):
    node_name: str = ""


class BriefTemplate(Model, frozen=True):
    """What a workload's pods cannot tell: whether their node was given to them, and not chosen by the scheduler."""

    spec: NamedNode = NamedNode()


class DeploymentSpec(Model, frozen=True):
    replicas: int = 1
    template: BriefTemplate = BriefTemplate()


class Deployment(KubeObject, frozen=True):
    spec: DeploymentSpec = DeploymentSpec()


class StatefulSetSpec(Model, frozen=True):
    replicas: int = 1
    pod_management_policy: str = "OrderedReady"
    template: BriefTemplate = BriefTemplate()


class StatefulSet(KubeObject, frozen=True):
    spec: StatefulSetSpec = StatefulSetSpec()


class PodConditionPattern(Model, frozen=True):
    type: str = ""
    status: str = "True"


class PodFailureRule(Model, frozen=True):
    action: str = ""
    on_pod_conditions: tuple[PodConditionPattern, ...] | None = None


class PodFailurePolicy(Model, frozen=True):
    rules: tuple[PodFailureRule, ...] = ()


class JobSpec(Model, frozen=True):
    backoff_limit: int = 6
    pod_failure_policy: PodFailurePolicy = PodFailurePolicy()
    pod_replacement_policy: str = ""
    template: BriefTemplate = BriefTemplate()


class JobStatus(Model, frozen=True):
    failed: int = 0


class BatchJob(KubeObject, frozen=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    def action_on_disruption(self) -> str:
        """What its failure policy does about a pod that was evicted: Count, Ignore, FailJob or FailIndex."""
        disrupted = PodConditionPattern("DisruptionTarget")
        rules = self.spec.pod_failure_policy.rules
        return next((rule.action for rule in rules if disrupted in (rule.on_pod_conditions or ())), "Count")


class BudgetSpec(Model, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Model, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    conditions: tuple[Condition, ...] | None = None


class PodDisruptionBudget(KubeObject, frozen=True):
    metadata: GenerationMeta
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
