"""A scheduling verdict in sentences: what is wrong, and what to do."""

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.scheduling import reasons as r
from inspector.analysis.scheduling.fixes import Fix
from inspector.analysis.scheduling.folding import FoldedNodes, is_near
from inspector.analysis.scheduling.preemption import Preemption, PreemptionOutcome
from inspector.analysis.scheduling.reasons import ClaimProblem
from inspector.analysis.scheduling.verdict import PendingCause, SchedulingVerdict, Shortage
from inspector.analysis.scheduling.wording import (
    amount_of,
    describe,
    describe_requirement,
    describe_unknown,
    figure,
)
from inspector.analysis.wording import agree, capitalized, listed, pod_names
from inspector.model.kinds import PODS
from inspector.model.pod import Pod
from inspector.model.units import counted

_CLAIM_ADVICE = {
    ClaimProblem.MISSING: "Create the claim, or correct its name in the pod.",
    ClaimProblem.NOT_CREATED: "Read the pod's events: a quota may refuse the claim.",
    ClaimProblem.NOT_OWNED: "Delete that claim if nothing needs it, or rename the pod or its volume.",
    ClaimProblem.DELETING: "Let the deletion finish, and create the claim again.",
    ClaimProblem.VOLUME_MISSING: "Restore that PersistentVolume, or create the claim again.",
    ClaimProblem.NO_SUCH_CLASS: "Create that StorageClass, or create the claim again with one that exists.",
    ClaimProblem.NO_CLASS: "Create a volume that suits it, set a default StorageClass, or give the claim a class.",
    ClaimProblem.NOT_PROVISIONED: "Read the claim's events, and the log of the class's provisioner.",
    ClaimProblem.VOLUME_NOT_BOUND: "Check that this volume exists, is free, and suits the claim.",
}
# For when no fix was found that the engine could confirm.
_GENERAL_ADVICE = {
    PendingCause.FITS: "Check that the scheduler runs, and read its log.",
    PendingCause.UNKNOWN: "Read the pod's events.",
    PendingCause.OTHER_SCHEDULER: "Check that this scheduler runs, and read its events on the pod.",
    PendingCause.GATED: "Look at the controller or queue that set the gate.",
    PendingCause.NO_NODES: "Add a node.",
    PendingCause.PROVISIONING: "Read the claim's events, and the log of the class's provisioner.",
    PendingCause.CLAIM_UNBOUND: "Create a PersistentVolume that suits the claim, on a node that the pod may use.",
    PendingCause.TOO_BIG: "Lower the request, or add a larger node.",
}
_DISAGREEMENT = (
    "The scheduler found no node when it last tried. The room may have come free since, or the scheduler may be "
    "stopped, or have a profile, plugin or extender that cannot be seen from here."
)


def headline(verdict: SchedulingVerdict) -> str:
    """The cause with its figures, in a sentence or two."""
    groups, reason = verdict.groups, verdict.reason
    match verdict.cause:
        case PendingCause.FITS:
            return f"{capitalized(some_nodes(groups[0].names))} can take it."
        case PendingCause.PROVISIONING:
            return f"It waits for the volume of claim {verdict.provisioning} to be made for {groups[0].names[0]}."
        case PendingCause.OTHER_SCHEDULER:
            return f"It is for the scheduler {verdict.pod.spec.scheduler_name}, whose rules are not known."
        case PendingCause.NO_NODES:
            return "There are no nodes."
        case PendingCause.UNKNOWN if verdict.sample and verdict.narrowed:
            return "Whether a node can take it is not known. None of the few that were tried does."
        case PendingCause.UNKNOWN:
            unknowns = groups[0].nearest.unknowns if groups and groups[0].fits is None else ()
            doubts = list(dict.fromkeys(map(describe_unknown, unknowns)))
            return f"Whether a node can take it is not known, as {listed(doubts) or 'not all nodes are known'}."
    if verdict.shortage is not None and not verdict.narrowed:
        return _shortage(verdict, verdict.shortage)
    if verdict.absent is not None:
        wanted, meant = verdict.absent.requirement, verdict.absent.meant
        text = f"No node has {describe_requirement(wanted)}."
        return f"{text} Did you mean {meant.values[0] if meant.key == wanted.key else meant.key}?" if meant else text
    if verdict.cause is PendingCause.VOLUME_TOPOLOGY and verdict.unusable:
        return f"Its volumes can be used only on {listed(verdict.unusable)}, which is cordoned or not Ready."
    if reason is not None and (reason.everywhere or (isinstance(reason, r.ClaimPinned) and reason.gone)):
        return f"It {describe(reason)}."
    return _on(groups[0])


