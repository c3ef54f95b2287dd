"""A node's history in words."""

from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.wording import quoted
from inspector.model.units import counted, duration, size

# With the node as the subject of the sentence.
_OF_NODE = {
    Sort.SHUTDOWN: "its shutdown was announced",
    Sort.OUT_OF_MEMORY: "it ran out of memory",
    Sort.KERNEL_FAULT: "its kernel logged a fault",
    Sort.RUNTIME_FAULT: "its container runtime did not answer",
    Sort.DISK_FILLING: "its kubelet could not free enough disk space",
    Sort.REBOOT: "it rebooted",
    Sort.KUBELET_START: "its kubelet started",
    Sort.RUNTIME_START: "its container runtime started",
    Sort.NOT_READY: "it stopped being Ready",
    Sort.READY: "it became Ready",
    Sort.WARNING: "it logged a warning",
}
# Their messages add nothing.
_SELF_EVIDENT = (Sort.REBOOT, Sort.KUBELET_START, Sort.RUNTIME_START, Sort.NOT_READY, Sort.READY, Sort.PRESSURE)


def what_happened(happening: Happening) -> str:
    """A clause such as "it ran out of memory", in which "it" is the node."""
    pod, resource = f"pod {happening.object.key}", happening.resource.noun if happening.resource else "a resource"
    container = f"container {happening.container} of {pod}"
    match happening.sort:
        case Sort.SHUTDOWN if happening.object.kind == "pod":
            return f"{pod} was ended for the node's shutdown"
        case Sort.STARVED if happening.limit:
            return f"{container} was OOMKilled as the node ran out"
        case Sort.STARVED:
            return f"{container}, which has no memory limit, was OOMKilled"
        case Sort.OVER_LIMIT if happening.container:
            return f"{container} was OOMKilled, with a limit of {size(happening.limit)}"
        case Sort.OVER_LIMIT:
            return f"{pod} was evicted at its own storage limit"
        case Sort.EVICTED:
            return f"{pod} was evicted" + (f" for lack of {resource}" if happening.resource else "")
        case Sort.REJECTED:
            return f"its kubelet refused {pod}"
        case Sort.SANDBOX_LOST:
            return f"{pod} lost its sandbox"
        case Sort.CRASH:
            return f"{container} ended with {happening.message}"
        case Sort.PRESSURE:
            return f"it ran short of {resource}"
        case Sort.PRESSURE_ENDED:
            return f"its {happening.reason} ended"
    return _OF_NODE[happening.sort]


def with_details(happening: Happening) -> str:
    """The same, with Kubernetes' reason and words, as the end of a sentence."""
    text = what_happened(happening)
    if happening.container:
        return f"{text} ({counted(happening.count, 'restart')} in all)." if happening.count > 1 else f"{text}."
    if happening.sort is Sort.PRESSURE_ENDED:
        return f"{text}."
    times = ""
    if happening.count > 1:
        span = happening.at - happening.first_at
        times = f", {happening.count:,} times" + (f" in {duration(span)}" if span else "")
    text += f" ({happening.reason}{times})"
    if happening.message and happening.sort not in _SELF_EVIDENT:
        return f"{text}: {quoted(happening.message)}"
    return f"{text}."


def lead_up_text(happening: Happening, failed_at: float, failure: str) -> str:
    """A sentence on what came just before a failure, which is a clause such as "it went down"."""
    gap = failed_at - happening.at
    when = f"Just {duration(gap)} before" if gap >= 1 else "Around when"
    return f"{when} {failure}, {with_details(happening)}"
