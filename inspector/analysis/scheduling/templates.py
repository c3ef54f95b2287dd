"""From a workload's manifest to the pods that it would make, and how many more of those fit."""

from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from inspector.analysis.nodes.taint_meanings import NOT_READY_TAINTS
from inspector.analysis.pods.priorities import SYSTEM_PRIORITIES
from inspector.analysis.scheduling.fit import DEFAULT_FILTERS, FilterMaker
from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer, add_claim, add_ephemeral_claims
from inspector.analysis.scheduling.reasons import Filter, Plugin, Unknown, on_every_node
from inspector.model.meta import OwnerReference, key_of
from inspector.model.node import TAINT_PREFIX
from inspector.model.placement import Toleration
from inspector.model.pod import ClaimSource, Container, Pod, PodMeta, PodSpec, PodStatus, Volume
from inspector.model.template import WorkloadTemplate

# Counting stops here.
MOST_REPLICAS = 10_000
_DAEMON_SET_TOLERATES = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")


@dataclass(frozen=True, slots=True)
class ReplicaCount:
    """How many more pods of a template were placed, one after another."""

    placed: int
    wanted: int | None  # by the manifest; for a DaemonSet, the nodes that it selects
    certain: bool  # if not, something is unknown, and fewer may fit
    limit_reached: bool


class Replicas:
    """Makes the next pods of a template as its controller and the API server's defaults would."""

    def __init__(self, overlay: Overlay, template: WorkloadTemplate) -> None:
        self._overlay, self._template = overlay, template
        self._spec = _with_defaults(overlay, template)
        self.filters: tuple[FilterMaker, ...] = (*DEFAULT_FILTERS, self._admission_filter)

    def next_pod(self, start: int = 0) -> tuple[Pod, int]:
        """A pod under a name that is free, with its new claims in the overlay, and its ordinal."""
        overlay, template = self._overlay, self._template
        # Only a StatefulSet's pods have names that can be foreseen. The others get one that no real pod can have.
        mark = "-" if template.kind == "StatefulSet" else " "
        names = ((f"{template.name}{mark}{number}", number) for number in count(start))
        name, ordinal = next(each for each in names if overlay.pod(key_of(template.namespace, each[0])) is None)
        owners = () if template.kind == "Pod" else (OwnerReference(template.kind, template.name, controller=True),)
        metadata = PodMeta(name, template.namespace, labels=template.labels, owner_references=owners)
        own = tuple(
            Volume(name=volume, persistent_volume_claim=ClaimSource(f"{volume}-{name}")) for volume in template.claims
        )
        kept = tuple(each for each in self._spec.volumes if each.name not in template.claims)
        pod = Pod(metadata, replace(self._spec, volumes=kept + own), PodStatus(phase="Pending"))
        add_ephemeral_claims(overlay, pod)
        for volume, claim in template.claims.items():
            if key_of(template.namespace, f"{volume}-{name}") not in overlay.claims:
                add_claim(overlay, pod, f"{volume}-{name}", claim)
        return pod, ordinal

    def how_many_fit(self, nodes: list[str]) -> ReplicaCount:
        """How many more pods fit on these nodes. A DaemonSet gets at most one on each."""
        overlay, template = self._overlay, self._template
        open_nodes = set(nodes)
        placer = Placer(overlay, self.filters, among=open_nodes)
        placed, ordinal, certain = 0, 0, True
        with overlay.trial():
            while placed < MOST_REPLICAS:
                pod, ordinal = self.next_pod(ordinal)
                found = placer.place(pod)
                if found is None:
                    break
                placed, certain = placed + 1, certain and bool(found.fits)
                if template.kind == "DaemonSet":
                    open_nodes.remove(found.node)
        wanted = template.replicas
        if template.kind == "DaemonSet":
            wanted = sum(may_run_on(self._spec, overlay.nodes[name]) for name in nodes)
        return ReplicaCount(placed, wanted, certain, placed == MOST_REPLICAS)

    def _admission_filter(self, _: Overlay, __: Pod) -> Filter | None:
        if not self._template.runtime_class:
            return None
        what = f"RuntimeClass {self._template.runtime_class} may add overhead, a node selector and tolerations"
        return on_every_node(Unknown(Plugin.RESOURCES, what=what))


def _with_defaults(overlay: Overlay, template: WorkloadTemplate) -> PodSpec:
    spec = template.spec
    added = [Toleration(key, "Exists", effect="NoExecute") for key in NOT_READY_TAINTS]
    if template.kind == "DaemonSet":
        keys = (*_DAEMON_SET_TOLERATES, "network-unavailable") if spec.host_network else _DAEMON_SET_TOLERATES
        added += [Toleration(TAINT_PREFIX + key, "Exists", effect="NoSchedule") for key in keys]
    return replace(
        spec,
        containers=tuple(_container_defaults(each, spec) for each in spec.containers),
        init_containers=tuple(_container_defaults(each, spec) for each in spec.init_containers),
        tolerations=(*spec.tolerations, *added),
        priority=spec.priority or _priority_of(overlay, spec.priority_class_name),
    )


def _container_defaults(container: Container, spec: PodSpec) -> Container:
    """A limit without a request is also the request, and on the host's network each port is a host port."""
    resources = container.resources
    requests = (resources.limits or {}) | (resources.requests or {})
    ports = container.ports
    if spec.host_network:
        ports = tuple(replace(each, host_port=each.host_port or each.container_port) for each in ports)
    return replace(container, resources=replace(resources, requests=requests), ports=ports)


def _priority_of(overlay: Overlay, name: str) -> int:
    """PriorityClasses are not read, so the value is taken from a pod that has the class."""
    if not name or name in SYSTEM_PRIORITIES:
        return SYSTEM_PRIORITIES.get(name, 0)
    return next((pod.spec.priority for pod in overlay.store.pods.values() if pod.spec.priority_class_name == name), 0)
