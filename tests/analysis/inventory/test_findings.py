"""DRA pools and claims, and certificate authorities."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from inspector.model import kinds
from tests.analysis.inventory.support import Fed, resource_claim, resource_slice
from tests.lab import objects

PLUGIN = objects.daemonset("nvidia-dra-driver-gpu-kubelet-plugin")
MISSING, INCOMPLETE, NO_SLICE = "dra-pool-missing", "dra-pool-incomplete", "dra-claim-without-slice"


def member(name, *, owner=PLUGIN, publishes=True, pod_age=3600, **more):
    pod = objects.pod(f"plugin-{name}", name, owner=owner, age=pod_age)
    return [objects.node(name, **more), pod, *[resource_slice(name, name)] * publishes]


def test_a_plugin_that_publishes_nothing():
    (finding,) = Fed([member(name) for name in "abcd"], member("e", publishes=False)).findings(MISSING)
    assert finding.node == "e" and finding.message.endswith("publishes no slice for gpu.example.com; 4 peers do.")
    assert finding.command.endswith("delete pod plugin-e -n default")


@pytest.mark.parametrize("odd", [{"pod_age": 30}, {"ready": "Unknown"}, {"owner": objects.daemonset("hydra")}])
def test_nodes_that_need_not_publish(odd):
    assert not Fed([member(name) for name in "abcd"], member("e", publishes=False, **odd)).findings(MISSING)


def test_a_daemon_set_on_every_node_makes_no_peers():
    proxy = objects.daemonset("kube-proxy")
    assert not Fed([member(name, owner=proxy, publishes=name != "e") for name in "abcde"]).findings(MISSING)


@pytest.mark.parametrize(("publishing", "found"), [("ab", ["c"]), ("a", [])])
def test_peers_by_pool_and_instance_type(publishing, found):
    labels = {"karpenter.sh/nodepool": "gpu", "node.kubernetes.io/instance-type": "big"}
    fed = Fed([member(name, owner=None, labels=labels, publishes=name != "c") for name in publishing + "c"])
    assert [each.node for each in fed.findings(MISSING)] == found


def test_slices_that_a_kubelet_wipes_get_a_minute_to_return():
    fed = Fed([member(name) for name in "abc"], resource_claim("card", "a", "gpu-0"))
    assert not fed.findings(MISSING)
    fed.now += 5
    fed.remove(resource_slice("a", "a"))
    assert not fed.findings(MISSING) and not fed.findings(NO_SLICE, after=55)
    assert len(fed.findings(MISSING, after=10)) == len(fed.findings(NO_SLICE)) == 1
    fed.put(resource_slice("a", "a"))
    assert not fed.findings(MISSING) and not fed.findings(NO_SLICE)


@pytest.mark.parametrize(
    ("slices", "said"),
    [
        ([resource_slice("x", "a", count=2)], "has 1 slice, but its driver announced 2"),
        ([resource_slice("x", None, pool="p", count=2)], "has 1 slice, but its driver announced 2"),
        ([resource_slice(name, "a", count=2) for name in "xy"], "names gpu-0 more than once"),
        ([resource_slice("x", "a", count=2), resource_slice("y", "a", generation=2)], None),
        ([resource_slice(node, node, [node], pool="p", count=2) for node in "ab"], None),
    ],
)
def test_incomplete_pools(slices, said):
    found = Fed(objects.node("a"), objects.node("b"), slices).findings(INCOMPLETE)
    assert [said in each.message for each in found] == [True] if said else not found


def test_a_pool_that_is_being_published_is_not_incomplete():
    assert not Fed(objects.node("a"), resource_slice("x", "a", count=2, age=10)).findings(INCOMPLETE)


def test_a_claim_that_outlives_its_slice():
    node, claim = objects.node("a"), resource_claim("card", "a", "gpu-0", pod="job")
    (finding,) = Fed(node, claim, objects.pod("job", "a", phase="Pending")).findings(NO_SLICE)
    assert str(finding.severity) == "critical" and "gpu.example.com has no slice" in finding.message
    (finding,) = Fed(node, claim, objects.pod("job", "a"), resource_slice("a", "a", ["gpu-1"])).findings(NO_SLICE)
    assert str(finding.severity) == "warning" and "lists gpu-0" in finding.message
    assert not Fed(node, resource_claim("card", "a", "gpu-0", age=30)).findings(NO_SLICE)
    assert not Fed(node, claim, without=[kinds.RESOURCE_SLICES]).findings(NO_SLICE)
    assert not Fed(objects.node("a", ready="Unknown"), claim).findings(NO_SLICE)


def authorities(*lives):
    def pem(name, days):
        key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        builder = x509.CertificateBuilder(
            subject, subject, key.public_key(), 1, now - timedelta(999), now + timedelta(days)
        )
        return builder.sign(key, None).public_bytes(Encoding.PEM).decode()

    data = {"client-ca-file": "".join(pem(*life) for life in lives), "requestheader-client-ca-file": "rubbish"}
    return objects.build("v1", "ConfigMap", "extension-apiserver-authentication", "kube-system", {"data": data})


@pytest.mark.parametrize(
    ("lives", "severities"),
    [
        ([("ca", 40)], []),
        ([("ca", 20)], ["warning"]),
        ([("ca", 3)], ["critical"]),
        ([("ca", -3)], ["critical"]),
        ([("ca", 3), ("ca", 900)], []),
        ([("ca", 3), ("next", 900)], ["info"]),
        ([("ca", -3), ("next", 900)], []),
    ],
)
def test_a_ca_near_expiry(lives, severities):
    assert [str(each.severity) for each in Fed(authorities(*lives)).findings("ca-expiring")] == severities


def test_a_ca_comes_near_expiry_with_time_alone():
    fed = Fed(authorities(("ca", 31)))
    assert not fed.findings("ca-expiring")
    (finding,) = fed.findings("ca-expiring", after=2 * 86400)
    assert finding.message.startswith("The client CA CN=ca expires at")
