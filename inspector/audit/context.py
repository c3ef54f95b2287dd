"""What a rule is given: one node at one moment. It notes what was read, so that the node is looked at again in time."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar, cast

from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.reported import ReportedObjects
from inspector.audit.tally import Count, Tally
from inspector.config.thresholds import Thresholds
from inspector.model.commands import Commands
from inspector.model.kinds import AnyKind
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.store.index import Recent
from inspector.store.store import Store

R = TypeVar("R")


@dataclass
class Memory:
    """What lasts from one look to the next."""

    reported: ReportedObjects = field(default_factory=ReportedObjects)
    counts: dict[Tally[Any, Any], Count] = field(default_factory=dict)
    followers: dict[AnyKind, set[str]] = field(default_factory=dict)
    first_seen: dict[str, dict[Hashable, float]] = field(default_factory=dict)
    # When we saw each node stop being Ready. Objects keep only their last transition.
    outages: dict[str, tuple[float, ...]] = field(default_factory=dict)
    departed: Recent[str, float] = field(default_factory=lambda: Recent(5000))  # when we saw each Node deleted


@dataclass(frozen=True)
class Target:
    """What the store does not know of the cluster."""

    commands: Commands = field(default_factory=Commands)
    version: str = ""  # the API server's


class RuleContext:
    def __init__(
        self, store: Store, name: str, now: float, thresholds: Thresholds, target: Target, memory: Memory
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
        self.seen: dict[Hashable, float] = {}
        self._results: dict[Any, Any] = {}

    @property
    def node(self) -> Node:
        """For rules whose scope is NODE."""
        assert self.found is not None
        return self.found

    def lasted(self, since: datetime | float | None, grace: float) -> bool:
        """Whether a grace period has run out. If not, the node is looked at again when it does."""
        if since is None:
            return False
        due = (since.timestamp() if isinstance(since, datetime) else since) + grace
        if due <= self.now:
            return True
        self.wake_at = min(self.wake_at, due)
        return False

    def recent(self, time: datetime | float | None, window: float) -> bool:
        return time is not None and not self.lasted(time, window)

    def again(self, seconds: float) -> None:
        self.wake_at = min(self.wake_at, self.now + seconds)

    def first_seen(self, what: Hashable, by: float | None = None) -> float:
        """Since when every look has asked for this: the start of a state for which no object has a time.

        `by` is a time at which it is known to have held already.
        """
        start = min(by or self.now, self.now)
        return self.seen.setdefault(what, self.memory.first_seen.get(self.name, {}).get(what, start))

    def began(self, what: Hashable, holds: bool) -> float | None:
        """When we saw this start to hold. None if it does not, or has at every look that asked."""
        watched_since = self.first_seen((self.rule, what))
        since = self.first_seen((self.rule, what, "holds")) if holds else watched_since
        return since if since > watched_since else None

    def later(self, now: float) -> "RuleContext":
        """The same node at a later time, should nothing change. What it first sees is not remembered."""
        memory = replace(self.memory, first_seen={self.name: self.seen})
        target = Target(self.commands, self.server_version)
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
        return self.foreseeing or self.memory.reported.has(on, rules, objects, self.name)

    def shared(self, tally: Tally[Any, R], group: str = "") -> R:
        """A fact about other nodes."""
        if tally not in self.memory.counts:
            self.memory.counts[tally] = Count(self.store, tally)
        return cast(R, self.memory.counts[tally].read(group, self.name))

    def follow(self, kind: AnyKind) -> None:
        """Look at this node again when any object of the kind changes. Call it only once something seems wrong."""
        self.memory.followers.setdefault(kind, set()).add(self.name)

    def once(self, function: "Callable[[RuleContext], R]") -> R:
        """Work that several rules share."""
        if function not in self._results:
            self._results[function] = function(self)
        return cast(R, self._results[function])

    def finding(
        self, severity: Severity, message: str | Aged, remedy: str, *, about: ObjectRef | None = None, **more: Any
    ) -> Finding:
        """`about` is the finding's object, by default the node. `more` are the other fields of Finding."""
        if isinstance(message, Aged):
            more["age_at"], message = len(message.before), message.before + message.after
        more.setdefault("subject", self.name)
        about = about or ObjectRef("node", self.name)
        self._findings.append(Finding(self.rule, severity, self.name, about, message, remedy, **more))
        return self._findings[-1]
