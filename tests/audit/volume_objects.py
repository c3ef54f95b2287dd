"""Objects that several tests of the volume rules need."""

from inspector.model import kinds
from tests.lab import objects as o

ZONE = "topology.kubernetes.io/zone"
SOCKET = {"volumes": [{"name": "socket", "hostPath": {"path": f"/var/lib/kubelet/plugins/{o.DRIVER}/"}}]}
PLUGIN = o.daemonset("agent", pod_spec=SOCKET)


def zonal(name, zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return o.bound_volume(name, spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})


def unschedulable(*claims, ago=600):
    status = {"conditions": [o.condition("PodScheduled", False, "Unschedulable", "no node fits", ago=ago)]}
    return o.pod("db", claims=claims, status=status)


def measured(node, used):
    volume = {"name": "v", "pvcRef": {"namespace": "default", "name": "data"}}
    volume |= {"capacityBytes": 100, "usedBytes": used, "availableBytes": 100 - used}
    summary = {"pods": [{"podRef": {"namespace": "default", "name": f"web-{node}"}, "volume": [volume]}]}
    kind = kinds.KUBELET_REPORTS
    return o.build(kind.api_version(), kind.kind, node, None, {"summary": summary})
