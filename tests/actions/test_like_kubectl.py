"""Each action against kubectl on a twin node, on a real API server."""

import os
import subprocess

import pytest

from inspector.actions.intents import parse_intent
from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
from inspector.model.errors import InputError
from tests.actions import steps
from tests.lab import objects

STEPS = [
    ("cordon",),
    ("cordon",),
    ("uncordon",),
    ("label", "a=1", "example.com/b=", "old-"),
    ("label", "a=2"),  # refused by both
    ("label", "a=2", "--overwrite"),
    ("label", "absent-"),
    ("annotate", 'note=it\'s a $HOME; `x` = "y"\nsecond \x1b[2J line é', "Example.com/Key=ends-"),
    ("annotate", "note-"),
    ("taint", "a=1:NoSchedule", "a=1:NoExecute", "b:PreferNoSchedule"),
    ("taint", "a=2:NoSchedule"),  # refused by both
    ("taint", "a=2:NoSchedule", "--overwrite"),
    ("taint", "b:PreferNoSchedule-", "c=3:NoSchedule"),
    ("taint", "absent-"),  # refused by both
    ("taint", "a-"),
    ("taint", "c=other:NoSchedule-"),
]


def state(lab, name):
    node = lab.get("nodes", name)
    del node["metadata"]["labels"]["kubernetes.io/hostname"]
    return node["spec"], node["metadata"]["labels"], node["metadata"]["annotations"]


def test_each_action_and_the_command_it_shows_leave_the_node_as_kubectl_does(api_lab, api_scope, new_job):
    ours, theirs, pasted = (api_scope.node(name, labels={"old": "x"}) for name in ("ours", "theirs", "pasted"))
    for action, *words in STEPS:
        nodes = ["nodes"] * bool(words)
        job = new_job(api_lab.kubeconfig)
        changes = [word for word in words if word != "--overwrite"]
        planned = steps.plan(job, action, ours, *changes, overwrite=changes != words)
        oracle = api_lab.kubectl(action, *nodes, theirs, *words, check=False)
        assert bool(planned.refusal) == bool(oracle.returncode), (action, words, planned.refusal, oracle.stderr)
        assert planned.refusal or steps.apply(job, planned).ok
        assert "\x1b" not in steps.text(planned)
        for command in (line for line in steps.text(planned).splitlines() if line.startswith("  kubectl ")):
            assert "--context lab" in command
            path = f"{api_lab.bin}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(["bash", "-c", command.replace(ours, pasted)], check=True, env=os.environ | {"PATH": path})
        assert state(api_lab, ours) == state(api_lab, theirs) == state(api_lab, pasted), (action, words)


@pytest.mark.parametrize(
    ("field", "action"), [("labels", "label"), ("annotations", "annotate"), ("taints", "taint")], ids=lambda each: each
)
def test_keys_and_values_are_judged_as_the_server_judges_them(api_lab, api_scope, field, action):
    node = api_scope.node()
    keys = [
        "a",
        "A.b_c",
        "a" * 63,
        "a" * 64,
        "_a",
        "a/",
        "/a",
        "a/b/c",
        "A.com/b",
        "a_b/c",
        "a..b/c",
        "é",
        "a b",
        "a\n",
    ]
    keys += ["a" * 253 + "/b", "a" * 254 + "/b", ""]
    pairs = [(key, "v") for key in keys] + [("k", v) for v in ("", "a" * 63, "a" * 64, "a b", ".a", "a/b", "a\n")]
    for key, value in pairs:
        patch = {"metadata": {field: {key: value}}}
        if action == "taint":
            patch = {"spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]}}
        server = ours = True
        try:
            api_lab.patch("nodes", node, patch)
        except Exception as error:
            assert error.status == 422
            server = False
        try:
            parse_intent(action, [f"{key}={value}" + ":NoSchedule" * (action == "taint")])
        except InputError:
            ours = False
        assert ours == server, (key, value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("label worker-1", "say what to change"),
        ("label worker-1 a=1 worker-2", "neither key=value nor key-"),
        ("label worker-1 a=1 a-", "given twice"),
        ("taint worker-1 a=b:noschedule", "Did you mean NoSchedule?"),
        ("taint worker-1 a=b", "is not key=value:Effect"),
        ("annotate worker-1 --cri-socket /run/crio.sock", "such as unix:///run/crio.sock"),
        (f"annotate worker-1 {CRI_SOCKET}=tcp://x", "not a CRI socket"),
        ("cordon", "name a node"),
        ("cordon ../pods", "cannot be the name of a node"),
        ("cordon worker-1 -l a=b", "not both"),
        ("cordon --selector=", "would choose every node"),
        ("drain worker-1 --grace-period=0", "force-delete"),
        ("evict shop/db-0 --grace-period 0", "force-delete"),
        ("evict shop/db-0 -n other", "-n says other"),
    ],
)
def test_wrong_usage_is_found_before_any_cluster_is_needed(cli, words, message):
    done = cli(*words.split(), "--yes")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_nothing_is_written_without_consent(api_lab, api_scope, cli, terminal):
    node, user = api_scope.node(), api_lab.user(objects.rule("get list patch", "nodes"))
    given = ["--kubeconfig", user.kubeconfig, "--token", user.token]
    refused = cli("cordon", f"node/{node}", *given, stdin="y\n")
    assert refused.returncode == 1 and "--yes" in refused.stderr
    assert f"context lab, server {api_lab.server}" in refused.stdout and "false → true" in refused.stdout
    assert user.token not in refused.stdout + refused.stderr
    assert cli("cordon", "--dry-run", node, "--yes", *given).returncode == 0
    assert cli("cordon", "--dry-run=client", node, "--yes", *given).returncode == 0
    assert ["dryRun=All" in entry["requestURI"] for entry in steps.writes(api_lab, user)] == [True, True]
    for answer, status in (("", 1), ("y", 0)):
        assert "unschedulable" not in api_lab.get("nodes", node)["spec"]
        asked = terminal("cordon", node, *given)
        asked.wait_for("[y/N]")
        asked.press(*answer, "enter")
        assert asked.wait() == status
    assert api_lab.get("nodes", node)["spec"]["unschedulable"]


def test_a_bulk_action_reports_each_node(api_lab, api_scope, cli):
    plain, done, taken = (api_scope.node(n, labels=had) for n, had in (("a", {}), ("b", {"k": "v"}), ("c", {"k": "w"})))
    result = cli("label", "nodes", "-l", api_scope.selector, "k=v", "-y", "--kubeconfig", api_lab.kubeconfig)
    assert result.returncode == 1
    for line in (f"✓ node/{plain}:", f"node/{done} unchanged", f"node/{taken} refused: label k is already w"):
        assert line in result.stdout
    assert [steps.labels(api_lab, node)["k"] for node in (plain, done, taken)] == ["v", "v", "w"]


def test_a_missing_right_shows_in_the_preview(api_lab, api_scope, new_job):
    user = api_lab.user(objects.rule("get list", "nodes"))
    assert "cannot patch resource" in steps.plan(new_job(user.kubeconfig), "cordon", api_scope.node()).refusal
