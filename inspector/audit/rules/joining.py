"""Machines that do not become nodes, and pools that add none."""

from collections.abc import Iterator

from inspector.analysis.managers.arrival_wording import (
    JOIN_REMEDIES,
    joining_outlook,
    joining_text,
    record_name,
    stall_remedy,
    stall_text,
)
from inspector.analysis.managers.certificates import (
    CERTIFICATE_KINDS,
    MissingCertificate,
    RequestState,
    missing_certificates,
)
from inspector.analysis.managers.growth import StallCause, StalledPool, all_stalls, refused_launches
from inspector.analysis.managers.joining import Joining, initializing, joining_without_node
from inspector.analysis.managers.machines import MACHINE_KINDS, ref_of
from inspector.analysis.wording import quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Countdown, Finding, Severity
from inspector.audit.managers import believed_status, machine_record
from inspector.audit.phrases import for_age, sentences
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import AUTOSCALER_STATUS, MACHINE_HEALTH_CHECKS, NODE_POOLS, NODES, WARNINGS
from inspector.model.managers import Machine, NodeClaim
from inspector.model.refs import ObjectRef
from inspector.model.units import duration, epoch

# After one refusal Karpenter tries another kind of machine, which mostly works.
_REFUSALS, _REFUSALS_SECONDS = 3, 600


@rule(
    "node-not-joining",
    needs=(NODES,),
    uses=(*MACHINE_KINDS, MACHINE_HEALTH_CHECKS),
    scope=Scope.NAME,
    defers_to=("startup-taint-stuck",),
)
def node_not_joining(context: RuleContext) -> Iterator[Finding]:
    """A NodeClaim or Machine has had no Node for `node-start-seconds`, or its launch has failed.

    The finding names the step at which the machine stopped, and says when its manager will give it up. A Cluster API
    Machine gets twice as long, as it may be bare metal, and is not reported if it belongs to another cluster. The rule
    also reports a Ready node that Karpenter never counts as initialized, such as one whose GPUs do not appear.
    """
    record = context.once(machine_record)
    if record is None:
        return
    if context.found is None:
        joining = joining_without_node(context.store, context.name)
    else:  # a node that is not Ready, or has a startup taint, has a finding of its own
        explained = not context.ready or context.reported(ObjectRef("node", context.name))
        joining = None if explained else initializing(record)
    if joining is None or not context.lasted(joining.since, _patience(context, joining)):
        return
    record = joining.record
    opening = f"{record_name(record)} has {'not been ready' if context.found else 'had no Node'}"
    deleted = Countdown("Karpenter deletes the claim and launches another", joining.given_up_at or 0)
    resource = "nodeclaim" if isinstance(record, NodeClaim) else "machines.cluster.x-k8s.io"
    scope = ("-n", record.metadata.namespace) if record.metadata.namespace else ()
    yield context.finding(
        Severity.WARNING,
        sentences(for_age(opening, joining.since), joining_text(joining)),
        JOIN_REMEDIES[joining.step],
        related=(ref_of(record),),
        since=joining.since,
        outlook=joining_outlook(joining),
        countdowns=(deleted,) if joining.given_up_at and isinstance(record, NodeClaim) else (),
        evidence=(("Provider ID", record.provider_id), ("Pool", record.pool)),
        command=context.commands.kubectl("describe", resource, record.name, *scope),
        whole_node=True,
        cause=joining_text(joining),
    )


def _patience(context: RuleContext, joining: Joining) -> float:
    if joining.failed:
        return context.thresholds.error_seconds
    return context.thresholds.node_start_seconds * (2 if isinstance(joining.record, Machine) else 1)


@rule("kubelet-certificate-pending", needs=(NODES,), uses=CERTIFICATE_KINDS, scope=Scope.NAME)
def kubelet_certificate_pending(context: RuleContext) -> Iterator[Finding]:
    """A kubelet has waited `node-start-seconds` for a certificate, or was refused one.

    Without a client certificate, a new machine cannot register its Node, and an existing node falls silent when its old
    certificate expires. Without a serving certificate, logs, exec and metrics fail. A request is not reported if the
    kubelet got a later certificate, or if its node is gone.
    """
    for missing in missing_certificates(context.store, context.name):
        if context.found is None and (missing.serving or not missing.first_join):
            continue
        refused = missing.state is RequestState.REFUSED
        if not context.lasted(missing.since, 0 if refused else context.thresholds.node_start_seconds):
            continue
        request, kind = missing.newest, "serving" if missing.serving else "client"
        opening = f"The kubelet on {context.name} has waited for a {kind} certificate"
        yield context.finding(
            Severity.WARNING,
            sentences(for_age(opening, missing.since), _request_text(missing), _consequence(context, missing)),
            _certificate_remedy(missing),
            related=(ObjectRef("csr", request.name),),
            since=missing.since,
            clears=False,
            evidence=(("Requested by", request.spec.username), ("Signer", request.spec.signer_name)),
            command=context.commands.kubectl("describe", "csr", request.name),
        )


