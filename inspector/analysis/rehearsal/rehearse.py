"""The rehearsal of a loss or a drain: where each pod would go, and what would break. Every answer reads this one."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from inspector.analysis.rehearsal import controllers, impact
from inspector.analysis.rehearsal.capacity import Gap, PoolRoom, find_gaps, pool_room
from inspector.analysis.rehearsal.control_plane import ControlPlane, Fleet
from inspector.analysis.rehearsal.fates import Fate, Mode, PodOutcome, Scenario
from inspector.analysis.rehearsal.impact import BudgetBlock, ServiceOutage, WorkloadEffect, WorkloadImpact
from inspector.analysis.rehearsal.misses import explain_misses
from inspector.analysis.rehearsal.placing import Placing
from inspector.analysis.rehearsal.storage import LostData, TrappedVolume, lost_data, selects_one_node, trapped_volumes
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.analysis.scheduling.overlay import Overlay
from inspector.model.kinds import BUDGETS, DEPLOYMENTS, ENDPOINT_SLICES, JOBS, NODES, PODS, STATEFUL_SETS, AnyKind

# Every kind that a rehearsal may read.
REHEARSAL_KINDS: tuple[AnyKind, ...] = (*SCHEDULING_KINDS, BUDGETS, ENDPOINT_SLICES, DEPLOYMENTS, STATEFUL_SETS, JOBS)


@dataclass(frozen=True)
class Rehearsal:
    """All that was found for one scenario."""

    scenario: Scenario
    fates: list[Fate]  # in the order of the nodes, and then the victims of preemption
    workloads: list[WorkloadImpact]  # the worst hit first
    services: list[ServiceOutage] | None  # None if the endpoints are not known
    budgets: list[BudgetBlock]
    trapped: list[TrappedVolume]
    lost_data: list[LostData]
    control_plane: ControlPlane | None  # None if none of its nodes goes
    zones_without_evictions: list[str]
    gaps: list[Gap]
    pools: list[PoolRoom]
    all_pods_known: bool  # if not, there may be more pods, and more ready replicas
    all_budgets_known: bool

    @cached_property
    def outcomes(self) -> Counter[PodOutcome]:
        return Counter(each.outcome for each in self.fates)

    @cached_property
    def effects(self) -> Counter[WorkloadEffect]:
        return Counter(each.effect for each in self.workloads)

    @property
    def stuck(self) -> list[Fate]:
        """The pods that are homeless or held."""
        return [each for each in self.fates if each.is_stuck]

    @property
    def pinned(self) -> list[Fate]:
        """The homeless pods that only their own node can take, for a local volume or for its host name."""
        by_volume = {each.pod.key for each in self.trapped if each.is_local}
        return [
            each
            for each in self.fates
            if each.miss and (each.miss.named_node or each.pod.key in by_volume or selects_one_node(each.pod))
        ]

    @property
    def deadlocks_at(self) -> str:
        """The first node whose drain cannot finish because earlier pods have no place, or nothing."""
        held = {each.pod.spec.node_name for block in self.budgets if block.deadlock for each in block.fates}
        return next((name for name in self.scenario.nodes if name in held), "")

    def in_namespace(self, namespace: str) -> "Rehearsal":
        """What concerns one namespace. The others' pods have still taken their room."""

        def own(fates: list[Fate]) -> list[Fate]:
            return [each for each in fates if each.workload.namespace == namespace]

        return replace(
            self,
            fates=own(self.fates),
            workloads=[each for each in self.workloads if each.ref.namespace == namespace],
            services=self.services and [each for each in self.services if each.ref.namespace == namespace],
            budgets=[each for each in self.budgets if own(each.fates)],
            trapped=[each for each in self.trapped if each.claim.namespace == namespace],
            lost_data=[each for each in self.lost_data if each.pod.metadata.namespace == namespace],
            gaps=[each for each in self.gaps if own(each.fates)],
        )


def move_pods(overlay: Overlay, scenario: Scenario) -> list[Fate]:
    """Rehearse a scenario, and give only the fates of its pods. It changes the overlay as `rehearse` does."""
    return _placed(overlay, scenario).fates


def rehearse(overlay: Overlay, scenario: Scenario, *, with_capacity: bool = True) -> Rehearsal:
    """Rehearse a scenario whose nodes are all in the overlay.

    The overlay is left with the nodes cordoned or tainted and the replacements placed, so that a next step can be
    rehearsed on it. `overlay.trial()` takes that back. Without capacity, `gaps` and `pools` are left empty.
    """
    store, placing = overlay.store, _placed(overlay, scenario)
    fates, fleet = placing.fates, overlay.once(Fleet, lambda: Fleet(store))
    down = impact.down_together(scenario, fates)
    return Rehearsal(
        scenario,
        fates,
        impact.workload_impacts(overlay, fates, down),
        impact.service_outages(store, scenario, fates, down),
        impact.budget_blocks(fates),
        trapped_volumes(overlay, fates, placing.candidates.among) if placing.missed else [],
        lost_data(store, scenario.mode, fates),
        fleet.control_plane(set(scenario.nodes)),
        fleet.zones_without_evictions(scenario.nodes) if scenario.mode is Mode.LOSE else [],
        find_gaps(placing) if with_capacity else [],
        pool_room(placing) if with_capacity and store.coverage(NODES).whole else [],
        store.coverage(PODS).whole,
        scenario.mode is not Mode.DRAIN
        or all(each.budget or each.goes_with_node or each.preempted_by for each in fates),
    )


def _placed(overlay: Overlay, scenario: Scenario) -> Placing:
    placing = Placing(overlay, scenario, controllers.displaced(overlay, scenario))
    placing.run()
    explain_misses(placing)
    controllers.hold_in_order(overlay.store, placing.fates)
    controllers.find_deadlocks(placing.fates)
    return placing
