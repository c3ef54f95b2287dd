"""The changes that a fix is made of. Each can say what to do, and do it to an overlay."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from msgspec.structs import replace

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.scheduling.folding import is_condition_taint
from inspector.analysis.scheduling.labels import equalities
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.wording import describe_requirement, figure, resource_name
from inspector.model.meta import NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import HOSTNAME, Node, Taint
from inspector.model.placement import NodeAffinity, PodAffinity, Toleration
from inspector.model.pod import Container, Pod, Resources
from inspector.model.quantity import counts_bytes

# No real node can have this name.
NEW_NODE = "(new node)"


class Change(ABC):
    """One step of a fix. Its text is an imperative clause."""

    @abstractmethod
    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        """Changes the overlay, or gives a changed pod."""


def _with(pod: Pod, **fields: object) -> Pod:
    return replace(pod, spec=replace(pod.spec, **fields))


@dataclass(frozen=True)
class RemoveGates(Change):
    """The pod's scheduling gates are lifted."""

    def __str__(self) -> str:
        return "wait for the controller that set the gates to remove them"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        return _with(pod, scheduling_gates=())


@dataclass(frozen=True)
class Tolerate(Change):
    """The pod gets a toleration."""

    taint: Taint

    def __str__(self) -> str:
        return f"add a toleration for {self.taint}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        toleration = Toleration(self.taint.key, "Equal", self.taint.value, self.taint.effect)
        return _with(pod, tolerations=(*pod.spec.tolerations, toleration))


@dataclass(frozen=True)
class ChangeSelector(Change):
    """A part of the pod's node selector or affinity is corrected, or dropped."""

    old: Requirement
    new: Requirement | None

    def __str__(self) -> str:
        if self.new is None:
            return f"stop requiring {describe_requirement(self.old)}"
        return f"change {describe_requirement(self.old)} to {describe_requirement(self.new)}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        affinity = pod.spec.affinity
        required = affinity.node_affinity.required
        terms = []
        # The selector goes into each term, which comes to the same.
        for term in required.node_selector_terms if required else [NodeSelectorTerm()]:
            parts = (*equalities(pod.spec.node_selector), *term.match_expressions)
            kept = tuple(filter(None, (self.new if each == self.old else each for each in parts)))
            terms.append(NodeSelectorTerm(kept, term.match_fields))
            if self.old in parts and not kept and not term.match_fields:
                return _with(pod, node_selector=None, affinity=replace(affinity, node_affinity=NodeAffinity()))
        changed = replace(affinity, node_affinity=NodeAffinity(NodeSelector(tuple(terms))))
        return _with(pod, node_selector=None, affinity=changed)


@dataclass(frozen=True)
class LowerRequest(Change):
    """The pod as a whole requests less."""

    resource: str
    most: int

    def __str__(self) -> str:
        if counts_bytes(self.resource):  # exactly, as a rounded figure may be too high
            return f"request at most {self.most >> 20}Mi of {self.resource}"
        return f"request at most {figure(self.resource, self.most)} {resource_name(self.resource)}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        amounts = overlay.requests(pod) | {self.resource: self.most}
        requests = {name: f"{value}m" if name == "cpu" else str(value) for name, value in amounts.items()}

        def bare(containers: tuple[Container, ...]) -> tuple[Container, ...]:
            return tuple(replace(each, resources=Resources()) for each in containers)

        containers = (*bare(pod.spec.containers), Container(resources=Resources(requests)))
        init = bare(pod.spec.init_containers)
        return _with(pod, containers=containers, init_containers=init, resources=None, overhead=None)


@dataclass(frozen=True)
class RaisePriority(Change):
    """A DaemonSet's pod gets the priority to preempt others."""

    priority: int

    def __str__(self) -> str:
        return "give the DaemonSet a higher priority class, such as system-node-critical, so that it preempts a pod"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        return _with(pod, priority=self.priority, preemption_policy="")


@dataclass(frozen=True)
class HonorTaints(Change):
    """A spread constraint stops counting domains whose nodes the pod cannot use."""

    key: str

    def __str__(self) -> str:
        return f"set nodeTaintsPolicy: Honor on the spread over {self.key}, so that tainted nodes do not count"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        constraints = tuple(
            replace(each, node_taints_policy="Honor") if each.topology_key == self.key else each
            for each in pod.spec.topology_spread_constraints
        )
        return _with(pod, topology_spread_constraints=constraints)


