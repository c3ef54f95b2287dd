"""When changes arrive faster than the app applies them."""

from inspector.model.changes import Notice
from inspector.ui import header
from tests.ui.driver import running, still_demo


async def test_the_header_does_not_say_live_while_changes_wait(monkeypatch):
    session = still_demo()
    async with running(session) as app:
        assert "● live" in app.lines[0]
        with monkeypatch.context() as patch:
            patch.setattr(header, "_BEHIND_SECONDS", 0)
            patch.setattr(session, "pump", lambda _: True)
            session._emit(Notice("news", session.now()))
            await app.wait_for("behind, catching up")
            assert "live" not in app.lines[0]
        await app.wait_for(lambda: "● live" in app.lines[0] and session.behind == 0)
