"""Decides which server to talk to, and as whom, from kubeconfigs and flags, by kubectl's rules."""

import base64
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from inspector.kube import kubeconfig_file
from inspector.kube.kubeconfig_file import ClusterEntry, ContextEntry, ExecPlugin, Kubeconfig, UserEntry
from inspector.kube.options import ConnectionOptions
from inspector.kube.scrub import remember
from inspector.model.errors import ClusterError, InputError
from inspector.model.suggestion import did_you_mean
from inspector.model.units import some_of

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_IN_CLUSTER = "in-cluster"
_EXEC_V1 = "client.authentication.k8s.io/v1"
_SERVER_NAME = re.compile(r"(?:[\w:*-]{1,63}(?:\.|$))*", re.ASCII)
_DEMO_HINT = "To look around without a cluster, use --demo."


@dataclass(frozen=True, slots=True)
class Target:
    """The server to talk to, and as whom. Names are those of the kubeconfig, and empty where it gives none."""

    context: str
    cluster: str
    server: str
    user: str
    namespace: str
    files: tuple[str, ...]  # kubeconfigs, present or not, and the files that hold credentials and CAs
    cluster_entry: ClusterEntry = field(default_factory=ClusterEntry, repr=False)
    user_entry: UserEntry = field(default_factory=UserEntry, repr=False)
    authority: bytes = field(default=b"", repr=False)  # PEM; empty for the system's CAs
    in_cluster: bool = False  # we are a pod's service account, and the names are ours


def context_names(options: ConnectionOptions) -> list[str]:
    return sorted(kubeconfig_file.load(kubeconfig_paths(options)).contexts)


def selected_context(options: ConnectionOptions) -> str:
    return options.context or kubeconfig_file.load(kubeconfig_paths(options)).current_context


def resolve(options: ConnectionOptions) -> Target:
    remember(options.token)
    paths = kubeconfig_paths(options)
    config = kubeconfig_file.load(paths)
    context_name = options.context or config.current_context
    if context_name and context_name not in config.contexts:
        hint = did_you_mean(context_name, config.contexts)
        raise InputError(f'the context "{context_name}" does not exist.{hint} {_list_contexts(config)}')
    context = config.contexts.get(context_name, ContextEntry())
    cluster_name, user_name = options.cluster or context.cluster, options.user or context.user
    if options.cluster and options.cluster not in config.clusters:
        raise InputError(f'the kubeconfig has no cluster "{options.cluster}"')
    if options.user and options.user not in config.users:
        raise InputError(f'the kubeconfig has no user "{options.user}"')
    cluster, user = config.clusters.get(cluster_name, ClusterEntry()), config.users.get(user_name, UserEntry())
    namespace = context.namespace

    in_cluster = not (cluster.server or options.server)
    if in_cluster:
        # A context that was chosen but is incomplete must not silently become the cluster that we run in.
        if context_name or cluster_name or not (account := _service_account(options)):
            raise _no_server(config, paths, context_name, cluster_name)
        cluster, user, namespace = account
        context_name = cluster_name = user_name = _IN_CLUSTER

    cluster, user = _override_cluster(cluster, options), _override_user(user, options)
    kubeconfig_file.remember_secrets(user)
    server = _server_url(cluster.server)
    _check_cluster(cluster)
    _check_user(user, user_name)
    if server.startswith("http://"):  # credentials never travel in the clear
        user = UserEntry(
            as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups, as_user_extra=user.as_user_extra
        )
    elif user_name and user_name not in config.users and not in_cluster and user == UserEntry():
        raise InputError(f'the context "{context_name}" names the user "{user_name}", which no kubeconfig defines')
    authority = read_pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    credential_files = (user.token_file, user.client_certificate, user.client_key, cluster.certificate_authority)
    files = (*paths, *filter(None, credential_files))
    return Target(context_name, cluster_name, server, user_name, namespace, files, cluster, user, authority, in_cluster)


def read_pem(setting: str, path: str, data: str) -> bytes:
    """The content of a setting that a kubeconfig gives either as a file or inline."""
    if data:
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            raise InputError(f"{setting}-data in the kubeconfig is not valid base64") from None
    try:
        return Path(path).read_bytes() if path else b""
    except (OSError, ValueError) as error:
        # Content pasted under the wrong key arrives here as a path.
        shown = path if len(path) < 200 and "-----" not in path else f"(is {setting}-data meant?)"
        raise InputError(f"cannot read the {setting} file {shown}: {getattr(error, 'strerror', 'bad name')}") from None


def kube_folder() -> str:
    """The folder `~/.kube`. On Windows, kubectl takes the first of several homes that has a kubeconfig."""
    if sys.platform != "win32":
        return os.path.join(os.path.expanduser("~"), ".kube")
    home, profile = os.environ.get("HOME"), os.environ.get("USERPROFILE")
    drive, path = os.environ.get("HOMEDRIVE"), os.environ.get("HOMEPATH")
    on_drive = drive + path if drive and path else None
    for each in (home, on_drive, profile):
        if each and os.path.exists(os.path.join(each, ".kube", "config")):
            return os.path.join(each, ".kube")
    existing = (each for each in (home, profile, on_drive) if each and os.path.isdir(each))
    return os.path.join(next(existing, os.path.expanduser("~")), ".kube")


