"""Whether the node or the workload is at fault when pods fail: it shows in how their like do on other nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import LOST_REASONS, NEVER_RAN_REASONS
from inspector.model.kinds import PODS
from inspector.model.meta import find_condition
from inspector.model.pod import ContainerStatus, Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.derived import Grouping
from inspector.store.store import Store

# A container that has restarted this often keeps failing, even while it runs.
_RESTARTS = 3
# A workload counts as sound if it runs well on this many nodes for each further one on which it fails.
_SOUND_RATIO = 4


class PodFailure(StrEnum):
    """The ways in which a pod that has got its sandbox can fail."""

    CRASHES = "crashes"
    PULL = "pull"  # its image cannot be pulled
    CREATE = "create"  # the runtime cannot create or start its container
    PROBE = "probe"  # it runs, and is not ready


_BY_WAITING_REASON = {
    "CrashLoopBackOff": PodFailure.CRASHES,
    "ErrImagePull": PodFailure.PULL,
    "ImagePullBackOff": PodFailure.PULL,
    "ImageInspectError": PodFailure.PULL,
    "CreateContainerError": PodFailure.CREATE,
    "RunContainerError": PodFailure.CREATE,
}


@dataclass(frozen=True, slots=True)
class FailingPod:
    """A pod that fails, or keeps failing."""

    pod: Pod
    failure: PodFailure
    message: str  # the kubelet's, if it tells more than the failure
    since: float | None  # when it stopped being ready; None while it is ready
    crashed_at: float | None


@dataclass(frozen=True, slots=True)
class FailureSpread:
    """On how many nodes the pods of one revision of a workload fail, and on how many they all run well."""

    failing: int
    well: int

    @property
    def clears_workload(self) -> bool:
        """Whether it runs well on nearly all other nodes."""
        return self.well >= max(1, _SOUND_RATIO * (self.failing - 1))

    @property
    def blames_workload(self) -> bool:
        """Whether it fails on several nodes, and on most of those that it is on."""
        return self.failing > max(1, self.well)


@dataclass(frozen=True, slots=True)
class Blame:
    """What the other pods of a failing pod's workload show."""

    workload: ObjectRef
    spread: FailureSpread


def failing(pod: Pod) -> FailingPod | None:
    """How a pod fails. A kill for lack of memory has causes of its own, and does not count."""
    if pod.finished or pod.deleting:
        return None
    containers = pod.status.container_statuses
    ready = find_condition(pod.status.conditions, "ContainersReady") or find_condition(pod.status.conditions, "Ready")
    since = epoch(ready.last_transition_time) if ready and ready.status != "True" else None
    for container in pod.status.init_container_statuses + containers:
        if failure := _failure(container):
            waiting, last = container.state.waiting, container.last_state.terminated
            message = waiting.message if waiting and waiting.reason != "CrashLoopBackOff" else ""
            return FailingPod(pod, failure, message, since, epoch(last.finished_at) if last else None)
    if any(each.state.running and not each.ready and not each.restart_count for each in containers):
        return FailingPod(pod, PodFailure.PROBE, "", since, None)
    return None


def revision_of(pod: Pod) -> str:
    """A name for the pods that are made from one template. Empty for a pod without a controller."""
    owner, meta = pod.metadata.controller, pod.metadata
    if owner is None or owner.kind == "Node":
        return ""
    return f"{meta.namespace}/{owner.kind}/{owner.name}/{meta.labels.get('controller-revision-hash', '')}"


def revisions_on(store: Store, node: str) -> Iterator[tuple[str, bool]]:
    """Each revision that runs or fails on a Ready node, and whether it fails there."""
    if node in store.nodes and store.nodes[node].ready:
        yield from _outcomes(store.on_node(PODS, node)).items()


def spread_of(nodes: Counter[bool]) -> FailureSpread:
    """A revision's spread, from the counts of the nodes on which it fails (True) and runs well (False)."""
    return FailureSpread(nodes[True], nodes[False])


_BY_OWNER = Grouping(PODS, lambda pod: [owner.uid or owner.name for owner in pod.metadata.owner_references])


def blame_for(store: Store, pod: Pod) -> Blame | None:
    """What the other pods of a failing pod's workload show. None if it does not fail, or is on only one node."""
    revision, owner = revision_of(pod), pod.metadata.controller
    if owner is None or not revision or failing(pod) is None:
        return None
    by_node: dict[str, list[Pod]] = {}
    for other in _BY_OWNER.of(store)[owner.uid or owner.name].values():
        if (node := store.nodes.get(other.spec.node_name)) and node.ready:
            by_node.setdefault(node.name, []).append(other)
    outcomes = (_outcomes(pods).get(revision) for pods in by_node.values())
    spread = spread_of(Counter(each for each in outcomes if each is not None))
    return Blame(workload_of(pod), spread) if spread.failing and spread.failing + spread.well > 1 else None


def _outcomes(pods: Iterable[Pod]) -> dict[str, bool]:
    outcomes: dict[str, bool] = {}
    for pod in pods:
        if revision := revision_of(pod):
            if not is_untroubled(pod) and failing(pod):
                outcomes[revision] = True
            elif pod.ready:
                outcomes.setdefault(revision, False)
    return outcomes


def is_untroubled(pod: Pod) -> bool:
    """A quick test that nearly every pod passes: its containers are ready, and have not kept restarting."""
    for container in pod.status.container_statuses:
        if not container.ready or container.restart_count >= _RESTARTS:
            return False
    return bool(pod.status.container_statuses)


def _failure(container: ContainerStatus) -> PodFailure | None:
    last, waiting = container.last_state.terminated, container.state.waiting
    if last is not None and last.reason == "OOMKilled":
        return None
    if waiting is not None and waiting.reason in _BY_WAITING_REASON:
        cannot_start = last is not None and last.reason in NEVER_RAN_REASONS
        return PodFailure.CREATE if cannot_start else _BY_WAITING_REASON[waiting.reason]
    keeps_ending = container.restart_count >= _RESTARTS and last is not None and last.reason not in LOST_REASONS
    return PodFailure.CRASHES if keeps_ending else None
