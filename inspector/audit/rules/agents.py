"""The pods that are part of a node: its network plugin, kube-proxy, device plugins and other agents."""

from collections.abc import Iterator

from inspector.analysis.errors.known import error_of_event
from inspector.analysis.history.node_history import HISTORY_KINDS
from inspector.analysis.inventory.devices import is_extended
from inspector.analysis.nodes.agents import AgentFailure, Role, agent_of, limit_killed_at
from inspector.analysis.nodes.spread import AgentSpread
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.volumes.drivers import looks_like_plugin
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects, quoted
from inspector.audit import network
from inspector.audit.agent_wording import VERBS, account_of, spread_here, why_missing
from inspector.audit.agents import (
    VITAL_ROLES,
    FailingAgent,
    MissingAgent,
    agents_with_pods,
    failing_agents,
    missing_agents,
)
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import live_pods
from inspector.audit.phrases import sentences
from inspector.audit.remedies import cordon_helps
from inspector.audit.restarting_agents import restarting_agents
from inspector.audit.rule import rule
from inspector.model.kinds import NODES, PODS
from inspector.model.quantity import amount
from inspector.model.refs import ObjectRef
from inspector.store.derived import Grouping

_LONGEST_BACK_OFF_SECONDS = 300
_EFFECTS = {
    Role.NETWORK: "New pods here may get no network.",
    Role.PROXY: "Pods here may fail to reach Services, as changes to their endpoints are not applied.",
    Role.DNS: "Pods here that use the cache cannot resolve names.",
}
_UNPLACED = Grouping(PODS, lambda pod: [] if pod.spec.node_name else [agent_of(pod)])


@rule(
    "node-agent-failing",
    needs=(NODES, PODS),
    uses=(*network.NETWORK_KINDS, *HISTORY_KINDS),
    defers_to=("node-address-conflict", "csi-plugin-down", "csi-driver-missing", "sandboxes-restarting"),
)
def node_agent_failing(context: RuleContext) -> Iterator[Finding]:
    """A DaemonSet's pod or a static pod fails on a node, or the node lacks its network plugin or kube-proxy.

    A pod that crashes or cannot start is reported after `pod-settle-seconds`, and one that is not ready after
    `pod-start-seconds`. The finding compares the agent's pods on all nodes, revision by revision, to tell one bad node
    from a bad rollout. If the agent is the network plugin, the finding also lists the pods that get no network.

    An agent's role, such as network plugin or DNS cache, is known from its name. An agent with a known role is also
    reported while it runs between crashes. That takes at least ten restarts, more than one for each day of the pod's
    age, and a crash within the last hour.

    New and silent nodes are not checked, and an agent that fails only because its node is NotReady is not reported. CSI
    plugins are reported by `csi-plugin-down`.
    """
    for failing in context.once(failing_agents):
        if _is_worth_a_finding(context, failing):
            yield _failing(context, failing)
    yield from restarting_agents(context)
    for role in VITAL_ROLES:
        candidates = [each for each in context.once(missing_agents) if each.role is role]
        if candidates and (finding := _missing(context, max(candidates, key=lambda each: each.selected))):
            yield finding


def _is_worth_a_finding(context: RuleContext, failing: FailingAgent) -> bool:
    if looks_like_plugin(failing.pod) or context.reported(*pod_objects([failing.pod])):
        return False
    if failing.fault.failure is AgentFailure.NOT_STARTED:
        # `pods-not-starting` has it while the node is Ready.
        return not context.ready and failing is network.failing_plugin(context)
    if failing is network.failing_plugin(context):
        return True
    # Without the network, or on a node that is unwell, an agent's failure is a consequence.
    if network.is_network_down(context) or (network.failing_plugin(context) and network.has_network_trouble(context)):
        return failing.pod.spec.host_network or failing.role is Role.PROXY
    return context.ready or failing.role is Role.CONTROL_PLANE


