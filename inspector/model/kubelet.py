"""A kubelet's own answers, shaped like an object so that they are stored and saved like one."""

from inspector.model.meta import KubeObject


class KubeletReport(KubeObject, frozen=True):
    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)
