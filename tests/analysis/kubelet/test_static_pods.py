"""Manifests held against the mirror pods that a real kubelet made of them."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from inspector.analysis.kubelet.static_pods import static_pods
from inspector.model.coverage import State
from inspector.model.errors import InputError
from inspector.model.kinds import MANIFESTS
from inspector.sources.manifests.folder import read_folder
from inspector.sources.manifests.parsing import SIZE_LIMIT, first_document
from inspector.sources.manifests.url import read_url
from inspector.views.static_pods import VIEW
from tests.analysis.kubelet.harness import audited, items, loaded, opened, saved
from tests.files.canaries import redact
from tests.lab import wait_for

NODE = "real-1"


@pytest.fixture
def folder(captured, tmp_path):
    (folder := tmp_path / "manifests").mkdir()
    for name, content in captured["manifests"].items():
        (folder / name).write_text(content)
    return folder


@pytest.fixture
def options(captured, folder, tmp_path):
    return {"paths": (saved(tmp_path, *captured["objects"]),), "node": NODE, "manifests": str(folder)}


def by_file(session):
    return {row.manifest and row.manifest.name: row for row in static_pods(session.store, NODE)}


def test_each_file_gets_its_state(options, folder, cli):
    rows = items(cli, "static-pods", "--from", *options["paths"], "--node", NODE, "--manifests", folder)
    assert {row["file"]: (row["name"], row["state"]) for row in rows} == {
        "rich.yaml": ("rich-real-1", "running"),
        "two.yaml": ("first-real-1", "running"),
        "etcd.yaml": ("etcd-real-1", "shadowed"),
        "etcd.yaml.bak": ("etcd-real-1", "shadows"),
        "lost.json": ("lost-real-1", "missing"),
        "secret.yaml": ("secret-real-1", "invalid"),
        **dict.fromkeys(("broken.yaml", "number.yaml", "list.yaml"), (None, "invalid")),
        None: ("from-url-real-1", "running"),
    }


def test_findings(captured, folder, tmp_path):
    found = audited(tmp_path, *captured["objects"], rules="static-pod", node=NODE, manifests=str(folder))
    assert "etcd.yaml.bak shadows etcd.yaml" in found.pop(("static-pod-shadowed", "pod/default/etcd-real-1")).message
    invalid = (f"manifest/{name}.yaml" for name in ("broken", "list", "number", "secret"))
    assert set(found) == {("static-pod-missing", about) for about in ("pod/nowhere/lost-real-1", *invalid)}


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"image": "other"}, "image"),
        ({"args": ["--new"]}, "args"),
        ({"command": None}, "command"),
        ({"env": [{"name": "PASSWORD", "value": "x"}, {"name": "EMPTY"}]}, "env[PASSWORD].value"),
        ({"resources": {"requests": {"cpu": "200m"}}}, "resources.requests.cpu"),
    ],
)
def test_a_changed_manifest_differs(options, folder, change, path):
    pod = yaml.safe_load((folder / "rich.yaml").read_text())
    pod["spec"]["containers"][0] |= change
    (folder / "rich.yaml").write_text(yaml.dump(pod))
    with loaded(**options) as session:
        row = by_file(session)["rich.yaml"]
    assert (row.state, row.reason) == ("differs", f"the mirror pod differs in containers[app].{path}")


def test_redaction_makes_no_difference(captured, options, tmp_path):
    saved(tmp_path, *map(redact, captured["objects"]))
    with loaded(**options) as session:
        assert by_file(session)["rich.yaml"].state == "running"


def test_the_folder_is_followed(options, folder, tmp_path):
    def until(condition):
        wait_for(lambda: not session.pump(time.monotonic() + 0.1, wait=0.02) and condition())

    with opened(follow=True, **options) as session:
        session.want_all(VIEW.wants(NODE))
        until(lambda: not session.is_loading(session.wanted))
        (folder / "etcd.yaml.bak").rename(folder / ".etcd.yaml.bak")
        until(lambda: by_file(session)["etcd.yaml"].state == "differs")
        folder.rename(tmp_path / "away")
        until(lambda: session.store.coverage(MANIFESTS).state is State.STALE)
        folder.mkdir()
        until(lambda: {row.state for row in static_pods(session.store, NODE)} == {"no-manifest"})


def test_odd_entries(captured, tmp_path):
    good = captured["manifests"]["etcd.yaml"]
    (tmp_path / ".target").write_text(good)
    (tmp_path / "link").symlink_to(".target")
    (tmp_path / "dangling").symlink_to("nothing")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_text(good + "#" * SIZE_LIMIT)
    (tmp_path / "binary").write_bytes(b"caf\xe9 au lait")
    (tmp_path / "empty").touch()
    (tmp_path / "deep").write_text("[" * 100_000)
    found = {each.name: each.pod or each.error for each in read_folder(str(tmp_path), "Node-A")}
    assert found.pop("deep")
    assert found == {
        "link": "default/etcd-node-a",
        "dangling": "No such file or directory",
        "large": "larger than the kubelet's limit of 10 MiB",
        "binary": "it is not UTF-8 or UTF-16 text (it has the byte 0xe9): save it as UTF-8",
        "empty": "empty",
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--manifests", "absent"), "No such file"),
        (("--manifests", ".", "--manifest-header", "a:b"), "needs an http"),
        (("--manifests", "http://", "--manifest-header", "canary"), "NAME:VALUE"),
        (("--manifests", "http://"), "not a valid URL"),
        (("--manifests", "http://me:a/canary@127.0.0.1:1/pods"), "http://127.0.0.1:1/pods: it is not a valid URL"),
    ],
)
def test_bad_options(cli, tmp_path, arguments, words):
    result = cli("get", "static-pods", "--demo", "--node", "worker-1", *arguments, cwd=tmp_path)
    assert (result.returncode, words in result.stderr, "canary" in result.stderr) == (2, True, False), result.stderr


def test_a_url(captured):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["X-Token"]))
            self.send_response(302 if "moved" in self.path else 200)
            self.send_header("Location", "/pod")
            self.end_headers()
            self.wfile.write(captured["manifests"]["etcd.yaml"].encode() * (self.path == "/pod"))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert [each.pod for each in read_url(f"{url}/pod", [("X-Token", "t")], "a")] == ["default/etcd-a"]
        assert read_url(f"{url}/empty", [], "a") == []
        with pytest.raises(InputError, match="/moved: the answer is 302"):
            read_url(f"{url}/moved?canary", [], "a")
        server.shutdown()
    assert seen == [("/pod", "t"), ("/empty", None), ("/moved?canary", None)]


def test_in_the_app(options, folder, terminal):
    app = terminal("--from", *options["paths"], "--node", NODE, "--manifests", str(folder), size=(160, 40))
    app.wait_for("Conditions")
    app.type(":static-pods")
    app.press("enter")
    app.wait_for("wins over etcd.yaml")
    (folder / "etcd.yaml.bak").unlink()
    app.wait_for("the mirror pod differs")
    app.press("q")
    assert app.wait() == 0


def test_yaml_is_read_as_kubernetes_reads_it(lab):
    words = "y Y yEs Yes ON n No off True tRue ~ NULL 0644 -0644 0o644 0x1F 0b11 1_000 +5 -0 089 1.10 1e3 .5 1. 1e400"
    words += " 1:30 2026-01-02 100m '007' 1.2.3 _1 0x 12345678901234567890123"
    text = "apiVersion: v1\nkind: X\nmetadata: {name: a}\ntwice: 1\ntwice: 2\nwords:\n- " + "\n- ".join(words.split())
    real = json.loads(lab.kubectl("annotate", "--local", "-f", "-", "a=b", "-o", "json", stdin=text))
    for encoding in ("utf-8", "utf-16"):
        ours = first_document(text.encode(encoding))
        assert (repr(ours["words"]), ours["twice"]) == (repr(real["words"]), real["twice"])


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ("hostNetwork: True, containers: [{name: a, image: b}]", ""),
        ("containers: [{name: a, image: b, env: [{name: A, value: yes}]}]", "Expected `str`, got `bool`"),
    ],
)
def test_an_unquoted_word_is_a_boolean_to_the_kubelet(tmp_path, spec, error):
    (tmp_path / "pod").write_text(f"apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{{spec}}}\n")
    assert [each.error.partition(" - ")[0] for each in read_folder(str(tmp_path), "n")] == [error]