def details(verdict: SchedulingVerdict) -> list[str]:
    """What there is to say after the headline."""
    found = []
    if verdict.sample and (verdict.narrowed or verdict.cause is PendingCause.FITS):
        tried = sum(len(group.names) for group in verdict.groups)
        found.append(f"So many different pods are waiting that this one was tried on only {counted(tried, 'node')}.")
    if verdict.rollout:
        found.append(f"The rollout of Deployment {verdict.rollout} is waiting on itself: the old pod is in the way.")
    if verdict.cause is PendingCause.FITS and scheduler_refusal(verdict.pod) is not None:
        found.append(_DISAGREEMENT)
    if verdict.shortage is not None:
        resource = verdict.shortage.resource
        others = [text for each, text in verdict.groups[0].clauses if getattr(each, "resource", "") != resource]
        found += [f"There it also {text}." for text in others if not verdict.narrowed]
        if resource in ("cpu", "memory"):
            found.append("Requests count, not usage.")
        if any(each.kind is PODS for each in verdict.groups[0].nearest.unknowns):
            found.append("Not all pods are known, so less may be free.")
    if verdict.fits is False and verdict.reason is not None and not verdict.reason.everywhere:
        also = (group for group in verdict.groups[1:] if _is_another_story(group, verdict.reason))
        if another := next(also, None):
            found.append(_on(another))
        if belongs_to_node(verdict.pod):
            found.append("More nodes cannot help a DaemonSet's pod.")
        elif not (verdict.waits_for_room or verdict.narrowed) and verdict.cause is not PendingCause.TOO_BIG:
            found.append("Waiting will not help on any of the present nodes.")
    may_ask = verdict.waits_for_room and not (verdict.rollout or verdict.narrowed)
    if verdict.preemption is not None and (may_ask or verdict.preemption.victims):
        found.append(preemption_text(verdict.preemption))
    return found


def remedy(verdict: SchedulingVerdict) -> str:
    """What to do: the fixes that were checked, or else general advice."""
    reason, fixes = verdict.reason, [fix_text(each) for each in verdict.fixes]
    if verdict.rollout:
        strategy = (
            "strategy.type: Recreate" if verdict.cause is PendingCause.CLAIM_IN_USE else "maxUnavailable to at least 1"
        )
        return f"Set {strategy} on Deployment {verdict.rollout}, which stops an old pod first."
    if not fixes:
        if isinstance(reason, r.ClaimUnusable) and _is_made_with_pod(reason, verdict.pod):
            return "Delete the pod: its StatefulSet then creates it again, with a new and empty claim."
        if isinstance(reason, r.ClaimUnusable):
            return _CLAIM_ADVICE[reason.problem]
        if verdict.sample and (verdict.narrowed or verdict.fits is False):
            return "Run fit on the pod, which tries every node and looks for a fix."
        return _GENERAL_ADVICE.get(verdict.cause, "No single change lets it onto a node. See every node's reasons.")
    text = " ".join([f"{capitalized(fixes[0])}.", *(f"Or {each}." for each in fixes[1:])])
    return f"{text} Or add a larger node." if verdict.cause is PendingCause.TOO_BIG else text


