"""Puts an incident report together."""

from inspector.kube.scrub import scrub
from inspector.model.text import visible
from inspector.reports.incident.findings import finding_cards
from inspector.reports.incident.material import Material
from inspector.reports.incident.moments import moments
from inspector.reports.incident.opening import opening
from inspector.reports.incident.pictures import lanes, zones
from inspector.reports.incident.record import IncidentReport, Limits, map_text
from inspector.reports.incident.unknowns import unknowns


def build_incident_report(material: Material, limits: Limits) -> IncidentReport:
    """The report, in which no text holds a credential of ours or a character that could reorder it."""
    rows, rows_left_out = moments(material, limits)
    cards, background, cards_left_out = finding_cards(material, limits)
    report = IncidentReport(
        material.cluster,
        tuple(material.facts),
        material.focus.since,
        material.focus.until,
        opening(material, limits),
        rows,
        rows_left_out,
        cards,
        background,
        cards_left_out,
        zones(material),
        lanes(material),
        tuple(dict.fromkeys(unknowns(material))),
    )
    return map_text(report, lambda text: visible(scrub(text)))
