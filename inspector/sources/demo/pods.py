"""Pods, at each stage of their life."""

import hashlib

import msgspec

from inspector.model.kinds import NODES, PODS
from inspector.model.pod import Pod
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import BY_KEY, GPU, App, stable_uid
from inspector.sources.demo.cluster import DemoCluster
from inspector.sources.demo.nodes import POOL_LABEL
from inspector.sources.demo.world import World, owner, stamp

APP_LABEL = "app.kubernetes.io/name"
FABRIC_CLAIM = "fabric"
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_GRACE_SECONDS = 30
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]
_TOKEN = {"name": "kube-api-access", "projected": {"sources": [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
]}}  # fmt: skip
_PROXY = {
    "name": "istio-proxy",
    "image": "istio/proxyv2:1.27.1",
    "restartPolicy": "Always",
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
}


def app_of(pod: Pod) -> App | None:
    return BY_KEY.get(f"{pod.metadata.namespace}/{pod.metadata.labels.get(APP_LABEL)}")


def replica_set(world: World, app: App) -> str:
    digest = hashlib.sha256(f"{app.key} {world.revisions.get(app.key, 0)}".encode()).digest()
    return f"{app.name}-" + "".join("456789bcdf"[byte % 10] for byte in digest[:9])


def claim_name(app: App, ordinal: int) -> str:
    return f"data-{app.name}-{ordinal}" if app.kind == "StatefulSet" else f"{app.name}-data"


