"""The question that a rehearsal answers, and what it finds for each pod."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.budgets import BudgetCheck
from inspector.analysis.scheduling.fit import NodeFit
from inspector.analysis.scheduling.reasons import Unknown
from inspector.model.meta import LabelSelector, NodeSelector
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


class Mode(StrEnum):
    """How the nodes go."""

    LOSE = "lose"  # the machines die, and their Nodes stay listed as unreachable
    DRAIN = "drain"  # all are cordoned, and then emptied in order
    FENCE = "fence"  # they are dead already, and their pods are force-deleted


@dataclass(frozen=True, slots=True)
class Scenario:
    """Some nodes, and how they go."""

    mode: Mode
    nodes: tuple[str, ...]
    pod_selector: LabelSelector | None = None  # a drain evicts only these pods


class PodOutcome(StrEnum):
    """What becomes of a pod. The values are public."""

    MOVES = "moves"
    HOMELESS = "homeless"
    HELD = "held"
    ENDS = "ends"
    UNKNOWN = "unknown"


class Ending(StrEnum):
    """Why a pod is not replaced elsewhere. The values are public."""

    DAEMON_SET = "daemonset"
    STATIC = "static"
    BARE = "no-controller"
    JOB_FAILS = "job-fails"  # its Job allows no further failure
    LEAVING = "already-leaving"  # it is being deleted, and its controller has acted on that


class Hold(StrEnum):
    """What a pod or its replacement waits for. The values are public."""

    # In a drain, the pod is not evicted.
    BUDGET = "budget"  # its budget refuses as things stand
    DEADLOCK = "deadlock"  # pods that were evicted before it have used up its budget, and do not come back
    # In a loss, these last until the node is fenced or deleted.
    STATEFUL_SET = "statefulset"  # the old pod keeps the name
    VOLUME = "volume"  # a single-node volume stays attached
    TOLERATION = "toleration"  # it tolerates the dead node for ever
    JOB = "job"  # its Job replaces only a pod that has stopped
    OLD_POD = "old-pod"  # the scheduler counts the pods on the dead node, and one of them is in the way
    # In either.
    ORDER = "order"  # its StatefulSet starts pods in order, and an earlier one does not come back


@dataclass(frozen=True, slots=True)
class Miss:
    """Why no place was found for a replacement."""

    nearest: NodeFit | None  # None if its selectors and volumes admit none of the nodes that are left
    candidates: int  # the nodes left that those admit, and whose taints it tolerates
    ties: tuple[NodeSelector, ...] = ()  # the node affinities of its volumes
    proven: bool = False  # no order of placement would do better
    until_deleted: bool = False  # it has a place once the lost Nodes are deleted, as they count in its spread
    named_node: str = ""  # the nodeName in its workload's template


@dataclass(slots=True)
class Fate:
    """What becomes of one pod. The steps of a rehearsal fill it in."""

    pod: Pod
    workload: ObjectRef
    ending: Ending | None = None
    hold: Hold | None = None
    to: str = ""  # a node that passes every filter for the replacement, unless there are `unknowns`
    miss: Miss | None = None
    unknowns: tuple[Unknown, ...] = ()
    budget: BudgetCheck | None = None  # in a drain, where the budgets are known
    evicted_after: int | None = None  # in a loss, the seconds for which it tolerates the dead node
    preempted_by: str = ""  # the pod that takes its room, for a pod on a node that stays

    @property
    def outcome(self) -> PodOutcome:
        if self.ending is not None:
            return PodOutcome.HELD if self.stays else PodOutcome.ENDS
        if self.miss is not None:
            return PodOutcome.HOMELESS
        if self.hold is not None:
            return PodOutcome.HELD
        return PodOutcome.UNKNOWN if self.unknowns else PodOutcome.MOVES

    @property
    def stays(self) -> bool:
        """Whether a drain cannot evict it, so that it runs on."""
        return self.hold in (Hold.BUDGET, Hold.DEADLOCK)

    @property
    def goes_with_node(self) -> bool:
        return self.ending in (Ending.DAEMON_SET, Ending.STATIC)

    @property
    def ends_for_good(self) -> bool:
        """Whether it is evicted or lost, and nothing ever runs in its place."""
        return self.ending in (Ending.BARE, Ending.JOB_FAILS) and not self.stays

    @property
    def is_stuck(self) -> bool:
        return self.outcome in (PodOutcome.HOMELESS, PodOutcome.HELD)
