"""The certificate authorities that a cluster trusts for clients, and when they expire."""

import re
from dataclasses import dataclass
from datetime import datetime

from inspector.model.references import AuthenticationConfig

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_PURPOSES = {"client-ca-file": "client", "requestheader-client-ca-file": "request-header"}


@dataclass(frozen=True, slots=True)
class Certificate:
    """As much of a certificate as says whose it is and when it expires."""

    subject: str
    not_after: datetime
    fingerprint: str  # SHA-256, in hex

    def seconds_left(self, now: float) -> float:
        """The time until it expires, which is negative once it has."""
        return self.not_after.timestamp() - now


@dataclass(frozen=True, slots=True)
class Bundle:
    """The certificates in one PEM text."""

    certificates: tuple[Certificate, ...]
    unreadable: int  # parts that are not valid certificates


def read_bundle(pem: str) -> Bundle:
    """The certificates in a PEM text. One that cannot be read does not hide the rest."""
    if not pem.strip():
        return Bundle((), 0)
    parsed = [_parse(block) for block in _PEM.findall(pem)] or [None]
    return Bundle(tuple(filter(None, parsed)), parsed.count(None))


def cluster_authorities(config: AuthenticationConfig) -> dict[str, Bundle]:
    """The trusted authorities by purpose: "client" for kubelets and users, "request-header" for aggregated APIs."""
    return {purpose: read_bundle(config.data[key]) for key, purpose in _PURPOSES.items() if config.data.get(key)}


def _parse(block: str) -> Certificate | None:
    from cryptography import x509
    from cryptography.hazmat.primitives.hashes import SHA256

    try:
        certificate = x509.load_pem_x509_certificate(block.encode())
        return Certificate(
            certificate.subject.rfc4514_string(),
            certificate.not_valid_after_utc,
            certificate.fingerprint(SHA256()).hex(),
        )
    except (ValueError, TypeError, x509.InvalidVersion):
        return None
