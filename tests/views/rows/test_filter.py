"""The filter language and sorting by name, on a cluster whose right answers can be read off below."""

import math
import random

import pytest

from inspector.model.errors import InputError
from inspector.views.catalog import view_named
from inspector.views.rows.filter import parse_filter, quoted
from inspector.views.rows.live_table import LiveTable
from inspector.views.rows.order import parse_order
from inspector.views.rows.selection import Selection
from tests.analysis.scenes import scene_of, store_of
from tests.lab import objects

DAY = 86400


def node(name, kernel, **more):
    return objects.node(name, status={"nodeInfo": {"kernelVersion": kernel}}, **more)


@pytest.fixture(scope="module")
def scene():
    spot = {"karpenter.sh/capacity-type": "spot", "rack": "r 1"}
    return scene_of(
        store_of(
            node("gpu-1", "6.1.150", zone="a", taints=["dedicated=ml:NoSchedule", "b:NoExecute"], age=3 * DAY),
            node("db-1", "6.1.9", zone="b", labels=spot, unschedulable=True, version="v1.33.10", age=3600),
            node("web-1", "6.12.4", ready=False, pressure=["MemoryPressure"], age=60),
            objects.pod("train", "gpu-1", cpu="3600m", memory="2Gi", restarts=12),
            objects.pod("pg", "db-1", "shop", cpu="1", memory="15Gi", restarts=3),
            objects.pod("nginx", "web-1", "shop", cpu="250m", memory="256Mi", waiting="CrashLoopBackOff"),
            objects.pod("homeless"),
        )
    )


def table_of(name, scene):
    table = LiveTable(view_named(name), scene, Selection())
    table.refresh(scene, math.inf)
    return table


def names(table, scene):
    table.refresh(scene, math.inf)
    assert not table.failures
    return [table.view.record(entry.row, scene)["name"] for entry in table.entries]


def kept(name, text, scene):
    table = table_of(name, scene)
    table.narrow(parse_filter(text, table.view, scene, table.samples), only_faults=False)
    return " ".join(sorted(names(table, scene)))


NODES = {
    "": "db-1 gpu-1 web-1",
    "GPU ready": "gpu-1",
    "!gpu": "db-1 web-1",
    "gpu|db": "db-1 gpu-1",
    "gpu | db": "db-1 gpu-1",
    "!gpu|db": "web-1",
    "g*-1": "gpu-1",
    "6.1.150": "gpu-1",
    "dedicated=ml": "gpu-1",
    "cpu>80": "gpu-1",
    "cpu > 80%": "gpu-1",
    "cpu>=90": "gpu-1",
    "cpu>90": "",
    "cpu=25": "db-1",
    "cpu>80|mem>80": "db-1 gpu-1",
    "cpu>80|web": "gpu-1 web-1",
    "cpu>10,mem<50": "gpu-1",
    "!cpu>80": "db-1 web-1",
    "cpu-use>0": "",
    "memoryRequestBytes>=2Gi": "db-1 gpu-1",
    "cpuRequestMillis=250": "web-1",
    "kernel=6.1*": "db-1 gpu-1 web-1",
    "kernel=6.1.*": "db-1 gpu-1",
    "kernel=6.1": "",
    "kernel<6.1.100": "db-1",
    "kernel>6.1": "web-1",
    "version<1.34": "db-1",
    "version>=v1.33.9": "db-1 gpu-1 web-1",
    "zone=a|b": "db-1 gpu-1",
    "ZONE==A": "gpu-1",
    "zone!=a|b": "web-1",
    'zone=""': "web-1",
    "zone=-": "web-1",
    "zone=*": "db-1 gpu-1",
    "status=ready": "db-1 gpu-1",
    "status=Ready,SchedulingDisabled": "db-1",
    "unschedulable=true": "db-1",
    "pressure=memory": "web-1",
    "pressure=MemoryPressure": "web-1",
    "taints=b:*": "gpu-1",
    "name=web-1": "web-1",
    'name="web*"': "",
    "age>2d": "gpu-1",
    "age<1h30m": "db-1 web-1",
    "created>2001-01-31T09:00": "db-1 gpu-1 web-1",
    "capacity-type=spot": "db-1",
    "karpenter.sh/capacity-type!=spot": "gpu-1 web-1",
    "rack='r 1'": "db-1",
    "-l topology.kubernetes.io/zone in (a, b)": "db-1 gpu-1",
    "cpu<80 -l topology.kubernetes.io/zone": "db-1",
    "-g zone=": "web-1",
    "-g rack=r 1": "db-1",
}
PODS = {
    "restarts>3": "train",
    "mem>1Gi": "pg train",
    "cpu>=1": "pg train",
    "cpu-req=250m": "nginx",
    "status=crash*": "nginx",
    "namespace=shop zone=b": "pg",
    "zone!=b": "homeless nginx train",
    "node.status=notready": "nginx",
    "node.cpu>80": "train",
    "capacity-type=spot|restarts>10": "pg train",
    "node=-": "homeless",
}


