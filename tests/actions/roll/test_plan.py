"""Order, batches and refusals."""

import json

import pytest

from inspector.actions.journal import Journal
from inspector.actions.roll.options import RollOptions
from inspector.queries.acting import journal_path
from tests.actions import steps
from tests.lab import command, objects, wait_for

MASTER = {"node-role.kubernetes.io/control-plane": ""}


def replicas(name, nodes, cpu="100m"):
    owner = objects.workload("ReplicaSet", name)
    return [
        objects.pod(f"{name}-{n}", node, cpu=cpu, owner=owner, labels={"app": name}) for n, node in enumerate(nodes)
    ]


@pytest.fixture
def planned(api_lab, api_scope):
    """planned(nodes, pods, *flags) creates them under the scope's names, and gives the dry run's record."""

    def plan(nodes, pods, *flags):
        for name, options in nodes.items():
            api_scope.node(name, **options)
        for pod in pods:
            spec = {"nodeName": api_scope.name(pod["spec"]["nodeName"]), "nodeSelector": api_scope.labels}
            api_scope.create(objects.merge(pod, {"metadata": {"namespace": api_scope.namespace}, "spec": spec}))
        arguments = ("roll", "-l", api_scope.selector, "--dry-run", "-o", "json", "--kubeconfig", api_lab.kubeconfig)
        done = command.run(*arguments, *flags)
        record = json.loads(done.stdout.replace(f"{api_scope.prefix}-", ""))
        assert done.returncode == bool(record["refusal"])
        return record | {"order": [" ".join(each["nodes"]) for each in record["batches"]]}

    return plan


@pytest.mark.parametrize(("given", "size"), [("3", 3), ("25%", 3), ("30%", 3), ("1%", 1), ("100%", 12)])
def test_a_percentage_rounds_down_to_at_least_one(given, size):
    assert RollOptions(max_unavailable=given).batch_size(12) == size


@pytest.mark.parametrize("flag", ["--max-unavailable=0", "--max-unavailable=101%", "--max-unavailable=1.5", "--run= "])
def test_a_bad_flag_is_named(cli, flag):
    done = cli("roll", "worker-1", "--demo", flag)
    assert done.returncode == 2 and flag.partition("=")[0] in done.stderr


def test_control_plane_nodes_go_first_and_alone_then_cordoned_ones_then_zone_by_zone(planned):
    nodes = {"w10": {"zone": "a"}, "w2": {"zone": "a"}, "w1": {"zone": "b"}, "w3": {"zone": "b", "unschedulable": True}}
    record = planned(nodes | {"x1": {"labels": MASTER}, "x2": {"labels": MASTER}}, [], "--max-unavailable=3")
    assert (record["order"], record["stayCordoned"]) == (["x1", "x2", "w3 w2 w10", "w1"], ["w3"])


def test_no_control_plane_node_goes_while_another_is_down(planned):
    record = planned({"x1": {"labels": MASTER}, "x2": {"labels": MASTER}, "x3": {"labels": MASTER, "ready": False}}, [])
    assert "another control-plane node is not Ready" in record["refusal"]


def test_a_batch_shrinks_to_what_fits(planned):
    pods = [pod for name in "abc" for pod in replicas(name, name, cpu="3")]
    record = planned({name: {} for name in "abcd"}, pods, "--max-unavailable=100%")
    assert record["refusal"] is None and record["order"][0] == "a" and record["batches"][0]["reduced"]
    assert [(pod["outcome"], pod["to"]) for pod in record["batches"][0]["pods"]] == [("moves", "d")]


def test_a_batch_does_not_take_all_replicas_of_a_workload(planned):
    assert planned({name: {} for name in "abcd"}, replicas("web", "ab"), "--max-unavailable=2")["order"][0] == "a"


def test_a_later_batch_without_a_place_refuses_the_roll_before_any_write(pool):
    pool.add_nodes(1, cpu="1")
    pool.add_nodes(1)
    pool.add_workload("big", 1, cpu="3")
    user = pool.lab.user(objects.rule("*", "*"))
    refused = pool.roll("--run", pool.record, "--kubeconfig", user.kubeconfig)
    assert refused.returncode == 1 and "batch 2" in refused.stderr and "--if-no-room=wait" in refused.stderr
    assert all("dryRun" in each["requestURI"] for each in steps.writes(pool.lab, user))

    roll = pool.start_roll("--run", pool.record, "--until=ready", "--if-no-room=wait", nodes=pool.nodes[1:])
    pool.wait_to_say(roll, ": drained")
    wait_for(lambda: [pod["status"].get("conditions") for pod in pool.pods()] not in ([], [None]))
    assert pool.maintained == []
    pool.add_nodes(1)
    assert roll.wait() == 0 and f"1 replacement is Ready on {pool.nodes[2]}" in roll.said()


