"""Each way in which a roll stops, and how it goes on afterwards."""

import os
import signal

import pytest

from inspector.queries.acting import journal_path
from tests.actions.steps import journal_lines
from tests.lab import command, wait_for


def gate(pool):
    """A command that notes its node and its supervisor's pid, and ends when the returned function is called."""
    opened = pool.folder / "open"
    line = f"echo $PPID > {pool.folder}/pid; {pool.record}; echo working; until [ -e {opened} ]; do sleep 0.05; done"
    return line, opened.touch


def test_a_failed_command_stops_it_and_is_the_only_one_to_run_again(pool):
    first, second, third = pool.add_nodes(3)
    failing = f'{pool.record}; [ "$NODE" != {second} ] || {{ echo no route >&2; exit 7; }}'
    stopped = pool.roll("--run", failing, "--until", "ready")
    assert stopped.returncode == 1
    assert f"stopped with 1 of 3 done: {second}: the command failed with exit status 7" in stopped.stderr
    for line in (
        f"{second} | no route",
        f"Done: {first}",
        f"node/{second} failed: drained; the command failed with exit status 7. It is Ready and cordoned.",
        f"Not begun: {third}",
    ):
        assert line in stopped.stdout
    assert pool.cordoned() == [second]
    again = pool.roll("--run", pool.record, "--until", "ready")
    assert again.returncode == 0 and "Its command was different" in again.stdout
    assert (pool.maintained, pool.cordoned()) == ([first, second, second, third], [])


@pytest.mark.slow
def test_a_command_that_fails_because_the_node_reboots_is_not_repeated(pool):
    (node,) = pool.add_nodes(1)
    assert pool.roll("--run", f"{pool.record}; exit 255").returncode == 1
    pool.reboot(node)
    assert pool.roll("--run", f"{pool.record}; exit 255").returncode == 0
    assert (pool.maintained, pool.cordoned()) == ([node], [])


@pytest.mark.parametrize("until", ["ready", pytest.param("reboot", marks=pytest.mark.slow)])
def test_a_node_that_a_failed_command_left_down_does_not_pass_for_maintained(pool, until):
    (node,) = pool.add_nodes(1)
    flags = ("--run", f"{pool.record}; exit 1", "--until", until, "--timeout=1s")
    pool.roll(*flags)
    pool.set_ready(node, False)
    if until == "reboot":
        assert "in vain for it to come back" in pool.roll(*flags).stderr and pool.maintained == [node]
    assert "exit status 1" in pool.roll(*flags).stderr and pool.maintained == [node, node]


@pytest.mark.slow
def test_a_node_that_stays_ready_or_stays_away_has_not_come_back(pool):
    first, second = pool.add_nodes(2)
    stopped = pool.roll("--run", pool.record, "--timeout=1s")
    assert stopped.returncode == 1 and "did not come back: waited 1s in vain for it to reboot" in stopped.stderr
    pool.set_ready(first, False)
    pool.reboot(first)
    stopped = pool.roll("--run", pool.record, "--timeout=1s")
    assert stopped.returncode == 1 and "It is not Ready and cordoned." in stopped.stdout
    assert (pool.maintained, pool.cordoned()) == ([first], [first])
    undone = command.run("undo", "--yes", "--kubeconfig", pool.lab.kubeconfig)
    assert undone.returncode == 0 and pool.cordoned() == [], undone.stderr
    pool.set_ready(first, True)
    pool.reboot_when_told()
    assert pool.roll("--run", pool.record).returncode == 0
    assert pool.maintained == [first, second]


def test_another_node_going_down_stops_it(pool):
    first, second, other, down_before = pool.add_nodes(4)
    pool.set_ready(down_before, False)
    roll = pool.start_roll(nodes=[first, second])
    pool.wait_to_say(roll, f"{first}: it is yours to reboot or replace now")
    pool.set_ready(other, False)
    pool.reboot(first)
    assert roll.wait() == 1
    assert f"stopped with 1 of 2 done: {other} has gone down during the roll" in roll.said()
    assert pool.cordoned() == []


@pytest.mark.slow
def test_a_replacement_that_never_gets_ready_keeps_the_command_from_running(pool):
    (first,) = pool.add_nodes(1)
    pool.add_workload("web", 1)
    second = pool.add_nodes(1, kubelet=False)[1]
    for _ in range(2):  # the second run has only the journal to tell it that a pod is missing
        stopped = pool.roll("--run", pool.record, "--until=ready", "--timeout=2s", nodes=[first])
        assert stopped.returncode == 1 and f"in vain for replacements: {pool.scope.namespace}/web-" in stopped.stderr
        assert pool.maintained == []
    pool.lab.standins.kubelet(second)
    assert pool.roll("--run", pool.record, "--until=ready", nodes=[first]).returncode == 0


@pytest.mark.slow
def test_it_waits_for_daemon_set_pods_and_leaves_an_earlier_cordon(pool):
    first, second = pool.add_nodes(2)
    pool.add_daemon_set()
    pool.lab.kubectl("cordon", first)
    roll = pool.start_roll("--timeout=3s")
    pool.wait_to_say(roll, "it is yours")
    pool.lab.standins.kubelet(first, False)
    (agent,) = [pod["metadata"]["name"] for pod in pool.pods() if pod["spec"]["nodeName"] == first]
    pool.lab.patch_status("pods", agent, {"conditions": [{"type": "Ready", "status": "False"}]}, pool.scope.namespace)
    pool.reboot(first)
    assert roll.wait() == 1 and f"in vain for the DaemonSet pods of {pool.scope.namespace}/agent" in roll.said()
    pool.lab.standins.kubelet(first)
    pool.reboot_when_told()
    done = pool.roll("--run", pool.record)
    assert done.returncode == 0 and "it stays cordoned" in done.stdout
    assert (pool.maintained, pool.cordoned()) == ([second], [first])


