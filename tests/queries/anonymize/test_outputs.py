"""The three outputs with --anonymize: the same answers, and no original left."""

import json
import re
import shutil
import stat

import pytest
import yaml
from click.testing import CliRunner

from inspector.cli.main import root
from inspector.files.format import SavedCluster
from inspector.files.recording.write import RecordingWriter
from inspector.model import kinds
from inspector.model.changes import Health, Notice, Removed, Replaced
from inspector.model.coverage import Coverage, State
from inspector.model.errors import InputError
from inspector.queries.anonymize.anonymizer import Anonymizer
from inspector.queries.anonymize.key import Key, key_path
from inspector.queries.anonymize.writers import AnonymizingRecorder
from tests.queries.anonymize.answers import answer, in_stand_ins, questions, run

CANARY = "zorblat"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run("snapshot", folder / "plain.yaml", "--demo", "--kubelet")
    run("snapshot", folder / "shared.yaml", "--from", folder / "plain.yaml", "--anonymize", "--key", folder / "key")
    return folder


@pytest.fixture(scope="module")
def documents(demo):
    return list(yaml.load_all((demo / "plain.yaml").read_text(), yaml.CSafeLoader))[1:-1]


@pytest.fixture(scope="module")
def originals(documents):
    """A pattern for what tells the demo from another cluster."""
    found = set()
    for each in documents:
        spec = each.get("spec", {})
        if each["kind"] in ("Node", "PersistentVolume", "VolumeAttachment"):
            found |= {each["metadata"]["name"], spec.get("providerID"), spec.get("csi", {}).get("volumeHandle")}
            found |= {each["metadata"].get("labels", {}).get("topology.kubernetes.io/zone")}
        if each["kind"] == "Pod" and each["metadata"]["namespace"] != "kube-system":
            found |= {each["metadata"]["namespace"] + "/"}
    return re.compile("|".join(map(re.escape, filter(None, found))))


@pytest.mark.parametrize("chosen", ["audit|volumes|pending|drain", pytest.param(".", marks=pytest.mark.slow)])
def test_the_answers_are_the_same_but_for_the_names(demo, chosen):
    key, anonymizer = Key.read(demo / "key"), Anonymizer(str(demo / "key"), "-")
    for question in questions(demo / "plain.yaml"):
        if not re.search(chosen, " ".join(question)):
            continue
        before = answer(demo / "plain.yaml", question)
        after = answer(demo / "shared.yaml", in_stand_ins(question, anonymizer), key)
        if question == ["get", "endpoints"]:  # they are sorted by address
            for each in (before, after):
                each["items"].sort(key=str)
        assert after == before, question


def test_no_name_of_the_demo_is_left(demo, originals):
    assert originals.search((demo / "plain.yaml").read_text())
    assert not originals.findall((demo / "shared.yaml").read_text())
    assert stat.S_IMODE((demo / "key").stat().st_mode) == 0o600


@pytest.mark.parametrize("suffix", ["md", "html"])
def test_a_report_has_no_name_and_reads_as_before_with_the_key(demo, originals, tmp_path, suffix):
    plain, shared = tmp_path / f"plain.{suffix}", tmp_path / f"shared.{suffix}"
    run("report", plain, "--from", demo / "plain.yaml")
    run("report", shared, "--from", demo / "plain.yaml", "--anonymize")
    assert not originals.findall(shared.read_text())
    if suffix == "md":
        assert run("reveal", shared).splitlines()[:-1] == plain.read_text().splitlines()[:-1]


def test_a_report_keeps_our_own_words(demo, tmp_path):
    """Only what the snapshot's key has met is replaced, besides the name of the file."""
    key = shutil.copy(demo / "key", tmp_path / "key")
    run("report", tmp_path / "shared.html", "--from", demo / "plain.yaml", "--anonymize", "--key", key)
    assert Key.read(key).stand_ins.keys() - Key.read(demo / "key").stand_ins.keys() <= {"plain", "yaml"}


def planted(value, mark):
    """The canary in every text, and as a key of every mapping."""
    if isinstance(value, dict):
        return {key: planted(item, mark) for key, item in value.items()} | {CANARY: CANARY}
    if isinstance(value, list):
        return [planted(item, mark) for item in value]
    return mark.format(value) if isinstance(value, str) else value


