"""A pool of nodes to roll: its workloads, machines that reboot when told to, and a witness of every pod's readiness."""

import json
import subprocess
import threading
import uuid
from collections import Counter

from tests.lab import command, objects, wait_for

ZONE = "topology.kubernetes.io/zone"


class Pool:
    def __init__(self, scope, folder):
        self.scope, self.lab, self.folder = scope, scope.lab, folder
        self.nodes, self.replicas = [], {}
        self.fewest_ready = {}  # by workload, since `settle`
        self.at_reboot = []  # for each reboot: the pods that it would have killed, and the workloads that were short
        self.log = folder / "maintained"
        self.log.touch()
        self.record = f'echo "$NODE" >> {self.log}'
        self._stopped, self._processes = threading.Event(), []

    def close(self):
        self._stopped.set()
        for process in self._processes:
            process.kill()
            process.wait()

    # What is in it

    def add_nodes(self, count, zones="a", **options):
        for _ in range(count):
            number = len(self.nodes)
            booted = {"nodeInfo": {"bootID": str(uuid.uuid4())}}
            self.nodes.append(self.scope.node(f"n{number}", zone=zones[number % len(zones)], status=booted, **options))
            self.scope.create(objects.csinode(self.nodes[-1], {self.scope.driver: 25}))
        return self.nodes

    def add_workload(self, name, replicas, *, kind="Deployment", cpu="100m", apart=False, budget=None, zones=""):
        """`budget` is its maxUnavailable. With `zones`, each replica has a volume in the next of them."""
        namespace, labels = self.scope.namespace, {"app": name}
        spec = {"nodeSelector": self.scope.labels, "containers": [objects.container(cpu=cpu)]}
        if apart:
            term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        more = {}
        if zones:
            claim = objects.pvc("data")["spec"]
            more["spec"] = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
            for ordinal in range(replicas):
                term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zones[ordinal % len(zones)]]}]}
                tied = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
                self.scope.volume(f"{name}-{ordinal}", claim=f"data-{name}-{ordinal}", spec=tied)
        self.scope.create(objects.workload(kind, name, namespace, replicas=replicas, pod_spec=spec, **more))
        if budget is not None:
            self.scope.create(objects.pdb(name, namespace, selector=labels, max_unavailable=budget))
        self.replicas[name] = replicas
        wait_for(lambda: self.ready_counts()[name] == replicas, f"{name} to be Ready")

    def add_daemon_set(self):
        self.scope.create(objects.daemonset("agent", self.scope.namespace, node_selector=self.scope.labels))
        wait_for(lambda: self.ready_counts()["agent"] == len(self.nodes))

    def settle(self):
        """Wait for the budgets' status, and from then on note each change of a pod."""
        namespace = self.scope.namespace
        wait_for(lambda: all(_is_whole(each) for each in self.lab.list("poddisruptionbudgets", namespace)))
        listed = self.lab.request("GET", self.lab.path("pods", namespace=namespace))
        self.fewest_ready = dict(self.replicas)
        threading.Thread(target=self._witness, args=(listed,), daemon=True).start()

    # What happens to it

    def reboot(self, node):
        self.at_reboot.append((self.pods_on(node), self.short()))
        self.lab.patch_status("nodes", node, {"nodeInfo": {"bootID": str(uuid.uuid4())}})

    def set_ready(self, node, ready):
        self.lab.patch_status("nodes", node, {"conditions": objects.node_conditions(ready, ago=0)})

    def reboot_when_told(self):
        """A node reboots some time after `record` has run for it, as after a real command."""

        def machines():
            seen = 0
            while not self._stopped.wait(0.3):
                for node in self.maintained[seen:]:
                    seen += 1
                    self.reboot(node)

        threading.Thread(target=machines, daemon=True).start()

    def arguments(self, *more, action="roll", nodes=None):
        chosen = nodes or ["-l", self.scope.selector]
        return [action, *chosen, "--ignore-daemonsets", "--kubeconfig", str(self.lab.kubeconfig), *more]

    def roll(self, *more, **options):
        return command.run(*self.arguments("--yes", *more, **options))

    def start_roll(self, *more, **options):
        """The running process, with a function `said` that gives its output so far."""
        path = self.folder / f"output-{len(self._processes)}"
        with path.open("w") as output:
            arguments = [command.COMMAND, *self.arguments("--yes", *more, **options)]
            process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        process.said = path.read_text
        self._processes.append(process)
        return process

    def wait_to_say(self, process, text):
        def has_said():
            ended = process.poll() is not None
            if text not in process.said() and ended:
                raise RuntimeError(f"it ended without saying {text!r}:\n{process.said()}")
            assert text in process.said(), process.said()
            return True

        wait_for(has_said, timeout=240)

    # What can be seen of it

    @property
    def maintained(self):
        return self.log.read_text().split()

    def cordoned(self):
        nodes = self.lab.list("nodes", labelSelector=self.scope.selector)
        return [each["metadata"]["name"] for each in nodes if each["spec"].get("unschedulable")]

    def pods(self):
        return self.lab.list("pods", self.scope.namespace)

    def pods_on(self, node):
        here = (pod for pod in self.pods() if pod["spec"].get("nodeName") == node)
        return [pod["metadata"]["name"] for pod in here if pod["metadata"]["labels"]["app"] != "agent"]

    def ready_counts(self):
        return _ready_counts(self.pods())

    def short(self):
        ready = self.ready_counts()
        return [name for name, replicas in self.replicas.items() if ready[name] < replicas]

    def _witness(self, listed):
        pods = {pod["metadata"]["uid"]: pod for pod in listed["items"]}
        path = self.lab.path("pods", namespace=self.scope.namespace)
        version = listed["metadata"]["resourceVersion"]
        while not self._stopped.is_set():
            for line in self.lab.open("GET", path, watch=1, resourceVersion=version, timeoutSeconds=5):
                event = json.loads(line)
                metadata = event["object"]["metadata"]
                version, pods[metadata["uid"]] = metadata["resourceVersion"], event["object"]
                if event["type"] == "DELETED":
                    del pods[metadata["uid"]]
                ready = _ready_counts(pods.values())
                self.fewest_ready = {name: min(fewest, ready[name]) for name, fewest in self.fewest_ready.items()}


def _ready_counts(pods):
    def is_ready(pod):
        conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
        return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]

    return Counter(pod["metadata"]["labels"]["app"] for pod in pods if is_ready(pod))


def _is_whole(budget):
    status = budget.get("status", {})
    return status.get("currentHealthy") == status.get("expectedPods") != 0
