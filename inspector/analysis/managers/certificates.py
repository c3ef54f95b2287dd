"""The certificates that a node's kubelet has asked for and not been given."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.wording import reason_and_message
from inspector.model.certificate_request import NODE_USER, SERVING_SIGNER, CertificateRequest
from inspector.model.kinds import CLIENT_CERTIFICATE_REQUESTS, NODES, SERVING_CERTIFICATE_REQUESTS
from inspector.model.meta import find_condition
from inspector.model.units import epoch
from inspector.store.derived import Grouping
from inspector.store.store import Store

CERTIFICATE_KINDS = (CLIENT_CERTIFICATE_REQUESTS, SERVING_CERTIFICATE_REQUESTS)
UNANSWERED_REQUESTS = Grouping(CLIENT_CERTIFICATE_REQUESTS, lambda request: [] if request.status.certificate else [""])


class RequestState(StrEnum):
    """Where a request has stopped."""

    PENDING = "pending"  # nobody has approved it
    UNSIGNED = "unsigned"  # it is approved, and no signer has issued it
    REFUSED = "refused"  # it was denied, or its signer failed it


@dataclass(frozen=True, slots=True)
class MissingCertificate:
    """A kubelet's requests to one signer since it was last given a certificate."""

    newest: CertificateRequest  # the one that the kubelet waits for
    state: RequestState
    count: int
    since: float | None
    refusal: str  # the reason and message, if it was refused

    @property
    def serving(self) -> bool:
        """Whether it is for the kubelet's own port, and not for its calls to the API server."""
        return self.newest.spec.signer_name == SERVING_SIGNER

    @property
    def first_join(self) -> bool:
        return not self.newest.spec.username.startswith(NODE_USER)


def missing_certificates(store: Store, node: str) -> list[MissingCertificate]:
    """The client certificate, then the serving one. A kubelet that is ignored asks again."""
    found = []
    for kind in CERTIFICATE_KINDS:
        waiting: list[CertificateRequest] = []
        for request in sorted(store.on_node(kind, node), key=lambda each: (_created(each) or 0, each.name)):
            if request.status.certificate:
                waiting.clear()
            else:
                waiting.append(request)
        if waiting:
            found.append(_missing(waiting))
    return found


def kubelets_kept_out(store: Store) -> tuple[str, ...]:
    """The machines that have no Node, and wait for the certificate with which to register one."""
    if not store.coverage(NODES).whole:
        return ()
    names = {name for each in UNANSWERED_REQUESTS.of(store)[""].values() for name in each.nodes()}
    absent = sorted(name for name in names if name and name not in store.nodes)
    return tuple(name for name in absent if any(each.first_join for each in missing_certificates(store, name)))


def _missing(waiting: list[CertificateRequest]) -> MissingCertificate:
    conditions = waiting[-1].status.conditions
    state, refusal = RequestState.PENDING, ""
    if refused := find_condition(conditions, "Denied") or find_condition(conditions, "Failed"):
        state, refusal = RequestState.REFUSED, reason_and_message(refused)
    elif find_condition(conditions, "Approved"):
        state = RequestState.UNSIGNED
    return MissingCertificate(waiting[-1], state, len(waiting), _created(waiting[0]), refusal)


def _created(request: CertificateRequest) -> float | None:
    return epoch(request.metadata.creation_timestamp)
