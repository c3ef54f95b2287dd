"""What kubeadm puts on a control-plane node: static pods, and the Leases that they hold."""

from inspector.model.kinds import LEASES, NODES, PODS
from inspector.sources.base import RawObject
from inspector.sources.demo.apps import stable_uid
from inspector.sources.demo.pods import node_status
from inspector.sources.demo.world import VERSION, World, micro_stamp, owner

NAMES = ("control-plane-1", "control-plane-2", "control-plane-3")
_BEING_DEBUGGED = ("kube-scheduler", NAMES[1])
_PKI = "/etc/kubernetes/pki"
_REQUESTS = {
    "etcd": {"cpu": "100m", "memory": "100Mi"},
    "kube-apiserver": {"cpu": "250m"},
    "kube-controller-manager": {"cpu": "200m"},
    "kube-scheduler": {"cpu": "100m"},
}


def mirror_static_pods(world: World) -> None:
    """A kubelet puts back a mirror pod that was deleted."""
    for node in NAMES:
        for component in _REQUESTS:
            if world.cluster.struct(PODS, f"kube-system/{component}-{node}") is None:
                _add_mirror(world, component, node)


def add_leases(world: World) -> None:
    for node in NAMES:
        name = f"apiserver-{world.hex(26)}"
        labels = {"apiserver.kubernetes.io/identity": "kube-apiserver", "kubernetes.io/hostname": node}
        spec = {"holderIdentity": f"{name}_{world.uid()}", "leaseDurationSeconds": 3600}
        world.cluster.put(LEASES, {"metadata": world.meta(name, "kube-system", labels=labels), "spec": spec})
    for name, node in zip(("kube-controller-manager", "kube-scheduler"), NAMES, strict=False):
        spec = {
            "holderIdentity": f"{node}_{world.uid()}",
            "leaseDurationSeconds": 15,
            "acquireTime": micro_stamp(world.now),
            "leaseTransitions": 3,
        }
        world.cluster.put(LEASES, {"metadata": world.meta(name, "kube-system"), "spec": spec})


def _add_mirror(world: World, component: str, name: str) -> None:
    node = world.cluster.struct(NODES, name)
    assert node is not None
    address, digest = node.status.addresses[0].address, stable_uid(component + name).replace("-", "")
    annotations = {
        "kubernetes.io/config.hash": digest,
        "kubernetes.io/config.mirror": digest,
        "kubernetes.io/config.seen": micro_stamp(world.now),
        "kubernetes.io/config.source": "file",
    }
    if component == "etcd":
        annotations["kubeadm.kubernetes.io/etcd.advertise-client-urls"] = f"https://{address}:2379"
    elif component == "kube-apiserver":
        annotations["kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"] = f"{address}:6443"
    verbose = ["--v=4"] if (component, name) == _BEING_DEBUGGED else []
    container = {
        "name": component,
        "image": f"registry.k8s.io/{component}:{'3.6.5-0' if component == 'etcd' else VERSION}",
        "command": [component, *_flags(component, address), *verbose],
        "resources": {"requests": _REQUESTS[component]},
        "volumeMounts": [{"name": "k8s-certs", "mountPath": _PKI, "readOnly": True}],
    }
    spec: RawObject = {
        "nodeName": name,
        "hostNetwork": True,
        "priorityClassName": "system-node-critical",
        "containers": [container],
        "volumes": [{"name": "k8s-certs", "hostPath": {"path": _PKI, "type": "DirectoryOrCreate"}}],
        "tolerations": [{"operator": "Exists", "effect": "NoExecute"}],
    }
    metadata = world.meta(
        f"{component}-{name}",
        "kube-system",
        labels={"component": component, "tier": "control-plane"},
        annotations=annotations,
        ownerReferences=owner("v1", "Node", name, node.metadata.uid),
    )
    status = node_status(world, spec, running=True) | {"qosClass": "Burstable"}
    world.cluster.put(PODS, {"metadata": metadata, "spec": spec, "status": status})


def _flags(component: str, address: str) -> list[str]:
    if component == "etcd":
        return [f"--advertise-client-urls=https://{address}:2379", "--data-dir=/var/lib/etcd"]
    if component == "kube-apiserver":
        return [f"--advertise-address={address}", "--authorization-mode=Node,RBAC", f"--client-ca-file={_PKI}/ca.crt"]
    return [f"--kubeconfig=/etc/kubernetes/{component.removeprefix('kube-')}.conf", "--leader-elect=true"]
