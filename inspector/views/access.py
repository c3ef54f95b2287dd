"""The names of what each node's credential can reach, and through which pods."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.access import CLAIM, REACHED_KINDS, RESOURCE_CLAIM, VOLUME, Reach, reach
from inspector.analysis.inventory.certificates import cluster_authorities
from inspector.model.kinds import AUTHENTICATION, POD_REFERENCES, PVCS, PVS, RESOURCE_CLAIMS, AnyKind
from inspector.model.meta import key_of
from inspector.model.units import counted, duration
from inspector.views.base import Column, Link, View, ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone, some

# No other kind may ever be fetched for its YAML.
_FETCHED: dict[str, AnyKind] = {CLAIM: PVCS, VOLUME: PVS, RESOURCE_CLAIM: RESOURCE_CLAIMS}


def _pods(row: Reach, _: ViewContext) -> Cell:
    return some([key.removeprefix(f"{row.target.namespace}/") for key in sorted(row.pods)])


class Access(View[Reach]):
    """The table of what each node's kubelet may read."""

    name = "access"
    preface_in_get = True
    kinds = (POD_REFERENCES, PVS, AUTHENTICATION)
    columns: Sequence[Column[Reach]] = (
        Column("NODE", lambda row, _: row.node, priority=0, names_node=True),
        Column("KIND", lambda row, _: row.target.kind, priority=0),
        Column("NAMESPACE", lambda row, _: row.target.namespace or NONE, priority=0, width=16),
        Column("NAME", lambda row, _: row.target.name, priority=0, width=26),
        Column("VIA", lambda row, _: ",".join(sorted(row.ways)), priority=2, width=22),
        Column("POD", _pods, priority=1, width=30, fields=("pods", "namespace")),
    )
    fields: tuple[str, ...] = ("node", "kind", "namespace", "name", "via", "pods")
    loads_by_node = True

    def rows(self, context: ViewContext, node: str) -> Sequence[Reach]:
        return reach(context.store, node)

    def key(self, row: Reach) -> str:
        return "/".join(row.target)

    def record(self, row: Reach, context: ViewContext) -> dict[str, Any]:
        return {
            "node": row.node,
            "kind": row.target.kind,
            "namespace": row.target.namespace or None,
            "name": row.target.name,
            "via": sorted(row.ways),
            "pods": sorted(row.pods),
        }

    def words(self, row: Reach) -> str:
        return " ".join((row.node, self.key(row), *row.ways, *row.pods))

    def order(self, row: Reach) -> Any:
        return REACHED_KINDS.index(row.target.kind)

    def namespace(self, row: Reach) -> str | None:
        return row.target.namespace or min(row.pods).partition("/")[0]

    def subject(self, row: Reach) -> tuple[AnyKind, str] | None:
        kind = _FETCHED.get(row.target.kind)
        return (kind, key_of(row.target.namespace, row.target.name)) if kind else None

    def link(self, row: Reach, context: ViewContext) -> Link:
        return Link(row.node, "pods", min(row.pods))

    def detail(self, row: Reach, context: ViewContext) -> list[Cell]:
        return [Span(f"Through {', '.join(sorted(row.pods))} ({', '.join(sorted(row.ways))})", Tone.DIM)]

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        lines: list[Cell] = []
        for config in context.store.all(AUTHENTICATION).values():
            for purpose, bundle in cluster_authorities(config).items():
                parts = [_expiry(each.subject, each.seconds_left(context.now)) for each in bundle.certificates]
                parts += [counted(bundle.unreadable, "unreadable certificate")] if bundle.unreadable else []
                lines.append(Span(f"{purpose.capitalize()} CA: {'; '.join(parts)}", Tone.DIM))
        return lines

    def nothing(self, context: ViewContext) -> str:
        return "No pod gives a node access to anything."


def _expiry(subject: str, left: float) -> str:
    return f"{subject}, expires in {duration(left)}" if left > 0 else f"{subject}, EXPIRED {duration(-left)} ago"


VIEW = Access()
