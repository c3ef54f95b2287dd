"""Findings over time: when each warning or critical finding was raised, and when it ended."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from inspector.analysis.diff.difference import Difference, Effect, Subject
from inspector.analysis.nodes.liveness import liveness
from inspector.analysis.nodes.symptom import DOWN
from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import all_rules
from inspector.model.coverage import LOADING, State
from inspector.model.kinds import CORE_KINDS, FINDING_KINDS, PODS
from inspector.model.pod import Pod
from inspector.model.units import duration
from inspector.store.dirty import Dirty, Output
from inspector.store.store import Store

MOST_ENDED = 10_000
_SEVERITIES = {str(severity): severity for severity in Severity}


@dataclass(slots=True, eq=False)
class Episode:
    """One finding, from when it was raised until it ended."""

    finding: Finding  # as it was last seen
    worst: Finding  # as it first was when it was gravest and concerned the most
    raised: float | None  # None if it stood already at the first audit
    began: float | None  # when the trouble itself did, which a grace period puts before `raised`
    ended: float | None = None
    is_outage: bool = False  # it says that a node is down, or that several are
    successor: str = ""  # the rule that took over, if the trouble only changed its form
    pods: dict[str, Pod] = field(default_factory=dict)  # those that it hit, as they were then
    nodes: set[str] = field(default_factory=set)  # all that it has concerned

    @property
    def severity(self) -> Severity:
        return self.worst.severity

    @property
    def ending(self) -> str:
        """How it ended, in words that follow its rule's ID."""
        if not self.successor:
            return "cleared"
        return "ceased to be a warning" if self.successor == self.finding.rule else f"gave way to {self.successor}"

    @property
    def start(self) -> float | None:
        return min(filter(None, (self.began, self.raised)), default=None)


