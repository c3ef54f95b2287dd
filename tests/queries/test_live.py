"""The live loop on its own, as a server without a screen would run it."""

import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

from inspector.model.kinds import EVENTS
from inspector.queries.live import LiveLoop
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.lab import wait_for


def test_it_loads_audits_and_only_then_asks_for_what_is_shown():
    with closing(open_session(Options(demo=True), follow=True)) as session:
        loop = LiveLoop(session)
        loop.start()
        loop.want_shown([(EVENTS, None)])
        assert EVENTS not in session.wanted and session.is_loading([EVENTS])

        def is_audited():
            while loop.step():
                pass
            return loop.audited

        wait_for(is_audited)
        assert EVENTS in session.wanted and session.auditor.on_node("worker-7")
        assert loop.take_news() and not loop.take_news()


def test_rows_that_never_settle_do_not_hold_up_the_audit(monkeypatch):
    monkeypatch.setattr("inspector.queries.live._ROWS_SECONDS", 0)
    with closing(open_session(Options(demo=True), follow=True)) as session:
        loop = LiveLoop(session, SimpleNamespace(nodes_are_listed=False, refresh=lambda seconds: True))
        loop.start()
        wait_for(lambda: all(loop.step() for _ in range(20)) and loop.audited)
        assert session.auditor.on_node("worker-7")


def test_a_backlog_gets_longer_slices(monkeypatch):
    with closing(open_session(Options(demo=True), follow=True)) as session:
        loop, deadlines = LiveLoop(session), []
        loop.loaded = True
        monkeypatch.setattr(session, "pump", lambda deadline: bool(deadlines.append(deadline)))
        for waited in (0, 1):
            monkeypatch.setattr(type(session), "behind", waited)
            with monkeypatch.context() as patch:
                patch.setattr(time, "monotonic", lambda: 0.0)
                loop.step()
        assert deadlines[0] < deadlines[1]


def test_it_needs_no_textual():
    check = "import sys, inspector.queries.live; sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
