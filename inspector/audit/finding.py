"""What a rule reports. Nothing in it depends on the time at which it is shown."""

from dataclasses import dataclass
from enum import IntEnum

from inspector.model.refs import ObjectRef
from inspector.model.units import age, duration

# Stands in a message for the time that has passed since `since`.
AGE = "\ue000"


class Severity(IntEnum):
    INFO = 1
    WARNING = 2
    CRITICAL = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, slots=True)
class Countdown:
    event: str  # such as "the node is marked NotReady"
    at: float

    def text(self, now: float) -> str:
        when = f"in about {duration(self.at - now)}" if self.at - now >= 1 else "at any moment"
        return f"With default controller settings, {self.event} {when}."


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    node: str  # NO_NODE for a finding about the cluster
    object: ObjectRef
    message: str  # show it through `text`
    remedy: str
    # Every row that the finding explains. A volume's row also answers to volume/UNIQUE-NAME.
    related: tuple[ObjectRef, ...] = ()
    since: float | None = None
    action: str = ""  # the action whose preview fits: cordon, uncordon, drain, fence, unfence or taint
    command: str = ""  # the remedy as a command to copy
    argument: str = ""  # for the action, in kubectl's syntax, such as KEY:EFFECT- for taint
    clears: bool | None = None  # by itself; None if that cannot be told
    outlook: str = ""  # what happens if nobody acts
    countdowns: tuple[Countdown, ...] = ()
    evidence: tuple[tuple[str, str], ...] = ()  # labelled values, such as the IDs to look up outside the cluster
    other_nodes: tuple[str, ...] = ()  # whose rows it also explains, such as the node that waits for a volume

    def text(self, now: float) -> str:
        return self.message if self.since is None else self.message.replace(AGE, age(self.since, now), 1)

    def forecast(self, now: float) -> str:
        """Whether it clears by itself, and about when."""
        usual = {True: "This should clear by itself.", False: "This will not clear by itself.", None: ""}[self.clears]
        return " ".join(filter(None, (self.outlook or usual, *(each.text(now) for each in self.countdowns))))

    def explains(self, *objects: ObjectRef) -> bool:
        return self.object in objects or any(each in self.related for each in objects)

    @property
    def namespaces(self) -> set[str]:
        """Those of its pods and claims. Empty for the trouble of a whole node, which concerns every namespace."""
        if self.rule.startswith("node-"):
            return set()
        return {each.namespace for each in (self.object, *self.related) if each.namespace and each.kind != "lease"}


def worst_first(finding: Finding) -> tuple[int, bool, str, ObjectRef]:
    """A sort key. Among equals, the node's own trouble comes before what follows from it."""
    return -finding.severity, not finding.rule.startswith("node-"), finding.rule, finding.object
