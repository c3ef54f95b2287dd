"""A store and an auditor that tests feed with plain objects, on a clock of their own."""

import time
from collections import defaultdict

from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.audit.explanation import build_explanation
from inspector.audit.finding import Severity
from inspector.config.settings import Settings
from inspector.model import kinds
from inspector.model.changes import Health, Put, Removed, Replaced
from inspector.model.coverage import Coverage, State
from inspector.model.decode import decode_object
from inspector.model.units import rfc3339
from inspector.queries.explain import subject_of
from inspector.queries.lease_verdicts import LeaseVerdicts
from inspector.reports.explain import as_page
from inspector.reports.formats import as_lines
from inspector.store.store import Store
from inspector.views.base import ViewContext
from tests.lab import objects as o

DAY = 86400
EVENT_KINDS = (
    kinds.WARNINGS,
    kinds.NODE_EVENTS,
    kinds.SANDBOX_CHANGES,
    kinds.SCALE_UPS,
    kinds.NOMINATIONS,
    kinds.SCALE_UP_REFUSALS,
    kinds.NODE_CLAIM_EVENTS,
    kinds.NODE_POOL_EVENTS,
    kinds.AUTOSCALER_EVENTS,
)
LOADED = (*kinds.CORE_KINDS, *kinds.FINDING_KINDS, kinds.NODE_EVENTS)


class World:
    """`without` names kinds that were not collected; `assumed` makes it a plain kubectl file."""

    def __init__(self, *items, without=(), assumed=False, settings=None):
        self.store, self.now = Store(), time.time()
        self.auditor = Auditor(self.store, settings or Settings())
        self._lease_verdicts = LeaseVerdicts(self.store)
        self.load(*items, without=without, assumed=assumed)

    def load(self, *items, without=(), assumed=False):
        by_kind = _by_kind(items)
        for kind in dict.fromkeys((*LOADED, *by_kind)):
            if kind not in without:
                self.store.apply(Put(kind, by_kind[kind], self.now, listed=True))
                self.store.apply(Replaced(kind, {each.key for each in by_kind[kind]}, self.now))
                self.store.apply(Health(kind, Coverage(State.COMPLETE, assumed=assumed), self.now))
        return self.settle()

    def put(self, *items):
        for kind, found in _by_kind(items).items():
            self.store.apply(Put(kind, found, self.now))
        return self.settle()

    def remove(self, *items):
        for kind, found in _by_kind(items).items():
            self.store.apply(Removed(kind, [each.key for each in found], self.now))
        return self.settle()

    def wait(self, seconds, *, silent=(), offsets=None):
        """Time passes, and every node but the silent ones renews its Lease, by a clock that may be off."""
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.now + 10)
            names = [name for name in self.store.nodes if name not in silent]
            leases = [o.lease(name, spec={"renewTime": self.time((offsets or {}).get(name, 0))}) for name in names]
            if self.store.coverage(kinds.LEASES).live:
                self.store.apply(Put(kinds.LEASES, _by_kind(leases)[kinds.LEASES], self.now))
            self.settle()
        return self

    def time(self, offset=0):
        return rfc3339(self.now + offset)

    def settle(self):
        self._lease_verdicts.sweep(self.now)
        self.auditor.finish(self.now)
        assert not self.auditor.failures
        return self

    @property
    def scene(self):
        return ViewContext(self.store, self.now, self.auditor, Timeline(self.store))

    @property
    def rules(self):
        return sorted(each.rule for each in self.auditor.findings())

    @property
    def alarms(self):
        """The rules of the findings that are warnings or worse."""
        return sorted(each.rule for each in self.auditor.findings() if each.severity > Severity.INFO)

    def one(self, rule):
        (finding,) = [each for each in self.auditor.findings() if each.rule == rule]
        return finding

    def explanation(self, kind, key):
        return build_explanation(self.store, self.auditor, subject_of(kind, key), self.now)

    def told(self, kind, key):
        return as_lines(as_page(self.explanation(kind, key)))

    def says(self, rule):
        finding, now = self.one(rule), self.auditor.as_of(self.now)
        return f"{finding.text(now)} {finding.forecast(now)} {finding.remedy}"


audit = World


def _by_kind(items):
    found = defaultdict(list)
    for item in o.flatten(items):
        whole = kinds.kind_of(item)
        for kind in EVENT_KINDS if whole is kinds.EVENTS else (whole,):
            if kind.includes(item):
                found[kind].append(decode_object(kind, item))
    return found


def machine(name, *, holds=(), in_use=None, drivers=None, renewed=0, age=DAY, **more):
    """A Node with its Lease and CSINode. `holds` are the PVs that are attached and, by default, in use."""
    attached = [o.unique_name(each) for each in holds]
    in_use = attached if in_use is None else [o.unique_name(each) for each in in_use]
    node = o.node(name, attached=attached, in_use=in_use, age=age, **more)
    return [node, o.lease(name, renewed=renewed), o.csinode(name, drivers, owner=node)]


def dead(name, *, ago=600, tainted=True, taints=(), **more):
    evicting = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "timeAdded": o.timestamp(ago)}
    spec = {"taints": [evicting] * tainted + [o.taint(each) for each in taints], "providerID": f"cloud://{name}"}
    status = {"conditions": o.node_conditions("Unknown", ago=ago)}
    return machine(name, renewed=ago + 50, spec=spec, status=status, **more)


def running(name, node, *claims, **more):
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    return o.pod(name, node, claims=claims, **{"spec": {"tolerations": tolerations}} | more)


def waiting(name, node, *claims, ago=600, **more):
    """A pod that was scheduled that long ago, and is still ContainerCreating."""
    conditions = [o.condition("PodScheduled", True, ago=ago), o.condition("Ready", False, ago=ago)]
    return o.pod(name, node, claims=claims, phase="Pending", age=ago, status={"conditions": conditions}, **more)


def deleted(item, ago):
    """With a deletion timestamp that long ago."""
    return o.merge(item, {"metadata": {"deletionTimestamp": o.timestamp(ago)}})


def owner(kind, name):
    return o.build("apps/v1", kind, name, "default")