def _request_text(missing: MissingCertificate) -> str:
    which = f"Request {missing.newest.name}" + (f", the last of {missing.count:,}," if missing.count > 1 else "")
    if missing.state is RequestState.REFUSED:
        return f"{which} was refused: {quoted(missing.refusal)}" if missing.refusal else f"{which} was refused."
    return f"{which} is {'approved, but not signed' if missing.state is RequestState.UNSIGNED else 'not approved'}."


def _consequence(context: RuleContext, missing: MissingCertificate) -> str:
    if missing.serving:
        return 'Unless it has an older one, logs, exec and metrics fail with "tls: internal error".'
    if context.found is None:
        return "Until then it cannot join."
    if missing.first_join:
        return "It asked with a bootstrap identity, so it has no valid one, and cannot report."
    return "When its present one expires, the node falls silent."


def _certificate_remedy(missing: MissingCertificate) -> str:
    if missing.state is RequestState.UNSIGNED:
        return "Check that the controller manager runs, and has the cluster's signing key."
    if missing.state is RequestState.REFUSED:
        return "Fix what the approver objects to. The kubelet then asks again."
    approve = "Check that the request is from that machine, and approve it with kubectl certificate approve."
    if missing.serving:
        return f"{approve} Kubernetes approves no serving certificate by itself, so the cluster needs an approver."
    return f"{approve} The controller manager does that only if the requester is bound to its nodeclient roles."


@rule("scale-up-failing", needs=(NODES,), uses=(NODE_POOLS, AUTOSCALER_STATUS, WARNINGS), scope=Scope.CLUSTER)
def scale_up_failing(context: RuleContext) -> Iterator[Finding]:
    """A pool cannot add nodes.

    For the cluster autoscaler, a node group is in backoff or unhealthy, or the autoscaler has halted. Its status is
    ignored once it has not been written for 10 minutes.

    For Karpenter, a NodePool has not been ready for `node-start-seconds`, its machines do not join, or the cloud has
    refused three of its launches in 10 minutes.
    """
    for stall in context.once(_stalls):
        if stall.cause is StallCause.NOT_READY and context.recent(stall.since, context.thresholds.node_start_seconds):
            continue
        if stall.cause is not StallCause.AT_LIMIT:
            said = "" if stall.message or stall.cause is not StallCause.BACKOFF else _failure_event(context, stall)
            yield _finding(context, stall, Severity.WARNING, said)
    for pool, events in sorted(refused_launches(context.store).items()):
        recent = [each for each in events if context.recent(each.last_seen, _REFUSALS_SECONDS)]
        if len(recent) >= _REFUSALS:
            yield context.finding(
                Severity.WARNING,
                f"The cloud had no capacity for {len(recent):,} launches of NodePool {pool} in the last "
                f"{duration(_REFUSALS_SECONDS)}: {quoted(recent[-1].message)}",
                "Let the NodePool use more instance types, zones or capacity types, or raise the quota that is named.",
                about=ObjectRef("nodepool", pool),
            )


@rule("pool-at-limit", needs=(NODES,), uses=(NODE_POOLS, AUTOSCALER_STATUS), scope=Scope.CLUSTER)
def pool_at_limit(context: RuleContext) -> Iterator[Finding]:
    """A NodePool has reached its limits, or one of the cluster autoscaler's groups has reached its maximum size.

    This is information, because a pod that waits for such a pool has its own warning, which names the pool. A pool of
    fixed size is not reported, and neither is one that is switched off with a limit of 0.
    """
    status = believed_status(context)
    fixed = {ObjectRef("nodegroup", each.short_name) for each in (status.groups if status else ()) if each.at_minimum}
    pools = context.store.all(NODE_POOLS).values()
    fixed |= {ObjectRef("nodepool", each.name) for each in pools if each.spec.replicas is not None}
    for stall in context.once(_stalls):
        if stall.cause is StallCause.AT_LIMIT and stall.limit and stall.pool not in fixed:
            yield _finding(context, stall, Severity.INFO)


def _stalls(context: RuleContext) -> list[StalledPool]:
    return all_stalls(context.store, believed_status(context))


def _failure_event(context: RuleContext, stall: StalledPool) -> str:
    """The older form of the status gives no error, which is then only in an event on the ConfigMap."""
    events = context.store.events_about(WARNINGS, "ConfigMap", f"kube-system/{AUTOSCALER_STATUS.only_name}")
    own = (each for each in events if stall.pool.key in each.message)
    last = max(own, key=lambda each: (epoch(each.last_seen) or 0, each.name), default=None)
    return f"The autoscaler said: {quoted(last.message)}" if last else ""


def _finding(context: RuleContext, stall: StalledPool, severity: Severity, more: str = "") -> Finding:
    message = sentences(stall_text(stall), more)
    return context.finding(severity, message, stall_remedy(stall), about=stall.pool, since=stall.since)
