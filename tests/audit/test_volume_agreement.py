"""Tables, findings and explanations tell one story of each volume and driver, in the demo and in random clusters."""

import random
import re

import pytest

from inspector.model import kinds
from inspector.model.refs import ObjectRef
from inspector.sources.demo.source import STILL_AT, DemoSource
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from inspector.views.rows.selection import Selection
from tests.audit.harness import LOADED, World, dead, deleted, machine, running, waiting
from tests.lab import objects as o

NODES, VOLUMES = "abc", ("v1", "v2", "v3", "v4")
# The states in which the table may show a volume that a rule reports. In a sparse file it may also be unknown.
STATES_OF_RULE = {
    "attach-failed": {"attach-failed"},
    "detach-failed": {"detach-failed"},
    "attach-stuck": {"attaching", "attached"},
    "detach-stuck": {"detaching"},
    "attachment-orphaned": {"orphaned"},
    "unmount-stuck": {"awaiting-unmount", "stale-in-use"},
    "multi-attach": {"attached", "attaching", "blocked", "awaiting-unmount"},
    "volume-stranded": {"attached", "attaching", "blocked", "awaiting-unmount", "detaching"},
}
# With everything known and every grace period over, a volume in one of these states has a finding.
NEVER_SILENT = {"attach-failed", "detach-failed", "orphaned", "detaching", "awaiting-unmount", "blocked", "attaching"}
# What an explanation may say of a volume on a node only in that state.
PHRASE_OF_STATE = {
    "attach-failed": "(fails|has failed) to attach to",
    "detach-failed": "(fails|has failed) to detach from",
    "detaching": "(is being detached|has been detaching) from",
    "attaching": r"(is being attached|has been waiting( for \S+)? to attach) to",
}


def random_attachment(rng, volume, node):
    attachment = o.attachment(volume, node, attached=rng.random() < 0.7, age=3000)
    error = rng.choice([None, None, None, "attach_error", "detach_error"])
    if error:
        attachment = o.attachment(volume, node, age=3000, **{error: f"{error} of {volume} on {node}"})
    return deleted(attachment, 900) if error == "detach_error" or rng.random() < 0.25 else attachment


def random_cluster(rng):
    """Any mix of what pods, attachments and the two lists of a node can say. No fault is younger than 10 minutes."""
    items = [o.csidriver(), [o.bound_volume(name) for name in VOLUMES[1:]]]
    items.append(o.bound_volume(VOLUMES[0], modes=[rng.choice(["ReadWriteOnce", "ReadWriteMany"])]))
    for node in NODES:
        holds, in_use = (rng.sample(VOLUMES, rng.randint(0, 3)) for _ in range(2))
        options = {"holds": holds, "in_use": in_use, "drivers": {o.DRIVER: rng.choice([2, 3, 25, None])}}
        if make := rng.choice([machine, machine, machine, dead, None]):
            items.append(make(node, managed=rng.random() < 0.9, **options))
        for volume in VOLUMES:
            if rng.random() < 0.4:
                items.append(random_attachment(rng, volume, node))
            if rng.random() < 0.3:
                pod = rng.choice([running, waiting, waiting])(f"{volume}-{node}", node, volume)
                items.append(deleted(pod, 700) if rng.random() < 0.2 else pod)
    return items


def table(world, name):
    view, context = view_named(name), world.scene
    return [(view.record(row, context), row) for row in Selection().all_rows(view, context)]


def findings_about(world, record):
    about = ObjectRef("pv", record["pv"] or "")
    return [each for each in world.auditor.on_node(record["node"]) if each.object == about]


def told(world, pv):
    return world.told(kinds.PVS, pv)


def check_volumes(world):
    """Returns the pairs of rule and state that it has checked."""
    checked = set()
    rows = [record for record, _ in table(world, "volumes") if record["pv"]]
    stories = {pv: told(world, pv) for pv in {row["pv"] for row in rows if row["state"] != "attached"}}
    for row in rows:
        state, story = row["state"], stories.get(row["pv"], "")
        for finding in findings_about(world, row):
            if finding.rule in STATES_OF_RULE:
                assert state in STATES_OF_RULE[finding.rule] | {"unknown"}, (finding, row)
                assert (row["error"] or "") in finding.message, (finding, row)
                checked.add((finding.rule, state))
            if finding.rule == "attach-stuck" and state == "attached":
                assert "is listed as attached" in finding.message, (finding, row)
            if finding.rule in ("attach-failed", "detach-failed", "detach-stuck") and row["since"] and finding.since:
                assert row["since"] == world.time(finding.since - world.now), (finding, row)
            if f"is held by node {row['node']}" in finding.message or finding.rule in (
                "multi-attach",
                "volume-stranded",
            ):
                others = [other for other in rows if other["pv"] == row["pv"] and other["node"] in finding.other_nodes]
                assert all(row["node"] in other["heldBy"] for other in others), (finding, others)
        name = re.escape(row["claim"] or row["pv"])
        for other_state, phrase in PHRASE_OF_STATE.items():
            if re.search(rf"{name} {phrase} {row['node']}\b(?!-)", story):
                assert state in (other_state, "unknown"), (row, story)
        if row["pods"] and row["desired"]:
            assert f"{row['claim']} is held by {row['node']}, where no pod needs it" not in story
    return checked


