"""Agents' pods, and nodes with network trouble."""

from tests.audit.harness import machine, waiting
from tests.lab import objects as o

NO_NETWORK = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin "
    "returns error: cni plugin not initialized"
)
SANDBOX = 'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "4be1": '


def agent(name, node, state="ready", *, ago=600, revision=None, said="", host_network=True, ended="Error"):
    """A DaemonSet's pod that has been `ready`, `unready`, or waiting for the reason `state`, for `ago` seconds."""
    status = {"name": "app", "image": "app", "imageID": "", "ready": state == "ready", "restartCount": 0}
    status["state"] = (
        {"running": {}} if state in ("ready", "unready") else {"waiting": {"reason": state, "message": said}}
    )
    if state == "CrashLoopBackOff":
        last = {"reason": ended, "exitCode": 137 if ended == "OOMKilled" else 1, "finishedAt": o.timestamp(5)}
        status |= {"restartCount": 7, "lastState": {"terminated": last}}
    conditions = [o.condition("PodScheduled", True, ago=ago), o.condition("Ready", state == "ready", ago=ago)]
    labels = (
        {"pod-template-generation": str(revision), "controller-revision-hash": f"rev{revision}"} if revision else {}
    )
    return o.pod(
        f"{name}-{node}",
        node,
        "kube-system",
        phase="Running" if state in ("ready", "unready", "CrashLoopBackOff") else "Pending",
        owner=o.build("apps/v1", "DaemonSet", name, "kube-system"),
        labels=labels,
        age=ago,
        spec={"hostNetwork": host_network},
        status={"conditions": conditions, "containerStatuses": [status]},
    )


def crashing(name, node, **more):
    return agent(name, node, "CrashLoopBackOff", **more)


def daemon_set(name, **pod_spec):
    return o.build("apps/v1", "DaemonSet", name, "kube-system", {"spec": {"template": {"spec": pod_spec}}})


def not_ready(name, said=NO_NETWORK, **more):
    ready = o.condition("Ready", False, ago=600) | {"reason": "KubeletNotReady", "message": said}
    return machine(name, status={"conditions": [ready]}, **more)


def without_sandbox(name, node, error):
    pod = waiting(name, node)
    return pod, o.event(pod, "FailedCreatePodSandBox", SANDBOX + error)


def machines(names="abc"):
    return [machine(name) for name in names]
