"""A static pod manifest, as read from a folder or a URL."""

from inspector.model.meta import KubeObject


class Manifest(KubeObject, frozen=True):
    pass
