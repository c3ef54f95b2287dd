"""A TLS context that accepts what kubectl accepts, built without leaving a key on disk."""

import contextlib
import os
import re
import ssl
import tempfile
from collections.abc import Iterator

from inspector.kube.errors import CredentialError
from inspector.model.errors import InputError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_PIPE_CAPACITY = 16384  # the smallest among Linux and macOS


def certificates_in(pem: bytes) -> list[bytes]:
    return _CERTIFICATE.findall(pem)


def make_context(authority: bytes, certificate: bytes, key: bytes, *, insecure: bool) -> ssl.SSLContext:
    # Not create_default_context(): from Python 3.13 it refuses certificates that many clusters have.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts any listed certificate, root or not
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=b"\n".join(certificates_in(authority)).decode() or "none")
        except ssl.SSLError:
            raise InputError("the certificate authority holds no valid PEM certificate") from None
    else:
        context.load_default_certs()
    if certificate:
        try:
            with _as_file(certificate) as certificate_path, _as_file(key) as key_path:
                context.load_cert_chain(certificate_path, key_path, password="")  # else OpenSSL would prompt
        except OSError:
            raise CredentialError("the client certificate and key are not a matching pair in unencrypted PEM") from None
    return context


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """The ssl module loads keys only by path. A pipe has one, and no kill can leave it behind."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            fits = len(content) <= _PIPE_CAPACITY and os.path.exists(f"/dev/fd/{reading}")
            if fits:
                pipe.write(content)
        if fits:
            yield f"/dev/fd/{reading}"
            return
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "pem")
        with open(path, "wb") as file:
            file.write(content)
        yield path
