"""An anonymized recording of what the real controllers do."""

import subprocess

from inspector.queries.anonymize.key import Key, key_path
from inspector.queries.anonymize.reveal import reveal
from tests.lab import wait_for
from tests.lab.command import COMMAND
from tests.queries.anonymize.answers import answer


def test_a_volume_that_is_attached_during_a_recording_is_traced_as_on_the_cluster(lab, scope, tmp_path):
    path = tmp_path / "shared.jsonl"
    command = [COMMAND, "record", path, "--anonymize", "--kubeconfig", lab.kubeconfig]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        try:
            wait_for(path.exists, "the first snapshot")
            holder, rival, volume = scope.node("initech"), scope.node("hooli"), scope.volume("ledger")
            scope.pod("payroll", holder, claims=[volume], phase=None)
            wait_for(lambda: lab.get("pods", "payroll", scope.namespace)["status"]["phase"] == "Running")
            scope.pod("audits", rival, claims=[volume], phase=None)
            wait_for(lambda: "already used by pod(s) payroll" in reveal(path.read_text(), Key.read(key_path(None)))[0])
        finally:
            recorder.terminate()
    (real,) = (each for each in lab.list("volumeattachments") if each["spec"]["nodeName"] == holder)
    for original in ("initech", "hooli", "ledger", "payroll", scope.namespace, real["metadata"]["name"]):
        assert original not in path.read_text()
    rows = answer(path, ["get", "volumes"], Key.read(key_path(None)))["items"]
    ours = {row["node"]: row for row in rows if row["pv"] == volume}
    assert ours[holder]["attached"]
    assert real["metadata"]["name"] in str(ours[holder])
    assert ours[rival]["heldBy"] == [holder]
