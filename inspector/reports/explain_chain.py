"""The sentences for each link of a chain of causes."""

from collections.abc import Iterator

from inspector.analysis.explain.links import (
    AbsentLink,
    ChainLink,
    ClaimLink,
    LinkHealth,
    LivenessLink,
    MachineLink,
    NodePodsLink,
    NodeVolumesLink,
    OtherPlacesLink,
    PersistentVolumeLink,
    PodClaimLink,
    PodLink,
    VolumeLink,
)
from inspector.analysis.managers.arrival_wording import joining_text, record_name
from inspector.analysis.nodes.liveness import Liveness, NodeState
from inspector.analysis.nodes.signs import PLANNED_STATES, planned_states
from inspector.analysis.nodes.status import pressures
from inspector.analysis.nodes.taint_meanings import meaning
from inspector.analysis.pods.blockers import BlockerKind
from inspector.analysis.volumes.diagnosis import VolumeDiagnosis
from inspector.analysis.volumes.states import VolumeState
from inspector.analysis.wording import agree, listed, pod_names, quoted
from inspector.audit.phrases import blocker_text
from inspector.model.meta import key_of
from inspector.model.units import age, counted, duration

# The links that follow a pod's say these in more detail.
_TOLD_BY_OTHER_LINKS = (
    BlockerKind.NODE_DOWN,
    BlockerKind.CLAIM_UNBOUND,
    BlockerKind.VOLUME_HELD,
    BlockerKind.VOLUME_NOT_ATTACHED,
)


def link_text(link: ChainLink, now: float) -> str:
    """What there is to say of one link."""
    return " ".join(_sentences(link, now))


def _sentences(link: ChainLink, now: float) -> Iterator[str]:
    match link:
        case AbsentLink():
            yield f"{link.kind.kind} {link.object.key} {_absence(link)}."
        case MachineLink():
            yield f"{record_name(link.record)} has no Node."
            if link.joining:
                yield joining_text(link.joining)
        case LivenessLink():
            yield from _node(link, now)
        case NodePodsLink():
            yield _node_pods(link)
        case NodeVolumesLink():
            if link.attached:
                yield f"It holds {counted(link.attached, 'volume')} for its pods."
            if link.unknown:
                yield f"The state of {counted(link.unknown, 'volume')} there is not known."
        case PodLink():
            yield from _pod(link)
        case PodClaimLink():
            yield _pod_claim(link)
        case ClaimLink():
            yield from _claim(link)
        case PersistentVolumeLink():
            yield from _pv(link)
        case VolumeLink():
            yield _volume(link.diagnosis, now)
        case OtherPlacesLink(count=0):
            yield "No node holds or wants it." if link.health is LinkHealth.OK else "No known node holds or wants it."
        case OtherPlacesLink():
            yield f"It is also on {counted(link.count, 'more node')}."


def _absence(link: AbsentLink) -> str:
    if link.gone:
        return "is not in this file" if link.coverage.assumed else "does not exist"
    if link.coverage.whole:
        return "may have been deleted"
    return f"is not known ({link.kind}: {link.coverage.state.replace('-', ' ')})"


def _node(link: LivenessLink, now: float) -> Iterator[str]:
    node, verdict = link.found, link.liveness
    how_long = f" for {age(verdict.since, now)}" if verdict.since else ""
    match verdict.state:
        case NodeState.READY:
            yield f"{node.name} has been Ready{how_long}." if how_long else f"{node.name} is Ready."
        case NodeState.LEASE_EXPIRED:
            yield f"{node.name} counts as Ready, but its Lease has run out."
        case NodeState.UNREACHABLE:
            yield f"{node.name} has been unreachable{how_long}, so what is known of its pods is stale."
        case NodeState.SILENT:
            yield f"{node.name} has been NotReady{how_long}, and its Lease has run out."
        case _:
            yield f"{node.name} has been NotReady{how_long}."
    if conditions := pressures(node):
        yield f"It reports {listed([each.type for each in conditions])}."
    for condition in planned_states(node):
        yield f"Its condition {condition.type} says that {PLANNED_STATES[condition.type]}."
    if link.is_subject or verdict.doubtful:
        yield _lease(verdict)
    if not link.is_subject:
        return
    if node.spec.unschedulable:
        yield "It is cordoned, so it gets no new pods."
    for taint in node.spec.taints:
        if text := meaning(taint):
            yield f"Taint {taint.key} means that {text}."


def _lease(verdict: Liveness) -> str:
    beat = verdict.heartbeat
    if beat.age is None:
        return "No renewal of its Lease is known."
    if beat.slow_clock:
        return f"Its Lease looks {duration(beat.age)} old, but that seems to be a slow clock."
    if beat.excused:
        return f"Its Lease is {duration(beat.age)} old because the control plane stalled, so it says nothing."
    if verdict.doubtful:
        return f"Its Lease looks {duration(beat.age)} old, so its kubelet may have stopped."
    return f"Its Lease was renewed {duration(beat.age)} ago."


