"""What has become of the pods that left a node: which replacements exist, and whether their workloads are whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.budgets import is_longhorn_instance_manager
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import is_serving
from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


class Landing(StrEnum):
    """How far a replacement has come."""

    READY = "ready"
    STARTING = "starting"  # it has a node
    UNSCHEDULABLE = "unschedulable"  # the scheduler has tried, and found no node
    UNTRIED = "untried"


@dataclass(frozen=True)
class Census:
    """One workload's pods, counted before some of them leave."""

    workload: ObjectRef
    pods: int  # that its controller would keep
    ready: int
    leaving: frozenset[str] = frozenset()  # UIDs
    leaving_ready: int = 0
    known: frozenset[str] = frozenset()  # the UIDs of the pods that are no replacements


@dataclass(frozen=True)
class Replacements:
    """One workload, held against its census."""

    workload: ObjectRef
    pods: tuple[Pod, ...]  # the new ones
    left: int  # leaving pods that have not gone
    terminating: int  # those of them that are being deleted
    unmade: int  # replacements that its controller has yet to create
    short: int  # how many more pods must be Ready for it to be as it was

    def count(self, landed: Landing) -> int:
        return sum(landing(pod) is landed for pod in self.pods)


def landing(pod: Pod) -> Landing:
    if pod.spec.node_name:
        return Landing.READY if pod.ready else Landing.STARTING
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return Landing.UNSCHEDULABLE if scheduled and scheduled.status == "False" else Landing.UNTRIED


def is_replaced_elsewhere(pod: Pod) -> bool:
    """Whether a controller is expected to make another pod in its place, on another node."""
    stays_with_node = belongs_to_node(pod) or is_longhorn_instance_manager(pod)
    return pod.metadata.controller is not None and not stays_with_node and not pod.finished


def by_workload(pods: Iterable[Pod]) -> dict[ObjectRef, list[Pod]]:
    """The unfinished pods of each workload."""
    found = defaultdict(list)
    for pod in pods:
        if not pod.finished:
            found[workload_of(pod)].append(pod)
    return found


def take_census(workload: ObjectRef, pods: Sequence[Pod], leaving: Iterable[Pod]) -> Census:
    """Count a workload's unfinished pods. Those of `leaving` that have gone already are passed over."""
    uids = frozenset(pod.metadata.uid for pod in leaving)
    going = [pod for pod in pods if pod.metadata.uid in uids]
    # A Pending pod may stand in for one that has gone already, or is stuck in Terminating with its volume.
    begun = not going or any(pod.deleting for pod in going)
    known = uids | {pod.metadata.uid for pod in pods if not (begun and pod.status.phase == "Pending")}
    # A StatefulSet makes no replacement until the name is free. The others do so at once.
    kept = [pod for pod in pods if not pod.deleting or workload.kind == "statefulset"]
    return Census(workload, len(kept), _ready(pods), uids, _ready(going), known)


def find_replacements(census: Census, pods: Sequence[Pod], desired: int | None) -> Replacements:
    """Hold a workload's unfinished pods against its census. `desired` is its present scale, if that is known."""
    live = [pod for pod in pods if not pod.deleting]
    new = tuple(sorted((pod for pod in live if pod.metadata.uid not in census.known), key=lambda pod: pod.key))
    wanted = census.pods if desired is None else min(census.pods, desired)
    # The second term keeps a sibling that has recovered meanwhile from passing for a replacement.
    short = max(min(census.ready, wanted) - _ready(live), min(census.leaving_ready, len(new)) - _ready(new), 0)
    left = [pod for pod in pods if pod.metadata.uid in census.leaving]
    terminating = sum(pod.deleting for pod in left)
    return Replacements(census.workload, new, len(left), terminating, max(wanted - len(live), 0), short)


def _ready(pods: Iterable[Pod]) -> int:
    return sum(map(is_serving, pods))
