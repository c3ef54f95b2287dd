"""Our columns against the server's Table output, and our sums against `kubectl describe node`."""

import random
import re

import pytest

from inspector.analysis.pods.allocation import allocatable, allocation, node_limits, percent
from inspector.model.quantity import amount
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from inspector.views.rows.selection import Selection
from tests.analysis.scenes import scene_of, store_of
from tests.lab import objects, programs
from tests.lab.objects import condition, container, merge

GPU, HUGE = "example.com/gpu", "hugepages-2Mi"
DAY = 86400


def our_table(made, name, titles):
    view, scene = view_named(name), scene_of(store_of(made))
    columns = {column.title: column for column in view.columns}
    rows = Selection().all_rows(view, scene)
    return sorted([plain(columns[title.upper()].cell(row, scene)) for title in titles] for row in rows)


def their_table(rows, titles):
    return sorted([str(row[title]) for title in titles] for row in rows)


def random_state(chance):
    ended = {"exitCode": chance.choice([0, 0, 1, 137]), "signal": chance.choice([None, None, 9])}
    ended["reason"] = chance.choice([None, "Completed", "Completed", "OOMKilled"])
    waiting = {"reason": chance.choice([None, "PodInitializing", "CrashLoopBackOff"])}
    return chance.choice([{}, {"running": {}}, {"running": {}}, {"waiting": waiting}, *[{"terminated": ended}] * 2])


def random_statuses(chance, containers):
    def status(name):
        # Far from a whole day, so that the age reads the same a little later.
        finished = objects.timestamp((chance.randrange(10, 20) + 0.5) * DAY)
        return {
            "name": name,
            "image": "a",
            "imageID": "",
            "ready": chance.random() < 0.6,
            "started": chance.choice([None, False, True, True]),
            "restartCount": chance.choice([0, 0, 1, 7]),
            "state": random_state(chance),
            "lastState": chance.choice([{}, {"terminated": {"exitCode": 1, "finishedAt": finished}}]),
        }

    return [merge({}, status(each["name"])) for each in containers if chance.random() < 0.9]


def odd_pod(chance, name, namespace):
    regular = [container(f"c{number}") for number in range(chance.randint(1, 3))]
    init = [
        container(f"i{n}", restartPolicy=chance.choice([None, "Always"])) for n in range(chance.choice([0, 0, 1, 3]))
    ]
    conditions = [
        condition(type_, chance.random() < 0.5) for type_ in ("Initialized", "Ready") if chance.random() < 0.8
    ]
    status = {
        "phase": chance.choice(["Pending", "Running", "Running", "Succeeded", "Failed", "Unknown"]),
        "reason": chance.choice([None] * 5 + ["Evicted", "NodeLost", "Completed"]),
        "conditions": conditions + [condition("PodScheduled", False, "SchedulingGated")] * (chance.random() < 0.1),
        "containerStatuses": random_statuses(chance, regular),
        "initContainerStatuses": random_statuses(chance, init),
    }
    spec = {"containers": regular, "initContainers": init}
    held = {"deleting": True, "finalizers": ["lab.example/hold"]} if chance.random() < 0.2 else {}
    return objects.pod(name, "some-node", namespace, phase=None, spec=spec, status=status, **held)


def is_finished_and_deleting(pod):
    """Servers through 1.30 print Terminating for such a pod. We print how it ended, as later ones do."""
    return pod["status"]["phase"] in ("Succeeded", "Failed") and "deletionTimestamp" in pod["metadata"]


def hides_a_failure(pod):
    """Servers through 1.34 print Completed or NotReady for such a pod. We print the failure, as later ones do."""
    ended = [
        each["state"]["terminated"] for each in pod["status"]["containerStatuses"] if "terminated" in each["state"]
    ]
    completed = pod["status"].get("reason") == "Completed" or any(each.get("reason") == "Completed" for each in ended)
    return completed and any(each["exitCode"] for each in ended)


def test_pod_columns(api_lab, api_scope):
    chance, titles = random.Random(1), ("Name", "Ready", "Status", "Restarts")
    pods = [odd_pod(chance, f"p{number}", api_scope.namespace) for number in range(250)]
    pods = [pod for pod in pods if programs.MINOR >= 35 or not hides_a_failure(pod)]
    made = api_scope.create(pod for pod in pods if programs.MINOR >= 31 or not is_finished_and_deleting(pod))
    theirs = their_table(api_lab.table("pods", api_scope.namespace), titles)
    assert our_table(made, "pods", titles) == theirs
    assert {"Terminating", "Unknown", "NotReady", "Init:Signal:9", "ExitCode:1", "Init:1/3"} <= {
        row[2] for row in theirs
    }


def test_node_columns(api_lab, api_scope):
    chance, titles = random.Random(1), ("Name", "Status", "Roles", "Version")
    roles = ["node-role.kubernetes.io/worker", "node-role.kubernetes.io/control-plane", "kubernetes.io/role", "role"]
    made = api_scope.create(
        objects.node(
            api_scope.name(number),
            ready=chance.choice([True, False, "Unknown"]),
            unschedulable=chance.random() < 0.4,
            labels={key: chance.choice(["", "worker", "edge"]) for key in chance.sample(roles, chance.randrange(4))},
            version=chance.choice(["v1.34.3", "v1.21.2-13+d2965f0db10712"]),
            status={"conditions": None} if chance.random() < 0.2 else {},
        )
        for number in range(40)
    )
    theirs = their_table(api_lab.table("nodes", labelSelector=api_scope.selector), titles)
    assert our_table(made, "nodes", titles) == theirs


