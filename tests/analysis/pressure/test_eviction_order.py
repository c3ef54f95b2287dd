"""The kubelet's ranking, and the distance to its thresholds."""

from inspector.analysis.pressure.eviction_order import eviction_order
from inspector.analysis.pressure.headroom import headrooms, memory_promises
from inspector.analysis.pressure.resource import Resource
from inspector.analysis.pressure.wording import outside_pods_text
from inspector.model.changes import Health
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.kinds import PODS
from tests.audit.harness import DAY, World, machine
from tests.audit.history_objects import kubelet_report, metrics
from tests.lab import objects as o

MI, GI = 1 << 20, 1 << 30


def pod(name, request=None, priority=0, **more):
    return o.pod(name, "a", memory=request, spec={"priority": priority}, age=DAY, **more)


def ranked(world, resource):
    signals = headrooms(world.store, world.store.nodes["a"], world.now)
    order = eviction_order(world.store, "a", resource, world.now, signals)
    return order, [each.pod.name for each in order.ranked]


def test_memory_goes_by_figures_then_request_then_priority_then_excess():
    used = [
        (pod("within", "4Gi", -5), 3 * GI),
        (pod("important", "64Mi", 1000), 9 * GI),
        (pod("large", "2Gi"), 2 * GI + 10 * MI),
        (pod("no-request"), 50 * MI),
        (pod("critical", priority=2_000_000_000), GI),
        (pod("static", annotations={"kubernetes.io/config.mirror": "hash"}), GI),
    ]
    report = kubelet_report("a", [(each, {"memory": {"workingSetBytes": amount}}) for each, amount in used])
    world = World(machine("a"), [each for each, _ in used], pod("unmeasured", priority=5000), report)
    order, names = ranked(world, Resource.MEMORY)
    assert names == ["unmeasured", "no-request", "large", "important", "within"]
    assert {each.pod.name for each in order.spared} == {"critical", "static"}
    assert order.culprits[0].pod.name == "important"


def test_a_pod_that_only_we_have_no_figures_of_gets_no_place():
    known, stale = pod("known"), pod("stale")
    world = World(machine("a"), known, stale, metrics(known, "1Mi"), metrics(stale, "9Gi", ago=900))
    order, names = ranked(world, Resource.MEMORY)
    assert (names, [each.pod.name for each in order.unranked]) == (["known"], ["stale"])
    assert ranked(world, Resource.DISK)[1] == []


def test_process_ids_go_by_priority_and_then_by_count():
    used = [(pod("leak", priority=10), 9000), (pod("few"), 2), (pod("more"), 30)]
    report = kubelet_report("a", [(each, {"process_stats": {"process_count": count}}) for each, count in used])
    assert ranked(World(machine("a"), [each for each, _ in used], report), Resource.PIDS)[1] == ["more", "few", "leak"]


def test_disk_counts_only_what_lies_on_the_filesystem_that_is_short():
    def stats(layer, rest):
        return {"containers": [{"rootfs": {"usedBytes": layer}}], "ephemeral-storage": {"usedBytes": layer + rest}}

    def world(node_free, image_free):
        used = [(pod("logs"), stats(MI, 2 * GI)), (pod("layer"), stats(5 * GI, MI))]
        config = {"evictionHard": {"nodefs.available": "10%", "imagefs.available": "15%"}}
        runtime = {"imageFs": {"capacityBytes": 200 * GI, "availableBytes": image_free * GI}}
        fs = {"capacityBytes": 100 * GI, "availableBytes": node_free * GI}
        report = kubelet_report("a", used, config=config, fs=fs, runtime=runtime)
        return World(machine("a"), [each for each, _ in used], report)

    assert ranked(world(50, 20), Resource.DISK)[1] == ["layer", "logs"]
    short = world(5, 100)
    order, names = ranked(short, Resource.DISK)
    signals = headrooms(short.store, short.store.nodes["a"], short.now)
    assert names == ["logs", "layer"]
    assert {each.signal: each.margin for each in signals} == {"nodefs.available": -5 * GI, "imagefs.available": 70 * GI}
    assert "only 2Gi of the 95Gi in use" in outside_pods_text(order, signals)


def unexplained(*others, together=None, pods=COMPLETE):
    """What is said of a node with 10 GiB in use, whose one measured pod takes 1 GiB."""
    small = pod("small")
    of_pods = [{"name": "pods", "memory": {"workingSetBytes": together, "availableBytes": GI}}] if together else []
    node = {"memory": {"workingSetBytes": 10 * GI, "availableBytes": GI}, "systemContainers": of_pods}
    report = kubelet_report("a", [(small, {"memory": {"workingSetBytes": GI}})], **node)
    world = World(machine("a"), small, *others, report)
    world.store.apply(Health(PODS, pods, world.now))
    signals = headrooms(world.store, world.store.nodes["a"], world.now)
    return outside_pods_text(ranked(world, Resource.MEMORY)[0], signals)


def test_the_system_is_blamed_only_for_what_no_pod_can_be_using():
    assert "only 1Gi of the 10Gi in use; the rest is the system's" in unexplained()
    assert "only 1Gi of the 10Gi" in unexplained(pod("starting", phase="Pending"))
    assert "only 2Gi of the 10Gi" in unexplained(pod("unmeasured"), together=2 * GI)
    assert unexplained(pod("unmeasured")) == ""
    assert unexplained(pod("critical", priority=2_000_000_000)) == ""
    assert unexplained(pods=Coverage(State.PARTIAL, namespaces=frozenset({"default"}))) == ""
    assert unexplained(together=9 * GI) == "All pods together use 9Gi, of which their own figures explain only 1Gi."


def test_one_container_without_a_limit_leaves_its_pod_unlimited():
    mixed = o.pod("mixed", "a", spec={"containers": [o.container("a", limits={"memory": "1Gi"}), o.container("b")]})
    world = World(machine("a"), mixed, pod("big", "1Gi", limits={"memory": "24Gi"}))
    promises = memory_promises(world.store, world.store.nodes["a"])
    assert ([each.name for each in promises.unlimited], promises.limits) == (["mixed"], 24 * GI)
    assert promises.overcommitted
