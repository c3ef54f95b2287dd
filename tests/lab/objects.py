"""Builders of plain dicts that the real server accepts, and that are complete enough to use without one.

Every builder takes `labels`, `annotations`, `finalizers`, `owner` (an object), `age` (seconds) and `deleting`, and
merges `metadata`, `spec` and `status` over what it built. None removes a field.
"""

import copy
import hashlib
import uuid
from datetime import UTC, datetime, timedelta

DRIVER = "csi.example.com"
IMAGE = "registry.example/app:1"
MANAGED = "volumes.kubernetes.io/controller-managed-attach-detach"
ATTACHER_FINALIZER = "external-attacher/lab"


# Added to every age while tests are collected. An object that is built on import is minutes old by the time its test
# runs, but only in a full run; this way a test that needs it fresh fails always, not now and then.
staleness = 0


def timestamp(ago=0, *, micro=False):
    moment = datetime.now(UTC) - timedelta(seconds=ago + staleness)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def uid(kind, name, namespace=None):
    """The UID of a built object. Client.create swaps it for the real one wherever another object refers to it."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace or ''}/{name}"))


def reference(item):
    metadata = {key: item["metadata"][key] for key in ("name", "namespace", "uid") if key in item["metadata"]}
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], **metadata}


def merge(base, patch):
    """A JSON merge patch, applied to a copy."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    base = base if isinstance(base, dict) else {}
    return {key: merge(base.get(key), value) for key, value in (base | patch).items() if value is not None}


def flatten(items):
    for item in items:
        yield from [item] if isinstance(item, dict) else flatten(item)


