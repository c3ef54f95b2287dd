"""DaemonSets and PodDisruptionBudgets."""

from inspector.model.meta import Condition, KubeObject, LabelSelector, Meta, Model, NodeSelector
from inspector.model.pod import Toleration


class GenerationMeta(Meta, frozen=True):
    generation: int = 0


class NodeAffinity(Model, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Model, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()


class HostPath(Model, frozen=True):
    path: str = ""


class TemplateVolume(Model, frozen=True):
    host_path: HostPath | None = None


class TemplateContainer(Model, frozen=True):
    name: str = ""
    image: str = ""


class Placement(Model, frozen=True):
    """The part of a pod's spec that says which nodes it may run on."""

    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()


class TemplateSpec(Placement, frozen=True):
    tolerations: tuple[Toleration, ...] = ()
    containers: tuple[TemplateContainer, ...] = ()
    volumes: tuple[TemplateVolume, ...] = ()


class PodTemplate(Model, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class DaemonSetSpec(Model, frozen=True):
    template: PodTemplate = PodTemplate()


class DaemonSet(KubeObject, frozen=True):
    spec: DaemonSetSpec = DaemonSetSpec()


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
