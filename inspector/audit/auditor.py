"""Keeps the findings current as the store changes and time passes."""

import heapq
import logging
import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from inspector.audit.context import AuditedCluster, Memory, RuleContext
from inspector.audit.dependencies import OTHER_FINDINGS, OTHER_NODE, Dependencies
from inspector.audit.finding import Finding, Severity, worst_first
from inspector.audit.foresight import foresee
from inspector.audit.freshness import Freshness
from inspector.audit.rule import Rule, Scope, all_rules
from inspector.background.time_share import TimeShare
from inspector.config.settings import Ignore, Settings
from inspector.config.thresholds import Thresholds
from inspector.model.kinds import CORE_KINDS, NODES, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.node import Node
from inspector.model.refs import ObjectRef
from inspector.store.dirty import Dirty, Output
from inspector.store.store import ObjectChange, Store

if TYPE_CHECKING:
    from inspector.analysis.scheduling.pending import PendingGroup, PendingPods

_log = logging.getLogger(__name__)
_OUTAGES_KEPT = 20
_CLUSTER_REST = 20
_OVERRUN_SECONDS = 0.005
# The estimate of the server's clock wobbles by less than this.
_JUMP_SECONDS = 5.0


class Auditor:
    """Runs the rules on the nodes that need it, and touches Output.FINDINGS for those whose findings changed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._chosen: Collection[str] = ()
        self.target = AuditedCluster()
        self.is_live = False  # a loop calls `step`, so a reader takes what there is and never waits
        self._findings: dict[str, list[Finding]] = {}
        self._from_others: dict[str, dict[str, list[Finding]]] = {}  # what concerns a node too, by its own node
        self._dirty: Dirty | None = None  # set at the first step, so that other commands never load the rules
        self._pending: set[str] = set()
        self._round: set[str] = set()  # those of them that have had no audit with the present rules and kinds
        self._cluster_waits, self._cluster_audit = False, TimeShare(_CLUSTER_REST)
        self._runnable: dict[Scope, list[Rule]] = {}
        self._dependencies = Dependencies(store)
        self._known: set[AnyKind] | None = None
        self.ignored: dict[str, list[Finding]] = {}  # by node; left out of everything else
        self._ignores: list[Ignore] = []  # those that have not expired
        self.counts: Counter[Severity] = Counter()
        self._been_round = self._is_judging = self._has_judged = False
        self._now = 0.0
        self._forget_history()
        store.listen([NODES], self._note_outage, on_reset=self._forget_history)

    def configure(self, settings: Settings) -> None:
        self._settings, self._dirty = settings, None

    def choose(self, rule_ids: Collection[str]) -> None:
        """Run only these rules."""
        self._chosen, self._dirty = rule_ids, None

    def aim(self, target: AuditedCluster) -> None:
        """Set the cluster that findings speak of. It is cheap when nothing has changed."""
        if target != self.target:
            self.target, self._dirty = target, None

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in all_rules().values() if not self._chosen or rule.id in self._chosen]

    @property
    def thresholds(self) -> Thresholds:
        return self._settings.thresholds

    @cached_property
    def pending_pods(self) -> "PendingPods":
        """The scheduler's verdicts on the pods without a node, which the findings and the tables share."""
        from inspector.analysis.scheduling.pending import PendingPods  # most commands never need the engine

        return PendingPods(self._store)

    def pending_groups(self) -> "list[PendingGroup]":
        """The pods without a node, by owner and cause."""
        if not self.is_live:
            self.pending_pods.step(math.inf)
        return self.pending_pods.known_groups

    @property
    def settled(self) -> bool:
        """Every node has been audited, with all the kinds that have arrived."""
        return self._been_round and self._dirty is not None and not self._dirty.everything

    def step(self, now: float, deadline: float) -> bool:
        """Work until `time.monotonic()` passes the deadline. True if more is left."""
        # Judging a pod and auditing the cluster can each take several slices, so no step goes on after one of them.
        if not self._has_judged:
            self._is_judging = self._judge_pending_pods(deadline)
            if time.monotonic() > deadline + _OVERRUN_SECONDS:
                self._has_judged = True
                return True
        judging, self._has_judged = self._is_judging, False
        self._collect(now)
        self._memory.pending = self.pending_pods.known_groups
        if self._audit_cluster(now, deadline) and time.monotonic() > deadline + _OVERRUN_SECONDS:
            return True
        while self._pending:
            name = self._memory.reported.take_next(self._round or self._pending)
            self._pending.discard(name)
            self._audit(name, now)
            if time.monotonic() > deadline:
                break
        # On a busy cluster some node has always changed, so a round ends when each has had its turn.
        round_ends = not (self._been_round or self._round or judging)
        if round_ends:
            self._been_round = True
            self._cluster_audit.end_rest()
        if round_ends or not self._pending:  # the nodes' findings may have changed an incident
            self._audit_cluster(now, deadline)
        return bool(self._pending) or judging

    def finish(self, now: float) -> None:
        self._has_judged = False
        self.step(now, math.inf)

    def as_of(self, now: float) -> float:
        """The time up to which ages and countdowns may run: not past the start of our own outage."""
        return self._freshness.as_of(CORE_KINDS, now)

    def on_node(self, node: str) -> Sequence[Finding]:
        """A node's own findings, the worst first."""
        return self._findings.get(node, ())

    def concerning(self, node: str) -> list[Finding]:
        """The node's own findings, then those of other nodes that affect it."""
        others = self._from_others.get(node, {})
        return [*self.on_node(node), *(each for other in sorted(others) for each in others[other])]

    def about(self, node: str, *objects: ObjectRef) -> list[Finding]:
        """The findings, of any node, that explain a row of this node. The worst first, then the most specific."""
        found = [each for each in self.concerning(node) if each.explains(*objects)]
        return sorted(found, key=lambda each: (-each.severity, each.object.kind == "node"))

    def is_folded(self, finding: Finding) -> bool:
        """Whether an incident stands for this finding."""
        incidents = self._from_others.get(finding.node, {}).get(NO_NODE, ())
        return any(each.stands_for(finding) for each in incidents)

    def findings(self) -> list[Finding]:
        return [each for node in sorted(self._findings) for each in self._findings[node]]

    def ignore_of(self, finding: Finding) -> Ignore | None:
        """The entry of the configuration that hides a finding."""
        return next((each for each in self._ignores if each.matches(finding.rule, finding.node)), None)

    def foresee(self, node: str, now: float) -> Iterator[tuple[float, Finding]]:
        """The node's warnings to come, and when, should nothing change. Call it only when `settled`."""
        context = RuleContext(self._store, node, now, self._settings.thresholds, self.target, self._memory)
        rules = [rule for rule in self._rules_for(node) if rule.id not in self.failures]
        return ((at, each) for at, each in foresee(context, rules) if not self.ignore_of(each))

    def _judge_pending_pods(self, deadline: float) -> bool:
        try:
            return self.pending_pods.step(deadline)
        except Exception as error:  # one odd pod must not cost all other findings
            _log.exception("judging the pending pods failed")
            self.failures["pod-unschedulable"] = f"it failed on a pod ({type(error).__name__}); this is a bug"
            return False

    def _forget_history(self) -> None:
        self._memory, self._freshness = Memory(), Freshness(self._store)
        self._wake_at: dict[str, float] = {}
        self._alarms: list[tuple[float, str]] = []
        self.failures: dict[str, str] = {}  # by rule
        self._held: set[str] = set()  # nodes with a grace period that waits for stale data
        self._dirty = None

    def _note_outage(self, change: ObjectChange) -> None:
        old, new, at = change.old, change.new, change.at
        if not change.happened or not isinstance(old, Node):
            return
        outages = self._memory.outages
        if new is None:
            self._memory.departed.remember(old.name, at)
        if not isinstance(new, Node) or new.metadata.uid != old.metadata.uid:
            outages.pop(old.name, None)
        elif old.ready and not new.ready:
            outages[old.name] = (*outages.get(old.name, ()), at)[-_OUTAGES_KEPT:]

    def _collect(self, now: float) -> None:
        """Add the nodes to audit: those that changed, whose dependencies did, or whose alarms are due."""
        store, pending, dependencies = self._store, self._pending, self._dependencies
        if now < self._now - _JUMP_SECONDS:
            self._forget_history()
        self._now = now
        # By this machine's clock, so that an old file does not bring an expired entry back.
        ignores = [each for each in self._settings.ignore if not each.has_expired(time.time())]
        if ignores != self._ignores:
            self._ignores, self._dirty = ignores, None
        if self._dirty is None:
            self._dirty = store.subscribe({NODES, *(kind for rule in self.rules for kind in rule.needs + rule.uses)})
            self._known = None
        self._select_rules(self._dirty)
        if self._dirty:
            starts_round, changed = self._dirty.everything, store.take(self._dirty)
            pending |= changed
            if starts_round:
                pending.update(self._findings, self.ignored)
                self._round, self._been_round = set(pending), False
                self._cluster_audit.end_rest()
            dependencies.changed(OTHER_NODE, changed)
        if self._freshness.update(self._dirty.kinds, now):
            pending.update(self._held, self._findings)
        for tally, running in self._memory.tallies.items():
            dependencies.changed(tally, running.update())
        pending |= dependencies.take_outdated()
        while self._alarms and self._alarms[0][0] <= now:
            at, node = heapq.heappop(self._alarms)
            if self._wake_at.get(node) == at:
                del self._wake_at[node]
                pending.add(node)

    def _select_rules(self, dirty: Dirty) -> None:
        coverages = {kind: self._store.coverage(kind) for kind in dirty.kinds}
        known = {kind for kind, coverage in coverages.items() if coverage.has_data or coverage.nodes}
        if known != self._known:
            self._known, dirty.everything = known, True
            wanted = {each for rule in self.rules for each in (rule.id, *rule.summarizes)}
            rules = [rule for rule in all_rules().values() if rule.id in wanted and known.issuperset(rule.needs)]
            self._runnable = {scope: [rule for rule in rules if scope in rule.scopes] for scope in Scope}
            # One list, in the rules' own order, so that a rule can defer to one of the other scope.
            self._runnable[Scope.NODE] = [rule for rule in rules if {Scope.NODE, Scope.NAME} & set(rule.scopes)]

    def _rules_for(self, name: str) -> list[Rule]:
        if name == NO_NODE:
            return self._runnable[Scope.CLUSTER]
        return self._runnable[Scope.NODE if name in self._store.nodes else Scope.NAME]

    def _audit_cluster(self, now: float, deadline: float) -> bool:
        """Audit the objects of no node, if that is due. Returns whether it was."""
        if NO_NODE in self._pending:
            self._pending.remove(NO_NODE)
            self._round.discard(NO_NODE)
            self._cluster_waits = True
        # Thousands of pending pods make this audit long, so it gets only a small share of the time.
        if not (self._cluster_waits and (deadline == math.inf or self._cluster_audit.is_due)):
            return False
        self._cluster_waits = False
        with self._cluster_audit.running():
            self._audit(NO_NODE, now)
        return True

    def _audit(self, name: str, now: float) -> None:
        memory, stale = self._memory, self._freshness.any_stale
        context = RuleContext(self._store, name, now, self._settings.thresholds, self.target, memory)
        found: list[Finding] = []
        for rule in self._rules_for(name):
            context.rule, context.defers_to = rule.id, rule.defers_to
            if stale:
                context.now = self._freshness.as_of(rule.needs, now)
            try:
                found += rule.check(context)
            except Exception as error:  # one strange object must not cost all other findings
                _log.exception("rule %s failed on node %r", rule.id, name)
                self.failures[rule.id] = f"it failed on {name or 'the cluster'} ({type(error).__name__}); this is a bug"
        self._set_alarm(name, context.wake_at, now)
        if context.seen:
            memory.first_seen[name] = context.seen
        else:
            memory.first_seen.pop(name, None)
        self._dependencies.record(name, context.dependencies)
        if memory.reported.publish(name, found):
            self._dependencies.changed(OTHER_FINDINGS, [name])
            outdated = self._dependencies.take_outdated()
            self._pending |= outdated
            if not self._been_round:
                self._round |= outdated
        self._keep(name, found)

    def _set_alarm(self, name: str, at: float, now: float) -> None:
        self._held.discard(name)
        if at <= now:
            self._held.add(name)
            at = now + _JUMP_SECONDS  # for the node's rules whose kinds are not stale
        if at < self._wake_at.get(name, math.inf):
            self._wake_at[name] = at
            heapq.heappush(self._alarms, (at, name))

    def _keep(self, name: str, found: list[Finding]) -> None:
        if name != NO_NODE and self._memory.sick.publish(name, (each for each in found if not self.ignore_of(each))):
            self._cluster_waits = True
        if self._chosen:
            found = [each for each in found if each.rule in self._chosen]
        self.ignored.pop(name, None)
        if ignored := [each for each in found if self.ignore_of(each)]:
            self.ignored[name] = ignored
        old, new = self._findings.get(name, []), sorted((f for f in found if f not in ignored), key=worst_first)
        if new == old:
            return
        self._findings[name] = new
        if not new:
            del self._findings[name]
        self.counts.subtract(each.severity for each in old)
        self.counts.update(each.severity for each in new)
        before, after = _other_nodes(old), _other_nodes(new)
        for other in before.keys() - after:
            del self._from_others[other][name]
            if not self._from_others[other]:
                del self._from_others[other]
        for other, findings in after.items():
            self._from_others.setdefault(other, {})[name] = findings
        self._store.touch(Output.FINDINGS, {name, *before, *after})


def _other_nodes(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """The findings, by each other node that they concern."""
    by_node: dict[str, list[Finding]] = {}
    for each in findings:
        for node in set(each.other_nodes) - {each.node}:
            by_node.setdefault(node, []).append(each)
    return by_node
