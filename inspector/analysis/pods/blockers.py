"""What keeps a pod from starting, from being ready or from going away. Findings and explanations both read this."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.nodes.liveness import liveness
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.pods.status import in_trouble, is_creating
from inspector.analysis.pods.warnings import SANDBOX_REASONS, current_warning
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.volumes.claims import likely_pv, pod_volumes
from inspector.analysis.volumes.diagnosis import VolumeProblem, diagnose
from inspector.analysis.volumes.drivers import is_registered, needed_drivers
from inspector.analysis.volumes.facts import VolumeFacts, volume_facts
from inspector.analysis.volumes.states import present_elsewhere
from inspector.analysis.volumes.topology import affinities
from inspector.analysis.volumes.waits import attach_refusal, awaited_volumes, volumes_of
from inspector.model.event import Event
from inspector.model.meta import NodeSelector, find_condition, is_true
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

_STOP_REASONS = ("FailedKillPod", "FailedPreStopHook")


class BlockerKind(StrEnum):
    """The ways in which a pod can be held up."""

    UNSCHEDULED = "unscheduled"  # it has no node; `detail` is the scheduler's message
    NODE_DOWN = "node-down"  # its node is not Ready, is silent or is gone
    SANDBOX = "sandbox"  # its sandbox cannot be created
    CLAIM_UNBOUND = "claim-unbound"  # `detail` says why the claim leads to no volume
    VOLUME_MISPLACED = "volume-misplaced"  # the PV's node affinity rules its node out
    DRIVER_MISSING = "driver-missing"  # the CSI driver `detail` is not registered on its node
    WARNING = "warning"  # a warning event that still applies
    VOLUME_HELD = "volume-held"  # another node holds a single-node volume
    VOLUME_NOT_ATTACHED = "volume-not-attached"
    STARTING = "starting"  # nothing shows why no container has been created
    CONTAINER_WAITING = "container-waiting"  # the container `detail` waits, as in CrashLoopBackOff
    MARKED_NOT_READY = "marked-not-ready"  # its containers are ready, and it has no readiness gate
    NOT_READY = "not-ready"  # a container or a readiness gate is not ready
    STOPPING = "stopping"  # the kubelet has not confirmed its end
    UNMOUNTING = "unmounting"  # the kubelet has not unmounted its volume
    FINALIZER = "finalizer"  # `detail` is the finalizer


@dataclass(frozen=True, slots=True)
class Blocker:
    """One thing that holds a pod up."""

    kind: BlockerKind
    object: ObjectRef  # where to look next
    detail: str = ""
    event: Event | None = None
    # The volume on the node that is in the way. Where a claim cannot be followed, those that it may stand for follow.
    volumes: tuple[VolumeFacts, ...] = ()
    certain: bool = True  # if not, the data leaves open whether this applies to the pod


def blockers(store: Store, pod: Pod, now: float, *, settle_seconds: float) -> list[Blocker]:
    """What holds a pod up, the most telling first. Empty for a pod that is ready, or has finished.

    A warning from a pod's first `settle_seconds` that never came again does not count.
    """
    if not pod.deleting and (pod.finished or not in_trouble(pod)):
        return []
    node = pod.spec.node_name
    found = []
    if node and ((verdict := liveness(store, node, now)).down or verdict.unresponsive):
        found.append(Blocker(BlockerKind.NODE_DOWN, ObjectRef("node", node)))
    if pod.deleting:
        found += _of_deletion(store, pod, now, settle_seconds)
    elif not node:
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        found += _unbound_claims(store, pod)
        found.append(Blocker(BlockerKind.UNSCHEDULED, _ref(pod), scheduled.message if scheduled else ""))
    elif is_creating(pod):
        starting = Blocker(BlockerKind.STARTING, ObjectRef("node", node))
        found += list(_of_start(store, pod, now, settle_seconds)) or [starting]
    else:
        found += _of_containers(pod)
    return found


def misplaced_volumes(store: Store, pod: Pod) -> dict[str, NodeSelector]:
    """The pod's PVs whose node affinity rules its node out, each with that affinity."""
    node = store.nodes.get(pod.spec.node_name)
    if node is None:
        return {}
    return {pv: selector for pv, selector in affinities(store, pod).items() if not admits(selector, node)}


def is_only_marked_not_ready(pod: Pod) -> bool:
    """Whether nothing but the pod's own Ready condition says that it is not ready, as after its node's outage."""
    conditions = pod.status.conditions
    marked = find_condition(conditions, "Ready") is not None and not pod.ready
    running = pod.status.phase == "Running" and not pod.deleting and is_true(conditions, "ContainersReady")
    return marked and running and not pod.spec.readiness_gates


def _ref(pod: Pod) -> ObjectRef:
    return ObjectRef("pod", pod.key)


def _of_volume(kind: BlockerKind, *volumes: VolumeFacts, certain: bool = True) -> Blocker:
    first = volumes[0]
    return Blocker(kind, next(iter(first.refs), ObjectRef("node", first.node)), volumes=volumes, certain=certain)


