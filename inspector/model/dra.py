"""Dynamic resource allocation, in every shape from v1alpha2 to v1, and the common form that analysis reads."""

from typing import Any, NamedTuple

from inspector.model.meta import NO_NODE, KubeObject, Model, NodeSelector, Present, Time, key_of


class PoolId(NamedTuple):
    driver: str
    name: str

    def __str__(self) -> str:
        return f"{self.driver}/{self.name}"


class Capacity(Model, frozen=True):
    value: str | int | float = ""


class CounterSet(Model, frozen=True):
    """What the partitions of one piece of hardware share, such as a card's memory."""

    name: str = ""
    counters: dict[str, Capacity] = {}


class CounterUse(Model, frozen=True):
    """How much of a counter set a device takes while it is allocated."""

    counter_set: str = ""
    counters: dict[str, Capacity] = {}


class DeviceTaint(Model, frozen=True):
    key: str = ""
    effect: str = ""


class BasicDevice(Model, frozen=True):
    # Each attribute maps the name of its type to its value.
    attributes: dict[str, dict[str, Any]] = {}
    capacity: dict[str, Capacity | str | int | float] = {}  # bare in v1alpha3
    taints: tuple[DeviceTaint, ...] = ()
    consumes_counters: tuple[CounterUse, ...] = ()
    node_name: str = ""  # with perDeviceNodeSelection


class SliceDevice(BasicDevice, frozen=True):
    name: str = ""
    basic: BasicDevice | None = None  # v1alpha3 and v1beta1


