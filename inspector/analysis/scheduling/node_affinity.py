"""Which nodes a node selector or a required node affinity admits."""

from inspector.model.meta import NodeSelector, NodeSelectorTerm, Requirement
from inspector.model.node import Node
from inspector.model.placement import Placement
from inspector.model.selectors import meets


def unmet(term: NodeSelectorTerm, node: Node) -> list[Requirement]:
    """The parts of a term that the node does not meet."""
    failing = [each for each in term.match_expressions if not meets(each, node.metadata.labels)]
    if term.match_fields:
        fields = {"metadata.name": node.name}
        failing += [each for each in term.match_fields if not meets(each, fields)]
    return failing


def admits(selector: NodeSelector | None, node: Node) -> bool:
    """Whether the node meets one of the terms. No selector admits every node; a term without parts admits none."""
    return selector is None or any(
        (term.match_expressions or term.match_fields) and not unmet(term, node) for term in selector.node_selector_terms
    )


def may_run_on(placement: Placement, node: Node) -> bool:
    """Whether the node meets a pod's node selector and required node affinity."""
    if placement.node_selector and not placement.node_selector.items() <= node.metadata.labels.items():
        return False
    return admits(placement.affinity.node_affinity.required, node)
