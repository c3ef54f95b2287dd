"""What a node can run short of."""

from enum import StrEnum

from inspector.model.units import size


class Resource(StrEnum):
    """A resource for which the kubelet evicts pods."""

    MEMORY = "memory"
    DISK = "disk"
    INODES = "inodes"
    PIDS = "pids"

    @property
    def noun(self) -> str:
        return {Resource.DISK: "disk space", Resource.PIDS: "process IDs"}.get(self, self.value)

    @property
    def condition(self) -> str:
        """The node condition that holds while it is short."""
        return {Resource.MEMORY: "MemoryPressure", Resource.PIDS: "PIDPressure"}.get(self, "DiskPressure")

    def amount(self, value: int | None) -> str:
        """A figure of this resource in words."""
        if self in (Resource.MEMORY, Resource.DISK):
            return size(value)
        return "?" if value is None else f"{value:,}"


BY_CONDITION = {each.condition: each for each in (Resource.MEMORY, Resource.DISK, Resource.PIDS)}
# As the kubelet's messages and a pod's requests name them.
BY_KUBELET_NAME = {
    "memory": Resource.MEMORY,
    "ephemeral-storage": Resource.DISK,
    "inodes": Resource.INODES,
    "pids": Resource.PIDS,
    # Before 1.11.
    "nodefs": Resource.DISK,
    "imagefs": Resource.DISK,
}
