"""The incident report: its verdict, its span, and what may and may not be in it."""

import asyncio
import json
import os
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from inspector.audit.retrospect import Status
from inspector.files.recording.moment import parse_bound
from inspector.model.errors import InputError
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.queries.reporting import ReportRequest, incident_report
from inspector.reports.incident.record import Limits, Look, MomentSource, map_text
from inspector.reports.incident.render import HTML, MARKDOWN, render
from tests.files import canaries
from tests.files.recording.recordings import START, write_failover, write_outage
from tests.lab import objects
from tests.ui.driver import running, still_demo

HOSTILE = (
    "\"'><script>alert(1)</script><img src=//evil.example/x onerror=alert(1)></style></title><!-- {{7*7}} &lt; "
    "[link](https://evil.example) ![i](//evil.example) | `a` **b** _c_ ~~d~~ www.evil.example \\"
)


def report_of(path=None, limits=HTML.limits, **request):
    session = open_session(Options(paths=(str(path),)) if path else Options(demo=True), follow=False)
    try:
        return incident_report(session, ReportRequest(**request), limits)
    finally:
        session.close()


def dump(path, *wholes):
    path.write_text(json.dumps(objects.as_list(*wholes)))
    return path


class Page(HTMLParser):
    """A page's elements and attribute names, and its text."""

    def __init__(self, html):
        super().__init__()
        self.shape, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.shape.append((tag, *(name for name, _ in attributes)))

    def handle_data(self, data):
        self.text += data


def page_of(report, form):
    text = render(report, form)
    return Page(text if form is HTML else MarkdownIt("gfm-like").render(text))


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    return write_outage(tmp_path_factory.mktemp("outage") / "outage.jsonl")


@pytest.fixture(scope="module")
def demo():
    return report_of()


def test_a_fault_that_came_and_went(outage):
    report = report_of(outage)
    opening = report.opening
    assert (opening.status, opening.headline) == (Status.OVER, "b was down for 2m")
    assert [(row.name, row.at_worst, row.at_end) for row in opening.workloads] == [
        ("statefulset/default/web", "none ready for 2m", "1 of 1 ready")
    ]
    assert opening.over.startswith("Yes, since 09:33:00Z.")
    [card] = [each for each in report.findings if each.rule == "node-unreachable"]
    assert (card.stands, card.course) == (False, "Began at 09:31:00Z; cleared at 09:33:00Z, after 2m.")
    [lane] = report.lanes.nodes
    assert [(bar.label, bar.end - START) for bar in lane.states][:2] == [("Ready", 60), ("unreachable", 180)]


def test_the_span_and_the_nodes_narrow_it(outage):
    during = report_of(outage, until="09:32")
    assert (during.opening.status, during.opening.headline) == (Status.ONGOING, "b has been down for 60s")
    assert report_of(outage, since="30s").opening.status is Status.QUIET
    other = report_of(outage, nodes=["a"])
    assert (other.opening.status, [name for name, _ in other.zones[0].nodes]) == (Status.QUIET, ["a"])
    with pytest.raises(InputError, match="there is no node 'c'"):
        report_of(outage, nodes=["c"])
    with pytest.raises(InputError, match="after the report's end"):
        report_of(outage, since="09:33", until="09:31")


def test_it_is_not_called_over_without_data(tmp_path):
    report = report_of(write_outage(tmp_path / "blind", blind=True))
    assert report.opening.status is Status.UNKNOWN
    assert "At 09:32:00Z, b was still down" in report.opening.over
    assert any(each.startswith("There is no data from 09:32:00Z on") for each in report.unknowns)
    assert report.lanes.nodes[0].states[-1].look is Look.UNKNOWN
    assert report_of(dump(tmp_path / "nodes", objects.node("a"))).opening.status is Status.UNKNOWN


def test_a_node_that_is_joining_is_no_outage(tmp_path):
    joining = objects.node("new", ready=False, age=20)
    joining["status"]["conditions"] = objects.node_conditions(False, ago=20)
    opening = report_of(dump(tmp_path / "dump", objects.node("a"), joining, objects.pod("web", "a"))).opening
    assert (opening.status, opening.story) == (Status.QUIET, ())
    assert "without having gone down in this time: new." in opening.aside


def test_a_gap_is_told(tmp_path):
    report = report_of(write_failover(tmp_path / "failover"))
    assert len([each for each in report.moments if each.origin is MomentSource.GAP]) == 2
    assert any(each.startswith("There is no data for 60s, from 09:30:40Z") for each in report.unknowns)


