"""Nodes that run short of memory, disk or process IDs, and the pods that pay for it."""

from collections.abc import Iterator
from dataclasses import replace

from inspector.analysis.errors.known import Operation, known_error
from inspector.analysis.history.causes import episodes, times_within
from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.history.node_history import HISTORY_KINDS
from inspector.analysis.history.wording import with_details
from inspector.analysis.nodes.status import pressures
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.pressure.eviction_order import EvictionOrder
from inspector.analysis.pressure.resource import BY_CONDITION, Resource
from inspector.analysis.pressure.wording import promises_text
from inspector.analysis.wording import agree, listed, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import is_new, unsettled_pods
from inspector.audit.hindsight import (
    DAY,
    HOUR,
    before_failure,
    blame,
    pods_of,
    promises,
    shortage_remedy,
    unseen_disk_use,
    within,
)
from inspector.audit.network import with_network_cause
from inspector.audit.phrases import ending_with_message, for_age, machine, sentences
from inspector.audit.remedies import following
from inspector.audit.rule import rule
from inspector.model.kinds import DAEMON_SETS, EVENTS, LEASES, NODES, PODS, WARNINGS
from inspector.model.node import NodeCondition
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, epoch, size

_TAINT_RETURNS = "Removing the taint does not help: it is put back."
# Evictions that keep coming back stay a warning for this long after the last.
_RECURRING_SECONDS = 6 * HOUR
_CULPRITS_LINKED = 3


@rule("node-pressure", needs=(NODES,), uses=(*HISTORY_KINDS, DAEMON_SETS, LEASES, EVENTS))
def node_pressure(context: RuleContext) -> Iterator[Finding]:
    """A node is short of memory, disk space or process IDs, or its network is not set up.

    If usage is measured, the finding names the pods that use the most beyond their requests, and the pod that the
    kubelet would evict first. It also counts the pods that were evicted. `NetworkUnavailable` is normal on a new node,
    and is not reported there.
    """
    for condition in pressures(context.node):
        resource = BY_CONDITION.get(condition.type)
        if context.node.unreachable or (resource is None and is_new(context)):
            continue
        yield _shortage(context, condition, resource) if resource else _no_network(context, condition)


def _shortage(context: RuleContext, condition: NodeCondition, resource: Resource) -> Finding:
    since = epoch(condition.last_transition_time)
    evicted = [pod for pod in context.once(unsettled_pods) if pod.status.reason == "Evicted"]
    cause, order = _culprits(context, resource)
    told = [each for each in within(context, HOUR, Sort.EVICTED) if _has_condition(each, condition.type)]
    bouts = [each for each in within(context, HOUR, Sort.PRESSURE) if _is_onset_of(each, condition.type)]
    times = times_within(bouts, HOUR)
    return context.finding(
        Severity.WARNING,
        sentences(
            for_age(f"{context.name} has had {condition.type}", since, ending_with_message(condition)),
            f"It has come {times} times within about an hour." if times > 1 else "",
            cause,
            "The kubelet evicts pods and turns new ones away.",
            f"{counted(len(evicted), 'pod')} here {agree(len(evicted), 'has', 'have')} been evicted."
            if evicted
            else "",
            _last_eviction(told),
        ),
        sentences(shortage_remedy(context, order.resource, order), _TAINT_RETURNS),
        related=(*pod_objects(evicted), *_culprit_objects(order)),
        since=since,
        outlook="It clears about five minutes after enough has been freed.",
        whole_node=True,
        evidence=machine(context),
        command="" if order.source else context.commands.inspector("explain", f"node/{context.name}"),
        cause=cause,
        symptom=Symptom(SymptomKind.PRESSURE, condition.type),
    )


