"""The states of DRA devices that their slice and claim alone do not show."""

import pytest

from inspector.analysis.inventory.access import KUBELET_PATHS, Review
from inspector.model.changes import Health
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import DEVICE_TAINT_RULES
from tests.analysis.inventory.support import GPU, Fed, resource_claim, resource_slice
from tests.lab import objects as o


def states(fed):
    return {each["name"]: each["state"] for each in fed.records("devices")}


def partition(name, memory, card="card"):
    return {"name": name, "consumesCounters": [{"counterSet": card, "counters": {"memory": {"value": memory}}}]}


def card(name="card"):
    return {"sharedCounters": [{"name": name, "counters": {"memory": {"value": "80Gi"}}}]}


PARTITIONS = [partition("all", "80Gi"), partition("left", "40Gi"), partition("right", "40960Mi")]


@pytest.mark.parametrize("counters_apart", [False, True])
@pytest.mark.parametrize(
    ("held", "expected"),
    [
        (None, ["free", "free", "free"]),
        ("all", ["allocated", "exhausted", "exhausted"]),
        ("left", ["exhausted", "allocated", "free"]),
    ],
)
def test_partitions_share_their_cards_counters(counters_apart, held, expected):
    if counters_apart:
        slices = [resource_slice("x", "a", PARTITIONS, count=2), resource_slice("y", "a", [], count=2, spec=card())]
    else:
        slices = [resource_slice("x", "a", PARTITIONS, spec=card())]
    fed = Fed(o.node("a"), slices, [resource_claim("c", "a", held)] if held else [])
    assert states(fed) == dict(zip(("all", "left", "right"), expected, strict=True))


def test_counter_sets_of_one_name_in_two_slices_are_two_cards():
    slices = [resource_slice(name, "a", [partition(name, "80Gi")], count=2, spec=card()) for name in "xy"]
    assert states(Fed(o.node("a"), slices, resource_claim("c", "a", "x"))) == {"x": "allocated", "y": "free"}


def taint_rule(selector, effect="NoSchedule"):
    spec = {"deviceSelector": selector, "taint": {"key": "example.com/repair", "effect": effect}}
    return o.build("resource.k8s.io/v1", "DeviceTaintRule", "repair", None, {"spec": spec})


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (taint_rule({"driver": GPU, "pool": "a", "device": "gpu-0"}), ["tainted", "free"]),
        (taint_rule({"pool": "a"}, "NoExecute"), ["tainted", "tainted"]),
        (taint_rule({"pool": "a"}, "None"), ["free", "free"]),
        (taint_rule({"driver": "other"}), ["free", "free"]),
        (taint_rule(None), ["free", "free"]),
        (taint_rule({"device": "gpu-1", "deviceClassName": "big"}), ["free", "unknown"]),
    ],
)
def test_an_administrators_taint(rule, expected):
    fed = Fed(o.node("a"), resource_slice("x", "a", ["gpu-0", "gpu-1"]), rule)
    assert list(states(fed).values()) == expected


def test_a_device_is_not_called_free_while_the_taint_rules_are_forbidden():
    fed = Fed(o.node("a"), resource_slice("x", "a"))
    fed.store.apply(Health(DEVICE_TAINT_RULES, Coverage(State.FORBIDDEN), fed.now))
    assert states(fed) == {"gpu-0": "unknown"}


@pytest.mark.parametrize(
    ("driver", "reported", "still_publishes", "lost"),
    [
        ("dra.net", False, True, False),
        ("nic.example.com", True, True, False),
        ("dra.net", False, False, True),
        (GPU, False, True, True),
    ],
)
def test_an_interface_that_moved_into_its_pod_is_not_lost(driver, reported, still_publishes, lost):
    status = {"devices": [{"driver": driver, "pool": "a", "device": "veth", "networkData": {"interfaceName": "n"}}]}
    claim = resource_claim("c", "a", "veth", driver=driver, pod="p", status=status if reported else {})
    slices = [resource_slice("x", "a", ["eth1"], driver=driver)] if still_publishes else []
    fed = Fed(o.node("a"), o.pod("p", "a"), claim, slices)
    assert states(fed)["veth"] == ("missing" if lost else "allocated")
    assert bool(fed.findings("dra-claim-without-slice")) == lost


def holder(resource, device, health, **more):
    pod = o.pod("p", "a", **more)
    report = {"name": resource, "resources": [{"resourceID": device, "health": health, "message": "ECC errors"}]}
    pod["status"]["containerStatuses"][0]["allocatedResourcesStatus"] = [report]
    return pod


@pytest.mark.parametrize("health", ["Unhealthy", "Healthy", "Unknown"])
def test_the_health_that_a_pod_reports(health):
    pod = holder("claim:gpu", f"{GPU}/a/gpu-0", health)
    fed = Fed(o.node("a"), resource_slice("x", "a"), resource_claim("c", "a", "gpu-0", pod="p"), pod)
    found = fed.findings("device-unhealthy")
    if health == "Unhealthy":
        assert [(str(each.object), each.namespaces) for each in found] == [("pod/default/p", {"default"})]
        assert "ECC errors" in found[0].text(fed.now)
        assert states(fed) == {"gpu-0": "unhealthy"}
    else:
        assert (found, states(fed)) == ([], {"gpu-0": "allocated"})


def test_a_device_plugins_device_reports_its_health_too():
    assert Fed(o.node("a"), holder("example.com/gpu", "GPU-1", "Unhealthy")).findings("device-unhealthy")


def test_a_claim_reserved_for_a_pod_group_leads_to_its_pods():
    group = {"reservedFor": [{"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "job"}]}
    direct = o.pod("direct", "a", spec={"resourceClaims": [{"name": "gpu", "resourceClaimName": "c"}]})
    made = o.pod("made", "a", status={"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "c"}]})
    claim = resource_claim("c", "a", "gpu-0", status=group)
    fed = Fed(o.node("a"), resource_slice("x", "a"), claim, direct, made, o.pod("other", "a"))
    assert fed.records("devices")[0]["pods"] == ["default/direct", "default/made"]


@pytest.mark.parametrize(
    ("version", "proxy", "direct"),
    [("v1.33.0", False, True), ("v1.32.9-eks-1", False, False), ("v1.32.9", True, True), ("", False, None)],
)
def test_only_a_kubelet_with_fine_grained_authorization_honours_nodes_pods(version, proxy, direct):
    (path,) = [each for each in KUBELET_PATHS if each.path == "/pods"]
    assert Review({}, {"pods": True, "proxy": proxy}, version).directly(path) is direct