@pytest.mark.slow
def test_pods_that_may_stay_pending_are_awaited_after_their_node_is_back(pool):
    pool.add_nodes(2)
    pool.add_workload("db", 2, apart=True, budget=1)
    pool.settle()
    done = pool.roll("--run", pool.record, "--until=ready", "--if-no-room=leave-pending")
    assert done.returncode == 0 and "1 replacement is still Pending" in done.stdout, done.stdout + done.stderr
    assert (pool.maintained, pool.short(), pool.fewest_ready) == (pool.nodes, [], {"db": 1})


def test_a_budget_that_never_allows_refuses_whatever_the_flags(pool):
    pool.add_nodes(2)
    pool.add_workload("db", 1, budget=0)
    pool.settle()
    refused = pool.roll("--if-no-room=wait")
    assert refused.returncode == 1 and "can never be evicted" in refused.stderr and pool.cordoned() == []


def test_read_only_mode_plans_and_runs_nothing(pool):
    pool.add_nodes(1)
    user = pool.lab.user(objects.rule("*", "*"))
    flags = ("--run", pool.record, "--until=ready", "--read-only", "--kubeconfig", user.kubeconfig)
    assert pool.roll(*flags, "--dry-run").returncode == 0
    refused = pool.roll(*flags)
    assert refused.returncode == 1 and "read-only" in refused.stderr
    assert (pool.maintained, steps.writes(pool.lab, user), journal_path().exists()) == ([], [], False)


@pytest.mark.slow
def test_what_is_resumed(pool):
    first, second = pool.add_nodes(2)
    fine = ("--run", pool.record, "--until=ready")
    assert "no unfinished roll" in pool.roll(*fine, "--resume").stderr
    assert pool.roll("--run", f'[ "$NODE" = {first} ]', "--until=ready").returncode == 1
    assert "give --restart to do it again" in pool.roll(*fine, nodes=[first]).stderr
    old = [line | {"time": "2020-01-01T00:00:00Z"} for line in steps.journal_lines()]
    journal_path().write_text("".join(f"{json.dumps(line)}\n" for line in old))
    assert "give --resume to go on with it" in pool.roll(*fine).stderr
    assert pool.roll(*fine, "--restart").returncode == 0
    assert (sorted(pool.maintained), pool.cordoned()) == ([first, second], [])  # also the first roll's cordon is off
    assert pool.roll(*fine).returncode == 0 and len(pool.maintained) == 4


def test_a_journal_of_the_first_release_still_opens(tmp_path):
    line = (
        '{"version":1,"id":"1","batch":"2","time":"2026-01-15T09:30:00Z","context":"c","server":"s","user":"u",'
        '"action":"drain","object":"node/a","uid":"3","outcome":"done",'
        '"edits":[{"field":"unschedulable","before":null,"after":"true"}],"bootID":"4","fieldManager":"m"}\n'
    )
    (tmp_path / "journal").write_text(line)
    (entry,) = Journal(tmp_path / "journal").entries(strict=True)
    assert (entry.boot_id, entry.edits[0].after, entry.step, entry.roll) == ("4", "true", "", None)


@pytest.mark.slow
def test_the_demo_shows_a_roll_and_runs_no_command(cli, tmp_path):
    done = cli("--demo", "roll", "worker-23", "--ignore-daemonsets", "--yes", "--run", f"touch {tmp_path}/ran")
    assert done.returncode == 0 and "worker-23: rebooted" in done.stdout, done.stdout + done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_startup_taint_that_was_stuck_before_does_not_hold_the_roll(cli):
    assert "agent-not-ready" in cli("--demo", "get", "nodes", "--node", "worker-24", "-o", "json").stdout
    done = cli("--demo", "roll", "worker-24", "--ignore-daemonsets", "--yes", "--timeout", "2m")
    assert done.returncode == 0, done.stdout + done.stderr
