"""What sick nodes can have in common."""

from dataclasses import dataclass
from enum import StrEnum


class SymptomKind(StrEnum):
    """The ways in which a node can be sick."""

    DOWN = "down"  # it is not Ready, or is unreachable
    PRESSURE = "pressure"  # one of the kubelet's pressure conditions holds
    PROBLEM = "problem"  # an agent has raised a condition
    AGENT = "agent"  # its pod of a DaemonSet fails
    FLAPPING = "flapping"  # it keeps going down and coming back
    OUT_OF_MEMORY = "out-of-memory"
    EVICTIONS = "evictions"  # its kubelet has evicted pods
    REJECTIONS = "rejections"  # its kubelet has refused pods
    RECURRING = "recurring"  # something else keeps happening to it
    FAILING_PODS = "failing-pods"  # pods that run well elsewhere fail on it
    NOT_STARTING = "not-starting"  # it cannot start pods, for an error that is not theirs


@dataclass(frozen=True, slots=True, order=True)
class Symptom:
    """One way of being sick. Only nodes with the same symptom can form an incident."""

    kind: SymptomKind
    name: str = ""  # such as the condition's type, or the DaemonSet's key


DOWN = Symptom(SymptomKind.DOWN)
MEMORY_SYMPTOMS = (
    Symptom(SymptomKind.PRESSURE, "MemoryPressure"),
    Symptom(SymptomKind.OUT_OF_MEMORY),
    Symptom(SymptomKind.EVICTIONS, "memory"),
)
