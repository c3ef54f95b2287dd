"""A node's first page: its findings and its use against its requests, and then all the rest."""

from collections.abc import Callable

from inspector.analysis.nodes.status import node_roles
from inspector.analysis.nodes.taint_meanings import meaning
from inspector.analysis.pods.allocation import allocatable, known_allocation, node_limits, percent
from inspector.analysis.volumes.slots import driver_slots
from inspector.model.coverage import State
from inspector.model.kinds import ATTACHMENTS, CSI_NODES, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import Node, NodeCondition
from inspector.model.quantity import amount
from inspector.model.units import age, counted, resource_amount
from inspector.views.base import ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone, bar, missing, spans
from inspector.views.drivers import slots_cell, topology_cell
from inspector.views.gaps import gaps
from inspector.views.pages.layout import aligned, heading, label, labelled
from inspector.views.pages.resource_bars import resource_bars

_FIRST = ("cpu", "memory", "pods", "ephemeral-storage")
_FINDINGS_SHOWN = 2


def overview(context: ViewContext, name: str) -> list[Cell]:
    node = context.store.nodes.get(name)
    if node is None:
        return [*_findings(context, name), *(_life(context, name) or _absent(context, name))]
    return [*_findings(context, name), *(line for section in _SECTIONS for line in section(context, node))]


def _findings(context: ViewContext, name: str) -> list[Cell]:
    """The worst finding with what to do about it, and the next without."""
    findings = context.auditor.concerning(name)
    if not findings:
        return []
    from inspector.views.pages.finding import finding_lines  # it imports much, and the first rows have no findings

    lines = finding_lines(context, findings[0], brief=True)
    lines += [finding_lines(context, each, brief=True)[0] for each in findings[1:_FINDINGS_SHOWN]]
    if len(findings) > _FINDINGS_SHOWN:
        more = counted(len(findings) - _FINDINGS_SHOWN, "more finding")
        lines.append(Span(f"  Explain (x) has {more}.", Tone.ACCENT))
    return [*lines, ""]


def _pool(context: ViewContext, node: Node) -> list[Cell]:
    facts = [node.pool, node.instance_type, node.zone]
    return [[label("Pool"), Span(" · ".join(filter(None, facts)))]] if node.pool else []


def _life(context: ViewContext, name: str) -> list[Cell]:
    node = context.store.nodes.get(name)
    # A manager's objects are asked for after the pods, so until then only a cordon is worth telling.
    if context.store.coverage(PODS).state is State.LOADING and node and not node.spec.unschedulable:
        return []
    from inspector.views.pages.life import brief_life  # the first rows must not wait for the scheduling engine

    return brief_life(context, name)


def _turned_away(context: ViewContext, node: Node) -> list[Cell]:
    if not context.store.on_node(PODS, NO_NODE):
        return []
    from inspector.analysis.scheduling.refusals import count_turned_away  # the first rows must not wait for the engine

    count = count_turned_away(context.auditor.pending_groups(), node.name)
    pods = counted(count, "Pending pod does", "Pending pods do")
    return [Span(f"{pods} not fit on this node. Press n to see why.", Tone.WARN)] if count else []


def _labels(context: ViewContext, node: Node) -> list[Cell]:
    labels = sorted(node.metadata.labels.items())
    return [*heading("Labels"), *([Span(f"  {key}=", Tone.DIM), Span(value)] for key, value in labels)]


def _absent(context: ViewContext, name: str) -> list[Cell]:
    store = context.store
    if not store.is_gone(NODES, name):
        reasons = gaps(store, [NODES], context.now) or ["Asking the server whether this node still exists."]
        return [Span(reason, Tone.DIM) for reason in reasons]
    attachments = store.on_node(ATTACHMENTS, name)
    verdict = "is not in this file" if store.coverage(NODES).assumed else "no longer exists"
    named_by = [
        counted(len(store.on_node(kind, name)), noun)
        for kind, noun in ((PODS, "pod"), (ATTACHMENTS, "attachment"))
        if store.on_node(kind, name)
    ]
    node_ids = sorted({each.metadata.annotations.node_id for each in attachments} - {""})
    return [
        Span(f"Node {name} {verdict}." + (f" Still named by {' and '.join(named_by)}." if named_by else ""), Tone.BAD),
        *labelled(("Node ID to look up", node_id) for node_id in node_ids),
    ]


def _removal(context: ViewContext, node: Node) -> list[Cell]:
    meta = node.metadata
    if meta.deletion_timestamp is None:
        return []
    waiting = f", waiting for {', '.join(meta.finalizers)}" if meta.finalizers else ""
    return [Span(f"Being deleted for {age(meta.deletion_timestamp, context.now)}{waiting}.", Tone.WARN)]


