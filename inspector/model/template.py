"""The pod template of a manifest, whatever workload holds it."""

from dataclasses import dataclass, field
from typing import Any

from inspector.model.pod import PodSpec
from inspector.model.storage import ClaimTemplateSpec


@dataclass(frozen=True)
class ManifestObject:
    """An object as it stands in a manifest, with the fields that no struct declares."""

    kind: str
    place: str  # its file and line
    document: dict[str, Any]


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
    written: ManifestObject | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ManifestClaim:
    """A PersistentVolumeClaim that stands in a manifest beside its workloads."""

    name: str
    namespace: str
    spec: ClaimTemplateSpec
    volume_name: str = ""
    written: ManifestObject | None = field(default=None, compare=False)


@dataclass(frozen=True)
class WorkloadManifest:
    """All of a file that bears on where its pods can run."""

    workloads: list[WorkloadTemplate]
    claims: list[ManifestClaim]
