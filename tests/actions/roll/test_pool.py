"""Whole pools on the real scheduler and controllers."""

import json

import pytest

from tests.actions.steps import journal_lines
from tests.lab import command, wait_for


def fill(pool, nodes, zones):
    pool.add_nodes(nodes, zones)
    pool.add_daemon_set()
    pool.add_workload("db", len(zones), kind="StatefulSet", cpu="1", apart=True, budget=1, zones=zones)
    pool.add_workload("gateway", nodes - max(1, nodes // 4), apart=True, budget=1)
    pool.add_workload("web", nodes, cpu="1", budget=2)
    pool.settle()
    pool.reboot_when_told()


def assert_rolled_without_harm(pool):
    assert sorted(pool.maintained) == sorted(pool.nodes)
    assert pool.at_reboot == [([], [])] * len(pool.nodes)
    assert (pool.cordoned(), pool.short()) == ([], [])
    lost = {name: pool.replicas[name] - fewest for name, fewest in pool.fewest_ready.items()}
    assert (lost["db"], lost["gateway"]) == (1, 1) and lost["web"] in (1, 2)


@pytest.mark.slow
def test_a_small_pool_is_rolled_although_the_roll_is_killed(pool):
    fill(pool, 4, "ab")
    first = pool.start_roll("--run", pool.record)
    wait_for(lambda: len(pool.maintained) == 2)
    first.kill()
    first.wait()
    second = pool.roll("--run", pool.record)
    assert second.returncode == 0, second.stdout + second.stderr
    assert "Going on with an unfinished roll" in second.stdout and "rolled (4 of 4)" in second.stdout
    assert "deployment/" in first.said() and "Ready on" in first.said()
    assert_rolled_without_harm(pool)
    lines = journal_lines()
    assert len({line["batch"] for line in lines}) == 1 and {line["action"] for line in lines} == {"roll"}
    own = [line for line in lines if line["object"] == f"node/{pool.maintained[-1]}" and line["outcome"] == "done"]
    steps = "check cordon drain replacements maintain return uncordon daemonsets finish"
    assert " ".join(line["step"] for line in own) == steps
    undo = command.run("undo", "--yes", "--kubeconfig", pool.lab.kubeconfig)
    assert undo.returncode == 1 and "a roll, which cannot be undone" in undo.stderr
    assert json.loads(command.run(*pool.arguments("--dry-run", "-o", "json")).stdout)["resumes"] is None


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("at_a_time", ["1", "25%"])
def test_a_pool_of_twelve_that_deadlocks_a_drain(pool, at_a_time):
    fill(pool, 12, "abc")
    drain = pool.roll("--timeout=8s", action="drain")
    assert drain.returncode == 1 and "timed out" in drain.stdout and "still Pending" in drain.stdout
    assert len(pool.cordoned()) == 12
    pool.lab.kubectl("uncordon", "-l", pool.scope.selector)
    wait_for(lambda: not pool.short())
    flags = ("--run", pool.record, "--max-unavailable", at_a_time)
    for step, count in (("cordon", 2), ("drain", 4), ("maintain", 6), ("return", 8), ("uncordon", 10)):
        process = pool.start_roll(*flags)

        def reached(step=step, count=count, process=process):
            assert process.poll() is None, process.said()
            return len({line["object"] for line in journal_lines() if line.get("step") == step}) >= count

        wait_for(reached, timeout=280, interval=0.01)
        process.kill()
        process.wait()
    last = pool.roll(*flags)
    assert last.returncode == 0, last.stdout + last.stderr
    assert_rolled_without_harm(pool)
