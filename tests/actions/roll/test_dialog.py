"""A roll in the app."""

from inspector.actions.run import Stage
from inspector.kube.options import ConnectionOptions
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.ui.driver import running


async def test_progress_pause_background_cancel_and_going_on(pool):
    first, second = pool.add_nodes(2)
    options = Options(ConnectionOptions(str(pool.lab.kubeconfig)), selector=pool.scope.selector)
    async with running(open_session(options, follow=True, writes=True), (120, 40)) as user:
        await user.press("ctrl+a", "R")
        await user.wait_for("Roll 2 nodes? Press y")
        await user.press("c", pool.record, "enter")
        await user.wait_for("Run for each node: echo")
        await user.press("y")
        await user.wait_for("waiting for it to reboot")
        assert "0 of 2 done. " in user.text and f"waiting for it to reboot ({first})" in user.text
        await user.press("p", "b")
        pool.reboot(first)
        await user.press("R")
        await user.wait_for("1 of 2 done. Paused before batch 2")
        assert pool.cordoned() == []
        await user.press("p")
        await user.wait_for(lambda: "waiting for it to reboot" in user.text and f"{second}: running" in user.text)
        await user.press("escape")
        await user.wait_for(lambda: user.app.workspace.focused.stage is Stage.ENDED)
        await user.wait_for("The roll was cancelled with 1 of 2 done")
        pool.reboot(second)
        await user.press("escape", "R")
        await user.wait_for("Going on with an unfinished roll")
        await user.press("y")
        await user.wait_for("rolled (2 of 2)")
    assert (pool.maintained, pool.cordoned()) == ([first, second], [])
