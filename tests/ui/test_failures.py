"""A fault in our own code costs only the row, page or command that has it, and is never hidden."""

from dataclasses import replace

import pytest
from textual.app import App

from inspector.audit.rule import all_rules
from inspector.ui import tabs
from inspector.views import nodes
from tests.ui.driver import running
from tests.ui.small_cluster import cluster, session_of


def fail(*_):
    raise RuntimeError("a-secret")


def failing_for(name, function, at=0):
    """The function, but it fails for one node. `at` is the place of the row or name among its arguments."""
    return lambda *given: fail() if getattr(given[at], "name", given[at]) == name else function(*given)


@pytest.fixture
def session(tmp_path):
    return session_of(tmp_path, cluster(["one", "two", "three"]))


async def test_a_rule_that_crashes_shows_in_the_header_and_on_the_data_page(session, monkeypatch):
    broken = {"node-unreachable": replace(all_rules()["node-unreachable"], check=fail, defers_to=())}
    monkeypatch.setattr("inspector.audit.auditor.all_rules", lambda: broken)
    async with running(session, (80, 24), bugs_expected=True) as user:
        assert "Findings may be missing: 1 rule failed" in user.lines[1]
        await user.press("!")
        assert "node-unreachable" in user.text and "RuntimeError" in user.text and "a-secret" not in user.text


@pytest.mark.parametrize(("method", "at"), [("rows", 1), ("words", 0), ("order", 0)])
async def test_a_row_that_fails_is_named_and_the_others_stay(session, monkeypatch, method, at):
    monkeypatch.setattr(nodes.VIEW, method, failing_for("two", getattr(nodes.VIEW, method), at))
    async with running(session, bugs_expected=True) as user:
        assert "Rows of two are missing because of a bug (RuntimeError)" in user.text
        assert [entry.node for entry in user.app.workspace.upper.table.entries] == ["one", "three"]


async def test_a_cell_that_fails_costs_only_itself_also_when_sorted_by(session, monkeypatch):
    name, status, *rest = nodes.VIEW.columns
    broken = replace(status, cell=failing_for("two", status.cell), sort=failing_for("two", status.sort))
    monkeypatch.setattr(nodes.VIEW, "columns", (name, broken, *rest))
    async with running(session, bugs_expected=True) as user:
        await user.press("ss", "G")
        assert user.cursor.startswith("▸two") and "✗ bug" in user.cursor and user.text.count("✗ bug") == 1


async def test_a_page_or_a_command_that_fails_costs_only_itself(session, monkeypatch):
    overview = tabs.NODE_TABS["overview"]
    monkeypatch.setitem(tabs.NODE_TABS, "overview", replace(overview, page=failing_for("one", overview.page, 1)))
    monkeypatch.setattr("inspector.ui.handlers.fleet.groups", fail)
    monkeypatch.setattr("inspector.ui.handlers.copying._texts", fail)
    async with running(session, bugs_expected=True) as user:
        assert "failed (RuntimeError)" in user.text and user.cursor.startswith("▸one")
        await user.press("j")
        assert "RuntimeError" not in user.text
        for key in "bY":
            await user.press(key)
            assert "failed (RuntimeError)" in user.text and "a-secret" not in user.text
            await user.press("escape")


def test_textual_still_has_the_private_method_that_we_override():
    assert callable(App._handle_exception)
