"""Rehearsals, held against what the real scheduler and controllers do once the nodes have really gone."""

import json
import random
import threading
from collections import Counter, deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inspector.analysis.rehearsal.fates import Mode
from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS
from inspector.model.kinds import RESOURCE_CLAIMS
from inspector.queries.what_if import what_if
from inspector.reports.what_if import what_if_record
from tests.analysis.scheduling.clusters import GPU, HOST, ZONE, avoiding, priority_class, spread, store_of, tied_to
from tests.lab import objects as o
from tests.lab import wait_for

AT_ONCE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
QUICK = {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1, "percentageOfNodesToScore": 100}


class Scene:
    """A small, nearly full cluster of its own within the lab: a namespace, and nodes that only its pods select."""

    def __init__(self, seed):
        self.name, self.random = f"scene-{seed}", random.Random(seed)
        self.mode = Mode.LOSE if seed % 2 else Mode.DRAIN
        self.zones = {f"{self.name}-{number}": "abc"[number % 3] for number in range(self.random.randint(6, 8))}
        zone = self.random.choice("abc")
        in_zone = [name for name in self.zones if self.zones[name] == zone]
        self.going = self.random.choice([in_zone, self.random.sample(sorted(self.zones), 2)])

    def build(self, lab):
        pick = self.random.choice
        lab.create(o.namespace(self.name))
        for name, zone in self.zones.items():
            gpus = {GPU: pick(["2", None, None])}
            more = {"labels": {"scene": self.name}, "status": {"allocatable": gpus, "capacity": gpus}}
            lab.add_node(name, heartbeat=False, cpu=pick(["3", "4", "4"]), zone=zone, **more)
        return [self._workload(f"w{number}") for number in range(9)]

    def _workload(self, name):
        pick, replicas = self.random.choice, self.random.randint(2, 4)
        container = o.container(cpu=pick(["200m", "300m", "700m", "1100m", "1700m"]))
        spec = {"nodeSelector": {"scene": self.name}, "tolerations": [AT_ONCE], "containers": [container]}
        spec["priorityClassName"] = pick([*[None] * 11, "high"])
        sort = pick(["plain", "plain", "host", "zone", "spread", "spread-hosts", "pinned", "gpu", "port", "stateful"])
        if sort in ("host", "zone"):
            spec |= avoiding(name, HOST if sort == "host" else ZONE)
        elif sort.startswith("spread"):
            spec |= spread(name, ZONE if sort == "spread" else HOST, nodeTaintsPolicy=pick(["Honor", "Ignore"]))
        elif sort == "pinned":
            spec["nodeSelector"][ZONE] = pick("abc")
        elif sort == "gpu":
            container["resources"]["limits"] = {GPU: "1"}
        elif sort == "port":
            container["ports"] = [{"containerPort": 80, "hostPort": 80}]
        if sort != "stateful":
            return o.workload("Deployment", name, self.name, replicas=replicas, pod_spec=spec)
        volumes = [
            o.bound_volume(
                f"{self.name}-{name}-{at}", self.name, claim=f"data-{name}-{at}", spec=tied_to(ZONE, pick("abc"))
            )
            for at in range(replicas)
        ]
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        more = {
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        }
        return [volumes, o.workload("StatefulSet", name, self.name, replicas=replicas, pod_spec=spec, spec=more)]


def owner(pod):
    """A StatefulSet's pods are told apart, and a Deployment's are not."""
    namespace, name = pod.get("metadata", pod)["namespace"], pod.get("metadata", pod)["name"]
    return f"{namespace}/{name if name.count('-') == 1 else name.partition('-')[0]}"


def workloads_of(lab):
    return {kind: lab.list(kind) for kind in ("deployments", "statefulsets")}


def settled(lab, *, unmade=0):
    """The pods that are not being deleted, once all are made and tried, and three looks have found the same."""
    looks = deque(maxlen=3)
    wanted = sum(each["spec"]["replicas"] for found in workloads_of(lab).values() for each in found) - unmade

    def look():
        pods = [pod for pod in lab.list("pods") if "deletionTimestamp" not in pod["metadata"]]
        assert len(pods) == wanted
        for pod in pods:
            status = pod["status"]
            refused = (
                status.get("conditions") and not pod["spec"].get("nodeName") and not status.get("nominatedNodeName")
            )
            assert status["phase"] == "Running" or refused, pod["metadata"]["name"]
        looks.append({(pod["metadata"]["uid"], pod["spec"].get("nodeName")) for pod in pods})
        return len(looks) == 3 and looks[0] == looks[2] and pods

    return wait_for(look, "the pods to settle", timeout=240, interval=1)


def pending(pods):
    return Counter(owner(pod) for pod in pods if not pod["spec"].get("nodeName"))


def remove(lab, pod):
    meta = pod.get("metadata", pod)
    lab.delete("pods", meta["name"], meta["namespace"], grace=0)


