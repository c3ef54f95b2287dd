"""One thing that changed, in an operator's terms. `diff` and the timeline both list these."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.model.refs import ObjectRef


class Subject(StrEnum):
    """The sort of thing that changed."""

    NODE = "node"
    VOLUME = "volume"
    POD = "pod"
    FINDING = "finding"  # only in the timeline
    CONNECTION = "connection"  # our own, to the API server


class Effect(StrEnum):
    """Whether a change is bad or good news."""

    WORSE = "worse"
    BETTER = "better"
    NEUTRAL = "neutral"


@dataclass(frozen=True, slots=True)
class Difference:
    """One change to one object."""

    subject: Subject
    event: str  # what happened to it, such as "rebooted"
    object: ObjectRef | None  # None for the connection
    node: str
    message: str
    effect: Effect = Effect.NEUTRAL
    before: str = ""
    after: str = ""
    from_node: str = ""  # of a pod or volume that moved
    row: str = ""  # the key of its row in the node's tab

    @property
    def change(self) -> str:
        """Its public type, such as "node-rebooted"."""
        return f"{self.subject}-{self.event}"

    @property
    def object_name(self) -> str:
        """The object as it is printed, or nothing."""
        return str(self.object) if self.object else ""

    @property
    def namespace(self) -> str | None:
        """The object's namespace, or None if it has none."""
        return (self.object and self.object.namespace) or None
