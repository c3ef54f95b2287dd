"""The nodes to which a volume is tied by its node affinity."""

from msgspec.structs import replace

from inspector.model.backing import GCE_PD
from inspector.model.meta import NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import ZONE_LABELS
from inspector.model.pod import Pod
from inspector.store.store import Store

_TOPOLOGY_IS_TRANSLATED = (GCE_PD, "ebs.csi.aws.com", "cinder.csi.openstack.org")


def affinity_of(store: Store, pv_name: str) -> NodeSelector | None:
    """A PV's node affinity. A migrated PV's beta labels stand for today's, and its zone label ties it too."""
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
    """The node affinity of each of the pod's volumes that has one, by the PV's name."""
    claims = filter(None, map(store.claims.get, pod.claim_keys()))
    names = (claim.spec.volume_name for claim in claims)
    return {name: affinity for name in names if (affinity := affinity_of(store, name))}
