"""A cluster source that feeds a real store, with waits short enough for tests."""

import threading
from dataclasses import replace

from inspector.analysis.nodes.heartbeat import node_heartbeat
from inspector.kube.connection import connect
from inspector.kube.options import ConnectionOptions
from inspector.model.changes import Health
from inspector.model.coverage import NOT_COLLECTED, State
from inspector.model.kinds import LEASES
from inspector.model.meta import key_of
from inspector.queries.lease_verdicts import LeaseVerdicts
from inspector.sources.cluster.source import ClusterSource
from inspector.sources.cluster.timings import Timings
from inspector.store.store import Store
from tests.lab import wait_for

QUICK = Timings(
    settle=0.1,
    handover=600,
    watch_answer=600,
    slow_answer=600,
    backoff=0.02,
    backoff_limit=0.2,
    scout_limit=0.1,
    steady=1,
    refusal_grace=0.2,
    forbidden_recheck=0.2,
    not_served_recheck=0.2,
    unwatched_refresh=0.2,
    metrics_refresh=0.1,
    debounce=0.02,
    confirm_interval=0.005,
    tick=0.02,
    suspension=600,
    one_shot_patience=60,
    lease_backlog=600,
    lag=600,
    unproved=600,
    checkpoint=3600,
    storage_answer=60,
    confirm_list_interval=0.1,
)


def until(condition, what=None):
    __tracebackhide__ = True
    return wait_for(condition, what, interval=0.02)


class Reader:
    def __init__(self, kubeconfig, *kinds, namespace=None, follow=True, **timings):
        self.store, self.changes, self.lock = Store(), [], threading.RLock()
        self.after_change = None
        self.verdicts = LeaseVerdicts(self.store, lambda keys: self.source.confirm(LEASES, keys))
        connection = connect(ConnectionOptions(kubeconfig=str(kubeconfig)))
        self.source = ClusterSource(connection, namespace=namespace, follow=follow, timings=replace(QUICK, **timings))
        self.source.start(self.emit)
        for kind in kinds:
            self.source.want(kind)

    def close(self):
        self.source.stop()
        self.source.connection.close()

    def emit(self, change):
        with self.lock:
            self.store.apply(change)
            self.changes.append(change)
            if self.after_change:
                self.after_change(change)

    def lease_state(self, node):
        """The verdict on a node's Lease, after asking for the confirmations that are due."""
        with self.lock:
            self.verdicts.sweep_all(self.source.now())
            return node_heartbeat(self.store, node, self.source.now()).state

    def of(self, type, kind=None):
        return [one for one in list(self.changes) if isinstance(one, type) and (kind is None or one.kind is kind)]

    def states(self, kind):
        return [health.coverage.state for health in self.of(Health, kind)]

    def reaches(self, kind, state=State.COMPLETE, where=lambda coverage: True):
        """Waits until the kind is in that state, and returns its coverage."""
        __tracebackhide__ = True

        def check():
            assert self.store.coverage(kind) is not NOT_COLLECTED, "nothing was said"
            coverage = self.store.coverage(kind)
            assert coverage.state is state and where(coverage), coverage
            return coverage

        return until(check, f"{kind} to be {state}")

    def versions(self, kind):
        with self.lock:
            return {key: found.metadata.resource_version for key, found in self.store.all(kind).items()}

    def catches_up(self, lab, kind, namespace=None, **query):
        """Waits until the store equals a fresh list."""
        __tracebackhide__ = True

        def check():
            fresh = (item["metadata"] for item in lab.list(kind.resource, namespace, **query))
            expected = {key_of(meta.get("namespace", ""), meta["name"]): meta["resourceVersion"] for meta in fresh}
            differences = self.versions(kind).items() ^ expected.items()
            assert not differences, sorted(differences)
            return True

        until(check, f"the store to equal a fresh list of {kind}")


def watching(proxy, resource, count=1):
    """Waits for open watches that the server has accepted."""
    __tracebackhide__ = True
    return until(lambda: len(proxy._watches(f"/{resource}$")) == count, f"a watch of {resource}")
