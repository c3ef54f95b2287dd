"""The workloads of the benchmark's fleet. Each has its own image, requests, settings and rules of placement."""

import json
import uuid
from dataclasses import dataclass, field
from hashlib import sha256

from tests.lab import objects

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
WORDS = [
    "api",
    "auth",
    "billing",
    "cart",
    "checkout",
    "feed",
    "gateway",
    "ingest",
    "ledger",
    "mail",
    "media",
    "orders",
    "search",
    "sync",
    "web",
    "worker",
]
NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
DAY = 86400


@dataclass
class Workload:
    kind: str
    name: str
    namespace: str
    replicas: int
    template: dict
    cpu_millis: int
    memory_bytes: int
    revision: str
    objects: list = field(default_factory=list)  # The last one owns the pods.


def new_workload(chance, kind, name, namespace, replicas, nodes):
    cpu, memory = chance.choice([10, 25, 50, 100, 150, 200, 250, 300, 500]), chance.randrange(2, 33) * 32
    containers = [_main_container(chance, name, cpu, memory)]
    if kind != "DaemonSet" and chance.random() < 0.6:
        containers.append(objects.container("proxy", cpu="50m", memory="64Mi", image="registry.example/proxy:1.27.3"))
        cpu, memory = cpu + 50, memory + 64
    labels = {"app": name, "app.kubernetes.io/part-of": namespace, "version": f"v{chance.randrange(400)}"}
    spec = {"containers": containers, "serviceAccountName": name}
    spec["volumes"] = [{"name": "config", "configMap": {"name": f"{name}-{letters(chance, 10)}"}}]
    if kind == "DaemonSet":
        spec |= {"tolerations": [{"operator": "Exists"}], "priorityClassName": "system-node-critical"}
    else:
        spec |= _placement(chance, name, one_per_node=replicas <= nodes // 4)
    if kind == "Job":
        spec["restartPolicy"] = "Never"
    annotations = {"prometheus.io/scrape": "true", "checksum/config": chance.randbytes(32).hex()}
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}
    return Workload(kind, name, namespace, replicas, template, cpu, memory << 20, letters(chance, 10))


def add_owners(chance, workload, ready):
    """The workload's own object, a Deployment's ReplicaSets, and for some a budget."""
    selector, count = {"app": workload.name}, workload.replicas
    spec = {"selector": {"matchLabels": selector}, "template": workload.template, "replicas": count}
    status = {"replicas": count, "readyReplicas": ready, "availableReplicas": ready, "observedGeneration": 1}
    version = "apps/v1"
    if workload.kind == "DaemonSet":
        spec["replicas"] = None
        status = {"desiredNumberScheduled": count, "currentNumberScheduled": count, "numberReady": ready}
    elif workload.kind == "Job":
        version, status = "batch/v1", {"active": count, "ready": ready}
        spec |= {"replicas": None, "parallelism": count, "completions": count}

    def build(kind, name, body, **more):
        return objects.build(version, kind, name, workload.namespace, body, age=90 * DAY, **more)

    top = build(workload.kind, workload.name, {"metadata": {"generation": 1}, "spec": spec, "status": status})
    if ready == count and count > 1 and workload.kind in ("Deployment", "StatefulSet") and chance.random() < 0.3:
        budget = objects.pdb(workload.name, workload.namespace, selector=selector, max_unavailable=1, allowed=1)
        budget["status"] |= {"currentHealthy": count, "desiredHealthy": count - 1, "expectedPods": count}
        workload.objects.append(budget)
    workload.objects.append(top)
    if workload.kind == "Deployment":
        for _ in range(chance.randrange(4)):
            retired = {"spec": spec | {"replicas": 0}, "status": {"replicas": 0}}
            workload.objects.append(
                build("ReplicaSet", f"{top['metadata']['name']}-{letters(chance, 10)}", retired, owner=top)
            )
        current = {"spec": spec, "status": status}
        workload.objects.append(build("ReplicaSet", f"{workload.name}-{workload.revision}", current, owner=top))


