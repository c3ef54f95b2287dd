"""Places pods on an overlay one after another, each taking its room."""

from collections import deque
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import json
from msgspec.structs import asdict, replace

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.scheduling.binding import assume_bindings, volume_affinities
from inspector.analysis.scheduling.domains import term_requirements
from inspector.analysis.scheduling.fit import DEFAULT_FILTERS, FilterMaker, NodeFit, PodFilters
from inspector.analysis.scheduling.labels import equalities
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import (
    Avoids,
    Cordoned,
    Insufficient,
    LabelMismatch,
    Untolerated,
    VolumeElsewhere,
)
from inspector.model.kinds import DEPLOYMENTS, JOBS, STATEFUL_SETS, STORAGE_CLASSES
from inspector.model.meta import NodeSelector, NodeSelectorTerm, OwnerReference, Requirement
from inspector.model.placement import NodeAffinity
from inspector.model.pod import Pod, PodStatus
from inspector.model.storage import ClaimMeta, ClaimSpec, ClaimStatus, ClaimTemplateSpec, PersistentVolumeClaim
from inspector.model.workload import BatchJob, Deployment, StatefulSet
from inspector.store.store import Store

# No placement can take these away, and they hold alike for all pods that share a search.
_LASTING = (Cordoned, Untolerated, LabelMismatch, Insufficient, VolumeElsewhere, Avoids)
# After this many nodes that may or may not fit, one that certainly does is no longer expected.
_UNDECIDED_ENOUGH = 20
# Stands for the default class where the classes are not known. No class can have this name.
UNKNOWN_CLASS = "(default)"


@dataclass(slots=True)
class _Search:
    """The nodes that are still worth trying for pods of one shape, the next to try first."""

    names: deque[str]
    easings: int  # the overlay's count when the list was made


class Placer:
    """Finds nodes that pass every filter, and takes them in turn.

    The scheduler also scores nodes and breaks ties by chance, so this shows that a placement exists, and not which
    one will be made. A pod that finds no node after others were placed might have found one in another order.
    """

    def __init__(
        self, overlay: Overlay, filters: Sequence[FilterMaker] = DEFAULT_FILTERS, among: Container[str] | None = None
    ) -> None:
        """With `among`, only those nodes are tried. Names may be taken out of it later, but not added."""
        self.overlay, self._filters, self._among = overlay, filters, among
        self._searches: dict[Hashable, _Search] = {}

    def find_node(self, pod: Pod) -> NodeFit | None:
        """A node that fits, or else one that may. None if every node is ruled out."""
        undecided: list[NodeFit] = []
        for found in self.possible_nodes(pod):
            if found.fits:
                return found
            undecided.append(found)
            if len(undecided) == _UNDECIDED_ENOUGH:
                break
        return undecided[0] if undecided else None

    def possible_nodes(self, pod: Pod) -> Iterator[NodeFit]:
        """The nodes that are not ruled out for a pod that is on no node. Stop reading before the overlay changes."""
        filters, nodes = PodFilters(self.overlay, pod, self._filters), self.overlay.nodes
        names = self._search(pod).names
        for _ in range(len(names)):
            node = nodes.get(names[0]) if self._among is None or names[0] in self._among else None
            reason = None if node is None else filters.refusal(node)
            if node is None or isinstance(reason, _LASTING):
                names.popleft()
                continue
            names.rotate(-1)
            if reason is None:
                found = filters.check(node)
                if found.fits is not False:
                    yield found
            elif reason.everywhere:
                return

    def place(self, pod: Pod, node: str | None = None) -> NodeFit | None:
        """Puts the pod on the node that `find_node` gives, or unchecked on the one that is named."""
        found = self.find_node(pod) if node is None else NodeFit(node, True)
        if found is not None:
            if pod.spec.volumes:
                assume_bindings(self.overlay, pod, self.overlay.nodes[found.node])
            self.overlay.put_pod(pod, found.node)
        return found

    def _search(self, pod: Pod) -> _Search:
        overlay, spec = self.overlay, pod.spec
        ties = volume_affinities(overlay, pod)
        avoided = [term_requirements(term, pod) for term in spec.affinity.pod_anti_affinity.required]
        scope = pod.metadata.namespace if avoided else ""
        shape = (spec.tolerations, spec.node_selector, spec.affinity, overlay.requests(pod), ties, avoided, scope)
        key = json.encode(shape)
        search = self._searches.get(key)
        if search is None or search.easings != overlay.easings:
            names = deque(_narrowest(overlay, (*_selectors(pod), *ties)))
            names.rotate(-overlay.changes)  # so that different workloads do not all start with the same node
            search = self._searches[key] = _Search(names, overlay.easings)
        return search