@pytest.mark.parametrize("mark", [CANARY, "{}-" + CANARY, "{}" + CANARY.title(), "{} in " + CANARY.upper() + "."])
def test_a_canary_in_every_field_reaches_no_recording(documents, tmp_path, mark):
    path = tmp_path / "shared.jsonl"
    anonymizer = Anonymizer(None, str(path))
    cluster = anonymizer.cluster(SavedCluster(CANARY, f"https://{CANARY}:6443", f"v1.30.0-{CANARY}"))
    writer = AnonymizingRecorder(RecordingWriter(str(path), cluster, overwrite=False), anonymizer)
    shapes = {re.sub(r'": ("[^"]*"|\d+)', "", json.dumps(each)): each for each in documents}
    for index, each in enumerate(shapes.values()):
        writer.put(kinds.kind_of(each), [planted(each, mark)], 1.0, listed=True)
        if index == len(shapes) - 10:
            writer.start(1.0)
    named = frozenset([CANARY])
    writer.note(Removed(kinds.PODS, [f"{CANARY}/{CANARY}"], 2.0))
    writer.note(Replaced(kinds.PODS, named, 2.0, namespace=CANARY))
    writer.note(Health(kinds.PODS, Coverage(State.PARTIAL, f"user {CANARY} may not", None, named, named), 2.0))
    writer.note(Notice(f"skipped {CANARY}", 2.0))
    writer.finish(3.0)
    writer.close()
    assert len(path.read_text().splitlines()) > len(shapes)
    assert not re.findall(f".{{0,40}}{CANARY}", path.read_text().lower())


def test_a_canary_in_names_and_messages_reaches_no_snapshot_or_report(demo, documents, tmp_path):
    text = (demo / "plain.yaml").read_text().replace("name: demo", f"name: {CANARY}")
    for word in ("worker", "shop", "Kubelet stopped"):
        text = text.replace(word, f"{CANARY}{word}")
    entry = {"change": "node-label", "object": f"node/{CANARY}", "node": CANARY, "message": f"{CANARY} is new"}
    entry |= dict.fromkeys(("before", "after", "fromNode", "row"), CANARY)
    timeline = {"apiVersion": "kube-node-inspector.local/v1", "kind": "Timeline", "metadata": {"name": "timeline"}}
    timeline |= {"formatVersion": 1, "entries": [{"at": 1768469000, "what": entry}]}
    body, _, end = text.rpartition("---\n")
    end = re.sub(r"objects: \d+", f"objects: {len(documents) + 1}", end)
    source = tmp_path / f"{CANARY}.yaml"
    source.write_text(f"{body}---\n{yaml.safe_dump(timeline)}---\n{end}")
    for command, name in (("snapshot", "shared.yaml"), ("report", "shared.html")):
        run(command, tmp_path / name, "--from", source, "--anonymize", "--node", f"{CANARY}worker-7")
        assert CANARY not in (tmp_path / name).read_text().lower()
    changes = answer(tmp_path / "shared.yaml", ["get", "timeline"], Key.read(key_path(None)))["items"]
    assert f"{CANARY} is new" in [each["message"] for each in changes]


@pytest.mark.slow
def test_a_flight_recorder_keeps_one_key_across_restarts(originals, tmp_path):
    folder = tmp_path / "flight"
    recording = ("record", folder, "--demo", "--keep", "1h", "--for", "0s")
    run(*recording, "--anonymize")
    run(*recording, "--anonymize")
    first, second = ([row["name"] for row in answer(each, ["get", "nodes"])["items"]] for each in folder.iterdir())
    assert first == second
    assert len(first) >= 40
    assert not originals.search(run("get", "volumes", "--from", folder, "-o", "json"))
    for other in ((), ("--anonymize", "--key", tmp_path / "other")):
        with pytest.raises(InputError, match="choose another folder"):
            run(*recording, *other)
    with pytest.raises(InputError, match="the key would be handed on"):
        run(*recording, "--anonymize", "--key", folder / "key")


@pytest.mark.parametrize("options", [["--anonymize", "--no-redact"], ["--key", "key"]])
def test_options_that_would_mislead_are_refused(tmp_path, options):
    assert CliRunner().invoke(root, ["snapshot", str(tmp_path / "out.yaml"), "--demo", *options]).exit_code == 2
    assert not list(tmp_path.iterdir())
