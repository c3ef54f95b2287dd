"""Sessions, commands and pages, for the tests on a real kubelet and for those that replay its answers."""

import json
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from inspector.kube.options import ConnectionOptions
from inspector.model.decode import to_raw
from inspector.model.kinds import CORE_KINDS, KUBELET_REPORTS, MANIFESTS
from inspector.model.kubelet import PATHS, KubeletReport
from inspector.model.meta import Meta
from inspector.queries.auditing import audit_once
from inspector.queries.loading import load
from inspector.queries.opening import open_session
from inspector.queries.options import Options
from inspector.sources.cluster.kubelet import reduce_answer
from inspector.views.cells import plain
from inspector.views.pages import kubelet_page
from tests.lab import objects

CAPTURED = Path(__file__).with_name("captured.json")


def opened(kubeconfig=None, *, follow=False, **options):
    connection = ConnectionOptions(kubeconfig=kubeconfig and str(kubeconfig))
    return closing(open_session(Options(connection, **options), follow=follow))


@contextmanager
def loaded(kubeconfig=None, wants=None, **options):
    """By default with what the app has loaded on the Kubelet tab of `node`."""
    if wants is None:
        wants = [(kind, None) for kind in CORE_KINDS] + kubelet_page.wants(options["node"])
    with opened(kubeconfig, **options) as session:
        load(session, wants)
        yield session


def text_of(cells):
    return "\n".join(map(plain, cells))


def items(cli, *arguments, lab=None):
    result = cli("get", *arguments, "-o", "json", *(("--kubeconfig", lab.kubeconfig) if lab else ()))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["items"]


def findings(cli, *arguments):
    result = cli("audit", "-o", "json", *arguments)
    assert result.returncode in (0, 1), result.stderr
    return {(each["rule"], each["object"]) for each in json.loads(result.stdout)["findings"]}


def saved(folder, *wholes):
    path = folder / "cluster.json"
    # A second namespace shows that the list is of all namespaces, and a system pod that no selector chose the pods.
    elsewhere = [{"apiVersion": "v1", "kind": "Event", "metadata": {"name": "elsewhere", "namespace": "kube-public"}}]
    if any(each["kind"] == "Pod" for each in objects.flatten(wholes)):
        elsewhere.append(objects.pod("done", None, "kube-system", phase=None, age=10**9, status={"phase": "Succeeded"}))
    path.write_text(json.dumps(objects.as_list(*wholes, elsewhere)))
    return str(path)


def report(node, answers):
    """A KubeletReport of a real kubelet's answers, reduced by the product."""
    fields = {}
    for path in PATHS:
        body = answers[path] if isinstance(answers[path], str) else json.dumps(answers[path])
        fields |= reduce_answer(path, body.encode())
    asked = datetime.fromisoformat(answers["stats/summary"]["node"]["cpu"]["time"]) + timedelta(seconds=15)
    return to_raw(KUBELET_REPORTS, KubeletReport(Meta(node), asked, **fields))


def audited(folder, *wholes, rules, **options):
    """The findings of these rules, as {(rule, object): finding}."""
    with opened(paths=(saved(folder, *wholes),), **options) as session:
        audit_once(session, [KUBELET_REPORTS, *[MANIFESTS] * ("manifests" in options)])
        found = (each for node in ("", *session.store.nodes) for each in session.auditor.on_node(node))
        return {(each.rule, str(each.object)): each for each in found if each.rule.startswith(rules)}
