"""Usage as metrics-server reports it."""

from inspector.model.meta import KubeObject, Model, Time


class NodeMetrics(KubeObject, frozen=True):
    timestamp: Time = None
    usage: dict[str, str] = {}

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)


class ContainerMetrics(Model, frozen=True):
    usage: dict[str, str] = {}


class PodMetrics(KubeObject, frozen=True):
    timestamp: Time = None
    containers: tuple[ContainerMetrics, ...] = ()