def template(app: App, ordinal: int = 0) -> RawObject:
    memory = f"{app.memory // 1024}Gi" if app.memory % 1024 == 0 else f"{app.memory}Mi"
    cpu = str(app.cpu // 1000) if app.cpu % 1000 == 0 else f"{app.cpu}m"
    limits = {"memory": memory} | ({GPU: str(app.gpus)} if app.gpus else {})
    requests = {"cpu": cpu, **limits}
    volumes = _volumes(app, ordinal)
    container: RawObject = {
        "name": app.name,
        "image": app.image,
        "resources": {"requests": requests, "limits": requests if app.kind == "StatefulSet" else limits},
        "volumeMounts": [{"name": volume["name"], "mountPath": f"/mnt/{volume['name']}"} for volume in volumes],
    }
    spec: RawObject = {
        "containers": [container],
        "volumes": volumes,
        "serviceAccountName": app.name,
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "tolerations": _DEFAULT_TOLERATIONS + ([{"key": GPU, "operator": "Exists"}] if app.gpus else []),
    }
    if app.kind == "DaemonSet":
        spec.update(tolerations=[{"operator": "Exists"}], hostNetwork=True, priorityClassName="system-node-critical")
    if app.pool:
        spec["nodeSelector"] = {POOL_LABEL: app.pool}
    if app.port:
        container["ports"] = [{"containerPort": app.port, "protocol": "TCP"}]
    if app.secrets:
        container["envFrom"] = [{"secretRef": {"name": secret}} for secret in app.secrets]
    if app.image.startswith("registry.example.com/"):
        spec["imagePullSecrets"] = [{"name": "registry-login"}]
    if app.mesh:
        spec["initContainers"] = [_PROXY]
    return spec


def _volumes(app: App, ordinal: int) -> list[RawObject]:
    volumes: list[RawObject] = [{"name": "config", "configMap": {"name": f"{app.name}-config"}}, _TOKEN]
    if app.disk:
        volumes.append({"name": "data", "persistentVolumeClaim": {"claimName": claim_name(app, ordinal)}})
    if app.shared_claim:
        volumes.append({"name": app.shared_claim, "persistentVolumeClaim": {"claimName": app.shared_claim}})
    if app.scratch:
        volumes.append({"name": "scratch", "emptyDir": {}})
    if app.driver:
        volumes.append({"name": "plugin-dir", "hostPath": {"path": f"/var/lib/kubelet/plugins/{app.driver}/"}})
        volumes.append({"name": "registration-dir", "hostPath": {"path": "/var/lib/kubelet/plugins_registry/"}})
    return volumes


def add_pod(world: World, app: App, ordinal: int, node: str, *, running: bool = False) -> Pod:
    """Without a node, it is left for the scheduler."""
    labels = {APP_LABEL: app.name} | ({"security.istio.io/tlsMode": "istio"} if app.mesh else {})
    kind, controller = app.kind, app.name
    if kind == "Deployment":
        kind, controller = "ReplicaSet", replica_set(world, app)
        labels["pod-template-hash"] = controller.rpartition("-")[2]
    suffix = str(ordinal) if kind == "StatefulSet" else "".join(world.random.choices(_NAME_LETTERS, k=5))
    owners = owner("apps/v1", kind, controller, stable_uid(f"{app.namespace}/{controller}"))
    metadata = world.meta(f"{controller}-{suffix}", app.namespace, labels=labels, ownerReferences=owners)
    spec = template(app, ordinal)
    if app.fabric:
        spec["resourceClaims"] = [{"name": FABRIC_CLAIM, "resourceClaimName": f"{metadata['name']}-{FABRIC_CLAIM}"}]
    status: RawObject = {"phase": "Pending", "qosClass": "Guaranteed" if kind == "StatefulSet" else "Burstable"}
    if node:
        spec["nodeName"] = node
        status |= node_status(world, spec, running=running)
    pod = world.cluster.struct(PODS, world.cluster.put(PODS, {"metadata": metadata, "spec": spec, "status": status}))
    assert pod is not None
    return pod


def node_status(world: World, spec: RawObject, *, running: bool) -> RawObject:
    """What the kubelet reports of a pod whose containers are all running, or all being created."""
    node = world.cluster.struct(NODES, spec["nodeName"])
    assert node is not None
    now, host = world.stamp, node.status.addresses[0].address
    sidecars = spec.get("initContainers", ())
    waiting = {"waiting": {"reason": "PodInitializing" if sidecars else "ContainerCreating"}}
    state = {"running": {"startedAt": now}} if running else waiting

    def of(container: RawObject) -> RawObject:
        name, image = container["name"], container["image"]
        return {"name": name, "image": image, "ready": running, "started": running, "restartCount": 0, "state": state}

    met = {"PodScheduled": True, "Initialized": running or not sidecars, "ContainersReady": running, "Ready": running}
    status: RawObject = {
        "phase": "Running" if running else "Pending",
        "hostIP": host,
        "conditions": [{"type": name, "status": str(value), "lastTransitionTime": now} for name, value in met.items()],
        "containerStatuses": [of(container) for container in spec["containers"]],
        "startTime": now,
    }
    if sidecars:
        status["initContainerStatuses"] = [of(container) for container in sidecars]
    if running:
        own = node.spec.pod_cidrs[0].removesuffix("0/24") + str(world.random.randrange(2, 255))
        status["podIP"] = host if spec.get("hostNetwork") else own
    return status


def set_condition(world: World, pod: Pod, type_: str, status: str, reason: str = "", message: str = "") -> None:
    kept = [each for each in pod.status.conditions if each.type != type_]
    if any((each.type, each.status) == (type_, status) for each in pod.status.conditions):
        return
    why = {"reason": reason, "message": message} if reason else {}
    condition = {"type": type_, "status": status, "lastTransitionTime": world.stamp, **why}
    world.cluster.patch(PODS, pod.key, {"status": {"conditions": [*msgspec.to_builtins(kept), condition]}})


def terminate(cluster: DemoCluster, key: str, now: float) -> None:
    """Delete a pod as the API server does: it stays until its kubelet has stopped it."""
    with cluster.lock:
        pod = cluster.struct(PODS, key)
        if pod is None or pod.deleting:
            return
        if pod.finished or not pod.spec.node_name:
            cluster.delete(PODS, key)
            return
        deleting = {"deletionTimestamp": stamp(now + _GRACE_SECONDS), "deletionGracePeriodSeconds": _GRACE_SECONDS}
        cluster.patch(PODS, key, {"metadata": deleting})