def random_resources(chance):
    requests = {
        "cpu": chance.choice([None, "0", "1m", "250m", "1.5", "2"]),
        "memory": chance.choice([None, "1000000", "128Mi", "1.5Gi", "1G", "123e4"]),
        "ephemeral-storage": chance.choice([None, None, "1Gi"]),
    }
    limits = {"cpu": chance.choice([None, "3"]), "memory": chance.choice([None, "2Gi"])}
    limits |= {GPU: chance.choice([None, None, "2"]), HUGE: requests["cpu"] and chance.choice([None, "4Mi"])}
    return merge({}, {"requests": requests, "limits": limits})


def sized_pod(chance, name, node, scope):
    def sized(name, **more):
        return container(name, resources=random_resources(chance), **more)

    spec = {
        "containers": [sized(f"c{number}") for number in range(chance.randint(1, 2))],
        "initContainers": [
            sized(f"i{number}", restartPolicy=chance.choice([None, "Always"])) for number in range(chance.randrange(4))
        ],
        "runtimeClassName": chance.choice([None, None, scope.prefix]),
    }
    phase = chance.choice(["Running"] * 4 + ["Pending", "Succeeded", "Failed"])
    return objects.pod(name, node, scope.namespace, spec=spec, phase=phase, deleting=chance.random() < 0.15)


def described(lab, *arguments):
    """Node → resource → requests, their percentage, limits, their percentage."""
    tables = {}
    for text in re.split(r"^Name: +", lab.kubectl("describe", "node", *arguments), flags=re.M)[1:]:
        rows = re.findall(
            r"^  (\S+) +(\d\S*)(?: \((\d+)%\))? +(\d\S*)(?: \((\d+)%\))?$", text.split("Allocated res")[1], re.M
        )
        tables[text.split()[0]] = {
            name: (amount(name, asked), int(share) if share else None, amount(name, limit))
            for name, asked, share, limit, _ in rows
        }
    return tables


def test_sums_equal_those_of_kubectl_describe(api_lab, api_scope):
    chance, overhead = random.Random(1), {"handler": "kata", "overhead": {"podFixed": {"cpu": "33m", "memory": "7Mi"}}}
    api_scope.create(objects.build("node.k8s.io/v1", "RuntimeClass", api_scope.prefix, body=overhead))
    extra = {"cpu": "7910m", GPU: "8", HUGE: "1Gi"}
    names = [api_scope.name(number) for number in range(8)]
    made = api_scope.create(
        [objects.node(name, status={"capacity": extra, "allocatable": extra}) for name in names],
        (sized_pod(chance, f"p{number}", chance.choice(names), api_scope) for number in range(60)),
    )
    store, theirs = store_of(each for each in made if each["kind"] != "RuntimeClass"), described(api_lab, *names)
    for name in names:
        ours = {}
        for resource in ("cpu", "memory", "ephemeral-storage", HUGE, GPU):
            asked = allocation(store, name).requests.get(resource, 0)
            share = None if resource == GPU else percent(asked, allocatable(store.nodes[name], resource))
            ours[resource] = (asked, share, node_limits(store, name).get(resource, 0))
        assert ours == theirs[name]


def resized(cpu_in_force, allocated, pending=None):
    status = objects.pod_status({"nodeName": "n", "containers": [container()]})
    status["containerStatuses"][0] |= {
        "resources": {"requests": {"cpu": cpu_in_force}},
        "allocatedResources": {"cpu": allocated},
    }
    status["conditions"] += [condition("PodResizePending", True, pending)] if pending else []
    return {"cpu": "2", "status": status}


@pytest.mark.skipif(
    programs.MINOR < 34, reason="pod-level resources are off by default before 1.34, resizes before 1.33"
)
def test_resizes_and_pod_level_resources_count_as_the_scheduler_counts_them(api_lab, api_scope):
    cases = {
        "shrinking": (resized("3", "2"), 3000),
        "growing": (resized("1", "1", "Deferred"), 2000),
        "allocated": (resized("1", "4"), 4000),
        "infeasible": (resized("1", "1", "Infeasible"), 1000),
        "pod-level": ({"cpu": "1", "spec": {"resources": {"requests": {"cpu": "3"}}}}, 3000),
    }
    made = api_scope.create(
        [objects.node(api_scope.name(case)), objects.pod(case, api_scope.name(case), api_scope.namespace, **options)]
        for case, (options, _) in cases.items()
    )
    store, theirs = store_of(made), described(api_lab, "-l", api_scope.selector)
    ours = {case: allocation(store, api_scope.name(case)).requests["cpu"] for case in cases}
    assert ours == {case: expected for case, (_, expected) in cases.items()}
    # Unlike the scheduler, kubectl before 1.36 leaves out pod-level resources.
    del ours["pod-level"]
    assert ours == {case: theirs[api_scope.name(case)]["cpu"][0] for case in ours}
