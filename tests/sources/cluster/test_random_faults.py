"""The cluster changes at random while faults strike. The store stays right, and live nodes never look dead."""

import itertools
import os
import random
import threading
import time
from collections import Counter
from functools import partial

import pytest

from inspector.analysis.nodes.heartbeat import LeaseState, node_heartbeat
from inspector.model.changes import Health, Notice, Put
from inspector.model.kinds import LEASES, NODES, PODS, PVS
from inspector.sources.cluster import listing
from tests.lab import objects
from tests.sources.cluster.harness import until

KINDS = (NODES, LEASES, PODS, PVS)
LEASE_SECONDS = 3
TOO_LARGE = "Too large resource version: 9, current: 1"


class Kubelets:
    """Renews Leases, and knows the longest pause between two renewals: on a loaded machine it too can be late."""

    def __init__(self, lab, nodes):
        self.longest_pause, self._renewed_at = 0, time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(lab, nodes), daemon=True)
        self._thread.start()

    def _run(self, lab, nodes):
        while not self._stop.wait(0.15):
            for node in nodes:
                spec = {"renewTime": objects.timestamp(micro=True), "leaseDurationSeconds": LEASE_SECONDS}
                lab.patch("leases", node, {"spec": spec}, "kube-node-lease")
            self.longest_pause, self._renewed_at = self.pause(), time.monotonic()

    def pause(self):
        return max(self.longest_pause, time.monotonic() - self._renewed_at)

    def stop(self):
        self._stop.set()
        self._thread.join()


class Storm:
    def __init__(self, seed, scope, proxy, reader):
        self.rng, self.scope, self.lab, self.proxy, self.reader = random.Random(seed), scope, scope.lab, proxy, reader
        self.present, self.counter = set(), itertools.count()

    def change_cluster(self):
        """Few names, so that objects are often deleted and made again."""
        for _ in range(self.rng.randint(1, 3)):
            kind, name = self.rng.choice((NODES, PODS, PODS, PVS)), self.scope.name(self.rng.randrange(5))
            namespace = self.scope.namespace if kind.namespaced else None
            if (kind, name) not in self.present:
                self.present.add((kind, name))
                build = {NODES: objects.node, PVS: objects.pv, PODS: partial(objects.pod, namespace=namespace)}[kind]
                self.scope.create(build(name))
            elif self.rng.random() < 0.4:
                self.present.remove((kind, name))
                self.lab.delete(kind.resource, name, namespace, force=True)
            else:
                self.lab.patch(kind.resource, name, {"metadata": {"labels": {"n": str(next(self.counter))}}}, namespace)
            if not kind.namespaced:
                self.reader.source.confirm(kind, [name])

    def strike(self):
        """One fault, which is known to have hit when this returns. Recovery may still be under way."""
        rng, proxy = self.rng, self.proxy
        kind = rng.choice(KINDS)
        path = f"/{kind.resource}$"
        where, once = {"path": path, "times": rng.randint(1, 3)}, {"path": path, "times": 1}
        faults = {
            "401": lambda: proxy.reply(401, **where),
            "403": lambda: proxy.reply(403, path=path, times=rng.randint(1, 12)),
            "403 on watch": lambda: proxy.reply(403, verb="watch", **where),
            "410 status": lambda: proxy.reply(410, verb="watch", **where),
            "410 event": lambda: proxy.expire(**where),
            "429": lambda: proxy.reply(429, retry_after=rng.choice((0, 0, 0, 1)), **once),
            "5xx": lambda: proxy.reply(rng.choice((500, 503, 504)), **where),
            "web page": lambda: proxy.reply(rng.choice((200, 403, 404, 502)), html=True, **where),
            "cut watch": lambda: proxy.cut(after=rng.randint(0, 900), verb="watch", **where),
            "cut list": lambda: proxy.cut(verb="list", **where),
            "silent list": lambda: proxy.silence(40, path=path, verb="list", times=1),
            "lagging cache": lambda: proxy.reply(504, message=TOO_LARGE, verb="list", **once),
        }
        name = rng.choice([*faults, "expired token", "refused", "silent watch", "broken watch", "ended watch"])
        if name in faults:
            fault = faults[name]()
            self.change_cluster()
            self.provoke(fault, path)
        elif name == "expired token":
            path = rng.choice(("/nodes$", "/leases$"))  # these always fill more than a page
            cut = proxy.cut(path=path, verb="list", when=lambda request: "limit" not in request.query)
            later_page = {"path": path, "verb": "list", "when": lambda request: "continue" in request.query}
            self.provoke(proxy.reply(410, times=1, **later_page), path)
            cut.lift()
        elif name == "refused":
            self.outage(rng.uniform(0, 0.3))
        else:
            act = {"silent": proxy.mute_watches, "broken": proxy.break_watches, "ended": proxy.end_watches}
            until(lambda: act[name.split()[0]](path), f"a watch of {kind}")
        self.change_cluster()
        return name

    def provoke(self, fault, path):
        """Ends the watch, so that a request comes. Another fault may take that one, so this repeats."""
        looks = itertools.count()

        def has_hit():
            if not fault.hits and next(looks) % 25 == 0:
                self.proxy.end_watches(path, expired=fault.where.get("verb") == "list")
            return fault.hits

        until(has_hit, f"a request for {fault.where}")

    def outage(self, seconds):
        self.proxy.refuse()
        end = time.monotonic() + seconds
        self.change_cluster()
        until(lambda: time.monotonic() > end)
        self.proxy.accept()

    def calm(self, kinds):
        self.proxy.lift()
        for kind in kinds:
            self.reader.reaches(kind, where=lambda coverage: coverage.live)
            self.reader.catches_up(self.lab, kind)


