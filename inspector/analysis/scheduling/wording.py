"""The scheduler's reasons in words. Each is a clause whose subject is the pod."""

from collections.abc import Sequence
from decimal import Decimal

from inspector.analysis.scheduling import reasons as r
from inspector.analysis.scheduling.reasons import ClaimProblem, Reason, Unknown
from inspector.analysis.wording import agree, listed
from inspector.model.meta import NodeSelector, Requirement
from inspector.model.node import HOSTNAME
from inspector.model.quantity import counts_bytes
from inspector.model.units import counted, size

_CLAIM_PROBLEMS = {
    ClaimProblem.MISSING: "was not found",
    ClaimProblem.NOT_CREATED: "the ephemeral volume controller has not created",
    ClaimProblem.NOT_OWNED: "was created for another pod",
    ClaimProblem.DELETING: "is being deleted",
    ClaimProblem.VOLUME_MISSING: "is bound to volume {name}, and that does not exist",
    ClaimProblem.NO_SUCH_CLASS: "asks for StorageClass {name}, and that does not exist",
    ClaimProblem.NO_CLASS: "is not bound and has no StorageClass",
    ClaimProblem.NOT_PROVISIONED: "StorageClass {name} has not yet given a volume",
    ClaimProblem.VOLUME_NOT_BOUND: "is not yet bound to the volume that it names, {name}",
}


def describe_requirement(requirement: Requirement) -> str:
    """A requirement on a label in words, much as kubectl's -l takes it."""
    key, operator, values = requirement.key, requirement.operator, requirement.values
    if operator in ("In", "NotIn") and len(values) == 1:
        return f"{key}{'=' if operator == 'In' else '!='}{values[0]}"
    if operator in ("Gt", "Lt") and values:
        return f"{key}{'>' if operator == 'Gt' else '<'}{values[0]}"
    if operator == "Exists":
        return f"the label {key}"
    if operator == "DoesNotExist":
        return f"no label {key}"
    return f"{key} {operator.lower()} ({', '.join(values)})"


def describe_affinity(selector: NodeSelector) -> str:
    terms = (term.match_expressions + term.match_fields for term in selector.node_selector_terms)
    return " or ".join(" and ".join(map(describe_requirement, term)) for term in terms)


def figure(resource: str, value: int) -> str:
    """An amount without its resource: 1.85, 500m, 12Gi, 3."""
    if resource == "cpu":
        return f"{value}m" if 0 < value < 1000 else f"{(Decimal(value) / 1000).normalize():f}"
    return size(value) if counts_bytes(resource) else f"{value:,}"


def resource_name(resource: str) -> str:
    return {"cpu": "CPU", "pods": "pod slots"}.get(resource, resource)


def amount_of(resource: str, value: int) -> str:
    """An amount with its resource: 3 CPU, 12Gi of memory, 2 nvidia.com/gpu."""
    if resource == "pods":
        return counted(value, "pod slot")
    return f"{figure(resource, value)} {'of ' if counts_bytes(resource) else ''}{resource_name(resource)}"


def describe_unknown(unknown: Unknown) -> str:
    return f"not all {unknown.kind} are known" if unknown.kind else unknown.what


def describe(reason: Reason) -> str:
    """One node's reason, such as "needs 3 CPU; 1.85 are free"."""
    return describe_alike([reason])


def describe_alike(alike: Sequence[Reason]) -> str:
    """The reasons of several nodes that have the same topic, with the figures of the node that comes nearest."""
    match first := alike[0]:
        case r.Gated(gates):
            return f"is held back by the scheduling {agree(len(gates), 'gate', 'gates')} {listed(gates)}"
        case r.Cordoned():
            return "may not go to a cordoned node"
        case r.OtherNodeNamed(node):
            return f"has nodeName {node}"
        case r.Untolerated(taint):
            return f"does not tolerate the taint {taint}"
        case r.LabelMismatch():
            return _mismatch([each for each in alike if isinstance(each, r.LabelMismatch)])
        case r.EmptyAffinity():
            return "has a node affinity whose terms are empty, which matches no node"
        case r.PortTaken():
            return f"needs host port {first.port}/{first.protocol}, which is held by {_pods(alike)}"
        case r.Insufficient():
            return _shortage([each for each in alike if isinstance(each, r.Insufficient)])
        case r.SpreadLabelMissing(key):
            return f"is spread over {key}, and the node lacks that label"
        case r.Skewed():
            return _skew([each for each in alike if isinstance(each, r.Skewed)])
        case r.NoCompanion():
            return _no_companion(first)
        case r.Avoids():
            return f"has anti-affinity to {_pods(alike)}, {_beside(first.key, first.domain, alike)}"
        case r.AvoidedBy():
            return f"is kept off by the anti-affinity of {_pods(alike)}, {_beside(first.key, first.domain, alike)}"
        case r.DeviceClaimMissing(claim):
            return f"needs ResourceClaim {claim}, which was not found or is being deleted"
        case r.DevicesElsewhere(claim, affinity):
            return f"needs {describe_affinity(affinity)}, where the devices of ResourceClaim {claim} are"
    return _about_volumes(alike)


def describe_claim_problem(reason: r.ClaimUnusable) -> str:
    """What follows "the claim, which"."""
    return _CLAIM_PROBLEMS[reason.problem].format(name=reason.name)


