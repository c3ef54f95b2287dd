import pytest

from inspector.kube import gate
from inspector.kube.errors import ReadOnlyError
from inspector.model.kinds import KINDS, OWN_GROUP

POD = "/api/v1/namespaces/shop/pods/db-0"
PROXY = "/api/v1/nodes/worker-1/proxy"
CONFIGMAPS = "/api/v1/namespaces/kube-system/configmaps"
REVIEWS = "/apis/authorization.k8s.io/v1"


def passes(request, read_only):
    method, path, *query = request.split(" ")
    try:
        gate.check(method, path, dict(pair.split("=", 1) for pair in query), read_only=read_only)
    except ReadOnlyError:
        return False
    return True


def test_every_kind_can_be_read():
    for kind in KINDS:
        if kind.group != OWN_GROUP and not kind.only_name:
            for version in kind.versions:
                for path in (kind.path(version), kind.path(version, "shop"), kind.path(version, "shop", "a:b.1")):
                    assert passes(f"GET {path} watch=true", read_only=True), path


@pytest.mark.parametrize(
    "request_",
    [
        *(f"GET {path}" for path in ("/version", "/api", "/api/v1", "/apis", "/apis/policy/v1", f"{POD}/log")),
        *(f"GET {PROXY}/{path}" for path in ("healthz", "configz", "pods", "stats/summary", "logs/ query=kubelet")),
        f"GET {CONFIGMAPS}/extension-apiserver-authentication",
        f"GET {CONFIGMAPS} fieldSelector=metadata.name=extension-apiserver-authentication",
        *(f"POST {REVIEWS}/{kind}reviews" for kind in ("selfsubjectaccess", "selfsubjectrules", "subjectaccess")),
        "POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
    ],
)
def test_reads_and_reviews_pass_in_read_only_mode(request_):
    assert passes(request_, read_only=True)


@pytest.mark.parametrize("request_", ["PATCH /api/v1/nodes/worker-1", f"POST {POD}/eviction"])
@pytest.mark.parametrize("query", ["", " dryRun=All"])
def test_the_two_writes_and_their_dry_runs_need_write_mode(request_, query):
    assert not passes(request_ + query, read_only=True)
    assert passes(request_ + query, read_only=False)


NEVER = [
    *(f"GET {POD}/{part}" for part in ("exec", "attach", "portforward", "proxy", "log/", "log/../exec", "eviction")),
    *(
        f"GET {PROXY}/{path}"
        for path in ("", "exec/a/b/c", "run/a/b/c", "pods/", "logs", "logs/../exec", "logs/%2e%2e/exec", "debug/pprof")
    ),
    "GET /api/v1/nodes/worker-1:2379/proxy/healthz",
    "GET /api/v1/nodes/worker-1%2fproxy%2fexec",
    "GET /api/v1/nodes/..",
    "GET /api/v1//nodes",
    "GET //api/v1/nodes",
    "GET api/v1/nodes",
    "GET /api/v1/nodes\n",
    "GET /api/v1/nodes?watch=true",
    "GET /api/v1/nodes/a#",
    "GET /api/v1/secrets",
    "GET /api/v1/namespaces/shop/secrets",
    "GET /api/v1/namespaces/shop/secrets/pods",
    "GET /api/v1/namespaces/shop/pods/../secrets",
    "GET /api/v1/watch/secrets",
    "GET /api/v1/configmaps fieldSelector=metadata.name=extension-apiserver-authentication",
    f"GET {CONFIGMAPS}",
    f"GET {CONFIGMAPS}/kubeadm-config",
    f"GET {CONFIGMAPS} fieldSelector=metadata.name!=extension-apiserver-authentication",
    "GET /apis/longhorn.io/v1/nodes",
    f"POST {REVIEWS}/subjectaccessreviews dryRun=All",
    "POST /apis/authentication.k8s.io/v1/tokenreviews",
    f"POST {PROXY}/pods",
    "POST /api/v1/nodes",
    "PATCH /api/v1/nodes/worker-1/status",
    f"PATCH {POD}",
    f"DELETE {POD}",
    *(f"{method} /api/v1/nodes/worker-1" for method in ("PUT", "DELETE", "HEAD", "get", "patch")),
]


@pytest.mark.parametrize("read_only", [True, False])
def test_everything_else_is_refused_in_either_mode(read_only):
    assert [request for request in NEVER if passes(request, read_only)] == []


def test_a_refused_request_never_leaves(scripted):
    server, connection = scripted(lambda request: request.reply())
    with pytest.raises(ReadOnlyError, match="read-only mode"):
        connection.send("PATCH", "/api/v1/nodes/a", {})
    with pytest.raises(ReadOnlyError):
        connection.get("/api/v1/secrets")
    with pytest.raises(ReadOnlyError), connection.stream(f"{POD}/exec", read_timeout=60):
        pass
    assert server.seen == []


@pytest.mark.parametrize("before", ["forbid_writes", "allow_writes", "get"])
def test_writes_can_be_allowed_only_first_of_all(scripted, before):
    _, connection = scripted(lambda request: request.reply())
    getattr(connection, before)(*(["/version"] if before == "get" else []))
    with pytest.raises(ReadOnlyError):
        connection.allow_writes()
    assert connection.read_only == (before != "allow_writes")
    connection.forbid_writes()
    assert connection.read_only
