"""The images that each node lists, the largest first."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.images import NodeImage, node_images, nodes_listing
from inspector.model.kinds import NODE_IMAGES, NODES, POD_REFERENCES, AnyKind
from inspector.model.units import size
from inspector.views.base import Column, Link, View, ViewContext, Want
from inspector.views.cells import NONE, Cell, Span, Tone, missing, some

_DIGEST_SHOWN = len("sha256:") + 12


def _digest(row: NodeImage) -> str:
    return next((name.partition("@")[2] for name in row.image.names if "@" in name and "<none>" not in name), "")


def _name(row: NodeImage, _: ViewContext) -> Cell:
    name, at, digest = row.name.partition("@")
    return name + at + digest[:_DIGEST_SHOWN]


def _nodes(row: NodeImage, context: ViewContext) -> Cell:
    count = nodes_listing(context.store, row.image)
    return missing(context.store, NODE_IMAGES) if count is None else str(count)


def _pods(row: NodeImage, context: ViewContext) -> Cell:
    if row.pods is None:
        return missing(context.store, POD_REFERENCES)
    return str(len(row.pods)) if row.pods else NONE


class Images(View[NodeImage]):
    """The table of container images on each node."""

    name = "images"
    preface_in_get = True
    kinds = (NODE_IMAGES, POD_REFERENCES)
    columns = (
        Column("NODE", lambda row, _: row.node, priority=0, names_node=True),
        Column("NAME", _name, priority=0, width=50),
        Column(
            "SIZE",
            lambda row, _: size(row.image.size_bytes),
            sort=lambda row, _: row.image.size_bytes,
            descending=True,
            priority=0,
            right=True,
            fields=("sizeBytes",),
        ),
        Column(
            "NODES",
            _nodes,
            sort=lambda row, context: nodes_listing(context.store, row.image),
            descending=True,
            priority=1,
            right=True,
            fields=("nodeCount",),
        ),
        Column(
            "PODS",
            _pods,
            sort=lambda row, _: len(row.pods or ()),
            descending=True,
            priority=1,
            right=True,
            fields=("podCount",),
        ),
        Column(
            "USED BY", lambda row, context: some(row.pods or []) or _pods(row, context), priority=6, fields=("pods",)
        ),
        Column("DIGEST", lambda row, _: _digest(row)[:_DIGEST_SHOWN] or NONE, wide=True),
    )
    fields = ("node", "name", "names", "digest", "sizeBytes", "pods", "nodeCount", "podCount")

    def wants(self, node: str | None) -> list[Want]:
        return [(NODE_IMAGES, None), (POD_REFERENCES, node)]

    def rows(self, context: ViewContext, node: str) -> Sequence[NodeImage]:
        return node_images(context.store, node)

    def key(self, row: NodeImage) -> str:
        return f"{row.name} {_digest(row) or row.image.size_bytes}"

    def record(self, row: NodeImage, context: ViewContext) -> dict[str, Any]:
        return {
            "node": row.node,
            "name": row.name,
            "names": list(row.image.names),
            "digest": _digest(row) or None,
            "sizeBytes": row.image.size_bytes,
            "pods": row.pods,
            "nodeCount": nodes_listing(context.store, row.image),
            "podCount": None if row.pods is None else len(row.pods),
        }

    def words(self, row: NodeImage) -> str:
        return " ".join((row.node, *row.image.names, *(row.pods or ())))

    def order(self, row: NodeImage) -> Any:
        return -(row.image.size_bytes or 0)

    def subject(self, row: NodeImage) -> tuple[AnyKind, str]:
        return NODES, row.node

    def link(self, row: NodeImage, context: ViewContext) -> Link | None:
        return Link(row.node, "pods", row.pods[0]) if row.pods else None

    def detail(self, row: NodeImage, context: ViewContext) -> list[Cell]:
        return [Span(f"Used by {', '.join(row.pods)}", Tone.DIM)] if row.pods else []

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        return [Span("A kubelet lists only its largest images, 50 by default. It may hold more.", Tone.DIM)]


VIEW = Images()
