"""When taints evict pods, by our rules and by the real controller."""

import time
from datetime import datetime

import pytest

from inspector.analysis.nodes.consequences import taint_evictions
from inspector.analysis.nodes.countdowns import evictions
from tests.analysis.scenes import decoded, put, store_of
from tests.audit.harness import World, running, waiting
from tests.lab import objects as o
from tests.lab import wait_for

KEYS = {False: "node.kubernetes.io/not-ready", "Unknown": "node.kubernetes.io/unreachable"}


def down(ready, ago, *more):
    taint = {"key": KEYS[ready], "effect": "NoExecute", "timeAdded": o.timestamp(ago)}
    status = {"conditions": o.node_conditions(ready, ago=ago)}
    return o.node("a", spec={"taints": [taint, *more]}, status=status)


def tolerating(not_ready, unreachable):
    pairs = zip(KEYS.values(), (not_ready, unreachable), strict=True)
    entries = ({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": n} for key, n in pairs)
    return {"tolerations": [o.merge({}, each) for each in entries]}


def countdown(world):
    (found,) = (each for finding in world.auditor.findings() for each in finding.countdowns)
    return pytest.approx(found.at - world.now, abs=10), found.latest


def watched(pod):
    """A node that we saw stop being Ready before it was tainted."""
    return World(o.node("a", ready=False), pod)


@pytest.mark.parametrize(("first", "second"), [(False, "Unknown"), ("Unknown", False)])
def test_a_swap_of_the_taints_keeps_the_timer(first, second):
    world = watched(running("web", "a")).put(down(first, 250))
    assert countdown(world) == (50, False)
    assert countdown(world.put(down(second, 30))) == (50, False)
    assert countdown(world.put(down(first, 5))) == (50, False)


def test_a_swap_in_two_steps_keeps_the_timer():
    old, new = down(False, 250), down("Unknown", 5)
    both = o.merge(new, {"spec": {"taints": old["spec"]["taints"] + new["spec"]["taints"]}})
    assert countdown(watched(running("web", "a")).put(old).put(both).put(new)) == (50, False)


def test_one_reading_gives_the_latest_time():
    world = World(down("Unknown", 100), running("web", "a"))
    assert countdown(world) == (200, True)
    assert "at the latest" in world.says("node-unreachable")
    assert countdown(world.put(down(False, 5))) == (200, True)


def test_the_timer_starts_again_after_a_recovery():
    world = watched(running("web", "a")).put(down(False, 250)).put(o.node("a")).put(down("Unknown", 10))
    assert countdown(world) == (290, False)


def test_a_taint_that_came_back_unseen_is_one_reading():
    world = watched(running("web", "a")).put(down(False, 250)).put(down(False, 10))
    assert countdown(world) == (290, True)


@pytest.mark.parametrize(("seconds", "left"), [((600, 60), 350), ((None, 60), 30)])
def test_the_first_taint_that_a_pod_minds_sets_its_time(seconds, left):
    world = watched(running("web", "a", spec=tolerating(*seconds))).put(down(False, 250)).put(down("Unknown", 30))
    assert countdown(world) == (left, False)


def test_a_pod_that_came_later_counts_from_its_own_arrival():
    pod = o.merge(waiting("web", "a", ago=100), {"spec": tolerating(300, 300)})
    assert countdown(World(down(False, 250), pod)) == (200, False)


def test_a_taint_that_is_not_tolerated_overtakes_the_timer():
    other = {"key": "gone", "effect": "NoExecute", "timeAdded": o.timestamp(1)}
    assert countdown(World(down(False, 100, other), running("web", "a")))[0] == 0


def test_eviction_is_overdue_only_when_no_earlier_taint_can_explain_it():
    pod = running("web", "a", spec=tolerating(600, 60))
    assert "overdue" not in World(down("Unknown", 300), pod).says("node-unreachable")
    assert "overdue" in World(down("Unknown", 700), pod).says("node-unreachable")


def test_a_new_taint_does_not_promise_a_time_to_a_pod_whose_timer_runs():
    new = {"key": "drain", "effect": "NoExecute"}
    spec = tolerating(300, 300)
    spec["tolerations"].append(new | {"operator": "Exists", "tolerationSeconds": 3600})
    pods = [decoded(running("patient", "a", spec=spec))[1], decoded(running("plain", "a"))[1]]

    def seconds(before, after):
        return [each.seconds for each in taint_evictions(pods, decoded(before)[1], decoded(after)[1])]

    assert seconds(o.node("a"), o.node("a", spec={"taints": [new]})) == [3600, 0]
    before = down(False, 100)
    assert seconds(before, o.merge(before, {"spec": {"taints": [*before["spec"]["taints"], new]}})) == [None, 0]


@pytest.mark.slow
def test_the_real_controller_evicts_when_we_say_across_a_swap(lab, scope):
    name, _ = scope.node("a"), scope.node("b")
    pod = scope.pod("web", name, spec=tolerating(50, 600))
    store = store_of(lab.get("nodes", name), pod)
    assert evictions(store, store.nodes[name], store.pods.values()) == []

    def has_only(key):
        put(store, lab.get("nodes", name))
        return [each.key for each in store.nodes[name].spec.taints if each.effect == "NoExecute"] == [key]

    lab.patch_status("nodes", name, {"conditions": o.node_conditions(False, ago=0)})
    wait_for(lambda: has_only(KEYS[False]))
    lab.kill_node(name)
    wait_for(lambda: has_only(KEYS["Unknown"]))
    (ours,) = evictions(store, store.nodes[name], store.pods.values())
    assert ours.exact and ours.at > time.time()

    meta = wait_for(lambda: (m := lab.get("pods", "web", scope.namespace)["metadata"]).get("deletionTimestamp") and m)
    deleted = datetime.fromisoformat(meta["deletionTimestamp"]).timestamp() - meta["deletionGracePeriodSeconds"]
    assert ours.at == pytest.approx(deleted, abs=8)
