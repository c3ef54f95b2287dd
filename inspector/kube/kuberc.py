"""kubectl's policy on which credential plugins may run, from the user's kuberc file."""

import os
import shutil
from pathlib import Path

import msgspec

from inspector.kube.errors import CredentialError
from inspector.kube.kubeconfig import kube_folder
from inspector.kube.yaml_file import parse_documents
from inspector.model.errors import InputError


class _AllowedPlugin(msgspec.Struct):
    command: str = ""
    name: str = ""  # what kubectl 1.35 calls the command


class _Preference(msgspec.Struct, rename="camel"):
    credential_plugin_policy: str = ""
    credential_plugin_allowlist: list[_AllowedPlugin] | None = None


def check_plugin(command: str) -> None:
    """Raises a CredentialError unless the command may run. A kuberc that cannot be understood allows none."""
    named = os.environ.get("KUBERC")
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return
    path = named or os.path.join(kube_folder(), "kuberc")
    if not named and not os.path.lexists(path):
        return
    refusal = f"the credential plugin {command} may not run"
    try:
        preferences = parse_documents(Path(path).read_bytes(), _Preference, f"{path} is not a valid kuberc")
    except OSError as error:
        raise CredentialError(f"{refusal}: cannot read the kuberc {path}: {error.strerror}") from None
    except InputError as error:
        raise CredentialError(f"{refusal}: {error}") from None
    for preference in preferences:
        if objection := _objection(preference, command):
            raise CredentialError(f"{refusal}: {objection} in {path}")


def _objection(preference: _Preference, command: str) -> str | None:
    policy, allowlist = preference.credential_plugin_policy, preference.credential_plugin_allowlist
    if policy == "DenyAll":
        return "credentialPluginPolicy is DenyAll"
    if policy == "Allowlist":
        if any(_is_same_program(entry.command or entry.name, command) for entry in allowlist or []):
            return None
        return "it is not on the credentialPluginAllowlist"
    if policy not in ("", "AllowAll"):
        return "credentialPluginPolicy is not AllowAll, DenyAll or Allowlist"
    if allowlist is not None:
        return "there is a credentialPluginAllowlist, but credentialPluginPolicy is not Allowlist"
    return None


def _is_same_program(allowed: str, command: str) -> bool:
    """Both are looked up on PATH. As in kubectl, links are not followed and there are no wildcards."""
    return (shutil.which(allowed) or allowed) == (shutil.which(command) or command)