@pytest.mark.parametrize(
    "faults", [20, pytest.param(1000, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])], ids=["short", "thousand"]
)
def test_the_store_equals_a_fresh_list_after_random_faults(api_lab, api_scope, proxy, read, monkeypatch, faults):
    monkeypatch.setattr(listing, "_PAGE", 2)
    seed = int(os.environ.get("SEED", "1"))
    live, dead = [api_scope.node(f"live-{number}") for number in range(2)], api_scope.node("dead")
    api_lab.patch("leases", dead, {"spec": {"leaseDurationSeconds": LEASE_SECONDS}}, "kube-node-lease")
    kubelets = Kubelets(api_lab, live)
    timings = {"watch": (1, 1), "watch_slack": 0.5, "list_silence": 1.5, "lease_backlog": 1, "suspension": 1.5}
    reader = read(proxy.kubeconfig, namespace=api_scope.namespace, handover=0.5, settle=0.05, **timings)
    wrongs, newest = [], {}

    def check(change):
        for node in live:
            heartbeat = node_heartbeat(reader.store, node, reader.source.now())
            if heartbeat.silence > LEASE_SECONDS + kubelets.pause():
                wrongs.append(f"{node} looks silent for {heartbeat.silence:.1f}s after {change}")
        if isinstance(change, Notice) or (isinstance(change, Health) and "internal" in change.coverage.reason):
            wrongs.append(change)
        for found in change.objects if isinstance(change, Put) else ():
            version, key = int(found.metadata.resource_version), (change.kind, found.metadata.uid)
            if version < newest.get(key, 0):
                wrongs.append(f"{change.kind} {found.key} went back from {newest[key]} to {version}")
            newest[key] = version

    reader.after_change = check
    for kind in KINDS:
        reader.source.want(kind)
    storm, struck, comparisons = Storm(seed, api_scope, proxy, reader), Counter(), 1
    try:
        storm.calm((NODES, PODS, PVS))
        for number in range(faults):
            struck[storm.strike()] += 1
            if number % 100 == 10:
                storm.outage(LEASE_SECONDS + 1.5)
            if storm.rng.random() < 0.25:
                storm.calm((NODES, PODS, PVS))
                comparisons += 1
            assert not wrongs, f"seed {seed}, fault {number}"
    finally:
        kubelets.stop()
    storm.calm(KINDS)
    assert not wrongs
    until(lambda: reader.lease_state(dead) is LeaseState.SILENT)
    print(f"{dict(struck)}; {comparisons} comparisons; longest pause of the kubelets {kubelets.longest_pause:.1f}s")
