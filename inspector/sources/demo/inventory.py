"""EndpointSlices, namespaces, DRA devices and the cluster's certificate authorities."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

from inspector.model.endpoints import SERVICE_NAME_LABEL
from inspector.model.kinds import NODES, PODS
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import APPS, stable_uid
from inspector.sources.demo.nodes import ACCELERATED
from inspector.sources.demo.pods import FABRIC_CLAIM, app_of
from inspector.sources.demo.world import World, stamp

_FABRIC = "dra.net"
_ADAPTERS = 4
_LOST_ITS_SLICE = "gpu-4"


def _object(api_version: str, kind: str, key: str, created: datetime | None, **metadata: object) -> RawObject:
    namespace, _, name = key.rpartition("/")
    named = {"name": name, "uid": stable_uid(f"{kind} {key}")} | ({"namespace": namespace} if namespace else {})
    born = {"creationTimestamp": stamp(created.timestamp())} if created else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {**named, **born, **metadata}}


def _founded(world: World) -> datetime:
    nodes = world.cluster.structs(NODES).values()
    return min(filter(None, (node.metadata.creation_timestamp for node in nodes)), default=datetime.now(UTC))


def namespaces(world: World) -> Iterator[RawObject]:
    meshed, founded = {app.namespace for app in APPS if app.mesh}, _founded(world)
    for name in sorted({"default", "istio-system", "kube-node-lease", *(app.namespace for app in APPS)}):
        labels = {"kubernetes.io/metadata.name": name} | ({"istio-injection": "enabled"} if name in meshed else {})
        if name == "istio-system":
            labels["topology.istio.io/network"] = "vpc-eu"
        yield _object("v1", "Namespace", name, founded, labels=labels)


def endpoint_slices(world: World) -> Iterator[RawObject]:
    nodes, founded = world.cluster.structs(NODES), _founded(world)
    endpoints: dict[str, list[RawObject]] = {app.key: [] for app in APPS if app.port}
    for _, pod in sorted(world.cluster.structs(PODS).items()):
        app, node = app_of(pod), nodes.get(pod.spec.node_name)
        if app and app.port and node and pod.status.pod_ip and not pod.finished:
            endpoints[app.key].append(_endpoint(pod, node))
    for app in (app for app in APPS if app.port):
        key, labels = f"{app.key}-{stable_uid(app.key)[:5]}", {SERVICE_NAME_LABEL: app.name}
        yield _object("discovery.k8s.io/v1", "EndpointSlice", key, founded, labels=labels) | {
            "addressType": "IPv4",
            "endpoints": endpoints[app.key],
            "ports": [{"name": "", "port": app.port, "protocol": "TCP"}],
        }


def _endpoint(pod: Pod, node: Node) -> RawObject:
    return {
        "addresses": [pod.status.pod_ip],
        "conditions": {"ready": pod.ready and not pod.deleting, "serving": pod.ready, "terminating": pod.deleting},
        "nodeName": node.name,
        "zone": node.zone,
        "targetRef": {"kind": "Pod", "namespace": pod.metadata.namespace, "name": pod.name, "uid": pod.metadata.uid},
    }


def devices(world: World) -> Iterator[RawObject]:
    """The GPU machines' RDMA adapters. Each trainer holds two."""
    for node in world.cluster.structs(NODES).values():
        if node.pool == ACCELERATED.name and node.name != _LOST_ITS_SLICE:
            yield _slice(node)
    held: dict[str, int] = {}
    for _, pod in sorted(world.cluster.structs(PODS).items()):
        app, node_name = app_of(pod), pod.spec.node_name
        if app and app.fabric and node_name and not pod.finished:
            first = held.get(node_name, 0)
            held[node_name] = first + 2
            yield _claim(pod, range(first, min(first + 2, _ADAPTERS)))


def _slice(node: Node) -> RawObject:
    adapters = [
        {
            "name": f"rdma-{index}",
            "attributes": {
                "ifName": {"string": f"ens{32 + index}"},
                "numaNode": {"int": index // 2},
                "rdma": {"bool": True},
            },
            "capacity": {"bandwidth": {"value": "100G"}},
        }
        for index in range(_ADAPTERS)
    ]
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": _FABRIC, "nodeName": node.name, "pool": pool, "devices": adapters}
    key = f"{node.name}-{_FABRIC}"
    return _object("resource.k8s.io/v1", "ResourceSlice", key, node.metadata.creation_timestamp) | {"spec": spec}


def _claim(pod: Pod, adapters: range) -> RawObject:
    node = pod.spec.node_name
    results = [{"request": "nic", "driver": _FABRIC, "pool": node, "device": f"rdma-{index}"} for index in adapters]
    here = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    key = f"{pod.key}-{FABRIC_CLAIM}"
    return _object("resource.k8s.io/v1", "ResourceClaim", key, pod.metadata.creation_timestamp) | {
        "spec": {"devices": {"requests": [{"name": "nic", "exactly": {"deviceClassName": _FABRIC, "count": 2}}]}},
        "status": {
            "allocation": {"devices": {"results": results}, "nodeSelector": here},
            "reservedFor": [{"resource": "pods", "name": pod.name, "uid": pod.metadata.uid}],
        },
    }


def authentication(world: World) -> Iterator[RawObject]:
    founded = _founded(world)
    data = {
        "client-ca-file": _authority("kubernetes", founded),
        "requestheader-client-ca-file": _authority("front-proxy-ca", founded),
    }
    yield _object("v1", "ConfigMap", "kube-system/extension-apiserver-authentication", founded) | {"data": data}


@cache
def _authority(name: str, issued: datetime) -> str:
    """Ed25519 signs without chance, so the demo's output never varies. Nothing trusts this key."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding

    key = Ed25519PrivateKey.from_private_bytes(name.encode().ljust(32))
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, issued, issued + timedelta(days=3650))
    return builder.sign(key, None).public_bytes(Encoding.PEM).decode()
