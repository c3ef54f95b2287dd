"""Recording the real cluster."""

import json
import signal
import stat
import subprocess
import zlib
from datetime import UTC, datetime

import pytest

from inspector.kube.options import ConnectionOptions
from inspector.model import kinds
from inspector.model.coverage import State
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.files import canaries
from tests.files.recording.recordings import loaded, pump_until, records
from tests.lab import objects, wait_for
from tests.lab.command import COMMAND


@pytest.fixture
def record():
    processes = []

    def start(path, kubeconfig):
        command = [COMMAND, "record", path, "--kubeconfig", kubeconfig]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=_default_signals))
        wait_for(path.exists, "the first snapshot")
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def _default_signals():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored


def entries(path):
    data = path.read_bytes()
    data = zlib.decompressobj(31).decompress(data) if path.suffix == ".gz" else data
    return [json.loads(line) for line in data.split(b"\n")[1:-1]]


@pytest.mark.slow
def test_a_failover_replays_through_the_same_states(lab, scope, record, cli, tmp_path):
    a, b, volume, path = scope.node("a"), scope.node("b"), scope.volume("data"), tmp_path / "failover.gz"
    scope.pod("db", a, claims=[volume], phase=None)
    live = open_session(Options(ConnectionOptions(str(lab.kubeconfig))), follow=True)
    live.want_all((kind, None) for kind in kinds.CORE_KINDS)

    def rows(session):
        fields = ("state", "desired", "attached", "inUse", "heldBy", "wantedBy", "error")
        ours = (row for row in records(session, "volumes") if row["pv"] == volume)
        return {row["node"]: {field: row[field] for field in fields} for row in ours}

    def reach(expected):
        """A state that lasts, and a moment within it that the recording has passed as well."""
        pump_until(live, lambda: {node: (row["state"], row["inUse"]) for node, row in rows(live).items()} == expected)
        mark = f"mark-{len(stages)}"
        for kind, name in (
            ("nodes", a),
            ("nodes", b),
            ("pods", "db"),
            *(("volumeattachments", each) for each in attachments()),
        ):
            lab.patch(kind, name, {"metadata": {"labels": {mark: "set"}}}, scope.namespace if kind == "pods" else None)
            wait_for(lambda name=name: marks(mark).get(name))
        stages.append((max(marks(mark).values()), rows(live)))

    def attachments():
        return [
            each["metadata"]["name"] for each in lab.list("volumeattachments") if each["spec"]["nodeName"] in (a, b)
        ]

    def marks(mark):
        puts = ((entry["at"], each["metadata"]) for entry in entries(path) for each in entry.get("objects", ()))
        return {meta["name"]: at for at, meta in reversed(list(puts)) if mark in meta.get("labels", ())}

    stages = []
    try:
        process = record(path, lab.kubeconfig)
        reach({a: ("attached", True)})
        lab.standins.kubelet(a, True, hold_unmount=True)
        lab.delete("pods", "db", scope.namespace, grace=0)
        scope.pod("db", b, claims=[volume], phase=None)
        reach({a: ("awaiting-unmount", True), b: ("blocked", True)})
        lab.standins.kubelet(a, True)
        reach({b: ("attached", True)})
    finally:
        live.close()
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), entries(path)[-1]["type"]) == (0, "end")
    for moment, expected in stages:
        assert rows(loaded(path, datetime.fromtimestamp(moment + 1e-5, UTC).isoformat())) == expected
    replayed = loaded(path)
    for session in (live, replayed):
        ours = [row for row in records(session, "timeline") if row["object"] == f"pvc/{scope.namespace}/{volume}"]
        assert f"moved from {a}, attached" in [row["message"] for row in ours]
        assert any(row["change"] == "volume-stuck" for row in ours)
    since = cli(
        "diff", path, "--at", datetime.fromtimestamp(stages[0][0], UTC).isoformat(), "--kubeconfig", lab.kubeconfig
    )
    assert (since.returncode, f"moved from {a}, attached" in since.stdout) == (1, True)


@pytest.mark.parametrize(("name", "ending"), [("plain", signal.SIGTERM), ("packed.gz", signal.SIGKILL)])
def test_canaries_gaps_and_endings(api_lab, api_scope, make_proxy, record, tmp_path, name, ending):
    def plant(suffix):
        made = api_scope.create(canaries.planted_for_the_lab(api_scope.name(suffix), api_scope.namespace))
        return {(each["kind"], each["metadata"]["name"]) for each in made}

    def recorded():
        return {
            (each["kind"], each["metadata"]["name"]) for entry in entries(path) for each in entry.get("objects", ())
        }

    def gap():
        healths = (entry for entry in entries(path) if entry["type"] == "health" and entry["resource"] == "nodes")
        return next((entry["at"] for entry in healths if entry["health"]["coverage"] == "stale"), None)

    path, proxy, expected = tmp_path / name, make_proxy(api_lab), plant("listed")
    process = record(path, proxy.kubeconfig)
    expected |= plant("watched")
    wait_for(lambda: expected <= recorded())
    proxy.refuse()
    wait_for(gap)
    process.send_signal(ending)
    assert process.wait(60) == (0 if ending == signal.SIGTERM else -signal.SIGKILL)
    text = json.dumps(entries(path))
    assert canaries.CANARY not in text and "managedFields" not in text and "<redacted>" in text
    assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()] == [0o600]
    session = loaded(path)
    assert session.store.coverage(kinds.NODES).state is State.STALE
    assert api_scope.name("watched") in session.store.nodes
    assert any("last whole entry" in each for each in session.notices) == (ending == signal.SIGKILL)


def test_an_earlier_file_survives_every_failure(api_lab, make_proxy, cli, tmp_path):
    path, proxy = tmp_path / "earlier", make_proxy(api_lab)
    path.write_text("evidence")
    assert "--overwrite" in cli("record", path, "--kubeconfig", api_lab.kubeconfig).stderr
    nobody = api_lab.user(objects.rule("get", "secrets"))
    proxy.refuse()
    for kubeconfig in (nobody.kubeconfig, proxy.kubeconfig):
        assert cli("record", path, "--overwrite", "--kubeconfig", kubeconfig).returncode == 3
    assert [each.read_text() for each in tmp_path.iterdir()] == ["evidence"]
    assert cli("record", path, "--overwrite", "--for", "0s", "--demo").returncode == 0
    assert "worker-7" in loaded(path).store.nodes
