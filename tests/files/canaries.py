"""Objects that the API server accepts, with a canary in every place that is redacted."""

from inspector.files.redact import redact_as
from inspector.model.kinds import kind_of
from tests.lab import objects, programs

CANARY = "c4nary"
_EXEC = {"exec": {"command": ["login", CANARY]}}
_HTTP = {"httpGet": {"port": 80, "path": f"/up?key={CANARY}", "httpHeaders": [{"name": "X-Key", "value": CANARY}]}}
_RUNS = {"command": [CANARY], "args": [f"--key={CANARY}"], "env": [{"name": "KEY", "value": CANARY}]}
_PROBED = _RUNS | {
    "livenessProbe": _EXEC,
    "readinessProbe": _HTTP,
    "startupProbe": _EXEC,
    "lifecycle": {"postStart": _EXEC, "preStop": _HTTP},
}
_NOTE = {"annotations": {"example.com/note": CANARY}}
_CSI = {"driver": objects.DRIVER, "volumeAttributes": {"key": CANARY}}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_SPEC = {
    "containers": [objects.container(**_PROBED)],
    "initContainers": [objects.container("init", **_RUNS)],
    "volumes": [
        {"name": "csi", "csi": _CSI},
        {"name": "flex", "flexVolume": {"driver": "example/flex", "options": {"key": CANARY}}},
        {"name": "git", "gitRepo": {"repository": f"https://me:{CANARY}@git.example/repository"}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"metadata": _NOTE, "spec": _CLAIM}}},
    ],
}
_OPAQUE = {"opaque": {"driver": "gpu.example.com", "parameters": {"nested": {"key": CANARY}}}}
DEBUGGER = objects.container("debug", **_RUNS)


def redact(document):
    return redact_as(kind_of(document), document)


def planted(name, node, namespace):
    pod = objects.pod(name, node, namespace, spec=_SPEC, **_NOTE)
    ended = {"terminated": {"exitCode": 1, "message": CANARY}}
    pod["status"]["containerStatuses"][0]["lastState"] = ended
    pod["status"]["initContainerStatuses"][0]["state"] = ended
    daemonset = objects.daemonset(name, namespace, pod_spec=_SPEC, **_NOTE)
    daemonset["spec"]["template"]["metadata"] |= _NOTE
    options = {"mountOptions": ["ro", f"password={CANARY}"]}
    storage_class = {"provisioner": objects.DRIVER, "parameters": {"key": CANARY}} | options
    devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}], "config": [_OPAQUE]}
    result = {"request": "gpu", "driver": "gpu.example.com", "pool": node, "device": "gpu-0"}
    allocation = {"devices": {"results": [result], "config": [_OPAQUE | {"source": "FromClaim"}]}}
    claim = {"spec": {"devices": devices}, "status": {"allocation": allocation}}
    return [
        objects.node(node, **_NOTE),
        pod,
        daemonset,
        objects.pv(name, source={"csi": _CSI | {"volumeHandle": name}}, spec=options, **_NOTE),
        objects.attachment(name, node, status={"attachmentMetadata": {"key": CANARY}}, **_NOTE),
        objects.build("storage.k8s.io/v1", "StorageClass", name, None, storage_class, **_NOTE),
        objects.build("resource.k8s.io/v1", "ResourceClaim", name, namespace, claim, **_NOTE),
    ]


def planted_for_the_lab(name, namespace):
    return [each for each in planted(name, name, namespace) if programs.HAS_DRA or each["kind"] != "ResourceClaim"]
