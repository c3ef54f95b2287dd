"""A node's pods that are not simply running, and the warnings that still apply to them."""

from collections.abc import Iterable

from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.pods.status import is_creating, starting_since
from inspector.analysis.pods.warnings import is_overcome, is_timeout, warnings_of
from inspector.analysis.volumes.topology import affinities
from inspector.audit.look import Look
from inspector.model.event import Event
from inspector.model.kinds import PODS
from inspector.model.meta import NodeSelector
from inspector.model.pod import Pod
from inspector.model.selectors import admits
from inspector.model.units import epoch

# As long as the API server keeps an event. The kubelet repeats a warning far sooner while it applies.
_EVENT_WINDOW_SECONDS = 3600


def live_pods(look: Look) -> list[Pod]:
    return sorted((pod for pod in look.store.on_node(PODS, look.name) if not pod.finished), key=lambda pod: pod.key)


def unsettled_pods(look: Look) -> list[Pod]:
    """All but those that are ready and staying: nearly always none, which keeps a healthy node cheap."""
    found = []
    for pod in look.store.on_node(PODS, look.name):
        if pod.metadata.deletion_timestamp is None:
            for condition in pod.status.conditions:
                if condition.type == "Ready" and condition.status == "True":
                    break
            else:
                found.append(pod)
        else:
            found.append(pod)
    return sorted(found, key=lambda pod: pod.key)


def creating_pods(look: Look) -> list[Pod]:
    """Those that have been at it for longer than a start usually takes."""
    pods = filter(is_creating, look.once(unsettled_pods))
    return [pod for pod in pods if not look.recent(start_of(look, pod), look.thresholds.pod_settle_seconds)]


def misplaced_pods(look: Look) -> list[tuple[Pod, str, NodeSelector]]:
    """Those that wait for a PV whose affinity rules this node out, with that PV."""
    pods = look.once(creating_pods) if look.found else ()
    needs = ((pod, pv, selector) for pod in pods for pv, selector in affinities(look.store, pod).items())
    return [(pod, pv, selector) for pod, pv, selector in needs if not admits(selector, look.node)]


def start_of(look: Look, pod: Pod) -> float | None:
    """From when its grace periods count. A second start cannot have begun before the node was back."""
    back = ready_changed_at(look.found) if look.found and pod.status.phase == "Running" else None
    return max(filter(None, (starting_since(pod), back)), default=None)


def earliest_start(pods: Iterable[Pod]) -> float | None:
    return min(filter(None, map(starting_since, pods)), default=None)


def current_warning(look: Look, pod: Pod, *reasons: str) -> Event | None:
    """The newest warning that still applies. One from a pod's first seconds that never came again does not.

    Without `reasons`, of any reason.
    """
    start = (starting_since(pod) or 0.0) + look.thresholds.error_seconds
    current = [
        event
        for event in warnings_of(look.store, pod)
        if (event.reason in reasons or not reasons)
        and (epoch(event.last_seen) or start) >= start
        and not is_overcome(event, pod)
        and not look.lasted(event.last_seen, _EVENT_WINDOW_SECONDS)
    ]
    return max(reversed(current), key=lambda each: not is_timeout(each), default=None)
