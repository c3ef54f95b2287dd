"""One thing that happened on a node."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pressure.resource import Resource
from inspector.model.refs import ObjectRef


class Sort(StrEnum):
    """What kind of thing happened."""

    SHUTDOWN = "shutdown"  # the machine began to shut down, or its cloud said that it would stop it
    OUT_OF_MEMORY = "out-of-memory"  # the kernel killed a process because the whole machine had no memory left
    STARVED = "starved"  # a container was OOMKilled, and no limit of its own explains that
    KERNEL_FAULT = "kernel-fault"  # such as an oops, a hung task or an I/O error
    EVICTED = "evicted"  # the kubelet evicted a pod because the node was short of something
    PRESSURE = "pressure"  # an eviction threshold was met
    RUNTIME_FAULT = "runtime-fault"  # the container runtime hung, or did not answer the kubelet
    DISK_FILLING = "disk-filling"  # the kubelet could not free enough by deleting images
    REBOOT = "reboot"
    KUBELET_START = "kubelet-start"
    RUNTIME_START = "runtime-start"
    NOT_READY = "not-ready"
    READY = "ready"
    PRESSURE_ENDED = "pressure-ended"
    REJECTED = "rejected"  # the kubelet refused a pod that was bound to it
    OVER_LIMIT = "over-limit"  # a pod was killed or evicted at a limit of its own
    SANDBOX_LOST = "sandbox-lost"  # the sandbox of a pod that had run stopped, which restarts all of its containers
    CRASH = "crash"  # a container ended with an error
    WARNING = "warning"  # any other Warning event of the node


@dataclass(frozen=True, slots=True)
class Happening:
    """An entry in a node's history. Repeats of an event are one entry."""

    sort: Sort
    at: float  # the last time
    first_at: float
    object: ObjectRef  # the node, or a pod that may be gone by now
    reason: str  # Kubernetes' word for it, such as SystemOOM or OutOfcpu
    message: str = ""
    count: int = 1  # for a container, its restarts for any reason
    resource: Resource | None = None
    container: str = ""
    limit: int | None = None  # the container's memory limit, if it was OOMKilled

    def count_within(self, seconds: float) -> int:
        """About how many of its repeats fell in that many seconds up to the last."""
        return max(1, int(self.count * min(1.0, seconds / max(1.0, self.at - self.first_at))))