@pytest.mark.parametrize(("view", "cases"), [("nodes", NODES), ("pods", PODS)])
def test_what_a_filter_keeps(scene, view, cases):
    assert {text: kept(view, text, scene) for text in cases} == cases


@pytest.mark.parametrize(
    ("view", "text", "message"),
    [
        ("nodes", "kernal=6", "no column or node label 'kernal'. Did you mean kernel?"),
        ("pods", "xyz=6", "The columns are namespace, name, node,"),
        ("nodes", "cpu>", "cpu> needs a value"),
        ("nodes", ">80", "needs a column's name before it"),
        ("nodes", "cpu>lots", "cpu> needs a percentage such as 80, and 'lots' is not one"),
        ("pods", "mem>80", "needs a size such as 512Mi"),
        ("pods", "restarts>5m", "needs a number"),
        ("nodes", "age>30", "needs an age such as 5m"),
        ("nodes", "status>3", "status is text"),
        ("nodes", "name=~gpu", "=~ is not a comparison"),
        ("nodes", "cpu=>80", "=> is not a comparison"),
        ("nodes", 'zone="a', "is not closed"),
        ("nodes", "zone=a or zone=b", "| means or"),
        ("nodes", "gpu|!db", "! goes before all alternatives"),
        ("nodes", "a" * 5000, "at most 4,000 characters"),
    ],
    ids=lambda each: each[:20],
)
def test_a_bad_filter_names_its_mistake(scene, view, text, message):
    with pytest.raises(InputError) as caught:
        kept(view, text, scene)
    assert message in str(caught.value)


def test_any_text_is_a_filter_or_a_named_mistake(scene):
    pieces = [
        *"|!=<>*\"' ,-[(\\\n",
        "cpu",
        "age",
        "zone",
        "labels",
        "kernel",
        "9" * 400,
        "1e9",
        "5m",
        "-l ",
        "-g ",
        "é",
    ]
    chance, outcomes = random.Random(1), set()
    table = table_of("nodes", scene)
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        try:
            table.narrow(parse_filter(text, table.view, scene, table.samples), only_faults=False)
            outcomes.add(len(names(table, scene)))
        except InputError:
            outcomes.add("refused")
    assert outcomes >= {0, 3, "refused"}


@pytest.mark.parametrize("name", ["a b", "a|b", "a*", 'a"b', "a'b", "a,b=c", "~a", "-l"])
def test_a_quoted_value_means_itself(name):
    scene = scene_of(store_of(objects.node(name), objects.node("a"), objects.node("ab")))
    assert kept("nodes", f"name={quoted(name)}", scene) == name


def test_time_alone_can_change_what_passes(scene, monkeypatch):
    monkeypatch.setattr("inspector.views.rows.live_table._RECHECK_SECONDS", 0)
    monkeypatch.setattr("inspector.views.rows.live_table._REST_PER_RECHECK", 0)
    table = table_of("nodes", scene)
    table.narrow(parse_filter("age>2d", table.view, scene), only_faults=False)
    assert names(table, scene) == ["gpu-1"]
    assert len(names(table, scene_of(scene.store, scene.now + 2 * DAY))) == 3


@pytest.mark.parametrize(
    ("view", "text", "order"),
    [
        ("nodes", "mem", "db-1 gpu-1 web-1"),
        ("nodes", "CPU REQ", "gpu-1 db-1 web-1"),
        ("nodes", "cpu:asc", "web-1 db-1 gpu-1"),
        ("nodes", "kernel desc", "web-1 gpu-1 db-1"),
        ("nodes", "cpuRequestMillis", "web-1 db-1 gpu-1"),
        ("nodes", "topology.kubernetes.io/zone:desc", "db-1 gpu-1 web-1"),
        ("pods", "restarts", "train pg homeless nginx"),
        ("pods", "kernel", "pg train nginx homeless"),
    ],
)
def test_sorting_by_name(scene, view, text, order):
    table = table_of(view, scene)
    table.sort_by(scene, *parse_order(text, table.view, scene.store))
    assert names(table, scene) == order.split()