@pytest.mark.slow
def test_the_room_is_checked_again_before_each_batch(pool):
    (loaded,) = pool.add_nodes(1)
    pool.add_workload("web", 1)
    empty = pool.add_nodes(1)[1]
    roll = pool.start_roll(nodes=[empty, loaded])
    pool.wait_to_say(roll, "it is yours")
    pool.lab.kubectl("taint", "node", empty, "disk=bad:NoSchedule")
    pool.reboot(empty)
    assert roll.wait() == 1 and f"{loaded} cannot be drained now: no place was found for 1 pod" in roll.said()
    assert pool.cordoned() == []


def test_pause_and_cancel(pool):
    first, second = pool.add_nodes(2)
    roll = pool.start_roll()
    pool.wait_to_say(roll, "it is yours")
    other = pool.roll()
    assert other.returncode == 1 and "another roll of yours is under way" in other.stderr
    roll.send_signal(signal.SIGTSTP)
    pool.reboot(first)
    pool.wait_to_say(roll, "Paused before batch 2")
    assert pool.cordoned() == []
    roll.send_signal(signal.SIGCONT)
    pool.wait_to_say(roll, f"{second}: it is yours")
    roll.send_signal(signal.SIGINT)
    assert roll.wait() == 130 and "cancelled with 1 of 2 done" in roll.said()
    assert f"node/{second} cancelled: drained, and not seen to come back" in roll.said()


@pytest.mark.slow
def test_a_cancel_stops_the_command(pool):
    pool.add_nodes(1)
    roll = pool.start_roll("--run", gate(pool)[0])
    pool.wait_to_say(roll, "| working")
    roll.send_signal(signal.SIGINT)
    assert roll.wait() == 130 and "the command was stopped" in roll.said()
    with pytest.raises(ProcessLookupError):
        os.kill(int((pool.folder / "pid").read_text()), 0)
    assert [path.suffix for path in journal_path().with_name("rolls").iterdir()] == [".lock"]


@pytest.mark.parametrize("status", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_a_command_outlives_a_kill_and_the_next_run_sees_it_end(pool, status):
    (node,) = pool.add_nodes(1)
    line, release = gate(pool)
    flags = ("--run", f"{line}; exit {status}", "--until=ready")
    killed = pool.start_roll(*flags)
    pool.wait_to_say(killed, "| working")
    killed.kill()
    killed.wait()
    roll = pool.start_roll(*flags)
    pool.wait_to_say(roll, "| working")
    assert pool.cordoned() == [node]
    release()
    assert roll.wait() == bool(status), roll.said()
    assert (pool.maintained, pool.cordoned()) == ([node], [node] if status else [])


@pytest.mark.slow
def test_a_command_that_was_killed_too_is_not_repeated(pool):
    (node,) = pool.add_nodes(1)
    line, _ = gate(pool)
    killed = pool.start_roll("--run", line)
    pool.wait_to_say(killed, "| working")
    killed.kill()
    killed.wait()
    os.killpg(int((pool.folder / "pid").read_text()), signal.SIGKILL)
    roll = pool.start_roll("--run", line)
    pool.wait_to_say(roll, "only the node can show if it worked")
    pool.reboot(node)
    assert roll.wait() == 0 and pool.maintained == [node]
    assert [line["outcome"] for line in journal_lines() if line.get("step") == "maintain"] == ["intent", "unknown"]


def test_nodes_that_are_replaced_under_other_names_or_the_same(pool):
    first, second = pool.add_nodes(2)
    flags = ("--run", pool.record, "--until=replaced")
    killed = pool.start_roll(*flags)
    wait_for(lambda: pool.maintained)
    pool.reboot(first)  # which is not enough
    killed.kill()
    killed.wait()
    pool.lab.delete("nodes", first)
    successor = pool.add_nodes(1)[2]
    roll = pool.start_roll(*flags)
    pool.wait_to_say(roll, f"node/{first}: replaced by {successor} (1 of 2)")
    wait_for(lambda: len(pool.maintained) == 2)
    pool.lab.delete("nodes", second)
    pool.lab.delete("leases", second, "kube-node-lease")
    pool.lab.standins.heartbeat(second, False)
    pool.scope.node("n1", heartbeat=False)
    assert roll.wait() == 0, roll.said()
    assert (pool.maintained, pool.cordoned()) == ([first, second], [])


@pytest.mark.slow
def test_it_outlasts_an_api_server_that_is_away(pool, make_proxy):
    (node,) = pool.add_nodes(1)
    proxy = make_proxy(pool.lab)
    roll = pool.start_roll("--kubeconfig", str(proxy.kubeconfig))
    pool.wait_to_say(roll, "it is yours")
    wait_for(lambda: journal_lines()[-1]["step"] == "return")
    fault = proxy.reply(503, times=2)
    wait_for(lambda: fault.hits == 2)
    pool.reboot(node)
    assert roll.wait() == 0, roll.said()
