"""Who uses a node's memory, disk and process IDs, and whom its kubelet would evict next."""

from itertools import chain

from inspector.analysis.pressure.eviction_order import EvictionOrder, PodUse
from inspector.analysis.pressure.headroom import Headroom, MemoryPromises
from inspector.analysis.pressure.picture import Pressure, pressure_on, short_resources
from inspector.analysis.pressure.resource import Resource
from inspector.analysis.pressure.wording import culprits_text, outside_pods_text
from inspector.model.kinds import KUBELET_REPORTS, NODE_METRICS, POD_METRICS
from inspector.model.kubelet import SUMMARY_PATH
from inspector.model.units import age, counted, size
from inspector.views.base import ViewContext, Want
from inspector.views.cells import NONE, Cell, Span, Tone, bar, plain
from inspector.views.pages.kubelet_page import why_unanswered
from inspector.views.pages.layout import aligned, heading, labelled, text_width

_TITLES = ("", "POD", "USED", "REQUEST", "OVER", "LIMIT", "PRIORITY", "LAST EXIT")
_SMALL_SCREEN = 77  # 80 columns, less a page's margins and scrollbar


def wants(node: str) -> list[Want]:
    """The measurements that the page is made from."""
    return [(KUBELET_REPORTS, node), (NODE_METRICS, None), (POD_METRICS, None)]


def pressure_page(context: ViewContext, name: str) -> list[Cell]:
    """The node's signals, and all of its pods in each order of eviction."""
    node = context.store.nodes.get(name)
    if node is None:
        return [Span(f"The Node {name} is not known.", Tone.WARN)]
    resources = [*short_resources(node, ()), Resource.MEMORY, Resource.DISK, Resource.PIDS]
    lines = pressure_lines(pressure_on(context.store, node, resources, context.now), context.now)[1:]
    if why := why_unanswered(context, name, SUMMARY_PATH):
        lines.insert(1, Span(f"  {why}", Tone.DIM))
    return lines


def pressure_lines(pressure: Pressure, now: float, shown: int | None = None) -> list[Cell]:
    """The same for `explain`, which lists only the first `shown` pods of each order."""
    lines = [*heading("Room before eviction"), *aligned(map(_signal_row, pressure.signals))]
    if not pressure.signals:
        lines.append(Span("  What is free is not measured.", Tone.DIM))
    lines += labelled(_promises(pressure.promises))
    for order in pressure.orders:
        lines += _order_lines(order, pressure, now, shown)
    return lines


def _signal_row(signal: Headroom) -> list[Cell]:
    amount, fill, margin = signal.resource.amount, signal.fill, signal.margin
    floor = f"{'soft' if (signal.soft or 0) > (signal.hard or 0) else 'hard'} threshold of "
    floor += amount(max(signal.hard or 0, signal.soft or 0))
    if margin is None:
        distance = Span("its threshold is not known", Tone.DIM)
    elif not signal.hard and not signal.soft:
        distance = Span("no threshold", Tone.DIM)
    elif margin < 0:
        distance = Span(f"{amount(-margin)} past the {floor}", Tone.BAD)
    else:
        distance = Span(f"{amount(margin)} before the {floor}")
    return [signal.signal, bar(fill.taken, fill.capacity), f"{amount(fill.free)} free", distance]


def _promises(promises: MemoryPromises) -> list[tuple[str, Cell]]:
    limits = f"{'' if promises.complete else 'at least '}{size(promises.limits)}"
    if promises.allocatable:
        limits += f", {100 * promises.limits // promises.allocatable}% of the allocatable {size(promises.allocatable)}"
    if promises.unlimited and not promises.limits:
        limits = f"none on its {counted(len(promises.unlimited), 'pod')}"
    elif promises.unlimited:
        limits += f", and {counted(len(promises.unlimited), 'pod')} without one"
    return [
        ("Memory limits", Span(limits, Tone.WARN if promises.overcommitted else Tone.PLAIN)),
        (
            "Memory reserved",
            Span(size(promises.reserved), Tone.WARN if promises.reserves_too_little else Tone.PLAIN),
        ),
    ]


def _order_lines(order: EvictionOrder, pressure: Pressure, now: float, shown: int | None) -> list[Cell]:
    where = f" on {order.filesystem}" if order.filesystem else ""
    lines = heading(f"Order of eviction for {order.resource.noun}{where}")
    if not order.consumers:
        return [*lines, Span("  No pod is known here.", Tone.DIM)]
    if not order.source and order.resource is not Resource.MEMORY:
        return [*lines, Span("  Only the kubelet measures this, and its figures are not available.", Tone.DIM)]
    summary = f"{outside_pods_text(order, pressure.signals)} {culprits_text(order)}".strip()
    if summary:
        lines.append(f"  {summary}")
    else:
        lines.append(
            Span("  Use is not measured, so the order is not known. Pods over their request go first.", Tone.DIM)
        )
    places = [
        *(str(at + 1) for at in range(len(order.ranked))),
        *["?"] * len(order.unranked),
        *["never"] * len(order.spared),
    ]
    rows = [_row(place, each, order.resource, now) for place, each in zip(places, order.consumers, strict=True)]
    lines += _table(rows[:shown], may_be_wide=shown is None)
    if shown is not None and len(rows) > shown:
        lines.append(
            Span(f"  There are {len(rows) - shown:,} more, which -o json lists, as does M in the app.", Tone.DIM)
        )
    if order.source == "metrics-server":
        lines.append(Span("  The figures are metrics-server's. The kubelet's own may be newer.", Tone.DIM))
    return lines


def _table(rows: list[list[Cell]], *, may_be_wide: bool) -> list[Cell]:
    """Without its empty columns. If it would wrap on a small screen, each pod's figures go under its name."""
    filled = [at for at in range(len(_TITLES)) if any(row[at] != NONE for row in rows)]
    wide = aligned(([row[at] for at in filled] for row in rows), titles=[_TITLES[at] for at in filled])
    if may_be_wide or all(text_width(plain(line)) <= _SMALL_SCREEN for line in wide):
        return wide
    columns = [at for at in filled if _TITLES[at] not in ("", "POD")]
    names = aligned(row[:2] for row in rows)
    titles, *figures = aligned(
        ([row[at] for at in columns] for row in rows), titles=[_TITLES[at] for at in columns], indent=" " * 7
    )
    return [titles, *chain.from_iterable(zip(names, figures, strict=True))]


def _row(place: str, consumer: PodUse, resource: Resource, now: float) -> list[Cell]:
    amount, excess, ended = resource.amount, consumer.excess or 0, consumer.last_termination
    last: Cell = NONE
    if ended is not None:
        when = f" {age(ended.finished_at, now)} ago" if ended.finished_at else ""
        last = Span(
            f"{ended.reason or f'exit code {ended.exit_code}'}{when}", Tone.WARN if ended.exit_code else Tone.DIM
        )
    return [
        Span(place, Tone.DIM),
        consumer.pod.key,
        amount(consumer.used),
        amount(consumer.request) if consumer.request else NONE,
        Span(f"+{amount(excess)}", Tone.WARN) if excess > 0 and consumer.request else NONE,
        amount(consumer.limit) if consumer.limit else NONE,
        str(consumer.pod.spec.priority),
        last,
    ]
