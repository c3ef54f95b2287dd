"""Pods and events as kubelets leave them after a kill, an eviction or a refusal."""

from tests.lab import objects as o

SYSTEM_OOM = "System OOM encountered, victim process: java, pid: 4711"
LOW_ON_MEMORY = (
    "The node was low on resource: memory. Threshold quantity: 100Mi, available: 61Mi. "
    "Container app was using 7340032Ki, request is 512Mi, has larger consumption of memory. "
)


def logged(node, reason, message="", *, ago=120, over=0, **more):
    """An event of a node, whose repeats went on for `over` seconds."""
    event = o.event(o.node(node), reason, message, host=node, ago=ago, **more)
    return event | {"firstTimestamp": o.timestamp(ago + over)}


def of(workload, namespace="default", revision="5d9c"):
    """The options that make a pod one of a Deployment's."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{workload}-{revision}", "controller": True}
    metadata = {"ownerReferences": [owner | {"uid": f"{workload}-{revision}"}]}
    return {"namespace": namespace, "labels": {"pod-template-hash": revision}, "metadata": metadata}


def restarted(name, node, reason="OOMKilled", *, ago=120, restarts=7, exit_code=137, **more):
    """A pod whose container last ended so, and runs again unless it is `waiting`."""
    pod = o.pod(name, node, restarts=restarts, **more)
    ended = {"reason": reason, "exitCode": exit_code, "finishedAt": o.timestamp(ago)}
    pod["status"]["containerStatuses"][0]["lastState"] = {"terminated": ended}
    return pod


def stuck(name, node, waiting="CrashLoopBackOff", *, ago=600, **more):
    """A pod that has not been ready for that long."""
    conditions = [o.condition("Ready", False, ago=ago)]
    return o.pod(name, node, waiting=waiting, ready=False, status={"conditions": conditions}, **more)


def failed(name, node, reason="Evicted", message=LOW_ON_MEMORY, *, ago=600, **more):
    """A pod that its kubelet evicted or refused that long ago."""
    status = {"phase": "Failed", "reason": reason, "message": message, "startTime": o.timestamp(ago)}
    return o.pod(name, node, phase=None, age=ago, **more) | {"status": status}


def metrics(pod, memory, *, ago=10):
    """What metrics-server says of a pod."""
    body = {"timestamp": o.timestamp(ago), "containers": [{"name": "app", "usage": {"cpu": "1m", "memory": memory}}]}
    metadata = pod["metadata"]
    return o.build("metrics.k8s.io/v1beta1", "PodMetrics", metadata["name"], metadata["namespace"], body)


def kubelet_report(node, stats, *, ago=5, config=None, **of_node):
    """A kubelet's answers. `stats` pairs pods with their entries in its summary."""
    pods = [{"podRef": {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}} | own for pod, own in stats]
    body = {"askedAt": o.timestamp(ago), "config": config, "pods": [], "summary": {"node": of_node, "pods": pods}}
    return o.build("kube-node-inspector.local/v1", "KubeletReport", node, None, body)
