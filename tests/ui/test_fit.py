"""Pending pods in the app."""

from tests.ui.driver import running, still_demo


async def test_from_the_count_in_the_header_to_every_nodes_reasons():
    async with running(still_demo(), (200, 40)) as app:
        await app.wait_for(lambda: "5 pending" in app.lines[0])
        await app.press("Q")
        await app.wait_for(lambda: "deployment/reviews" in app.cursor)
        await app.press("enter")
        assert "Did you mean general?" in app.text
        assert "needs karpenter.sh/nodepool=genral; the nodes have" in app.text


async def test_a_node_shows_the_pods_that_do_not_fit_on_it():
    async with running(still_demo(), (120, 50)) as app:
        await app.press("/", "gpu-4", "enter")
        await app.wait_for(lambda: "1 Pending pod does not fit on this node." in app.text)
        await app.press("n")
        assert "needs 8 nvidia.com/gpu; 6 are free" in app.text
