"""A kubelet's own answers, shaped like an object so that they are stored and saved like one."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import field
from msgspec.structs import force_setattr

from inspector.model.coverage import Coverage, State
from inspector.model.meta import KubeObject, Model, ObjectReference, Time
from inspector.model.pod import PodAnnotations
from inspector.model.secrets import mask_secrets
from inspector.model.units import some_of

HEALTH_PATH, CONFIG_PATH, PODS_PATH, SUMMARY_PATH = PATHS = ("healthz", "configz", "pods", "stats/summary")


class KubeletConfig(Model, frozen=True):
    eviction_hard: dict[str, str] = {}
    eviction_soft: dict[str, str] = {}
    eviction_soft_grace_period: dict[str, str] = {}
    kube_reserved: dict[str, str] = {}
    system_reserved: dict[str, str] = {}
    reserved_system_cpus: str = field(default="", name="reservedSystemCPUs")
    max_pods: int | None = None
    pod_pids_limit: int | None = None
    image_gc_high_threshold_percent: int | None = field(default=None, name="imageGCHighThresholdPercent")
    image_gc_low_threshold_percent: int | None = field(default=None, name="imageGCLowThresholdPercent")
    container_log_max_size: str = ""
    container_log_max_files: int | None = None
    cgroup_driver: str = ""
    container_runtime_endpoint: str = ""
    cpu_manager_policy: str = ""
    topology_manager_policy: str = ""
    enable_controller_attach_detach: bool | None = None
    node_lease_duration_seconds: int | None = None
    shutdown_grace_period: str = ""
    static_pod_path: str = ""
    static_pod_url: str = field(default="", name="staticPodURL")
    # The kubelet gives these values unmasked. They are dropped on arrival, and only the names stay.
    static_pod_url_header: dict[str, tuple[str, ...]] = field(default={}, name="staticPodURLHeader")
    feature_gates: dict[str, bool] = {}


class KubeletPodMeta(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""  # for a static pod its hash, and not the mirror's UID
    annotations: PodAnnotations = PodAnnotations()


class KubeletPodStatus(Model, frozen=True):
    phase: str = ""


class KubeletPod(Model, frozen=True):
    metadata: KubeletPodMeta
    status: KubeletPodStatus = KubeletPodStatus()

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def is_static(self) -> bool:
        return self.metadata.annotations.config_source not in ("", "api")


class CPUStats(Model, frozen=True):
    time: Time = None
    usage_nano_cores: int | None = None


class MemoryStats(Model, frozen=True):
    working_set_bytes: int | None = None
    available_bytes: int | None = None


class FsStats(Model, frozen=True):
    time: Time = None
    capacity_bytes: int | None = None
    used_bytes: int | None = None
    available_bytes: int | None = None
    inodes: int | None = None
    inodes_used: int | None = None
    inodes_free: int | None = None


class VolumeHealth(Model, frozen=True):
    abnormal: bool = False


class VolumeStats(FsStats, frozen=True):
    name: str = ""
    pvc_ref: ObjectReference | None = None
    volume_health_stats: VolumeHealth | None = None


class ContainerStats(Model, frozen=True):
    rootfs: FsStats | None = None  # its writable layer


class SystemContainerStats(Model, frozen=True):
    name: str = ""  # "pods" stands for all pods together
    memory: MemoryStats = MemoryStats()


class ProcessStats(Model, frozen=True):
    process_count: int | None = field(default=None, name="process_count")


class PodStats(Model, frozen=True):
    pod_ref: ObjectReference = ObjectReference()
    cpu: CPUStats = CPUStats()
    memory: MemoryStats = MemoryStats()
    volume: tuple[VolumeStats, ...] = ()
    containers: tuple[ContainerStats, ...] = ()
    # Writable layers, logs and local volumes together.
    ephemeral_storage: FsStats | None = field(default=None, name="ephemeral-storage")
    process_stats: ProcessStats = field(default=ProcessStats(), name="process_stats")

    @property
    def key(self) -> str:
        return f"{self.pod_ref.namespace}/{self.pod_ref.name}"


class RuntimeStats(Model, frozen=True):
    image_fs: FsStats | None = None
    container_fs: FsStats | None = None


class ProcessLimits(Model, frozen=True):
    maxpid: int | None = None
    curproc: int | None = None


class NodeStats(Model, frozen=True):
    cpu: CPUStats = CPUStats()
    memory: MemoryStats = MemoryStats()
    fs: FsStats | None = None
    runtime: RuntimeStats = RuntimeStats()
    rlimit: ProcessLimits = ProcessLimits()
    system_containers: tuple[SystemContainerStats, ...] = ()


class Summary(Model, frozen=True):
    node: NodeStats = NodeStats()
    pods: tuple[PodStats, ...] = ()


class KubeletReport(KubeObject, frozen=True):
    """Named after its node. An answer that is None has its reason in `errors`, under its path."""

    asked_at: Time = None
    health: str | None = None  # "ok", or the checks that fail
    config: KubeletConfig | None = None
    pods: tuple[KubeletPod, ...] | None = None
    summary: Summary | None = None
    errors: dict[str, str] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "health", self.health and mask_secrets(self.health))
        force_setattr(self, "errors", {path: mask_secrets(error) for path, error in self.errors.items()})

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)


def without_silent(coverage: Coverage, errors: Mapping[str, Mapping[str, str]]) -> Coverage:
    """A kubelet that gave no pod list or no summary leaves its node unknown. `errors` are each report's, by node."""
    silent = {node: why for node, own in errors.items() if (why := own.get(SUMMARY_PATH) or own.get(PODS_PATH))}
    if not silent:
        return coverage
    first = min(silent)
    reason = f"no answer from the kubelet of {some_of(sorted(silent), 1)}: {silent[first]}"
    return replace(coverage, state=State.PARTIAL, reason=reason, nodes=frozenset(errors.keys() - silent))
