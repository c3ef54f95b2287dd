import time
from datetime import UTC, datetime

from inspector.model.changes import Put
from inspector.model.kinds import CORE_KINDS, NODE_METRICS
from inspector.model.meta import Meta
from inspector.model.usage import NodeMetrics
from inspector.store.usage_history import SAMPLES
from inspector.views.live_table import LiveTable
from inspector.views.nodes import VIEW
from inspector.views.usage import node_usage_lines
from tests.kubelet.harness import loaded, text_of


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
