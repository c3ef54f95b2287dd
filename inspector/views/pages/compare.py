"""What differs between two nodes."""

from inspector.analysis.nodes.status import node_status
from inspector.analysis.pods.status import summarize
from inspector.model.kinds import CSI_NODES, PODS
from inspector.model.node import Node
from inspector.model.quantity import amount
from inspector.model.units import resource_amount
from inspector.views.base import ViewContext
from inspector.views.cells import NONE, Cell, Span, Tone
from inspector.views.gaps import gaps
from inspector.views.pages.layout import aligned

Facts = dict[str, dict[str, str]]


def comparison(context: ViewContext, first: str, second: str) -> list[Cell]:
    store = context.store
    for name in (first, second):
        if name not in store.nodes:
            return [Span(f"Node {name} is not known, so there is nothing to compare.", Tone.WARN)]
    one, other = (_facts(context, store.nodes[name]) for name in (first, second))
    rows: list[list[Cell]] = []
    for section in (section for section in one if section in other):
        left, right = one[section], other[section]
        differing = [key for key in sorted({*left, *right}) if left.get(key) != right.get(key)]
        if differing:
            rows.append([Span(section, Tone.HEADING)])
            rows += [[f"  {key}", left.get(key, NONE), right.get(key, NONE)] for key in differing]
    unknown = dict.fromkeys(
        line for name in (first, second) for line in gaps(store, [PODS, CSI_NODES], context.now, name)
    )
    notes: list[Cell] = [Span(line, Tone.DIM) for line in unknown]
    if not rows:
        compared = ", ".join(section for section in one if section in other)
        return [*notes, f"They do not differ in what was compared: {compared}."]
    return notes + aligned(rows, titles=("", first, second), indent="")


def _facts(context: ViewContext, node: Node) -> Facts:
    """What is compared of a node, by section. A section that is not known is left out."""
    store, info = context.store, node.status.node_info
    facts = {
        "Status": {"status": node_status(node)} | {each.type: each.status for each in node.status.conditions},
        "Versions": {
            "kubelet": info.kubelet_version,
            "runtime": info.container_runtime_version,
            "kernel": info.kernel_version,
            "image": info.os_image,
            "architecture": info.architecture,
        },
        "Taints": {f"{taint.key}:{taint.effect}": taint.value or "set" for taint in node.spec.taints},
        "Allocatable": {
            name: resource_amount(name, amount(name, text)) for name, text in node.status.allocatable.items()
        },
        "Labels": {key: value or "set" for key, value in node.metadata.labels.items() if not key.endswith("/hostname")},
    }
    if store.coverage(CSI_NODES).covers_node(node.name):
        drivers = store.csi_nodes[node.name].drivers if node.name in store.csi_nodes else ()
        facts["CSI drivers"] = {d.name: "no limit" if d.limit is None else f"limit {d.limit}" for d in drivers}
    if store.coverage(PODS).covers_node(node.name):
        facts["DaemonSet pods"] = daemons = {}
        for pod in store.on_node(PODS, node.name):
            if (owner := pod.metadata.controller) and owner.kind == "DaemonSet":
                summary = summarize(pod)
                images = ",".join(container.image.rpartition("/")[2] for container in pod.spec.containers)
                name = f"{pod.metadata.namespace}/{owner.name}"
                daemons[name] = f"{summary.ready}/{summary.containers} {summary.status}"
                daemons[f"{name} images"] = images
    return facts
