"""Finding any node, pod, claim, volume handle or IP address, and the place that shows it."""

from collections.abc import Callable, Iterator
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
    """Exact matches first."""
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


def _nodes(store: Store, text: str) -> Iterator[Match]:
    for name in store.node_names():
        node = store.nodes.get(name)
        known_as = [*(each.address for each in node.status.addresses), node.spec.provider_id] if node else []
        if text in name:
            yield Match("node", name, "", Link(name))
        elif matched := next((each for each in known_as if text in each.lower()), None):
            yield Match("node", name, matched, Link(name))


def _pods(store: Store, text: str) -> Iterator[Match]:
    for key, pod in store.pods.items():
        if text in key or text in pod.status.pod_ip:
            yield Match("pod", key, "" if text in key else pod.status.pod_ip, Link(pod.spec.node_name, "pods", key))


def _volumes(store: Store, text: str) -> Iterator[Match]:
    links = store.links
    nodes: set[str] = set()
    for key in islice((key for key in store.claims if text in key), _EACH):
        nodes |= links.nodes_of_claim(key) | links.nodes_of_pv(store.claims[key].spec.volume_name)
    for pv in islice((pv for pv in links.attachments_by_pv if text in pv), _EACH):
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
                yield Match("volume", name, matched * (matched != name), Link(node, "volumes", facts.id))


def _unplaced_volumes(store: Store, text: str) -> Iterator[Match]:
    """Such as the claim of a pod that cannot be scheduled, or a disk that nothing uses."""
    links = store.links

    def placed(pv: str) -> bool:
        backing = links.backings.get(pv)
        return bool((links.nodes_of_pv(pv) | links.nodes_holding(backing.volume if backing else "")) - {NO_NODE})

    for key in islice((key for key in store.claims if text in key), _EACH):
        if not (links.nodes_of_claim(key) - {NO_NODE} or placed(store.claims[key].spec.volume_name)):
            yield Match("claim", key, "", None, (PVCS, key))
    named = (pv for pv, backing in links.backings.items() if text in pv or text in backing.handle.lower())
    for pv in islice(named, _EACH):
        if not placed(pv):
            yield Match("volume", pv, "" if text in pv else links.backings[pv].handle, None, (PVS, pv))
