"""What keeps a node from leaving, in words that are the same in findings, explanations and pages."""

from collections.abc import Iterable
from dataclasses import replace

from inspector.analysis.managers.autoscaler import UNNEEDED_SECONDS, UTILIZATION_PERCENT
from inspector.analysis.managers.deletion import DRAIN_LABEL, Deletion, DeletionStep
from inspector.analysis.managers.departure import Departure, Leaving
from inspector.analysis.managers.karpenter import DO_NOT_DISRUPT
from inspector.analysis.managers.obstacles import NEEDS, Obstacle, ObstacleKind
from inspector.analysis.managers.ownership import Manager
from inspector.analysis.managers.pool_budgets import Disruption
from inspector.analysis.pods.budget_wording import budget_reason, budget_remedy
from inspector.analysis.wording import agree, capitalized, listed, pod_names, quoted
from inspector.model.event import Event
from inspector.model.units import age, counted, duration, rfc3339

MANAGER_NAMES = {
    Manager.KARPENTER: "Karpenter",
    Manager.AUTOSCALER: "the cluster autoscaler",
    Manager.CLUSTER_API: "Cluster API",
}
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_STEPS = {
    DeletionStep.PRE_DRAIN_HOOK: "is waiting for a hook before it drains the node",
    DeletionStep.DRAIN: "is still draining it",
    DeletionStep.DETACH: "is waiting for its volumes to detach",
    DeletionStep.PRE_TERMINATE_HOOK: "is waiting for a hook before it ends the machine",
    DeletionStep.TERMINATE: "is waiting for the machine to end",
    DeletionStep.UNKNOWN: "has not finished, at a step that is not known",
}
_TIMEOUTS = {DeletionStep.DRAIN: "node drain timeout", DeletionStep.DETACH: "volume detach timeout"}
_REMEDIES = {
    ObstacleKind.NODE_ANNOTATION: "Remove that annotation from the node, if its reason has passed.",
    ObstacleKind.NOT_INITIALIZED: "Fix what the NodeClaim's Initialized condition names, or delete the NodeClaim.",
    ObstacleKind.DO_NOT_DISRUPT: "Let the pod finish, or remove its annotation if it may be interrupted.",
    ObstacleKind.NOT_SAFE_TO_EVICT: "Let the pod finish, or remove its annotation if it may be interrupted.",
    ObstacleKind.LOCAL_STORAGE: f"If that data may be lost, name the volume in {_SAFE_TO_EVICT}-local-volumes.",
    ObstacleKind.NO_CONTROLLER: f"If the pod may be evicted, annotate it with {_SAFE_TO_EVICT}=true.",
    ObstacleKind.SYSTEM_POD: "Give its workload a PodDisruptionBudget that allows a disruption.",
    ObstacleKind.NO_PLACE: "`what-if drain` gives the nearest miss for each pod.",
    ObstacleKind.POOL_MISSING: "Create the NodePool again, or delete the node.",
    ObstacleKind.POOL_MINIMUM: "Lower that size, if fewer nodes are enough.",
    ObstacleKind.CONSOLIDATION_OFF: "Give spec.disruption.consolidateAfter a duration.",
    ObstacleKind.NOT_EMPTY: "Move those pods, or set the policy WhenEmptyOrUnderutilized.",
    ObstacleKind.UTILIZATION: "Lower the pods' requests, or raise the autoscaler's utilization threshold.",
    ObstacleKind.CLUSTER_UNHEALTHY: "Repair or delete the nodes that are not Ready.",
    ObstacleKind.TERMINATING: "Find out why the pod does not end.",
    ObstacleKind.WAIT_COMPLETED: "Let the pod finish, or remove its label if it may be interrupted.",
    ObstacleKind.VOLUME_ATTACHED: "Find out why the volume does not detach.",
    ObstacleKind.HOOK: "Read the log of the hook's controller. Remove the annotation only if its work is done.",
    ObstacleKind.PAUSED: "Unpause the Machine and its Cluster.",
}


def obstacle_text(obstacle: Obstacle) -> str:
    """The obstacle as a clause."""
    return _clause(obstacle) + (f" until {rfc3339(obstacle.until)}" if obstacle.until else "")


def obstacle_remedy(obstacle: Obstacle) -> str:
    """What to change. Empty if waiting is enough."""
    if obstacle.budget is not None:
        return budget_remedy(obstacle.budget)
    if obstacle.kind is ObstacleKind.POOL_BUDGET and not obstacle.until:
        if obstacle.figures[0]:
            return "Repair or delete the pool's nodes that are not Ready, or let their deletions end."
        return "Raise that budget in the NodePool's spec.disruption.budgets."
    return "" if obstacle.passes else _REMEDIES[obstacle.kind]


