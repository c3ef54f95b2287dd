"""A node's agents, which are the pods of its DaemonSets and manifests: what each does, and how it fails."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.limits import memory_limit
from inspector.analysis.pods.status import NOT_YET_CREATED, is_creating, unready_since
from inspector.model.meta import key_of, split_key
from inspector.model.pod import ContainerStatus, Pod
from inspector.model.units import epoch


class Role(StrEnum):
    """What an agent does for its node, in words that fit a sentence."""

    NETWORK = "network plugin"
    PROXY = "Service proxy"
    DNS = "DNS cache"
    DEVICES = "device plugin"
    CONTROL_PLANE = "control-plane component"
    OTHER = "agent"


class AgentFailure(StrEnum):
    """The ways in which an agent's pod fails."""

    CRASHING = "crashing"
    CANNOT_START = "cannot-start"  # its image cannot be pulled, or its container cannot be created
    NOT_READY = "not-ready"  # it runs
    NOT_STARTED = "not-started"  # it has no container yet


# No field says what a DaemonSet is for, so only its name does. Vendors add a prefix or a suffix.
_ROLES = {
    Role.NETWORK: r"aws-node|(.+-)?(calico-node|canal|cilium(-agent)?|flannel|weave-net|kube-router|antrea-agent|multus"
    r"|kindnet|kube-ovn-cni|ovnkube-node|terway)(-(ds|eniip|windows|win|amd64|arm64|vxlan)(-.+)?)?"
    r"|anetd|netd|azure-cns(-win)?|azure-cni.*|sdn|ovs-ovn|vpc-native-ip-cni",
    Role.PROXY: r"(.+-)?kube-proxy(-(ds|windows|win|amd64|arm64|worker-.+))?",
    Role.DNS: r"node-?local-?dns(-.+)?",
    Role.DEVICES: r".*(device-?plugin|gpu-plugin).*",
    Role.CONTROL_PLANE: r"etcd|kube-apiserver|kube-controller-manager|kube-scheduler|cloud-controller-manager",
}
_READS_POD_CIDR = re.compile("flannel|canal|kube-router|kindnet|antrea|netd")
_HAS_OWN_ADDRESSES = re.compile("aws-node|azure-|terway|ovn|weave")
# The kubelet's delay doubles from 10 s with each crash, so minutes mean many crashes in a row.
_LONG_BACK_OFF = re.compile(r"back-off \d+m", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AgentFault:
    """How one agent's pod fails."""

    failure: AgentFailure
    container: ContainerStatus | None  # the first that fails
    since: float | None
    # It has crashed many times in a row. `since` then says little, as each start may make it ready for a moment.
    looping: bool = False


def agent_of(pod: Pod) -> str:
    """The key of the pod's DaemonSet, or a static pod's own without its node's name. Empty for any other pod."""
    if not belongs_to_node(pod):
        return ""
    owner = pod.metadata.controller
    if owner is not None and owner.kind == "DaemonSet":
        return key_of(pod.metadata.namespace, owner.name)
    return pod.key.removesuffix(f"-{pod.spec.node_name}")


@lru_cache(maxsize=1024)
def role_of(agent: str) -> Role:
    name = split_key(agent)[1]
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), Role.OTHER)


def needs_pod_cidr(agent: str) -> bool | None:
    """Whether a network plugin takes its addresses from the node's podCIDR. None where its settings decide."""
    name = split_key(agent)[1]
    if _HAS_OWN_ADDRESSES.search(name):
        return False
    return True if _READS_POD_CIDR.search(name) else None


def revision_of(pod: Pod) -> tuple[int, str]:
    """The generation and hash of the template that a DaemonSet's pod was made from. The later one sorts last."""
    labels = pod.metadata.labels
    generation = labels.get("pod-template-generation", "")
    number = int(generation) if generation.isdecimal() and len(generation) < 20 else 0
    return number, labels.get("controller-revision-hash", "")


def fault_of(pod: Pod) -> AgentFault | None:
    """How the pod fails now. None if it is ending, or if its containers are ready and only its node is not."""
    if pod.ready or pod.deleting or pod.finished:
        return None
    since = unready_since(pod)
    if is_creating(pod):
        return AgentFault(AgentFailure.NOT_STARTED, None, since)
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    unready = [each for each in statuses if not each.ready and not _has_done_its_work(each, pod)]
    for status in unready:
        waiting = status.state.waiting
        if _is_crashing(status, since):
            looping = waiting is not None and _LONG_BACK_OFF.match(waiting.message) is not None
            return AgentFault(AgentFailure.CRASHING, status, since, looping)
        if waiting is not None and waiting.reason not in NOT_YET_CREATED:
            return AgentFault(AgentFailure.CANNOT_START, status, since)
    return AgentFault(AgentFailure.NOT_READY, unready[0], since) if unready else None


def limit_killed_at(pod: Pod, fault: AgentFault) -> int | None:
    """The memory limit of a crashing container that was last OOMKilled."""
    status = fault.container
    if status is None or fault.failure is not AgentFailure.CRASHING:
        return None
    ended = status.state.terminated or status.last_state.terminated
    return memory_limit(pod, status.name) if ended is not None and ended.reason == "OOMKilled" else None


def _has_done_its_work(status: ContainerStatus, pod: Pod) -> bool:
    ended = status.state.terminated
    return ended is not None and not ended.exit_code and status in pod.status.init_container_statuses


def _is_crashing(status: ContainerStatus, unready_since: float | None) -> bool:
    """Whether it is in a back-off, or has been restarted more than once and again since the pod was last ready."""
    if status.state.waiting is not None:
        return status.state.waiting.reason == "CrashLoopBackOff"
    ended = status.state.terminated or status.last_state.terminated
    ended_at = epoch(ended.finished_at) if ended else None
    return status.restart_count > 1 and ended_at is not None and ended_at > (unready_since or 0.0)
