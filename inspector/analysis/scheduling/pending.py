"""The pods that have no node, grouped by owner and cause. Pods that are alike to the scheduler share one verdict."""

import math
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from msgspec import json

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.scheduling.binding import is_bound
from inspector.analysis.scheduling.candidates import Candidates
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS
from inspector.analysis.scheduling.node_filters import host_ports
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.verdict import (
    PendingCause,
    SchedulingVerdict,
    sampled_verdict,
    scheduling_verdict,
    with_advice,
)
from inspector.analysis.scheduling.volume_filters import VOLUME_ZONE_LABELS, device_needs
from inspector.analysis.volumes.claims import pvs_naming
from inspector.background.time_share import TimeShare
from inspector.model.backing import is_inline
from inspector.model.coverage import State
from inspector.model.kinds import NODES, PODS
from inspector.model.meta import NO_NODE, find_condition
from inspector.model.placement import PodAffinityTerm, SpreadConstraint
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

# In a live session, work on pending pods is followed by a rest this many times as long.
_REST = 8
# Trying every shape of pod on every node grows with the square of the cluster, as when a zone is lost. So only this
# many shapes are, or more while the pairs of shape and node stay this few. The others are tried on a sample of nodes.
_SHAPES_IN_FULL, _PAIRS_IN_FULL = 20, 100_000


@dataclass(frozen=True, slots=True)
class PendingGroup:
    """The pods of one owner that wait for the same cause."""

    owner: ObjectRef
    cause: PendingCause
    parts: list[tuple[SchedulingVerdict, list[Pod]]]  # each verdict with its pods; all but the first may lack advice
    count: int
    since: float | None  # when the first of them began to wait

    @classmethod
    def of(
        cls, store: Store, owner: ObjectRef, cause: PendingCause, parts: list[tuple[SchedulingVerdict, list[Pod]]]
    ) -> "PendingGroup":
        (verdict, first_pods), *others = parts
        parts = [(with_advice(store, verdict), first_pods), *others]
        times = [pending_since(pod) for _, pods in parts for pod in pods]
        return cls(owner, cause, parts, len(times), min(filter(None, times), default=None))

    @property
    def verdict(self) -> SchedulingVerdict:
        return self.parts[0][0]

    @property
    def first(self) -> Pod:
        return self.parts[0][1][0]

    @property
    def pods(self) -> list[Pod]:
        return [pod for _, pods in self.parts for pod in pods]


def is_pending(pod: Pod) -> bool:
    """Whether the pod waits for a node."""
    return not (pod.spec.node_name or pod.finished or pod.deleting)


def pending_since(pod: Pod) -> float | None:
    """When the scheduler first found no node for the pod, or else when the pod was created."""
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    return epoch((scheduled and scheduled.last_transition_time) or pod.metadata.creation_timestamp)


@dataclass(frozen=True, slots=True)
class _Member:
    """What is kept of a pending pod from one grouping to the next."""

    pod: Pod
    owner: ObjectRef
    since: float | None
    shape: bytes  # all that the filters read of the pod itself
    claims: list[str]


