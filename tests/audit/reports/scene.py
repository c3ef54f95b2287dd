"""A small healthy cluster to which a reconstruction of a public report adds its fault."""

from tests.lab import objects as o

DAY = 86400
SANDBOX = "Failed to create pod sandbox: rpc error: code = Unknown desc = "
NETWORK = SANDBOX + 'failed to setup network for sandbox "4827b3ac17192a95": '
RUNC = (
    "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
    "unable to start container process: "
)
APPS = ("web", "cart", "search")


def ended(reason="Error", code=1, message=None, ago=70):
    times = {"startedAt": o.timestamp(ago + 20), "finishedAt": o.timestamp(ago)}
    return {"terminated": o.merge({"reason": reason, "exitCode": code, "message": message}, times)}


class Scene:
    """Nodes n0, n1 and so on, each with its Lease, a kube-proxy and a pod of each of three Deployments."""

    def __init__(self, count=4, apps=APPS):
        self.items = {}
        self.names = [f"n{i}" for i in range(count)]
        for i, name in enumerate(self.names):
            self.node(name, i)
            for app in apps:
                self.pod(app, name)
        self.agents("kube-proxy")

    def add(self, *items):
        for item in o.flatten(items):
            self.items[item["kind"], item["metadata"]["name"]] = item
        return item

    def patch(self, kind, name, **patch):
        return self.add(o.merge(self.items[kind, name], patch))

    def node(self, name, number, age=20 * DAY):
        info = {"kernelVersion": "5.15.0-130", "osImage": "Ubuntu 22.04.5 LTS", "machineID": f"{number + 1:032x}"}
        info |= {"containerRuntimeVersion": "containerd://1.7.27", "bootID": o.uid("boot", name)}
        status = {"nodeInfo": info, "addresses": [{"type": "InternalIP", "address": f"192.0.2.{10 + number}"}]}
        status |= {"conditions": o.node_conditions(ago=age), "allocatable": {"memory": "15Gi"}}
        node = o.node(name, age=age, zone="zone-a", status=status, spec={"podCIDR": f"10.244.{number}.0/24"})
        self.add(node, o.lease(name, age=age), o.csinode(name, {}))

    def condition(self, name, type, status, reason, message=None, ago=600):
        kept = [each for each in self.items["Node", name]["status"]["conditions"] if each["type"] != type]
        new = o.condition(type, status, reason, message, ago=ago) | {"lastHeartbeatTime": o.timestamp(20)}
        self.patch("Node", name, status={"conditions": [*kept, new]})

    def taint(self, name, *taints):
        self.patch("Node", name, spec={"taints": [o.taint(text) for text in taints]})

    def silence(self, name, ago):
        self.patch("Node", name, status={"conditions": o.node_conditions("Unknown", ago=ago)})
        self.taint(name, "node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute")
        self.add(o.lease(name, renewed=ago + 45))

    def pod(self, app, node, name=None, namespace="shop", revision="5d9c7b6f4", **more):
        owner = o.build("apps/v1", "ReplicaSet", f"{app}-{revision}", namespace)
        more = {"owner": owner, "age": DAY, "labels": {"app": app, "pod-template-hash": revision}} | more
        return self.started(o.pod(name or f"{app}-{node}", node, namespace, **more), more["age"])

    def started(self, pod, ago):
        status = pod["status"]
        if "startTime" in status:
            status["startTime"] = o.timestamp(ago)
        for each in status.get("conditions", []):
            each["lastTransitionTime"] = o.timestamp(ago)
        for each in status.get("containerStatuses", []):
            if "running" in each["state"]:
                each["state"]["running"]["startedAt"] = o.timestamp(ago)
        return self.add(pod)

    def agents(self, name, nodes=None, *, tolerant=True, host=True, age=DAY, revision="7f6d", **more):
        spec = {"tolerations": [{"operator": "Exists"}] if tolerant else None, "hostNetwork": host or None}
        spec["containers"] = [o.container(name, image=f"registry.example/{name}:1", **more)]
        owner = self.add(o.daemonset(name, "kube-system", pod_spec=spec, age=20 * DAY))
        labels = {"app": name, "controller-revision-hash": revision}
        for node in nodes or self.names:
            pod = o.pod(f"{name}-{node}", node, "kube-system", owner=owner, spec=spec, labels=labels, age=age)
            self.started(pod, age)

    def unready(self, name, ago=1500, **container):
        pod = self.items["Pod", name]
        pod["status"]["containerStatuses"][0] |= {"ready": False} | container
        for each in pod["status"]["conditions"]:
            if each["type"] in ("Ready", "ContainersReady"):
                each |= {"status": "False", "lastTransitionTime": o.timestamp(ago)}
        return pod

    def crash(self, name, *how, restarts=9, **more):
        waiting = {"reason": "CrashLoopBackOff", "message": f"back-off 5m0s restarting failed container pod={name}"}
        last = ended(*how, **more)
        pod = self.unready(name, state={"waiting": waiting}, lastState=last, restartCount=restarts, started=False)
        self.event(pod, "BackOff", f"Back-off restarting failed container in pod {name}", count=90)
        return pod

    def event(self, about, reason, message, *, count=1, ago=30, first=1500, **more):
        """`about` is a pod or a node's name."""
        host = about if isinstance(about, str) else about["spec"].get("nodeName")
        about = self.items["Node", about] if isinstance(about, str) else about
        event = o.event(about, reason, message, count=count, ago=ago, host=host, **more)
        self.add(event | {"firstTimestamp": o.timestamp(first if count > 1 else ago)})

    def stuck(self, node, message, reason="FailedCreatePodSandBox", apps=APPS, **more):
        for app in apps:
            pod = self.pod(app, node, f"{app}-new-{node}", phase="Pending", age=1500, **more)
            self.event(pod, reason, message, count=60)

    def failed(self, app, node, name, reason, message, ago=600, **more):
        pod = self.pod(app, node, name, phase="Failed", age=ago, **more)
        pod["status"] = {"phase": "Failed", "reason": reason, "message": message, "startTime": o.timestamp(ago)}
        self.event(pod, reason, message.removeprefix("Pod was rejected: "), ago=ago)
        return pod

    def pending(self, app, name, why, **more):
        pod = self.pod(app, None, name, age=1500, **more)
        pod["status"]["conditions"] = [o.condition("PodScheduled", False, "Unschedulable", why, ago=1500)]
        self.event(pod, "FailedScheduling", why, count=6)
        return pod

    def dump(self):
        return o.as_list(self.items.values())
