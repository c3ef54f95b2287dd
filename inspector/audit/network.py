"""Why a node's pods get no network. Several rules see a part of that, and all give this one cause and remedy."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inspector.analysis.errors.known import Fault, Operation, error_of_event, known_error
from inspector.analysis.nodes.agents import AgentFailure, Role, needs_pod_cidr, role_of
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.nodes.spread import AgentSpread
from inspector.analysis.nodes.status import pressures
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.pods.warnings import SANDBOX_REASONS
from inspector.analysis.wording import agree
from inspector.audit.agent_wording import VERBS, account_of, spread_here, why_missing
from inspector.audit.agents import (
    FailingAgent,
    agents_here,
    agents_with_pods,
    failing_agents,
    missing_agents,
)
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding
from inspector.audit.grace import creating_pods, current_warning, is_new
from inspector.audit.phrases import sentences
from inspector.audit.tally import RoughCount, Tally
from inspector.model.event import Event
from inspector.model.kinds import DAEMON_SETS, EVENTS, LEASES, NODE_EVENTS, NODES, PODS, WARNINGS
from inspector.model.pod import Pod
from inspector.store.store import Store

# What a rule that asks for the cause must list under `uses`.
NETWORK_KINDS = (NODES, PODS, LEASES, DAEMON_SETS, WARNINGS, NODE_EVENTS, EVENTS)
_WIDEN_THE_RANGE = (
    "Widen the controller manager's --cluster-cidr, which the network plugin's own setting must match, or give new "
    "nodes smaller ranges with a longer --node-cidr-mask-size. Deleting Nodes that are gone frees their ranges."
)
_CHECK_THE_ALLOCATOR = (
    "Check that the controller manager runs with --allocate-node-cidrs, and read its log. If its range is used up: "
    + _WIDEN_THE_RANGE
)
_NO_RANGES = (
    "No node has a podCIDR, which this plugin needs.",
    "Run the controller manager with --allocate-node-cidrs and a --cluster-cidr that matches the plugin's network.",
)


@dataclass(frozen=True, slots=True)
class NetworkCause:
    """The cause of a node's network trouble, in sentences."""

    cause: str
    remedy: str
    command: str = ""
    agent: str = ""  # the plugin, if it fails or is missing


def is_network_down(context: RuleContext) -> bool:
    """Whether the node itself says that its network is not ready."""
    node = context.node
    if context.ready:
        return any(each.type == "NetworkUnavailable" for each in pressures(node))
    ready = node.condition("Ready")
    error = known_error(ready.message, Operation.NODE) if ready else None
    return error is not None and error.id == "network-plugin-not-ready"


def is_about_the_network(event: Event) -> bool:
    """Whether a sandbox's set-up or teardown failed at its network."""
    return any(word in event.message.lower() for word in ("network", "cni"))


def pods_without_network(context: RuleContext) -> list[tuple[Pod, Event]]:
    """The pods whose sandboxes fail at their network, through no fault of their own, each with its warning."""
    found = []
    for pod in context.once(creating_pods):
        event = None if pod.spec.host_network else current_warning(context, pod, *SANDBOX_REASONS)
        if event is None or not is_about_the_network(event):
            continue
        error = error_of_event(event)
        if error is None or error.fault is not Fault.WORKLOAD:
            found.append((pod, event))
    return found


def has_network_trouble(context: RuleContext) -> bool:
    return is_network_down(context) or bool(context.once(pods_without_network))


def failing_plugin(context: RuleContext) -> FailingAgent | None:
    """The network plugin, if it fails. Where none is known by its name, an agent that may be it."""
    failing = context.once(failing_agents)
    if plugin := next((each for each in failing if each.role is Role.NETWORK), None):
        return plugin
    # A network plugin must run on the host's network. Such a pod does not fail merely because the pods' one is down.
    suspects = [each for each in failing if each.role is Role.OTHER and each.pod.spec.host_network]
    if len(suspects) == 1 and has_network_trouble(context) and not _plugins_here(context):
        return suspects[0]
    return None


def range_refused(context: RuleContext) -> bool:
    """Whether the controller has said that it has no pod range left for this node."""
    events = (each for kind in (EVENTS, NODE_EVENTS) for each in context.store.events_about(kind, "Node", context.name))
    return any(each.reason == "CIDRNotAvailable" for each in events)


def lacking_range(context: RuleContext) -> NetworkCause | None:
    """That the node has no podCIDR, if other nodes have one or the controller has refused it one."""
    node = context.node
    if node.spec.pod_ranges or is_virtual(node):
        return None
    others, refused = context.shared(_HAVE_RANGES), range_refused(context)
    if not (others or refused) or is_new(context):
        return None
    peers = f", while {others} other {agree(others, 'node has', 'nodes have')} one" if others else ""
    why = "The controller manager has no range left for it (CIDRNotAvailable)." if refused else ""
    cause = sentences(f"{context.name} has no podCIDR{peers}.", why)
    return NetworkCause(cause, _WIDEN_THE_RANGE if refused else _CHECK_THE_ALLOCATOR)


