import csv
import io
import json
import os
import subprocess

import pytest
import yaml

from tests.lab import command, objects

VOLUME = objects.unique_name("data")


def write(path, *found):
    path.write_text(json.dumps(objects.as_list(*found)))
    return path


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("get") / "dump.json",
        objects.node("worker-10", zone="a"),
        objects.node("worker-2", zone="b"),
        objects.node("worker-30", zone="b", ready="Unknown", attached=[VOLUME], in_use=[VOLUME]),
        objects.bound_volume("data", "shop"),
        objects.attachment("data", "worker-30"),
        objects.csidriver(),
        objects.pod("old", "worker-30", "shop", claims=["data"], deleting=True),
        objects.pod("new", "worker-2", "shop", claims=["data"], phase="Pending", cpu="1"),
        objects.pod("web", "worker-10"),
    )


def items(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["items"]


def test_every_form_has_the_same_rows_with_trouble_first(cli, dump):
    out = {form: cli("get", "nodes", "--from", dump, "-o", form) for form in ("table", "wide", "json", "yaml", "csv")}
    names = ["worker-30", "worker-2", "worker-10"]
    document = json.loads(out["json"].stdout)
    assert [item["name"] for item in document["items"]] == names
    assert (document["coverage"]["pods"], document["coverage"]["leases"]) == ("complete", "not-collected")
    assert (document["items"][1]["cpuRequestMillis"], document["items"][1]["leaseAgeSeconds"]) == (1000, None)
    assert yaml.safe_load(out["yaml"].stdout) == document
    assert [row["name"] for row in csv.DictReader(io.StringIO(out["csv"].stdout))] == names
    for form in ("table", "wide"):
        header, *lines = out[form].stdout.splitlines()
        assert [name in line.split() for name, line in zip(names, lines, strict=True)] == [True] * 3
        assert ("KERNEL" in header) == (form == "wide")
    assert all(result.returncode == 0 and "leases" in result.stderr for result in out.values())


def test_a_blocked_volume_names_its_holder(cli, dump):
    (row,) = items(cli("get", "va", "--node", "worker-2", "--from", "-", "-o", "json", stdin=dump.read_text()))
    expected = {"volume": VOLUME, "claim": "shop/data", "desired": True, "state": "blocked", "heldBy": ["worker-30"]}
    assert row.items() >= expected.items()


def test_options_stand_before_or_after_the_command(cli, dump):
    options = ["--from", dump, "-l", "topology.kubernetes.io/zone=b", "-n", "shop", "--node", "worker-2", "--readonly"]
    get = ["get", "po", "-ojson"]
    for arguments in ([*options, *get], [*get, *options], [*options[:4], *get, *options[4:]]):
        assert [item["name"] for item in items(cli(*arguments))] == ["new"]


@pytest.mark.parametrize(
    ("narrowing", "names"), [(["-n", "default"], ["web"]), (["-l", "topology.kubernetes.io/zone!=a"], ["new", "old"])]
)
def test_narrowing(cli, dump, narrowing, names):
    assert [item["name"] for item in items(cli("get", "pods", "--from", dump, "-o", "json", *narrowing))] == names


def test_not_collected_reads_differently_from_empty(cli, dump):
    unknown, empty = cli("get", "leases", "--from", dump), cli("get", "pods", "--from", dump, "-n", "none")
    assert (unknown.returncode, unknown.stdout, empty.returncode, empty.stdout) == (0, "", 0, "")
    assert "leases: not collected" in unknown.stderr
    assert "No leases" not in unknown.stderr
    assert "No pods" in empty.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("get volums --demo", 2, "Did you mean volumes?"),
        ("gte nodes", 2, "Did you mean get?"),
        ("nodes", 2, "Did you mean get nodes?"),
        ("get", 2, "VIEW"),
        ("get nodes --dmeo", 2, "--demo"),
        ("get nodes --demo -o xml", 2, "'json'"),
        ("get pods --demo --node workr-7", 2, "Did you mean worker-7?"),
        ("get nodes --demo -l a=b=c", 2, "a=b=c"),
        ("get nodes --demo --from x", 2, "cannot be combined"),
        ("get nodes --from nowhere.yaml", 2, "nowhere.yaml"),
        ("get nodes --from no\x1b[2Jwhere", 2, "no\\x1b[2Jwhere"),
        ("get nodes --demo --config nowhere.toml", 2, "nowhere.toml"),
        ("get nodes", 3, "--demo"),
    ],
)
def test_a_mistake_gets_one_message_and_its_status(cli, arguments, status, message):
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert result.stderr.startswith("error: ")
    assert "Traceback" not in result.stderr


