"""Builders for DRA and EndpointSlices, and a store that is fed by hand."""

import json
import math
import time

from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.config.settings import Settings
from inspector.model import kinds
from inspector.model.changes import Health, Put, Removed
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.model.meta import key_of
from inspector.store.store import Store
from inspector.views.base import ViewContext
from inspector.views.catalog import view_named
from inspector.views.rows.selection import Selection
from tests.lab import objects

GPU = "gpu.example.com"
VIEWS = ("events", "devices", "endpoints", "images", "access")


def items(cli, view, *arguments):
    result = cli("get", view, "-o", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["items"]


def resource_slice(name, node, devices=("gpu-0",), *, pool=None, generation=1, count=1, driver=GPU, **more):
    """Without a node, every node can reach it."""
    spec = {"driver": driver, "pool": {"name": pool or node, "generation": generation, "resourceSliceCount": count}}
    spec |= {"nodeName": node} if node else {"allNodes": True}
    spec["devices"] = [{"name": each} if isinstance(each, str) else each for each in devices]
    return objects.build("resource.k8s.io/v1", "ResourceSlice", name, None, {"spec": spec}, **more)


def resource_claim(name, node, device, namespace="default", *, pool=None, pod=None, driver=GPU, admin=None, **more):
    result = {"request": "gpu", "driver": driver, "pool": pool or node, "device": device}
    allocation = {"devices": {"results": [result | ({"adminAccess": True} if admin else {})]}}
    if node:
        named = {"key": "metadata.name", "operator": "In", "values": [node]}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [named]}]}
    consumers = pod and [{"resource": "pods", "name": pod, "uid": objects.uid("Pod", pod, namespace)}]
    body = {
        "spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}},
        "status": {"allocation": allocation, "reservedFor": consumers},
    }
    return objects.build("resource.k8s.io/v1", "ResourceClaim", name, namespace, body, **more)


def endpoint(address, node, pod=None, **conditions):
    target = {"targetRef": {"kind": "Pod", "name": pod}} if pod else {}
    return {"addresses": [address], "conditions": conditions, **({"nodeName": node} if node else {}), **target}


def endpoint_slice(name, service, endpoints, namespace="default"):
    body = {"addressType": "IPv4", "endpoints": endpoints, "ports": [{"port": 80}]}
    labels = service and {"kubernetes.io/service-name": service}
    return objects.build("discovery.k8s.io/v1", "EndpointSlice", name, namespace, body, labels=labels)


class Fed:
    """Every kind is complete, unless named in `without`."""

    def __init__(self, *wholes, without=()):
        self.store, self.now, self._without = Store(), time.time(), without
        self.auditor, self._timeline = Auditor(self.store, Settings()), Timeline(self.store)
        self.put(*wholes, listed=True)
        for kind in set(kinds.KINDS) - set(without):
            self.store.apply(Health(kind, COMPLETE, self.now))

    @property
    def scene(self):
        return ViewContext(self.store, self.now, self.auditor, self._timeline)

    def put(self, *wholes, listed=False):
        for whole in objects.flatten(wholes):
            for kind in self._kinds(whole):
                self.store.apply(Put(kind, [decode_object(kind, whole)], self.now, listed=listed))

    def remove(self, whole):
        key = key_of(whole["metadata"].get("namespace", ""), whole["metadata"]["name"])
        for kind in self._kinds(whole):
            self.store.apply(Removed(kind, [key], self.now))

    def records(self, name, node=None):
        view = view_named(name)
        return [view.record(row, self.scene) for row in Selection(node).all_rows(view, self.scene)]

    def findings(self, rule, after=0):
        self.now += after
        self.auditor.step(self.now, math.inf)
        assert not self.auditor.failures
        return [each for each in self.auditor.findings() if each.rule == rule]

    def _kinds(self, whole):
        chosen = (kind for kind in kinds.KINDS if kind.kind == whole["kind"] and kind not in self._without)
        return [kind for kind in chosen if kind.includes(whole)]
