"""One test's share of a lab that other tests use too."""

import uuid

from tests.lab import objects

LABEL = "lab.example/scope"


class Scope:
    """Unique names and a namespace. What is made through it is deleted by close()."""

    def __init__(self, lab):
        self.lab = lab
        self.prefix = self.namespace = f"t{uuid.uuid4().hex[:7]}"
        self.driver = f"{self.prefix}.csi.example.com"
        self.labels = {LABEL: self.prefix}
        self.selector = f"{LABEL}={self.prefix}"
        self._made = []
        lab.create(objects.namespace(self.namespace))

    def name(self, suffix):
        return f"{self.prefix}-{suffix}"

    def create(self, *items):
        """Lab.create, with nodes labelled so that `selector` finds them."""
        made = []
        for item in objects.flatten(items):
            if item["kind"] == "Node":
                item = objects.merge(item, {"metadata": {"labels": self.labels}})
            made.append(self.lab.create(item))
            self._made.append(made[-1])
        return made[0] if len(items) == 1 and isinstance(items[0], dict) else made

    def node(self, suffix="node", *, labels=None, **options):
        """A live node (see Lab.add_node). Returns its name."""
        self._made.append(self.lab.add_node(self.name(suffix), labels=self.labels | (labels or {}), **options))
        return self.name(suffix)

    def volume(self, suffix="data", **options):
        """A PV of this scope's driver and a claim bound to it. Returns the name that both have."""
        options.setdefault("driver", self.driver)
        self.create(objects.bound_volume(self.name(suffix), self.namespace, **options))
        return self.name(suffix)

    def pod(self, name, node=None, **options):
        """A pod in this scope's namespace. Returns the object."""
        return self.create(objects.pod(name, node, self.namespace, **options))

    def close(self):
        lab = self.lab
        nodes = {item["metadata"]["name"] for item in self._made if item["kind"] == "Node"}
        for node in nodes:
            lab.kill_node(node, wait=False)
            lab.delete("leases", node, "kube-node-lease")
        # Workloads go before their pods and pods before their attachments, or controllers would make them again.
        self._delete(reversed(self._made))
        for kind in ("pods", "persistentvolumeclaims", "events"):
            self._delete(lab.list(kind, self.namespace))
        self._delete(item for item in lab.list("volumeattachments") if item["spec"]["nodeName"] in nodes)
        self._delete(item for item in lab.list("events", "default") if item["involvedObject"].get("name") in nodes)
        lab.delete("namespaces", self.namespace)

    def _delete(self, items):
        for item in items:
            self.lab.delete(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace"), force=True)
