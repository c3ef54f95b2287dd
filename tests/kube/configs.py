"""Writes kubeconfigs and credential plugins."""

import base64
import json
import shlex

import yaml

V1 = "client.authentication.k8s.io/v1"


def data(path):
    return base64.b64encode(path.read_bytes()).decode()


def document(cluster, user, name="lab", **changes):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    } | {key.replace("_", "-"): value for key, value in changes.items()}


def write(path, content, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = yaml.safe_dump(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return str(path)


def credential(api_version=V1, **status):
    return json.dumps({"apiVersion": api_version, "kind": "ExecCredential", "status": status})


def say(api_version=V1, **status):
    """A shell command that prints an ExecCredential."""
    return f"printf %s {shlex.quote(credential(api_version, **status))}"


def plugin(path, script, **settings):
    """A user whose exec plugin is this shell script."""
    write(path, f"#!/bin/sh\n{script}\n", 0o700)
    return {"exec": {"command": str(path), "apiVersion": V1, "interactiveMode": "Never"} | settings}


def jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + ".signature"
