"""The credential to send now: read from the kubeconfig, a file or a plugin, and renewed once for all threads."""

import base64
import json
import math
import threading
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import msgspec

from inspector.kube.errors import CredentialError
from inspector.kube.kubeconfig import Target, read_pem
from inspector.kube.kubeconfig_file import AuthProvider, ExecPlugin, UserEntry
from inspector.kube.plugin import PluginCancelledError, PluginRunner
from inspector.kube.scrub import remember
from inspector.kube.yaml_file import parse_yaml
from inspector.model.errors import InputError

_REREAD_SECONDS = 60.0
# Twenty watches meet the same failure at once, and must not run the plugin twenty times.
_PAUSE_AFTER_FAILURE = 5.0
_PAUSE_AFTER_CANCEL = 30.0


@dataclass(frozen=True, slots=True)
class Credential:
    """What proves who we are: an Authorization header, a client certificate, or both."""

    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: float = field(default=math.inf, compare=False)  # on the local clock, which runs on through sleep


class _ExecStatus(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    status: _ExecStatus | None = None


class Credentials:
    """Keeps the current credential of one user, for all threads."""

    def __init__(self, target: Target, plugins: PluginRunner) -> None:
        self.target = target
        self._plugins = plugins
        self._lock = threading.Lock()
        self._credential: Credential | None = None
        self._failure = ""
        self._paused_until = 0.0
        self._renewed_after_401 = -math.inf

    def current(self) -> Credential:
        with self._lock:
            if self._credential is None or time.time() >= self._credential.expires:
                self._credential = self._obtain()
            return self._credential

    def rejected(self, credential: Credential) -> None:
        """The server answered 401 to this credential, so the next one is obtained afresh."""
        with self._lock:
            just_renewed = time.monotonic() - self._renewed_after_401 < _PAUSE_AFTER_FAILURE
            if credential is self._credential and not (just_renewed and active_plugin(self.target.user_entry)):
                self._credential = replace(credential, expires=0)
                self._renewed_after_401 = math.inf

    def _obtain(self) -> Credential:
        plugin = active_plugin(self.target.user_entry)
        if plugin is None:
            return self._read_files()
        if time.monotonic() < self._paused_until:
            raise CredentialError(self._failure)
        try:
            return _from_plugin(plugin, self._plugins.run(plugin, self.target))
        except CredentialError as error:
            pause = _PAUSE_AFTER_CANCEL if isinstance(error, PluginCancelledError) else _PAUSE_AFTER_FAILURE
            self._failure, self._paused_until = str(error), time.monotonic() + pause
            raise
        finally:
            if self._renewed_after_401 == math.inf:
                self._renewed_after_401 = time.monotonic()

    def _read_files(self) -> Credential:
        try:
            return _from_user(self.target.user_entry)
        except InputError as error:
            if self._credential is None:
                raise CredentialError(str(error)) from None
            return self._credential  # a file that is being replaced is missing for a moment


def active_plugin(user: UserEntry) -> ExecPlugin | None:
    """As in kubectl, any other credential takes precedence over the plugin."""
    other = user.token or user.token_file or user.username or user.client_certificate or user.client_certificate_data
    return None if other else user.exec


def method(user: UserEntry) -> str:
    """How the user authenticates, in words."""
    parts = []
    if user.client_certificate or user.client_certificate_data:
        parts.append("client certificate")
    if user.token_file:
        parts.append(f"token file {user.token_file}")
    elif user.token:
        parts.append("token")
    if user.username:
        parts.append("password")
    if user.auth_provider:
        parts.append(f"auth-provider {user.auth_provider.name}")
    if plugin := active_plugin(user):
        parts.append(f"plugin {plugin.command}")
    words = " and ".join(parts) or "none"
    return f"{words}, impersonating {user.as_user}" if user.as_user else words


def _from_user(user: UserEntry) -> Credential:
    certificate = read_pem("client-certificate", user.client_certificate, user.client_certificate_data)
    key = read_pem("client-key", user.client_key, user.client_key_data) if certificate else b""
    remember(key)
    authorization = ""
    if token := _read_token_file(user) if user.token_file else user.token:
        authorization = _bearer(token)
    elif user.username:
        pair = base64.b64encode(f"{user.username}:{user.password}".encode(errors="replace")).decode()
        remember(pair)
        authorization = f"Basic {pair}"
    elif user.auth_provider:
        authorization = _bearer(_oidc_token(user.auth_provider))
    return Credential(authorization, certificate, key, time.time() + _REREAD_SECONDS)


def _read_token_file(user: UserEntry) -> str:
    try:
        token = Path(user.token_file).read_text(encoding="utf-8", errors="replace").strip()
        cause = "it is empty"
    except (OSError, ValueError) as error:
        token, cause = "", getattr(error, "strerror", "bad name")
    if not (token or user.token):
        raise InputError(f"cannot read the token file {user.token_file}: {cause}")
    return token or user.token


def _bearer(token: str) -> str:
    remember(token)
    if not (token.isascii() and token.isprintable()):  # http.client's own complaint would quote it
        raise CredentialError("the token holds a line break or another character that cannot be sent")
    return f"Bearer {token}"


def _oidc_token(provider: AuthProvider) -> str:
    if provider.name != "oidc":
        raise CredentialError(
            f'the auth-provider "{provider.name}" is no longer supported, here or in kubectl: use an exec plugin '
            "(gke-gcloud-auth-plugin for GKE, kubelogin for AKS)"
        )
    token = provider.config.get("id-token", "")
    try:
        claims = token.split(".")[1]
        valid = json.loads(base64.urlsafe_b64decode(claims + "=" * (-len(claims) % 4)))["exp"] > time.time()
    except (ValueError, LookupError, TypeError):
        valid = False
    if not valid:
        # Refreshing uses up the refresh token, and only kubectl may write the new one to the kubeconfig.
        raise CredentialError(
            "the OIDC id-token in the kubeconfig is missing or has expired: "
            "run `kubectl auth whoami` with the same context to refresh it"
        )
    return token


def _from_plugin(plugin: ExecPlugin, output: bytes) -> Credential:
    def refuse(problem: str) -> CredentialError:
        return CredentialError(f"the credential plugin {Path(plugin.command).name} {problem}")

    try:
        answer = parse_yaml(output, _ExecCredential, "not an ExecCredential")
    except InputError:
        raise refuse("did not print an ExecCredential") from None
    status = answer.status or _ExecStatus()
    certificate, key = (status.client_certificate_data or "").encode(), (status.client_key_data or "").encode()
    remember(status.token, key)
    if answer.api_version != plugin.api_version:
        raise refuse(f"answered with another apiVersion than the kubeconfig's {plugin.api_version}")
    if bool(certificate) != bool(key):
        raise refuse("gave a certificate or a key, but not both")
    if not (status.token or certificate):
        raise refuse("gave neither a token nor a certificate")
    expires = status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf
    return Credential(_bearer(status.token) if status.token else "", certificate, key, expires)