@pytest.mark.parametrize(
    ("text", "start", "offset"),
    [("30m", None, -1800), ("-30m", None, -1800), ("09:00", None, -1800), ("23:30", None, -36000),
     ("09:40", START - 600, 600), ("09:00", START - 600, -1800), ("09:40", START - 86400, -85800),
     ("+1m", START - 600, -540)],
)  # fmt: skip
def test_the_ends_of_a_span(text, start, offset):
    assert parse_bound(text, start, START) == START + offset


@pytest.mark.parametrize("form", [HTML, MARKDOWN], ids=["html", "markdown"])
@pytest.mark.parametrize("hostile", [HOSTILE, "- 1. x", "1. x", "===", "    x", "# x", "> x"])
def test_text_stays_text_in_every_field(demo, form, hostile):
    tame, wild = (page_of(map_text(demo, lambda _, text=text: text), form) for text in ("$", hostile))
    without_code = [[each for each in page.shape if each != ("code",)] for page in (tame, wild)]
    assert without_code[0] == without_code[1]
    assert wild.text.count(hostile.strip()) > 50


def test_the_page_loads_nothing(demo):
    html = render(demo, HTML)
    assert not re.search(r"<script|<link|<img|\bsrc=|url\(|@import|href=\"[^#]", html)
    assert "default-src 'none'" in html


def test_a_large_incident_is_folded_and_says_what_is_left_out(tmp_path):
    nodes = [objects.node(f"n-{index}", ready="Unknown" if index < 60 else True) for index in range(100)]
    pods = [objects.pod(f"p-{index}", f"n-{index}") for index in range(100)]
    events = [objects.event(pods[index % 100], f"Reason{index % 200}", str(index), ago=index) for index in range(1000)]
    report = report_of(dump(tmp_path / "large", *nodes, *pods, *events), Limits(40, 6, 5, 600))
    assert report.opening.headline == "60 nodes went down"
    assert (len(report.moments), len(report.opening.workloads), report.opening.more_workloads) == (40, 5, 55)
    shown = sum(1 + each.others for each in report.moments if each.origin is MomentSource.EVENT)
    assert f" {1000 - shown} events" in report.moments_left_out
    assert any(each.origin is MomentSource.FINDING and each.others == 59 for each in report.moments)
    assert [lane.place for lane in report.lanes.nodes] == ["and 59 nodes like it"]
    assert [card.rule for card in report.findings if "It stands for" in card.alike] == ["nodes-failing-together"]


def test_a_live_report_is_redacted_and_has_our_actions(api_lab, api_scope, cli, tmp_path):
    name, admin = api_scope.name("planted"), ("--kubeconfig", api_lab.kubeconfig)
    api_scope.create(canaries.planted_for_the_lab(name, api_scope.namespace))
    failure = f"mount failed: password={canaries.CANARY} \u202e"
    api_scope.create(objects.event(objects.node(name), "Broken", failure, metadata={"namespace": "default"}))
    assert cli("annotate", name, f"example.com/key={canaries.CANARY}", "--yes", *admin).returncode == 0
    path = tmp_path / "report.html"
    assert cli("report", path, "--node", name, *admin).returncode == 0
    text = Page(path.read_text()).text
    assert canaries.CANARY not in path.read_text() and "\u202e" not in text
    assert "example.com/key: (absent) → <redacted>" in text and "Broken: mount failed" in text
    assert path.stat().st_mode & 0o777 == 0o600
    assert "--overwrite" in cli("report", path, "--demo").stderr
    assert ".html or .md" in cli("report", tmp_path / "report.pdf", "--demo").stderr


@pytest.mark.parametrize("source", ["demo", "recording"])
def test_the_key_in_the_app(source, outage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def scenario():
        recording = Options(paths=(str(outage),), at="+200s")
        async with running(still_demo() if source == "demo" else open_session(recording, follow=True)) as ui:
            await ui.press("r")
            await ui.wait_for(lambda: ui.app.said)
            assert ui.app.said[-1].startswith("Wrote "), ui.app.said

    asyncio.run(scenario())
    [name] = [each for each in os.listdir(tmp_path) if each.startswith("report-")]
    assert ("worker-7 has been down" if source == "demo" else "b was down for 2m") in (tmp_path / name).read_text()
