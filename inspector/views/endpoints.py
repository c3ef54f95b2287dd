"""Services' endpoints by node, with the Services that depend on one node first."""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.analysis.inventory.endpoints import NodeEndpoint, node_endpoints, services_losing_last_endpoint
from inspector.analysis.inventory.istio import MeshEndpoint, mesh_endpoint
from inspector.analysis.wording import listed
from inspector.model.kinds import ENDPOINT_SLICES, NAMESPACES, NODES, PODS, AnyKind
from inspector.model.meta import split_key
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, UNKNOWN, Cell, Span, Tone, natural, some, yes_no


def _service(row: NodeEndpoint) -> str:
    return split_key(row.slice.service)[1]


def _ports(row: NodeEndpoint) -> list[str]:
    return [f"{each.port}/{each.protocol}" for each in row.slice.ports or () if each.port is not None]


def _mesh(row: NodeEndpoint, context: ViewContext) -> MeshEndpoint | None:
    pod = context.store.pods.get(row.pod)
    return mesh_endpoint(context.store, pod) if pod else None


def _mesh_cell(value: Callable[[MeshEndpoint], str]) -> Callable[[NodeEndpoint, ViewContext], Cell]:
    return lambda row, context: (value(mesh) or NONE) if (mesh := _mesh(row, context)) else NONE


def _last(row: NodeEndpoint, _: ViewContext) -> Cell:
    if row.last is None:
        return UNKNOWN
    return Span("! yes", Tone.WARN) if row.last else NONE


def _ready(row: NodeEndpoint, _: ViewContext) -> Cell:
    return "yes" if row.endpoint.conditions.ready else Span("no", Tone.WARN)


class Endpoints(View[NodeEndpoint]):
    """The table of Service endpoints on each node."""

    name = "endpoints"
    preface_in_get = True
    kinds = (ENDPOINT_SLICES, PODS, NODES, NAMESPACES)
    columns = (
        Column("NODE", lambda row, _: row.node or NONE, priority=0, names_node=True),
        Column("NAMESPACE", lambda row, _: row.slice.metadata.namespace, priority=1, width=20),
        Column("SERVICE", lambda row, _: _service(row) or NONE, priority=0, width=30),
        Column("ADDRESS", lambda row, _: row.endpoint.address, priority=1),
        Column("READY", _ready, priority=0),
        Column("SERVING", lambda row, _: yes_no(row.endpoint.conditions.serving), priority=3),
        Column("TERMINATING", lambda row, _: yes_no(row.endpoint.conditions.terminating), priority=3),
        Column("LAST READY", _last, priority=0),
        Column("POD", lambda row, _: split_key(row.pod)[1] or NONE, priority=4, width=30),
        Column("ZONE", lambda row, _: row.endpoint.zone or NONE, priority=5),
        Column("PORTS", lambda row, _: some(_ports(row), 2) or NONE, priority=6),
        Column("LOCALITY", _mesh_cell(lambda mesh: mesh.locality), wide=True),
        Column("NETWORK", _mesh_cell(lambda mesh: mesh.network), wide=True),
        Column("TLS MODE", _mesh_cell(lambda mesh: mesh.tls_mode), wide=True),
    )
    fields = (
        "node",
        "namespace",
        "service",
        "address",
        "ports",
        "pod",
        "ready",
        "serving",
        "terminating",
        "lastReady",
        "zone",
        "locality",
        "network",
        "tlsMode",
    )
    loads_by_node = True

    def rows(self, context: ViewContext, node: str) -> Sequence[NodeEndpoint]:
        return node_endpoints(context.store, node)

    def key(self, row: NodeEndpoint) -> str:
        return f"{row.slice.service or row.slice.key} {row.endpoint.address}"

    def record(self, row: NodeEndpoint, context: ViewContext) -> dict[str, Any]:
        conditions, mesh = row.endpoint.conditions, _mesh(row, context) or MeshEndpoint("", "", "")
        return {
            "node": row.node or None,
            "namespace": row.slice.metadata.namespace,
            "service": _service(row) or None,
            "address": row.endpoint.address,
            "ports": _ports(row),
            "pod": split_key(row.pod)[1] or None,
            "ready": conditions.ready,
            "serving": conditions.serving,
            "terminating": conditions.terminating,
            "lastReady": row.last,
            "zone": row.endpoint.zone or None,
            "locality": mesh.locality or None,
            "network": mesh.network or None,
            "tlsMode": mesh.tls_mode or None,
        }

    def words(self, row: NodeEndpoint) -> str:
        return " ".join((row.node, self.key(row), row.pod, row.endpoint.zone, *_ports(row)))

    def order(self, row: NodeEndpoint) -> Any:
        return not row.last, row.endpoint.conditions.ready, natural(row.slice.service)

    def faulty(self, row: NodeEndpoint) -> bool:
        return bool(row.last) or not row.endpoint.conditions.ready

    def namespace(self, row: NodeEndpoint) -> str:
        return row.slice.metadata.namespace

    def subject(self, row: NodeEndpoint) -> tuple[AnyKind, str]:
        return ENDPOINT_SLICES, row.slice.key

    def link(self, row: NodeEndpoint, context: ViewContext) -> Link | None:
        pod = context.store.pods.get(row.pod)
        return Link(pod.spec.node_name, "pods", pod.key) if pod else None

    def detail(self, row: NodeEndpoint, context: ViewContext) -> list[Cell]:
        mesh = _mesh(row, context)
        if mesh is None:
            return []
        text = f"Istio: locality {mesh.locality or 'none'}, network {mesh.network or 'none'}, TLS mode {mesh.tls_mode}"
        return [Span(text, Tone.DIM)]

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        services = services_losing_last_endpoint(context.store, [node]) if node else None
        return [Span(f"No ready endpoint without this node: {listed(services)}", Tone.WARN)] if services else []


VIEW = Endpoints()
