"""A KUBECONFIG under which another program reaches our cluster as our user, without any flag."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from inspector.kube import kubeconfig_file
from inspector.kube.kubeconfig import Target, kubeconfig_paths
from inspector.kube.options import ConnectionOptions

_OWN_NAME = "kube-node-inspector"


def write_child_kubeconfig(options: ConnectionOptions, target: Target, folder: Path) -> str:
    """Write a small kubeconfig into a private folder, and return the value of KUBECONFIG that puts it first.

    It pins our context, whatever the current one is or becomes. The user's other contexts stay usable. Credentials
    are copied only if the user's files do not give them as we use them, as with --as, --token or a pipe.
    """
    files = [path for path in kubeconfig_paths(options) if os.path.isfile(path)]
    theirs = kubeconfig_file.load(files)
    name = target.context or _OWN_NAME
    context = {"cluster": target.cluster, "user": target.user, "namespace": target.namespace}
    config: dict[str, Any] = {"apiVersion": "v1", "kind": "Config", "current-context": name}
    if theirs.clusters.get(target.cluster) != target.cluster_entry:
        authority = target.cluster_entry.certificate_authority
        cluster = replace(target.cluster_entry, certificate_authority=authority and os.path.abspath(authority))
        context["cluster"] = _OWN_NAME
        config["clusters"] = [{"name": _OWN_NAME, "cluster": _given_fields(cluster)}]
    if theirs.users.get(target.user) != target.user_entry:
        context["user"] = _OWN_NAME
        config["users"] = [{"name": _OWN_NAME, "user": _given_fields(target.user_entry)}]
    config["contexts"] = [{"name": name, "context": context}]
    path = folder / "kubeconfig"
    path.touch(mode=0o600)
    path.write_bytes(msgspec.json.encode(config))
    return os.pathsep.join([str(path), *files])


def _given_fields(entry: msgspec.Struct) -> dict[str, Any]:
    return {key: value for key, value in msgspec.to_builtins(entry).items() if value}
