"""Nodes that clash with their peers, or differ from them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.nodes.addresses import Claim, Clash, Conflict, claims_of, conflicts
from inspector.analysis.nodes.agents import needs_pod_cidr
from inspector.analysis.nodes.peers import PeerAttribute, Value, outliers, values_of
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects
from inspector.audit import network
from inspector.audit.agent_wording import VERBS
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import unsettled_pods
from inspector.audit.phrases import sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import RoughCount, Tally
from inspector.model.kinds import NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch, resource_amount
from inspector.store.store import Store

_HOUR, _DAY = 3600, 86400
_SIGNS_OF_TROUBLE = (
    "node-unreachable",
    "node-not-ready",
    "node-flapping",
    "node-pressure",
    "node-problem",
    "node-unstable",
    "node-out-of-memory",
    "node-agent-failing",
    "pods-evicted",
    "pods-failing-on-node",
    "pods-not-starting",
    "containers-not-starting",
    "mount-failing",
    "pod-stuck-terminating",
)


class _Claimant(NamedTuple):
    """A claim, with what decides whether a conflict over it matters."""

    claim: Claim
    joined: float
    unreachable: bool
    machine: tuple[str, str]  # its provider ID and boot ID


@rule(
    "node-address-conflict",
    needs=(NODES,),
    uses=network.NETWORK_KINDS,
    scope=(Scope.NODE, Scope.CLUSTER),
)
def node_address_conflict(context: RuleContext) -> Iterator[Finding]:
    """Nodes have the same InternalIP or overlapping pod CIDRs, or a node lacks the pod CIDR that other nodes have.

    A conflict is only information if it is with an unreachable node, as a new machine often gets the address of an old
    one. It is also information if the nodes are one machine with two names, or if a node's address lies inside another
    node's pod CIDR.

    Many network plugins use no pod CIDR, so a missing one is a warning only if the node's network fails. Otherwise it
    is information, and is raised only if the controller has reported `CIDRNotAvailable`. Virtual nodes, and nodes
    younger than `node-start-seconds`, are not checked.
    """
    if context.name != NO_NODE:
        yield from _without_range(context)
        return
    for conflict, claimants in context.shared(_CONFLICTS):
        settled = [each for each in claimants if not context.recent(each.joined, context.thresholds.node_start_seconds)]
        if len(settled) > 1:
            yield _conflict(context, conflict, claimants)


def _without_range(context: RuleContext) -> Iterator[Finding]:
    lacking = context.once(network.lacking_range)
    if lacking is None or context.node.unreachable:
        return
    if not network.suffers_from_lacking_range(context):
        if network.range_refused(context):
            message = f"{lacking.cause} No pod is known to suffer from that: its network plugin may not use one."
            yield context.finding(Severity.INFO, message, f"If the plugin needs one: {lacking.remedy}", whole_node=True)
        return
    plugin, waiting = network.failing_plugin(context), [pod for pod, _ in context.once(network.pods_without_network)]
    effects = []
    if plugin:
        effects.append(f"pod {plugin.pod.key} {VERBS[plugin.fault.failure]}")
    if network.is_network_down(context):
        effects.append("the node's network is not ready")
    if waiting:
        effects.append(f"{pod_names(waiting)} {agree(len(waiting), 'gets', 'get')} no sandbox")
    certain = plugin is not None and needs_pod_cidr(plugin.agent)
    cause = f"{lacking.cause} That {'is' if certain else 'may be'} why {listed(effects)}."
    yield context.finding(
        Severity.WARNING,
        cause,
        lacking.remedy,
        # Another plugin may fail for a reason of its own, and keeps its finding.
        related=pod_objects([plugin.pod, *waiting]) if plugin and certain else (),
        since=epoch(context.node.metadata.creation_timestamp),
        clears=False,
        whole_node=True,
        cause=cause,
    )


def _conflict(context: RuleContext, conflict: Conflict, claimants: list[_Claimant]) -> Finding:
    first, *others = conflict.claims
    nodes, severity = conflict.nodes, Severity.WARNING
    if conflict.clash is Clash.ADDRESSES:
        message = f"{len(nodes):,} nodes ({listed(nodes)}) report the same InternalIP, {first.text}."
        effect = "Logs, exec and traffic between their pods go to the wrong machine, or to none."
        remedy = (
            "Set each kubelet's --node-ip to an address of its own, and restart it. Point the network plugin at the "
            "same interface."
        )
    elif conflict.clash is Clash.POD_RANGES:
        ranges = listed([f"{each.text} of {each.node}" for each in conflict.claims])
        message = f"The pod CIDRs {ranges} overlap."
        effect = "If the network plugin uses them, pods get the same addresses and traffic goes to the wrong node."
        remedy = (
            "A podCIDR cannot be changed: drain all but one of these nodes, delete their Nodes and let them register "
            "again. First check that only one controller allocates ranges, with an unchanged mask size."
        )
    else:
        addresses = listed([f"{each.text} of {each.node}" for each in others])
        message = f"The pod CIDR {first.text} of {first.node} holds the node address {addresses}."
        effect = "If the network plugin uses that range, traffic for the node can go to a pod."
        remedy, severity = "Give the pods a cluster CIDR outside the nodes' network.", Severity.INFO
    if conflict.clash is not Clash.ADDRESS_IN_POD_RANGE and (excuse := _excuse(nodes, claimants)):
        effect = excuse
        remedy, severity = "If a machine is gone or has joined under a new name, delete its old Node.", Severity.INFO
    return context.finding(
        severity,
        sentences(message, effect),
        remedy,
        about=ObjectRef("node", first.node),
        related=tuple(ObjectRef("node", name) for name in nodes),
        other_nodes=tuple(nodes),
        clears=False if severity is Severity.WARNING else None,
        whole_node=True,
        cause=message,
    )


def _excuse(nodes: list[str], claimants: list[_Claimant]) -> str:
    """Why these may not be several running machines, or nothing."""
    unreachable = sorted({each.claim.node for each in claimants if each.unreachable})
    if len(nodes) - len(unreachable) < 2:
        return f"{listed(unreachable)} {agree(len(unreachable), 'is', 'are')} unreachable, and may have been replaced."
    if all(claimants[0].machine) and len({each.machine for each in claimants}) == 1:
        return "They have the same provider ID and boot ID, so they are one machine."
    return ""


def _claim_entries(store: Store, name: str) -> Iterator[tuple[str, _Claimant]]:
    node = store.nodes.get(name)
    if node is not None and not is_virtual(node):
        joined = epoch(node.metadata.creation_timestamp) or 0.0
        machine = (node.spec.provider_id, node.status.node_info.boot_id)
        yield from (("", _Claimant(claim, joined, node.unreachable, machine)) for claim in claims_of(node))


def _conflicts(counts: Counter[_Claimant]) -> list[tuple[Conflict, list[_Claimant]]]:
    by_claim = {each.claim: each for each in counts}
    return [(conflict, [by_claim[each] for each in conflict.claims]) for conflict in conflicts(by_claim)]


_CONFLICTS = Tally((NODES,), _claim_entries, _conflicts)


@rule("node-unlike-peers", needs=(NODES,), uses=(PODS,), defers_to=_SIGNS_OF_TROUBLE)
def node_unlike_peers(context: RuleContext) -> Iterator[Finding]:
    """A node has a different kernel, container runtime or reservation than its peers.

    This is information. Peers have the same pool, roles, operating system and architecture, and for reservations also
    the same size. At least two thirds of the peers must agree, and the odd value must be on a single node or at most a
    tenth of them.

    Nodes differ during a rollout. So a node that has no other finding is reported only once no peer has joined or
    restarted for a day.
    """
    odd = []
    for peers, values in values_of(context.store, context.name).items():
        if usual := context.shared(_OUTLIERS, peers):
            odd += [(peers, value, *usual[value]) for value in values if value in usual]
    if not odd:
        return
    troubled = context.reported(ObjectRef("node", context.name), *pod_objects(context.once(unsettled_pods)))
    clauses = [
        f"{_describe(value)}, where {count} peers have {_amount(value.trait, usual)}"
        for peers, value, usual, count in odd
        if troubled or context.lasted(context.shared(_LAST_CHANGE, peers), _DAY)
    ]
    if clauses:
        first, *others = clauses
        yield context.finding(
            Severity.INFO,
            sentences(f"{context.name} {first}.", *(capitalized(f"it {each}.") for each in others)),
            "That may explain its other findings: bring it in line with its peers, or replace it."
            if troubled
            else "If that is not meant, bring it in line with its peers, or replace it.",
            whole_node=True,
        )


def _describe(own: Value) -> str:
    if isinstance(own.value, int):
        return f"reserves {_amount(own.trait, own.value)} of {own.trait} for the system"
    return f"runs {own.trait} {own.value}"


def _amount(trait: PeerAttribute, value: str | int) -> str:
    return resource_amount(str(trait), value) if isinstance(value, int) else value


def _value_entries(store: Store, name: str) -> Iterator[tuple[str, Value]]:
    return ((peers, value) for peers, values in values_of(store, name).items() for value in values)


def _outliers(counts: Counter[Value]) -> dict[Value, tuple[str | int, RoughCount]]:
    return {each.own: (each.usual, RoughCount(each.peers)) for each in outliers(counts)}


def _change_entries(store: Store, name: str) -> Iterator[tuple[str, float]]:
    """The hour in which the node joined, or last became Ready or stopped being so."""
    if node := store.nodes.get(name):
        at = max(epoch(node.metadata.creation_timestamp) or 0.0, ready_changed_at(node) or 0.0)
        yield from ((peers, at // _HOUR * _HOUR) for peers in values_of(store, name))


def _latest(counts: Counter[float]) -> float | None:
    return max(counts, default=None)


_OUTLIERS = Tally((NODES,), _value_entries, _outliers)
_LAST_CHANGE = Tally((NODES,), _change_entries, _latest)