def new_pod(chance, workload, ordinal, node=None, addresses=None):
    """A running pod on that node, whose own and the pod's `addresses` are given, or else one that waits for a node."""
    owner, age = workload.objects[-1], chance.randrange(3600, 30 * DAY)
    prefix = f"{owner['metadata']['name']}-"
    # The ordinal keeps random names apart.
    name = prefix + (str(ordinal) if workload.kind == "StatefulSet" else f"{letters(chance, 3)}{ordinal:02x}")
    hash_label = "pod-template-hash" if workload.kind == "Deployment" else "controller-revision-hash"
    labels = workload.template["metadata"]["labels"] | {hash_label: workload.revision}
    spec = _with_token(workload.template["spec"], f"kube-api-access-{letters(chance, 5)}")
    if workload.kind == "StatefulSet":
        labels |= {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
        spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}})
        spec["containers"][0]["volumeMounts"].append({"name": "data", "mountPath": "/data"})
    if workload.kind == "DaemonSet":
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
    reference = objects.reference(owner) | {"controller": True, "blockOwnerDeletion": True}
    del reference["namespace"]
    metadata = {"name": name, "generateName": prefix, "namespace": workload.namespace, "labels": labels}
    metadata |= {"uid": str(uuid.UUID(bytes=chance.randbytes(16))), "creationTimestamp": objects.timestamp(age)}
    metadata |= {"annotations": workload.template["metadata"]["annotations"], "ownerReferences": [reference]}
    if node:
        spec["nodeName"] = node
        status = _running(chance, spec, age, *addresses)
    else:
        refusal = objects.condition("PodScheduled", False, "Unschedulable", "No node is available.", ago=age)
        status = {"phase": "Pending", "conditions": [refusal]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
    metadata["managedFields"] = [
        _managed("kube-controller-manager", {"metadata": {"labels": labels}, "spec": workload.template["spec"]}, age),
        _managed("kubelet", {"status": status}, age) | {"subresource": "status"},
    ]
    return pod


def service(workload, pods):
    """A Service for the workload, with its EndpointSlices."""
    port = {"name": "http", "port": 8080}
    spec = {"clusterIP": "None", "selector": {"app": workload.name}, "ports": [port]}
    yield objects.build("v1", "Service", workload.name, workload.namespace, {"spec": spec})
    for first in range(0, len(pods), 100):
        endpoints = [
            {"addresses": [pod["status"]["podIP"]], "nodeName": pod["spec"]["nodeName"]}
            | {"conditions": {"ready": True, "serving": True}, "targetRef": objects.reference(pod)}
            for pod in pods[first : first + 100]
        ]
        yield objects.build(
            "discovery.k8s.io/v1", "EndpointSlice", f"{workload.name}-{first}", workload.namespace,
            {"addressType": "IPv4", "ports": [port], "endpoints": endpoints},
            labels={"kubernetes.io/service-name": workload.name},
        )  # fmt: skip


def letters(chance, count):
    return "".join(chance.choices(NAME_LETTERS, k=count))


def _main_container(chance, name, cpu, memory):
    settings = [{"name": f"SETTING_{each}", "value": letters(chance, 16)} for each in range(chance.randrange(2, 11))]
    return objects.container(
        name.rpartition("-")[0], cpu=f"{cpu}m", memory=f"{memory}Mi", limits={"memory": f"{2 * memory}Mi"},
        image=f"registry.example/{name}:{chance.randrange(9)}.{chance.randrange(99)}.{chance.randrange(20)}",
        env=settings, ports=[{"name": "http", "containerPort": chance.randrange(3000, 9999)}],
        readinessProbe={"httpGet": {"path": "/ready", "port": "http"}},
        volumeMounts=[{"name": "config", "mountPath": "/etc/app"}],
    )  # fmt: skip


def _placement(chance, name, *, one_per_node):
    unwell = [f"node.kubernetes.io/{reason}" for reason in ("not-ready", "unreachable")]
    spec = {"nodeSelector": {"kubernetes.io/os": "linux"}}
    spec["tolerations"] = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300} for key in unwell
    ]
    own, draw = {"labelSelector": {"matchLabels": {"app": name}}}, chance.random()
    if draw < 0.15 and one_per_node:
        apart = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOSTNAME}]}
        spec["affinity"] = {"podAntiAffinity": apart}
    elif draw < 0.35:
        wish = {"weight": 100, "podAffinityTerm": own | {"topologyKey": HOSTNAME}}
        spec["affinity"] = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}
    elif draw < 0.5:
        term = {"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
    if chance.random() < 0.3:
        strictness = chance.choice(["DoNotSchedule", "ScheduleAnyway"])
        spec["topologySpreadConstraints"] = [own | {"maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": strictness}]
    return spec


def _with_token(spec, name):
    """A copy with the service account's volume, which admission adds to every pod under a name of its own."""
    sources = [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]
    mount = {"name": name, "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    containers = [each | {"volumeMounts": [*each.get("volumeMounts", []), mount]} for each in spec["containers"]]
    volumes = [*spec["volumes"], {"name": name, "projected": {"sources": sources}}]
    return spec | {"containers": containers, "volumes": volumes}


def _running(chance, spec, age, host_address, address):
    containers = [
        {"name": each["name"], "image": each["image"], "ready": True, "started": True, "restartCount": 0}
        | {"imageID": f"{each['image'].rpartition(':')[0]}@sha256:{sha256(each['image'].encode()).hexdigest()}"}
        | {"containerID": f"containerd://{chance.randbytes(32).hex()}"}
        | {"state": {"running": {"startedAt": objects.timestamp(age - chance.randrange(2, 40))}}}
        for each in spec["containers"]
    ]
    if chance.random() < 0.03:
        ended = {"exitCode": 1, "reason": "Error", "finishedAt": containers[0]["state"]["running"]["startedAt"]}
        containers[0] |= {"restartCount": chance.randrange(1, 9), "lastState": {"terminated": ended}}
    ready_after = chance.randrange(40, 90)
    steps = {"PodReadyToStartContainers": 2, "Initialized": 0, "Ready": ready_after, "ContainersReady": ready_after}
    conditions = [
        {"type": step, "status": "True", "lastTransitionTime": objects.timestamp(age - after)}
        for step, after in (steps | {"PodScheduled": 0}).items()
    ]
    status = {"phase": "Running", "qosClass": "Burstable", "startTime": objects.timestamp(age)}
    status |= {"hostIP": host_address, "hostIPs": [{"ip": host_address}], "podIP": address, "podIPs": [{"ip": address}]}
    return status | {"conditions": conditions, "containerStatuses": containers}


def _managed(manager, written, age):
    """An entry of managedFields. They are a third of a pod's bytes."""
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": objects.timestamp(age)}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": _fields(written)}


_LIST_KEYS = {"containers": "name", "env": "name", "ports": "containerPort", "conditions": "type", "volumes": "name"}


def _fields(value, key=None):
    if isinstance(value, dict):
        return {f"f:{name}": _fields(each, name) for name, each in value.items()}
    if key not in _LIST_KEYS:
        return {}
    name = _LIST_KEYS[key]
    return {f"k:{json.dumps({name: each[name]}, separators=(',', ':'))}": {".": {}} | _fields(each) for each in value}
