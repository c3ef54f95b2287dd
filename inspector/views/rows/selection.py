"""Which rows are shown: by node, label and namespace."""

from dataclasses import dataclass
from typing import Any

from inspector.model.meta import NO_NODE, LabelSelector
from inspector.model.node import Node
from inspector.model.selectors import selects
from inspector.store.store import Store
from inspector.views.base import View, ViewContext
from inspector.views.cells import natural

GROUPINGS = ("zone", "pool", "type", "version")


@dataclass(frozen=True)
class Selection:
    """The node, the node labels and the namespace that rows must match."""

    node: str | None = None
    selector: LabelSelector | None = None
    namespace: str | None = None

    def has_node(self, store: Store, node: str) -> bool:
        if self.node is not None and node != self.node:
            return False
        return self.selector is None or node_matches(store, node, self.selector)

    def rows(self, view: View[Any], context: ViewContext, node: str) -> list[Any]:
        if view.sums_up:
            return self._sums(view, context) if node == (self.node or NO_NODE) else []
        if not self.has_node(context.store, node):
            return []
        return [
            row for row in view.rows(context, node) if not self.namespace or self._in_namespace(view.namespace(row))
        ]

    def all_rows(self, view: View[Any], context: ViewContext) -> list[Any]:
        """In the view's own order."""
        return [row for _, row in self.rows_by_node(view, context)]

    def rows_by_node(self, view: View[Any], context: ViewContext) -> list[tuple[str, Any]]:
        """Each row with its node, in the view's own order."""
        store = context.store
        nodes = store.take(store.subscribe(view.kinds + view.follows)) if self.node is None else {self.node}
        found = [(node, row) for node in nodes for row in self.rows(view, context, node)]
        found.sort(key=lambda pair: (view.order(pair[1]), natural(pair[0]), pair[0], view.key(pair[1])))
        return found

    def _sums(self, view: View[Any], context: ViewContext) -> list[Any]:
        rows = [
            row for row in view.rows(context, NO_NODE) if not self.namespace or self._in_namespace(view.namespace(row))
        ]
        if self.node is None and self.selector is None:
            return rows
        return [row for row in rows if any(self.has_node(context.store, name) for name in view.summed_nodes(row))]

    def _in_namespace(self, namespace: str | None) -> bool:
        return namespace is None or namespace == self.namespace


def node_matches(store: Store, name: str, selector: LabelSelector) -> bool:
    node = store.nodes.get(name)
    return node is not None and selects(selector, node.metadata.labels)


def group_of(node: Node | None, by: str) -> str:
    """`by` is one of GROUPINGS, or a label."""
    if node is None:
        return ""
    match by:
        case "zone":
            return node.zone
        case "pool":
            return node.pool
        case "type":
            return node.instance_type
        case "version":
            return node.status.node_info.kubelet_version
    return node.metadata.labels.get(by, "")
