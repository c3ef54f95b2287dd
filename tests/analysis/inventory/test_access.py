"""The access table against the real Node authorizer."""

import json

import pytest

from inspector.analysis.inventory.access import REQUESTS
from tests.analysis.inventory.support import items
from tests.lab import objects, programs, wait_for
from tests.lab.client import ApiError

PLUGINS = {
    "cephfs": {"monitors": ["m"]},
    "cinder": {"volumeID": "v"},
    "flexVolume": {"driver": "d"},
    "iscsi": {"targetPortal": "10.0.0.1:3260", "iqn": "iqn.2001-04.com.example:x", "lun": 0},
    "rbd": {"monitors": ["m"], "image": "i"},
    "scaleIO": {"gateway": "g", "system": "s", "volumeName": "v"},
    "storageos": {"volumeName": "v"},
}
CSI_SECRETS = ("nodeStage", "nodePublish", "nodeExpand", "controllerPublish", "controllerExpand")


def build_every_reference(scope):
    """Returns the node, and every (kind, namespace, name) that anything here names."""
    namespace, named = scope.namespace, set()

    def name(kind, text, where=namespace):
        named.add((kind, where, text.lower()))
        return text.lower()

    def secret(text, where=None):
        return {"name": name("Secret", text, where or namespace)} | ({"namespace": where} if where else {})

    def config(text):
        return {"name": name("ConfigMap", text)}

    def container(label):
        values = {"secretKeyRef": secret(f"{label}-key"), "configMapKeyRef": config(f"{label}-key")}
        env = [{"name": key, "valueFrom": {key: value | {"key": "k"}}} for key, value in values.items()]
        sources = [{"secretRef": secret(f"{label}-all")}, {"configMapRef": config(f"{label}-all")}]
        return {"name": label, "image": objects.IMAGE, "env": env, "envFrom": sources}

    def volume(suffix, source, claim=None):
        pv = name("PersistentVolume", scope.name(suffix), None)
        claim = name("PersistentVolumeClaim", claim or suffix)
        scope.create(objects.pv(pv, source=source, claim=f"{namespace}/{claim}"))
        return claim

    def csi(label):
        references = {f"{each}SecretRef": secret(f"{label}-{each}", "vault") for each in CSI_SECRETS}
        return {"csi": {"driver": scope.driver, "volumeHandle": label, **references}}

    node, other = scope.name("a"), scope.name("b")
    scope.create(objects.node(node), objects.node(other))
    claims = [volume("csi", csi("bound")), volume("released", csi("released"), claim="csi")]
    claims += [
        volume(plugin, {plugin: fields | {"secretRef": secret(f"pv-{plugin}", "vault")}})
        for plugin, fields in PLUGINS.items()
    ]
    share = {"shareName": "s", "secretName": secret("pv-azure", "vault")["name"], "secretNamespace": "vault"}
    claims += [volume("azure", {"azureFile": share}), name("PersistentVolumeClaim", "absent")]
    volume("scratch", csi("ephemeral"), claim="app-scratch")
    volume("unused", csi("unused"))
    template = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
    sources = [{plugin: fields | {"secretRef": secret(f"inline-{plugin}")}} for plugin, fields in PLUGINS.items()] + [
        {"secret": {"secretName": secret("mounted")["name"]}},
        {"configMap": config("mounted")},
        {"projected": {"sources": [{"secret": secret("projected")}, {"configMap": config("projected")}]}},
        {"azureFile": {"shareName": "s", "secretName": secret("inline-azure")["name"]}},
        {"csi": {"driver": scope.driver, "nodePublishSecretRef": secret("inline-csi")}},
    ]
    volumes = [{"name": f"v{at}", **source} for at, source in enumerate(sources)]
    volumes.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
    spec = {
        "serviceAccountName": name("ServiceAccount", "app"),
        "imagePullSecrets": [secret("pull")],
        "containers": [container("main")],
        "initContainers": [container("init")],
    }
    status = {}
    if programs.HAS_DRA:
        spec["resourceClaims"] = [
            {"name": "own", "resourceClaimName": name("ResourceClaim", "own")},
            {"name": "made", "resourceClaimTemplateName": name("ResourceClaim", "template")},
        ]
        status = {"resourceClaimStatuses": [{"name": "made", "resourceClaimName": name("ResourceClaim", "made")}]}
    scope.pod("app", node, claims=sorted(set(claims)), volumes=volumes, spec=spec, status=status)
    # Before 1.33 the authorizer does not notice that one was added, until it next reads the pod afresh.
    if programs.MINOR >= 33:
        debugger = {"spec": {"ephemeralContainers": [container("debug")]}}
        scope.lab.patch("pods", "app", debugger, namespace, subresource="ephemeralcontainers")
    scope.pod("done", node, phase="Succeeded", spec={"imagePullSecrets": [secret("finished")]})
    scope.pod(
        "mirror",
        node,
        annotations={"kubernetes.io/config.mirror": "x"},
        volumes=[{"name": "c", "configMap": config("mirror")}],
    )
    away = {"containers": [container("away")], "serviceAccountName": name("ServiceAccount", "away")}
    scope.pod("away", other, spec=away)
    scope.pod("unbound", None, spec={"imagePullSecrets": [secret("unbound")]})
    return node, named | {
        (kind, "default", text) for kind, where, text in named if where == namespace and text == "pull"
    }


