"""Many nodes with one symptom."""

import json
import random
from collections import Counter

import pytest

from inspector.analysis.nodes.incidents import HealthyNodes, SickNode, find_incidents
from inspector.analysis.nodes.symptom import DOWN
from inspector.analysis.nodes.traits import Attribute, Trait
from inspector.audit.finding import Severity
from inspector.audit.folding import folded
from inspector.audit.report import build_report
from inspector.config.settings import Ignore, Settings
from inspector.model import kinds
from inspector.reports.audit import render
from inspector.views.findings import VIEW
from inspector.views.rows.filter import Filter
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Selection
from tests.audit.agent_objects import crashing, not_ready
from tests.audit.harness import DAY, World, dead, machine, owner
from tests.audit.history_objects import logged, of
from tests.lab import objects as o

RULE = "nodes-failing-together"
JOINED = o.timestamp(DAY)


def node(index, sick, *, kernel="6.1.140", address=None, **more):
    items = (dead if sick else machine)(f"n{index}", **{"zone": "abc"[index % 3]} | more)
    if "age" not in more:  # or else a second that passes while they are built makes the first ones older
        items[0]["metadata"]["creationTimestamp"] = JOINED
    items[0]["status"]["nodeInfo"]["kernelVersion"] = kernel
    items[0]["status"]["addresses"] = [{"type": "InternalIP", "address": address}] if address else []
    return items


def bad_kernel(count=60):
    bad = {"kernel": "6.1.150", "labels": {"image": "2026-03"}}
    return [node(i, True, **bad) if i % 2 else node(i, False, labels={"image": "2026-02"}) for i in range(count)]


def test_half_a_cluster_on_one_kernel_is_one_incident_with_its_workloads():
    pods = [o.pod(f"{app}-{i}", f"n{i}", **of(app)) for app, nodes in (("db", (1, 3)), ("web", (1, 2))) for i in nodes]
    world = World(bad_kernel(), pods)
    incident = world.one(RULE)
    assert incident.cause == (
        "30 of 30 sick and 0 of 30 healthy nodes run kernel 6.1.150. "
        "30 of 30 sick and 0 of 30 healthy nodes have the label image=2026-03."
    )
    assert "2 workloads, of which 1 has no ready pod left: deployment/default/db." in incident.message
    assert (incident.severity, len(incident.other_nodes)) == (Severity.CRITICAL, 30)

    report = build_report(world.store, world.auditor, world.now)
    for form in ("text", "markdown"):
        text = render(report, form, None)
        assert len(text.splitlines()) < 30
        assert "v1.34.3" not in text
    assert len(json.loads(render(report, "json", None))["findings"]) == 31
    assert "run kernel 6.1.150" in world.told(kinds.NODES, "n1")


def test_the_table_folds_an_incident_unless_it_is_filtered_or_of_one_node():
    world = World(bad_kernel(12))

    def rules(table):
        table.refresh(world.scene, float("inf"))
        return [each.row.finding.rule for each in table.entries]

    table = LiveTable(VIEW, world.scene, Selection())
    assert rules(table) == [RULE]
    table.narrow(Filter(("n3",)), False)
    assert rules(table) == [RULE, "node-unreachable"]
    table.narrow(Filter(), False)
    assert rules(LiveTable(VIEW, world.scene, Selection(node="n3"))) == ["node-unreachable"]
    world.put([node(i, False) for i in (1, 3, 5, 7)])
    assert rules(table) == ["node-unreachable"] * 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (lambda sick: {"zone": "x" if sick else "y"}, "are in zone x"),
        (lambda sick: {"age": 3600 if sick else 9 * DAY}, "were created at or after"),
        (lambda sick: {"age": 365 * DAY if sick else 9 * DAY}, "were created by"),
        (lambda sick: {"address": "10.0.7.5" if sick else "10.0.8.5"}, "have an address in 10.0.7.0/24"),
        (lambda sick: {"labels": {} if sick else {"patched": "yes"}}, "lack the label patched=yes"),
    ],
)
def test_any_attribute_can_separate(options, said):
    world = World([node(i, i < 5, **options(i < 5)) for i in range(20)])
    assert world.one(RULE).cause.startswith(f"5 of 5 sick and 0 of 15 healthy nodes {said}")