@dataclass(frozen=True)
class PreferSpread(Change):
    """A spread constraint becomes a preference."""

    key: str

    def __str__(self) -> str:
        return f"set whenUnsatisfiable: ScheduleAnyway on the spread over {self.key}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        kept = tuple(each for each in pod.spec.topology_spread_constraints if each.topology_key != self.key)
        return _with(pod, topology_spread_constraints=kept)


@dataclass(frozen=True)
class PreferAffinity(Change):
    """The pod's required pod affinity becomes a preference."""

    def __str__(self) -> str:
        return "make its pod affinity preferred instead of required"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        return _with(pod, affinity=replace(pod.spec.affinity, pod_affinity=PodAffinity()))


@dataclass(frozen=True)
class PreferAntiAffinity(Change):
    """The pod's required anti-affinity over one label becomes a preference."""

    key: str

    def __str__(self) -> str:
        return f"make its anti-affinity over {self.key} preferred instead of required"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        kept = tuple(each for each in pod.spec.affinity.pod_anti_affinity.required if each.topology_key != self.key)
        return _with(pod, affinity=replace(pod.spec.affinity, pod_anti_affinity=PodAffinity(kept)))


@dataclass(frozen=True)
class RemovePod(Change):
    """Another pod makes way."""

    key: str

    def __str__(self) -> str:
        return f"move or stop pod {self.key}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        if other := overlay.pod(self.key):
            overlay.remove_pod(other)
        return pod


@dataclass(frozen=True)
class Uncordon(Change):
    """A node is uncordoned."""

    node: str

    def __str__(self) -> str:
        return f"uncordon {self.node}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        overlay.uncordon(self.node)
        return pod


@dataclass(frozen=True)
class MendNode(Change):
    """A node loses the taints that Kubernetes gave it for its state."""

    node: str

    def __str__(self) -> str:
        return f"bring {self.node} back to health"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        overlay.put_node(_healthy(overlay.nodes[self.node]))
        return pod


@dataclass(frozen=True)
class AddNode(Change):
    """A healthy copy of a node joins, with the same DaemonSet pods."""

    like: str
    zone: str
    labels: tuple[tuple[str, str], ...] = ()  # in which it differs

    def __str__(self) -> str:
        if self.labels:
            return f"add a node with {' and '.join(f'{key}={value}' for key, value in self.labels)}"
        return (
            f"add one more node in zone {self.zone}, like {self.like}" if self.zone else f"add a node like {self.like}"
        )

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        model = _healthy(overlay.nodes[self.like])
        labels = {**model.metadata.labels, **dict(self.labels), HOSTNAME: NEW_NODE}
        metadata = replace(model.metadata, name=NEW_NODE, labels=labels)
        node = replace(model, metadata=metadata, spec=replace(model.spec, unschedulable=False))
        overlay.put_node(node, overlay.csi_node(self.like))
        for agent in [each for each in overlay.pods_on(self.like) if belongs_to_node(each)]:
            overlay.put_pod(replace(agent, metadata=replace(agent.metadata, name=f"{agent.name} {NEW_NODE}")), NEW_NODE)
        return pod


@dataclass(frozen=True)
class Unpin(Change):
    """A claim loses its `selected-node`."""

    claim: str

    def __str__(self) -> str:
        return f"remove the annotation volume.kubernetes.io/selected-node from claim {self.claim}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        claim = overlay.claims[self.claim]
        annotations = replace(claim.metadata.annotations, selected_node="")
        overlay.put_claim(replace(claim, metadata=replace(claim.metadata, annotations=annotations)))
        return pod


@dataclass(frozen=True)
class ChangeClass(Change):
    """A claim is made again with a class that exists."""

    claim: str
    storage_class: str

    def __str__(self) -> str:
        return f"create claim {self.claim} again with storageClassName: {self.storage_class}"

    def apply(self, overlay: Overlay, pod: Pod) -> Pod:
        claim = overlay.claims[self.claim]
        metadata = replace(claim.metadata, annotations=replace(claim.metadata.annotations, storage_class=None))
        spec = replace(claim.spec, storage_class_name=self.storage_class)
        overlay.put_claim(replace(claim, metadata=metadata, spec=spec))
        return pod


def _healthy(node: Node) -> Node:
    taints = tuple(each for each in node.spec.taints if not is_condition_taint(each))
    return replace(node, spec=replace(node.spec, taints=taints))
