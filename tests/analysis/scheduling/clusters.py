"""Seeded random clusters that mix every scheduling constraint, and small builders for the other tests."""

import random

from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.model import kinds
from inspector.model.changes import Health, Put
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.store.store import Store
from tests.lab import objects as o

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "example.com/gpu"
NAMESPACES = {"shop": {"team": "a"}, "blog": {"team": "a"}, "batch": {"team": "b"}}
PRIORITIES = {"low": -5, "high": 1000}
LIMITED, SIZED = "limited.example.com", "sized.example.com"


def store_of(*items, coverage=None):
    """Every kind that scheduling reads is complete, unless `coverage` says otherwise."""
    store, by_kind = Store(), {}
    for item in o.flatten(items):
        if kind := kinds.kind_of(item):
            by_kind.setdefault(kind, []).append(decode_object(kind, item))
    for kind in {*SCHEDULING_KINDS, kinds.BUDGETS, *by_kind}:
        known = (coverage or {}).get(kind, COMPLETE)
        if known.has_data:
            store.apply(Put(kind, by_kind.get(kind, []), 0, listed=True))
        store.apply(Health(kind, known, 0))
    return store


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values) or None}


def node_terms(*terms):
    return {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}


def tied_to(key, *values):
    """For the spec of a PV."""
    return {"nodeAffinity": {"required": node_terms([expression(key, "In", *values)])}}


def pinned_to(node):
    """The affinity that a DaemonSet gives its pod."""
    term = {"matchFields": [expression("metadata.name", "In", node)]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


def pod_term(app, key=HOST, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}


def avoiding(app, key=HOST, **more):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [pod_term(app, key, **more)]}}}


def spread(app, key=ZONE, **more):
    return {"topologySpreadConstraints": [pod_term(app, key, maxSkew=1, whenUnsatisfiable="DoNotSchedule") | more]}


def storage_class(name, provisioner=o.DRIVER, mode="WaitForFirstConsumer", *, annotations=None, **body):
    body = {"provisioner": provisioner, "volumeBindingMode": mode, **body}
    return o.build("storage.k8s.io/v1", "StorageClass", name, None, body, annotations=annotations)


def priority_class(name, value):
    return o.build("scheduling.k8s.io/v1", "PriorityClass", name, None, {"value": value})


def pending(name, namespace="default", *, ago=600, message="0/3 nodes are available.", **more):
    """A pod that the scheduler has found no node for."""
    condition = o.condition("PodScheduled", False, "Unschedulable", message, ago=ago)
    status = {"conditions": [condition]} | more.pop("status", {})
    return o.pod(name, None, namespace, age=ago, status=status, **more)


def foundations():
    """What all random clusters share."""
    zonal = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}]
    return [
        [o.namespace(name, labels=labels) for name, labels in NAMESPACES.items()],
        [priority_class(name, value) for name, value in PRIORITIES.items()],
        o.csidriver(LIMITED),
        o.csidriver(SIZED, spec={"storageCapacity": True}),
        storage_class("anywhere", LIMITED),
        storage_class("zonal", LIMITED, allowedTopologies=zonal),
        storage_class("sized", SIZED),
        storage_class("local", "kubernetes.io/no-provisioner"),
        storage_class("at-once", LIMITED, "Immediate"),
    ]


