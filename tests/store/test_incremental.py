"""After any sequence of changes, what was kept up to date equals what is worked out from scratch."""

import math
import random
import time

import pytest

from inspector.analysis.pods.allocation import allocation, node_limits
from inspector.analysis.volumes.facts import volume_facts
from inspector.analysis.volumes.slots import driver_slots
from inspector.analysis.volumes.states import volumes_on
from inspector.model import kinds
from inspector.model.changes import Health, Put, Removed, Replaced, Reset
from inspector.model.coverage import COMPLETE, LOADING, NOT_COLLECTED, Coverage, State
from inspector.queries.lease_verdicts import LeaseVerdicts
from inspector.store.store import Store
from inspector.views.catalog import view_named
from inspector.views.cells import plain
from inspector.views.rows import live_table
from inspector.views.rows.filter import parse_filter
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.selection import Selection
from tests.analysis.scenes import LOADED, decoded, scene_of
from tests.lab import objects

NODES, PVS, CLAIMS, SPACES = ("n1", "n2", "n3", "n10"), ("a", "b", "c"), ("x", "y"), ("default", "shop")
HANDLES = ("vol-1", "vol-2")
EBS, PORTWORX = "ebs.csi.aws.com", "pxd.portworx.com"
NAMES = (
    *(objects.unique_name(handle, EBS) for handle in HANDLES),
    "kubernetes.io/aws-ebs/vol-1",
    objects.unique_name("vol-1", PORTWORX),
    "kubernetes.io/iscsi/portal:iqn:0",
)
VIEWS = ("nodes", "pods", "volumes", "leases", "drivers")
FILTERS = ("", "", "n1", "!attached", "ready !n2", "-l tier=a", "n1|n3", "status=ready pods>0")
# These sort by what changes without the row being made again: a renewal, or another node's use of a shared volume.
DRIFTING = {"LEASE", "RENEWED", "CLOCK", "ELSEWHERE"}
NOW = time.time()
CREATED = {"creationTimestamp": "2026-01-01T00:00:00Z"}


def some(chance, choices, most=2):
    return chance.sample(choices, chance.randrange(most + 1))


def random_source(chance):
    handle = chance.choice(HANDLES)
    return chance.choice(
        [{"awsElasticBlockStore": {"volumeID": handle}}] * 2
        + [{"portworxVolume": {"volumeID": "vol-1"}}, {"iscsi": {"targetPortal": "portal", "iqn": "iqn"}}, {"nfs": {}}]
    )


