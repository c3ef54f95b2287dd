"""Tables, findings and explanations tell one story of each node and pod, in the demo and in random scenes."""

import random

import pytest

from inspector.audit.finding import Severity
from inspector.model import kinds
from inspector.model.refs import ObjectRef
from inspector.reports.explain import as_record
from inspector.sources.demo.source import STILL_AT, DemoSource
from inspector.views.catalog import view_named
from inspector.views.rows.selection import Selection
from tests.audit.harness import LOADED, World, deleted, machine, running, waiting
from tests.lab import objects as o

TAINTS = ("node.kubernetes.io/out-of-service:NoExecute", "node.cloudprovider.kubernetes.io/shutdown:NoSchedule")
# The liveness that the table shows for a node that a rule reports.
LIVENESS_OF_RULE = {
    "node-unreachable": {"unreachable"},
    "node-not-ready": {"not-ready", "silent", "declared-off"},
    "lease-stale": {"ready", "lease-expired"},
    "volume-stranded": {"unreachable", "silent", "declared-off"},
    "pods-on-missing-node": {"gone"},
    "pods-not-starting": {"ready", "lease-expired"},
}


def random_scene(rng):
    items = [o.csidriver(), [o.bound_volume(name) for name in ("v1", "v2")]]
    for node in "abc":
        holds = rng.sample(["v1", "v2"], rng.choice([0, 0, 1]))
        items += [o.attachment(volume, node) for volume in holds]
        if rng.random() < 0.9:
            ready, renewed = rng.choice([True, True, True, False, "Unknown"]), rng.choice([0, 0, 0, 30, 900])
            taints = rng.sample(TAINTS, rng.choice([0, 0, 0, 1]))
            drivers = rng.choice([None, None, None, {}])
            found, _, csi_node = machine(node, ready=ready, taints=taints, holds=holds, drivers=drivers)
            items += [found, csi_node, o.lease(node, renewed=renewed, written=rng.choice([renewed, renewed, None]))]
        for number in range(3):
            claims = rng.sample(["v1", "v2", "lost"], rng.choice([0, 1]))
            pod = rng.choice([running, waiting])(f"{node}{number}", node, *claims)
            items.append(deleted(pod, 700) if rng.random() < 0.2 else pod)
            if rng.random() < 0.2:
                items.append(o.event(pod, rng.choice(["FailedMount", "FailedCreatePodSandBox"]), "no"))
    return items


def table(world, name):
    view, context = view_named(name), world.scene
    return [(view.record(row, context), view.faulty(row)) for row in Selection().all_rows(view, context)]


def check_nodes(world):
    """Returns the states that it has checked."""
    rows = table(world, "nodes")
    for row, faulty in rows:
        told, findings = as_record(world.explanation(kinds.NODES, row["name"])), world.auditor.on_node(row["name"])
        link = told["chain"][0]
        assert link["state"] == row["liveness"]
        assert (row["status"] or "").startswith("Ready") == (row["liveness"] in ("ready", "lease-expired"))
        for finding in findings:
            assert row["liveness"] in LIVENESS_OF_RULE.get(finding.rule, {row["liveness"]}), (finding, row)
            if finding.action == "fence":
                assert row["liveness"] in LIVENESS_OF_RULE["volume-stranded"], (finding, row)
        if row["liveness"] not in ("ready", "unknown"):
            assert faulty and findings and link["health"] == "broken", row
        if any(each.severity > Severity.INFO for each in findings):
            assert faulty and told["verdict"] == "fault", row
    return {row["liveness"] for row, _ in rows}


def check_pods(world, *, all_overdue):
    """Returns the kinds of blockers that it has checked."""
    seen = set()
    for row, faulty in table(world, "pods"):
        key = f"{row['namespace']}/{row['name']}"
        if not faulty and not all_overdue:
            continue
        told = as_record(world.explanation(kinds.PODS, key))
        assert told["chain"][0]["state"] == row["status"]
        assert faulty <= (told["chain"][0]["health"] == "broken"), row
        findings = world.auditor.about(row["node"] or "", ObjectRef("pod", key))
        assert {each.rule for each in findings} <= {each["rule"] for each in told["findings"]}
        for finding in findings:
            if finding.rule == "pods-not-starting" and finding.object.kind == "pod":
                first = told["blockers"][told["blockers"][0]["kind"] == "node-down"]
                assert first["message"] in finding.message or first["kind"] == "starting", (finding, told["blockers"])
                assert [each.rule for each in findings if each.rule in ("mount-failing", "multi-attach")] == []
        if faulty and all_overdue:
            assert told["blockers"] and told["verdict"] == "fault", (row, told)
        seen.update(each["kind"] for each in told["blockers"])
    return seen


@pytest.mark.parametrize("seed", range(2))
def test_random_scenes(seed):
    rng, states, blockers = random.Random(seed), set(), set()
    for _ in range(50):
        world = World(random_scene(rng))
        states |= check_nodes(world)
        blockers |= check_pods(world, all_overdue=True)
    assert len(states) >= 6
    assert len(blockers) >= 9


def test_the_demo():
    source = DemoSource(follow=False, clock=lambda: STILL_AT)
    world = World()
    world.now = STILL_AT
    world.load([source.cluster.list(kind) for kind in LOADED if kind is not kinds.NODE_EVENTS])
    assert "unreachable" in check_nodes(world)
    assert "volume-held" in check_pods(world, all_overdue=False)
