"""Every state of a volume, and what becomes of it when a kind is missing."""

import pytest

from inspector.analysis.volumes.states import VolumeState
from inspector.model.changes import Removed
from inspector.model.coverage import LOADING, NOT_COLLECTED, Coverage, State
from inspector.model.kinds import ATTACHMENTS, CORE_KINDS, CSI_DRIVERS, NODES, PODS, PVCS, PVS
from tests.analysis.scenes import put, records, remove, store_of
from tests.lab.objects import DRIVER, attachment, bound_volume, build, csidriver, csinode, node, pod, pvc, unique_name

NAME = unique_name("v")
VOLUME = bound_volume("v")
POD = pod("p", "a", claims=["v"], cpu="1")
IDLE, MOUNTED, UNLISTED = node("a"), node("a", attached=[NAME], in_use=[NAME]), node("a", in_use=[NAME])
HOLDER = [node("b", attached=[NAME]), attachment("v", "b")]
CASES = {
    "orphaned": [VOLUME, attachment("v", "a", detach_error="no machine")],
    "detach-failed": [VOLUME, IDLE, attachment("v", "a", detach_error="busy")],
    "attach-failed": [VOLUME, UNLISTED, POD, attachment("v", "a", attach_error="full")],
    "unknown": [node("a", attached=["kubernetes.io/flexvolume/vendor/v"])],
    "unbound": [pvc("v"), IDLE, POD],
    "no-attach": [VOLUME, IDLE, POD, csidriver(attach_required=False)],
    "detaching": [VOLUME, IDLE, POD, attachment("v", "a", deleting=True)],
    "detaching, about to": [VOLUME, node("a", attached=[NAME]), attachment("v", "a")],
    "detaching, after a failed attach": [VOLUME, IDLE, attachment("v", "a", attach_error="full", deleting=True)],
    "attached": [VOLUME, MOUNTED, POD, attachment("v", "a")],
    "blocked": [VOLUME, UNLISTED, POD, HOLDER],
    "blocked, by a detach under way": [VOLUME, IDLE, POD, node("b"), attachment("v", "b", deleting=True)],
    "attaching": [VOLUME, IDLE, POD],
    "attaching, not yet listed": [VOLUME, IDLE, POD, attachment("v", "a")],
    "attaching, shared": [bound_volume("v", modes=["ReadWriteMany"]), IDLE, POD, HOLDER],
    "attaching, uncertain elsewhere": [VOLUME, IDLE, POD, node("b"), attachment("v", "b", detach_error="busy")],
    "awaiting-unmount": [VOLUME, MOUNTED, attachment("v", "a")],
    "awaiting-unmount, without its PV": [MOUNTED, attachment("v", "a")],
    "stale-in-use": [VOLUME, UNLISTED],
    "node-gone": [VOLUME, POD],
    "released": [VOLUME, IDLE, pod("p", "a", claims=["v"], phase="Succeeded")],
}


def rows(found, **options):
    return records(store_of(found, **options), "volumes", "a")


def test_every_state_has_a_case():
    assert {case.partition(",")[0] for case in CASES} == set(VolumeState)


@pytest.mark.parametrize("case", CASES)
def test_the_state(case):
    assert [row["state"] for row in rows(CASES[case])] == [case.partition(",")[0]]


@pytest.mark.parametrize("missing", [NOT_COLLECTED, LOADING, Coverage(State.FORBIDDEN)], ids=lambda each: each.state)
def test_a_missing_kind_makes_facts_unknown_and_never_wrong(missing):
    wrong = []
    for case, found in CASES.items():
        (known,) = rows(found)
        for kind in CORE_KINDS:
            for row in rows(found, coverage={kind: missing}):
                facts = {name: row[name] for name in ("desired", "attached", "inUse") if row[name] is not None}
                if not facts.items() <= known.items():
                    wrong.append((case, kind, facts))
                # What outranks a state may be hidden, which leaves a state that is true as well.
                also_true = {"orphaned": "detach-failed", "attach-failed": "attaching", "detach-failed": "detaching"}
                if row["state"] not in ("unknown", known["state"], also_true.get(known["state"])):
                    wrong.append((case, kind, row["state"]))
    assert wrong == []


def test_both_sides_of_a_conflict_name_each_other():
    found = {row["node"]: row for row in records(store_of(CASES["blocked"]), "volumes")}
    assert [(found[name]["heldBy"], found[name]["wantedBy"]) for name in "ab"] == [(["b"], []), ([], ["a"])]


