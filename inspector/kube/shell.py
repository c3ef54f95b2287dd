"""Commands for the user to copy: quoted for a POSIX shell, aimed at the cluster in view, and without a token."""

import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

from inspector.kube.options import ConnectionOptions

if TYPE_CHECKING:
    from inspector.kube.kubeconfig import Target


def connection_flags(options: ConnectionOptions, target: "Target") -> tuple[str, ...]:
    """The context is named even if it is the current one, which may have changed by the time of pasting."""
    given = [
        ("--kubeconfig", options.kubeconfig),
        ("--context", None if target.in_cluster else target.context),
        ("--cluster", options.cluster),
        ("--user", options.user),
        ("--server", options.server and target.server),  # the target's has no password
        ("--as", options.as_user),
        *(("--as-group", group) for group in options.as_groups),
        ("--certificate-authority", options.certificate_authority),
        ("--client-certificate", options.client_certificate),
        ("--client-key", options.client_key),
        ("--tls-server-name", options.tls_server_name),
    ]
    words = [word for flag, value in given if value for word in (flag, value)]
    return (*words, "--insecure-skip-tls-verify") if options.insecure_skip_tls_verify else tuple(words)


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    """Characters that cannot be shown are written as $'\\x1b', so that what is shown is what would run."""
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="backslashreplace")
    spelled = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in data)
    return f"$'{''.join(spelled)}'"