class Episodes:
    """Follows an auditor's findings, and writes into the timeline when one is raised or ends.

    A finding that vanishes while its rule's data is stale or withheld has not ended: it stays open until that is known.
    """

    def __init__(self, store: Store, auditor: Auditor, timeline: Timeline) -> None:
        self._store, self._auditor, self._timeline = store, auditor, timeline
        self._undecided: set[str]  # nodes with a finding that vanished while its rule was blind
        self._dirty: Dirty | None  # None until the first audit
        self._forget()
        store.listen([], lambda _: None, on_reset=self._forget)

    def all(self) -> list[Episode]:
        return [*self._ended, *(each for of_node in self._open.values() for each in of_node.values())]

    def update(self, now: float) -> None:
        """Take in what the auditor has found. Nothing counts until it has been round once with all its kinds."""
        store, first = self._store, self._dirty is None
        if not self._auditor.settled:
            return
        if self._dirty is None:
            if any(store.coverage(kind) == LOADING for kind in (*CORE_KINDS, *FINDING_KINDS)):
                return
            self._dirty = store.subscribe([Output.FINDINGS])
            self._dirty.nodes.update(each.node for each in self._auditor.findings())
            self._dirty.everything = False
        nodes, self._undecided = store.take(self._dirty) | self._undecided, set()
        for node in sorted(nodes):
            self._compare(node, now, first=first)
        if first:
            self._restore()

    def _forget(self) -> None:
        self._open: dict[str, dict[object, Episode]] = {}
        self._ended: deque[Episode] = deque(maxlen=MOST_ENDED)
        self._undecided, self._dirty = set(), None
        self.dropped = 0  # ended ones, beyond the limit

    def _compare(self, node: str, now: float, *, first: bool) -> None:
        current = _by_identity(self._auditor.on_node(node))
        ignored = _by_identity(self._auditor.ignored.get(node, ()))
        known = self._open.pop(node, {})
        arrived = [finding for identity, finding in current.items() if identity not in known]
        for identity in [each for each in known if each not in current]:
            if identity in ignored:
                del known[identity]
            elif self._was_checked(known[identity].finding.rule):
                self._end(known.pop(identity), arrived, now)
            else:
                self._undecided.add(node)
        for identity, finding in current.items():
            if identity not in known:
                known[identity] = Episode(finding, finding, None if first else now, finding.since)
                known[identity].is_outage = finding.symptom == DOWN or self._is_down(finding, now)
                if not first:
                    self._timeline.note(raised(finding, now), now)
            episode = known[identity]
            episode.finding = finding
            if _is_worse(finding, episode.worst):
                episode.worst = finding
            episode.nodes.update(filter(None, (finding.node, *finding.other_nodes)))
            episode.pods.update((pod.key, pod) for pod in self._pods_hit(finding, now))
        if known:
            self._open[node] = known

    def _was_checked(self, rule: str) -> bool:
        states = (self._store.coverage(kind).state for kind in all_rules()[rule].needs)
        return all(state in (State.COMPLETE, State.PARTIAL, State.NOT_SERVED) for state in states)

    def _end(self, episode: Episode, arrived: list[Finding], now: float) -> None:
        episode.ended, episode.successor = now, self._successor(episode, arrived, now)
        if len(self._ended) == MOST_ENDED:
            self.dropped += 1
        self._ended.append(episode)
        self._timeline.note(_ended(episode, now), now)

    def _successor(self, episode: Episode, arrived: list[Finding], now: float) -> str:
        """The rule whose finding now stands for the same trouble, if there is one."""
        finding = episode.finding
        standing = self._auditor.concerning(finding.node)
        still_down = self._is_down(finding, now)
        if episode.is_outage and finding.node and not still_down:
            return ""
        for each in (*arrived, *standing):
            same_thing = each.object == finding.object or (each.whole_node and finding.whole_node)
            milder = each.severity is Severity.INFO and each.rule == finding.rule and each.object == finding.object
            deferred = each.rule in all_rules()[finding.rule].defers_to and each.explains(*finding.related)
            # Most rules fall silent on a node that goes down, as what is known of it is stale.
            overtaken = each in arrived and self._is_down(each, now)
            if milder or deferred or overtaken or (same_thing and (each in arrived or still_down)):
                return each.rule
        return ""

    def _is_down(self, finding: Finding, now: float) -> bool:
        """Whether it is the own trouble of a node that is down."""
        return finding.whole_node and bool(finding.node) and liveness(self._store, finding.node, now).down

    def _pods_hit(self, finding: Finding, now: float) -> Iterable[Pod]:
        store = self._store
        if self._is_down(finding, now):
            return (pod for pod in store.on_node(PODS, finding.node) if not pod.finished)
        named = (each.key for each in (finding.object, *finding.related) if each.kind == "pod")
        return filter(None, map(store.pods.get, named))

    def _restore(self) -> None:
        """A snapshot's timeline tells of findings that came and went before it was saved, though not their evidence."""
        pending: dict[tuple[str, str, object], Episode] = {}
        for entry in self._timeline.seen(Subject.FINDING):
            what = entry.what
            rule, _, severity_name = (what.after if what.event == "raised" else what.before).partition("=")
            identity, severity = (rule, what.node, what.object), _SEVERITIES.get(severity_name, Severity.WARNING)
            if what.event == "raised" and what.object:
                finding = Finding(rule, severity, what.node, what.object, what.message.removeprefix(f"{rule}: "), "")
                pending[identity] = Episode(finding, finding, entry.at, None)
            elif episode := pending.pop(identity, None):
                episode.ended, episode.successor = entry.at, what.after
                self._ended.append(episode)
        for episode in self.all():
            finding = episode.finding
            if episode.ended is None and (earlier := pending.get((finding.rule, finding.node, finding.object))):
                episode.raised = earlier.raised


def raised(finding: Finding, now: float) -> Difference:
    """A finding's first entry in the timeline."""
    message, state = f"{finding.rule}: {finding.text(now)}", f"{finding.rule}={finding.severity}"
    return Difference(Subject.FINDING, "raised", finding.object, finding.node, message, Effect.WORSE, after=state)


def _ended(episode: Episode, now: float) -> Difference:
    finding, successor = episode.finding, episode.successor
    lasted = "" if episode.start is None else f" after {duration(now - episode.start)}"
    event, effect = ("replaced", Effect.NEUTRAL) if successor else ("cleared", Effect.BETTER)
    message, state = f"{finding.rule} {episode.ending}{lasted}", f"{finding.rule}={episode.severity}"
    return Difference(Subject.FINDING, event, finding.object, finding.node, message, effect, state, successor)


def _is_worse(finding: Finding, before: Finding) -> bool:
    return (finding.severity, len(finding.other_nodes)) > (before.severity, len(before.other_nodes))


def _by_identity(findings: Iterable[Finding]) -> dict[object, Finding]:
    """The warnings and worse, each under what stays the same while its wording changes."""
    found: dict[object, Finding] = {}
    alike: Counter[object] = Counter()
    for each in findings:
        if each.severity > Severity.INFO:
            identity = (each.rule, each.object, each.symptom)
            alike[identity] += 1
            found[identity, alike[identity]] = each
    return found