class ResourcePool(Model, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int | None = None


class SliceSpec(Model, frozen=True):
    driver: str = ""
    pool: ResourcePool = ResourcePool()
    node_name: str = ""
    devices: tuple[SliceDevice, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class NamedInstance(Model, frozen=True):
    name: str = ""
    attributes: tuple[dict[str, Any], ...] = ()  # each has a name, and its value under the name of its type


class NamedResources(Model, frozen=True):
    instances: tuple[NamedInstance, ...] = ()


class Device(NamedTuple):
    """A published device, in the same form for every version of the API."""

    name: str
    node: str  # NO_NODE if several nodes can reach it
    attributes: dict[str, Any]
    capacity: dict[str, str]
    taints: tuple[DeviceTaint, ...] = ()
    consumes: tuple[CounterUse, ...] = ()


class ResourceSlice(KubeObject, frozen=True):
    spec: SliceSpec = SliceSpec()
    # v1alpha2 has no spec and no pools.
    node_name: str = ""
    driver_name: str = ""
    named_resources: NamedResources = NamedResources()

    @property
    def pool(self) -> PoolId:
        return PoolId(self.spec.driver or self.driver_name, self.spec.pool.name or self.node_name)

    def nodes(self) -> tuple[str, ...]:
        if node := self.spec.node_name or self.node_name:
            return (node,)
        return tuple({(each.basic or each).node_name for each in self.spec.devices}) or (NO_NODE,)

    def device_names(self) -> list[str]:
        return [each.name for each in self.spec.devices] + [each.name for each in self.named_resources.instances]

    def devices(self) -> list[Device]:
        found = []
        for device in self.spec.devices:
            basic = device.basic or device
            attributes = {name: _untyped(value) for name, value in basic.attributes.items()}
            capacity = {name: str(c.value if isinstance(c, Capacity) else c) for name, c in basic.capacity.items()}
            node = self.spec.node_name or basic.node_name
            found.append(Device(device.name, node, attributes, capacity, basic.taints, basic.consumes_counters))
        for instance in self.named_resources.instances:
            attributes = {str(each.get("name")): _untyped(each) for each in instance.attributes}
            found.append(Device(instance.name, self.node_name, attributes, {}))
        return found


def _untyped(typed: dict[str, Any]) -> Any:
    value = next((value for type_, value in typed.items() if type_ != "name" and value is not None), None)
    if isinstance(value, dict):  # v1alpha2 wraps lists once more
        return _untyped(value)
    return [_scalar(each) for each in value] if isinstance(value, list) else _scalar(value)


def _scalar(value: Any) -> Any:
    return value if value is None or isinstance(value, bool | int) else str(value)


class AllocatedDevice(Model, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    consumed_capacity: dict[str, str] = {}

    @property
    def pool_id(self) -> PoolId:
        return PoolId(self.driver, self.pool)


class AllocatedDevices(Model, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class HandleResult(Model, frozen=True):
    named_resources: NamedInstance = NamedInstance()


class StructuredHandle(Model, frozen=True):
    node_name: str = ""
    results: tuple[HandleResult, ...] = ()


class ResourceHandle(Model, frozen=True):
    driver_name: str = ""
    structured_data: StructuredHandle = StructuredHandle()


class ClaimAllocation(Model, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector = NodeSelector()
    allocation_timestamp: Time = None
    resource_handles: tuple[ResourceHandle, ...] = ()  # v1alpha2


class Consumer(Model, frozen=True):
    resource: str = ""
    name: str = ""
    uid: str = ""


class DeviceStatus(AllocatedDevice, frozen=True):
    """What a driver reports of a device that it has prepared."""

    network_data: Present | None = None


class ResourceClaimStatus(Model, frozen=True):
    devices: tuple[DeviceStatus, ...] = ()
    allocation: ClaimAllocation = ClaimAllocation()
    reserved_for: tuple[Consumer, ...] = ()
    driver_name: str = ""  # v1alpha2


class ResourceClaim(KubeObject, frozen=True):
    status: ResourceClaimStatus = ResourceClaimStatus()

    def nodes(self) -> tuple[str, ...]:
        """The node that its allocation is tied to by name, as it is for every device inside a node."""
        allocation = self.status.allocation
        named = {handle.structured_data.node_name for handle in allocation.resource_handles}
        for term in allocation.node_selector.node_selector_terms:
            named.update(*(each.values for each in term.match_fields if each.operator == "In"))
        return tuple(named) if len(named) == 1 else (NO_NODE,)

    def held_devices(self) -> list[AllocatedDevice]:
        """Admin access only looks at a device, and leaves it free for others."""
        allocation = self.status.allocation
        return [each for each in allocation.devices.results if not each.admin_access] + [
            AllocatedDevice(
                handle.driver_name or self.status.driver_name,
                handle.structured_data.node_name,
                each.named_resources.name,
            )
            for handle in allocation.resource_handles
            for each in handle.structured_data.results
        ]

    @property
    def reserved_for_group(self) -> bool:
        """Whether it is reserved for a PodGroup. It then names no pods, and they name it."""
        return any(each.resource == "podgroups" for each in self.status.reserved_for)

    def pod_keys(self) -> list[str]:
        """The pods that it is reserved for by name."""
        namespace = self.metadata.namespace
        return [key_of(namespace, each.name) for each in self.status.reserved_for if each.resource == "pods"]


class DeviceTaintSelector(Model, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    # Only before 1.35. They take CEL to evaluate.
    device_class_name: str | None = None
    selectors: tuple[Present, ...] = ()


class DeviceTaintRuleSpec(Model, frozen=True):
    device_selector: DeviceTaintSelector | None = None
    taint: DeviceTaint = DeviceTaint()


class DeviceTaintRule(KubeObject, frozen=True):
    """A taint that an administrator puts on devices, without the driver's help."""

    spec: DeviceTaintRuleSpec = DeviceTaintRuleSpec()

    def selects(self, pool: PoolId, device: str) -> bool | None:
        """Whether it taints the device, or None if that depends on an expression. No selector selects nothing."""
        selector = self.spec.device_selector
        if selector is None:
            return False
        asked = ((selector.driver, pool.driver), (selector.pool, pool.name), (selector.device, device))
        if any(wanted not in (None, actual) for wanted, actual in asked):
            return False
        return None if selector.device_class_name or selector.selectors else True