@contextmanager
def scheduler_held_to(lab, places):
    """The real scheduler, which may use a node only while `places` has it for the pod's owner. That uses it up."""

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = owner(asked["Pod"])
            chosen = [name for name in asked["NodeNames"] if places[key, name] > 0][:1]
            places.subtract((key, name) for name in chosen)
            body = json.dumps({"NodeNames": chosen}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", lab.processes.port()), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        lab.start_scheduler(
            extenders=[{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "120s"}],
            profiles=[{"schedulerName": "default-scheduler", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            **QUICK,
        )
        try:
            yield
        finally:
            lab.stop_scheduler()
            server.shutdown()


def fill(lab, scenes):
    """Runs the scenes' workloads, and cuts them down to what fits."""
    lab.create(priority_class("high", 1000), o.csidriver(attach_required=False))
    lab.create([scene.build(lab) for scene in scenes])
    lab.start_scheduler(**QUICK)
    short = pending(settled(lab))
    lab.stop_scheduler()
    for key, count in short.items():
        namespace, name = key.split("/")
        if "-" in name:
            lab.delete("statefulsets", name.partition("-")[0], namespace)
        else:
            replicas = lab.get("deployments", name, namespace)["spec"]["replicas"] - count
            lab.patch("deployments", name, {"spec": {"replicas": replicas}}, namespace)
    settled(lab)
    wait_for(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in lab.list("pods")), "the others to end")


def take_nodes_out(lab, scene, pods):
    for name in scene.going:
        if scene.mode is Mode.DRAIN:
            lab.patch("nodes", name, {"spec": {"unschedulable": True}})
        else:
            lab.standins.kubelet(name, False)
            lab.patch_status("nodes", name, {"conditions": o.node_conditions("Unknown", ago=0)})
    for pod in pods:
        if scene.mode is Mode.DRAIN or pod["preemptedBy"]:
            remove(lab, pod)


def compare(lab, seeds):
    scenes = [Scene(seed) for seed in seeds]
    fill(lab, scenes)
    store = store_of([lab.list(kind.resource) for kind in REHEARSAL_KINDS if kind is not RESOURCE_CLAIMS])
    said = {scene: what_if_record(what_if(store, scene.mode, scene.going))["pods"] for scene in scenes}
    pods = [pod for own in said.values() for pod in own]
    old = {pod.metadata.uid for pod in store.pods.values()}
    on_dead = [pod for scene in scenes if scene.mode is Mode.LOSE for pod in said[scene] if not pod["preemptedBy"]]
    for scene in scenes:
        take_nodes_out(lab, scene, said[scene])
    wait_for(
        lambda: sum("deletionTimestamp" in pod["metadata"] for pod in lab.list("pods")) == len(on_dead),
        "the dead nodes' pods to be evicted",
    )
    wait_for(
        lambda: all(lab.get("nodes", name)["spec"].get("taints") for scene in scenes for name in scene.going), "taints"
    )

    # Each move passes the real filters, given the others. So does each held pod's, once the old pods are gone.
    places = Counter((owner(pod), pod["to"]) for pod in pods if pod["outcome"] == "moves")
    with scheduler_held_to(lab, places):
        settled(lab, unmade=sum(pod["hold"] == "statefulset" for pod in on_dead))
        wait_for(lambda: not +places, "every move to be made")
        places.update((owner(pod), pod["to"]) for pod in pods if pod["outcome"] == "held")
        for pod in on_dead:
            remove(lab, pod)
        wait_for(lambda: not +places, "every held pod to be placed")
        placed = settled(lab)
    homeless = Counter(owner(pod) for pod in pods if pod["outcome"] == "homeless")
    assert pending(placed) == homeless

    # Left to itself, the scheduler makes its own choices, and finds no room for what cannot fit.
    for pod in placed:
        if pod["metadata"]["uid"] not in old:
            remove(lab, pod)
    lab.start_scheduler(**QUICK)
    left = pending(settled(lab))
    cannot_fit = Counter(owner(pod) for pod in pods if pod["cannotFit"])
    assert cannot_fit - left == Counter()
    return Counter(pod["outcome"] for pod in pods) + Counter(
        {
            "cannot fit": cannot_fit.total(),
            "no place found": (homeless - cannot_fit).total(),
            "no place found, and yet placed": (homeless - left).total(),
            "given a place, and yet Pending": (left - homeless).total(),
            "fewer Pending in their scene": sum(max(0, in_scene(homeless, s) - in_scene(left, s)) for s in scenes),
        }
    )


def in_scene(counts, scene):
    return sum(count for key, count in counts.items() if key.startswith(f"{scene.name}/"))


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "seeds",
    [range(4), *(range(start, start + 12) for start in (10, 30, 50))],
    ids=str,
)
@pytest.mark.slow
def test_places_pass_the_real_filters_and_what_cannot_fit_stays_pending(make_lab, seeds):
    counts = compare(make_lab(grace=3600), seeds)
    print(dict(counts))
    assert counts["moves"] and counts["cannot fit"]
