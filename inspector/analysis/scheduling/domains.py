"""Which pods are in which zone or other domain. Each count is made when first asked for, and then kept current."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec import json

from inspector.analysis.scheduling.labels import (
    Requirements,
    SelectorIndex,
    meets_all,
    requirements_of,
    with_own_labels,
)
from inspector.model.kinds import PODS
from inspector.model.meta import Requirement, is_true
from inspector.model.node import Node
from inspector.model.placement import PodAffinityTerm
from inspector.model.pod import Pod
from inspector.store.derived import Grouping
from inspector.store.store import Store

PodsByKey = dict[str, Pod]


@dataclass(frozen=True, slots=True)
class PodQuery:
    """The pods that a spread constraint or an affinity term is about."""

    namespaces: frozenset[str]
    requirements: Requirements
    with_terminating: bool = True
    only_nominated: bool = False  # only pods that are counted on their nominated node before they are bound

    def matches(self, pod: Pod) -> bool:
        meta = pod.metadata
        if meta.namespace not in self.namespaces or (pod.deleting and not self.with_terminating):
            return False
        if self.only_nominated and (
            not pod.status.nominated_node_name or is_true(pod.status.conditions, "PodScheduled")
        ):
            return False
        return meets_all(self.requirements, meta.labels)


class Domains:
    """The values that one label has on the nodes that count."""

    def __init__(self, key: str, counts: Callable[[Node], bool]) -> None:
        self._key, self._counts = key, counts
        self.of_node: dict[str, str] = {}
        self.sizes: Counter[str] = Counter()

    def add(self, node: Node) -> None:
        value = node.metadata.labels.get(self._key)
        if value is not None and self._counts(node):
            self.of_node[node.name] = value
            self.sizes[value] += 1

    def discard(self, node: Node) -> None:
        value = self.of_node.pop(node.name, None)
        if value is not None:
            self.sizes[value] -= 1
            if not self.sizes[value]:
                del self.sizes[value]


class PodsByDomain:
    """Some pods, by the domain of their node. A domain without any is left out."""

    def __init__(self, domains: Domains) -> None:
        self.domains = domains
        self.pods: dict[str, PodsByKey] = {}
        self._fewest: int | None = None

    def add(self, key: str, pod: Pod) -> None:
        domain = self.domains.of_node.get(pod.spec.node_name)
        if domain is not None:
            self.pods.setdefault(domain, {})[key] = pod
            self._fewest = None

    def discard(self, key: str, pod: Pod) -> None:
        domain = self.domains.of_node.get(pod.spec.node_name)
        if domain is not None and self.pods.get(domain, {}).pop(key, None) is not None:
            self._fewest = None
            if not self.pods[domain]:
                del self.pods[domain]

    def count(self, domain: str) -> int:
        return len(self.pods.get(domain, ()))

    def lowest(self) -> int:
        """The count of the emptiest domain."""
        if len(self.pods) < len(self.domains.sizes):
            return 0
        if self._fewest is None:
            self._fewest = min(map(len, self.pods.values()), default=0)
        return self._fewest


@dataclass(frozen=True, slots=True)
class AntiAffinityGroup:
    """The pods of one namespace that have the same anti-affinity term."""

    namespace: str
    term: PodAffinityTerm
    requirements: Requirements

    @property
    def id(self) -> str:
        return json.encode(self).decode()


def term_requirements(term: PodAffinityTerm, owner: Pod) -> Requirements | None:
    """What a term of this pod asks of other pods' labels. None if it has no selector, and so matches no pod."""
    if term.label_selector is None:
        return None
    labels = owner.metadata.labels
    found = with_own_labels(requirements_of(term.label_selector), term.match_label_keys, "In", labels)
    return with_own_labels(found, term.mismatch_label_keys, "NotIn", labels)


def _anti_affinity_groups(pod: Pod) -> list[AntiAffinityGroup]:
    terms = ((term, term_requirements(term, pod)) for term in pod.spec.affinity.pod_anti_affinity.required)
    return [AntiAffinityGroup(pod.metadata.namespace, term, wanted) for term, wanted in terms if wanted is not None]


def _anti_affinity_ids(pod: Pod) -> Iterable[str]:
    if not pod.spec.affinity.pod_anti_affinity.required or pod.finished:
        return ()
    return [each.id for each in _anti_affinity_groups(pod)]


# The store keeps these current, so that a new overlay needs no walk over all pods.
_BY_NAMESPACE = Grouping(PODS, lambda pod: (pod.metadata.namespace,))
_BY_ANTI_AFFINITY = Grouping(PODS, _anti_affinity_ids)


class _Listing:
    """One of the store's groupings of pods, with an overlay's changes on top."""

    def __init__(self, store: Store, grouping: Grouping[Pod]) -> None:
        self._store, self._grouping = store, grouping
        self._changes: dict[str, dict[str, Pod | None]] = {}

    def note(self, key: str, pod: Pod, *, present: bool) -> Iterable[str]:
        """Record that a pod has come or gone, and return its groups."""
        groups = self._grouping.groups(pod)
        for group in groups:
            self._changes.setdefault(group, {})[key] = pod if present else None
        return groups

    def groups(self) -> list[str]:
        return list(dict.fromkeys([*self._grouping.of(self._store), *self._changes]))

    def pods(self, group: str) -> Mapping[str, Pod]:
        stored = self._grouping.of(self._store)[group]
        if group not in self._changes:
            return stored
        return {key: pod for key, pod in {**stored, **self._changes[group]}.items() if pod is not None}


