"""EndpointSlices, and the namespace labels that Istio reads."""

from inspector.model.meta import KubeObject, LabelledMeta


class EndpointSlice(KubeObject, frozen=True):
    metadata: LabelledMeta


class Namespace(KubeObject, frozen=True):
    metadata: LabelledMeta