def test_a_volume_from_before_the_migration_is_one_row():
    old = "kubernetes.io/aws-ebs/aws://a/vol-1"
    volume = bound_volume("v", source={"awsElasticBlockStore": {"volumeID": "aws://a/vol-1"}})
    assert [(row["volume"], row["state"]) for row in rows([volume, POD, node("a", attached=[old])])] == [
        (old, "attached")
    ]


def test_what_lives_and_dies_with_a_pod_has_no_row():
    volumes = [{"name": kind, kind: {}} for kind in ("emptyDir", "hostPath", "configMap", "secret", "projected")]
    assert rows([IDLE, pod("p", "a", volumes=volumes)]) == []


def test_a_cache_alone_does_not_prove_a_node_gone():
    store = store_of(VOLUME, attachment("v", "a"), coverage={NODES: Coverage(State.COMPLETE, cached=True)})
    assert ([row["state"] for row in records(store, "volumes")], store.doubts("a")) == (["unknown"], [(NODES, "a")])
    store.apply(Removed(NODES, ["a"], 0))
    assert ([row["state"] for row in records(store, "volumes")], store.doubts("a")) == (["orphaned"], [])


def test_a_claim_is_missing_only_where_claims_are_known():
    def state(coverage):
        return rows([IDLE, POD], coverage={PVCS: coverage})[0]["state"]

    assert state(Coverage(State.PARTIAL, namespaces=frozenset({"default"}))) == "unbound"
    assert state(Coverage(State.PARTIAL, namespaces=frozenset({"shop"}))) == "unknown"
    assert state(Coverage(State.PARTIAL, nodes=frozenset("a"))) == "unbound"
    assert state(Coverage(State.PARTIAL, nodes=frozenset("b"))) == "unknown"


@pytest.mark.parametrize(("covered", "gone"), [("a", True), ("b", False)])
def test_a_snapshot_of_a_node_proves_its_attachments_pv_gone(covered, gone):
    store = store_of(IDLE, attachment("v", "a"), coverage={PVS: Coverage(State.PARTIAL, nodes=frozenset(covered))})
    assert store.is_gone(PVS, "v") is gone


def test_the_wait_for_an_unmount_counts_from_when_the_pod_left():
    store = store_of(CASES["attached"])
    remove(store, POD, at=86400)
    assert records(store, "volumes")[0]["since"] == "1970-01-02T00:00:00Z"
    put(store, POD)
    assert records(store, "volumes")[0]["state"] == "attached"


def test_an_attached_volume_needs_no_csidriver_to_be_known():
    assert rows(CASES["attached"], coverage={CSI_DRIVERS: NOT_COLLECTED})[0]["state"] == "attached"


@pytest.mark.parametrize(
    ("kind", "unknown"),
    [
        (PODS, {"pods", "cpuRequestMillis", "attachSlotsUsed"}),
        (PVS, {"attachSlotsUsed"}),
        (PVCS, {"attachSlotsUsed"}),
        (ATTACHMENTS, {"attachSlotsUsed"}),
        (CSI_DRIVERS, set()),
    ],
    ids=lambda value: "" if isinstance(value, set) else str(value),
)
def test_a_missing_kind_costs_a_node_only_the_figures_that_need_it(kind, unknown):
    (row,) = records(store_of(CASES["attached"], csinode("a"), coverage={kind: Coverage(State.FORBIDDEN)}), "nodes")
    known = {"pods": 1, "cpuRequestMillis": 1000, "attachSlotsUsed": 1}
    assert {name: row[name] for name in known} == known | dict.fromkeys(unknown)


def test_an_empty_node_has_zeros():
    (row,) = records(store_of(IDLE, csinode("a")), "nodes")
    assert (row["pods"], row["cpuRequestMillis"], row["attachSlotsUsed"]) == (0, 0, 0)


def test_slots_count_each_handle_once_with_lingering_attachments_and_unbound_claims():
    found = [
        [IDLE, csinode("a"), VOLUME, bound_volume("left"), bound_volume("done"), pvc("new")],
        [POD, pod("again", "a", claims=["v", "new"]), pod("done", "a", claims=["done"], phase="Failed")],
        [attachment("v", "a"), attachment("left", "a")],
        pod("inline", "a", volumes=[{"name": "v", "csi": {"driver": DRIVER}}]),
        build("storage.k8s.io/v1", "StorageClass", "missing", body={"provisioner": DRIVER}),
    ]
    assert [row["used"] for row in records(store_of(found), "drivers")] == [3]
