"""One object with extreme values costs at most its own row, in every view and in the audit."""

import json
import re

import pytest

from inspector.queries.auditing import audit_once
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.tables import get_table
from inspector.reports.tables import as_data, as_text
from inspector.views.catalog import GET_VIEWS, view_named
from tests.lab import objects

TIME, QUANTITY = re.compile(r"\d{4}-\d\d-\d\dT.*"), re.compile(r"\d+(m|Gi)?")
EXTREMES = {
    "the last time": (TIME, "9999-12-31T23:59:59-05:00"),
    "the first time": (TIME, "0001-01-01T00:00:00+05:00"),
    "no time": (TIME, "yesterday"),
    "a huge quantity": (QUANTITY, "1e400"),
    "a negative quantity": (QUANTITY, "-1e400"),
    "a list for a quantity": (QUANTITY, [1]),
    "the largest integer": (int, 2**63 - 1),
    "a huge integer": (int, 10**400),
    "infinity": (int, float("inf")),
}


def replaced(value, what, by):
    if isinstance(value, dict):
        return {key: replaced(each, what, by) for key, each in value.items()}
    if isinstance(value, list):
        return [replaced(each, what, by) for each in value]
    matches = type(value) is int if what is int else isinstance(value, str) and what.fullmatch(value)
    return by if matches else value


@pytest.mark.parametrize("extreme", EXTREMES)
def test_the_other_rows_stay(tmp_path, extreme):
    sound = [*map(objects.node, "ab"), *map(objects.lease, "ab"), objects.pod("db", "a"), objects.pod("dns", "b")]
    pod = objects.pod("extreme", "c", cpu="1", spec={"terminationGracePeriodSeconds": 30})
    extremes = replaced([objects.node("c"), objects.lease("c"), pod, objects.event(pod, "BackOff")], *EXTREMES[extreme])
    (tmp_path / "dump").write_text(json.dumps([*sound, *extremes]))
    session = open_session(Options(paths=(str(tmp_path / "dump"),)), follow=False)
    try:
        tables = {}
        for name in GET_VIEWS:
            table = get_table(session, view_named(name), session.selection("a" if name == "access" else None))
            as_text(table, table.view.columns)
            tables[name] = json.loads(as_data(table, "json"))["items"]
        audit_once(session)
    finally:
        session.close()
    assert [(row["name"], row["status"], row["pods"]) for row in tables["nodes"][:2]] == [
        ("a", "Ready", 1),
        ("b", "Ready", 1),
    ]
    assert {row["name"] for row in tables["pods"]} >= {"db", "dns"}
    assert (session.auditor.failures, list(session.auditor.on_node("b"))) == ({}, [])