def _about_volumes(alike: Sequence[Reason]) -> str:
    match first := alike[0]:
        case r.DiskInUse():
            return f"needs the disk of its volume {first.volume}, which is in use there by {_pods(alike)}"
        case r.ClaimInUse():
            return f"needs the ReadWriteOncePod claim {first.claim}, which is in use by {_pods(alike)}"
        case r.AttachLimit():
            limits = [each for each in alike if isinstance(each, r.AttachLimit)]
            best = max(limits, key=lambda each: each.limit - each.used)
            return (
                f"needs {counted(best.needed, 'attach slot')} of {best.driver}; {best.used} of {best.limit} are taken"
            )
        case r.DriverMissing(driver):
            return f"needs the CSI driver {driver}, which is not registered there"
        case r.ClaimUnusable():
            return f"needs claim {first.claim}, which {describe_claim_problem(first)}"
        case r.VolumeElsewhere():
            return f"needs {describe_affinity(first.affinity)} for volume {first.pv} of claim {first.claim}"
        case r.VolumeInOtherZone():
            return f"needs {describe_requirement(first.requirement)} for volume {first.pv} of claim {first.claim}"
        case r.ClaimPinned():
            gone = ", and that node is gone" if first.gone else ""
            return f"needs claim {first.claim}, whose selected-node is {first.node}{gone}"
        case r.NoFreeVolume():
            wanted = f"an available volume of {size(first.size)} in class {first.storage_class}"
            return f"needs {wanted} for claim {first.claim}; none that suits it is there"
        case r.ClassNotAllowed():
            where = describe_affinity(first.allowed)
            return f"needs {where}, the only place where class {first.storage_class} can serve claim {first.claim}"
        case r.NoStorage():
            largest = max(each.largest for each in alike if isinstance(each, r.NoStorage))
            wanted = f"{size(first.size)} of class {first.storage_class} for claim {first.claim}"
            return f"needs {wanted}; the driver offers {f'at most {size(largest)}' if largest else 'none'} there"
    raise TypeError(f"no words for {type(first).__name__}")


def _pods(alike: Sequence[Reason]) -> str:
    keys = list(dict.fromkeys(blamed.key for each in alike if (blamed := each.blamed)))
    return f"{agree(len(keys), 'pod', 'pods')} {listed(keys, 2)}"


def _beside(key: str, domain: str, alike: Sequence[Reason]) -> str:
    if key == HOSTNAME:
        return "on the same node"
    return f"in {key}={domain}" if len(set(alike)) == 1 else f"in the same {key}"


def _mismatch(alike: list[r.LabelMismatch]) -> str:
    wanted = alike[0].requirement
    if wanted.key == "metadata.name":
        return f"is {'only' if wanted.operator == 'In' else 'not'} for node {listed(wanted.values)}"
    values = sorted({each.actual for each in alike if each.actual is not None})
    if values:
        shown = values if len(values) <= 3 else [*values[:3], "…"]
        lacking = " or no such label" if any(each.actual is None for each in alike) else ""
        has = f"{agree(len(alike), 'has', 'have')} {', '.join(shown)}{lacking}"
    else:
        has = f"{agree(len(alike), 'has', 'have')} no such label"
    return f"needs {describe_requirement(wanted)}; the {agree(len(alike), 'node', 'nodes')} {has}"


def _shortage(alike: list[r.Insufficient]) -> str:
    best = max(alike, key=lambda each: each.free)
    resource, needed = best.resource, best.needed
    if resource == "pods":
        return f"needs a pod slot; all {best.allocatable} are taken"
    if not best.allocatable:
        return f"needs {amount_of(resource, needed)}; the {agree(len(alike), 'node has', 'nodes have')} none"
    shown, free = amount_of(resource, needed), figure(resource, best.free)
    if free == figure(resource, needed):  # rounding would hide the difference
        return f"needs {shown}, which is {figure(resource, needed - best.free)} more than is free"
    varies = "at most " if len({each.free for each in alike}) > 1 else ""
    text = f"needs {shown}; none is free"
    if best.free:
        text = f"needs {shown}; {varies}{free} {'is' if free == '1' else 'are'} free"
    if needed > best.allocatable:
        text += f", of only {figure(resource, max(each.allocatable for each in alike))} allocatable"
    return text


def _skew(alike: list[r.Skewed]) -> str:
    best = min(alike, key=lambda each: each.count)
    if best.counts:
        counts = "the counts are " + ", ".join(f"{domain}: {count}" for domain, count in best.counts)
    else:
        counts = f"{best.domain} has {best.count} and the lowest count is {best.lowest}"
    lacking = f", and minDomains needs {best.domains_lacking} more" if best.domains_lacking else ""
    return f"would be spread over {best.key} with a skew above {best.max_skew}; {counts}{lacking}"


def _no_companion(reason: r.NoCompanion) -> str:
    pod = f"a pod with {' and '.join(map(describe_requirement, reason.wanted))}" if reason.wanted else "another pod"
    needs = f"has affinity to {pod} in the same {reason.key}"
    if reason.domain is None:
        return f"{needs}, and the node lacks that label"
    return f"{needs}; none runs {'there' if reason.anywhere else 'anywhere'}"
