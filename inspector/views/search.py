"""Finding any node, pod, claim, volume handle or IP address, and the place that shows it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from inspector.analysis.volumes.facts import volume_facts
from inspector.model.kinds import PVCS, PVS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.store.store import Store
from inspector.views.base import Link

_EACH = 40


@dataclass(frozen=True, slots=True)
class Match:
    """One object that a search found."""

    what: str
    name: str
    matched: str  # the address or handle, where it was not the name that matched
    link: Link | None
    subject: tuple[AnyKind, str] | None = None  # what to explain, for a claim or PV that no node's row shows


def search(store: Store, text: str) -> list[Match]:
    """The objects whose name, address or handle holds the text. Exact matches come first."""
    text = text.strip().lower()
    if not text:
        return []
    found = [match for finder in (_nodes, _pods, _volumes, _unplaced_volumes) for match in _best(finder, store, text)]
    return sorted(found, key=lambda match: not _is_exact(match, text))


def _is_exact(match: Match, text: str) -> bool:
    return text in (match.name.lower(), match.name.rpartition("/")[2].lower(), match.matched.lower())


def _best(finder: Callable[[Store, str], Iterator[Match]], store: Store, text: str) -> list[Match]:
    # Looking a little further than is shown lets 10.0.0.1 come before 10.0.0.10 to 10.0.0.199.
    matches = list(islice(finder(store, text), 10 * _EACH))
    return sorted(matches, key=lambda match: (not _is_exact(match, text), len(match.name), match.name))[:_EACH]


def _names_with(text: str, names: Iterable[str]) -> Iterator[str]:
    """The names or keys that hold the text. The exact ones lead, as only the first few hundred are looked at."""
    found, in_a_namespace = [name for name in names if text in name], f"/{text}"
    exact = {name for name in found if name == text or name.endswith(in_a_namespace)}
    yield from sorted(exact)
    yield from (name for name in found if name not in exact)


def _nodes(store: Store, text: str) -> Iterator[Match]:
    for name in _names_with(text, store.node_names()):
        yield Match("node", name, "", Link(name))
    for name, node in store.nodes.items():
        known_as = [*(each.address for each in node.status.addresses), node.spec.provider_id]
        if text not in name and (matched := next((each for each in known_as if text in each.lower()), None)):
            yield Match("node", name, matched, Link(name))


def _pods(store: Store, text: str) -> Iterator[Match]:
    for key in _names_with(text, store.pods):
        yield Match("pod", key, "", Link(store.pods[key].spec.node_name, "pods", key))
    for key, pod in store.pods.items():
        if text in pod.status.pod_ip and text not in key:
            yield Match("pod", key, pod.status.pod_ip, Link(pod.spec.node_name, "pods", key))


def _volumes(store: Store, text: str) -> Iterator[Match]:
    links = store.links
    nodes: set[str] = set()
    for key in islice(_names_with(text, store.claims), _EACH):
        nodes |= links.nodes_of_claim(key) | links.nodes_of_pv(store.claims[key].spec.volume_name)
    for pv in islice(_names_with(text, links.attachments_by_pv), _EACH):
        nodes |= links.nodes_of_pv(pv)
    named = (backing.volume for pv, backing in links.backings.items() if text in pv or text in backing.handle.lower())
    for volume in islice(named, _EACH):
        nodes |= links.nodes_of_volume(volume)
    for volume in islice((name for name in links.named_volumes() if text in name.lower()), _EACH):
        nodes |= links.nodes_of_volume(volume)
    for node in sorted(nodes - {NO_NODE}):
        for facts in volume_facts(store, node).values():
            handle = facts.backing.handle if facts.backing else ""
            matched = next((each for each in (facts.claim, facts.pv, handle, facts.volume) if text in each.lower()), "")
            if matched:
                name = facts.claim or facts.pv or handle
                yield Match("volume", name, "" if matched == name else matched, Link(node, "volumes", facts.id))


def _unplaced_volumes(store: Store, text: str) -> Iterator[Match]:
    """Such as the claim of a pod that cannot be scheduled, or a disk that nothing uses."""
    links = store.links

    def placed(pv: str) -> bool:
        backing = links.backings.get(pv)
        return bool((links.nodes_of_pv(pv) | links.nodes_holding(backing.volume if backing else "")) - {NO_NODE})

    for key in islice(_names_with(text, store.claims), _EACH):
        if not (links.nodes_of_claim(key) - {NO_NODE} or placed(store.claims[key].spec.volume_name)):
            yield Match("claim", key, "", None, (PVCS, key))
    named = (pv for pv, backing in links.backings.items() if text in pv or text in backing.handle.lower())
    for pv in islice(named, _EACH):
        if not placed(pv):
            yield Match("volume", pv, "" if text in pv else links.backings[pv].handle, None, (PVS, pv))
