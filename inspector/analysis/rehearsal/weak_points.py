"""Loses each node, zone or other group of nodes in turn, to find the single points of failure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from inspector.analysis.rehearsal.fates import Mode, PodOutcome, Scenario
from inspector.analysis.rehearsal.impact import WorkloadEffect
from inspector.analysis.rehearsal.rehearse import Rehearsal, rehearse
from inspector.analysis.scheduling.overlay import Overlay
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class GroupLoss:
    """The loss of one group of nodes."""

    name: str
    rehearsal: Rehearsal

    @property
    def is_single_point_of_failure(self) -> bool:
        """Whether the loss takes the control plane, a workload or a Service down for good."""
        return any(self.harm[:3])

    @property
    def harm(self) -> tuple[int, ...]:
        """Counts of what breaks, the gravest first. All are 0 if the cluster rides it out."""
        found = self.rehearsal
        return (
            bool(found.control_plane and found.control_plane.stops),
            found.effects[WorkloadEffect.DOWN] + found.effects[WorkloadEffect.LOSES_MAJORITY],
            sum(each.lasting for each in found.services or ()),
            found.outcomes[PodOutcome.HOMELESS],
            found.outcomes[PodOutcome.HELD],
            found.effects[WorkloadEffect.INTERRUPTED] + found.effects[WorkloadEffect.MAJORITY_INTERRUPTED],
            len(found.services or ()),
            bool(found.zones_without_evictions and found.workloads),
            found.outcomes[PodOutcome.UNKNOWN],
        )


def lose_each(store: Store, groups: Mapping[str, Sequence[str]]) -> Iterator[GroupLoss]:
    """One rehearsal for each group, each from the cluster as it is. The store must not change meanwhile."""
    overlay = Overlay(store)
    for name, nodes in groups.items():
        with overlay.trial():
            found = rehearse(overlay, Scenario(Mode.LOSE, tuple(nodes)), with_capacity=False)
        yield GroupLoss(name, found)


def worst_first(losses: Iterable[GroupLoss]) -> list[GroupLoss]:
    """The losses by their harm, the worst first. Equals keep their order."""
    return sorted(losses, key=lambda each: each.harm, reverse=True)
