"""The benchmark's fleet: nodes in three zones and four pools, and about two workloads of uneven size for each node.

Every node has 30 pods: three of DaemonSets, three of StatefulSets with an attached volume, a runner that churn
replaces again and again, and the rest of Deployments and Jobs. The same size always gives the same fleet.
"""

import itertools
import random
from collections import defaultdict

from tests.bench import workloads
from tests.lab import objects

VERSION = 2  # Part of the cache's name: raise it when the objects change.
PODS, POD_LIMIT, VOLUMES = 30, 110, 3
AGENTS = ("network-agent", "kube-proxy", "storage-agent")
POOLS = ("general", "general", "general", "memory", "batch", "edge", "general")

# A runner and a Lease are copied by replacing these in the stored protobuf, so each is as long as what replaces it.
NUMBER, GENERATION = "zqzqz", "xqxqxq"
RENEWED = 1_700_000_000.5


def node_name(number):
    return f"node-{number:05}"


def node_number(name):
    return int(name.removeprefix("node-"))


class Fleet:
    """`objects()` yields all but the runners and Leases, and fills in `requests` and `events`."""

    def __init__(self, size):
        self.size = size
        self.requests = [[0, 0] for _ in range(size)]  # CPU in millicores and memory in bytes, of each node.
        self.events = []  # The arguments of objects.event, as events must be fresh when the cluster starts.
        self._chance = random.Random(size)
        self._namespaces = [f"team-{number}" for number in range(size // 10)]
        self._serial, self._turns = itertools.count(), itertools.cycle(range(size))
        self._images, self._volumes = defaultdict(list), defaultdict(list)
        self._pods_so_far = [0] * size
        self._runner = self._workload("Deployment", size, name="ci-runner", namespace="ci")

    def objects(self):
        yield from map(objects.namespace, ["ci", *self._namespaces])
        yield objects.csidriver()
        storage = {"provisioner": objects.DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
        yield objects.build("storage.k8s.io/v1", "StorageClass", "standard", None, storage)
        yield from self._runner.objects
        for number in range(self.size):
            self._count(self._runner, number)
        for agent in AGENTS:
            yield from self._placed(self._workload("DaemonSet", self.size, name=agent, namespace="kube-system"))
        for replicas in self._sizes(VOLUMES * self.size, lambda: self._chance.choice([1, 3, 3, 5, 9, 24])):
            yield from self._placed(self._workload("StatefulSet", replicas))
        # Pareto's distribution gives many workloads of three or four pods, and a few of hundreds.
        rest = (PODS - len(AGENTS) - VOLUMES - 1) * self.size
        for replicas in self._sizes(rest, lambda: min(int(3.2 * self._chance.paretovariate(1.1)), self.size)):
            yield from self._placed(self._workload("Job" if self._chance.random() < 0.05 else "Deployment", replicas))
        for number in range(3 + self.size // 100):
            yield from self._pending(number)
        for number in range(self.size):
            yield self._node(number)
            yield objects.csinode(node_name(number))

    def runner(self, phase, generation):
        """The runner of the node numbered NUMBER."""
        pod = workloads.new_pod(random.Random(0), self._runner, 0, f"node-{NUMBER}", ("10.0.0.1", "100.64.0.2"))
        pod["metadata"]["name"] = f"{pod['metadata']['generateName']}{generation}{NUMBER}"
        pod["metadata"]["uid"] = f"00{generation}-0000-4000-8000-1000000{NUMBER}"
        if phase == "Pending":
            pod["status"] = objects.pod_status(pod["spec"], phase)
        return pod

    def _sizes(self, total, draw):
        while total:
            size = min(draw(), total)
            total -= size
            yield size

    def _workload(self, kind, replicas, name=None, namespace=None, change=None):
        name = name or f"{self._chance.choice(workloads.WORDS)}-{next(self._serial)}"
        namespace = namespace or self._chance.choice(self._namespaces)
        workload = workloads.new_workload(self._chance, kind, name, namespace, replicas, self.size)
        if change:
            change(workload.template["spec"])
        workloads.add_owners(self._chance, workload, ready=0 if change else replicas)
        return workload

    def _placed(self, workload):
        """Pods go to the nodes in turn, which keeps every rule of anti-affinity and spread."""
        yield from workload.objects
        pods = []
        for ordinal in range(workload.replicas):
            number = next(self._turns)
            self._count(workload, number)
            addresses = (_address(number), f"{_pod_subnet(number)}.{self._pods_so_far[number] + 1}")
            pod = workloads.new_pod(self._chance, workload, ordinal, node_name(number), addresses)
            pods.append(pod)
            self._add_events(pod)
            if workload.kind == "StatefulSet":
                yield from self._volume(pod, number)
        yield from pods
        if workload.kind in ("Deployment", "StatefulSet") and self._chance.random() < 0.6:
            yield from workloads.service(workload, pods)

    def _count(self, workload, number):
        self._pods_so_far[number] += 1
        self.requests[number][0] += workload.cpu_millis
        self.requests[number][1] += workload.memory_bytes
        self._images[number].append(workload.template["spec"]["containers"][0]["image"])

    def _add_events(self, pod):
        about = {key: pod[key] for key in ("apiVersion", "kind")} | {"metadata": objects.reference(pod)}
        common = {"about": about, "host": pod["spec"]["nodeName"], "ago": self._chance.randrange(3600)}
        draw = self._chance.random()
        if draw < 0.02:
            message = "Readiness probe failed: HTTP probe failed with statuscode: 503"
            self.events.append(common | {"reason": "Unhealthy", "message": message})
        elif draw < 0.07:
            for reason in ("Pulled", "Created", "Started"):
                self.events.append(common | {"reason": reason, "message": f"{reason} a container", "type": "Normal"})

    def _volume(self, pod, number):
        name = f"pvc-{pod['metadata']['uid']}"
        zone = {"matchExpressions": [{"key": workloads.ZONE, "operator": "In", "values": [_zone(number)]}]}
        yield from objects.bound_volume(
            name, pod["metadata"]["namespace"], claim=f"data-{pod['metadata']['name']}",
            spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [zone]}}},
        )  # fmt: skip
        yield objects.attachment(name, node_name(number), finalizers=[objects.ATTACHER_FINALIZER])
        self._volumes[number].append(objects.unique_name(name))

    def _pending(self, number):
        """A workload that no node takes: it is too big, has a typo in its selector, or asks for GPUs."""

        def change(spec):
            resources = spec["containers"][0]["resources"]
            if number % 3 == 0:
                resources["requests"]["cpu"] = "31"
            elif number % 3 == 1:
                spec["nodeSelector"]["pool"] = "genral"
            else:
                resources["requests"]["nvidia.com/gpu"] = resources["limits"]["nvidia.com/gpu"] = "1"

        workload = self._workload("Deployment", self._chance.randrange(1, 40), change=change)
        yield from workload.objects
        for ordinal in range(workload.replicas):
            yield workloads.new_pod(self._chance, workload, ordinal)

    def _node(self, number):
        name, pool, volumes = node_name(number), POOLS[number % len(POOLS)], self._volumes[number]
        images = [
            {"names": [f"{image.rpartition(':')[0]}@sha256:{self._chance.randbytes(32).hex()}", image]}
            | {"sizeBytes": self._chance.randrange(10**7, 10**9)}
            for image in self._images[number]
        ]
        system = {"osImage": "Debian GNU/Linux 12", "kernelVersion": "6.1.0", "bootID": objects.uid("Boot", name)}
        system["containerRuntimeVersion"] = "containerd://2.0"
        addresses = [{"type": "InternalIP", "address": _address(number)}, {"type": "Hostname", "address": name}]
        labels = {"pool": pool, "node.kubernetes.io/instance-type": f"{pool}-32", "kubernetes.io/arch": "amd64"}
        subnet = f"{_pod_subnet(number)}.0/24"
        return objects.node(
            name, cpu="32", memory="256Gi" if pool == "memory" else "128Gi", pods=POD_LIMIT, zone=_zone(number),
            attached=volumes, in_use=volumes, labels=labels, age=self._chance.randrange(31, 90) * workloads.DAY,
            metadata={"uid": _node_uid(f"{number:05}")},
            spec={"providerID": f"example:///{_zone(number)}/{name}", "podCIDR": subnet, "podCIDRs": [subnet]},
            status={"images": images, "nodeInfo": system, "addresses": addresses},
        )  # fmt: skip


def lease(renewed):
    """The Lease of the node numbered NUMBER."""
    name = f"node-{NUMBER}"
    owner = objects.build("v1", "Node", name, metadata={"uid": _node_uid(NUMBER)})
    own_uid = f"00000000-0000-4000-8000-2000000{NUMBER}"
    return objects.lease(name, owner=owner, metadata={"uid": own_uid}, spec={"renewTime": renewed})


def _node_uid(digits):
    return f"00000000-0000-4000-8000-0000000{digits}"


def _zone(number):
    return "zone-" + "abc"[number % 3]


def _address(number):
    return f"10.{number // 250}.{number % 250}.1"


def _pod_subnet(number):
    return f"100.{65 + number // 250}.{number % 250}"
