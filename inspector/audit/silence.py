"""The likeliest reason why a node has become unreachable, with its remedy."""

from collections.abc import Iterator

from inspector.analysis.nodes.agents import agent_of, role_of
from inspector.analysis.nodes.silence import agent_replaced_before_failure, failed_as_certificate_ended, machine_of
from inspector.analysis.nodes.status import failed_at
from inspector.audit.context import RuleContext
from inspector.audit.grace import live_pods
from inspector.audit.hindsight import LeadUp, led_up_to
from inspector.audit.tally import Tally
from inspector.model.kinds import NODES
from inspector.model.units import duration, epoch
from inspector.store.store import Store

_LOOK = "Look at the machine from outside the cluster. If it runs, check its network and restart the kubelet."
_EXPIRED = LeadUp(
    "It fell silent a year after it joined, which is when a kubelet's certificate expires if it is not rotated.",
    "Check the date of the kubelet's client certificate on the machine. If it has expired, renew it, restart the "
    "kubelet and turn rotateCertificates on. Check the nodes that joined next, too.",
)


def why_silent(context: RuleContext) -> LeadUp:
    """The cause is empty if nothing hints at one."""
    if renamed := _renamed(context):
        return renamed
    lead = led_up_to(context, failed_at(context.node), "it went down")
    if lead.cause:
        return LeadUp(lead.cause, lead.remedy or _LOOK)
    if failed_as_certificate_ended(context.node):
        return _EXPIRED
    return _new_agent(context) or LeadUp("", _LOOK)


def _machine_entries(store: Store, name: str) -> Iterator[tuple[str, tuple[float, str]]]:
    node = store.nodes.get(name)
    if node is not None and node.ready and (machine := machine_of(node)):
        yield machine, (epoch(node.metadata.creation_timestamp) or 0.0, name)


_READY_BY_MACHINE: Tally[tuple[float, str], list[tuple[float, str]]] = Tally((NODES,), _machine_entries, sorted)


def _renamed(context: RuleContext) -> LeadUp | None:
    machine, joined = machine_of(context.node), epoch(context.node.metadata.creation_timestamp) or 0.0
    later = [name for at, name in context.shared(_READY_BY_MACHINE, machine) if at > joined] if machine else []
    if len(later) != 1:
        return None
    return LeadUp(
        f"Its machine seems to run under a new name: {later[0]} joined later with the same machine ID and address.",
        f"Give the machine its old hostname back, or delete the Node {context.name} if the new name is to stay. "
        f"Do not power the machine off: that would take {later[0]} down.",
    )


def _new_agent(context: RuleContext) -> LeadUp | None:
    node = context.node
    pod = agent_replaced_before_failure(node, context.once(live_pods), context.thresholds.node_start_seconds)
    if pod is None:
        return None
    agent, gap = agent_of(pod), (failed_at(node) or 0.0) - (epoch(pod.metadata.creation_timestamp) or 0.0)
    return LeadUp(
        f"Just {duration(gap)} before it went down, its {role_of(agent)} got a new pod, {pod.key}.",
        f"If {agent} is being rolled out, stop that before it reaches more nodes. {_LOOK}",
    )
