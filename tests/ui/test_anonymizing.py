"""--anonymize on the app's save and report commands."""

import pytest

from tests.ui.driver import running, still_demo


@pytest.mark.parametrize(("command", "name", "done"), [("snapshot", "s.yaml", "Saved "), ("report", "r.md", "Wrote ")])
@pytest.mark.slow
async def test_the_file_has_no_real_name(tmp_path, monkeypatch, command, name, done):
    monkeypatch.chdir(tmp_path)
    async with running(still_demo()) as app:
        await app.press(f":{command} --anonymise", "enter")
        await app.wait_for("but not --anonymise")
        await app.press(f":{command} {name} --anonymize", "enter")
        await app.wait_for(done)
    assert [each.name for each in tmp_path.iterdir()] == [name]
    text = (tmp_path / name).read_text()
    assert "anonymized" in text
    assert "worker-" not in text
