"""What a rule is given: one node at one moment. It notes what was read, so that the node is audited again in time."""

import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, cast

from inspector.audit.dependencies import OTHER_FINDINGS, OTHER_NODE, Dependency
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.reported import ReportedObjects
from inspector.audit.sick_nodes import SickNodes
from inspector.audit.tally import RunningTally, Tally
from inspector.config.thresholds import Thresholds
from inspector.model.commands import Commands
from inspector.model.kinds import Kind
from inspector.model.meta import KubeObject
from inspector.model.node import Node
from inspector.model.recent import Recent
from inspector.model.refs import ObjectRef
from inspector.store.derived import Grouping
from inspector.store.store import Store

if TYPE_CHECKING:
    from inspector.analysis.scheduling.pending import PendingGroup

R = TypeVar("R")
T = TypeVar("T", bound=KubeObject)


@dataclass
class Memory:
    """What lasts from one audit of a node to the next."""

    reported: ReportedObjects = field(default_factory=ReportedObjects)
    # The pods without a node, with their verdicts. A change to them has the cluster audited again.
    pending: "list[PendingGroup]" = field(default_factory=list)
    sick: SickNodes = field(default_factory=SickNodes)
    tallies: dict[Tally[Any, Any], RunningTally] = field(default_factory=dict)
    first_seen: dict[str, dict[Hashable, float]] = field(default_factory=dict)
    # When we saw each node stop being Ready. Objects keep only their last transition.
    outages: dict[str, tuple[float, ...]] = field(default_factory=dict)
    departed: Recent[str, float] = field(default_factory=lambda: Recent(5000))  # when we saw each Node deleted


@dataclass(frozen=True)
class AuditedCluster:
    """What the store does not know of the cluster."""

    commands: Commands = field(default_factory=Commands)
    version: str = ""  # the API server's


class RuleContext:
    """One node at one moment.

    A rule may read its own node from `store` freely. Whatever else its finding rests on, it reads through `shared`,
    `members`, `lookup`, `reads_node` or `reported`, and it reads the clock through `lasted`.
    """

    def __init__(
        self, store: Store, name: str, now: float, thresholds: Thresholds, target: AuditedCluster, memory: Memory
    ) -> None:
        self.store, self.name, self.thresholds, self.memory = store, name, thresholds, memory
        self.commands, self.server_version = target.commands, target.version
        self.found: Node | None = store.nodes.get(name)
        self.ready = self.found is not None and self.found.ready
        self.rule = ""
        self.defers_to: tuple[str, ...] = ()
        self.foreseeing = False
        self._findings: list[Finding] = []
        # While a kind that the rule needs is stale, time stands still at the last moment it was known to be current.
        self.now = now
        self.wake_at = math.inf
        self.dependencies: set[Dependency] = set()
        self.seen: dict[Hashable, float] = {}
        self._results: dict[Any, Any] = {}

    @property
    def node(self) -> Node:
        """The Node, for rules whose scope is NODE."""
        assert self.found is not None
        return self.found

    def lasted(self, since: datetime | float | None, grace: float) -> bool:
        """Whether a grace period has run out. If not, the node is audited again when it does."""
        if since is None:
            return False
        due = (since.timestamp() if isinstance(since, datetime) else since) + grace
        if due <= self.now:
            return True
        self.wake_at = min(self.wake_at, due)
        return False

    def recent(self, time: datetime | float | None, window: float) -> bool:
        return time is not None and not self.lasted(time, window)

    def first_seen(self, what: Hashable, by: float | None = None) -> float:
        """Since when every audit has asked for this: the start of a state for which no object has a time.

        `by` is a time at which it is known to have held already.
        """
        start = min(by or self.now, self.now)
        return self.seen.setdefault(what, self.memory.first_seen.get(self.name, {}).get(what, start))

    def began(self, what: Hashable, holds: bool) -> float | None:
        """When we saw this start to hold. None if it does not, or has at every audit that asked."""
        watched_since = self.first_seen((self.rule, what))
        since = self.first_seen((self.rule, what, "holds")) if holds else watched_since
        return since if since > watched_since else None

    def later(self, now: float) -> "RuleContext":
        """The same node at a later time, should nothing change. What it first sees is not remembered."""
        memory = replace(self.memory, first_seen={self.name: self.seen})
        target = AuditedCluster(self.commands, self.server_version)
        context = RuleContext(self.store, self.name, now, self.thresholds, target, memory)
        context.foreseeing = True
        return context

    def reported(self, *objects: ObjectRef, on: str = "", by: tuple[str, ...] | None = None) -> bool:
        """Whether a rule that this one defers to has a finding on one of these objects, here or `on` another node.

        `by` narrows it to some of those rules.
        """
        rules = by or self.defers_to
        if on in ("", self.name):
            return any(each.rule in rules and each.explains(*objects) for each in self._findings)
        # What another node's rules will say is foreseen there, so here it is left to them.
        self.dependencies.add((OTHER_FINDINGS, on))
        return self.foreseeing or self.memory.reported.has(on, rules, objects)

    def shared(self, tally: Tally[Any, R], group: str = "") -> R:
        """A tally's summary of one group, which is a fact about many nodes."""
        if tally not in self.memory.tallies:
            self.memory.tallies[tally] = RunningTally(self.store, tally)
        self.dependencies.add((tally, group))
        return cast(R, self.memory.tallies[tally].read(group))

    def members(self, grouping: Grouping[T], group: str = "") -> Collection[T]:
        """The objects of one group, on whichever nodes they are."""
        self.dependencies.add((grouping, group))
        return grouping.of(self.store)[group].values()

    def lookup(self, kind: Kind[T], key: str) -> T | None:
        """One object, on whichever node it is."""
        self.dependencies.add((kind, key))
        return self.store.all(kind).get(key)

    def reads_node(self, name: str) -> None:
        """Declare that the finding rests on another node's objects."""
        if name != self.name:
            self.dependencies.add((OTHER_NODE, name))

    def once(self, function: "Callable[[RuleContext], R]") -> R:
        """The function's result for this node, worked out once for all rules."""
        if function not in self._results:
            self._results[function] = function(self)
        return cast(R, self._results[function])

    def finding(
        self, severity: Severity, message: str | Aged, remedy: str, *, about: ObjectRef | None = None, **more: Any
    ) -> Finding:
        """A finding of this rule. `about` is its object, by default the node, and `more` its other fields."""
        if isinstance(message, Aged):
            more["age_at"], message = len(message.before), message.before + message.after
        more.setdefault("subject", self.name)
        about = about or ObjectRef("node", self.name)
        self._findings.append(Finding(self.rule, severity, self.name, about, message, remedy, **more))
        return self._findings[-1]
