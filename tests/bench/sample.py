"""One realistic node with all that belongs to it. The big clusters are copies of it.

Copies are made by replacing the placeholders below in the server's stored protobuf, so each replacement has exactly
the length of its placeholder.
"""

from datetime import UTC, datetime

from tests.lab import objects

VERSION = 1  # Part of the cache's name: raise it when the objects change.
PODS, POD_LIMIT, VOLUMES = 30, 110, 3
POD_CPU_MILLIS, POD_MEMORY_BYTES = 150, 320 << 20
NAMESPACES = [f"team-{number}" for number in range(10)]

NUMBER, GROUP, GENERATION, ZONE, SUBNET = "zqzqz", "wqwq", "xqxqxq", "zone-q", "111.222"
DIGEST = "d1" * 32
RENEWED = 1_700_000_000.5
NODE = f"node-{NUMBER}"
CHURNED = PODS - 1  # The pod that is replaced again and again.


def node_name(number):
    return f"node-{number:05}"


def node_number(name):
    return int(name.removeprefix("node-"))


def volume_name(slot, number=NUMBER):
    return f"pv-{number}-{slot}"


def everything():
    volumes = [volume_name(slot) for slot in range(VOLUMES)]
    return [
        node([objects.unique_name(volume) for volume in volumes]),
        objects.lease(NODE, spec={"renewTime": f"{datetime.fromtimestamp(RENEWED, UTC):%FT%T.%fZ}"}),
        objects.csinode(NODE),
        [objects.bound_volume(volume, NAMESPACES[slot]) for slot, volume in enumerate(volumes)],
        [objects.attachment(volume, NODE, finalizers=[objects.ATTACHER_FINALIZER]) for volume in volumes],
        [pod(slot) for slot in range(PODS)],
    ]


def node(volumes):
    images = [
        {"names": [f"registry.example/app-{slot}@sha256:{slot:064x}", _image(slot)], "sizeBytes": 40_000_000 + slot}
        for slot in range(PODS)
    ]
    system = {"osImage": "Debian GNU/Linux 12", "kernelVersion": "6.1.0", "containerRuntimeVersion": "containerd://2.0"}
    addresses = [{"type": "InternalIP", "address": f"10.{SUBNET}.1"}, {"type": "Hostname", "address": NODE}]
    return objects.node(
        NODE, cpu="16", memory="64Gi", pods=POD_LIMIT, zone=ZONE, attached=volumes, in_use=volumes,
        labels={"node.kubernetes.io/instance-type": "standard-16", "topology.kubernetes.io/region": "region-1"},
        spec={"providerID": f"example:///{ZONE}/{NODE}"},
        status={"images": images, "nodeInfo": system, "addresses": addresses},
    )  # fmt: skip


def pod(slot, phase="Running"):
    namespace, app = NAMESPACES[slot % len(NAMESPACES)], f"app-{slot}-{GROUP}"
    token = {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}}
    volumes = [{"name": "kube-api-access", "projected": {"sources": [token]}}]
    mounts = [{"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]
    if slot < VOLUMES:
        volumes.append({"name": "data", "persistentVolumeClaim": {"claimName": volume_name(slot)}})
        mounts.append({"name": "data", "mountPath": "/data"})
    main = objects.container(
        cpu="100m", memory="256Mi", limits={"memory": "512Mi"}, image=_image(slot), volumeMounts=mounts,
        env=[{"name": f"SETTING_{number}", "value": f"value-{number}-of-{app}"} for number in range(6)],
        ports=[{"name": "http", "containerPort": 8080}],
        readinessProbe={"httpGet": {"path": "/ready", "port": "http"}},
    )  # fmt: skip
    containers = [main, objects.container("proxy", cpu="50m", memory="64Mi")]
    built = objects.pod(
        f"{app}-{GENERATION}-{NUMBER}", NODE, namespace, phase=phase,
        owner=objects.build("apps/v1", "ReplicaSet", app, namespace),
        labels={"app": app, "pod-template-hash": "7d4bb85945"},
        annotations={"prometheus.io/scrape": "true"},
        spec={"containers": containers, "volumes": volumes, "serviceAccountName": "default"},
    )  # fmt: skip
    if phase == "Running":
        built["status"] |= {"hostIP": f"10.{SUBNET}.1", "podIP": f"10.{SUBNET}.{slot + 2}"}
        for status in built["status"]["containerStatuses"]:
            status |= {"containerID": f"containerd://{DIGEST}", "imageID": f"registry.example/app@sha256:{slot:064x}"}
    return built


def _image(slot):
    return f"registry.example/app-{slot}:1.{slot}.0"
