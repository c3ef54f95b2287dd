"""Takes the nodes out, and places the replacements of their pods one after another, each taking its room."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import json
from msgspec.structs import replace

from inspector.analysis.rehearsal.controllers import UNREACHABLE_TAINTS, new_fate
from inspector.analysis.rehearsal.fates import Fate, Hold, Mode, Scenario
from inspector.analysis.scheduling.candidates import Candidates
from inspector.analysis.scheduling.fit import Fit, PodFilters
from inspector.analysis.scheduling.labels import Requirements, SelectorIndex, meets_all, requirements_of
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import Placer, replacement
from inspector.analysis.scheduling.pod_filters import hard_spreads
from inspector.analysis.scheduling.preemption import Preemption, PreemptionOutcome, preemption
from inspector.analysis.scheduling.reasons import Plugin, Skewed, Unknown
from inspector.model.kinds import RESOURCE_CLAIMS
from inspector.model.meta import key_of
from inspector.model.node import HOSTNAME, Node
from inspector.model.pod import Pod, PodSpec, PodStatus, ResourceClaimName

# Preemption is tried on this many nodes for one pod.
_PREEMPTION_TRIES = 25
# Each takes milliseconds, and a full cluster can call for thousands.
_MOST_PREEMPTIONS = 100
_MAY_PREEMPT = Unknown(Plugin.RESOURCES, what="it fits only by preempting, and too many others do to follow them all")
_SOME_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(slots=True, eq=False)
class Replacement:
    """The pod that takes the place of a displaced one."""

    fate: Fate
    pod: Pod
    tried_at: int = 0  # the `_SpreadWatch` count when it last found no node
    _twins: Hashable = field(default=None, repr=False)

    @property
    def twins(self) -> Hashable:
        """The same for replacements that the scheduler cannot tell apart."""
        if self._twins is None:
            pod = self.pod
            scheduled = replace(pod.spec, volumes=tuple(each for each in pod.spec.volumes if pod.claim_key(each)))
            self._twins = self.fate.workload, json.encode((pod.metadata.labels, scheduled))
        return self._twins


class StayingNodes:
    """The nodes that may take replacements: not those that go, and not those that say they are not Ready."""

    def __init__(self, overlay: Overlay, leaving: Iterable[str]) -> None:
        not_ready = overlay.once(StayingNodes, lambda: _not_ready(overlay.store.nodes.values()))
        self._out = {*leaving, *(name for name in not_ready if name in overlay.nodes and not overlay.nodes[name].ready)}

    def __contains__(self, name: object) -> bool:
        return name not in self._out


class _SpreadWatch:
    """Counts the placed pods that each spread constraint selects, from when that constraint is first asked about."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, Requirements], int] = {}
        self._selectors: SelectorIndex[Requirements] = SelectorIndex()

    def count_for(self, pod: Pod) -> int:
        """A count that rises with each placement that bears on one of the pod's spreads."""
        namespace, total = pod.metadata.namespace, 0
        for wanted in spread_selectors(pod):
            if (namespace, wanted) not in self._counts:
                self._selectors.add(wanted, wanted, namespace)
            total += self._counts.setdefault((namespace, wanted), 0)
        return total

    def note_placed(self, pod: Pod) -> None:
        meta = pod.metadata
        for wanted in self._selectors.candidates(meta.labels, meta.namespace):
            if meets_all(wanted, meta.labels):
                self._counts[meta.namespace, wanted] += 1


