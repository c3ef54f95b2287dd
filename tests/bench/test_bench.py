"""The benchmark reads screens rightly, judges rightly, and loads the cluster that it says it loads."""

import random
import sys

import pytest

from tests.bench import cluster, fleet, report, traffic
from tests.bench.session import TextScreen
from tests.lab import objects, wait_for
from tests.lab.terminal import Terminal

APP = """
from textual.app import App
from textual.widgets import DataTable, Header

class Rows(App):
    def compose(self):
        yield Header(icon="o")
        yield DataTable()
    def on_mount(self):
        self.query_one(DataTable).add_columns("NAME", "PODS")
        self.query_one(DataTable).add_rows((f"▸node-{n:05}", f"██░ {n}/110") for n in range(99))

Rows().run()
"""


def test_the_quick_screen_equals_pyte_under_any_chunking():
    with Terminal([sys.executable, "-c", APP], size=(80, 24)) as terminal:
        terminal.wait_for("node-00001")
        terminal.press(*["pagedown"] * 5)
        terminal.wait_for("node-00098")
    for seed in range(20):
        chance, screen, output = random.Random(seed), TextScreen((80, 24)), bytes(terminal.output)
        while output:
            size = chance.randint(1, 200)
            screen.feed(output[:size])
            output = output[size:]
        assert [line.rstrip() for line in screen.lines] == terminal.lines


def test_the_report_judges_medians_and_p99_against_their_targets():
    samples = {"get": [5, 7, 90], "download.plain": [4], "download.gzip": [3], "audit": [10], "app.first": [1]}
    samples |= {"keys.all": [10] * 99 + [900], "churn.all": [10] * 98 + [900] * 2}
    rows = {
        cells[0]: cells[1:]
        for line in report.table({1000: samples}, 1000).splitlines()
        if (cells := line[2:-2].split(" | "))
    }
    assert rows["Every count right, `get nodes`"] == [
        "7.00 s",
        "3",
        "download 3.00 s (2.33×), with gzip 3.00 s (2.33×)",
        "≤ 1× download",
        "**no**",
    ]
    assert rows["`audit`"][-1] == "yes"
    assert rows["First node row on screen"][-1] == "?"
    assert rows["Key to paint, p99: all"][-1] == "yes"
    assert rows["Key to paint under pod churn, p99: all"][-1] == "**no**"


@pytest.mark.slow
def test_the_fleet_forms_a_consistent_cluster_that_survives_churn(lab_programs):
    with cluster.running(20) as big:
        began = objects.timestamp(1)
        with traffic.pod_churn(big, 500):
            wait_for(lambda: min(big.generations) > 1)
        nodes, pods = big.lab.list("nodes"), big.lab.list("pods", fieldSelector="spec.nodeName!=")
        for pod in pods[::10]:  # They went straight into etcd, past the server's validation.
            path = big.lab.path("pods", pod["metadata"]["name"], pod["metadata"]["namespace"])
            assert big.lab.request("PUT", path, pod, dryRun="All")["spec"] == pod["spec"]
        assert len({pod["metadata"]["uid"] for pod in pods}) == len(pods) == 20 * fleet.PODS
        assert {pod["status"]["phase"] for pod in pods} == {"Running"}
        assert sum(pod["metadata"]["creationTimestamp"] >= began for pod in pods) >= 20
        assert {each["metadata"]["name"] for each in big.lab.list("volumeattachments")} == {
            objects.attachment_name(volume["name"].partition("^")[2], node["metadata"]["name"])
            for node in nodes
            for volume in node["status"]["volumesAttached"]
        }
        claims = {claim["metadata"]["uid"] for claim in big.lab.list("pvc")}
        assert {volume["spec"]["claimRef"]["uid"] for volume in big.lab.list("pv")} == claims
        assert all(
            lease["spec"]["renewTime"] > objects.timestamp(600) for lease in big.lab.list("leases", "kube-node-lease")
        )
