"""A cause that several rules can see is a warning once, and is never left to a rule that cannot run."""

import json

import pytest

from inspector.model import kinds
from tests.audit.harness import World, dead, deleted, machine, running, waiting
from tests.audit.volume_objects import ZONE, measured, unschedulable, zonal
from tests.lab import objects as o

DATA = o.bound_volume("data")
NEW = waiting("new", "b", "data")
NO_CLAIMS = [kinds.PVS, kinds.PVCS]
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
EBS = {"awsElasticBlockStore": {"volumeID": "vol-1"}}


@pytest.mark.parametrize("state", [{"attach_error": "ZoneMismatch"}, {"attached": False}])
def test_an_attach_in_the_wrong_zone_is_one_finding(state):
    rest = (zonal("data", "a"), NEW, o.attachment("data", "b", age=600, **state))
    world = World(machine("b", zone="b"), rest)
    assert world.rules == ["volume-topology"]
    assert state.get("attach_error", "") in world.says("volume-topology")
    assert World(machine("b", zone="a"), rest).rules in (["attach-failed"], ["attach-stuck"])


def tied(source, key, zone):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [zone]}]}
    return o.bound_volume("data", source=source, spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})


def test_a_migrated_volume_needs_no_beta_label_on_the_node():
    rest = (machine("b", zone="b"), unschedulable("data"))
    assert World(rest, tied(EBS, BETA_ZONE, "b")).rules == ["pod-unschedulable"]  # although b can take it
    assert World(rest, tied(EBS, BETA_ZONE, "a")).rules == ["volume-topology"]
    assert World(rest, tied({"local": {}}, BETA_ZONE, "b")).rules == ["volume-topology"]


@pytest.mark.parametrize("key", [ZONE, BETA_ZONE])
@pytest.mark.parametrize(("zones", "rules"), [("a", ["volume-topology"]), ("a__b", ["pod-unschedulable"])])
def test_a_migrated_volume_is_tied_by_its_zone_label(key, zones, rules):
    pv, claim = o.bound_volume("data", source=EBS)
    pv = o.merge(pv, {"metadata": {"labels": {key: zones}}})
    assert World(machine("b", zone="b"), unschedulable("data"), pv, claim).rules == rules


@pytest.mark.parametrize("without", [[], [kinds.CSI_DRIVERS]])
def test_a_contended_inline_volume_is_reported_in_a_file_without_claims(without):
    name = "kubernetes.io/csi/ebs.csi.aws.com^vol-1"
    status = {"volumesAttached": [{"name": name}], "volumesInUse": [name]}
    volumes, drivers = [{"name": "disk", **EBS}], {"ebs.csi.aws.com": 25}
    rest = (machine("b", drivers=drivers), running("old", "a", volumes=volumes), waiting("new", "b", volumes=volumes))
    alive, lost = machine("a", drivers=drivers, status=status), dead("a", drivers=drivers)
    lost[0]["status"] |= status
    assert World(alive, rest, without=without).alarms == ["multi-attach"]
    assert World(alive, rest, without=NO_CLAIMS + without).alarms == ["pods-not-starting"]
    assert World(lost, rest, without=NO_CLAIMS + without).alarms == ["node-unreachable", "volume-stranded"]


@pytest.mark.parametrize(
    "without",
    [NO_CLAIMS, [kinds.PVS, kinds.ATTACHMENTS], [kinds.PVCS, kinds.ATTACHMENTS], [*NO_CLAIMS, kinds.ATTACHMENTS]],
)
def test_the_kubelets_list_ties_a_pod_to_the_node_that_holds_its_volume(without):
    rest = (machine("b", in_use=["data"]), DATA, NEW, o.attachment("data", "a"))
    world = World(dead("a", holds=["data"]), rest, without=without)
    assert world.alarms == ["node-unreachable", "volume-stranded"]
    assert "which a holds" in world.says("pods-not-starting")
    assert world.put(machine("a", holds=["data"])).wait(40).alarms == ["pods-not-starting"]


