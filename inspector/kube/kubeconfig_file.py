"""Reads and merges kubeconfig files as client-go does. No error quotes their content."""

import os
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import replace

from inspector.kube.scrub import remember
from inspector.kube.yaml_file import parse_yaml
from inspector.model.errors import InputError

_SIZE_LIMIT = 64 << 20
_SECRET_NAME = re.compile(r"secret|token|passw|credential|(?:api|access|private)[-_]?key", re.IGNORECASE)

# `--kubeconfig <(command)` can be read only once.
_pipes: dict[str, bytes] = {}


class _Entry(msgspec.Struct, frozen=True, rename="kebab"):
    """A part of a kubeconfig. It is never printed, as it may hold credentials."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def __rich_repr__(self) -> list[Any]:
        return []


class EnvironmentVariable(_Entry, frozen=True):
    """One variable for a credential plugin."""

    name: str = ""
    value: str = ""


class Extension(_Entry, frozen=True):
    """A setting for another program, which a credential plugin may be given."""

    name: str = ""
    extension: Any = None


class ClusterEntry(_Entry, frozen=True):
    """Where a server is, and whom to trust for it."""

    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class ExecPlugin(_Entry, frozen=True, rename="camel"):
    """A command that prints a credential."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[EnvironmentVariable, ...] = ()
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(_Entry, frozen=True):
    """The older form of a login, of which only OIDC is left."""

    name: str = ""
    config: dict[str, str] = {}


class UserEntry(_Entry, frozen=True):
    """The credentials to send, and whom to impersonate."""

    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: ExecPlugin | None = None


class ContextEntry(_Entry, frozen=True):
    """A cluster, a user and a namespace that go together."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedCluster(_Entry, frozen=True):
    name: str = ""
    cluster: ClusterEntry = ClusterEntry()


class _NamedUser(_Entry, frozen=True):
    name: str = ""
    user: UserEntry = field(default_factory=UserEntry)


class _NamedContext(_Entry, frozen=True):
    name: str = ""
    context: ContextEntry = ContextEntry()


class _File(_Entry, frozen=True):
    kind: str = ""
    current_context: str = ""
    clusters: tuple[_NamedCluster, ...] = ()
    users: tuple[_NamedUser, ...] = ()
    contexts: tuple[_NamedContext, ...] = ()


class Kubeconfig(msgspec.Struct):
    """Several files merged, with every path made absolute."""

    current_context: str = ""
    clusters: dict[str, ClusterEntry] = {}
    users: dict[str, UserEntry] = {}
    contexts: dict[str, ContextEntry] = {}


def load(paths: Iterable[str]) -> Kubeconfig:
    """The first file to define a name, or a current context, wins. Missing files are skipped."""
    merged = Kubeconfig()
    for path in paths:
        file = _read(path)
        folder = os.path.dirname(os.path.abspath(path))
        merged.current_context = merged.current_context or file.current_context
        for context in file.contexts:
            merged.contexts.setdefault(context.name, context.context)
        for cluster in file.clusters:
            authority = _absolute(folder, cluster.cluster.certificate_authority)
            merged.clusters.setdefault(cluster.name, replace(cluster.cluster, certificate_authority=authority))
        for user in file.users:
            merged.users.setdefault(user.name, _with_absolute_paths(user.user, folder))
    return merged


def remember_secrets(user: UserEntry) -> None:
    remember(user.token, user.password, user.client_key_data)
    if user.auth_provider:
        remember(*(value for name, value in user.auth_provider.config.items() if _SECRET_NAME.search(name)))
    if user.exec:
        # A plugin's error may repeat its environment. A path to a secret is no secret, and helps to find the fault.
        environment = os.environ | {variable.name: variable.value for variable in user.exec.env}
        remember(
            *(text for name, text in environment.items() if _SECRET_NAME.search(name) and not os.path.exists(text))
        )
        for argument, following in zip(user.exec.args, (*user.exec.args[1:], ""), strict=False):
            flag, equals, value = argument.partition("=")
            if flag.startswith("-") and _SECRET_NAME.search(flag):
                remember(value if equals else following)


def _read(path: str) -> _File:
    try:
        content = _pipes.get(path)
        if content is None:
            with open(path, "rb") as stream:
                content = stream.read(_SIZE_LIMIT)
            if not os.path.isfile(path):
                _pipes[path] = content
    except FileNotFoundError:
        return _File()
    except OSError as error:
        raise InputError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    file = parse_yaml(content, _File, f"{path} is not a valid kubeconfig")
    if file.kind not in ("", "Config"):
        raise InputError(f"{path} is not a kubeconfig: its kind is not Config")
    for section, entries in (("cluster", file.clusters), ("user", file.users), ("context", file.contexts)):
        seen: set[str] = set()
        for entry in entries:
            if entry.name in seen:
                raise InputError(f'{path} is not a valid kubeconfig: it defines the {section} "{entry.name}" twice')
            seen.add(entry.name)
    return file


def _absolute(folder: str, path: str) -> str:
    return path and os.path.normpath(os.path.join(folder, path))


def _with_absolute_paths(user: UserEntry, folder: str) -> UserEntry:
    plugin = user.exec
    if plugin and os.sep in plugin.command:  # a bare name is looked up on PATH
        plugin = replace(plugin, command=_absolute(folder, plugin.command))
    return replace(
        user,
        client_certificate=_absolute(folder, user.client_certificate),
        client_key=_absolute(folder, user.client_key),
        token_file=_absolute(folder, user.token_file),
        exec=plugin,
    )
