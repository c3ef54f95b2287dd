"""Credentials, and the kubeconfig files that hold them."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass
class User:
    name: str
    token: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    kubeconfig: Path | None = None


def write_kubeconfig(path, server, ca, user, namespace=None):
    """A self-contained kubeconfig whose only context and cluster are both called "lab"."""
    if user.token:
        credentials = {"token": user.token}
    else:
        credentials = {"client-certificate-data": _data(user.certificate), "client-key-data": _data(user.key)}
    context = {"cluster": "lab", "user": user.name} | ({"namespace": namespace} if namespace else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority-data": _data(ca)}}],
        "users": [{"name": user.name, "user": credentials}],
        "contexts": [{"name": "lab", "context": context}],
    }
    path.write_text(json.dumps(config, indent=2))
    path.chmod(0o600)
    return path


def _data(path):
    return base64.b64encode(path.read_bytes()).decode()
