"""Which rows are shown: by node, label, namespace and the filter that is typed in the app."""

from dataclasses import dataclass
from typing import Any

from inspector.model.meta import LabelSelector
from inspector.model.node import Node
from inspector.model.selectors import parse_selector, selects
from inspector.store.store import Store
from inspector.views.base import View, ViewContext
from inspector.views.cells import natural

GROUPINGS = ("zone", "pool", "type", "version")


@dataclass(frozen=True)
class Selection:
    node: str | None = None
    selector: LabelSelector | None = None
    namespace: str | None = None

    def has_node(self, store: Store, node: str) -> bool:
        if self.node is not None and node != self.node:
            return False
        return self.selector is None or node_matches(store, node, self.selector)

    def rows(self, view: View[Any], context: ViewContext, node: str) -> list[Any]:
        if not self.has_node(context.store, node):
            return []
        return [
            row for row in view.rows(context, node) if not self.namespace or self._in_namespace(view.namespace(row))
        ]

    def all_rows(self, view: View[Any], context: ViewContext) -> list[Any]:
        """In the view's own order."""
        store = context.store
        nodes = store.take(store.subscribe(view.kinds + view.follows)) if self.node is None else {self.node}
        found = [(node, row) for node in nodes for row in self.rows(view, context, node)]
        found.sort(key=lambda pair: (view.order(pair[1]), natural(pair[0]), pair[0], view.key(pair[1])))
        return [row for _, row in found]

    def _in_namespace(self, namespace: str | None) -> bool:
        return namespace is None or namespace == self.namespace


@dataclass(frozen=True)
class Filter:
    """`text`, `!text`, `-l selector` or `-g zone=a`; several words must all hold."""

    wanted: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    group: tuple[str, str] | None = None

    def has_node(self, store: Store, node: str) -> bool:
        if self.group is not None:
            return group_of(store.nodes.get(node), self.group[0]) == self.group[1]
        return self.selector is None or node_matches(store, node, self.selector)

    @classmethod
    def parse(cls, text: str) -> "Filter":
        text = text.strip()
        if text.startswith("-l"):
            return cls(selector=parse_selector(text[2:]))
        if text.startswith("-g "):
            by, _, name = text[3:].strip().partition("=")
            return cls(group=(by, name))
        words = [word for word in text.lower().split() if word not in ("!", "-")]
        return cls(tuple(w for w in words if not w.startswith("!")), tuple(w[1:] for w in words if w.startswith("!")))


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
