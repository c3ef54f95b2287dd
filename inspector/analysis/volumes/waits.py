"""Which of its volumes a pod waits for, and what its warnings say of them."""

import math
import re

from inspector.analysis.pods.warnings import is_timeout, warnings_of
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.states import AT_REST, NodeVolume, volumes_on
from inspector.model.event import Event
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.store import Store

_NOT_REGISTERED = re.compile(r"driver name (\S+) not found in the list of registered CSI drivers")


def volumes_of(store: Store, pod: Pod) -> list[NodeVolume]:
    """The pod's volumes on its node, with their states."""
    return [each for each in volumes_on(store, pod.spec.node_name) if pod in each.facts.pods]


def awaited_volumes(store: Store, pod: Pod) -> list[VolumeFacts]:
    """The pod's volumes that are not known to be ready for a mount."""
    return [each.facts for each in volumes_of(store, pod) if each.state not in AT_REST and not each.facts.attached]


def attached_since(store: Store, pod: Pod) -> float:
    """When the last of the pod's attachments was made, or 0. A pod that waited for one needs time to start after it."""
    attachments = (each.facts.attachment for each in volumes_of(store, pod))
    return max((epoch(each.metadata.creation_timestamp) or 0.0 for each in attachments if each), default=0.0)


def attach_refusal(store: Store, pod: Pod) -> Event | None:
    """The last FailedAttachVolume warning of a pod that still waits. It may be old: Multi-Attach is reported once."""
    refusals = [each for each in warnings_of(store, pod) if each.reason == "FailedAttachVolume"]
    return refusals[-1] if refusals and awaited_volumes(store, pod) else None


def only_awaited_attach(store: Store, pod: Pod, event: Event) -> bool:
    """Whether a mount warning is merely the kubelet's timeout while it waited for an attach."""
    if not is_timeout(event):
        return False
    before_attach = (epoch(event.last_seen) or math.inf) < attached_since(store, pod)
    return before_attach or attach_refusal(store, pod) is not None


def unknown_driver(event: Event) -> str:
    """The driver of which the kubelet says that it is not registered, or nothing."""
    match = _NOT_REGISTERED.search(event.message)
    return match[1] if match else ""