def _failing(context: RuleContext, failing: FailingAgent) -> Finding:
    account, pod, since = account_of(context, failing), failing.pod, failing.fault.since
    is_plugin = failing is network.failing_plugin(context)
    effect, affected = _network_effect(context) if is_plugin else _effect(context, failing.role)
    deeper, first = network.beneath(context, failing) if is_plugin else ("", "")
    subject = f"Pod {pod.key} on {context.name}"
    role = "" if failing.role is Role.OTHER else f", the {failing.role},"
    cause = sentences(f"{subject}{role} {VERBS[failing.fault.failure]}.", account.details, deeper)
    is_local = spread_here(context, failing) is AgentSpread.ONE_NODE and not limit_killed_at(pod, failing.fault)
    cordon = failing.role in _EFFECTS and is_local and context.ready and cordon_helps(context)
    return context.finding(
        Severity.WARNING,
        sentences(cause, effect),
        sentences("Cordon the node." if cordon else "", first, account.remedy),
        about=ObjectRef("pod", pod.key),
        subject="" if role else subject,
        related=affected,
        since=None if failing.fault.looping and context.recent(since, _LONGEST_BACK_OFF_SECONDS) else since,
        clears=account.error.clears if account.error else None,
        command=account.command,
        action="cordon" if cordon else "",
        whole_node=failing.role is not Role.OTHER or is_plugin,
        cause=cause,
        symptom=Symptom(SymptomKind.AGENT, failing.agent),
        error=account.error,
    )


def _missing(context: RuleContext, missing: MissingAgent) -> Finding | None:
    """A DaemonSet that leaves a node out may mean to, and a file may lack its pods, so something more must show it."""
    troubled = missing.role is Role.NETWORK and network.has_network_trouble(context)
    if not troubled and not (missing.selected and context.ready and _needs_the_network(context)):
        return None
    if context.store.coverage(PODS).assumed and missing.agent not in agents_with_pods(context, missing.role):
        return None
    # A rollout leaves a node without the pod for a moment.
    lasting = troubled or missing.taint is not None
    if not lasting and not context.lasted(context.first_seen(missing.agent), context.thresholds.pod_settle_seconds):
        return None
    if not lasting and context.members(_UNPLACED, missing.agent):
        return None  # `daemonset-pod-unplaced` says why
    why, remedy = why_missing(missing)
    cause = f"{context.name} has no pod of its {missing.role}. {why}"
    effect, affected = _network_effect(context) if missing.role is Role.NETWORK else _effect(context, missing.role)
    return context.finding(
        Severity.WARNING,
        sentences(cause, effect),
        remedy,
        related=affected,
        clears=False if missing.taint or not missing.selected else None,
        whole_node=True,
        cause=cause,
        symptom=Symptom(SymptomKind.AGENT, missing.agent),
    )


def _needs_the_network(context: RuleContext) -> bool:
    return any(not pod.spec.host_network for pod in context.once(live_pods))


def _network_effect(context: RuleContext) -> tuple[str, tuple[ObjectRef, ...]]:
    waiting = context.once(network.pods_without_network)
    pods = [pod for pod, _ in waiting]
    down = "The node reports that its network is not ready." if network.is_network_down(context) else ""
    held_up = ""
    if waiting:
        error = error_of_event(waiting[0][1])
        said = sentences(quoted(waiting[0][1].message), error.cause if error else "")
        held_up = f"{capitalized(pod_names(pods))} {agree(len(pods), 'gets', 'get')} no sandbox: {said}"
    return sentences(down, held_up) or _EFFECTS[Role.NETWORK], pod_objects(pods)


def _effect(context: RuleContext, role: Role) -> tuple[str, tuple[ObjectRef, ...]]:
    if role is not Role.DEVICES:
        return _EFFECTS.get(role, ""), ()
    status = context.node.status
    lost = [
        name
        for name, text in status.capacity.items()
        if is_extended(name) and amount(name, text) and not amount(name, status.allocatable.get(name))
    ]
    effect = f"The node offers none of its {listed(lost)}." if lost else "New pods here get none of its devices."
    return effect, tuple(ObjectRef("device", name) for name in lost)
