"""The dialog, on the demo and on a real cluster."""

import pytest

from inspector.actions.run import Stage
from inspector.kube.options import ConnectionOptions
from inspector.model.kinds import NODES
from inspector.queries.acting import journal_path
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.ui.availability import unavailable
from inspector.views.base import Link
from tests.lab import objects
from tests.ui.driver import running, still_demo

SMALL = (80, 24)


def node_of(user, name):
    return user.app.session.source.cluster.struct(NODES, name)


async def test_only_a_fresh_y_on_a_preview_that_was_shown_confirms(monkeypatch):
    monkeypatch.setattr("inspector.ui.actions.yes_key._REPEAT_SECONDS", 3600)
    async with running(still_demo(node="worker-1"), SMALL) as user:
        await user.press("cy")  # typed ahead, and then held down
        await user.wait_for("Press y to go ahead")
        await user.press("enter", "enter", "c", "space", "y")
        assert user.app.workspace.focused.stage is Stage.ASKING
        await user.press("escape", "c")
        await user.wait_for("Press y to go ahead")
        assert not node_of(user, "worker-1").spec.unschedulable
        await user.press("y")
        await user.wait_for("node/worker-1: unschedulable: false → true")
        assert node_of(user, "worker-1").spec.unschedulable
        await user.press("U")
        await user.wait_for("Undo cordon of worker-1? Press y")
        await user.press("y")
        await user.wait_for(lambda: not user.app.workspace.overlays)
        await user.press("J")
        await user.wait_for("cordon node/worker-1: done, undone")
        assert not node_of(user, "worker-1").spec.unschedulable and not journal_path().exists()


async def test_a_mistake_keeps_the_text_and_a_value_stays_text():
    async with running(still_demo(node="worker-1"), SMALL) as user:
        await user.press("A", "cri", "tab", "enter")
        assert "not a CRI socket" in user.text and user.app.prompt.text.endswith("/cri-socket=unix:///")
        await user.press("ctrl+u", "'note=[bold]a [/x]'", "enter")
        await user.wait_for("annotation note: (absent) → [bold]a [/x]")


async def test_marked_nodes_overwrite_and_a_change_after_the_preview():
    async with running(still_demo(), SMALL) as user:
        cluster, names = user.app.session.source.cluster, ("worker-1", "worker-2")
        for name in names:
            cluster.patch(NODES, name, {"metadata": {"labels": {"k": "old"}}})
            user.app.workspace.node_list.marks.add((name, name))
        await user.press("F")
        assert "on one named node" in user.text
        await user.press("L", "k=new", "enter")
        await user.wait_for("label k is already old")
        await user.press("o")
        await user.wait_for("Label 2 nodes? Press y")
        cluster.patch(NODES, "worker-2", {"metadata": {"labels": {"k": "theirs"}}})
        await user.press("y")
        await user.wait_for("Label worker-2? Press y")
        assert "label k: theirs → new" in user.text
        assert [node_of(user, name).metadata.labels["k"] for name in names] == ["new", "theirs"]


async def test_the_remedy_of_a_dead_node_is_a_fence_that_wants_its_name(monkeypatch):
    monkeypatch.setattr("inspector.analysis.nodes.fencing.STILL_INTERVALS", 0.01)
    async with running(still_demo(node="worker-7"), SMALL) as user:
        await user.press("f")
        await user.wait_for("Type worker-7 to confirm that the machine is powered off")
        taints = node_of(user, "worker-7").spec.taints
        await user.press("enter", "y", "enter")
        assert "That is not its name" in user.text and user.app.workspace.focused.stage is Stage.ASKING
        await user.press("ctrl+u", "worker-7", "enter")
        await user.wait_for(lambda: node_of(user, "worker-7").spec.taints != taints)
        assert node_of(user, "worker-7").spec.taints[0].key == "node.kubernetes.io/out-of-service"


@pytest.mark.slow
async def test_a_drain_goes_on_in_the_background_and_can_be_cancelled():
    async with running(still_demo(node="worker-3"), SMALL) as user:
        await user.press("D")
        await user.wait_for("block the drain without")
        await user.press("i", "e")
        await user.wait_for("Drain worker-3? Press y")
        await user.press("y")
        await user.wait_for("1 pod held by disruption budgets")
        await user.press("b")
        assert not user.app.workspace.overlays
        await user.press("D", "escape")
        await user.wait_for("2 cancelled")
        assert "Left: pod/shop/db-2" in " ".join(user.text.split())


async def test_missing_rights_and_stale_data_make_actions_unavailable(api_lab, api_scope, make_proxy):
    node, viewer = api_scope.node(), api_lab.user(objects.rule("get list watch", "*"))
    pod = f"{api_scope.namespace}/{api_scope.pod('web', node)['metadata']['name']}"
    proxy = make_proxy(api_lab, viewer)
    session = open_session(Options(ConnectionOptions(str(proxy.kubeconfig))), follow=True, writes=True)
    async with running(session, SMALL) as user:
        user.app.go(Link(node, "pods", pod))
        await user.wait_for(lambda: "pods/eviction" in unavailable(user.app, "evict"))
        await user.wait_for(lambda: unavailable(user.app, "cordon"))
        await user.press("c")
        assert "Cannot cordon: no right to patch nodes" in user.text
        proxy.refuse()
        await user.wait_for(lambda: "stale" in unavailable(user.app, "cordon"))
