"""DaemonSets and PodDisruptionBudgets."""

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