class Placing:
    """One rehearsal's work on an overlay. The fates that it is given get their places, and victims are added."""

    def __init__(self, overlay: Overlay, scenario: Scenario, fates: list[Fate]) -> None:
        self.overlay, self.scenario, self.fates = overlay, scenario, fates
        self.candidates = Candidates(overlay, StayingNodes(overlay, scenario.nodes))
        self.placer = Placer(overlay, among=self.candidates.among)
        self.placed: list[Replacement] = []
        self.missed: list[Replacement] = []
        self.preempts = False  # whether preemption played a part, or may have
        self._by_key = {each.pod.key: each for each in fates}
        self._spreads = _SpreadWatch()
        self._preemptions = 0
        self._may_preempt: set[Hashable] = set()  # twins for which that was no longer worked out
        self._lowest: dict[str, int] = {}

    def run(self) -> None:
        """First what happens by itself, and then what happens once a person has lifted budgets or fenced the nodes."""
        overlay = self.overlay
        going = [each for each in self.fates if not each.goes_with_node]
        prompt = [each for each in going if each.hold is None]
        waiting = [each for each in going if each.hold is not None]
        replacements = self._replace(prompt)
        self._take_nodes_out()
        remains = self._leave_remains(prompt)
        missed = self._place_all(replacements)
        for pod in remains:
            overlay.remove_pod(pod)
        self.missed = self._place_all(self._replace(waiting))
        if remains or waiting:
            again = [each for each in missed if self._may_have_been_in_the_way(each)]
            self.missed += self._place_all(again)
            for each in again:
                if each.fate.to:
                    each.fate.hold = Hold.OLD_POD
            missed = _without(missed, again)
        self.missed += missed
        if self._may_preempt:
            undecided = [each for each in self.missed if each.twins in self._may_preempt]
            for each in undecided:
                each.fate.unknowns += (_MAY_PREEMPT,)
            self.missed = _without(self.missed, undecided)

    def _may_have_been_in_the_way(self, each: Replacement) -> bool:
        """Whether the pods that have just left their nodes can bear on its place."""
        pod = each.pod
        if pod.spec.affinity.pod_anti_affinity.required or self.overlay.topology.avoiding(pod):
            return True
        return bool(pod.claim_keys()) or self._may_be_helped(each)

    def _may_be_helped(self, each: Replacement) -> bool:
        """Whether a pod that was placed since its last try can have opened a node for it."""
        pod = each.pod
        if pod.spec.affinity.pod_affinity.required:
            return True
        return self._spreads.count_for(pod) > each.tried_at

    def _replace(self, fates: Sequence[Fate]) -> list[Replacement]:
        found = []
        for fate in fates:
            if fate.ending is None and not fate.to:
                found.append(Replacement(fate, _successor(self.overlay, fate.pod)))
            else:
                self.overlay.remove_pod(fate.pod)
        return found

    def _take_nodes_out(self) -> None:
        overlay = self.overlay
        for name in self.scenario.nodes:
            node = overlay.nodes[name]
            if self.scenario.mode is Mode.DRAIN:
                overlay.cordon(name)
            else:
                overlay.put_node(replace(node, spec=replace(node.spec, taints=node.spec.taints + UNREACHABLE_TAINTS)))

    def _leave_remains(self, fates: Sequence[Fate]) -> list[Pod]:
        """Puts back, as Terminating, the pods of dead nodes that can still bear on a placement elsewhere."""
        dead = [each.pod for each in fates if each.evicted_after is not None]
        in_the_way = [pod for pod in dead if _reaches_beyond_node(pod) or pod.claim_keys()]
        return [self.overlay.put_pod(_terminating(pod), pod.spec.node_name) for pod in in_the_way]

    def _place_all(self, replacements: list[Replacement]) -> list[Replacement]:
        """Returns those without a place. One that depends on other pods is tried again while others find places."""
        queue, missed = replacements, []
        while queue:
            placed_before, known = len(self.placed), len(self.fates)
            hopeless: set[Hashable] = set()
            for each in sorted(queue, key=self._hardest_first):
                if (hopeless and each.twins in hopeless) or not self._place(each):
                    hopeless.add(each.twins)
                    missed.append(each)
                    each.tried_at = self._spreads.count_for(each.pod)
            queue = self._replace(self.fates[known:])  # the victims of preemption
            if len(self.placed) > placed_before:
                again = [each for each in missed if self._may_be_helped(each)]
                queue, missed = queue + again, _without(missed, again)
        return missed

    def _hardest_first(self, each: Replacement) -> tuple[int | bool, ...]:
        spec, requests = each.pod.spec, self.overlay.requests(each.pod)
        return (
            -spec.priority,
            bool(spec.affinity.pod_affinity.required),  # after the pods that it may have to join
            requests.keys() <= {"cpu", "memory", "ephemeral-storage"},
            not (each.pod.claim_keys() or spec.node_selector or spec.affinity.node_affinity.required),
            not (spec.affinity.pod_anti_affinity.required or spec.topology_spread_constraints),
            # A node has about 4 GiB for each core.
            -max(requests.get("cpu", 0), requests.get("memory", 0) >> 22),
        )

    def _place(self, each: Replacement) -> bool:
        found = self.placer.place(each.pod)
        if found is None and (room := self._room_by_preemption(each.pod)):
            if self._preemptions == _MOST_PREEMPTIONS:
                self._may_preempt.add(each.twins)
                return False
            self._evict(room, each.pod)
            found = self.placer.place(each.pod, room.node)
        if found is None:
            return False
        each.fate.to = found.node
        each.fate.unknowns += found.unknowns
        self.placed.append(each)
        self._spreads.note_placed(each.pod)
        return True

    def outranks_others(self, pod: Pod) -> bool:
        """Whether there is any pod that it may preempt."""
        pods = self.overlay.store.pods
        lowest = self.overlay.once(Preemption, lambda: min(each.spec.priority for each in pods.values()))
        return pod.spec.preemption_policy != "Never" and pod.spec.priority > lowest

    def _room_by_preemption(self, pod: Pod) -> Preemption | None:
        overlay, priority = self.overlay, pod.spec.priority
        if not self.outranks_others(pod):
            return None
        names = [name for name in self.candidates.of(pod) if self._lowest_priority(name) < priority]
        names.sort(key=self._lowest_priority)
        filters = PodFilters(overlay, pod)
        answers = (filters.check(overlay.nodes[name]) for name in names if not self._is_hopeless(filters, pod, name))
        for tries, answer in enumerate(answers):
            if tries == _PREEMPTION_TRIES:
                self.preempts = True
                break
            found = preemption(overlay, Fit(pod, [answer], all_nodes_known=True))
            # A replacement that was placed earlier would in truth be scheduled after this pod, and not be its victim.
            if found.outcome is PreemptionOutcome.POSSIBLE and not any(e.key in self._by_key for e in found.victims):
                return found
            self.preempts = self.preempts or found.outcome in (PreemptionOutcome.POSSIBLE, PreemptionOutcome.UNKNOWN)
        return None

    def _is_hopeless(self, filters: PodFilters, pod: Pod, name: str) -> bool:
        """A quick look for a reason that preempting the node's less important pods would not take away."""
        reason, priority = filters.refusal(self.overlay.nodes[name]), pod.spec.priority
        if isinstance(reason, Skewed):
            return True  # pods that are spread together seldom differ in priority; no proof rests on this
        if reason is not None and reason.blamed is not None and (holder := self.overlay.pod(reason.blamed.key)):
            return holder.spec.priority >= priority
        return reason is not None and not reason.eased_by_leaving

    def _lowest_priority(self, node: str) -> int:
        if node not in self._lowest:
            self._lowest[node] = min((each.spec.priority for each in self.overlay.pods_on(node)), default=2**31)
        return self._lowest[node]

    def _evict(self, room: Preemption, preemptor: Pod) -> None:
        self.preempts, self._preemptions = True, self._preemptions + 1
        self._lowest.pop(room.node, None)
        for victim in room.victims:
            self.overlay.remove_pod(victim)
            fate = self._by_key[victim.key] = new_fate(victim)
            fate.preempted_by = preemptor.key
            self.fates.append(fate)