def _is_made_with_pod(reason: r.ClaimUnusable, pod: Pod) -> bool:
    """Whether a claim that is gone came from a StatefulSet's template, which names it after the pod."""
    owner, claim = pod.metadata.controller, reason.blamed
    is_member = owner is not None and owner.kind == "StatefulSet"
    return (
        reason.problem is ClaimProblem.MISSING
        and is_member
        and claim is not None
        and claim.key.endswith(f"-{pod.name}")
    )


def fix_text(fix: Fix) -> str:
    """A clause such as "request at most 1.85 CPU, and worker-3 takes it"."""
    steps = listed([str(each) for each in fix.changes], len(fix.changes))
    if not fix.node:
        return steps
    return f"{steps}; then {fix.node} {'takes' if fix.certain else 'may take'} it"


def preemption_text(preemption: Preemption) -> str:
    victims = pod_names(preemption.victims)
    match preemption.outcome:
        case PreemptionOutcome.NOT_HELPFUL:
            return "Preemption would not help: no node takes it even without other pods."
        case PreemptionOutcome.NO_VICTIMS:
            return "Preemption would not help: pods of lower priority do not free enough on any node."
        case PreemptionOutcome.FORBIDDEN:
            return "Preemption would help, but the pod has preemptionPolicy: Never."
        case PreemptionOutcome.UNDER_WAY:
            return f"Preemption is under way on {preemption.node}: it waits for {victims} to end."
        case PreemptionOutcome.UNKNOWN:
            return "Whether preemption would help is not known."
    against = f", {preemption.protected} against a disruption budget" if preemption.protected else ""
    return f"Preemption would help: on {preemption.node} it would take {victims}{against}."


def some_nodes(names: list[str]) -> str:
    """A phrase such as "node a" or "12 nodes (a, b and 10 more)"."""
    return f"node {names[0]}" if len(names) == 1 else f"{counted(len(names), 'node')} ({listed(names, 3)})"


def _on(group: FoldedNodes) -> str:
    first, *others = [text for _, text in group.clauses] or ["may fit"]
    nodes, reason = some_nodes(group.names), group.clauses[0][0] if group.clauses else None
    if isinstance(reason, r.Cordoned):
        opening = f"{capitalized(nodes)} {agree(len(group.names), 'is', 'are')} cordoned."
    elif isinstance(reason, r.Untolerated):  # the taint comes first, as a table's cell has room for little more
        opening = f"It {first} of {nodes}."
    else:
        opening = f"On {nodes} it {first}."
    return " ".join([opening, *(f"It also {each}." for each in others)])


def _is_another_story(group: FoldedNodes, main: r.Reason) -> bool:
    """Whether the pod may be meant for these nodes, and they refuse it for something else than the main reason."""
    return is_near(group.nearest) and not any(type(each) is type(main) for each in group.nearest.reasons)


def _shortage(verdict: SchedulingVerdict, short: Shortage) -> str:
    resource, node = short.resource, short.best_node
    needs, most = f"It needs {amount_of(resource, short.needed)}", figure(resource, short.most_free)
    if not short.largest:
        return f"{needs}, and no node that it may use has any."
    if resource == "pods":
        where = node if short.nodes == 1 else f"the {short.nodes:,} nodes that it may use"
        return f"{needs}, and all are taken on {where}."
    best = f"{node} has {most} free" if short.nodes == 1 else f"the best node, {node}, has {most} free"
    if verdict.cause is PendingCause.TOO_BIG:
        largest = f"the largest can allocate {figure(resource, short.largest)}"
        if short.largest >= short.needed:
            largest += ", of which DaemonSet pods take a part"
        return f"{needs}; {best}. No node that it may use could ever take it: {largest}."
    if verdict.cause is PendingCause.FRAGMENTED:
        spread = f"{figure(resource, short.all_free)} are free, but at most {most} on a node ({node})"
        return f"{needs}; {spread}. The room is fragmented."
    full = f"{agree(short.nodes, 'The node', f'The {short.nodes:,} nodes')} that it may use"
    return f"{needs}; {best}. {full} {agree(short.nodes, 'is', 'are')} full."
