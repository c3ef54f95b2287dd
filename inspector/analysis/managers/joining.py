"""How far a machine has come on its way to being a node."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.managers.health_checks import StartupWatch, startup_watch
from inspector.analysis.managers.machines import MachineRecord, has_joined, records_without_node
from inspector.model.managers import Machine, NodeClaim
from inspector.model.meta import Condition, find_condition, is_true
from inspector.model.units import epoch
from inspector.store.store import Store

# Karpenter deletes a claim that has not passed a step in this time, and launches another.
_LAUNCH_SECONDS, _REGISTRATION_SECONDS = 300, 900
# What Karpenter puts on a condition that it has not looked at yet.
_NOT_TRIED = "AwaitingReconciliation"


class JoinStep(StrEnum):
    """The step that a machine has not passed yet."""

    BOOTSTRAP = "bootstrap"  # its bootstrap data is not ready
    LAUNCH = "launch"  # the cloud has not started it
    REGISTER = "register"  # it has started, and its kubelet has made no Node
    INITIALIZE = "initialize"  # the Node is there, and Karpenter still waits for it to be usable


@dataclass(frozen=True, slots=True)
class Joining:
    """A machine that is not a usable node yet."""

    record: MachineRecord
    step: JoinStep
    since: float | None
    condition: Condition | None  # what its manager says of the step
    failed: bool  # the manager reports an error, and does not merely wait
    given_up_at: float | None = None  # None if no time is set, or known
    watch: StartupWatch | None = None  # for a Machine


def joining_without_node(store: Store, name: str) -> Joining | None:
    """The machine of this name that has never had a Node."""
    waiting = (each for each in records_without_node(store, name) if not has_joined(each))
    return next(filter(None, (_joining_of(store, each) for each in waiting)), None)


def initializing(record: MachineRecord | None) -> Joining | None:
    """Karpenter's wait for a Node that exists to become usable, if it is still waiting."""
    joining = _of_claim(record) if isinstance(record, NodeClaim) and not record.metadata.deletion_timestamp else None
    return joining if joining and joining.step is JoinStep.INITIALIZE else None


def _joining_of(store: Store, record: MachineRecord) -> Joining | None:
    """None for a machine that has passed every step, or is being deleted."""
    if record.metadata.deletion_timestamp:
        return None
    return _of_claim(record) if isinstance(record, NodeClaim) else _of_machine(store, record)


def _of_claim(claim: NodeClaim) -> Joining | None:
    conditions, created = claim.status.conditions, epoch(claim.metadata.creation_timestamp)
    if has_joined(claim) or is_true(conditions, "Registered"):
        condition = find_condition(conditions, "Initialized")
        if condition is None or condition.status == "True":
            return None
        return Joining(claim, JoinStep.INITIALIZE, created, condition, failed=False)
    # A step that fails stays Unknown, so only its reason tells it from one that has not been tried.
    if is_true(conditions, "Launched") or claim.provider_id:
        step, condition, patience = JoinStep.REGISTER, find_condition(conditions, "Registered"), _REGISTRATION_SECONDS
        failed = condition is not None and condition.status == "False"
    else:
        step, condition, patience = JoinStep.LAUNCH, find_condition(conditions, "Launched"), _LAUNCH_SECONDS
        failed = condition is not None and condition.reason not in ("", _NOT_TRIED)
    began = epoch(condition.last_transition_time if condition else None) or created
    said = condition if condition and condition.reason != _NOT_TRIED else None
    return Joining(claim, step, created, said, failed, began and began + patience)


def _of_machine(store: Store, machine: Machine) -> Joining | None:
    if has_joined(machine):
        return None
    conditions, phase = machine.conditions, machine.status.phase
    bootstrap = find_condition(conditions, "BootstrapConfigReady") or find_condition(conditions, "BootstrapReady")
    infrastructure = find_condition(conditions, "InfrastructureReady")
    if phase == "Provisioned" or is_true(conditions, "InfrastructureReady"):
        step, condition = JoinStep.REGISTER, find_condition(conditions, "NodeHealthy")
    elif phase in ("Pending", "") and not (bootstrap and bootstrap.status == "True"):
        step, condition = JoinStep.BOOTSTRAP, bootstrap
    else:
        step, condition = JoinStep.LAUNCH, infrastructure
    failed = phase == "Failed" or bool(machine.status.failure_reason)
    watch = startup_watch(store, machine)
    return Joining(machine, step, epoch(machine.metadata.creation_timestamp), condition, failed, watch.at, watch)
