from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, NoEncryption, PrivateFormat

from inspector.analysis.inventory.certificates import cluster_authorities, read_bundle
from inspector.kube.errors import CredentialError
from inspector.kube.tls import make_context
from inspector.model.errors import InputError
from inspector.model.references import AuthenticationConfig
from tests.kube import servers

EXPIRY = datetime(2099, 1, 2, tzinfo=UTC)


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


def issue(key, name, extension):
    """Signed by "old-ca", without the key identifiers that Python 3.13 asks for by default."""
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={text}") for text in ("old-ca", name))
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, datetime.now(UTC) - timedelta(1), EXPIRY)
    return builder.add_extension(extension, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


@pytest.fixture(scope="module")
def authority(key):
    return issue(key, "old-ca", x509.BasicConstraints(True, None))


def test_a_certificate_without_key_identifiers_is_accepted(key, authority, pki, home, stack, open_connection):
    names = x509.load_pem_x509_certificate(pki.certificate.read_bytes()).extensions
    old = type(pki)(certificate=home / "server.crt", key=home / "server.key")
    old.certificate.write_bytes(issue(key, "server", names.get_extension_for_class(x509.SubjectAlternativeName).value))
    old.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    (home / "ca.crt").write_bytes("# Zürich\n".encode() + authority)
    server = stack.enter_context(servers.Server(servers.Scripted, servers.server_tls(old), script=lambda r: r.reply()))
    assert open_connection(server.url, home / "ca.crt", {}).get("/version") == b"{}"


@pytest.mark.parametrize("form", [PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL])
@pytest.mark.parametrize("chain", [1, 3, 30])
def test_keys_load_without_leaving_a_file(key, authority, form, chain, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    make_context(authority, authority * chain, key.private_bytes(Encoding.PEM, form, NoEncryption()), insecure=False)
    assert list(tmp_path.iterdir()) == []


def test_an_encrypted_key_and_a_broken_authority_are_explained(key, authority):
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"word"))
    with pytest.raises(CredentialError, match="unencrypted"):
        make_context(authority, authority, locked, insecure=False)
    with pytest.raises(InputError, match="no valid PEM"):
        make_context(b"nonsense", b"", b"", insecure=False)


def test_a_bad_certificate_in_a_bundle_hides_no_other(authority):
    broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    config = msgspec.convert(
        {"metadata": {"name": "a"}, "data": {"client-ca-file": broken + authority.decode(), "other": "x"}},
        AuthenticationConfig,
    )
    ((purpose, bundle),) = cluster_authorities(config).items()
    (certificate,) = bundle.certificates
    assert (purpose, bundle.unreadable, certificate.subject) == ("client", 1, "CN=old-ca")
    assert certificate.seconds_left(EXPIRY.timestamp() + 5) == -5
    assert (read_bundle("nonsense").unreadable, read_bundle("").unreadable) == (1, 0)
