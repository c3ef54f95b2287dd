"""The filters that depend on pods on other nodes: topology spread, pod affinity and anti-affinity."""

from collections.abc import Sequence

from msgspec import json

from inspector.analysis.scheduling.domains import PodQuery, PodsByDomain, term_requirements
from inspector.analysis.scheduling.labels import meets_all, requirements_of, with_own_labels
from inspector.analysis.scheduling.node_affinity import may_run_on
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import (
    AvoidedBy,
    Avoids,
    Filter,
    NoCompanion,
    Plugin,
    Reason,
    Skewed,
    SpreadLabelMissing,
    Unknown,
    on_every_node,
)
from inspector.analysis.scheduling.taints import barring_taints
from inspector.model.kinds import NAMESPACES, NODES, PODS
from inspector.model.node import Node
from inspector.model.placement import PodAffinityTerm, SpreadConstraint
from inspector.model.pod import Pod
from inspector.store.store import Store

_NAME_LABEL = "kubernetes.io/metadata.name"
_FEW_DOMAINS = 8
_NO_PODS = PodQuery(frozenset(), ())
_NAMESPACES_UNKNOWN = Unknown(Plugin.POD_AFFINITY, NAMESPACES)


def hard_spreads(pod: Pod) -> list[SpreadConstraint]:
    """The pod's spread constraints that can rule a node out."""
    return [each for each in pod.spec.topology_spread_constraints if each.when_unsatisfiable != "ScheduleAnyway"]


def spread_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    constraints = hard_spreads(pod)
    if not constraints:
        return None
    keys = sorted({each.topology_key for each in constraints})
    counted = [(each, *_spread_count(overlay, pod, each, keys)) for each in constraints]
    unknown = _count_is_unknown(overlay.store, Plugin.SPREAD, {pod.metadata.namespace})

    answers: dict[tuple[int | str | None, ...], list[Reason | Unknown]] = {}

    def judge(constraint: SpreadConstraint, pods: PodsByDomain, itself: int, node: Node) -> Reason | Unknown | None:
        key, names = constraint.topology_key, pods.domains.sizes
        domain = node.metadata.labels.get(key)
        if domain is None:
            return SpreadLabelMissing(key)
        if unknown:
            return unknown
        lacking = max(0, constraint.min_domains - len(names))
        count, lowest = pods.count(domain), 0 if lacking else pods.lowest()
        if count + itself - lowest <= constraint.max_skew:
            return None
        counts = tuple((name, pods.count(name)) for name in sorted(names)) if len(names) <= _FEW_DOMAINS else ()
        return Skewed(key, domain, count, lowest, constraint.max_skew, counts, lacking)

    def check(node: Node) -> Sequence[Reason | Unknown]:
        place = (overlay.changes, *map(node.metadata.labels.get, keys))  # the nodes of one zone get one answer
        if place not in answers:
            answers[place] = [found for each in counted if (found := judge(*each, node))]
        return answers[place]

    return check


def _spread_count(
    overlay: Overlay, pod: Pod, constraint: SpreadConstraint, keys: list[str]
) -> tuple[PodsByDomain, int]:
    """The pods that a constraint counts, and 1 if the pod itself would be among them."""
    spec, meta = pod.spec, pod.metadata
    by_labels, by_taints = constraint.node_affinity_policy != "Ignore", constraint.node_taints_policy == "Honor"

    def forms_a_domain(node: Node) -> bool:
        if not all(key in node.metadata.labels for key in keys):
            return False
        if by_labels and not may_run_on(spec, node):
            return False
        return not (by_taints and any(barring_taints(spec.tolerations, node)))

    labels = (spec.node_selector, spec.affinity.node_affinity) if by_labels else None
    variant = json.encode((keys, labels, spec.tolerations if by_taints else None))
    domains = overlay.topology.domains(constraint.topology_key, variant, forms_a_domain)
    if constraint.label_selector is None:
        return overlay.topology.matching(_NO_PODS, domains), 0
    wanted = with_own_labels(requirements_of(constraint.label_selector), constraint.match_label_keys, "In", meta.labels)
    # An empty selector matches the pod itself, and yet the scheduler counts only nominated pods for it.
    query = PodQuery(frozenset({meta.namespace}), wanted, with_terminating=False, only_nominated=not wanted)
    return overlay.topology.matching(query, domains), int(meets_all(wanted, meta.labels))


