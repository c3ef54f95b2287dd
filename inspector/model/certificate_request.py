"""A kubelet's request for a certificate, reduced on arrival to who asked for which node, and the answer."""

import base64

from msgspec.structs import force_setattr

from inspector.model.meta import FreeCondition, KubeObject, Model
from inspector.model.redaction import REDACTED

CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING_SIGNER = "kubernetes.io/kubelet-serving"
NODE_USER = "system:node:"
_SUBJECT = f"{REDACTED} CN="


def reduced_request(request: str) -> str:
    """What stands in for `spec.request`: the common name, without the key and the addresses."""
    if request.startswith(REDACTED):
        return request
    from cryptography import x509

    try:
        subject = x509.load_pem_x509_csr(base64.b64decode(request)).subject
        return f"{_SUBJECT}{subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value!s}"
    except (ValueError, TypeError, IndexError, x509.InvalidVersion):
        return REDACTED


class RequestSpec(Model, frozen=True):
    signer_name: str = ""
    username: str = ""
    request: str = ""

    def __post_init__(self) -> None:
        # On a first join the user is a bootstrap token, and only the request names the node.
        if self.request:
            named = self.username.startswith(NODE_USER)
            force_setattr(self, "request", REDACTED if named else reduced_request(self.request))


class RequestStatus(Model, frozen=True):
    conditions: tuple[FreeCondition, ...] = ()
    certificate: str = ""

    def __post_init__(self) -> None:
        if self.certificate:
            force_setattr(self, "certificate", REDACTED)


class CertificateRequest(KubeObject, frozen=True):
    """A CertificateSigningRequest for one of the two signers that kubelets use."""

    spec: RequestSpec = RequestSpec()
    status: RequestStatus = RequestStatus()

    def nodes(self) -> tuple[str, ...]:
        names = (self.spec.username, self.spec.request.removeprefix(_SUBJECT))
        return tuple(name.removeprefix(NODE_USER) for name in names if name.startswith(NODE_USER))[:1]
