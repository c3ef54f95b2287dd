"""What is kept of workloads and budgets equals what is worked out afresh, whatever has changed."""

import random

from inspector.analysis.workloads.budgets import budget_summaries
from inspector.analysis.workloads.summaries import workload_summaries
from inspector.model import kinds
from inspector.model.changes import Put, Removed
from inspector.model.decode import decode_object
from tests.analysis.scheduling.clusters import store_of
from tests.lab import objects as o


def figures(store):
    workloads = {
        each.workload.ref: (each.workload.size, each.health, each.spread) for each in workload_summaries(store)
    }
    budgets = {each.budget.key: (each.check.verdict, each.workloads, each.spread) for each in budget_summaries(store)}
    return workloads, budgets


def test_kept_equals_fresh():
    chance, present, store = random.Random(1), {}, store_of()
    for _ in range(300):
        app, node = chance.choice(["web", "db"]), chance.choice(["a", "b"])
        owner = o.workload("StatefulSet", app, replicas=chance.randint(0, 3))
        pod = o.pod(f"p{chance.randint(0, 5)}", node, owner=owner, labels={"app": app}, ready=chance.random() < 0.7)
        budget = o.pdb(chance.choice("xy"), selector={"app": app}, max_unavailable=1, allowed=chance.randint(0, 1))
        item = chance.choice([pod, pod, owner, budget, o.node(node, zone=chance.choice("12"))])
        kind = kinds.kind_of(item)
        found = decode_object(kind, item)
        if chance.random() < 0.2:
            present.pop((kind, found.key), None)
            store.apply(Removed(kind, [found.key], 0))
        else:
            present[kind, found.key] = item
            store.apply(Put(kind, [found], 0))
        assert figures(store) == figures(store_of(present.values()))