def node_may(client, kind, namespace, name):
    """Asked with the node's own credential. None of the objects need exist: only a 403 is a refusal."""
    verb, _, resource, subresource = REQUESTS[kind]
    path = client.path(resource, name, namespace, subresource or None)
    try:
        client.request(*(("POST", path, {"spec": {}}) if verb == "create" else ("GET", path)))
    except ApiError as error:
        return error.status != 403
    return True


@pytest.mark.slow
def test_it_lists_what_the_node_authorizer_allows_and_nothing_else(api_lab, api_scope, cli):
    node, named = build_every_reference(api_scope)
    user = api_lab.user(objects.rule("*", "*"))
    rows = items(cli, "access", "--node", node, "--kubeconfig", user.kubeconfig)
    listed = {(row["kind"], row["namespace"], row["name"]) for row in rows}
    kubelet = api_lab.client(api_lab.node_user(node))

    def agrees():
        assert {each for each in named | listed if node_may(kubelet, *each)} == listed
        return True

    wait_for(agrees, timeout=30)
    assert len(listed) > (60 if programs.HAS_DRA else 50) and len(named - listed) > 15
    staged = next(row for row in rows if row["name"] == "bound-nodestage")
    assert (staged["via"], staged["pods"]) == (["csi-stage"], [f"{api_scope.namespace}/app"])

    confirmed = items(cli, "access", "--node", node, "--confirm", "--read-only", "--kubeconfig", user.kubeconfig)
    assert confirmed == [row | {"allowed": True} for row in rows]
    assert not [entry for entry in api_lab.audit(user) if "/secrets" in entry["requestURI"]]


@pytest.fixture
def limited(api_lab, api_scope):
    """A node with one Secret, and a user who may not create SubjectAccessReviews."""
    node = api_scope.create(objects.node(api_scope.name("a")))["metadata"]["name"]
    api_scope.pod("app", node, spec={"imagePullSecrets": [{"name": "pull"}]})
    reading = objects.rule("get list watch", "nodes pods persistentvolumes")
    return node, api_lab.user(reading, objects.rule("get", "nodes/stats nodes/configz"))


@pytest.mark.slow
def test_without_the_right_to_ask_nothing_is_confirmed(api_lab, limited, cli):
    node, user = limited
    arguments = ("get", "access", "--node", node, "--confirm", "--kubeconfig", user.kubeconfig)

    def reachable():
        document = json.loads(cli(*arguments, "-o", "json").stdout)
        assert [row["allowed"] for row in document["items"]] == [None]
        return {(each["path"], each["throughApiServer"]) for each in document["kubeletPaths"] if each["direct"]}

    assert reachable() == {("/stats/summary", False), ("/configz", False)}
    said = cli(*arguments).stderr
    assert "Not confirmed" in said and "cluster CAs: forbidden" in said
    api_lab.grant(user, objects.rule("get", "nodes/proxy"))
    paths = ("/stats/summary", "/configz", "/pods", "/healthz", "/exec", "/containerLogs")
    wait_for(lambda: reachable() == {(path, True) for path in paths})


def test_the_app_confirms_on_a_key(api_lab, limited, terminal):
    node, _ = limited
    app = terminal("--kubeconfig", api_lab.kubeconfig, "--node", node)
    app.wait_for("● live")
    app.press("a")
    app.wait_for("The server confirms 1 of 1 object")
    app.wait_for(lambda _: "nodes/stats" in app.line_with("/stats/summary"))
    app.wait_for(lambda _: "expires in" in app.line_with("Client CA"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("access",), "--confirm goes with"),
        (("pods", "--node", "gpu-1"), "--confirm goes with"),
        (("access", "--node", "gpu-1"), "only a cluster can confirm"),
    ],
)
def test_confirm_needs_a_cluster_and_a_node(cli, arguments, said):
    result = cli("--demo", "get", *arguments, "--confirm")
    assert (result.returncode, result.stdout) == (2, "") and said in result.stderr
