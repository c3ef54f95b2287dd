"""Who is to blame for a shortage, in words."""

from inspector.analysis.pressure.eviction_order import EvictionOrder, PodUse
from inspector.analysis.pressure.headroom import MEMORY_OF_ALL_PODS, Headroom, MemoryPromises
from inspector.analysis.pressure.resource import Resource
from inspector.analysis.wording import agree, capitalized, listed, pod_names
from inspector.model.units import size

_CULPRITS_NAMED = 3


def culprits_text(order: EvictionOrder) -> str:
    """Sentences on the pods that take the most, and the one that goes next. Empty if nothing is measured."""
    if not order.source:
        return ""
    resource, culprits = order.resource, order.culprits
    # One that takes a tenth of what the worst does is a bystander.
    named = [each for each in culprits[:_CULPRITS_NAMED] if 10 * (each.excess or 0) >= (culprits[0].excess or 0)]
    text = f"No measured pod uses more {resource.noun} than it requests."
    if named:
        beyond = " beyond requests" if any(each.request for each in named) else ""
        text = (
            f"The most {resource.noun}{beyond} {'goes' if resource in (Resource.MEMORY, Resource.DISK) else 'go'} to "
        )
        text += f"{listed([_use(each, resource) for each in named])}."
    if order.ranked:
        of_those = " Of those that are measured, the" if order.unranked else " The"
        text += f"{of_those} kubelet would evict {order.ranked[0].pod.key} first."
    return text


def outside_pods_text(order: EvictionOrder, signals: list[Headroom]) -> str:
    """A sentence if the figures of single pods leave most of what is used unexplained."""
    own = [each for each in signals if each.resource is order.resource and each.signal.startswith(order.filesystem)]
    if not own or not order.source or order.resource is Resource.PIDS:
        return ""
    taken, by_pods = own[0].fill.taken, sum(each.used or 0 for each in order.consumers)
    amount = order.resource.amount
    # The kubelet refreshes its figure for all pods more often than each pod's, so one that grows fast shows here first.
    together = next((each.fill.taken for each in own if each.signal == MEMORY_OF_ALL_PODS), None)
    if together is None and not order.is_fully_measured:
        return ""
    if 2 * by_pods >= taken:
        return ""
    if together is not None and 2 * together >= taken:
        gap = f"All pods together use {amount(together)}, of which their own figures explain only {amount(by_pods)}."
        return gap if 2 * by_pods < together else ""
    by_pods = max(by_pods, together or 0)
    rest = "the system's own processes" if order.resource is Resource.MEMORY else "images and the host's own files"
    return f"Pods account for only {amount(by_pods)} of the {amount(taken)} in use; the rest is {rest}."


def promises_text(promises: MemoryPromises) -> str:
    """Sentences on why a node can run out of memory although every request fits. Empty if it shows no such reason."""
    parts = []
    if promises.reserves_too_little:
        reserved = f"only {size(promises.reserved)}" if promises.reserved else "no memory"
        parts.append(f"it reserves {reserved} for the system and the kubelet")
    if unlimited := promises.unlimited:
        parts.append(f"{pod_names(unlimited)} {agree(len(unlimited), 'has', 'have')} no memory limit")
    if promises.overcommitted:
        share = 100 * promises.limits // (promises.allocatable or 1)
        parts.append(f"its pods' limits add up to {share}% of its allocatable memory")
    return " ".join(f"{capitalized(each)}." for each in parts)


def _use(consumer: PodUse, resource: Resource) -> str:
    text = resource.amount(consumer.used)
    if consumer.request:
        text += f" against a request of {resource.amount(consumer.request)}"
    elif resource is Resource.MEMORY:
        text += " with no request"
    return f"{consumer.pod.key} ({text})"
