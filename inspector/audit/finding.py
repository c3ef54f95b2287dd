"""What a rule reports. Nothing in it depends on the time at which it is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from inspector.analysis.errors.known import KnownError
from inspector.analysis.nodes.symptom import Symptom
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.units import age, duration


class Severity(IntEnum):
    """How urgent a finding is."""

    INFO = 1
    WARNING = 2
    CRITICAL = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, slots=True)
class Aged:
    """A message with a gap for the time that has passed since the finding began, which is filled when it is shown."""

    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Countdown:
    """Something that a controller will do at a known time."""

    event: str  # such as "the node is marked NotReady"
    at: float
    latest: bool = False  # the timer may have started before we could see it, so it can happen sooner

    def text(self, now: float) -> str:
        when = f"in about {duration(self.at - now)}" if self.at - now >= 1 else "at any moment"
        if self.latest and self.at - now >= 1:
            when += " at the latest"
        return f"With default controller settings, {self.event} {when}."


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong, with what will happen and what to do."""

    rule: str
    severity: Severity
    node: str  # NO_NODE for a finding about the cluster
    object: ObjectRef
    message: str  # without its age: show it through `text`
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
    whole_node: bool = False  # it is the node's own trouble, which concerns every namespace
    subject: str = ""  # the message's opening words, which a table leaves out as its columns name the object
    age_at: int | None = None  # where in the message the age belongs
    cause: str = ""  # the sentences of the message that name the likely cause, for a summary
    symptom: Symptom | None = None  # what an incident of many nodes would have in common with it
    follows_from: Symptom | None = None  # another symptom of the same node, which is its cause
    error: KnownError | None = None  # the entry of the table that its cause and remedy come from

    def text(self, now: float) -> str:
        """The message, with its age."""
        if self.age_at is None:
            return self.message
        return self.message[: self.age_at] + age(self.since, now) + self.message[self.age_at :]

    def text_without_subject(self, now: float) -> str:
        return self.text(now).removeprefix(f"{self.subject} ")

    def forecast(self, now: float) -> str:
        """Whether it clears by itself, and about when."""
        usual = {True: "This should clear by itself.", False: "This will not clear by itself.", None: ""}[self.clears]
        return " ".join(filter(None, (self.outlook or usual, *(each.text(now) for each in self.countdowns))))

    @property
    def is_incident(self) -> bool:
        """Whether it stands for the findings of `other_nodes` that have its symptom, or follow from it."""
        return self.symptom is not None and self.node == NO_NODE

    def stands_for(self, other: "Finding") -> bool:
        """Whether this is an incident that the other folds under, given that it is of one of its `other_nodes`."""
        alike = self.symptom in (other.symptom, other.follows_from)
        return self.is_incident and alike and other.severity > Severity.INFO

    def explains(self, *objects: ObjectRef) -> bool:
        return self.object in objects or any(each in self.related for each in objects)

    def is_selected(self, has_node: Callable[[str], bool], namespace: str | None) -> bool:
        """Whether it concerns one of the chosen nodes, and the chosen namespace if there is one."""
        in_namespace = not namespace or not self.namespaces or namespace in self.namespaces
        return in_namespace and any(map(has_node, (self.node, *self.other_nodes)))

    @property
    def namespaces(self) -> set[str]:
        """Those of its pods and claims. Empty for the trouble of a whole node, which concerns every namespace."""
        if self.whole_node:
            return set()
        return {each.namespace for each in (self.object, *self.related) if each.namespace and each.kind != "lease"}


def worst_first(finding: Finding) -> tuple[int, bool, str, ObjectRef]:
    """A sort key. Among equals, the node's own trouble comes before what follows from it."""
    return -finding.severity, not finding.whole_node, finding.rule, finding.object
