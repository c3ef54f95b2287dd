"""What a preview foretells, against what the real controllers then do."""

from tests.actions import steps
from tests.lab import objects, wait_for


def test_a_no_execute_taint(lab, scope, new_job):
    node, job = scope.node(), new_job(lab.kubeconfig)
    toleration = {"key": "bad", "operator": "Exists", "effect": "NoExecute"}
    scope.pod("now", node)
    scope.pod("later", node, spec={"tolerations": [toleration | {"tolerationSeconds": 600}]})
    scope.pod("never", node, spec={"tolerations": [toleration]})
    planned = steps.plan(job, "taint", node, "bad=1:NoExecute")
    said = steps.text(planned)
    assert f"1 pod at once, regardless of disruption budgets: {scope.namespace}/now" in said
    assert f"1 pod after 10m, regardless of disruption budgets: {scope.namespace}/later" in said
    assert "never" not in said
    steps.apply(job, planned)
    wait_for(lambda: {pod["metadata"]["name"] for pod in lab.list("pods", scope.namespace)} == {"later", "never"})


def test_a_label_that_a_daemon_set_and_a_volume_depend_on(lab, scope, new_job):
    node, job = scope.node(labels={"disk": scope.prefix}), new_job(lab.kubeconfig)
    term = {"matchExpressions": [{"key": "disk", "operator": "In", "values": [scope.prefix]}]}
    volume = scope.volume(spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})
    scope.pod("db", node, claims=[volume])
    scope.create(objects.daemonset("agent", scope.namespace, node_selector={"disk": scope.prefix}))
    [agent] = wait_for(lambda: lab.list("pods", scope.namespace, labelSelector="app=agent"))
    name = agent["metadata"]["name"]
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
    lab.request("POST", f"/api/v1/namespaces/{scope.namespace}/pods/{name}/binding", binding)
    planned = steps.plan(job, "label", node, "disk-")
    said = steps.text(planned)
    assert f"DaemonSet {scope.namespace}/agent stops selecting the node, and deletes {scope.namespace}/{name}" in said
    assert f"not to be mounted there again: {volume}" in said
    steps.apply(job, planned)
    wait_for(lambda: lab.get("pods", name, scope.namespace) is None, "the DaemonSet's pod to go")


def test_a_taint_that_the_controller_owns(lab, scope, new_job):
    node, job, taint = scope.node(), new_job(lab.kubeconfig), "node.kubernetes.io/disk-pressure"
    planned = steps.plan(job, "taint", node, f"{taint}:NoSchedule")
    assert "will revert this" in steps.text(planned)
    assert steps.apply(job, planned).outcome == "done"
    wait_for(lambda: f"{taint}=:NoSchedule" not in steps.taints(lab, node), "the controller to revert it")


def test_consequences_that_cannot_be_read_are_not_shown_as_none(lab, scope, new_job):
    user = lab.user(objects.rule("get patch", "nodes"))
    said = steps.text(steps.plan(new_job(user.kubeconfig), "taint", scope.node(), "bad:NoExecute"))
    assert "Which pods are evicted is not known" in said and "No pod is evicted" not in said
