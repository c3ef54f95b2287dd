"""Budgets that waiting does not cure, and those that nobody should touch, in the audit and in a drain's plan."""

import json

import pytest

from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_plan import plan_drain
from tests.actions import steps
from tests.lab import ApiError, objects, wait_for

BLOCKING = {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}


def budget(name="db", owner=None, **terms):
    return objects.pdb(name, selector={"app": "db"}, owner=owner, status=BLOCKING | {"expectedPods": 1}, **terms)


def audit_and_plan(cli, *budgets):
    pod = objects.pod("db", "a", labels={"app": "db"})
    dump = json.dumps(objects.as_list(objects.node("a", unschedulable=True), objects.lease("a"), pod, *budgets))
    audit = cli("audit", "--rule", "drain-blocked", "--from", "-", stdin=dump).stdout
    return " ".join(audit.split()), cli("drain", "a", "--force", "--dry-run", "--from", "-", stdin=dump).stdout


def test_an_operators_budget_is_never_to_be_relaxed(cli):
    ceph = objects.build("ceph.rook.io/v1", "CephCluster", "ceph", "default")
    for said in audit_and_plan(cli, budget(owner=ceph, max_unavailable=0)):
        assert "for CephCluster ceph, whose operator may lift that" in said and "may protect data" in said
        assert not [words for words in ("relax", "never", "will not", "from finishing") if words in said]


def test_of_two_budgets_the_operators_is_left_alone(cli):
    postgres = objects.build("postgresql.cnpg.io/v1", "Cluster", "pg", "default")
    audit, _ = audit_and_plan(cli, budget(owner=postgres, min_available=1), budget("mine", min_available=1))
    assert "Narrow the selector of default/mine. Leave default/db to its operator" in audit


def test_a_built_in_owner_is_no_operator(cli):
    audit, plan = audit_and_plan(cli, budget(owner=objects.workload("StatefulSet", "db"), min_available=1))
    assert "relax the budget" in audit and plan.count("can never allow it") == 1
    assert "1 held by a budget" in plan and "Pods that are held" not in plan and "from finishing" not in plan


def test_a_budget_without_terms_blocks_for_ever(lab, scope, new_job, cli):
    node = scope.node(unschedulable=True)
    scope.pod("db", node, labels={"app": "db"})
    scope.create(objects.pdb("db", scope.namespace, selector={"app": "db"}))
    wait_for(lambda: lab.get("pdb", "db", scope.namespace)["status"].get("currentHealthy") == 1)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db"}}
    with pytest.raises(ApiError, match="disruption budget"):
        lab.request("POST", lab.path("pods", "db", scope.namespace, "eviction"), eviction)
    plan = steps.text(plan_drain(new_job(lab.kubeconfig), {node: ""}, DrainOptions(force=True), to_apply=False))
    assert "db cannot be evicted" in plan and "neither minAvailable nor maxUnavailable" in plan
    audit = cli("audit", "--rule", "drain-blocked", "--node", node, "--kubeconfig", lab.kubeconfig)
    assert audit.returncode == 1 and "waiting will not help" in " ".join(audit.stdout.split())