def test_a_timeout_after_a_refused_attach_is_no_failing_mount():
    refused = o.event(NEW, "FailedAttachVolume", "Multi-Attach error", ago=599)
    timeout = o.event(NEW, "FailedMount", "timed out waiting for the condition")
    world = World(machine("b"), NEW, refused, timeout, without=NO_CLAIMS)
    assert world.rules == ["pods-not-starting"]
    assert "Multi-Attach error" in world.says("pods-not-starting")
    attached = (machine("b", holds=["data"]), DATA, o.attachment("data", "b"))
    assert World(attached, NEW, refused, timeout).rules == ["mount-failing"]


@pytest.mark.parametrize(("ago", "rules"), [(600, []), (1800, ["pods-not-starting"])])
def test_a_large_image_gets_time(ago, rules):
    pod = waiting("web", "b", ago=ago)
    assert World(machine("b", status={"nodeInfo": {"operatingSystem": "windows"}}), pod).rules == rules
    assert World(machine("b"), pod).rules == ["pods-not-starting"]
    pod["status"]["conditions"].append(o.condition("PodReadyToStartContainers", True, ago=ago))
    assert World(machine("b"), pod).rules == rules


@pytest.mark.parametrize(("ago", "alarms"), [(20, []), (1200, ["drain-blocked"])])
def test_a_long_drain_that_moves_on_is_not_blocked(ago, alarms):
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": o.timestamp(1500)}
    budget = o.pdb("web", selector={"app": "web"}, min_available=1, allowed=0)
    budget["status"] |= {"expectedPods": 2, "conditions": [o.condition("DisruptionAllowed", False, ago=ago)]}
    node = machine("a", spec={"unschedulable": True, "taints": [cordon]})
    world = World(node, running("web", "a", labels={"app": "web"}), budget)
    assert (world.rules, world.alarms) == (["drain-blocked"], alarms)


def test_what_follows_from_another_finding_names_it():
    node, *rest = machine("a")
    budget = o.pdb("web", selector={"app": "web"}, min_available=1, allowed=0)
    world = World(deleted(node, 7200), rest, running("web", "a", labels={"app": "web"}), budget)
    assert "refused by budget default/web" in world.says("node-deletion-stuck")
    ended = deleted(running("db", "a", "data", phase="Failed"), 900)
    world = World(machine("a", holds=["data"]), DATA, o.attachment("data", "a"), ended)
    assert "has not unmounted default/data" in world.says("pod-stuck-terminating")


def test_the_only_plugin_of_a_node_without_drivers_is_the_one_that_is_missed():
    crashing = {"name": "app", "ready": False, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    status = {"conditions": [o.condition("Ready", False, ago=900)], "containerStatuses": [crashing]}
    spec = {"containers": [{"name": "app", "image": "csi-node-driver-registrar"}]}
    world = World(machine("b", drivers={}), DATA, NEW, o.pod("agent", "b", spec=spec, status=status))
    assert world.rules == ["csi-driver-missing"]
    assert "default/agent is CrashLoopBackOff" in world.says("csi-driver-missing")


def test_a_shared_claim_that_fills_up_is_one_finding():
    world = World([(machine(name), measured(name, 95)) for name in "abc"])
    found = world.one("volume-nearly-full")
    assert (found.node, found.other_nodes, len(found.related)) == ("a", ("b", "c"), 3)
    assert world.put(measured("c", 99)).one("volume-nearly-full").node == "c"
    assert world.put(measured("c", 10)).one("volume-nearly-full").node == "a"
    assert world.put(measured("a", 10), measured("b", 10)).rules == []


def test_events_of_the_newer_group_are_read(cli):
    pod = waiting("web", "b")
    body = {"regarding": o.reference(pod), "type": "Warning", "reason": "FailedMount", "note": "bad superblock"}
    body |= {"eventTime": None, "deprecatedFirstTimestamp": o.timestamp(590), "deprecatedLastTimestamp": o.timestamp(5)}
    event = o.build("events.k8s.io/v1", "Event", "web.1", "default", body, age=590)
    file = json.dumps(o.as_list(machine("b"), pod, event))
    (found,) = json.loads(cli("audit", "--from", "-", "-o", "json", stdin=file).stdout)["findings"]
    assert (found["rule"], "bad superblock" in found["message"]) == ("mount-failing", True)