class PendingPods:
    """Keeps the groups current. With a deadline, `step` spreads the work and rests in between."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changes = store.subscribe(SCHEDULING_KINDS)
        self._paced = False
        self.known_groups: list[PendingGroup] = []  # as of the last step
        self._members: dict[str, _Member] = {}
        self._labels: set[str] = set()  # those that the members' shapes hold
        self._by_shape: dict[Hashable, dict[ObjectRef, list[_Member]]] = {}
        self._verdicts: dict[Hashable, SchedulingVerdict] = {}
        self._outdated: dict[Hashable, None] = {}  # the shapes to judge, the next one first
        self._sampled: set[Hashable] = set()  # the shapes that are not tried on every node
        self._overlay: Overlay | None = None
        self._must_sort = self._must_judge_all = self._must_publish = False
        self._sorting, self._judging, self._publishing = TimeShare(_REST), TimeShare(_REST), TimeShare(_REST)

    @property
    def is_catching_up(self) -> bool:
        """Whether some pending pods have yet to get their first verdict. Those are judged before all others."""
        return bool(self._outdated) and next(iter(self._outdated)) not in self._verdicts

    @property
    def count(self) -> int:
        """How many pods have no node, as of the last step. Those that have no verdict yet count too."""
        return len(self._members)

    def step(self, deadline: float) -> bool:
        """Work until `time.monotonic()` passes the deadline. True if some pods have yet to get their first verdict."""
        store = self._store
        self._paced = deadline != math.inf
        if self._changes:
            self._forget_changes()
            self._overlay, self._must_sort, self._must_judge_all = None, True, True
        if self._paced and State.LOADING in (store.coverage(PODS).state, store.coverage(NODES).state):
            return False
        if self._must_sort and self._is_due(self._sorting):
            with self._sorting.running():
                self._sort_by_shape()
            self._must_publish = True
        if self._must_judge_all and not (self._paced and self._outdated):
            self._outdated, self._must_judge_all = self._outdated | dict.fromkeys(self._by_shape), False
        if self._outdated and (self.is_catching_up or self._is_due(self._judging)):
            with self._judging.running():
                self._judge(deadline)
            self._must_publish = True
        # Publishing goes over all groups, so it does not follow each slice of a long first round.
        if self._must_publish and (not self.is_catching_up or self._is_due(self._publishing)):
            with self._publishing.running():
                self._publish()
            self._must_publish = False
        return self.is_catching_up

    def _is_due(self, work: TimeShare) -> bool:
        return not self._paced or work.is_due

    def _forget_changes(self) -> None:
        self._changes.everything = False
        self._store.take(self._changes)

    def _current_overlay(self) -> Overlay:
        self._overlay = self._overlay or Overlay(self._store)
        return self._overlay

    def _sort_by_shape(self) -> None:
        self._must_sort, self._by_shape = False, {}
        pods = sorted((pod.key, pod) for pod in self._store.on_node(PODS, NO_NODE) if is_pending(pod))
        labels = self._current_overlay().topology.avoided_labels() if pods else set()
        earlier = self._members if labels == self._labels else {}
        self._members, self._labels = {}, labels
        for key, pod in pods:
            member = earlier.get(key)
            if member is None or member.pod is not pod:
                member = _Member(pod, workload_of(pod), pending_since(pod), _shape(pod, labels), pod.claim_keys())
            self._members[key] = member
            shape: Hashable = member.shape
            if member.claims:  # a verdict names the claims, so owners do not share it
                shape = (shape, member.owner, *(_claim_shape(self._store, each) for each in member.claims))
            if pod.spec.resource_claims:
                problems, ties = device_needs(self._store, pod)
                shape = (shape, *problems, *ties)
            self._by_shape.setdefault(shape, {}).setdefault(member.owner, []).append(member)
        self._verdicts = {shape: each for shape, each in self._verdicts.items() if shape in self._by_shape}
        self._sampled = self._beyond_the_limit()
        new = [shape for shape in self._by_shape if shape not in self._verdicts]
        self._outdated = dict.fromkeys([*new, *(shape for shape in self._outdated if shape in self._by_shape)])

    def _beyond_the_limit(self) -> set[Hashable]:
        """The shapes with the fewest pods. A DaemonSet's pod is for one node, so it does not count."""
        sizes = {
            shape: sum(map(len, by_owner.values()))
            for shape, by_owner in self._by_shape.items()
            if not belongs_to_node(self._first_pod(shape))
        }
        limit = max(_SHAPES_IN_FULL, _PAIRS_IN_FULL // max(1, len(self._store.nodes)))
        return set(sorted(sizes, key=lambda shape: -sizes[shape])[limit:])

    def _first_pod(self, shape: Hashable) -> Pod:
        return next(iter(self._by_shape[shape].values()))[0].pod

    def _judge(self, deadline: float) -> None:
        for shape in list(self._outdated):
            del self._outdated[shape]
            pod = self._first_pod(shape)
            # One that has been bound since the last sorting would be in its own way. The next sorting drops it.
            present = self._store.pods.get(pod.key)
            if (present is not None and is_pending(present)) or shape not in self._verdicts:
                self._verdicts[shape] = self._verdict_on(pod, sampled=shape in self._sampled)
            if time.monotonic() > deadline:
                return

    def _verdict_on(self, pod: Pod, *, sampled: bool) -> SchedulingVerdict:
        overlay = self._current_overlay()
        if sampled:
            candidates = overlay.once(Candidates, lambda: Candidates(overlay, overlay.nodes))
            return sampled_verdict(overlay, pod, candidates.sample(pod))
        # Each of a DaemonSet's pods has a verdict of its own, and advice is nearly all of the cost.
        return scheduling_verdict(overlay, pod, advise=not belongs_to_node(pod))

    def _publish(self) -> None:
        groups = list(self._grouped())
        if groups or self.known_groups:
            self.known_groups = groups
            self._store.touch(PODS, {NO_NODE})
            self._forget_changes()

    def _grouped(self) -> Iterator[PendingGroup]:
        found: dict[tuple[ObjectRef, PendingCause], list[tuple[SchedulingVerdict, list[_Member]]]] = {}
        for shape, by_owner in self._by_shape.items():
            if verdict := self._verdicts.get(shape):
                for owner, members in by_owner.items():
                    if (owner, verdict.cause) not in found:
                        verdict = self._verdicts[shape] = with_advice(self._store, verdict)
                    found.setdefault((owner, verdict.cause), []).append((verdict, members))
        for (owner, cause), parts in found.items():
            times = [each.since for _, members in parts for each in members]
            pods = [(verdict, [each.pod for each in members]) for verdict, members in parts]
            yield PendingGroup(owner, cause, pods, len(times), min(filter(None, times), default=None))


def _shape(pod: Pod, avoided_labels: set[str]) -> bytes:
    spec, meta = pod.spec, pod.metadata
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    read = avoided_labels
    selecting: list[PodAffinityTerm | SpreadConstraint] = [*terms, *spec.topology_spread_constraints]
    for term in selecting:
        if selector := term.label_selector:
            read = read.union(selector.match_labels, (each.key for each in selector.match_expressions))
        read = read.union(term.match_label_keys)
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    ports = list(host_ports(pod))
    parts = (
        (meta.namespace, [(key, value) for key, value in meta.labels.items() if key in read]),
        ([each.resources.requests for each in spec.containers], ports),
        [(each.resources.requests, each.restart_policy) for each in spec.init_containers],
        (spec.resources, spec.overhead, [each for each in spec.volumes if is_inline(each)]),
        (spec.tolerations, spec.node_selector, spec.affinity, spec.topology_spread_constraints),
        (spec.priority, spec.preemption_policy, spec.scheduling_gates, spec.scheduler_name),
        (scheduled and scheduled.reason),
        # A verdict may name the owner's rollout, and a nominated pod does not count itself.
        (meta.controller if belongs_to_node(pod) or terms or ports else None),
        (pod.key if pod.status.nominated_node_name else ""),
    )
    return json.encode(parts)


def _claim_shape(store: Store, key: str) -> Hashable:
    """All that the filters read of a claim. Replicas' own claims are mostly alike in that."""
    claim = store.claims.get(key)
    if claim is None:
        return None
    spec, meta = claim.spec, claim.metadata
    pv = store.pvs.get(spec.volume_name)
    if len(store.links.pods_by_claim[key]) > 1 or (not is_bound(claim) and pvs_naming(store, key)):
        return key
    state = (claim.status.phase, meta.deletion_timestamp is None, meta.annotations, meta.controller is None)
    if pv is None:
        return json.encode((state, spec))
    driver = store.links.backings[pv.name].driver
    zones = [pv.metadata.labels.get(label) for label in VOLUME_ZONE_LABELS]
    return json.encode((state, spec.access_modes, pv.spec.node_affinity, zones, driver))