def folded(obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    """The same obstacles, with those of several pods or volumes as one."""
    alike: dict[object, Obstacle] = {}
    for each in obstacles:
        if each.kind is ObstacleKind.VOLUME_ATTACHED:
            first = alike.get(each.kind)
            alike[each.kind] = replace(first or each, figures=((first.figures[0] if first else 0) + 1,))
            continue
        key = (
            (each.kind, each.detail, each.until) if each.object.kind == "pod" else (each.kind, each.object, each.detail)
        )
        first = alike.get(key)
        alike[key] = replace(first, pods=first.pods + each.pods) if first else each
    return list(alike.values())


def obstacle_sentences(obstacles: Iterable[Obstacle]) -> list[str]:
    return [f"{capitalized(obstacle_text(each))}." for each in folded(obstacles)]


def departure_headline(departure: Departure) -> str:
    """Whether the node can leave, with the first reason."""
    who, obstacles = MANAGER_NAMES[departure.management.manager], departure.obstacles
    verb = "replace" if departure.disruption is Disruption.DRIFTED else "remove"
    match departure.state:
        case Leaving.UNDER_WAY if departure.deletion:
            return _with_first(capitalized(step_text(departure.deletion)), obstacles)
        case Leaving.UNDER_WAY:
            return _with_first(f"{capitalized(who)} has chosen it for removal", obstacles, ", but")
        case Leaving.ON_REQUEST:
            return "Cluster API removes it only when its Machine is deleted."
        case Leaving.HELD:
            holds = departure.holds
            return _with_first(
                f"{capitalized(who)} cannot {verb} it", [*holds, *(x for x in obstacles if x not in holds)]
            )
        case Leaving.NEEDED:
            return _with_first(f"{capitalized(who)} keeps it", sorted(obstacles, key=lambda x: x.kind not in NEEDS))
        case Leaving.WAITING:
            return _with_first(f"{capitalized(who)} cannot {verb} it yet", obstacles)
        case Leaving.REMOVABLE:
            return f"{capitalized(who)} may {verb} it: {_why_removable(departure)}."
    return f"Nothing that is known keeps {who} from removing it, but {listed(_doubts(departure))}."


def assumptions(departure: Departure) -> list[str]:
    """What the verdict takes for granted, and what it could not check."""
    found = []
    if departure.state not in (Leaving.UNKNOWN, Leaving.ON_REQUEST, Leaving.UNDER_WAY) and _doubts(departure):
        found.append(f"There may be more, as {listed(_doubts(departure))}.")
    if departure.state in (Leaving.ON_REQUEST, Leaving.UNDER_WAY):
        return found
    if departure.management.manager is Manager.AUTOSCALER:
        found.append(
            f"The autoscaler's flags are not in the API, so its defaults are assumed: a threshold of "
            f"{UTILIZATION_PERCENT}%, a wait of {duration(UNNEEDED_SECONDS)}, and that local storage, kube-system and "
            "custom controllers hold a node. Managed services change some of them."
        )
    elif departure.disruption is Disruption.UNDERUTILIZED:
        found.append("Prices are not known, so neither is whether Karpenter would swap it for a cheaper node.")
    return found


def statement_text(event: Event, now: float) -> str:
    """A manager's event as a sentence."""
    about = event.involved_object
    subject = f" of {about.kind} {about.name}" if about.kind in ("NodeClaim", "NodePool") else ""
    return f"Its manager said{subject} {age(event.last_seen, now)} ago ({event.reason}): {quoted(event.message)}"


def step_text(deletion: Deletion) -> str:
    """A clause such as "Karpenter is still draining it"."""
    return f"{MANAGER_NAMES[deletion.manager]} {_STEPS[deletion.step]}"


def deletion_details(deletion: Deletion) -> list[str]:
    """What the manager says of the step, and whether the wait has an end."""
    found = []
    if deletion.condition and deletion.condition.message:
        found.append(f"Its Machine says: {quoted(' '.join(deletion.condition.message.split()))}")
    if deletion.forced_at is not None:
        found.append(f"It stops waiting at {rfc3339(deletion.forced_at)}, and goes on by force.")
    elif deletion.step in _TIMEOUTS and deletion.manager is Manager.CLUSTER_API:
        found.append(f"The Machine has no {_TIMEOUTS[deletion.step]}, so this can last for ever.")
    elif deletion.step in _TIMEOUTS:
        if deletion.record:
            found.append("The NodeClaim has no terminationGracePeriod, so this can last for ever.")
        else:
            found.append("Unless its NodeClaim has a terminationGracePeriod, this can last for ever.")
    return found


def _with_first(opening: str, obstacles: list[Obstacle], joint: str = ":") -> str:
    if not obstacles:
        return f"{opening}."
    first, *others = folded(obstacles)
    more = f" {counted(len(others), 'more thing')} {agree(len(others), 'is', 'are')} in the way." if others else ""
    return f"{opening}{joint} {obstacle_text(first)}.{more}"


def _why_removable(departure: Departure) -> str:
    match departure.disruption:
        case Disruption.DRIFTED:
            return "it has drifted, and nothing is in the way"
        case Disruption.EMPTY:
            return "it is empty, and nothing is in the way"
        case Disruption.UNDERUTILIZED:
            return "its pods fit on other nodes, and nothing is in the way"
    return f"nothing is in the way, and it goes once that has been so for {duration(UNNEEDED_SECONDS)}"


def _doubts(departure: Departure) -> list[str]:
    found, management = [], departure.management
    if departure.unread:
        found.append(f"{listed([str(kind) for kind in departure.unread], 4)} could not be read in full")
    elif management.manager is Manager.AUTOSCALER and management.group is None:
        found.append("its node group and that group's minimum are not known")
    if departure.unplaced:
        found.append(f"whether {pod_names(departure.unplaced)} would find a place is not known")
    if departure.refusal and not departure.obstacles:
        found.append(f"it has lately refused to ({departure.refusal.reason})")
    if not departure.places_checked:
        found.append("its pods were not tried on other nodes")
    return found


def _clause(obstacle: Obstacle) -> str:
    pods, detail, name = pod_names(obstacle.pods), obstacle.detail, obstacle.object.key
    has, is_ = agree(len(obstacle.pods), "has", "have"), agree(len(obstacle.pods), "is", "are")
    match obstacle.kind:
        case ObstacleKind.NODE_ANNOTATION:
            return f"the node has the annotation {detail}"
        case ObstacleKind.NOT_INITIALIZED:
            return "the node has never been initialized"
        case ObstacleKind.DO_NOT_DISRUPT:
            return f"{pods} {has} the annotation {DO_NOT_DISRUPT}"
        case ObstacleKind.NOT_SAFE_TO_EVICT:
            return f"{pods} {has} the annotation {_SAFE_TO_EVICT}={detail}"
        case ObstacleKind.LOCAL_STORAGE:
            return f"{pods} {has} local storage ({detail})"
        case ObstacleKind.NO_CONTROLLER:
            return f"{pods} {has} " + (f"a controller that it does not know ({detail})" if detail else "no controller")
        case ObstacleKind.SYSTEM_POD:
            clause = f"{pods} {is_} in kube-system without a disruption budget"
            return f"{clause}, which counts" if obstacle.until else clause
        case ObstacleKind.POD_BUDGET:
            assert obstacle.budget is not None
            return f"{pods} cannot be evicted, as {budget_reason(obstacle.budget)}"
        case ObstacleKind.NO_PLACE:
            return f"no other node was found for {pods}"
        case ObstacleKind.POOL_MISSING:
            return f"its NodePool {name} does not exist"
        case ObstacleKind.POOL_BUDGET:
            allowed, used = obstacle.figures
            budget = (
                f"the disruption budget of NodePool {name} allows {counted(allowed, 'node')} for the reason {detail}"
            )
            return (
                f"{budget}, and {used:,} {agree(used, 'is', 'are')} not Ready or being deleted" if allowed else budget
            )
        case ObstacleKind.POOL_MINIMUM if detail == "replicas":
            return f"NodePool {name} has a fixed size of {obstacle.figures[0]:,}"
        case ObstacleKind.POOL_MINIMUM:
            return f"node group {name} is at its minimum of {obstacle.figures[0]:,}"
        case ObstacleKind.CONSOLIDATION_OFF:
            return f"NodePool {name} has consolidateAfter: Never"
        case ObstacleKind.NOT_EMPTY:
            return f"NodePool {name} removes only empty nodes, and this one has {pods}"
        case ObstacleKind.RECENT_PODS:
            return f"NodePool {name} waits {detail} after a pod has come or gone, which lasts"
        case ObstacleKind.UTILIZATION:
            resource = "CPU" if detail == "cpu" else detail
            return f"{obstacle.figures[0]}% of its {resource} is requested, and it must be under {UTILIZATION_PERCENT}%"
        case ObstacleKind.RECENT_SCALE_UP:
            return "a scale-up pauses all scale-downs"
        case ObstacleKind.CLUSTER_UNHEALTHY:
            return "the autoscaler has halted, as too many nodes are not Ready"
        case ObstacleKind.TERMINATING:
            return f"{pods} {is_} still terminating"
        case ObstacleKind.WAIT_COMPLETED:
            return f"{pods} {has} the label {DRAIN_LABEL}=wait-completed"
        case ObstacleKind.VOLUME_ATTACHED:
            others = obstacle.figures[0] - 1 if obstacle.figures else 0
            volume = f"volume {detail or name}"
            return f"{volume} and {others:,} more are still attached" if others else f"{volume} is still attached"
        case ObstacleKind.HOOK:
            return f"Machine {name} has the annotation {detail}"
        case ObstacleKind.PAUSED:
            return f"Machine {name} is paused"