def _node_pods(link: NodePodsLink) -> str:
    if not link.count:
        return "It has no pods." if link.complete else "Its pods are not known."
    has = f"It has {counted(link.count, 'pod')}"
    if not link.complete:
        has = f"Not all of its pods are known. It has at least {counted(link.count, 'pod')}"
    if link.unready:
        return f"{has}; {pod_names(link.unready)} {agree(len(link.unready), 'is', 'are')} not ready."
    return f"{has}, reported as ready."


def _pod(link: PodLink) -> Iterator[str]:
    pod, summary = link.pod, link.summary
    if not link.node:
        yield f"Pod {pod.key} is {link.state} and has no node yet."
    elif pod.finished:
        yield f"Pod {pod.key} is {link.state} on {link.node}."
    else:
        ready = f"{summary.ready} of {summary.containers} containers ready"
        yield f"Pod {pod.key} is {link.state} on {link.node}, with {ready}."
    for blocker in link.blockers:
        if blocker.kind not in _TOLD_BY_OTHER_LINKS:
            yield blocker_text(pod, blocker)


def _pod_claim(link: PodClaimLink) -> str:
    volume = link.volume
    if volume.unbound:
        return f"The pod needs claim {volume.claim}, but {volume.unbound}."
    if volume.backing is None:
        return f"The pod uses claim {volume.claim}, whose volume is not known."
    return f"The pod uses claim {volume.claim}, which is bound to PV {volume.pv} ({volume.backing.type})."


def _claim(link: ClaimLink) -> Iterator[str]:
    claim = link.claim
    yield f"Claim {claim.key} is {f'bound to PV {claim.spec.volume_name}' if link.bound else link.state}."
    if claim.metadata.deletion_timestamp:
        yield "It is being deleted, which waits until no pod uses it."
    if link.pods:
        yield f"It is used by {pod_names(link.pods)}."
    if unplaced := [pod for pod in link.pods if not pod.spec.node_name]:
        yield f"No node has been found for {pod_names(unplaced)}."


def _pv(link: PersistentVolumeLink) -> Iterator[str]:
    pv, claim = link.pv, link.pv.spec.claim_ref
    owner = f", for claim {key_of(claim.namespace, claim.name)}" if claim else ""
    yield f"PV {pv.name} ({link.type}) is {link.state or 'in no phase'}{owner}."
    if pv.metadata.deletion_timestamp:
        yield f"It is being deleted, and waits for {listed(pv.metadata.finalizers) or 'nothing'}."


def _volume(volume: VolumeDiagnosis, now: float) -> str:
    facts, pods = volume.facts, volume.facts.wanting_pods
    name, node = f"Volume {facts.name}", facts.node
    so_far = f" ({age(volume.since, now)} so far)" if volume.since else ""
    users = f" for {pod_names(pods)}" if pods else ""
    match volume.state:
        case VolumeState.ORPHANED:
            return f"{name} is still attached to {node}."
        case VolumeState.DETACH_FAILED:
            return f"{name} fails to detach from {node}{so_far}: {quoted(volume.error)}"
        case VolumeState.ATTACH_FAILED:
            return f"{name} fails to attach to {node}{users}{so_far}: {quoted(volume.error)}"
        case VolumeState.UNKNOWN:
            return f"{name} is named on {node}, but what decides its state there is not known."
        case VolumeState.UNBOUND:
            return f"{name} is wanted on {node}{users}, but {facts.unbound}."
        case VolumeState.NO_ATTACH:
            return f"{name} needs no attach by the controller on {node}."
        case VolumeState.DETACHING if facts.detach_started:
            before = f" The attach before it had failed: {quoted(volume.error)}" if volume.error else ""
            return f"{name} is being detached from {node}{so_far}.{before}"
        case VolumeState.DETACHING:
            return f"{name} is held by {node}, where no pod needs it; no detach has begun."
        case VolumeState.ATTACHED if pods:
            state = "terminating " if all(pod.deleting for pod in pods) else ""
            return (
                f"{name} is attached to {node}, where {state}{pod_names(pods)} {agree(len(pods), 'keeps', 'keep')} it."
            )
        case VolumeState.ATTACHED:
            return f"{name} is attached to {node}."
        case VolumeState.BLOCKED:
            return f"{name} is wanted on {node}{users}{so_far}, but fits only one node at a time."
        case VolumeState.ATTACHING:
            return f"{name} is being attached to {node}{users}{so_far}."
        case VolumeState.AWAITING_UNMOUNT:
            return f"{name} is held by {node}, where no pod needs it, until the kubelet reports it unmounted."
        case VolumeState.STALE_IN_USE:
            return f"{name} is detached from {node}, whose kubelet still lists it as in use."
        case VolumeState.NODE_GONE:
            return f"{name} is wanted on {node}{users}, but cannot be attached without its Node."
        case VolumeState.RELEASED:
            return f"{name} has been released by {node}."