def _no_network(context: RuleContext, condition: NodeCondition) -> Finding:
    since = epoch(condition.last_transition_time)
    opening = for_age(f"{context.name} has had {condition.type}", since, ending_with_message(condition))
    finding = context.finding(
        Severity.WARNING,
        sentences(opening, "Its pods may be unreachable."),
        f"Check the network plugin's pod on this node, and the cloud's routes. {_TAINT_RETURNS}",
        since=since,
        whole_node=True,
        evidence=machine(context),
        symptom=Symptom(SymptomKind.PRESSURE, condition.type),
    )
    error = known_error(condition.message, Operation.NODE)
    # The condition says only that there is no route. The controller's event has the cloud's answer.
    if refusals := [each for each in within(context, HOUR, Sort.WARNING) if each.reason == "FailedToCreateRoute"]:
        said = refusals[-1].message
        finding = replace(finding, message=f"{finding.message} The route controller says: {quoted(said)}")
        error = known_error(said, Operation.NODE) or error
    return with_network_cause(context, finding, then=_TAINT_RETURNS) or following(finding, error, then=_TAINT_RETURNS)


@rule("node-out-of-memory", needs=(NODES,), uses=HISTORY_KINDS)
def node_out_of_memory(context: RuleContext) -> Iterator[Finding]:
    """The kernel has killed a process because the whole node had no memory left.

    The kill was in the last hour, or just before the node went down. It is known from a `SystemOOM` event, from
    node-problem-detector's report of a kill outside any limit, or from an `OOMKilled` container that has no memory
    limit.

    If usage is measured, the finding names the largest pods. It also says if the node reserves too little memory, if
    pods have no limits, or if their limits add up to more than the node has.
    """
    sorts = (Sort.OUT_OF_MEMORY, Sort.STARVED)
    kills = within(context, HOUR, *sorts)
    if not kills and not context.ready and (lead := before_failure(context)) and lead.sort in sorts:
        kills = [lead]
    if not kills:
        return
    logged = [each for each in kills if each.sort is Sort.OUT_OF_MEMORY]
    victims = pods_of(kills)
    cause, order = _culprits(context, Resource.MEMORY)
    if logged:
        times = times_within(logged, HOUR)
        how = f" ago, {times:,} times in all" if times > 1 else " ago"
        opening = Aged(
            f"{context.name} ran out of memory ", f"{how} ({logged[-1].reason}): {quoted(logged[-1].message)}"
        )
        killed = f"The kernel killed containers of {listed([each.key for each in victims])}." if victims else ""
    else:
        opening = Aged(f"{context.name} seems to have run out of memory ", f" ago: {with_details(kills[-1])}")
        killed = f"Containers of {counted(len(victims), 'pod')} were killed so." if len(victims) > 1 else ""
    yield context.finding(
        Severity.WARNING,
        sentences(opening, killed, cause),
        shortage_remedy(context, Resource.MEMORY, order),
        related=tuple(dict.fromkeys((*victims, *_culprit_objects(order)))),
        since=(logged or kills)[-1].at,
        outlook="It can happen again, and may then starve the kubelet." if context.ready else "",
        whole_node=True,
        evidence=machine(context),
        cause=cause,
        symptom=Symptom(SymptomKind.OUT_OF_MEMORY),
    )


