"""The flags that aim a command to copy at the cluster in view. A token is never among them."""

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
