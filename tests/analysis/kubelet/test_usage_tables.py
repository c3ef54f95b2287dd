import time
from datetime import UTC, datetime

from inspector.analysis.kubelet.usage import pod_usage, volume_faults
from inspector.analysis.volumes.facts import volume_facts
from inspector.model.changes import Put
from inspector.model.kinds import CORE_KINDS, NODE_METRICS, POD_METRICS
from inspector.model.meta import Meta
from inspector.model.usage import ContainerMetrics, NodeMetrics, PodMetrics
from inspector.store.usage_history import SAMPLES
from inspector.views.nodes import VIEW
from inspector.views.rows.live_table import LiveTable
from inspector.views.usage import node_usage_lines, pod_usage_line
from tests.analysis.kubelet.harness import loaded, text_of
from tests.audit.harness import World, machine, running
from tests.lab import objects


def demo():
    return loaded(wants=[(kind, None) for kind in (*CORE_KINDS, NODE_METRICS)], demo=True)


def measure(session, node, cores, ahead):
    at = session.now() + ahead
    metrics = NodeMetrics(Meta(node), datetime.fromtimestamp(at, UTC), {"cpu": str(cores), "memory": "1Gi"})
    session.store.apply(Put(NODE_METRICS, [metrics], at, listed=True))


def test_new_metrics_change_the_order_but_make_no_row():
    with demo() as session:
        scene = session.scene()
        table = LiveTable(VIEW, scene, session.selection())
        table.sort_by(scene, next(each for each in VIEW.columns if each.title == "CPU USE"), True)
        table.refresh(scene, time.monotonic() + 600)
        rows = {entry.node: entry.row for entry in table.entries}
        assert table.entries[0].node != "worker-24"
        measure(session, "worker-24", 99, 1)
        table.refresh(scene, time.monotonic() + 600)
        assert table.entries[0].node == "worker-24"
        assert all(entry.row is rows[entry.node] for entry in table.entries)


def test_the_history_is_bounded():
    with demo() as session:
        for step in range(100):
            measure(session, "worker-24", 99 * (step % 2), step + 1)
        assert f" {'▁█' * (SAMPLES // 2)} " in text_of(node_usage_lines(session.scene(), "worker-24"))


def test_a_pod_has_a_history_once_it_was_looked_at():
    with demo() as session:
        pod = session.store.pods["monitoring/prometheus-0"]
        for step, memory in enumerate(("1Gi", "12Gi")):
            time_ = datetime.fromtimestamp(session.now() + step, UTC)
            containers = (ContainerMetrics({"cpu": "100m", "memory": memory}),) * 2
            session.store.apply(Put(POD_METRICS, [PodMetrics(pod.metadata, time_, containers)], session.now()))
            line = text_of(pod_usage_line(session.scene(), pod))
        assert line.startswith("cpu 200m")
        assert line.endswith("memory 24Gi of 24Gi ▂█")


def test_a_pod_does_not_inherit_the_figures_of_the_one_that_it_replaced():
    world = World(machine("a"), running("db-0", "a", age=5))
    pod = world.store.pods["default/db-0"]
    for ago, known in ((20, False), (1, True)):
        measured = datetime.fromtimestamp(world.now - ago, UTC)
        metrics = PodMetrics(pod.metadata, measured, (ContainerMetrics({"cpu": "1", "memory": "1Gi"}),))
        world.store.apply(Put(POD_METRICS, [metrics], world.now))
        assert (pod_usage(world.store, pod, world.now) is not None) is known


def test_from_1_37_a_volumes_health_is_in_the_status_of_its_claim_and_pods():
    pod, (pv, claim) = running("db", "a", "data"), objects.bound_volume("data")
    world = World(machine("a", holds=["data"]), pv, claim, pod)

    def faults():
        (facts,) = volume_facts(world.store, "a").values()
        return volume_faults(world.store, facts, None)

    assert faults() is None
    degraded = {"healthConditions": [{"status": "Degraded", "reason": "HighLatency"}]}
    world.put(objects.merge(claim, {"status": {"healthStatus": degraded}}))
    lost = {"name": pod["spec"]["volumes"][0]["name"], "healthConditions": [{"status": "Inaccessible", "reason": "IO"}]}
    world.put(objects.merge(pod, {"status": {"volumeHealth": [lost]}}))
    assert faults() == ["Degraded (HighLatency)", "Inaccessible (IO)"]
