"""Whether a MachineHealthCheck gives up a Machine that has no Node, and when."""

from dataclasses import dataclass
from enum import Enum, auto

from inspector.model.kinds import MACHINE_HEALTH_CHECKS
from inspector.model.managers import Machine, MachineHealthCheck
from inspector.model.meta import find_condition, is_true
from inspector.model.selectors import selects
from inspector.model.units import epoch, parse_duration
from inspector.store.derived import Grouping
from inspector.store.store import Store

PAUSED = "cluster.x-k8s.io/paused"
SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation"
STARTUP_SECONDS = 600
CHECKS_BY_CLUSTER = Grouping(MACHINE_HEALTH_CHECKS, lambda check: [check.cluster])


class Patience(Enum):
    """How long Cluster API waits for a Machine's Node."""

    UNKNOWN = auto()  # the MachineHealthChecks were not read
    UNWATCHED = auto()  # none selects the Machine
    EXEMPT = auto()  # it is paused, or marked to be skipped
    DISABLED = auto()  # the check is paused, or its timeout is 0
    RESTRICTED = auto()  # too many of the check's Machines are unhealthy for it to act
    TIMED = auto()


@dataclass(frozen=True, slots=True)
class StartupWatch:
    """The check that decides, and the time at which it has the Machine remediated."""

    patience: Patience
    check: MachineHealthCheck | None = None
    at: float | None = None


def checks_are_known(store: Store) -> bool:
    coverage = store.coverage(MACHINE_HEALTH_CHECKS)
    return coverage.whole and not coverage.assumed


def startup_watch(store: Store, machine: Machine) -> StartupWatch:
    """Whether and when a Machine is given up. Of several checks that select it, the first to act decides."""
    if SKIP_REMEDIATION in machine.metadata.annotations or is_paused(machine):
        return StartupWatch(Patience.EXEMPT)
    checks = sorted(CHECKS_BY_CLUSTER.of(store)[machine.cluster].values(), key=lambda each: each.key)
    watches = [_watch(each, machine) for each in checks if selects(each.spec.selector, machine.metadata.labels)]
    unwatched = StartupWatch(Patience.UNWATCHED if checks_are_known(store) else Patience.UNKNOWN)
    return min(watches, key=lambda each: (each.at is None, each.at or 0), default=unwatched)


def _watch(check: MachineHealthCheck, machine: Machine) -> StartupWatch:
    seconds, has_failed = _timeout(check), bool(machine.status.failure_reason)
    if is_paused(check) or not (seconds or has_failed):
        return StartupWatch(Patience.DISABLED, check)
    allowed = find_condition(check.conditions, "RemediationAllowed")
    if allowed and allowed.status == "False":
        return StartupWatch(Patience.RESTRICTED, check)
    verdict = find_condition(machine.conditions, "HealthCheckSucceeded")
    if verdict and verdict.status == "False" and verdict.last_transition_time:
        return StartupWatch(Patience.TIMED, check, epoch(verdict.last_transition_time))
    # The wait starts again when the machine is there. It also does when a new Cluster comes up, which is not read.
    ready = find_condition(machine.conditions, "InfrastructureReady")
    starts = (
        machine.metadata.creation_timestamp,
        ready.last_transition_time if ready and ready.status == "True" else None,
    )
    start = max(filter(None, map(epoch, starts)), default=None)
    return StartupWatch(Patience.TIMED, check, start and start + (0 if has_failed else seconds))


def _timeout(check: MachineHealthCheck) -> float:
    seconds: float | None = check.spec.checks.node_startup_timeout_seconds
    if seconds is None:
        seconds = parse_duration(check.spec.node_startup_timeout)
    return STARTUP_SECONDS if seconds is None else seconds


def is_paused(found: Machine | MachineHealthCheck) -> bool:
    return PAUSED in found.metadata.annotations or is_true(found.conditions, "Paused")
