"""Dynamic resource allocation."""

from inspector.model.meta import KubeObject


class ResourceSlice(KubeObject, frozen=True):
    pass


class ResourceClaim(KubeObject, frozen=True):
    pass
