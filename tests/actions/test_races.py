"""No lost updates, and the truth after a lost reply."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from inspector.actions.journal import Outcome
from tests.actions import steps
from tests.lab import objects, wait_for


def test_twenty_writers_tainting_one_node_lose_nothing(api_lab, api_scope, new_job):
    node = api_scope.node()
    before, jobs = steps.taints(api_lab, node), [new_job(api_lab.kubeconfig) for _ in range(20)]
    previewed = threading.Barrier(20)

    def taint(number):
        planned = steps.plan(jobs[number], "taint", node, f"writer-{number}=x:NoSchedule")
        previewed.wait(120)
        return steps.apply(jobs[number], planned).outcome

    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(taint, range(20))) == {Outcome.DONE}
    assert steps.taints(api_lab, node) == before | {f"writer-{number}=x:NoSchedule" for number in range(20)}
    assert sorted(line["outcome"] for line in steps.journal_lines()) == ["done"] * 20 + ["intent"] * 20


def replace_node(lab, node):
    lab.delete("nodes", node)
    lab.create(objects.node(node))


@pytest.mark.parametrize(
    ("meanwhile", "outcome", "value"),
    [
        (lambda lab, node: lab.patch("nodes", node, {"metadata": {"labels": {"other": "x"}}}), "done", "ours"),
        (lambda lab, node: lab.patch("nodes", node, {"metadata": {"labels": {"k": "ours"}}}), "unchanged", "ours"),
        (lambda lab, node: lab.patch("nodes", node, {"metadata": {"labels": {"k": "theirs"}}}), "outdated", "theirs"),
        (replace_node, "refused", None),
    ],
    ids=["another key", "the same change", "the same key", "a new node"],
)
def test_a_change_while_the_patch_is_on_its_way(api_lab, api_scope, make_proxy, new_job, meanwhile, outcome, value):
    node, proxy = api_scope.node(labels={"k": "old"}), make_proxy(api_lab)
    job = new_job(proxy.kubeconfig)
    planned = steps.plan(job, "label", node, "k=ours", overwrite=True)
    held = proxy.delay(verb="patch", times=1)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(steps.apply, job, planned)
        wait_for(lambda: held.hits, "the patch")
        assert [line["outcome"] for line in steps.journal_lines()] == ["intent"]
        meanwhile(api_lab, node)
        held.lift()
    assert (result.result().outcome, steps.labels(api_lab, node).get("k")) == (outcome, value)


def test_removing_a_key_does_not_take_an_effect_that_came_after_the_preview(api_lab, api_scope, new_job):
    node, job = api_scope.node(taints=["a=1:NoSchedule"]), new_job(api_lab.kubeconfig)
    planned = steps.plan(job, "taint", node, "a-")
    api_lab.kubectl("taint", "nodes", node, "a=2:NoExecute")
    assert steps.apply(job, planned).outcome is Outcome.OUTDATED
    assert {"a=1:NoSchedule", "a=2:NoExecute"} <= steps.taints(api_lab, node)


def test_a_terminal_is_asked_again(api_lab, api_scope, terminal):
    node = api_scope.node(labels={"k": "old"})
    asked = terminal("label", node, "k=ours", "--overwrite", "--kubeconfig", api_lab.kubeconfig)
    asked.wait_for("[y/N]")
    api_lab.patch("nodes", node, {"metadata": {"labels": {"k": "theirs"}}})
    asked.press("y", "enter")
    asked.wait_for(lambda screen: screen.count("[y/N]") == 2)
    assert steps.labels(api_lab, node)["k"] == "theirs"
    asked.press("y", "enter")
    assert (asked.wait(), steps.labels(api_lab, node)["k"]) == (0, "ours")


def test_lost_replies(api_lab, api_scope, make_proxy, new_job):
    node, proxy = api_scope.node(), make_proxy(api_lab)
    job = new_job(proxy.kubeconfig)

    def label(key, fault):
        planned = steps.plan(job, "label", node, f"{key}=v")
        fault()
        result = steps.apply(job, planned)
        proxy.lift()
        return result.outcome, key in steps.labels(api_lab, node)

    assert label("acted", lambda: proxy.drop_reply(verb="patch")) == ("done", True)
    assert len(proxy.requests(verb="patch", when=steps.is_real)) == 1
    assert label("gateway", lambda: proxy.reply(502, html=True, verb="patch", times=1)) == ("done", True)
    assert label("throttled", lambda: proxy.reply(429, verb="patch", times=2)) == ("done", True)
    assert label("busy", lambda: proxy.reply(429, verb="get", times=3)) == ("done", True)
    assert label("webhook", lambda: proxy.reply(500, verb="patch")) == ("failed", False)
    blind = lambda: (proxy.drop_reply(verb="patch"), proxy.reply(503, verb="get", skip=1))  # noqa: E731
    assert label("blind", blind) == ("unknown", True)
