"""The pod template of a manifest, whatever workload holds it."""

from dataclasses import dataclass

from inspector.model.pod import PodSpec
from inspector.model.storage import ClaimTemplateSpec


@dataclass(frozen=True)
class WorkloadTemplate:
    """What a workload's pods are made from. A manifest of one pod is a workload of one replica."""

    kind: str
    name: str
    namespace: str  # empty if the manifest gives none
    labels: dict[str, str]
    spec: PodSpec
    replicas: int | None
    claims: dict[str, ClaimTemplateSpec]  # a StatefulSet's volumeClaimTemplates, by name
    runtime_class: str = ""


@dataclass(frozen=True)
class ManifestClaim:
    """A PersistentVolumeClaim that stands in a manifest beside its workloads."""

    name: str
    namespace: str
    spec: ClaimTemplateSpec
    volume_name: str = ""


@dataclass(frozen=True)
class WorkloadManifest:
    """All of a file that bears on where its pods can run."""

    workloads: list[WorkloadTemplate]
    claims: list[ManifestClaim]
