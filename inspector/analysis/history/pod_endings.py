"""How pods and containers ended: evicted, refused, killed for memory, or crashed."""

import re
from collections.abc import Iterator

from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.pods.limits import memory_limit
from inspector.analysis.pods.status import LOST_REASONS, ended_at, scheduled_at
from inspector.analysis.pods.warnings import warnings_of
from inspector.analysis.pressure.resource import BY_CONDITION, BY_KUBELET_NAME, Resource
from inspector.model.pod import ContainerStatus, Pod
from inspector.model.quantity import amount
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

_REFUSALS = frozenset(
    {
        "AppArmor",
        "InvalidNodeInfo",
        "MatchNodeSelector",
        "NodeAffinity",
        "NodePorts",
        "PodOSNotSupported",
        "PodOSSelectorNodeLabelDoesNotMatch",
        "SMTAlignmentError",
        "SysctlForbidden",
        "TaintToleration",
        "TopologyAffinityError",
        "UnexpectedAdmissionError",
        "VolumeAttachmentLimitExceeded",
    }
)
_LOW_ON = re.compile(r"low on resource: \[?([\w-]+)")
_WAS_USING = re.compile(r"was using (\w+)")
_OWN_LIMIT = re.compile("exceeds the (total )?limit|exceeded its local ephemeral storage limit")


def refusal_or_eviction(pod: ObjectRef, reason: str, message: str, at: float) -> Happening | None:
    """What the kubelet did to a pod, from the reason and message that both its status and its event carry."""
    resource = None
    if reason in ("NodeShutdown", "Shutdown", "Terminated") and "shut" in message:
        sort = Sort.SHUTDOWN
    elif reason == "Evicted" and (conditions := [each for each in BY_CONDITION if each in message]):
        sort, resource = Sort.REJECTED, BY_CONDITION[conditions[0]]  # it never ran
    elif reason == "Evicted" and _OWN_LIMIT.search(message):
        sort, resource = Sort.OVER_LIMIT, Resource.DISK
    elif reason == "Evicted":
        low_on = _LOW_ON.search(message)
        sort, resource = Sort.EVICTED, BY_KUBELET_NAME.get(low_on[1]) if low_on else None
    elif reason in _REFUSALS or reason.startswith("OutOf") or message.startswith("Pod was rejected"):
        sort = Sort.REJECTED
    else:
        return None
    return Happening(sort, at, at, pod, reason, message, resource=resource)


def used_when_evicted(eviction: Happening) -> int | None:
    """The bytes that the kubelet's message gives for the pod's containers."""
    amounts = [amount("memory", text) or 0 for text in _WAS_USING.findall(eviction.message)]
    return sum(amounts) if amounts else None


def pod_ending(store: Store, pod: Pod) -> Happening | None:
    """The eviction or refusal that a pod's status shows. Where nothing dates it, it counts from the pod's start."""
    status = pod.status
    told = [epoch(each.last_seen) or 0.0 for each in warnings_of(store, pod) if each.reason == status.reason]
    at = max(told, default=None) or ended_at(pod) or epoch(status.start_time or scheduled_at(pod))
    return refusal_or_eviction(ObjectRef("pod", pod.key), status.reason, status.message, at) if at else None


def container_endings(pod: Pod, container: ContainerStatus) -> Iterator[Happening]:
    """The last bad end of a container. Its status keeps no earlier ones."""
    ends = (container.state.terminated, container.last_state.terminated)
    end = next((each for each in ends if each and (each.exit_code or each.reason == "OOMKilled")), None)
    at = epoch(end.finished_at) if end else None
    if end is None or at is None or end.reason in LOST_REASONS:
        return
    ref, count = ObjectRef("pod", pod.key), container.restart_count
    if end.reason == "OOMKilled":
        limit = memory_limit(pod, container.name)
        sort = Sort.OVER_LIMIT if limit else Sort.STARVED
        yield Happening(sort, at, at, ref, end.reason, "", count, Resource.MEMORY, container.name, limit)
    elif pod.status.phase != "Succeeded" and not pod.deleting:  # those are told to stop
        yield Happening(Sort.CRASH, at, at, ref, end.reason, f"exit code {end.exit_code}", count, None, container.name)