def suffers_from_lacking_range(context: RuleContext) -> bool:
    """Whether the node lacks a podCIDR and its network fails, unless its plugin is known not to use one."""
    if context.once(lacking_range) is None or not (has_network_trouble(context) or failing_plugin(context)):
        return False
    needs = {needs_pod_cidr(agent) for agent in _plugins_here(context)}
    return True in needs or False not in needs


def network_cause(context: RuleContext) -> NetworkCause | None:
    """The deepest cause that is known of the node's network trouble."""
    plugin = failing_plugin(context)
    if suffers_from_lacking_range(context):
        return context.once(lacking_range)
    if plugin is not None:
        account = account_of(context, plugin)
        pod = f"pod {plugin.pod.key} {VERBS[plugin.fault.failure]}"
        opening = f"The network plugin's {pod}."
        if plugin.role is not Role.NETWORK:
            opening = f"The likely cause is that {pod}, if that is the network plugin."
        cause, remedy = beneath(context, plugin)
        return NetworkCause(
            sentences(opening, account.details, cause), sentences(remedy, account.remedy), account.command, plugin.agent
        )
    return _absent_plugin(context)


def with_network_cause(context: RuleContext, finding: Finding, *, then: str = "") -> Finding | None:
    """The finding with the cause of the node's network being down, and its remedy. None if there is no such cause."""
    return with_deepest_cause(context, finding, then=then) if is_network_down(context) else None


def with_deepest_cause(context: RuleContext, finding: Finding, *, then: str = "") -> Finding | None:
    """A finding that itself shows the network to fail, with the cause and its remedy. None if none is known."""
    found = network_cause(context)
    if found is None:
        return None
    return replace(
        finding,
        message=sentences(finding.message, found.cause),
        cause=found.cause,
        remedy=sentences(found.remedy, then),
        command=found.command,
        follows_from=Symptom(SymptomKind.AGENT, found.agent) if found.agent else None,
    )


def beneath(context: RuleContext, plugin: FailingAgent) -> tuple[str, str]:
    """Something that the failing network plugin needs and lacks, and the remedy for that. Or two empty texts."""
    if plugin.fault.failure not in (AgentFailure.CRASHING, AgentFailure.NOT_READY):
        return "", ""
    for each in context.once(failing_agents):
        if each.role is Role.PROXY:
            return (
                f"Pod {each.pod.key} {VERBS[each.fault.failure]} too, and plugins reach the API server through it.",
                f"Start with pod {each.pod.key}.",
            )
    works_nowhere = spread_here(context, plugin) in (AgentSpread.EVERYWHERE, AgentSpread.UNKNOWN)
    all_known = context.store.coverage(NODES).whole
    if needs_pod_cidr(plugin.agent) and works_nowhere and all_known and not context.shared(_HAVE_RANGES):
        return _NO_RANGES
    return "", ""


def _absent_plugin(context: RuleContext) -> NetworkCause | None:
    if not context.store.coverage(PODS).covers_node(context.name) or _plugins_here(context):
        return None
    missing = [each for each in context.once(missing_agents) if each.role is Role.NETWORK]
    if missing:
        plugin = max(missing, key=lambda each: each.selected)
        why, remedy = why_missing(plugin)
        return NetworkCause(f"The network plugin has no pod on {context.name}. {why}", remedy, agent=plugin.agent)
    if others := agents_with_pods(context, Role.NETWORK):
        return NetworkCause(
            f"The network plugin {others[0]} has pods on other nodes, but none on {context.name}.",
            "Check that its DaemonSet selects this node and tolerates its taints, and look for a Pending pod of it.",
        )
    # Where the node has other agents, its pods of kube-system are evidently known.
    if not context.ready and is_network_down(context) and context.once(agents_here):
        nobody = "No node has a" if context.store.coverage(PODS).whole else f"{context.name} has no"
        return NetworkCause(
            f"{nobody} pod of a known network plugin.",
            "If the cluster has no network plugin yet, install one. If it has one under another name, or built in as "
            "k3s has, read its log.",
        )
    return None


def _plugins_here(context: RuleContext) -> list[str]:
    return [agent for agent in context.once(agents_here) if role_of(agent) is Role.NETWORK]


def _range_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    node = store.nodes.get(name)
    if node is not None and node.spec.pod_ranges:
        yield "", True


def _how_many(counts: Counter[bool]) -> RoughCount:
    return RoughCount(counts.total())


_HAVE_RANGES = Tally((NODES,), _range_entries, _how_many)
