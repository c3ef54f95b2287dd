"""The nodes to which a volume is tied by its node affinity."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.volumes.claims import pod_volumes
from inspector.model.backing import GCE_PD
from inspector.model.meta import NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import ZONE_LABELS, Node
from inspector.model.pod import Pod
from inspector.store.store import Store

_TOPOLOGY_IS_TRANSLATED = (GCE_PD, "ebs.csi.aws.com", "cinder.csi.openstack.org")


def affinity_of(store: Store, pv_name: str) -> NodeSelector | None:
    """As the scheduler reads it: a migrated PV's beta labels stand for today's, and its zone label binds it too."""
    pv = store.pvs.get(pv_name)
    if pv is None:
        return None
    required = pv.spec.node_affinity.required if pv.spec.node_affinity else None
    if required and any(term.match_fields for term in required.node_selector_terms):
        required = _by_labels_alone(required)
    backing = store.links.backings[pv_name]
    if not backing.in_tree_plugin or backing.driver not in _TOPOLOGY_IS_TRANSLATED:
        return required
    labels = pv.metadata.labels
    if required:
        terms = required.node_selector_terms
    elif key := next((each for each in ZONE_LABELS if labels.get(each)), None):
        terms = (NodeSelectorTerm((Requirement(key, "In", tuple(labels[key].split("__"))),)),)
    else:
        return None
    return NodeSelector(tuple(dict.fromkeys((*map(_without_beta_labels, terms), *terms))))


def _by_labels_alone(selector: NodeSelector) -> NodeSelector | None:
    """A volume's affinity is matched against a node's labels only, so what it asks of the node's name always holds."""
    terms = selector.node_selector_terms
    if any(term.match_fields and not term.match_expressions for term in terms):
        return None
    return NodeSelector(tuple(NodeSelectorTerm(term.match_expressions) for term in terms))


def _without_beta_labels(term: NodeSelectorTerm) -> NodeSelectorTerm:
    renamed = (
        replace(each, key=each.key.replace("failure-domain.beta.kubernetes.io/", "topology.kubernetes.io/"))
        for each in term.match_expressions
    )
    return replace(term, match_expressions=tuple(renamed))


def affinities(store: Store, pod: Pod) -> dict[str, NodeSelector]:
    """By PV."""
    return {each.pv: affinity for each in pod_volumes(store, pod) if (affinity := affinity_of(store, each.pv))}


class NodeFinder:
    """Finds the nodes that affinities admit, without a walk over all. Good until a node's labels change."""

    def __init__(self, store: Store) -> None:
        self._nodes = store.nodes
        self._by_label: dict[str, dict[str | None, list[str]]] = {}

    def admitted(self, affinities: Sequence[NodeSelector]) -> Iterator[Node]:
        fewest = min(map(self._candidates, affinities), key=len)
        nodes = (self._nodes[name] for name in fewest)
        return (node for node in nodes if all(admits(each, node) for each in affinities))

    def _candidates(self, affinity: NodeSelector) -> Collection[str]:
        found: set[str] = set()
        for term in affinity.node_selector_terms:
            options = [self._having(each) for each in term.match_expressions if each.operator == "In"]
            if not options:
                return self._nodes
            fewest = min(options, key=len)
            found.update(fewest)
        return found

    def _having(self, wanted: Requirement) -> list[str]:
        if wanted.key not in self._by_label:
            by_value = self._by_label[wanted.key] = {}
            for name, node in self._nodes.items():
                by_value.setdefault(node.metadata.labels.get(wanted.key), []).append(name)
        return [name for value in wanted.values for name in self._by_label[wanted.key].get(value, ())]
