"""The server's tools. Each is a struct of arguments, whose docstring is the description that the assistant reads."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from inspector.analysis.rehearsal.fates import Mode
from inspector.model.errors import InputError
from inspector.model.kinds import AnyKind
from inspector.model.refs import ObjectRef
from inspector.model.selectors import parse_selector
from inspector.queries import auditing, explain, fit, history, what_if
from inspector.queries.loading import no_such, require_selection
from inspector.queries.narrowing import narrowed
from inspector.queries.session import Session
from inspector.queries.tables import get_table
from inspector.reports import audit as audit_report
from inspector.reports import explain as explain_report
from inspector.reports import fit as fit_report
from inspector.reports import what_if as what_if_report
from inspector.reports.tables import Table, table_record
from inspector.views.catalog import GET_VIEWS, view_named
from inspector.views.rows.selection import Selection

# The table of static pods is made of whole pod definitions and of a kubelet's answers, which are not offered.
VIEWS = tuple(name for name in GET_VIEWS if name != "static-pods")

Node = Annotated[str, msgspec.Meta(description="Only this node.")]
Selector = Annotated[str, msgspec.Meta(description="Only the nodes with these labels, as in kubectl: a=b,c!=d.")]
Namespace = Annotated[str, msgspec.Meta(description="Only this namespace.")]
Filter = Annotated[str, msgspec.Meta(description="Only these rows: words, a|b, or fields such as cpu>80 kernel=6.1*.")]


@dataclass(frozen=True)
class Answer:
    """A command's record, with the kinds that it rests on."""

    record: dict[str, Any]
    kinds: list[AnyKind]
    totals: dict[str, int] = field(default_factory=dict)  # the true lengths of lists that are cut already


class Tool(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A question with its arguments."""

    name: ClassVar[str]
    schema: ClassVar[str]  # the published schema of its record

    limit: Annotated[int, msgspec.Meta(ge=1, le=200, description="The most items in each list of the result.")] = 25

    def answer(self, session: Session) -> Answer:
        raise NotImplementedError


class AuditTool(Tool, kw_only=True):
    """List what is wrong with nodes, pods and volumes, the worst first: cause, outlook and safest remedy.

    Start here. No findings means that all is well only if `incomplete` and `unchecked` are empty.
    """

    name = schema = "audit"
    node: Node = ""
    selector: Selector = ""
    namespace: Namespace = ""

    def answer(self, session: Session) -> Answer:
        report = auditing.audit(session, _selection(session, self.node, self.selector, self.namespace))
        record = audit_report.as_record(replace(report, findings=report.findings[: self.limit]))
        return Answer(record, list(report.coverage), {"findings": len(report.findings)})


class ExplainTool(Tool, kw_only=True):
    """Say why one pod, node, claim, volume, NodeClaim or Machine is stuck or unwell, and what was checked."""

    name = schema = "explain"
    kind: Literal["pod", "node", "pvc", "pv", "volumeattachment", "nodeclaim", "machine"]
    object: Annotated[str, msgspec.Meta(min_length=1, description="NAME, or NAMESPACE/NAME where it has one.")]

    def answer(self, session: Session) -> Answer:
        found = explain.load_and_explain(session, ObjectRef(self.kind, self.object), with_usage=False)
        return Answer(explain_report.as_record(found), explain.kinds_behind(session, found.chain.subject))


class FitTool(Tool, kw_only=True):
    """Say which nodes can take a pod by the scheduler's rules, why the others cannot, and the smallest fix.

    The nearest misses come first. `fits` is null where it cannot be known.
    """

    name = schema = "fit"
    pod: Annotated[str, msgspec.Meta(min_length=1, description="NAME or NAMESPACE/NAME.")]
    node: Node = ""
    selector: Selector = ""

    def answer(self, session: Session) -> Answer:
        found = fit.load_and_fit_pod(session, self.pod, _selection(session, self.node, self.selector))
        return Answer(fit_report.as_record(found), list(found.coverage))


class WhatIfTool(Tool, kw_only=True):
    """Rehearse the loss or the drain of nodes: where their pods would go, and what would break. Nothing is changed.

    Give `nodes` or `selector`. Pods that would be stuck come first. Hundreds of nodes take seconds.
    """

    name, schema = "what_if", "what-if"
    mode: Literal["lose", "drain"]
    nodes: tuple[str, ...] = ()
    selector: Selector = ""

    def answer(self, session: Session) -> Answer:
        if bool(self.nodes) == bool(self.selector):
            raise InputError("give either nodes or a selector")
        what_if.load_for_rehearsal(session)
        store, selection = session.store, _selection(session, selector=self.selector)
        require_selection(session, selection)
        nodes = list(dict.fromkeys(self.nodes)) or what_if.selected_nodes(store, selection)
        found = what_if.what_if(store, Mode(self.mode), nodes)
        return Answer(what_if_report.what_if_record(found), list(found.coverage))


class GetTool(Tool, kw_only=True):
    __doc__ = f"""Give the rows of one table. The views are {", ".join(VIEWS)}.

    A figure that is unknown is null. Narrow a large table with `node`, `namespace` or `where`.
    """

    name, schema = "get", ""
    view: str
    node: Node = ""
    selector: Selector = ""
    namespace: Namespace = ""
    where: Filter = ""
    sort_by: Annotated[str, msgspec.Meta(description="A column, field or node label, with :asc or :desc.")] = ""

    def answer(self, session: Session) -> Answer:
        if self.view not in VIEWS:
            raise InputError(f"{no_such('view', self.view, VIEWS)} The views are {', '.join(VIEWS)}.")
        selection = _selection(session, self.node, self.selector, self.namespace)
        table = get_table(session, view_named(self.view), selection)
        require_selection(session, selection)
        return _first_rows(session, table, self.where, self.sort_by, self.limit)


class TimelineTool(Tool, kw_only=True):
    """Say what changed on nodes, pods and volumes, and which findings came and went, the newest first.

    It has what was seen since this server started, and what the objects themselves tell of earlier times.
    """

    name, schema = "timeline", "get-timeline"
    node: Node = ""
    selector: Selector = ""
    namespace: Namespace = ""
    where: Filter = ""

    def answer(self, session: Session) -> Answer:
        selection = _selection(session, self.node, self.selector, self.namespace)
        table = history.timeline_table(session, selection)
        if self.selector or not table.rows:  # a node or a namespace that is gone may still have a past
            require_selection(session, selection)
        return _first_rows(session, table, self.where, "", self.limit)


TOOLS: dict[str, type[Tool]] = {
    tool.name: tool for tool in (AuditTool, ExplainTool, FitTool, WhatIfTool, GetTool, TimelineTool)
}


def _selection(session: Session, node: str = "", selector: str = "", namespace: str = "") -> Selection:
    return Selection(
        node or None, parse_selector(selector) if selector else None, namespace or session.options.namespace
    )


def _first_rows(session: Session, table: Table, where: str, order: str, limit: int) -> Answer:
    if where or order:
        table = narrowed(session, table, (where,) if where else (), order)
    record = table_record(replace(table, rows=table.rows[:limit]))
    return Answer(record, list(table.kinds), {"items": len(table.rows)})