def _of_start(store: Store, pod: Pod, now: float, settle_seconds: float) -> Iterator[Blocker]:
    node = pod.spec.node_name
    sandbox = current_warning(store, pod, now, settle_seconds, SANDBOX_REASONS)
    if sandbox is not None:
        yield Blocker(BlockerKind.SANDBOX, ObjectRef("node", node), event=sandbox)
    yield from _unbound_claims(store, pod)
    for pv in misplaced_volumes(store, pod):
        yield Blocker(BlockerKind.VOLUME_MISPLACED, ObjectRef("pv", pv))
    if node in store.csi_nodes and node in store.nodes and not is_virtual(store.nodes[node]):
        for driver, pods in needed_drivers(store, node).items():
            if is_registered(store, node, driver) is False and pod in pods:
                yield Blocker(BlockerKind.DRIVER_MISSING, ObjectRef("csinode", node), driver)
    event = attach_refusal(store, pod) or current_warning(store, pod, now, settle_seconds)
    if event is not None and event is not sandbox:
        yield Blocker(BlockerKind.WARNING, _ref(pod), event=event)
    yield from _of_volumes(store, pod)


def _unbound_claims(store: Store, pod: Pod) -> Iterator[Blocker]:
    for volume in pod_volumes(store, pod):
        if volume.unbound:
            yield Blocker(BlockerKind.CLAIM_UNBOUND, ObjectRef("pvc", volume.claim), volume.unbound)


def _of_volumes(store: Store, pod: Pod) -> Iterator[Blocker]:
    awaited = [each for each in awaited_volumes(store, pod) if not each.unbound]
    for facts in (each.facts for each in volumes_of(store, pod) if not each.facts.attached):
        for holder in _holders(store, facts):
            yield _of_volume(BlockerKind.VOLUME_HELD, holder)
    if not all(each.backing for each in awaited):
        for holder in _holders_by_the_kubelets_list(store, pod.spec.node_name):
            yield _of_volume(BlockerKind.VOLUME_HELD, holder, certain=False)
    for facts in awaited:
        known = bool(facts.needs_attach) and facts.attached is False
        yield _of_volume(BlockerKind.VOLUME_NOT_ATTACHED, facts, *_look_alikes(store, facts), certain=known)


def _holders(store: Store, facts: VolumeFacts) -> list[VolumeFacts]:
    """The volume on the other nodes that hold it, unless it may be shared."""
    if facts.backing is not None:
        return [other for other in present_elsewhere(store, facts) if other.holds] if facts.exclusive else []
    # The claim or the PV is missing, but attachments still name the PV.
    pv = likely_pv(store, facts.claim, facts.pv)
    shared = store.links.backings[pv].shared if pv in store.pvs else store.links.is_crowded(pv)
    if not pv or shared:
        return []
    nodes = sorted({each.spec.node_name for each in store.links.attachments_by_pv[pv].values()} - {facts.node})
    return [each for node in nodes for each in volume_facts(store, node).values() if each.pv == pv and each.holds]


def _holders_by_the_kubelets_list(store: Store, node: str) -> Iterator[VolumeFacts]:
    """The holders of the volumes that the kubelet lists as in use, but that are not here and lead to no pod."""
    for facts in volume_facts(store, node).values():
        awaited = facts.in_use and not facts.present and not facts.pods
        if awaited and not facts.shareable and not store.links.is_widely_named(facts.volume):
            yield from present_elsewhere(store, facts)


def _look_alikes(store: Store, facts: VolumeFacts) -> list[VolumeFacts]:
    """For a claim that cannot be followed, the attachments on its node that may be its own."""
    if facts.backing is not None:
        return []
    pv = likely_pv(store, facts.claim, facts.pv)
    others = (each for each in volume_facts(store, facts.node).values() if each.attachment and each is not facts)
    if pv:
        return [each for each in others if each.pv == pv]
    return [each for each in others if not each.pods and not each.claim]


def _of_containers(pod: Pod) -> list[Blocker]:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    waiting = [each for each in statuses if each.state.waiting and each.state.waiting.reason != "PodInitializing"]
    if waiting:
        return [Blocker(BlockerKind.CONTAINER_WAITING, _ref(pod), each.name) for each in waiting]
    kind = BlockerKind.MARKED_NOT_READY if is_only_marked_not_ready(pod) else BlockerKind.NOT_READY
    return [Blocker(kind, _ref(pod))]


def _of_deletion(store: Store, pod: Pod, now: float, settle_seconds: float) -> Iterator[Blocker]:
    finalizers = pod.metadata.finalizers
    if pod.spec.node_name and not (pod.terminated and finalizers):
        event = current_warning(store, pod, now, settle_seconds, _STOP_REASONS)
        yield Blocker(BlockerKind.STOPPING, ObjectRef("node", pod.spec.node_name), event=event)
        dead = liveness(store, pod.spec.node_name, now).dead
        for volume in volumes_of(store, pod):
            if diagnose(store, volume, dead=dead).problem is VolumeProblem.UNMOUNTING:
                yield _of_volume(BlockerKind.UNMOUNTING, volume.facts)
    for finalizer in finalizers:
        yield Blocker(BlockerKind.FINALIZER, _ref(pod), finalizer)