def test_a_cluster_that_withholds_the_view_is_status_3(cli, api_lab, api_scope):
    node, user = api_scope.node(), api_lab.user(objects.rule("get list watch", "nodes"))
    nodes = cli("get", "nodes", "--node", node, "-o", "json", "--kubeconfig", user.kubeconfig)
    assert [(item["status"], item["pods"]) for item in items(nodes)] == [("Ready", None)]
    pods = cli("get", "pods", "--kubeconfig", user.kubeconfig)
    assert (pods.returncode, pods.stdout) == (3, "")
    assert "pods: forbidden" in pods.stderr


def test_a_closed_pipe_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        result = subprocess.run([command.COMMAND, "get", "pods", "--demo"], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_redirected_output_is_utf_8_under_a_legacy_code_page(cli):
    legacy, usual = (cli("get", "nodes", "--demo", env={"PYTHONIOENCODING": name}) for name in ("cp1252", "utf-8"))
    assert (legacy.returncode, legacy.stdout) == (0, usual.stdout)
    assert not usual.stdout.isascii()


def test_explain_says_that_a_selector_does_not_narrow_it():
    plain, selected = (command.run("explain", "node/worker-2", "--demo", *more) for more in ([], ["-l", "zone=a"]))
    assert (selected.returncode, selected.stdout) == (0, plain.stdout)
    assert "-l does not narrow explain" in selected.stderr


@pytest.mark.parametrize("words", ["record -", "undo"])
def test_a_command_that_cannot_select_refuses_a_selector(words):
    result = command.run(*words.split(), "-l", "zone=a", "--demo")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{words.split()[0]} takes no selector" in result.stderr


def test_what_is_missing_is_named_as_kubectl_names_it(tmp_path):
    result = command.run("get", "images", "--from", write(tmp_path / "dump.json", objects.node("worker-2")))
    assert "pods (for access and images): not collected" in result.stderr


def test_where_sort_by_and_names_agree_with_kubectl(api_lab, api_scope, cli):
    nodes = {zone: api_scope.node(zone, zone=zone) for zone in "abc"}
    for name, zone, cpu in (("small", "a", "1"), ("big", "b", "3900m"), ("medium", "c", "3300m")):
        api_scope.pod(name, nodes[zone], cpu=cpu)

    def get(*arguments):
        return cli("get", *arguments, "-l", api_scope.selector, "--kubeconfig", api_lab.kubeconfig)

    busy = get("nodes", "--where", "cpu>80", "--sort-by", "cpu:asc", "-o", "name").stdout
    assert busy == api_lab.kubectl("get", "nodes", nodes["c"], nodes["b"], "-o", "name")
    pods = get("pods", "--where", "zone=a|b", "--where", "!medium", "--sort-by", ".metadata.name", "-o", "name").stdout
    assert pods == api_lab.kubectl("get", "pods", "big", "small", "-n", api_scope.namespace, "-o", "name")
    assert get("nodes", "--where", "zone=a", "--no-headers").stdout.split()[0] == nodes["a"]
    assert get("nodes", "--where", "zone=a", "--no-headers", "-o", "csv").stdout.startswith(f"{nodes['a']},")
    nothing, mistake = get("nodes", "--where", "zone=d"), get("nodes", "--where", "zome=a")
    assert (nothing.returncode, nothing.stdout) == (0, "") and "the table has 3 rows" in nothing.stderr
    assert (mistake.returncode, mistake.stdout) == (2, "") and "Did you mean zone?" in mistake.stderr


def test_a_row_that_is_no_object_is_not_named_as_one(cli):
    assert cli("get", "images", "--demo", "--node", "worker-1", "-o", "name").stdout.count("node/") == 0
    assert (
        cli("get", "leases", "--demo", "--node", "worker-1", "-o", "name").stdout
        == "lease.coordination.k8s.io/worker-1\n"
    )