def random_object(chance):
    pick, node, space = chance.choice, chance.choice(NODES), chance.choice(SPACES)
    csi = {"csi": {"driver": EBS, "volumeHandle": pick(HANDLES)}}
    modes = [pick(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany"])]

    def a_node():
        lists = {"attached": some(chance, NAMES), "in_use": some(chance, NAMES)}
        ready, labels = pick([True, True, "Unknown"]), {"tier": pick("ab")}
        return objects.node(node, ready=ready, managed=chance.random() < 0.9, labels=labels, **lists)

    def a_pod():
        return objects.pod(
            f"p{chance.randrange(4)}",
            pick([*NODES, None]),
            space,
            claims=some(chance, CLAIMS),
            volumes=[{"name": "v", **random_source(chance)}] * (chance.random() < 0.3),
            cpu=pick(["1", "250m"]),
            phase=pick(["Running", "Running", "Pending", "Succeeded"]),
            deleting=chance.random() < 0.2,
        )

    def a_volume():
        source = pick([csi, csi, random_source(chance)])
        return objects.pv(pick(PVS), source=source, modes=modes, claim=f"{space}/{pick(CLAIMS)}")

    def an_attachment():
        trouble = pick([{}, {}, {"attached": False}, {"deleting": True}, {"attach_error": "e"}, {"detach_error": "e"}])
        inline = {"source": {"persistentVolumeName": None, "inlineVolumeSpec": csi | {"accessModes": modes}}}
        spec = inline if chance.random() < 0.2 else {}
        return objects.attachment(pick(PVS), node, driver=EBS, handle=pick(HANDLES), spec=spec, **trouble)

    def a_lease():
        namespace = pick(["kube-node-lease", space])
        timing = {"renewed": pick([0, 9000]), "duration": pick([40, 90])}
        # As on a server, the time of creation never changes under one UID.
        return objects.lease(node, namespace, metadata=CREATED, **timing)

    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": pick(["", "kubernetes.io/portworx-volume"])}
    builders = [a_node, a_pod, a_volume, an_attachment] * 3 + [
        lambda: objects.pvc(pick(CLAIMS), space, volume=pick(PVS)),
        lambda: objects.pvc(pick(CLAIMS), space, volume=pick([*PVS, None])),
        lambda: objects.csinode(node, {EBS: pick([None, 1, 25]), PORTWORX: None}, annotations=migrated),
        lambda: objects.csidriver(EBS, attach_required=chance.random() < 0.8),
        a_lease,
        lambda: objects.build("storage.k8s.io/v1", "StorageClass", "missing", body={"provisioner": pick([EBS, "b"])}),
    ]
    return decoded(pick(builders)())


def random_coverage(chance):
    nodes, spaces = frozenset(some(chance, NODES)), frozenset(some(chance, SPACES))
    return chance.choice(
        [COMPLETE] * 8
        + [LOADING, NOT_COLLECTED, Coverage(State.FORBIDDEN), Coverage(State.STALE), Coverage(State.STALE, nodes=nodes)]
        + [Coverage(State.COMPLETE, cached=True), Coverage(State.COMPLETE, assumed=True)]
        + [Coverage(State.PARTIAL, nodes=nodes), Coverage(State.LOADING, nodes=nodes)]
        + [Coverage(State.PARTIAL, namespaces=spaces), Coverage(State.STALE, namespaces=spaces)]
    )


def random_change(chance, store):
    kind, found = random_object(chance)
    keys, draw = sorted(store.all(kind)), chance.random()
    if draw < 0.72:
        return Put(kind, [found], NOW, listed=chance.random() < 0.2)
    if draw < 0.82:
        return Removed(kind, [chance.choice([*keys, found.key])], NOW)
    if draw < 0.85:
        scope = chance.choice([{}, {"namespace": chance.choice(SPACES)}, {"node": chance.choice(NODES)}])
        return Replaced(kind, {key for key in keys if chance.random() < 0.7}, NOW, **scope)
    return Health(kind, random_coverage(chance), NOW) if draw < 0.998 else Reset(NOW)


def from_scratch(store):
    """The same objects and history in new indexes, with nothing remembered."""
    fresh = Store()
    for kind in LOADED:
        fresh.apply(Health(kind, store.coverage(kind), NOW))
        fresh.apply(Put(kind, [each for _, each in sorted(store.all(kind).items())], NOW, listed=True))
    for kind, keys in ((kinds.NODES, NODES), (kinds.PVS, PVS)):
        fresh.apply(Removed(kind, [key for key in keys if store.is_gone(kind, key)], NOW))
    fresh.heartbeats, fresh.links.released_at = store.heartbeats, store.links.released_at
    return fresh


def rearrange(chance, table, scene):
    columns = [column for column in table.view.columns if column.title not in DRIFTING]
    table.sort_by(scene, chance.choice([None, chance.choice(columns)]), chance.random() < 0.5)
    table.narrow(parse_filter(chance.choice(FILTERS), table.view, scene), only_faults=chance.random() < 0.2)


def shown(table, scene):
    table.refresh(scene, math.inf)  # which may only finish a round of the filter that began before the change
    table.refresh(scene, math.inf)
    cells = [[plain(column.cell(entry.row, scene)) for column in table.view.columns] for entry in table.entries]
    return table.total, [entry.id for entry in table.entries], cells


def shown_from_scratch(table, scene):
    fresh = LiveTable(table.view, scene, table.selection)
    fresh.refresh(scene, math.inf)
    fresh.sort_by(scene, table.sort_column, table.descending)
    fresh.narrow(table.filter, table.only_faults)
    return shown(fresh, scene)


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 200))])
def test_incremental_equals_from_scratch(seed, monkeypatch):
    # A filter on fields is applied again by the clock, and here that is at each refresh.
    monkeypatch.setattr(live_table, "_RECHECK_SECONDS", 0)
    monkeypatch.setattr(live_table, "_REST_PER_RECHECK", 0)
    chance, store = random.Random(seed), Store()
    scene, verdicts = scene_of(store, NOW), LeaseVerdicts(store)
    selections = [Selection(), Selection(), Selection(node="n1"), Selection(namespace="shop")]
    tables = [LiveTable(view_named(name), scene, chance.choice(selections)) for name in VIEWS]
    for kind in LOADED:
        store.apply(Health(kind, COMPLETE, NOW))
    for step in range(150):
        changes = [random_change(chance, store) for _ in range(chance.choice([1, 1, 4]))]
        for change in changes:
            store.apply(change)
        verdicts.sweep(NOW)
        fresh = scene_of(from_scratch(store), NOW)
        for function in (volume_facts, volumes_on, driver_slots, allocation, node_limits):
            for node in NODES:
                assert function(store, node) == function(fresh.store, node), (step, function.__name__, node, changes)
        for table in tables:
            draw = chance.random()
            if draw < 0.1:
                rearrange(chance, table, scene)
            elif draw < 0.3:
                table.refresh(scene, 0.0)  # one node, and the rest is left for later
            elif draw < 0.7:
                assert shown(table, scene) == shown_from_scratch(table, fresh), (step, table.view.name, changes)
