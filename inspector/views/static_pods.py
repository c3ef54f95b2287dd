"""Static pods: one row for each manifest, and for each pod that has none."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.kubelet.static_pods import StaticPod, StaticState, static_pods
from inspector.analysis.pods.status import summarize
from inspector.audit.finding import Finding
from inspector.model.kinds import KUBELET_REPORTS, MANIFESTS, NODES, POD_DEFINITIONS, PODS, AnyKind
from inspector.model.meta import split_key
from inspector.model.refs import ObjectRef
from inspector.store.dirty import Output
from inspector.views.base import Column, Link, View, ViewContext, Want
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone
from inspector.views.usage import usage_wants

_ORDER = list(StaticState)
_TONES = {StaticState.RUNNING: Tone.GOOD, StaticState.UNKNOWN: Tone.DIM, StaticState.NO_MANIFEST: Tone.WARN}


def state_cell(row: StaticPod) -> Span:
    return Span(row.state, _TONES.get(row.state, Tone.BAD))


def _status(row: StaticPod) -> str | None:
    return summarize(row.mirror).status if row.mirror and row.state is not StaticState.SHADOWED else None


def _file(row: StaticPod, context: ViewContext) -> Cell:
    if row.manifest:
        return row.manifest.name
    return NONE if context.store.coverage(MANIFESTS).covers_node(row.node) else UNKNOWN


class StaticPods(View[StaticPod]):
    """The table of static pods on each node."""

    name = "static-pods"
    kinds = (PODS, NODES)
    follows = (MANIFESTS, POD_DEFINITIONS, KUBELET_REPORTS, Output.FINDINGS)
    columns = (
        Column("NODE", lambda row, _: row.node, priority=1, names_node=True),
        Column("FILE", _file, priority=0, needs=(MANIFESTS,)),
        Column("NAMESPACE", lambda row, _: split_key(row.key)[0] or NONE, priority=4, width=20),
        Column("NAME", lambda row, _: split_key(row.key)[1] or NONE, priority=0, width=44),
        Column("STATE", lambda row, _: state_cell(row), priority=0),
        Column("STATUS", lambda row, _: _status(row) or NONE, priority=3),
        Column("SOURCE", lambda row, _: row.source, priority=6),
        Column("HASH", lambda row, _: row.hash or NONE, priority=7),
        Column("REASON", lambda row, _: row.reason, descending=True, priority=2, width=60),
    )
    fields = ("node", "file", "namespace", "name", "state", "reason", "status", "source", "hash")

    def wants(self, node: str | None) -> list[Want]:
        wants: list[Want] = [(PODS, node), (NODES, None)]
        return [*wants, (MANIFESTS, None), (POD_DEFINITIONS, node)] if node else wants

    def usage_wants(self, node: str | None) -> list[Want]:
        return usage_wants(None, node)

    def rows(self, context: ViewContext, node: str) -> Sequence[StaticPod]:
        return static_pods(context.store, node)

    def key(self, row: StaticPod) -> str:
        return f"file {row.manifest.name}" if row.manifest else row.key

    def record(self, row: StaticPod, context: ViewContext) -> dict[str, Any]:
        namespace, name = split_key(row.key)
        return {
            "node": row.node,
            "file": row.manifest and row.manifest.name,
            "namespace": namespace or None,
            "name": name or None,
            "state": str(row.state),
            "reason": str(row.reason) or None,
            "status": _status(row),
            "source": row.source,
            "hash": row.hash or None,
        }

    def words(self, row: StaticPod) -> str:
        return " ".join((row.node, row.key, row.manifest.name if row.manifest else "", row.state, row.source, row.hash))

    def order(self, row: StaticPod) -> Any:
        return _ORDER.index(row.state), row.key

    def faulty(self, row: StaticPod) -> bool:
        return row.state not in (StaticState.RUNNING, StaticState.UNKNOWN)

    def namespace(self, row: StaticPod) -> str | None:
        return split_key(row.key)[0] or None

    def subject(self, row: StaticPod) -> tuple[AnyKind, str] | None:
        return (PODS, row.key) if row.mirror else None

    def link(self, row: StaticPod, context: ViewContext) -> Link | None:
        return Link(row.node, "pods", row.key) if row.mirror else Link(row.node, "kubelet")

    def findings(self, row: StaticPod, context: ViewContext) -> Sequence[Finding]:
        return context.auditor.about(
            row.node, ObjectRef("pod", row.key), ObjectRef("manifest", row.manifest.name if row.manifest else "")
        )

    def detail(self, row: StaticPod, context: ViewContext) -> list[Cell]:
        node = context.store.nodes.get(row.node)
        if node is not None and node.unreachable:
            return [Span("The kubelet is silent: this is the last that it reported.", Tone.WARN)]
        return [Span(row.reason, Tone.DIM)] if row.reason else []


VIEW = StaticPods()
