"""What a drain and a fence say afterwards, with the real scheduler."""

import pytest

from tests.lab import command


def test_a_drain_says_where_replacements_run_and_which_are_pending(pool):
    (first,) = pool.add_nodes(1)
    pool.add_workload("big", 1, cpu="3")
    pool.add_workload("web", 2)
    second = pool.add_nodes(1, cpu="1")[1]
    done = pool.roll(action="drain", nodes=[first])
    after = done.stdout.partition(f"node/{first}: drained")[2]
    assert done.returncode == 0
    web, big = [line for line in after.splitlines() if "deployment/" in line]
    assert "/web: " in web and web.endswith(f"Ready on {second}")
    assert big.startswith("! ") and "1 replacement is still Pending" in big and "Insufficient cpu" in big


@pytest.mark.slow
def test_a_fence_says_where_the_pods_have_landed(pool):
    (dead,) = pool.add_nodes(1)
    pool.add_workload("db", 1, kind="StatefulSet", zones="a")
    other = pool.add_nodes(1)[1]
    pool.lab.kill_node(dead, wait=False)
    pool.lab.patch("leases", dead, {"spec": {"leaseDurationSeconds": 1}}, "kube-node-lease")
    pool.set_ready(dead, "Unknown")
    done = command.run("fence", dead, "--yes", "--powered-off", dead, "--kubeconfig", pool.lab.kubeconfig)
    assert done.returncode == 0 and f"/db: 1 replacement is Ready on {other}" in done.stdout, done.stdout + done.stderr
