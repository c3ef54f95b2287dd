"""A node's pods that are not simply running, and the warnings that still apply to them."""

from collections.abc import Iterable

from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.pods.status import is_creating, starting_since
from inspector.analysis.pods.warnings import is_overcome, is_timeout, warnings_of
from inspector.analysis.scheduling.node_affinity import admits
from inspector.analysis.volumes.topology import affinities
from inspector.audit.context import RuleContext
from inspector.model.event import Event
from inspector.model.kinds import PODS
from inspector.model.meta import NodeSelector
from inspector.model.pod import Pod
from inspector.model.units import epoch

# As long as the API server keeps an event. The kubelet repeats a warning far sooner while it applies.
_EVENT_WINDOW_SECONDS = 3600


def live_pods(context: RuleContext) -> list[Pod]:
    return sorted(
        (pod for pod in context.store.on_node(PODS, context.name) if not pod.finished), key=lambda pod: pod.key
    )


def unsettled_pods(context: RuleContext) -> list[Pod]:
    """All but those that are ready and staying: nearly always none, which keeps a healthy node cheap."""
    found = []
    for pod in context.store.on_node(PODS, context.name):
        if pod.metadata.deletion_timestamp is None:
            for condition in pod.status.conditions:
                if condition.type == "Ready" and condition.status == "True":
                    break
            else:
                found.append(pod)
        else:
            found.append(pod)
    return sorted(found, key=lambda pod: pod.key)


def creating_pods(context: RuleContext) -> list[Pod]:
    """Those that have been at it for longer than a start usually takes."""
    pods = filter(is_creating, context.once(unsettled_pods))
    return [pod for pod in pods if not context.recent(start_of(context, pod), context.thresholds.pod_settle_seconds)]


def misplaced_pods(context: RuleContext) -> list[tuple[Pod, str, NodeSelector]]:
    """Those that wait for a PV whose affinity rules this node out, with that PV."""
    pods = context.once(creating_pods) if context.found else ()
    needs = ((pod, pv, selector) for pod in pods for pv, selector in affinities(context.store, pod).items())
    return [(pod, pv, selector) for pod, pv, selector in needs if not admits(selector, context.node)]


def start_of(context: RuleContext, pod: Pod) -> float | None:
    """From when its grace periods count. A second start cannot have begun before the node was back."""
    back = ready_changed_at(context.found) if context.found and pod.status.phase == "Running" else None
    return max(filter(None, (starting_since(pod), back)), default=None)


def earliest_start(pods: Iterable[Pod]) -> float | None:
    return min(filter(None, map(starting_since, pods)), default=None)


def current_warning(context: RuleContext, pod: Pod, *reasons: str) -> Event | None:
    """The newest warning that still applies. One from a pod's first seconds that never came again does not.

    Without `reasons`, of any reason.
    """
    start = (starting_since(pod) or 0.0) + context.thresholds.error_seconds
    current = [
        event
        for event in warnings_of(context.store, pod)
        if (event.reason in reasons or not reasons)
        and (epoch(event.last_seen) or start) >= start
        and not is_overcome(event, pod)
        and not context.lasted(event.last_seen, _EVENT_WINDOW_SECONDS)
    ]
    return max(reversed(current), key=lambda each: not is_timeout(each), default=None)