class Topology:
    """The counts for one overlay, which reports each change. A node is added before its pods, and removed after."""

    def __init__(self, store: Store, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._by_namespace, self._avoiders = _Listing(store, _BY_NAMESPACE), _Listing(store, _BY_ANTI_AFFINITY)
        self._domains: dict[Hashable, Domains] = {}
        self._counted: dict[tuple[PodQuery, Domains], PodsByDomain] = {}
        self._queries: SelectorIndex[tuple[PodQuery, PodsByDomain]] = SelectorIndex()
        self._by_label: dict[str, dict[str, dict[str | None, PodsByKey]]] = {}  # namespace, label, value
        self._avoiding: SelectorIndex[AntiAffinityGroup] | None = None
        self._groups: dict[str, AntiAffinityGroup] = {}  # those in `_avoiding`, by id
        self._members: dict[str, PodsByDomain] = {}  # of the groups that were asked about, by id

    def domains(self, key: str, variant: Hashable = None, counts: Callable[[Node], bool] = lambda _: True) -> Domains:
        """The domains of a label. `variant` must differ between callers whose `counts` admit different nodes."""
        if (key, variant) not in self._domains:
            made = self._domains[key, variant] = Domains(key, counts)
            for node in self._nodes.values():
                made.add(node)
        return self._domains[key, variant]

    def matching(self, query: PodQuery, domains: Domains) -> PodsByDomain:
        if (query, domains) not in self._counted:
            made = self._counted[query, domains] = PodsByDomain(domains)
            for namespace in query.namespaces:
                self._queries.add(query.requirements, (query, made), namespace)
                for key, pod in self._candidates(namespace, query.requirements):
                    if query.matches(pod) and not pod.finished:
                        made.add(key, pod)
        return self._counted[query, domains]

    def avoiding(self, pod: Pod) -> list[AntiAffinityGroup]:
        """The groups whose term matches the pod's labels. If a term names namespaces, the caller must check those."""
        meta = pod.metadata
        groups = self._anti_affinities().candidates(meta.labels, meta.namespace)
        return [each for each in groups if meets_all(each.requirements, meta.labels)]

    def members(self, group: AntiAffinityGroup) -> PodsByDomain:
        name = group.id
        if name not in self._members:
            made = self._members[name] = PodsByDomain(self.domains(group.term.topology_key))
            for key, pod in self._avoiders.pods(name).items():
                made.add(key, pod)
        return self._members[name]

    def avoided_labels(self) -> set[str]:
        """The label keys that any pod's anti-affinity looks at."""
        self._anti_affinities()
        return {each.key for group in self._groups.values() for each in group.requirements}

    def namespaces(self) -> Collection[str]:
        """Those that have pods."""
        return self._by_namespace.groups()

    def add_node(self, node: Node) -> None:
        for domains in self._domains.values():
            domains.add(node)

    def discard_node(self, node: Node) -> None:
        for domains in self._domains.values():
            domains.discard(node)

    def add_pod(self, key: str, pod: Pod) -> None:
        self._by_namespace.note(key, pod, present=True)
        groups = self._avoiders.note(key, pod, present=True)
        if self._avoiding is not None and any(name not in self._groups for name in groups):
            self._file_groups(self._avoiding, pod)
        for listing in self._listings_of(pod):
            listing[key] = pod
        for counted in self._counts_of(pod, groups):
            counted.add(key, pod)

    def discard_pod(self, key: str, pod: Pod) -> None:
        self._by_namespace.note(key, pod, present=False)
        groups = self._avoiders.note(key, pod, present=False)
        for listing in self._listings_of(pod):
            listing.pop(key, None)
        for counted in self._counts_of(pod, groups):
            counted.discard(key, pod)

    def _anti_affinities(self) -> SelectorIndex[AntiAffinityGroup]:
        if self._avoiding is None:
            self._avoiding = SelectorIndex()
            for name in self._avoiders.groups():
                if name not in self._groups and (pods := self._avoiders.pods(name)):
                    self._file_groups(self._avoiding, next(iter(pods.values())))
        return self._avoiding

    def _file_groups(self, index: SelectorIndex[AntiAffinityGroup], pod: Pod) -> None:
        for group in _anti_affinity_groups(pod):
            if self._groups.setdefault(group.id, group) is group:
                names_namespaces = group.term.namespaces or group.term.namespace_selector is not None
                index.add(group.requirements, group, None if names_namespaces else group.namespace)

    def _listings_of(self, pod: Pod) -> Iterator[PodsByKey]:
        meta = pod.metadata
        for label, by_value in self._by_label.get(meta.namespace, {}).items():
            yield by_value.setdefault(meta.labels.get(label), {})

    def _counts_of(self, pod: Pod, groups: Iterable[str]) -> Iterator[PodsByDomain]:
        queries = self._queries.candidates(pod.metadata.labels, pod.metadata.namespace)
        yield from (counted for query, counted in queries if query.matches(pod))
        yield from (self._members[name] for name in groups if name in self._members)

    def _candidates(self, namespace: str, requirements: Requirements) -> Iterable[tuple[str, Pod]]:
        """The namespace's pods that have the rarest of the required labels."""
        options = [self._with_label(namespace, each) for each in requirements if each.operator == "In"]
        if not options:
            return self._by_namespace.pods(namespace).items()
        rarest = min(options, key=lambda listings: sum(map(len, listings)))
        return [item for listing in rarest for item in listing.items()]

    def _with_label(self, namespace: str, required: Requirement) -> list[PodsByKey]:
        by_label = self._by_label.setdefault(namespace, {})
        if required.key not in by_label:
            by_value = by_label[required.key] = {}
            for key, pod in self._by_namespace.pods(namespace).items():
                by_value.setdefault(pod.metadata.labels.get(required.key), {})[key] = pod
        return [by_label[required.key].get(value, {}) for value in required.values]
