"""EndpointSlices, and the namespace labels that Istio reads."""

from inspector.model.meta import NO_NODE, KubeObject, LabelledMeta, Model, ObjectReference, key_of

SERVICE_NAME_LABEL = "kubernetes.io/service-name"


class EndpointConditions(Model, frozen=True):
    """The defaults are what the API says an absent condition means."""

    ready: bool = True
    serving: bool = True
    terminating: bool = False


class Endpoint(Model, frozen=True):
    addresses: tuple[str, ...] = ()
    conditions: EndpointConditions = EndpointConditions()
    node_name: str = NO_NODE
    zone: str = ""
    target_ref: ObjectReference | None = None

    @property
    def address(self) -> str:
        """The API gives no meaning to any but the first."""
        return self.addresses[0] if self.addresses else ""


class EndpointPort(Model, frozen=True):
    port: int | None = None
    protocol: str = "TCP"


class EndpointSlice(KubeObject, frozen=True):
    metadata: LabelledMeta
    endpoints: tuple[Endpoint, ...] | None = None
    ports: tuple[EndpointPort, ...] | None = None

    @property
    def service(self) -> str:
        """Its key, or empty for a slice that belongs to no Service."""
        name = self.metadata.labels.get(SERVICE_NAME_LABEL)
        return key_of(self.metadata.namespace, name) if name else ""

    def nodes(self) -> tuple[str, ...]:
        return tuple({each.node_name for each in self.endpoints or ()})

    def pod_key(self, endpoint: Endpoint) -> str:
        target = endpoint.target_ref
        if target is None or target.kind != "Pod":
            return ""
        return key_of(target.namespace or self.metadata.namespace, target.name)


class Namespace(KubeObject, frozen=True):
    metadata: LabelledMeta
