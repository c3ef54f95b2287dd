"""Random pods and volumes, and nodes that die, against the real attach/detach controller."""

import random

import pytest

from inspector.model.node import OUT_OF_SERVICE
from tests.analysis.volumes.controller import agreed_rows, csinodes_for_migration, read_rows
from tests.lab import objects, wait_for

MODES = (
    ["ReadWriteOnce"],
    ["ReadWriteOncePod"],
    ["ReadWriteMany"],
    ["ReadOnlyMany"],
    ["ReadWriteOnce", "ReadOnlyMany"],
)


def random_source(chance, csi):
    number = chance.randrange(4)
    sources = [
        {"awsElasticBlockStore": {"volumeID": f"{chance.choice(['', 'aws://a/', 'aws:///'])}vol-{number}a"}},
        {"iscsi": {"targetPortal": "192.0.2.1:3260", "iqn": "iqn.2026-01.com.example:d", "lun": number}},
        {"nfs": {"server": "nfs.example.com", "path": "/"}},
    ]
    return csi if chance.random() < 0.7 else chance.choice(sources)


def random_volume(chance, number):
    driver = chance.choice(["attach", "attach", "unlisted", "mount"]) + ".example.com"
    source = random_source(chance, {"csi": {"driver": driver, "volumeHandle": f"h{number}"}})
    # Whether a disk with several names and different modes may be shared depends on which came first.
    modes = chance.choice(MODES) if "csi" in source else ["ReadWriteMany" if "iscsi" in source else "ReadWriteOnce"]
    return objects.bound_volume(f"v{number}", source=source, modes=modes)


def random_pod(chance, name):
    inline = [{"name": "inline", **random_source(chance, {"emptyDir": {}})}]
    return objects.pod(
        name,
        f"n{chance.randrange(6)}",
        claims=[f"v{number}" for number in chance.sample(range(22), chance.randrange(3))],
        volumes=inline,
        phase=chance.choice(["Running"] * 4 + ["Pending", "Succeeded", "Failed", None]),
        deleting=chance.random() < 0.25,
    )


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
@pytest.mark.slow
def test_random_mixes(make_lab, seed):
    lab, chance = make_lab(grace=3600), random.Random(seed)
    lab.create(objects.csidriver("attach.example.com"), objects.csidriver("mount.example.com", attach_required=False))
    lab.create(objects.node(f"n{number}", managed=number > 0) for number in range(6))
    lab.create(csinodes_for_migration(f"n{number}" for number in range(6)))
    lab.create((random_volume(chance, number) for number in range(20)), objects.pvc("v20"))
    pods, states = [], set()
    for round_ in range(3):
        for name in chance.sample(pods, len(pods) // 3):
            lab.delete("pods", name, "default", force=chance.random() < 0.7)
        added = [f"p{round_}-{number}" for number in range(15)]
        lab.create(random_pod(chance, name) for name in added)
        pods += added
        states |= {row.state for row in agreed_rows(lab)}
    assert states >= {"attached", "blocked", "no-attach", "released"}


def states(lab):
    return {row.facts.node: str(row.state) for row in read_rows(lab)}


def hold_volumes(lab, *cases):
    """Each case gets a pod with a volume in use on the node CASE, and an empty node CASE-2."""
    for case in cases:
        lab.add_node(case)
        lab.add_node(f"{case}-2")
        lab.create(objects.bound_volume(case), objects.pod(case, case, claims=[case], phase=None))
    wait_for(lambda: [row.facts.in_use and row.facts.attached for row in read_rows(lab)] == [True] * len(cases))


@pytest.mark.slow
def test_out_of_service_frees_the_volume_of_a_dead_node(make_lab):
    lab = make_lab()
    hold_volumes(lab, "dead")
    lab.kill_node("dead")
    lab.delete("pods", "dead", "default")
    lab.create(objects.pod("new", "dead-2", claims=["dead"]))
    agreed_rows(lab)
    assert states(lab) == {"dead": "attached", "dead-2": "blocked"}
    taint = objects.taint(f"{OUT_OF_SERVICE}=nodeshutdown:NoExecute")
    lab.patch("nodes", "dead", [{"op": "add", "path": "/spec/taints/-", "value": taint}], type="json")
    wait_for(lambda: states(lab) == {"dead": "stale-in-use", "dead-2": "attached"})
    agreed_rows(lab)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_six_minutes_force_a_detach_only_from_a_node_that_is_not_ready(make_lab):
    lab = make_lab()
    hold_volumes(lab, "ready", "dead")
    lab.standins.kubelet("ready", hold_unmount=True)
    lab.kill_node("dead")
    for case in ("ready", "dead"):
        lab.delete("pods", case, "default", force=True)
        lab.create(objects.pod(f"{case}-2", f"{case}-2", claims=[case]))
    waiting = {"ready": "awaiting-unmount", "ready-2": "blocked", "dead": "awaiting-unmount", "dead-2": "blocked"}
    agreed_rows(lab)
    assert states(lab) == waiting
    wait_for(lambda: lab.get("volumeattachments", objects.attachment_name("dead", "dead-2")), timeout=600)
    agreed_rows(lab)
    assert states(lab) == waiting | {"dead": "stale-in-use", "dead-2": "attached"}