def spread_selectors(pod: Pod) -> list[Requirements]:
    """What each of the pod's hard spread constraints asks of the pods that it counts."""
    return [requirements_of(each.label_selector) for each in hard_spreads(pod) if each.label_selector is not None]


def _without(replacements: list[Replacement], others: list[Replacement]) -> list[Replacement]:
    left_out = set(others)
    return [each for each in replacements if each not in left_out]


def _successor(overlay: Overlay, pod: Pod) -> Pod:
    """It is as ready as the pod that it replaces, so that a later rehearsal on the same overlay counts it."""
    fresh = replacement(overlay, pod)
    spec = fresh.spec
    if spec.resource_claims:
        spec = replace(spec, resource_claims=tuple(_released(overlay, pod, each) for each in spec.resource_claims))
    return Pod(fresh.metadata, spec, PodStatus(phase=pod.status.phase, conditions=pod.status.conditions))


def _released(overlay: Overlay, pod: Pod, use: ResourceClaimName) -> ResourceClaimName:
    """A ResourceClaim gives up its devices with its last pod, and so does not tie the replacement to them."""
    claim = overlay.store.all(RESOURCE_CLAIMS).get(key_of(pod.metadata.namespace, use.resource_claim_name))
    if claim is None or claim.reserved_for_group:
        return use
    others = filter(None, map(overlay.pod, claim.pod_keys()))
    return use if any(each.spec.node_name != pod.spec.node_name for each in others) else ResourceClaimName(use.name)


def _reaches_beyond_node(pod: Pod) -> bool:
    return any(term.topology_key != HOSTNAME for term in pod.spec.affinity.pod_anti_affinity.required)


def _terminating(pod: Pod) -> Pod:
    """Under a name that no real pod can have, as its replacement has taken its own."""
    metadata = replace(pod.metadata, name=f"{pod.name} (old)", deletion_timestamp=_SOME_TIME)
    claims = tuple(each for each in pod.spec.volumes if each.persistent_volume_claim)
    return Pod(metadata, PodSpec(node_name=pod.spec.node_name, affinity=pod.spec.affinity, volumes=claims))


def _not_ready(nodes: Iterable[Node]) -> list[str]:
    return [node.name for node in nodes if not node.ready and node.condition("Ready") is not None]
