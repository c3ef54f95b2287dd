"""Each way in which a volume is attached or not, on a node of its own in one real cluster."""

import pytest

from inspector.model.node import OUT_OF_SERVICE
from tests.analysis.volumes.controller import agreed_rows, csinodes_for_migration, migrated, read_rows
from tests.lab import Lab, objects, programs, wait_for
from tests.lab.objects import bound_volume, csidriver, pod, unique_name

EBS, GCE, PORTWORX = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "pxd.portworx.com"
ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
DISK_URI = "/subscriptions/s/resourceGroups/Mixed-Case/providers/Microsoft.Compute/disks/d1"
BLOB_URI = "https://account.blob.example/vhds/d.vhd"
READ_ONLY_PORTWORX = {"name": "v", "portworxVolume": {"volumeID": "p5", "readOnly": True}}
ISCSI = {"targetPortal": "192.0.2.1:3260", "iqn": "iqn.2026-01.com.example:disk", "lun": 2}
SHARE = {"secretName": "azure-storage-account-acct-secret", "shareName": "share"}
RBD = {"monitors": ["192.0.2.1:6789"], "pool": "kube", "image": "disk"}
# Through 1.30 the controller has an RBD plugin, and migrates Portworx only with a feature gate.
BEFORE_1_31 = programs.MINOR < 31


def gce(disk, location="zones/UNSPECIFIED"):
    return unique_name(f"projects/UNSPECIFIED/{location}/disks/{disk}", GCE)


# Case → a PV's source, its metadata, and its unique name.
IN_TREE = {
    "ebs": ({"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-0abc"}}, {}, unique_name("vol-0abc", EBS)),
    "gce": ({"gcePersistentDisk": {"pdName": "d1"}}, {"labels": {ZONE: "us-c1-a"}}, gce("d1", "zones/us-c1-a")),
    "gce-no-zone": ({"gcePersistentDisk": {"pdName": "d2"}}, {}, gce("d2")),
    "gce-regional": (
        {"gcePersistentDisk": {"pdName": "d3"}},
        {"labels": {BETA_ZONE: "us-c1-a__us-c1-b"}},
        gce("d3", "regions/us-c1"),
    ),
    "azure-disk": (
        {"azureDisk": {"diskName": "d1", "diskURI": DISK_URI, "kind": "Managed"}},
        {},
        unique_name(DISK_URI, "disk.csi.azure.com"),
    ),
    "azure-file": (
        {"azureFile": SHARE},
        {"annotations": {"kubernetes.io/azure-file-resource-group": "group"}},
        unique_name("group#acct#share#azure-file#default", "file.csi.azure.com"),
    ),
    "azure-file-secret": (
        {"azureFile": {"secretName": "plain", "secretNamespace": "keys", "shareName": "share"}},
        {},
        unique_name("#plain#share#azure-file-secret#keys", "file.csi.azure.com"),
    ),
    "cinder": ({"cinder": {"volumeID": "c1"}}, {}, unique_name("c1", "cinder.csi.openstack.org")),
    "vsphere": (
        {"vsphereVolume": {"volumePath": "[store] a/b.vmdk"}},
        {},
        unique_name("[store] a/b.vmdk", "csi.vsphere.vmware.com"),
    ),
    "portworx": ({"portworxVolume": {"volumeID": "p1"}}, {}, unique_name("p1", PORTWORX)),
    "iscsi": ({"iscsi": ISCSI}, {}, "kubernetes.io/iscsi/192.0.2.1:3260:iqn.2026-01.com.example:disk:2"),
    "fc": ({"fc": {"targetWWNs": ["5001", "5002"], "lun": 0}}, {}, "kubernetes.io/fc/[5001 5002]:0"),
    "fc-wwids": ({"fc": {"wwids": ["36001", "36002"]}}, {}, "kubernetes.io/fc/[36001 36002]"),
}
INLINE = {
    "inline-ebs": ({"awsElasticBlockStore": {"volumeID": "vol-0def"}}, unique_name("vol-0def", EBS)),
    "inline-gce": ({"gcePersistentDisk": {"pdName": "d4"}}, gce("d4")),
    "inline-cinder": ({"cinder": {"volumeID": "c2"}}, unique_name("c2", "cinder.csi.openstack.org")),
    "inline-azure-file": ({"azureFile": SHARE}, unique_name("#acct#share#v#default", "file.csi.azure.com")),
    "inline-iscsi": (
        {"iscsi": ISCSI | {"lun": 3}},
        "kubernetes.io/iscsi/192.0.2.1:3260:iqn.2026-01.com.example:disk:3",
    ),
}
if BEFORE_1_31:
    IN_TREE["rbd"] = ({"rbd": RBD}, {}, "kubernetes.io/rbd/kube:disk")
    INLINE["inline-rbd"] = ({"rbd": {"monitors": RBD["monitors"], "image": "other"}}, "kubernetes.io/rbd/rbd:other")
