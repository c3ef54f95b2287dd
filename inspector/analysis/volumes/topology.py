"""The nodes to which a volume is tied by its node affinity."""

from inspector.analysis.volumes.claims import pod_volumes
from inspector.model.meta import NodeSelector, Requirement
from inspector.model.pod import Pod
from inspector.store.store import Store


def affinity_of(store: Store, pv_name: str) -> NodeSelector | None:
    pv = store.pvs.get(pv_name)
    return pv.spec.node_affinity.required if pv and pv.spec.node_affinity else None


def affinities(store: Store, pod: Pod) -> dict[str, NodeSelector]:
    """By PV."""
    return {each.pv: affinity for each in pod_volumes(store, pod) if (affinity := affinity_of(store, each.pv))}


def describe_affinity(selector: NodeSelector) -> str:
    terms = (term.match_expressions + term.match_fields for term in selector.node_selector_terms)
    return " or ".join(" and ".join(map(_describe, term)) for term in terms)


def _describe(requirement: Requirement) -> str:
    if requirement.operator == "In" and len(requirement.values) == 1:
        return f"{requirement.key}={requirement.values[0]}"
    values = f" ({', '.join(requirement.values)})" if requirement.values else ""
    return f"{requirement.key} {requirement.operator}{values}"
