"""Whether nodes with the same symptom form one incident, and what separates them from the healthy."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from inspector.analysis.nodes.traits import Attribute, Trait
from inspector.model.units import rfc3339

FEWEST_NODES = 3
# So many nodes at once, or half of the cluster, are an incident even if nothing separates them from the rest.
_MASS_NODES = 10
# How likely chance may be to give so clear a separation, given how many attributes were tried.
_CHANCE = 0.05
# A separating trait is on this share of the sick, and on a share of the healthy that is lower by `_CONTRAST`.
_SICK_SHARE, _CONTRAST = 0.8, 0.5
# Failures further apart than this are different waves.
_WAVE_SECONDS = 600
_WAVES_TRIED, _SEPARATORS_KEPT = 5, 3


@dataclass(frozen=True, slots=True)
class SickNode:
    """A node that has the symptom."""

    name: str
    since: float | None
    created: float | None
    traits: tuple[Trait, ...]


@dataclass(frozen=True)
class HealthyNodes:
    """The nodes that the sick are compared with."""

    count: int
    traits: Mapping[Trait, int]
    created: Sequence[float]  # in order


@dataclass(frozen=True, slots=True)
class Separator:
    """A trait that the sick have and the healthy mostly lack, or with `lacking` the other way round."""

    trait: Trait
    sick: int  # how many of the sick it is true of
    healthy: int
    lacking: bool
    members: frozenset[str]


@dataclass(frozen=True)
class Incident:
    """Nodes that are sick for what is probably one reason."""

    members: list[SickNode]
    compared: int  # how many sick nodes the separators' counts refer to
    healthy: int
    separators: list[Separator]  # the clearest first; none if chance would explain them all


def find_incidents(sick: Sequence[SickNode], healthy: HealthyNodes) -> list[Incident]:
    """The incidents among sick nodes. All are tried together, and failing that each wave of failures by itself."""
    if whole := _separated(sick, healthy):
        return [whole]
    found = []
    for wave in _waves(sick):
        if incident := _separated(wave, healthy):
            found.append(incident)
        elif len(wave) >= min(_MASS_NODES, healthy.count):
            found.append(Incident(wave, len(wave), healthy.count, []))
    if not found and len(sick) >= max(FEWEST_NODES, healthy.count):
        return [Incident(list(sick), len(sick), healthy.count, [])]
    return found


def _waves(sick: Sequence[SickNode]) -> list[list[SickNode]]:
    waves: list[list[SickNode]] = []
    for node in sorted(sick, key=lambda each: (each.since or 0.0, each.name)):
        if not waves or (node.since or 0.0) - (waves[-1][-1].since or 0.0) > _WAVE_SECONDS:
            waves.append([])
        waves[-1].append(node)
    return sorted((each for each in waves if len(each) >= FEWEST_NODES), key=len, reverse=True)[:_WAVES_TRIED]


def _separated(sick: Sequence[SickNode], healthy: HealthyNodes) -> Incident | None:
    if len(sick) < FEWEST_NODES or not healthy.count:
        return None
    counts = Counter(trait for node in sick for trait in node.traits)
    tries = _count_tries(counts, len(sick), healthy)

    def is_clear(separator: Separator, tried: int) -> bool:
        share = separator.sick / len(sick)
        if share < _SICK_SHARE or share - separator.healthy / healthy.count < _CONTRAST:
            return False
        return tried * _chance(separator.sick, len(sick), separator.healthy, healthy.count) <= _CHANCE

    clear = [each for each in _shared_traits(sick, counts, healthy) if is_clear(each, tries)]
    clear += [each for each in _ages(sick, healthy) if is_clear(each, tries + 2)]
    clear = clear or [each for each in _lacking_labels(sick, counts, healthy) if is_clear(each, 2 * tries)]
    if not clear:
        return None
    best = _clearest(clear, len(sick), healthy.count)
    return Incident([node for node in sick if node.name in best[0].members], len(sick), healthy.count, best)


def _shared_traits(sick: Sequence[SickNode], counts: Counter[Trait], healthy: HealthyNodes) -> Iterator[Separator]:
    for trait, count in counts.items():
        others = healthy.traits.get(trait, 0)
        if count >= _SICK_SHARE * len(sick) and others <= (1 - _CONTRAST) * healthy.count:
            yield Separator(trait, count, others, False, frozenset(each.name for each in sick if trait in each.traits))


def _lacking_labels(sick: Sequence[SickNode], counts: Counter[Trait], healthy: HealthyNodes) -> Iterator[Separator]:
    for trait, others in healthy.traits.items():
        without = len(sick) - counts[trait]
        common = others >= _CONTRAST * healthy.count
        if common and without >= _SICK_SHARE * len(sick) and trait.attribute is not Attribute.DAEMON_SET:
            members = frozenset(each.name for each in sick if trait not in each.traits)
            yield Separator(trait, without, healthy.count - others, True, members)


def _ages(sick: Sequence[SickNode], healthy: HealthyNodes) -> Iterator[Separator]:
    """That the sick are the newest nodes, or the oldest."""
    created = [node.created for node in sick if node.created is not None]
    if len(created) < len(sick) or len(healthy.created) < healthy.count:
        return
    members, first, last = frozenset(node.name for node in sick), min(created), max(created)
    newer, older = healthy.count - bisect_left(healthy.created, first), bisect_right(healthy.created, last)
    yield Separator(Trait(Attribute.CREATED_SINCE, "", rfc3339(first) or ""), len(sick), newer, False, members)
    yield Separator(Trait(Attribute.CREATED_BY, "", rfc3339(last) or ""), len(sick), older, False, members)


def _count_tries(counts: Counter[Trait], sick: int, healthy: HealthyNodes) -> int:
    """How many traits are common enough to have covered the sick by luck.

    Attributes that split the nodes alike, as zone and subnet often do, count once.
    """
    splits: dict[tuple[Attribute, str], list[tuple[int, int]]] = {}
    for trait in counts.keys() | healthy.traits.keys():
        own, others = counts[trait], healthy.traits.get(trait, 0)
        if _SICK_SHARE * sick <= own + others <= sick + (1 - _CONTRAST) * healthy.count:
            splits.setdefault((trait.attribute, trait.name), []).append((own, others))
    return max(1, sum(map(len, {tuple(sorted(split)) for split in splits.values()})))


def _chance(sick_with: int, sick: int, healthy_with: int, healthy: int) -> float:
    """Fisher's exact test: how likely at least so many of the sick would have the trait, had they been drawn by lot."""
    total, having = sick + healthy, sick_with + healthy_with
    return sum(
        math.exp(_log_choose(having, hits) + _log_choose(total - having, sick - hits) - _log_choose(total, sick))
        for hits in range(sick_with, min(sick, having) + 1)
    )


def _log_choose(of: int, take: int) -> float:
    return math.lgamma(of + 1) - math.lgamma(take + 1) - math.lgamma(of - take + 1)


def _clearest(separators: list[Separator], sick: int, healthy: int) -> list[Separator]:
    """The best few. One that is much weaker than the first only follows from it."""

    def contrast(separator: Separator) -> float:
        return separator.sick / sick - separator.healthy / healthy

    ordered = sorted(separators, key=lambda each: (-contrast(each), each.trait.attribute, each.trait))
    distinct: dict[object, Separator] = {}
    for each in ordered:
        if contrast(each) >= contrast(ordered[0]) - 0.1:
            # One subnet is enough, and so is one of the labels that repeat a value.
            subnet = each.trait.attribute is Attribute.SUBNET
            distinct.setdefault(Attribute.SUBNET if subnet else each.trait.value or each.trait, each)
    return list(distinct.values())[:_SEPARATORS_KEPT]