def nodes_worth_trying(overlay: Overlay, pod: Pod) -> list[str]:
    """The nodes where the pod's volumes may be, or else those that its selectors may admit. No other can take it."""
    ties = volume_affinities(overlay, pod)
    return [name for name in dict.fromkeys(_narrowest(overlay, ties or _selectors(pod))) if name in overlay.nodes]


def _selectors(pod: Pod) -> list[NodeSelector]:
    own = NodeSelector((NodeSelectorTerm(equalities(pod.spec.node_selector)),))
    required = pod.spec.affinity.node_affinity.required
    return [own] if required is None else [own, required]


def _narrowest(overlay: Overlay, selectors: Iterable[NodeSelector]) -> Collection[str]:
    """As few nodes as the labels' index can give, among which are all that the selectors admit."""
    best: Collection[str] = overlay.nodes
    for selector in selectors:
        parts = [_nodes_for(overlay, term) for term in selector.node_selector_terms]
        if sum(map(len, parts)) < len(best):
            best = parts[0] if len(parts) == 1 else dict.fromkeys(name for part in parts for name in part)
    return best


def _nodes_for(overlay: Overlay, term: NodeSelectorTerm) -> Collection[str]:
    options: list[Collection[str]] = [overlay.nodes]
    options += [each.values for each in term.match_fields if each.operator == "In"]
    for each in term.match_expressions:
        if each.operator == "In" and len(each.values) == 1:
            options.append(overlay.names_with_label(each.key, each.values[0]))
        elif each.operator == "In":
            options.append([name for value in each.values for name in overlay.names_with_label(each.key, value)])
    return min(options, key=len)


def replacement(overlay: Overlay, pod: Pod) -> Pod:
    """Takes a pod off its node, and gives the pod that its controller is assumed to make in its place.

    That has the same name and spec, no node and no status. Its ephemeral volumes get new claims in the overlay.
    If its template names a node, no other admits it.
    """
    overlay.remove_pod(pod)
    metadata = replace(pod.metadata, deletion_timestamp=None) if pod.deleting else pod.metadata
    spec = replace(pod.spec, node_name="")
    if node := node_of_template(overlay.store, pod):
        only_there = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))
        spec = replace(spec, affinity=replace(spec.affinity, node_affinity=NodeAffinity(NodeSelector((only_there,)))))
    fresh = Pod(metadata, spec, PodStatus(phase="Pending"))
    add_ephemeral_claims(overlay, fresh)
    return fresh


def node_of_template(store: Store, pod: Pod) -> str:
    """The nodeName in the template of the pod's workload, if that is known and has one."""
    ref = workload_of(pod)
    owner: Deployment | StatefulSet | BatchJob | None = None
    if ref.kind == "deployment":
        owner = store.all(DEPLOYMENTS).get(ref.key)
    elif ref.kind == "statefulset":
        owner = store.all(STATEFUL_SETS).get(ref.key)
    elif ref.kind == "job":
        owner = store.all(JOBS).get(ref.key)
    return owner.spec.template.spec.node_name if owner else ""


def add_ephemeral_claims(overlay: Overlay, pod: Pod) -> None:
    """Puts into the overlay the claims that the ephemeral volume controller would make for a new pod."""
    for volume in pod.spec.volumes:
        if volume.ephemeral is not None:
            add_claim(overlay, pod, f"{pod.name}-{volume.name}", volume.ephemeral.volume_claim_template.spec)


def add_claim(overlay: Overlay, pod: Pod, name: str, template: ClaimTemplateSpec) -> None:
    """Puts into the overlay a new claim that belongs to the pod."""
    claim = new_claim(overlay, pod.metadata.namespace, name, template)
    owner = OwnerReference(kind="Pod", name=pod.name, uid=pod.metadata.uid, controller=True)
    overlay.put_claim(replace(claim, metadata=replace(claim.metadata, owner_references=(owner,))))


def new_claim(
    overlay: Overlay, namespace: str, name: str, template: ClaimTemplateSpec, volume: str = ""
) -> PersistentVolumeClaim:
    """A claim as it is just after it was created. It has the default class if the template names none."""
    fields = asdict(template)
    if template.storage_class_name is None:
        fields["storage_class_name"] = _default_class(overlay)
    status = ClaimStatus("Bound" if volume in overlay.store.pvs else "Pending")
    return PersistentVolumeClaim(ClaimMeta(name, namespace), ClaimSpec(**fields, volume_name=volume), status)


def _default_class(overlay: Overlay) -> str:
    defaults = [each for each in overlay.store.all(STORAGE_CLASSES).values() if each.is_default]
    if not defaults:
        return "" if overlay.store.coverage(STORAGE_CLASSES).whole else UNKNOWN_CLASS
    return max(defaults, key=lambda each: str(each.metadata.creation_timestamp)).name