def affinity_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    terms = pod.spec.affinity.pod_affinity.required
    if not terms:
        return None
    queries = [query for term in terms if (query := _query(overlay, pod, term))]
    if len(queries) < len(terms):
        return on_every_node(_NAMESPACES_UNKNOWN)
    # Only a pod that matches every term counts for any of them.
    wanted = tuple(dict.fromkeys(each for query in queries for each in query.requirements))
    query = PodQuery(frozenset.intersection(*(each.namespaces for each in queries)), wanted)
    topology = overlay.topology
    by_key = {term.topology_key: topology.matching(query, topology.domains(term.topology_key)) for term in terms}
    matches_itself = query.matches(pod)
    unknown = _count_is_unknown(overlay.store, Plugin.POD_AFFINITY, query.namespaces)

    def check(node: Node) -> Sequence[Reason | Unknown]:
        anywhere = any(each.pods for each in by_key.values())
        found: list[Reason | Unknown] = []
        for key, companions in by_key.items():
            domain = node.metadata.labels.get(key)
            if domain is None:
                found.append(NoCompanion(key, None, wanted, anywhere))
            elif domain in companions.pods:
                continue
            elif unknown:
                found.append(unknown)
            elif anywhere or not matches_itself:  # the first pod of a group may go anywhere
                found.append(NoCompanion(key, domain, wanted, anywhere))
        return found

    return check


def anti_affinity_filter(overlay: Overlay, pod: Pod) -> Filter | None:
    """The filter for anti-affinity in both directions: the pod's own terms, and those of the pods that are there."""
    topology = overlay.topology
    rivals: list[tuple[type[Avoids | AvoidedBy], str, PodsByDomain]] = []
    unknowns: list[Unknown] = []
    for term in pod.spec.affinity.pod_anti_affinity.required:
        if query := _query(overlay, pod, term):
            rivals.append((Avoids, term.topology_key, topology.matching(query, topology.domains(term.topology_key))))
        else:
            unknowns = [_NAMESPACES_UNKNOWN]
    doubtful = []
    for group in topology.avoiding(pod):
        covered = _covers(overlay.store, group.term, group.namespace, pod.metadata.namespace)
        if covered:
            rivals.append((AvoidedBy, group.term.topology_key, topology.members(group)))
        elif covered is None:
            doubtful.append((group.term.topology_key, topology.members(group)))
    # The scheduler skips the whole plugin here, and so also the anti-affinity of pods that are only nominated.
    has_terms = pod.spec.affinity.pod_affinity.required or pod.spec.affinity.pod_anti_affinity.required
    if not (has_terms or any(each[-1].pods for each in rivals) or any(pods.pods for _, pods in doubtful)):
        return None

    def check(node: Node) -> Sequence[Reason | Unknown]:
        labels = node.metadata.labels
        found: list[Reason | Unknown] = list(unknowns)
        for reason, key, pods in rivals:
            if key in labels and (there := pods.pods.get(labels[key])):
                found.append(reason(next(iter(there)), key, labels[key]))
        for key, pods in doubtful:
            if labels.get(key) in pods.pods:
                found.append(_NAMESPACES_UNKNOWN)
        return found

    return check


def _query(overlay: Overlay, pod: Pod, term: PodAffinityTerm) -> PodQuery | None:
    """The pods that one of the pod's terms is about. None if that depends on namespaces that are not known."""
    requirements, own = term_requirements(term, pod), pod.metadata.namespace
    if requirements is None:
        return _NO_PODS
    if term.namespace_selector is None:
        return PodQuery(frozenset(term.namespaces or (own,)), requirements)
    names = {own, *term.namespaces, *overlay.topology.namespaces()}
    covered = {name: _covers(overlay.store, term, own, name) for name in names}
    if None in covered.values():
        return None
    return PodQuery(frozenset(name for name in names if covered[name]), requirements)


def _covers(store: Store, term: PodAffinityTerm, owners: str, namespace: str) -> bool | None:
    """Whether a term of a pod in the namespace `owners` applies to pods in another. None is unknown."""
    if namespace in term.namespaces:
        return True
    if term.namespace_selector is None:
        return not term.namespaces and namespace == owners
    wanted = requirements_of(term.namespace_selector)
    found = store.all(NAMESPACES).get(namespace)
    if found is None and any(each.key != _NAME_LABEL for each in wanted):
        return None
    return meets_all(wanted, {**(found.metadata.labels if found else {}), _NAME_LABEL: namespace})


def _count_is_unknown(store: Store, plugin: Plugin, namespaces: set[str] | frozenset[str]) -> Unknown | None:
    if not store.coverage(NODES).whole:
        return Unknown(plugin, NODES)
    if not all(map(store.coverage(PODS).covers_namespace, namespaces)):
        return Unknown(plugin, PODS)
    return None