# Node → the state of its one volume, whether that is desired, and whether it has a VolumeAttachment.
EXPECTED = {
    "plain": ("attached", True, True),
    "no-driver-object": ("attached", True, True),
    "not-required": ("no-attach", False, False),
    "unmanaged": ("no-attach", False, False),
    "inline-csi": ("no-attach", False, False),
    "nfs": ("no-attach", False, False),
    "portworx-not-migrated": ("no-attach", False, False),
    "portworx-no-csinode": ("no-attach", False, False),
    "portworx-no-driver": ("attached", True, True),
    "portworx-read-only": ("attached", True, True),
    "portworx-read-only-2": ("attached", True, True),
    "azure-unmanaged": ("no-attach", False, False),
    "ephemeral": ("attached", True, True),
    "ephemeral-foreign": ("unbound", False, False),
    "pending-claim": ("unbound", False, False),
    "missing-claim": ("unbound", False, False),
    "succeeded": ("released", False, False),
    "succeeded-running": ("released", False, False),
    "failed": ("released", False, False),
    "deleting-running": ("attached", True, True),
    "deleting-no-statuses": ("released", False, False),
    "deleting-waiting": ("released", False, False),
    "deleting-terminated": ("released", False, False),
    "deleting-no-state": ("attached", True, True),
    "never-mounted": ("attached", True, True),
    "two-pods": ("attached", True, True),
    "many": ("attached", True, True),
    "many-2": ("attached", True, True),
    "gce-many": ("attached", True, True),
    "gce-many-2": ("blocked", True, False),
    "inline-twice": ("attached", True, True),
    "inline-twice-2": ("blocked", True, False),
    "held": ("attached", True, True),
    "held-2": ("blocked", True, False),
    "moved": ("awaiting-unmount", False, True),
    "moved-2": ("blocked", True, False),
    "unmounted-2": ("attached", True, True),
    "fenced": ("stale-in-use", False, False),
    "fenced-2": ("attached", True, True),
    "attach-error": ("attach-failed", True, True),
    "detach-error": ("detach-failed", False, True),
    "deleted": ("orphaned", False, True),
    "rbd": ("no-attach", False, False),
} | {case: ("attached", True, "/csi/" in details[-1]) for case, details in (IN_TREE | INLINE).items()}
MOVED = ("moved", "unmounted", "fenced")


def volume(case, **options):
    """The controller counts by driver, so each case has its own."""
    return bound_volume(case, driver=f"{case}.example.com", **options)


def used(case, **options):
    return [volume(case), pod(case, case, claims=[case], **options)]


def ephemeral(case):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": case}
    return pod(case, case, volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}])


def in_state(state):
    return {"containerStatuses": [{"name": "app", "image": "a", "imageID": "", "ready": False, "state": state}]}


def first_stage():
    yield csidriver("plain.example.com"), csidriver("not-required.example.com", attach_required=False)
    yield objects.csinode("portworx", {PORTWORX: None}, annotations=migrated("portworx-volume"))
    yield objects.csinode("portworx-not-migrated", {PORTWORX: None})
    yield objects.csinode("portworx-no-driver", {}, annotations=migrated("portworx-volume"))
    for node in ("portworx-read-only", "portworx-read-only-2"):
        yield objects.csinode(node, {PORTWORX: None}, annotations=migrated("portworx-volume"))
    yield pod("portworx-read-only", "portworx-read-only", volumes=[READ_ONLY_PORTWORX])
    yield csinodes_for_migration(node for node in EXPECTED if "portworx" not in node)
    if not BEFORE_1_31:
        yield volume("rbd", source={"rbd": RBD}), pod("rbd", "rbd", claims=["rbd"])
    for case, (source, metadata, _) in IN_TREE.items():
        yield volume(case, source=source, **metadata), pod(case, case, claims=[case])
    for case, (source, _) in INLINE.items():
        yield pod(case, case, volumes=[{"name": "v", **source}])
    simple = ("plain", "no-driver-object", "not-required", "unmanaged", "two-pods", "held", "attach-error")
    yield map(used, (*simple, *MOVED, "detach-error", "deleted"))
    yield pod("two-pods-2", "two-pods", claims=["two-pods"])
    yield pod("inline-csi", "inline-csi", volumes=[{"name": "v", "csi": {"driver": "plain.example.com"}}])
    yield pod("inline-twice", "inline-twice", volumes=[{"name": "v", "awsElasticBlockStore": {"volumeID": "vol-2"}}])
    for case, options in {
        "nfs": {"source": {"nfs": {"server": "nfs.example.com", "path": "/"}}},
        "portworx-not-migrated": {"source": {"portworxVolume": {"volumeID": "p2"}}},
        "portworx-no-csinode": {"source": {"portworxVolume": {"volumeID": "p3"}}},
        "portworx-no-driver": {"source": {"portworxVolume": {"volumeID": "p4"}}},
        "azure-unmanaged": {"source": {"azureDisk": {"diskName": "d", "diskURI": BLOB_URI, "kind": "Dedicated"}}},
        "many": {"modes": ["ReadWriteMany"]},
        "gce-many": {"modes": ["ReadWriteMany"], "source": {"gcePersistentDisk": {"pdName": "d5"}}},
    }.items():
        yield volume(case, **options), pod(case, case, claims=[case])
    yield objects.pv("ephemeral", driver="ephemeral.example.com"), ephemeral("ephemeral")
    yield volume("ephemeral-foreign", claim="ephemeral-foreign-v"), ephemeral("ephemeral-foreign")
    yield objects.pvc("pending-claim"), pod("pending-claim", "pending-claim", claims=["pending-claim"])
    yield pod("missing-claim", "missing-claim", claims=["missing-claim"])
    yield used("succeeded", phase="Succeeded"), used("failed", phase="Failed")
    yield used("succeeded-running", phase="Succeeded", status=in_state({"running": {}}))
    yield used("deleting-running", deleting=True), used("deleting-no-statuses", deleting=True, phase=None)
    yield used("deleting-waiting", deleting=True, phase="Pending")
    yield used("deleting-terminated", deleting=True, status=in_state({"terminated": {"exitCode": 0}}))
    yield used("deleting-no-state", deleting=True, status=in_state({}))
    yield used("never-mounted", spec={"containers": [objects.container()]})


