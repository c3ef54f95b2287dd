"""One volume on one node: how full it is, its health, its expansion, and where it is mounted."""

from inspector.analysis.kubelet.usage import bytes_fill, inodes_fill, report_of, volume_faults, volume_stats
from inspector.analysis.volumes.mount_paths import DEFAULT_ROOT, mount_paths
from inspector.analysis.volumes.states import NodeVolume
from inspector.model.kubelet import SUMMARY_PATH
from inspector.model.units import age, size
from inspector.views.base import ViewContext
from inspector.views.cells import Cell, Span, Tone, spans
from inspector.views.pages.kubelet_page import why_unanswered
from inspector.views.pages.layout import aligned, heading, labelled
from inspector.views.volume_usage import expansion_line, fill_cells


def volume_page(context: ViewContext, volume: NodeVolume) -> list[Cell]:
    facts = volume.facts
    pv, claim = context.store.pvs.get(facts.pv), context.store.claims.get(facts.claim)
    identity: list[tuple[str, Cell]] = [
        ("Node", facts.node),
        ("State", str(volume.state)),
        ("Error", volume.error or facts.unbound),
        ("Claim", facts.claim),
        ("PV", facts.pv),
        ("Size", claim.status.capacity.get("storage", "") if claim else ""),
        ("Modes", ", ".join(filter(None, (*pv.spec.access_modes, pv.spec.volume_mode))) if pv else ""),
        ("Class", pv.spec.storage_class_name if pv else ""),
        ("Driver", facts.backing.type if facts.backing else ""),
        ("Handle", facts.backing.handle if facts.backing else ""),
        ("Attachment", facts.attachment.name if facts.attachment else ""),
    ]
    expansion: list[Cell] = [[Span("  "), *spans(line)] for line in expansion_line(volume, context)]
    return [
        Span("Volume", Tone.HEADING),
        *labelled(identity),
        *heading("Usage"),
        *_usage(context, volume),
        *(heading("Expansion") + (expansion or [Span("  None under way.", Tone.DIM)]) if claim else []),
        *_paths(context, volume),
    ]


def _usage(context: ViewContext, volume: NodeVolume) -> list[Cell]:
    node = volume.facts.node
    stats, report = volume_stats(context.store, volume.facts), report_of(context.store, node)
    faults = volume_faults(context.store, volume.facts, stats)
    health = Span("not reported", Tone.DIM)
    if faults is not None:
        health = Span(f"✗ {', '.join(faults)}", Tone.BAD) if faults else Span("normal", Tone.GOOD)
    if stats is None or report is None:
        unmeasured = "The kubelet has no figures: it is not mounted, or its driver gives none."
        lines: list[Cell] = [Span(f"  {why_unanswered(context, node, SUMMARY_PATH) or unmeasured}", Tone.DIM)]
        return lines if faults is None else lines + aligned([[Span("Health", Tone.DIM), health]])
    return aligned(
        [
            [Span("Bytes", Tone.DIM), *fill_cells(bytes_fill(stats), size)],
            [Span("Inodes", Tone.DIM), *fill_cells(inodes_fill(stats), "{:,}".format)],
            [Span("Health", Tone.DIM), health],
            [Span("Measured", Tone.DIM), f"{age(stats.time or report.asked_at, context.now)} ago"],
        ]
    )


def _paths(context: ViewContext, volume: NodeVolume) -> list[Cell]:
    paths = mount_paths(context.store, volume.facts)
    if paths is None:
        return []
    places = {"Staging, if the driver stages": paths.staging} | {f"In {key}": at for key, at in paths.publish.items()}
    lines = heading(f"Expected paths, if the kubelet's root is {DEFAULT_ROOT}")
    for title, path in places.items():
        if path:
            lines += [Span(f"  {title}", Tone.DIM), f"    {path}"]
    return lines