@rule("pods-evicted", needs=(NODES, PODS), uses=HISTORY_KINDS)
def pods_evicted(context: RuleContext) -> Iterator[Finding]:
    """The kubelet has evicted pods for a shortage that has since passed.

    This is a warning for an hour after the last eviction, or for six hours if there were several bouts. It is then
    information for the rest of a day. Pods that are gone are counted from their events. While the shortage lasts,
    `node-pressure` reports the evictions instead.
    """
    by_resource: dict[Resource | None, list[Happening]] = {}
    for each in within(context, DAY, Sort.EVICTED):
        if not any(_has_condition(each, condition.type) for condition in pressures(context.node)):
            by_resource.setdefault(each.resource, []).append(each)
    for resource, evictions in by_resource.items():
        pods, bouts, last = pods_of(evictions), episodes(evictions), evictions[-1]
        acute = context.recent(last.at, _RECURRING_SECONDS if bouts > 1 else HOUR)
        lack = f" for lack of {resource.noun}" if resource else ""
        cause, order = _culprits(context, resource) if resource and acute else ("", None)
        yield context.finding(
            Severity.WARNING if acute else Severity.INFO,
            sentences(
                Aged(
                    f"{context.name} has evicted {counted(len(pods), 'pod')}{lack} "
                    f"({listed([each.key for each in pods], 2)}), the last ",
                    " ago.",
                ),
                f"That came in {bouts} bouts, so the shortage keeps returning." if bouts > 1 else "",
                _last_eviction(evictions),
                cause,
            ),
            shortage_remedy(context, resource, order)
            if resource
            else "Read the evicted pods' messages for what was short.",
            related=tuple(dict.fromkeys((*pods, *(_culprit_objects(order) if order else ())))),
            since=last.at,
            outlook="The node reports no such pressure now. Evictions do not remove its cause."
            if context.ready
            else "",
            whole_node=True,
            cause=cause,
            symptom=Symptom(SymptomKind.EVICTIONS, resource.noun if resource else ""),
        )


@rule("pod-over-limit", needs=(NODES, PODS), uses=HISTORY_KINDS)
def pod_over_limit(context: RuleContext) -> Iterator[Finding]:
    """A pod was killed or evicted at a limit of its own within the last hour.

    This is information, as the node is not at fault. Either a container with a memory limit was killed while the node
    logged no shortage, or the pod filled its own ephemeral storage or an `emptyDir`.
    """
    latest = {each.object: each for each in within(context, HOUR, Sort.OVER_LIMIT)}
    for pod, ending in latest.items():
        subject = f"Pod {pod.key} on {context.name}"
        if ending.container:
            restarts = f" It has restarted {counted(ending.count, 'time')}." if ending.count > 1 else ""
            verdict = "The node logged no lack of memory then, so it hit that limit."
            if not context.store.coverage(WARNINGS).whole:
                verdict = "It probably hit that limit, but the node's events, which would tell, were not all read."
            before = f"{subject} had its container {ending.container} OOMKilled "
            after = f" ago, with a memory limit of {size(ending.limit)}.{restarts} {verdict}"
            remedy = "Raise the container's memory limit, or make it use less."
        else:
            before, after = f"{subject} was evicted ", f" ago at its own limit: {quoted(ending.message)}"
            remedy = "Raise that limit, or make the pod write less. Another node will not help."
        message = Aged(before, after)
        yield context.finding(
            Severity.INFO, message, remedy, about=pod, related=(pod,), subject=subject, since=ending.at
        )


def _culprits(context: RuleContext, resource: Resource) -> tuple[str, EvictionOrder]:
    text, order = blame(context, resource)
    if resource is Resource.DISK and not order.source:
        text = unseen_disk_use(context)
    return sentences(text, promises_text(context.once(promises)) if resource is Resource.MEMORY else ""), order


def _culprit_objects(order: EvictionOrder) -> tuple[ObjectRef, ...]:
    """Those that take more than twice their request. The rest are not worth marking."""
    return pod_objects(each.pod for each in order.culprits[:_CULPRITS_LINKED] if (each.excess or 0) > each.request)


def _last_eviction(evictions: list[Happening]) -> str:
    """The kubelet's message has the figures of that moment, and the container that was over its request."""
    if not evictions or not evictions[-1].message:
        return ""
    return f"Of {evictions[-1].object.key} the kubelet said: {quoted(evictions[-1].message)}"


def _has_condition(happening: Happening, condition: str) -> bool:
    """Whether the entry may belong to this pressure. An eviction that names no resource may belong to any."""
    return happening.resource.condition == condition if happening.resource else condition in BY_CONDITION


def _is_onset_of(happening: Happening, condition: str) -> bool:
    """EvictionThresholdMet comes every ten seconds while the shortage lasts, so it counts no bouts."""
    return happening.reason != "EvictionThresholdMet" and _has_condition(happening, condition)
