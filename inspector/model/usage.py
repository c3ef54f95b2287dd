"""Usage as metrics-server reports it."""

from inspector.model.meta import KubeObject


class NodeMetrics(KubeObject, frozen=True):
    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)


class PodMetrics(KubeObject, frozen=True):
    pass
