"""The managers' own events, beside what is derived."""

import pytest

from inspector.model import kinds
from tests.analysis.managers.scenes import HOUR, autoscaled, karpenter, life, pod, verdict
from tests.analysis.scenes import records
from tests.lab import managers as m
from tests.lab import objects as o

NODE, CLAIM, POOL = m.karpenter_node("a"), m.node_claim("a"), m.node_pool()


def said(about, reason, message="", **more):
    return o.event(about, reason, message, type="Normal", **more)


def test_karpenters_word_on_the_node_its_claim_and_its_pool_is_shown_once():
    world = karpenter(
        said(CLAIM, "Unconsolidatable", "Can't replace with a cheaper node", ago=65),
        said(NODE, "Unconsolidatable", "Can't replace with a cheaper node", ago=60),
        said(CLAIM, "DisruptionBlocked", "Node is nominated for a pending pod", ago=30),
        said(POOL, "DisruptionBlocked", "No allowed disruptions due to blocking budget"),
        said(CLAIM, "Launched", "Status condition transitioned"),
        said(NODE, "DisruptionTerminating", "long ago", ago=HOUR),
        said(m.node_claim("b"), "DisruptionBlocked", "of another node"),
    )
    found = [(each.involved_object.kind, each.reason) for each in life(world).said]
    assert found == [
        ("NodeClaim", "DisruptionBlocked"),
        ("Node", "Unconsolidatable"),
        ("NodePool", "DisruptionBlocked"),
    ]
    assert "said of NodePool general" in world.told(kinds.NODES, "a")


@pytest.mark.parametrize(
    ("reason", "ago", "pods", "state"),
    [
        ("DisruptionBlocked", 60, [], "unknown"),
        ("DisruptionBlocked", 900, [], "removable"),
        ("Unconsolidatable", 900, [pod("web")], "unknown"),
        ("Unconsolidatable", 60, [], "removable"),  # it has become empty since
        ("ConsolidationCandidate", 0, [], "removable"),
    ],
)
def test_a_node_that_karpenter_has_just_refused_is_not_called_removable(reason, ago, pods, state):
    assert verdict(karpenter(pods, said(NODE, reason, ago=ago))) == (state, [])


def test_an_event_of_an_earlier_node_with_the_name_is_left_out():
    assert life(karpenter(said(NODE, "DisruptionBlocked", ago=300), node={"age": 100})).said == []


def test_a_claim_without_a_node_says_that_it_is_a_replacement():
    claim = m.joining_claim("new", age=30)
    world = karpenter(claim, said(claim, "DisruptionLaunching", "Launching NodeClaim: Drifted"))
    assert "Launching NodeClaim: Drifted" in world.told(kinds.NODES, "new")


def test_the_autoscalers_events_on_its_status_go_to_the_node_that_they_name():
    status = m.autoscaler_status()
    others = [said(status, "ScaleDown", f"Scale-down: removing node {name}, cpu") for name in ("a-1", "a.x", "ba")]
    world = autoscaled(others, said(status, "ScaleDownEmpty", 'Scale-down: removing empty node "a"'))
    assert [each.reason for each in life(world).said] == ["ScaleDownEmpty"]


def test_a_group_has_the_autoscalers_events_that_name_it():
    status = m.autoscaler_status()
    events = [
        said(status, "ScaledUpGroup", f"Scale-up: group {name} size set to 3") for name in ("workers", "workers-2")
    ]
    (pool,) = records(autoscaled(events).store, "pools")
    assert pool["managerSays"] == ["Scale-up: group workers size set to 3"]