def _conditions(context: ViewContext, node: Node) -> list[Cell]:
    conditions = sorted(node.status.conditions, key=lambda each: (each.type != "Ready", _tone(each) is Tone.DIM))
    rows: list[list[Cell]] = []
    said_before = ""
    for each in conditions:
        tone, said = _tone(each), _said(each)
        words = Span(said, Tone.DIM if tone in (Tone.DIM, Tone.GOOD) else Tone.PLAIN)
        if said and said == said_before:
            words = Span("for the same reason", Tone.DIM)
        rows.append([each.type, Span(each.status, tone), age(each.last_transition_time, context.now), words])
        said_before = said
    return [*heading("Conditions"), *(aligned(rows) or [Span("  None reported.", Tone.DIM)])]


def _said(condition: NodeCondition) -> str:
    return ": ".join(filter(None, (condition.reason, condition.message)))


def _tone(condition: NodeCondition) -> Tone:
    # Some agents report health as True (Ready, KernelReady), others report faults as True (DiskPressure).
    if condition.type.endswith("Ready"):
        return Tone.GOOD if condition.status == "True" else Tone.BAD
    return Tone.DIM if condition.status == "False" else Tone.WARN


def _taints(context: ViewContext, node: Node) -> list[Cell]:
    taints = node.spec.taints
    rows = aligned([str(taint), age(taint.time_added, context.now) if taint.time_added else ""] for taint in taints)
    lines = heading("Taints") if taints else []
    for taint, row in zip(taints, rows, strict=True):
        lines += [row, Span(f"    {text}", Tone.DIM)] if (text := meaning(taint)) else [row]
    return lines


def _resources(context: ViewContext, node: Node) -> list[Cell]:
    allocated, limits = known_allocation(context.store, node.name), node_limits(context.store, node.name)
    unknown = missing(context.store, PODS)
    requests = None if allocated is None else {**allocated.requests, "pods": allocated.pods}
    names = {*node.status.capacity, *node.status.allocatable, *(requests or ())}
    rows = []
    for name in sorted(names, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name)):
        capacity, available = amount(name, node.status.capacity.get(name)), allocatable(node, name)
        row: list[Cell] = [name, *(NONE if x is None else resource_amount(name, x) for x in (capacity, available))]
        if requests is None:
            row += [unknown, "", unknown]
        elif limits is None:  # only some of its pods are known
            used = requests.get(name, 0)
            gauge = spans(bar(used, available, at_least=True)) if available else ""
            row += [f"≥{resource_amount(name, used)}", gauge, unknown]
        else:
            used, limit = requests.get(name, 0), limits.get(name, 0)
            share = percent(limit, available)
            row += [resource_amount(name, used), spans(bar(used, available)) if available else ""]
            row += [NONE if name == "pods" else resource_amount(name, limit) + (f" ({share}%)" if share else "")]
        rows.append(row)
    return heading("Resources") + aligned(rows, titles=("", "CAPACITY", "ALLOCATABLE", "REQUESTS", "", "LIMITS"))


def _drivers(context: ViewContext, node: Node) -> list[Cell]:
    name = node.name
    rows: list[list[Cell]] = [
        [each.driver.name, slots_cell(each, context), each.driver.node_id, topology_cell(each, context)]
        for each in driver_slots(context.store, name)
    ]
    if rows:
        return heading("CSI drivers") + aligned(rows, titles=("", "SLOTS", "NODE ID", "TOPOLOGY"))
    why_none = gaps(context.store, [CSI_NODES], context.now, name) or ["None."]
    return [*heading("CSI drivers"), *(Span(f"  {line}", Tone.DIM) for line in why_none)]


def _machine(context: ViewContext, node: Node) -> list[Cell]:
    info = node.status.node_info
    return heading("Machine") + labelled(
        [
            ("Provider ID", node.spec.provider_id),
            *((address.type, address.address) for address in node.status.addresses),
            ("Pod CIDRs", ", ".join(node.spec.pod_ranges)),
            ("Roles", ",".join(node_roles(node))),
            ("Kubelet", info.kubelet_version),
            ("Runtime", info.container_runtime_version),
            ("System", " · ".join(filter(None, (info.os_image, info.operating_system, info.architecture)))),
            ("Kernel", info.kernel_version),
            ("Boot ID", info.boot_id),
            ("Machine ID", info.machine_id),
            ("UID", node.metadata.uid),
            ("Age", age(node.metadata.creation_timestamp, context.now)),
        ]
    )


# What follows the findings, the most important first.
_SECTIONS: tuple[Callable[[ViewContext, Node], list[Cell]], ...] = (
    _removal,
    resource_bars,
    _pool,
    _turned_away,
    lambda context, node: _life(context, node.name),
    _conditions,
    _taints,
    _resources,
    _drivers,
    _machine,
    _labels,
)
