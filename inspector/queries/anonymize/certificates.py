"""Replaces a CA's certificate, whose subject and key tell the cluster, by one that expires at the same time."""

import re
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from inspector.analysis.inventory.certificates import Certificate, read_bundle
from inspector.model.redaction import REDACTED
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.names import Names

_UNREADABLE = f"-----BEGIN CERTIFICATE-----\n{REDACTED}\n-----END CERTIFICATE-----\n"
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_COMMON_NAME = 64


def stand_in_bundle(pem: str, names: Names, key: Key) -> str:
    bundle = read_bundle(pem)
    return "".join(_stand_in(each, names, key) for each in bundle.certificates) + _UNREADABLE * bundle.unreadable


def _stand_in(original: Certificate, names: Names, key: Key) -> str:
    """Of the subject only the common name is left."""
    common = re.search(r"(?:^|,)CN=([^,]+)", original.subject)
    name = names.of(common[1] if common else original.subject)[:_LONGEST_COMMON_NAME] or "unnamed"
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = Ed25519PrivateKey.from_private_bytes(key.digest(f"certificate {original.fingerprint}"))
    builder = x509.CertificateBuilder(subject, subject, signer.public_key(), 1, _EARLIEST, original.not_after)
    certificate = builder.sign(signer, None)
    if not names.stand_ins.waiting:
        key.add(original.fingerprint, certificate.fingerprint(SHA256()).hex())
    return certificate.public_bytes(Encoding.PEM).decode()
