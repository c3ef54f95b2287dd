"""Findings that fold under the incident that stands for them."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.audit.finding import Finding


class Folded(NamedTuple):
    """A finding, with those that it stands for."""

    finding: Finding
    members: list[Finding]


def folded(findings: Sequence[Finding]) -> list[Folded]:
    """The findings in the same order, each incident with its members taken out of the list."""
    entries = [Folded(each, []) for each in findings]
    incidents = {
        (entry.finding.symptom, node): entry
        for entry in entries
        if entry.finding.is_incident
        for node in entry.finding.other_nodes
    }
    shown = []
    for entry in entries:
        finding = entry.finding
        incident = incidents.get((finding.symptom, finding.node)) or incidents.get((finding.follows_from, finding.node))
        if incident is not None and incident.finding.stands_for(finding):
            incident.members.append(finding)
        else:
            shown.append(entry)
    return shown
