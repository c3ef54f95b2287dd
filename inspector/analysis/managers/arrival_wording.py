"""In words: a machine that has not joined, and a pool that does not grow."""

from inspector.analysis.managers.growth import StallCause, StalledPool
from inspector.analysis.managers.health_checks import SKIP_REMEDIATION, STARTUP_SECONDS, Patience, StartupWatch
from inspector.analysis.managers.joining import Joining, JoinStep
from inspector.analysis.managers.machines import MachineRecord
from inspector.analysis.managers.prospect import Prospect
from inspector.analysis.wording import agree, capitalized, listed, quoted, reason_and_message
from inspector.model.managers import NodeClaim
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import counted, duration, resource_amount, rfc3339

_STEPS = {
    JoinStep.BOOTSTRAP: "Its bootstrap data is not ready.",
    JoinStep.LAUNCH: "The machine has not been launched.",
    JoinStep.REGISTER: "The machine was launched, but its kubelet has not registered a Node.",
    JoinStep.INITIALIZE: "Its Node has registered, but Karpenter does not count it as initialized.",
}
JOIN_REMEDIES = {
    JoinStep.BOOTSTRAP: "Read the status of its bootstrap config, and check that the control plane is initialized.",
    JoinStep.LAUNCH: "Fix what the cloud refuses, such as a quota, a subnet, an image or a right.",
    JoinStep.REGISTER: (
        "Read the machine's console output and its kubelet's log. Check that it can reach the API server, and that "
        "its identity may join."
    ),
    JoinStep.INITIALIZE: "Start the agent that should remove the taint or offer the resource, such as a device plugin.",
}
_STALL_REMEDIES = {
    StallCause.BACKOFF: "Fix what the cloud refused, or add a group with other machines. The autoscaler tries again.",
    StallCause.UNHEALTHY: "Repair or delete the nodes that are not Ready, and the machines that never joined.",
    StallCause.NOT_READY: "Read the status of the NodePool and of its NodeClass.",
    StallCause.NOT_REGISTERING: "Check the NodeClass: its image, network, identity and bootstrap data.",
}
_STALLS_SHOWN = 3


def record_name(record: MachineRecord) -> str:
    return f"{'NodeClaim' if isinstance(record, NodeClaim) else 'Machine'} {record.key}"


def joining_text(joining: Joining) -> str:
    """The step at which it has stopped, with what its manager says."""
    condition, record = joining.condition, joining.record
    said = reason_and_message(condition) if condition else ""
    if not isinstance(record, NodeClaim) and joining.failed:
        said = said or record.status.failure_reason or "Failed"
    return f"{_STEPS[joining.step]} Its status says: {quoted(said)}" if said else _STEPS[joining.step]


def joining_outlook(joining: Joining) -> str:
    """When it is given up. Empty where Karpenter has a time for that, which is counted down."""
    if joining.watch is not None:
        return _watch_text(joining.watch)
    if joining.given_up_at is not None:
        return ""
    return "Karpenter has no time limit for this step, and does not consolidate such a node."


def _watch_text(watch: StartupWatch) -> str:
    check = f"MachineHealthCheck {watch.check.key}" if watch.check else ""
    match watch.patience:
        case Patience.UNKNOWN:
            return (
                "MachineHealthChecks were not read. If one selects it, Cluster API gives it up, by default after "
                f"{duration(STARTUP_SECONDS)} without a Node."
            )
        case Patience.UNWATCHED:
            return "No MachineHealthCheck selects it, so Cluster API waits for ever."
        case Patience.EXEMPT:
            return f"It is paused or has the annotation {SKIP_REMEDIATION}, so Cluster API waits for ever."
        case Patience.DISABLED:
            return f"{check} is paused or has a startup timeout of 0, so Cluster API waits for ever."
        case Patience.RESTRICTED:
            return f"{check} does not give it up, as too many of its Machines are unhealthy."
        case Patience.TIMED:
            when = f"from {rfc3339(watch.at)}" if watch.at else "after its startup timeout"
            return f"{check} counts it as unhealthy {when}, and then asks for it to be replaced or repaired."


def pool_name(pool: ObjectRef) -> str:
    return f"{'NodePool' if pool.kind == 'nodepool' else 'node group'} {pool.key}"


def stall_text(stall: StalledPool) -> str:
    """Why the pool does not grow, as a sentence."""
    if stall.pool == CLUSTER:
        return "The cluster autoscaler has halted, as too many nodes are not Ready."
    match stall.cause:
        case StallCause.AT_LIMIT:
            used, limit = (resource_amount(stall.resource, each) for each in (stall.used, stall.limit))
            how = "is at its limit" if stall.used >= stall.limit else "has too little left under its limit"
            text = f"{how} ({used} of {limit} {'CPU' if stall.resource == 'cpu' else stall.resource})"
        case StallCause.BACKOFF:
            text = "is in backoff after a scale-up that failed"
        case StallCause.UNHEALTHY:
            text = "has too many nodes that are unready or missing, so the autoscaler does not use it"
        case StallCause.NOT_READY:
            text = "is not ready, so Karpenter does not use it"
        case StallCause.NOT_REGISTERING:
            text = "launches machines that do not join"
    text = capitalized(f"{pool_name(stall.pool)} {text}")
    return f"{text}: {quoted(stall.message)}" if stall.message else f"{text}."


def stall_remedy(stall: StalledPool) -> str:
    if stall.cause is not StallCause.AT_LIMIT:
        return _STALL_REMEDIES[stall.cause]
    setting = "spec.limits" if stall.pool.kind == "nodepool" else "the maximum size"
    return f"Raise {setting} of {pool_name(stall.pool)}, if it should grow."


def prospect_sentences(prospect: Prospect | None) -> list[str]:
    """What stands in the way of a new node for a pod."""
    if prospect is None:
        return []
    found = [stall_text(each) for each in prospect.stalls[:_STALLS_SHOWN]]
    if more := len(prospect.stalls[_STALLS_SHOWN:]):
        found.append(f"{counted(more, 'more pool')} cannot grow either.")
    if found and (names := [each.key for each in prospect.open_pools]):
        found.append(f"{agree(len(names), 'Pool', 'Pools')} {listed(names)} can still grow, and may suit it.")
    elif found:
        found.insert(0, "No pool that may suit it can grow.")
    if waiting := prospect.kept_out:
        found.append(
            f"{agree(len(waiting), 'Machine', 'Machines')} {listed(waiting)} cannot join without a kubelet "
            "certificate, which has been requested and not issued."
        )
    return [*found, f"The autoscaler said: {quoted(prospect.refusal.message)}"] if prospect.refusal else found


def prospect_remedy(prospect: Prospect | None) -> str:
    """What would let a node come, where no pool is left that can bring one."""
    return stall_remedy(prospect.stalls[0]) if prospect and prospect.stalls and not prospect.open_pools else ""