def second_stage(lab):
    for case in MOVED:
        lab.patch_status("nodes", case, {"volumesInUse": [unique_name(case, f"{case}.example.com")]})
    lab.delete("nodes", "deleted")
    for case in (*MOVED, "detach-error", "deleted"):
        lab.delete("pods", case, "default", force=True)
    lab.create(pod(f"{case}-2", f"{case}-2", claims=[case]) for case in (*MOVED, "held", "many", "gce-many"))
    disk = {"name": "v", "awsElasticBlockStore": {"volumeID": "vol-2"}}
    lab.create(pod("inline-twice-2", "inline-twice-2", volumes=[disk]))
    lab.create(pod("portworx-read-only-2", "portworx-read-only-2", volumes=[READ_ONLY_PORTWORX]))
    lab.patch_status("nodes", "unmounted", {"volumesInUse": None})
    lab.patch("nodes", "fenced", {"spec": {"taints": [objects.taint(f"{OUT_OF_SERVICE}=nodeshutdown:NoExecute")]}})


def wait_for_states(lab, **states):
    def reached():
        found = {row.facts.node: row.state for row in read_rows(lab)}
        assert {node: found.get(node.replace("_", "-")) for node in states} == states
        return True

    wait_for(reached)


@pytest.fixture(scope="module")
def cluster(lab_programs):
    # With an hour's grace the nodes stay Ready without heartbeats, and without kubelets their status stays as written.
    flags = ["--feature-gates=CSIMigrationPortworx=true"] if BEFORE_1_31 else []
    with Lab(grace=3600, controller_flags=flags) as lab:
        lab.standins.attacher("fail-attach", volume="attach-error", message="no slots")
        lab.standins.attacher("fail-detach", volume="detach-error", message="still busy")
        lab.standins.attacher("fail-detach", volume="deleted")
        version = f"v1.{programs.MINOR}.0"
        lab.create(
            objects.node(each, managed=each != "unmanaged", version=version) for each in (*EXPECTED, "unmounted")
        )
        lab.create(first_stage())
        wait_for_states(lab, ephemeral="attached")
        agreed_rows(lab)
        second_stage(lab)
        wait_for_states(lab, fenced_2="attached", unmounted_2="attached", detach_error="detach-failed")
        wait_for(
            lambda: len([each for each in lab.list("events", "default") if "Multi-Attach" in each["message"]]) >= 4
        )
        yield lab, agreed_rows(lab)


def only_row(cluster, node):
    (row,) = [row for row in cluster[1] if row.facts.node == node]
    return row


@pytest.mark.parametrize("node", EXPECTED)
def test_the_state_agrees_with_the_controller(cluster, node):
    row = only_row(cluster, node)
    assert (row.state, row.facts.desired, row.facts.attachment is not None) == EXPECTED[node]


@pytest.mark.parametrize("node", IN_TREE | INLINE)
def test_the_unique_name_is_the_controllers(cluster, node):
    listed = [each["name"] for each in cluster[0].get("nodes", node)["status"]["volumesAttached"]]
    assert [only_row(cluster, node).facts.volume] == listed == [(IN_TREE | INLINE)[node][-1]]


def test_what_we_call_blocked_got_a_multi_attach_event(cluster):
    lab, rows = cluster

    def refused():
        return {
            each["involvedObject"]["name"] for each in lab.list("events", "default") if "Multi-A" in each["message"]
        }

    blocked = {row.facts.node for row in rows if row.state == "blocked"}
    wait_for(lambda: blocked <= refused())
    assert refused() - blocked <= {"fenced-2", "unmounted-2"}


def test_errors_are_the_attachers(cluster):
    assert only_row(cluster, "attach-error").error == "no slots"
    assert only_row(cluster, "detach-error").error == "still busy"


def test_a_node_that_let_go_has_no_row(cluster):
    assert "unmounted" not in {row.facts.node for row in cluster[1]}
