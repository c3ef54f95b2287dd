"""The rehearsal that opens the preview of a drain or a fence. It informs the user; no step rests on it."""

from dataclasses import dataclass

from inspector.analysis.rehearsal.fates import Scenario
from inspector.analysis.rehearsal.rehearse import Rehearsal, rehearse
from inspector.analysis.scheduling.overlay import Overlay
from inspector.model.kinds import NODES, PODS
from inspector.store.store import Store


@dataclass(frozen=True)
class Forecast:
    """A rehearsal, or why there is none."""

    rehearsal: Rehearsal | None
    unknown: str = ""


def forecast(store: Store, scenario: Scenario) -> Forecast:
    """Rehearse on a store from `survey.whole_cluster`."""
    for kind in (NODES, PODS):
        if not store.coverage(kind).whole:
            return Forecast(None, store.coverage(kind).reason)
    if absent := [name for name in scenario.nodes if name not in store.nodes]:
        return Forecast(None, f"{absent[0]} is not among the nodes that were listed")
    return Forecast(rehearse(Overlay(store), scenario))
