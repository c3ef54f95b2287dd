"""Rehearsals, workloads and budgets in the app."""

from tests.ui.driver import running, still_demo


async def test_a_nodes_loss_its_drain_and_each_zone():
    async with running(still_demo(), (140, 50)) as app:
        await app.press("/", "worker-12", "enter", "w")
        await app.wait_for(lambda: "If worker-12 is lost" in app.text)
        assert "previews/db goes down." in app.text
        await app.press("d")
        await app.wait_for(lambda: "If worker-12 is drained" in app.text)
        assert "previews/db is down for a while." in app.text
        await app.press("escape", ":", "what-if each zone", "enter")
        await app.wait_for(lambda: "3 of 3 zones are single points of failure." in app.text)


async def test_workloads_and_budgets_have_tabs():
    async with running(still_demo(), (140, 50)) as app:
        await app.press("W")
        await app.wait_for(lambda: "majority-on-node" in app.text)
        await app.press("B")
        await app.wait_for(lambda: "too-strict" in app.cursor)


async def test_a_zone_is_lost_and_a_pool_drained_or_rolled_from_its_row():
    async with running(still_demo(), (120, 35)) as app:
        await app.press("b", "down", "w")
        await app.wait_for("If 13 nodes are lost")
        await app.press("escape")
        assert app.cursor.startswith("eu-west-1b")
        await app.press("escape", "O", "down", "w", "d")
        await app.wait_for("If 4 nodes are drained")
        await app.press("escape", "R")
        await app.wait_for("4 nodes in 4 batches")