def as_list(*items):
    """What `kubectl get -o json` prints for these objects."""
    return {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": list(flatten(items))}


def build(api_version, kind, name, namespace=None, body=None, *, owner=None, age=3600, deleting=False, **more):
    """Any object. The other builders end here."""
    metadata = {"name": name, "namespace": namespace, "uid": uid(kind, name, namespace)}
    metadata["creationTimestamp"] = timestamp(age)
    if owner:
        metadata["ownerReferences"] = [merge(reference(owner), {"namespace": None, "controller": True})]
    if deleting:
        metadata |= {"deletionTimestamp": timestamp(), "deletionGracePeriodSeconds": 30}
    given = {key: value for key in ("labels", "annotations", "finalizers") if (value := more.pop(key, None))}
    item = merge({"apiVersion": api_version, "kind": kind, "metadata": metadata}, body or {})
    return merge(merge(item, {"metadata": given}), more)


def namespace(name, **more):
    return build("v1", "Namespace", name, **more)


def condition(type, status, reason=None, message=None, *, ago=600):
    fields = {"type": type, "status": str(status), "reason": reason, "message": message}
    return merge(fields, {"lastTransitionTime": timestamp(ago)})


def node_conditions(ready=True, pressure=(), ago=600):
    """`ready` is True, False or "Unknown". `pressure` names conditions that hold, such as "DiskPressure"."""
    kinds = ("MemoryPressure", "DiskPressure", "PIDPressure")
    if ready == "Unknown":
        silent = ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
        conditions = [condition(kind, *silent, ago=ago) for kind in (*kinds, "Ready")]
    else:
        conditions = [condition(kind, kind in pressure, ago=ago) for kind in kinds]
        conditions.append(condition("Ready", ready, "KubeletReady" if ready else "KubeletNotReady", ago=ago))
    return [each | {"lastHeartbeatTime": timestamp(ago if ready == "Unknown" else 0)} for each in conditions]


def taint(text):
    """From kubectl's syntax: "key=value:Effect" or "key:Effect"."""
    pair, effect = text.rsplit(":", 1)
    key, _, value = pair.partition("=")
    return merge({"key": key, "effect": effect}, {"value": value or None})


def node(
    name, *, ready=True, pressure=(), cpu="4", memory="16Gi", pods=110, zone=None, taints=(), unschedulable=False,
    attached=(), in_use=(), managed=True, version="v1.34.3", **more,
):  # fmt: skip
    """`attached` and `in_use` hold unique volume names. `managed=False`: the node attaches for itself."""
    resources = {"cpu": cpu, "memory": memory, "pods": str(pods), "ephemeral-storage": "100Gi"}
    labels = {"kubernetes.io/hostname": name[:63], "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone}
    body = {
        "metadata": {"labels": labels, "annotations": {MANAGED: "true"} if managed else None},
        "spec": {"taints": [taint(text) for text in taints] or None, "unschedulable": unschedulable or None},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": node_conditions(ready, pressure),
            "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
            "volumesAttached": [{"name": volume, "devicePath": ""} for volume in attached] or None,
            "volumesInUse": list(in_use) or None,
        },
    }
    return build("v1", "Node", name, None, body, **more)


def lease(name, namespace="kube-node-lease", *, renewed=0, written=None, holder=None, duration=40, **more):
    """`renewed` is seconds ago by the holder's clock, and `written` by the server's, for use without a server.

    A node's Lease is owned by the node of the same name.
    """
    if written is not None:
        manager = {"time": timestamp(written), "fieldsV1": {"f:spec": {"f:renewTime": {}}}}
        more = merge({"age": 86400, "metadata": {"managedFields": [manager]}}, more)
    if namespace == "kube-node-lease":
        more.setdefault("owner", build("v1", "Node", name))
    spec = {"holderIdentity": holder or name, "leaseDurationSeconds": duration}
    spec["renewTime"] = timestamp(renewed, micro=True)
    return build("coordination.k8s.io/v1", "Lease", name, namespace, {"spec": spec}, **more)


def container(name="app", *, cpu=None, memory=None, limits=None, **more):
    requests = merge({"cpu": cpu, "memory": memory}, {})
    return merge({"name": name, "image": IMAGE, "resources": {"requests": requests or None, "limits": limits}}, more)


def pod_status(spec, phase="Running", *, ready=True, restarts=0, waiting=None):
    """What a kubelet would report. `waiting` is a reason such as "CrashLoopBackOff"."""
    if phase == "Pending" and not spec.get("nodeName"):
        return {"phase": phase}
    ready = ready and phase == "Running" and not waiting
    running = {"running": {"startedAt": timestamp(60)}}
    completed = {"terminated": {"exitCode": 0, "reason": "Completed"}}
    if waiting or phase == "Pending":
        state = {"waiting": {"reason": waiting or "ContainerCreating"}}
    else:
        state = {"Succeeded": completed, "Failed": {"terminated": {"exitCode": 1, "reason": "Error"}}}.get(
            phase, running
        )

    def status(container, state, ready, restarts=0):
        fields = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
        return fields | {"ready": ready, "started": "running" in state, "restartCount": restarts}

    init = [
        status(each, state, ready) if each.get("restartPolicy") == "Always" else status(each, completed, True)
        for each in spec.get("initContainers", [])
    ]
    facts = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    return {
        "phase": phase,
        "startTime": timestamp(60),
        "conditions": [condition(kind, value, ago=60) for kind, value in facts.items()],
        "containerStatuses": [status(each, state, ready, restarts) for each in spec["containers"]],
    } | ({"initContainerStatuses": init} if init else {})


def pod(
    name, node=None, namespace="default", *, claims=(), volumes=(), cpu=None, memory=None, limits=None,
    phase="Running", ready=True, restarts=0, waiting=None, spec=None, **more,
):  # fmt: skip
    """`phase=None` leaves the status to the server and the kubelet stand-in. Without a node the pod is Pending."""
    volumes = [
        *({"name": f"claim-{i}", "persistentVolumeClaim": {"claimName": claim}} for i, claim in enumerate(claims)),
        *volumes,
    ]
    mounts = [{"name": volume["name"], "mountPath": f"/mnt/{volume['name']}"} for volume in volumes]
    app = container(cpu=cpu, memory=memory, limits=limits, volumeMounts=mounts or None)
    spec = merge({"nodeName": node, "containers": [app], "volumes": volumes or None}, spec or {})
    if phase in ("Succeeded", "Failed"):
        spec.setdefault("restartPolicy", "Never")
    if phase == "Running" and not spec.get("nodeName"):
        phase = "Pending"
    status = phase and pod_status(spec, phase, ready=ready, restarts=restarts, waiting=waiting)
    return build("v1", "Pod", name, namespace, {"spec": spec, "status": status}, **more)


def unique_name(handle, driver=DRIVER):
    """A CSI volume's name in a node's volumesAttached and volumesInUse."""
    return f"kubernetes.io/csi/{driver}^{handle}"


def pv(name, *, driver=DRIVER, handle=None, source=None, modes=("ReadWriteOnce",), claim=None, size="1Gi", **more):
    """A CSI volume whose handle is its name, or `source`, such as {"nfs": {...}}. `claim` is "namespace/name"."""
    spec = {"capacity": {"storage": size}, "accessModes": list(modes), "persistentVolumeReclaimPolicy": "Retain"}
    spec |= source or {"csi": {"driver": driver, "volumeHandle": handle or name}}
    if claim:
        spec["claimRef"] = reference(build("v1", "PersistentVolumeClaim", *reversed(claim.split("/"))))
    body = {"spec": spec, "status": {"phase": "Bound" if claim else "Available"}}
    return build("v1", "PersistentVolume", name, None, body, **more)


def pvc(name, namespace="default", *, volume=None, modes=("ReadWriteOnce",), size="1Gi", **more):
    """Bound to `volume`. Without one it stays Pending, as no volume has its storage class."""
    spec = {"accessModes": list(modes), "resources": {"requests": {"storage": size}}, "volumeName": volume}
    body = {"spec": spec | {"storageClassName": "" if volume else "missing"}, "status": {"phase": "Pending"}}
    if volume:
        body["metadata"] = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        body["status"] = {"phase": "Bound", "accessModes": list(modes), "capacity": {"storage": size}}
    return build("v1", "PersistentVolumeClaim", name, namespace, body, **more)


def bound_volume(name, namespace="default", *, claim=None, modes=("ReadWriteOnce",), **more):
    """[PV, PVC], bound to each other. Both are called `name` unless `claim` is given. The rest goes to pv()."""
    claim = claim or name
    return [
        pv(name, claim=f"{namespace}/{claim}", modes=modes, **more),
        pvc(claim, namespace, volume=name, modes=modes),
    ]


def attachment_name(handle, node, driver=DRIVER):
    return "csi-" + hashlib.sha256(f"{handle}{driver}{node}".encode()).hexdigest()


def attachment(pv, node, *, driver=DRIVER, handle=None, attached=True, attach_error=None, detach_error=None, **more):
    """A VolumeAttachment named as the controller names it. With `detach_error` it is being deleted."""
    status = {"attached": attached and not attach_error}
    for field, message in (("attachError", attach_error), ("detachError", detach_error)):
        status[field] = message and {"message": message, "time": timestamp(60)}
    if more.setdefault("deleting", bool(detach_error)):
        more.setdefault("finalizers", [ATTACHER_FINALIZER])
    body = {"spec": {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": pv}}, "status": status}
    name = attachment_name(handle or pv, node, driver)
    return build("storage.k8s.io/v1", "VolumeAttachment", name, None, body, **more)


def csinode(node, drivers=None, **more):
    """`drivers` maps each driver's name to its attach limit, or to None for no limit."""
    entries = [
        {"name": name, "nodeID": node} | ({} if limit is None else {"allocatable": {"count": limit}})
        for name, limit in ({DRIVER: 25} if drivers is None else drivers).items()
    ]
    return build("storage.k8s.io/v1", "CSINode", node, None, {"spec": {"drivers": entries}}, **more)


def csidriver(name=DRIVER, *, attach_required=True, **more):
    return build("storage.k8s.io/v1", "CSIDriver", name, None, {"spec": {"attachRequired": attach_required}}, **more)


def pdb(name, namespace="default", *, selector, min_available=None, max_unavailable=None, allowed=None, **more):
    """`allowed` writes a status, for use where no disruption controller runs."""
    spec = {"selector": {"matchLabels": selector}, "minAvailable": min_available, "maxUnavailable": max_unavailable}
    body = {"metadata": {"generation": 1}, "spec": spec}
    if allowed is not None:
        healthy = {"currentHealthy": allowed + 1, "desiredHealthy": 1, "expectedPods": allowed + 1}
        body["status"] = {"observedGeneration": 1, "disruptionsAllowed": allowed, **healthy}
    return build("policy/v1", "PodDisruptionBudget", name, namespace, body, **more)


def event(about, reason, message="", *, type="Warning", count=1, ago=0, name=None, host=None, **more):
    """An Event about an object. `host` is the node that reports it."""
    metadata = about["metadata"]
    body = {"involvedObject": reference(about), "reason": reason, "message": message, "type": type, "count": count}
    body |= {"firstTimestamp": timestamp(ago), "lastTimestamp": timestamp(ago)}
    body["source"] = {"component": "kubelet", "host": host} if host else {"component": "lab"}
    name = name or f"{metadata['name']}.{uuid.uuid4().hex[:16]}"
    return build("v1", "Event", name, metadata.get("namespace", "default"), body, age=ago, **more)


def workload(kind, name, namespace="default", *, replicas=1, node=None, pod_spec=None, **more):
    """A Deployment, ReplicaSet or StatefulSet whose pods are labelled app=NAME. No scheduler runs: give `node`."""
    labels = {"app": name}
    pod_spec = merge({"containers": [container()], "nodeName": node}, pod_spec or {})
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod_spec}
    spec["serviceName"] = name if kind == "StatefulSet" else None
    return build("apps/v1", kind, name, namespace, {"spec": spec}, **more)


def daemonset(name, namespace="default", *, node_selector=None, pod_spec=None, **more):
    pod_spec = merge({"nodeSelector": node_selector}, pod_spec or {})
    return workload("DaemonSet", name, namespace, replicas=None, pod_spec=pod_spec, **more)


def rule(verbs, resources, groups="*", **more):
    """An RBAC rule from words: rule("get list watch", "nodes pods")."""
    return {"verbs": verbs.split(), "resources": resources.split(), "apiGroups": groups.split() or [""], **more}