def kubeconfig_paths(options: ConnectionOptions) -> list[str]:
    """The files that kubectl would merge, present or not."""
    if options.kubeconfig:
        if not os.path.exists(options.kubeconfig):
            raise InputError(f"the kubeconfig {options.kubeconfig} does not exist. {_DEMO_HINT}")
        return [os.path.abspath(options.kubeconfig)]
    if listed := os.environ.get("KUBECONFIG"):
        return list(dict.fromkeys(os.path.abspath(path) for path in listed.split(os.pathsep) if path))
    return [os.path.join(kube_folder(), "config")]


def _list_contexts(config: Kubeconfig) -> str:
    names = sorted(config.contexts)
    if not names:
        return "The kubeconfig has no contexts."
    return f"Contexts: {some_of(names, 12)}."


def _no_server(config: Kubeconfig, paths: list[str], context: str, cluster: str) -> Exception:
    if cluster in config.clusters:
        return InputError(f'the cluster "{cluster}" in the kubeconfig has no server')
    if context:
        return InputError(f'the context "{context}" names the cluster "{cluster}", which no kubeconfig defines')
    if config.contexts:
        return InputError(f"the kubeconfig has no current context: choose one with --context. {_list_contexts(config)}")
    return ClusterError(
        f"no cluster is configured: found no kubeconfig with a context at {', '.join(paths)}. "
        f"Set KUBECONFIG or pass --kubeconfig. {_DEMO_HINT}"
    )


def _service_account(options: ConnectionOptions) -> tuple[ClusterEntry, UserEntry, str] | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, authority, namespace = (SERVICE_ACCOUNT / name for name in ("token", "ca.crt", "namespace"))
    if not (host and port and os.path.isfile(token)):
        return None
    cluster = ClusterEntry(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        certificate_authority=str(authority) if os.path.isfile(authority) else "",
    )
    own_namespace = namespace.read_text().strip() if os.access(namespace, os.R_OK) else ""
    user = UserEntry() if options.token else UserEntry(token_file=str(token))
    return cluster, user, os.environ.get("POD_NAMESPACE") or own_namespace


def _override_cluster(cluster: ClusterEntry, options: ConnectionOptions) -> ClusterEntry:
    if options.server or options.tls_server_name:
        server = options.server or cluster.server
        cluster = replace(cluster, server=server, tls_server_name=options.tls_server_name or "")
    if options.insecure_skip_tls_verify or options.certificate_authority:
        cluster = replace(
            cluster,
            insecure_skip_tls_verify=options.insecure_skip_tls_verify,
            certificate_authority=options.certificate_authority or "",
            certificate_authority_data="",
        )
    return cluster


def _override_user(user: UserEntry, options: ConnectionOptions) -> UserEntry:
    if options.token:
        user = replace(user, token=options.token)  # a tokenFile outranks even this, as in kubectl
    if options.client_certificate:
        user = replace(user, client_certificate=os.path.abspath(options.client_certificate), client_certificate_data="")
    if options.client_key:
        user = replace(user, client_key=os.path.abspath(options.client_key), client_key_data="")
    return replace(user, as_user=options.as_user or user.as_user, as_groups=options.as_groups or user.as_groups)


def _server_url(server: str) -> str:
    """Without a trailing slash, a query or a password. Like kubectl, we take a bare host for plain HTTP."""
    try:
        url = urlsplit(server if "://" in server else f"http://{server}")
        remember(url.password)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and server.isprintable()
    except ValueError:
        valid = False
    if not valid or " " in server:
        raise InputError("the server's address is not a URL such as https://HOST:PORT")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def _check_cluster(cluster: ClusterEntry) -> None:
    if not _SERVER_NAME.fullmatch(cluster.tls_server_name):
        raise InputError("tls-server-name is not a host name")
    if cluster.certificate_authority and cluster.certificate_authority_data:
        raise InputError("the cluster has both certificate-authority and certificate-authority-data: remove one")
    if cluster.insecure_skip_tls_verify and (cluster.certificate_authority or cluster.certificate_authority_data):
        raise InputError("a certificate authority cannot be combined with insecure-skip-tls-verify")


def _check_user(user: UserEntry, name: str) -> None:
    if problem := _user_problem(user):
        raise InputError(f'the user "{name}" {problem}' if name else f"the user {problem}")


def _user_problem(user: UserEntry) -> str | None:
    if user.client_certificate and user.client_certificate_data:
        return "has both client-certificate and its -data form"
    if user.client_key and user.client_key_data:
        return "has both client-key and client-key-data"
    if (user.client_certificate or user.client_certificate_data) and not (user.client_key or user.client_key_data):
        return "has a certificate but no key"
    if user.token and (user.username or user.password):
        return "has both a token and a password"
    if user.exec and user.auth_provider:
        return "has both exec and auth-provider"
    if (user.as_groups or user.as_uid or user.as_user_extra) and not user.as_user:
        return "needs --as to impersonate"
    return _exec_problem(user.exec) if user.exec else None


def _exec_problem(plugin: ExecPlugin) -> str | None:
    if not plugin.command:
        return "has an exec plugin without a command"
    if plugin.api_version not in (_EXEC_V1, f"{_EXEC_V1}beta1"):
        return f"has an exec plugin whose apiVersion is neither {_EXEC_V1} nor v1beta1"
    if plugin.api_version == _EXEC_V1 and not plugin.interactive_mode:
        return "has an exec plugin without interactiveMode"
    if plugin.interactive_mode not in ("", "Never", "IfAvailable", "Always"):
        return "has an exec plugin whose interactiveMode is not Never, IfAvailable or Always"
    if not all(variable.name for variable in plugin.env):
        return "has an exec plugin with a nameless environment variable"
    return None