def test_a_daemonset_revision_can_separate_nodes_under_pressure():
    def agent(i):
        return o.pod(
            f"log-{i}", f"n{i}", owner=owner("DaemonSet", "log"), labels={"controller-revision-hash": str(i < 4)}
        )

    world = World([(machine(f"n{i}", pressure=["DiskPressure"] * (i < 4)), agent(i)) for i in range(16)])
    assert world.says(RULE).startswith(
        "4 of 16 nodes have DiskPressure. 4 of 4 sick and 0 of 12 healthy nodes "
        "run revision True of DaemonSet default/log."
    )


def test_a_node_that_died_of_something_else_keeps_its_own_finding():
    world = World(bad_kernel(20), node(99, True, ago=DAY))
    assert "10 of 11 sick and 0 of 10 healthy" in world.one(RULE).cause
    assert "n99" not in world.one(RULE).other_nodes
    assert "1 other node has the same symptom" in world.one(RULE).text(world.now)


def test_two_waves_are_two_incidents():
    def options(i):
        return {"kernel": "6.2", "ago": 9000} if i < 6 else {"zone": "x"} if i < 12 else {}

    world = World([node(i, i < 12, **options(i)) for i in range(40)])
    causes = sorted(each.cause for each in world.auditor.findings() if each.rule == RULE)
    assert [each.partition("nodes ")[2] for each in causes] == ["are in zone x.", "run kernel 6.2."]


def test_three_nodes_that_share_one_of_three_zones_may_be_chance():
    assert RULE not in World([node(i, i in (0, 3, 6)) for i in range(60)]).rules


@pytest.mark.parametrize(("down", "said"), [(20, "beyond chance"), (60, "No healthy node is left")])
def test_a_mass_failure_without_a_separating_attribute_names_none(down, said):
    world = World([node(i * 7 % 60, i < down) for i in range(60)])
    assert said in world.one(RULE).cause


def test_sick_nodes_drawn_by_lot_seldom_get_an_attribute():
    rng, blamed = random.Random(1), 0
    for _ in range(300):
        traits = [
            tuple(Trait(Attribute.LABEL, f"k{k}", str(rng.randrange(2 + k % 4))) for k in range(20)) for _ in range(60)
        ]
        count = rng.randint(3, 9)
        sick = [SickNode(f"n{i}", 0.0, rng.random(), traits[i]) for i in range(count)]
        others = Counter(each for own in traits[count:] for each in own)
        healthy = HealthyNodes(60 - count, others, sorted(rng.random() for _ in traits[count:]))
        blamed += bool(find_incidents(sick, healthy))
    assert blamed <= 15


def test_the_rule_can_be_chosen_alone_or_ignored():
    world = World()
    world.auditor.choose([RULE])
    assert world.load(bad_kernel(12)).rules == [RULE]
    ignoring = World(bad_kernel(12), settings=Settings(ignore=(Ignore("node-unreachable"),)))
    assert ignoring.rules == []


def test_an_incident_takes_the_cause_that_its_nodes_own_findings_give():
    world = World([(node(i, True), logged(f"n{i}", "SystemOOM", ago=650)) for i in range(4)])
    (down,) = [each for each in world.auditor.on_node("") if each.symptom == DOWN]
    assert "it ran out of memory" in down.cause
    assert "reboot the machine" in down.remedy


@pytest.mark.parametrize(
    ("down", "said"), [(6, "6 of them are down"), (3, "3 of them are down"), (1, "one of them is")]
)
def test_nodes_that_are_down_for_their_network_plugin_belong_to_its_incident(down, said):
    nodes = [(not_ready if index < down else machine)(f"n{index}") for index in range(6)]
    world = World(nodes, [crashing("calico-node", f"n{index}") for index in range(6)])
    incident = world.one(RULE)
    assert incident.message.startswith(
        f"6 of 6 nodes have a failing pod of kube-system/calico-node. As a result, {said}"
    )
    assert incident.severity is Severity.CRITICAL
    [shown] = [each for each in folded(world.auditor.findings()) if each.finding.severity > Severity.INFO]
    assert len(shown.members) == 6 + down and all(map(world.auditor.is_folded, shown.members))


def test_nodes_that_are_down_for_another_reason_keep_their_incident():
    plugin = [(not_ready(name), crashing("calico-node", name)) for name in "abcd"]
    world = World(plugin, [dead(name) for name in "xyz"])
    incidents = [each.other_nodes for each in world.auditor.findings() if each.is_incident]
    assert sorted(incidents) == [tuple("abcd"), tuple("xyz")]
