"""The bell and the desktop notice."""

import os

import pytest
from msgspec.structs import replace

from inspector.config.file import find_config
from inspector.model.changes import Put
from inspector.model.kinds import NODES
from inspector.ui.alerts import notify_desktop
from tests.ui.driver import running, still_demo


@pytest.mark.parametrize(("setting", "rings"), [("", 0), ('alert = ["bell"]', 1)])
async def test_only_a_new_critical_finding_rings_and_only_if_asked(monkeypatch, setting, rings):
    config = find_config(None).path
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(setting)
    session, rung = still_demo(), []
    monkeypatch.setattr("textual.app.App.bell", lambda app: rung.append(app))
    async with running(session) as user:
        await user.press("j")
        assert not rung
        nodes = session.store.nodes
        session._emit(Put(NODES, [replace(nodes["worker-1"], status=nodes["worker-7"].status)], session.now()))
        await user.wait_for(lambda: session.auditor.on_node("worker-1"))
        await user.settle()
        assert len(rung) == rings == sum("new critical finding" in each for each in user.app.said)


def test_a_desktop_notice_passes_the_text_as_an_argument(tmp_path, monkeypatch):
    program = tmp_path / "notify-send"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/given\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert notify_desktop("title", "--wait $(id) <b>")
    assert (tmp_path / "given").read_text().splitlines() == ["--", "title", "--wait $(id) &lt;b>"]
    os.remove(program)
    assert not notify_desktop("title", "text")
