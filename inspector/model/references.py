"""What a pod refers to by name, which decides what its node's credential can reach."""

from inspector.model.meta import KubeObject


class PodReferences(KubeObject, frozen=True):
    pass


class AuthenticationConfig(KubeObject, frozen=True):
    """The ConfigMap kube-system/extension-apiserver-authentication, which holds public certificates."""

    data: dict[str, str] = {}