class RandomCluster:
    """`items` has the nodes, their pods and volumes, and pods without a node, in an order that a server accepts."""

    def __init__(self, seed, nodes, waiting):
        self._random = random.Random(seed)
        self._count = 0
        self._claims = {name: [] for name in NAMESPACES}
        self.items = []
        self.nodes = [f"n{number}" for number in range(nodes)]
        for name in self.nodes:
            self._add_node(name)
        self._add_capacities()
        for _ in range(nodes * 5 // 2):
            self._add_pod(self._pick(*self.nodes, "gone"))
        for _ in range(waiting):
            self._add_pod(None)

    def _pick(self, *options):
        return self._random.choice(options)

    def _chance(self, share):
        return self._random.random() < share

    def _some(self, make, most=2):
        return [make() for _ in range(self._random.randint(1, most))]

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}-{self._count}"

    def _add_node(self, name):
        labels = {"pool": self._pick("web", "web", "db", None), "rank": self._pick("1", "5", "9", "x", None)}
        taints = ["team=a:NoSchedule", "team=b:NoExecute", "spot:NoSchedule", "soft:PreferNoSchedule"]
        extra = {GPU: self._pick("2", "4", None), "ephemeral-storage": self._pick("10Gi", "100Gi")}
        node = o.node(
            name, cpu=self._pick("2", "3900m", "8"), memory=self._pick("4Gi", "16Gi"), pods=self._pick(3, 20, 20, 110),
            zone=self._pick("a", "a", "b", "b", "c", "c", None), labels=labels, unschedulable=self._chance(0.08),
            taints=[each for each in taints if self._chance(0.08)], status={"allocatable": extra, "capacity": extra},
        )  # fmt: skip
        self.items.append(node)
        if self._chance(0.9):
            self.items.append(o.csinode(name, {LIMITED: self._pick(0, 1, 2, 3, None), SIZED: self._pick(2, None)}))
        for _ in range(self._pick(0, 1, 2)):
            spec = tied_to(HOST, name) | {"storageClassName": "local", "volumeMode": self._pick(None, None, "Block")}
            source, labels = {"local": {"path": "/mnt"}}, {"disk": self._pick("ssd", "hdd")}
            self.items.append(
                o.pv(self._name("free"), source=source, size=self._pick("1Gi", "5Gi"), spec=spec, labels=labels)
            )
        if self._chance(0.3):
            left = self._name("left")
            self.items += [o.pv(left, driver=LIMITED), o.attachment(left, name, driver=LIMITED, status=None)]

    def _add_capacities(self):
        for zone in ("a", "b", None):
            body = {"storageClassName": "sized", "nodeTopology": zone and {"matchLabels": {ZONE: zone}}}
            body |= {"capacity": self._pick("2Gi", "50Gi"), "maximumVolumeSize": self._pick(None, "1Gi", "4Gi")}
            self.items.append(o.build("storage.k8s.io/v1", "CSIStorageCapacity", self._name("room"), "shop", body))

    def _add_pod(self, node):
        namespace = self._pick("shop", "shop", "shop", "blog", "batch")
        spec = {"containers": self._some(self._container), "priorityClassName": self._pick(None, None, *PRIORITIES)}
        if self._chance(0.2):
            restart = {"restartPolicy": self._pick("Always", None)}
            spec["initContainers"] = self._some(lambda: self._container() | restart)
        if self._chance(0.5):
            spec["tolerations"] = self._some(self._toleration)
        affinity = {}
        if self._chance(0.2 if node is None else 0.07):
            affinity["podAntiAffinity"] = {REQUIRED: self._some(lambda: self._pod_term(HOST, HOST, HOST, ZONE, "rank"))}
        if node is None:
            affinity |= self._wishes(spec)
        spec["affinity"] = affinity or None
        claims = self._some(lambda: self._claim(namespace, node)) if self._chance(0.35) else []
        volumes = [self._inline_disk()] if self._chance(0.15) else []
        labels = {"app": self._pick("web", "db", "cache", "queue"), "revision": self._pick("1", "2", None)}
        pod = o.pod(
            self._name("pod"), node, namespace, claims=list(dict.fromkeys(claims)), volumes=volumes, spec=_clean(spec),
            labels=labels, phase="Succeeded" if node and self._chance(0.05) else None,
            deleting=bool(node) and self._chance(0.1), finalizers=["example.com/hold"] if node else None,
        )  # fmt: skip
        if node is None and self._chance(0.06):
            pod["status"] = {"phase": "Pending", "nominatedNodeName": self._pick(*self.nodes)}
        self.items.append(pod)

    def _wishes(self, spec):
        """Adds a selector and spread constraints to the spec, and returns the affinities."""
        affinity = {}
        if self._chance(0.15):
            spec["nodeSelector"] = {"pool": self._pick("web", "web", "db", "none")}
        if self._chance(0.25):
            affinity["nodeAffinity"] = {REQUIRED: node_terms(*self._some(lambda: self._some(self._node_expression)))}
        elif self._chance(0.04):
            affinity |= pinned_to(self._pick(*self.nodes))["affinity"]
        if self._chance(0.2):
            affinity["podAffinity"] = {REQUIRED: self._some(lambda: self._pod_term(HOST, ZONE, ZONE, "pool"))}
        if self._chance(0.35):
            keys = self._random.sample([ZONE, HOST, "pool"], self._pick(1, 1, 2))
            spec["topologySpreadConstraints"] = [self._spread(key) for key in keys]
        return affinity

    def _container(self):
        requests = {"cpu": self._pick(None, "100m", "250m", "0.7"), "memory": self._pick(None, "200M", "1Gi")}
        limits = {GPU: self._pick("1", "2")} if self._chance(0.06) else None
        if self._chance(0.05):
            requests["ephemeral-storage"] = "6Gi"
        found = o.container(self._name("c"), resources={"requests": requests, "limits": limits})
        if self._chance(0.15):
            port = {"containerPort": 80, "hostPort": self._pick(80, 81), "protocol": self._pick("TCP", None, "UDP")}
            # The server refuses a pod that has the very same host port twice.
            found["ports"] = [port | {"hostIP": self._pick(None, "10.0.0.1", f"10.1.0.{self._count % 250}")}]
        return found

    def _toleration(self):
        return self._pick(
            {"operator": "Exists"},
            {"key": "team", "operator": "Exists"},
            {"key": "team", "value": "a"},
            {"key": "team", "value": "b", "effect": "NoSchedule"},
            {"key": "team", "value": "b", "effect": "NoExecute", "tolerationSeconds": 0},
            {"operator": "Exists", "effect": "NoSchedule"},
            {"key": "spot"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        )

    def _node_expression(self):
        return self._pick(
            expression(ZONE, "In", "a", "b"),
            expression(ZONE, "NotIn", "a"),
            expression("pool", "Exists"),
            expression("pool", "DoesNotExist"),
            expression("rank", "Gt", "1"),
            expression("rank", "Lt", "9"),
        )

    def _selector(self):
        app = self._pick("web", "db", "cache", "queue", "absent")
        if self._chance(0.7):
            return {"matchLabels": {"app": app}}
        expressions = (expression("app", "In", app, "db"), expression("app", "NotIn", app), expression("app", "Exists"))
        return self._pick({}, None, *({"matchExpressions": [each]} for each in expressions))

    def _pod_term(self, *keys):
        term = {"topologyKey": self._pick(*keys), "labelSelector": self._selector()}
        if self._chance(0.2):
            term["namespaces"] = [self._pick(*NAMESPACES)]
        if self._chance(0.2):
            term["namespaceSelector"] = self._pick({}, {"matchLabels": {"team": self._pick("a", "b")}})
        if term["labelSelector"] and self._chance(0.2):
            term[self._pick("matchLabelKeys", "mismatchLabelKeys")] = ["revision"]
        return term

    def _spread(self, key):
        found = {"topologyKey": key, "maxSkew": self._pick(1, 1, 2), "labelSelector": self._selector()}
        found["whenUnsatisfiable"] = "ScheduleAnyway" if self._chance(0.1) else "DoNotSchedule"
        found["nodeAffinityPolicy"] = self._pick(None, "Honor", "Ignore")
        found["nodeTaintsPolicy"] = self._pick(None, "Honor", "Ignore")
        if found["whenUnsatisfiable"] == "DoNotSchedule" and self._chance(0.2):
            found["minDomains"] = self._pick(2, 4)
        if found["labelSelector"] and self._chance(0.2):
            found["matchLabelKeys"] = ["revision"]
        return found

    def _inline_disk(self):
        disk, read_only = self._pick("one", "two"), self._chance(0.5)
        source = self._pick(
            {"iscsi": {"targetPortal": "10.0.0.9:3260", "iqn": f"iqn.2001-04.com.example:{disk}", "lun": 0}},
            {"rbd": {"monitors": [self._pick("10.0.0.7:6789", "10.0.0.8:6789")], "image": disk}},
            {"gcePersistentDisk": {"pdName": disk}},
            {"awsElasticBlockStore": {"volumeID": f"vol-{disk}"}},
        )
        return {"name": "disk", **{key: value | {"readOnly": read_only} for key, value in source.items()}}

    def _claim(self, namespace, node):
        if self._claims[namespace] and self._chance(0.3):
            return self._pick(*self._claims[namespace])
        name = self._name("claim")
        if node is None and self._chance(0.03):
            return name
        if node is not None or self._chance(0.4):
            self._add_bound(name, namespace)
            self._claims[namespace].append(name)
        else:
            self._add_unbound(name, namespace)
        return name

    def _add_bound(self, name, namespace):
        zone = self._pick("a", "b", "c")
        more = self._pick(
            {},
            {"spec": tied_to(ZONE, zone)},
            {"spec": tied_to(HOST, *self._random.sample(self.nodes, 3))},
            {"labels": {ZONE: self._pick(zone, "a__b")}},
            {"labels": {"failure-domain.beta.kubernetes.io/zone": zone}},
        )
        modes = [self._pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")]
        self.items += o.bound_volume(name, namespace, driver=self._pick(LIMITED, LIMITED, SIZED), modes=modes, **more)

    def _add_unbound(self, name, namespace):
        of_class = self._pick(*("anywhere", "zonal", "sized", "local") * 4, "at-once", "absent", "")
        spec = {"storageClassName": of_class}
        annotations = None
        if of_class == "local" and self._chance(0.3):
            spec |= self._pick({"selector": {"matchLabels": {"disk": "ssd"}}}, {"volumeMode": "Block"})
        if self._chance(0.12):
            annotations = {"volume.kubernetes.io/selected-node": self._pick(*self.nodes, "gone")}
        if self._chance(0.15):
            reserved = tied_to(ZONE, "c") | {"storageClassName": of_class}
            self.items.append(o.pv(self._name("kept"), claim=f"{namespace}/{name}", size="2Gi", spec=reserved))
        size = self._pick("1Gi", "1Gi", "3Gi", "20Gi")
        self.items.append(o.pvc(name, namespace, size=size, spec=spec, annotations=annotations, status=None))


def _clean(spec):
    """Without nulls, and without a host port that the pod has already."""
    seen = set()
    for container in spec["containers"]:
        for port in container.get("ports", ()):
            use = port["hostPort"], port["protocol"] or "TCP", port["hostIP"]
            if use in seen:
                container["ports"] = None
            seen.add(use)
    return _without_nulls(spec)


def _without_nulls(value):
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