def check_nothing_is_silent(world):
    for row, _ in table(world, "volumes"):
        node = world.store.nodes.get(row["node"])
        if row["state"] in NEVER_SILENT and node and node.ready and not all_have_started(world, row):
            findings = [each for each in world.auditor.findings() if each.explains(ObjectRef("pv", row["pv"]))]
            assert findings, row


def all_have_started(world, row):
    """A pod that runs or is on its way out waits for nothing, whatever the controller lists."""
    pods = [world.store.pods[key] for key in row["pods"]]
    return row["state"] in ("attaching", "blocked") and all(
        pod.deleting or pod.status.phase == "Running" for pod in pods
    )


def check_slots(world):
    """Returns how many findings it has checked."""
    nodes = {record["name"]: record for record, _ in table(world, "nodes")}
    volumes = [record for record, _ in table(world, "volumes")]
    drivers, checked = table(world, "drivers"), 0
    for record, row in drivers:
        node, used, limit = record["node"], record["used"], record["limit"]
        if sum(other["node"] == node for other, _ in drivers) == 1:
            assert (nodes[node]["attachSlotsUsed"], nodes[node]["attachSlotsLimit"]) == (used, limit)
        for finding in world.auditor.on_node(node):
            if finding.rule != "attach-limit" or ("Driver", record["driver"]) not in finding.evidence:
                continue
            checked += 1
            if said := re.search(r"uses (\d+) of its (\d+)", finding.message):
                assert (int(said[1]), int(said[2])) == (used, limit), finding
            if said := re.search(r"(?:has|at least) (\d+) (?:volumes?|of its)", finding.message):
                assert int(said[1]) == record["attached"], finding
                assert f"({said[1]} attached)" in plain(view_named("drivers").columns[2].cell(row, world.scene))
            if "No more pods" in finding.message:
                assert used is None or used >= limit, finding
                assert view_named("drivers").faulty(row)
        own = [each for each in volumes if (each["node"], each["driver"]) == (node, record["driver"])]
        if "attached" in record and used is not None:
            assert record["attached"] == sum(bool(each["attached"] or each["attachment"]) for each in own)
    return checked


@pytest.mark.parametrize("seed", range(3))
def test_random_clusters(seed):
    rng, pairs, limits = random.Random(seed), set(), 0
    for _ in range(100):
        world = World(random_cluster(rng))
        pairs |= check_volumes(world)
        limits += check_slots(world)
        check_nothing_is_silent(world)
    assert {rule for rule, _ in pairs} == set(STATES_OF_RULE)
    assert limits > 5


@pytest.mark.parametrize("missing", [kinds.PODS, kinds.PVS, kinds.PVCS, kinds.ATTACHMENTS, kinds.NODES], ids=str)
def test_random_clusters_that_lack_a_kind(missing):
    rng, pairs = random.Random(missing.name), set()
    for _ in range(25):
        world = World(random_cluster(rng), without=[missing])
        pairs |= check_volumes(world)
        if missing is not kinds.NODES:
            check_slots(world)
    assert pairs


def test_the_demo():
    source = DemoSource(follow=False, clock=lambda: STILL_AT)
    world = World()
    world.now = STILL_AT
    world.load([source.cluster.list(kind) for kind in LOADED if kind is not kinds.NODE_EVENTS])
    assert len({rule for rule, _ in check_volumes(world)}) >= 4
    check_slots(world)


def test_an_attachment_that_is_deleted_after_a_failed_attach_is_detaching_everywhere():
    attachment = deleted(o.attachment("data", "a", attach_error="rpc error: disk not found", age=3000), 900)
    world = World(machine("a"), o.csidriver(), o.bound_volume("data"), attachment, running("x", "a"))
    assert check_volumes(world) == {("detach-stuck", "detaching")}
    assert "disk not found" in told(world, "data")


def test_volumes_that_the_scheduler_does_not_count_fill_the_slots_but_keep_no_pod_away():
    full = machine("a", drivers={o.DRIVER: 2}, holds=["d1", "d2"])
    world = World(full, o.csidriver(), running("x", "a"), o.bound_volume("d1"), o.bound_volume("d2"))
    assert check_slots(world) == 1
    assert [(row["used"], row["attached"], row["limit"]) for row, _ in table(world, "drivers")] == [(0, 2, 2)]
    assert "It may send pods here whose volumes cannot be attached." in world.says("attach-limit")


def test_a_volume_is_not_called_unwanted_because_a_file_lacks_the_nodes_annotations():
    node = machine("a", holds=["data"], managed=False)
    world = World(node, o.bound_volume("data"), o.attachment("data", "a"), running("db", "a", "data"))
    assert ([row["state"] for row, _ in table(world, "volumes")], world.rules) == (["attached"], [])


def test_a_failed_attach_is_left_to_another_rule_only_if_that_one_runs():
    attachment = o.attachment("data", "a", attach_error="CSINode a does not contain driver csi.example.com")
    world = World(machine("a", drivers={}), o.bound_volume("data"), attachment, waiting("db", "a", "data"))
    assert world.rules == ["csi-driver-missing"]
    world.auditor.choose(["attach-failed"])
    assert world.settle().rules == ["attach-failed"]
