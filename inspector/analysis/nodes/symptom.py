"""What sick nodes can have in common."""

from dataclasses import dataclass
from enum import StrEnum


class SymptomKind(StrEnum):
    """The ways in which a node can be sick."""

    DOWN = "down"  # it is not Ready, or is unreachable
    PRESSURE = "pressure"  # one of the kubelet's pressure conditions holds
    PROBLEM = "problem"  # an agent has raised a condition
    AGENT = "agent"  # its pod of a DaemonSet fails


@dataclass(frozen=True, slots=True, order=True)
class Symptom:
    """One way of being sick. Only nodes with the same symptom can form an incident."""

    kind: SymptomKind
    name: str = ""  # the condition's type, or the DaemonSet's key


DOWN = Symptom(SymptomKind.DOWN)
