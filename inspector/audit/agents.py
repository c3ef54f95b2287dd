"""When a node's agent has failed, or been missing, for long enough to be reported, and how it does on other nodes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from inspector.analysis.nodes.agents import AgentFailure, AgentFault, Role, agent_of, fault_of, revision_of, role_of
from inspector.analysis.nodes.signs import is_being_removed, is_virtual
from inspector.analysis.nodes.spread import AgentPod, AgentSpread, spread_of
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.pods.daemon_sets import chooses, untolerated
from inspector.audit.context import RuleContext
from inspector.audit.grace import is_new, node_liveness, unsettled_pods
from inspector.audit.tally import RoughCount, Tally
from inspector.model.kinds import DAEMON_SETS, NODES, PODS
from inspector.model.meta import NO_NODE, split_key
from inspector.model.node import Taint
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet
from inspector.store.store import Store

# Without these, the node's other pods cannot work.
VITAL_ROLES = (Role.NETWORK, Role.PROXY)


@dataclass(frozen=True, slots=True)
class FailingAgent:
    """An agent whose pod on this node does not work."""

    agent: str
    role: Role
    pod: Pod
    fault: AgentFault


@dataclass(frozen=True, slots=True)
class MissingAgent:
    """A vital DaemonSet that has no pod on this node."""

    agent: str
    role: Role
    selected: bool  # by its node selector and affinity
    taint: Taint | None  # that keeps it off


class Elsewhere(NamedTuple):
    """How an agent does on all nodes."""

    spread: AgentSpread
    failing: RoughCount
    working: RoughCount
    total: RoughCount


def failing_agents(context: RuleContext) -> list[FailingAgent]:
    """The agents that fail here. What a silent node last reported is stale, so it has none."""
    found = []
    for pod in context.once(unsettled_pods):
        agent = agent_of(pod)
        fault = fault_of(pod) if agent else None
        if fault is None or not _should_work(context):
            continue
        slow = fault.failure in (AgentFailure.NOT_READY, AgentFailure.NOT_STARTED)
        grace = context.thresholds.pod_start_seconds if slow else context.thresholds.pod_settle_seconds
        if fault.looping or context.lasted(fault.since, grace):
            found.append(FailingAgent(agent, role_of(agent), pod, fault))
    return found


def missing_agents(context: RuleContext) -> list[MissingAgent]:
    """The vital DaemonSets without a pod here, unless another agent of the same role has one."""
    store, node = context.store, context.node
    keys = [key for key, _ in context.shared(_VITAL_DAEMON_SETS)]
    filled: set[Role] = set()
    for key in keys:
        if role_of(key) not in filled and _has_pod_named_after(context, key):
            filled.add(role_of(key))
    absent = [_missing(context, store.all(DAEMON_SETS)[key]) for key in keys if role_of(key) not in filled]
    # A cluster whose network plugin does kube-proxy's work often keeps that DaemonSet, and selects no node for it.
    absent = [each for each in absent if each.selected or each.role is Role.NETWORK]
    if not absent or not store.coverage(PODS).covers_node(context.name) or is_virtual(node) or is_being_removed(node):
        return []
    filled.update(map(role_of, context.once(agents_here)))
    return [each for each in absent if each.role not in filled and _should_work(context)]


def agents_here(context: RuleContext) -> set[str]:
    """The agents that have a pod on this node. It looks at every pod, so ask only of a node in doubt."""
    return {agent for pod in context.store.on_node(PODS, context.name) if not pod.finished and (agent := agent_of(pod))}


def elsewhere(context: RuleContext, agent: str) -> Elsewhere:
    return context.shared(_HEALTH, agent)


def agents_with_pods(context: RuleContext, role: Role) -> list[str]:
    """The agents of a vital role that have a pod on any node."""
    return context.shared(_VITAL_PODS, role)


def _should_work(context: RuleContext) -> bool:
    """Whether the node reports, and its agents have had the time to start since it joined or came back."""
    node = context.node
    if node.unreachable or context.once(node_liveness).dead or is_new(context):
        return False
    return not (context.ready and context.recent(ready_changed_at(node), context.thresholds.pod_settle_seconds))


def _has_pod_named_after(context: RuleContext, daemon_set: str) -> bool:
    """A quick test, as it runs on every node. Only a pod with the right name is looked at."""
    prefix = split_key(daemon_set)[1][:57]  # the server cuts a generated name's prefix
    for pod in context.store.on_node(PODS, context.name):
        if pod.metadata.name.startswith(prefix) and agent_of(pod) == daemon_set:
            return True
    return False


def _missing(context: RuleContext, daemon_set: DaemonSet) -> MissingAgent:
    taint = untolerated(daemon_set.spec.template.spec.tolerations, context.node)
    return MissingAgent(daemon_set.key, role_of(daemon_set.key), chooses(daemon_set, context.node), taint)


def _health_entries(store: Store, name: str) -> Iterator[tuple[str, AgentPod]]:
    node = store.nodes.get(name)
    if node is None or node.unreachable:
        return
    for pod in store.on_node(PODS, name):
        agent = agent_of(pod)
        if not agent or pod.deleting or pod.finished:
            continue
        fault = fault_of(pod)
        if fault is None or fault.failure is not AgentFailure.NOT_STARTED:  # one that is on its way says nothing yet
            yield agent, AgentPod(revision_of(pod), fault is not None)


def _elsewhere(counts: Counter[AgentPod]) -> Elsewhere:
    failing, total = sum(count for each, count in counts.items() if each.failing), counts.total()
    return Elsewhere(spread_of(counts), RoughCount(failing), RoughCount(total - failing), RoughCount(total))


def _vital_pod_entries(store: Store, name: str) -> Iterator[tuple[str, str]]:
    for pod in store.on_node(PODS, name) if name != NO_NODE else ():
        if (agent := agent_of(pod)) and role_of(agent) in VITAL_ROLES:
            yield role_of(agent), agent


def _daemon_set_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[str, bytes]]]:
    for each in store.all(DAEMON_SETS).values() if name == NO_NODE else ():
        if role_of(each.key) in VITAL_ROLES:
            yield "", (each.key, msgspec.json.encode(each.spec))


_HEALTH = Tally((NODES, PODS), _health_entries, _elsewhere)
_VITAL_PODS: Tally[str, list[str]] = Tally((PODS,), _vital_pod_entries, sorted)
# Its readers run again when such a DaemonSet changes its spec, but not when it changes only its status.
_VITAL_DAEMON_SETS: Tally[tuple[str, bytes], list[tuple[str, bytes]]] = Tally(
    (DAEMON_SETS,), _daemon_set_entries, sorted
)
