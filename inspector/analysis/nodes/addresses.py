"""Nodes that claim the same address, or the same addresses for their pods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import NamedTuple

from inspector.model.node import Node

Network = IPv4Network | IPv6Network


class Claim(NamedTuple):
    """An address of a node, or a range for its pods."""

    node: str
    text: str
    for_pods: bool


class Clash(Enum):
    """What overlaps."""

    ADDRESSES = auto()
    POD_RANGES = auto()
    ADDRESS_IN_POD_RANGE = auto()


@dataclass(frozen=True, slots=True)
class Conflict:
    """Claims that overlap. The first is the widest."""

    clash: Clash
    claims: tuple[Claim, ...]

    @property
    def nodes(self) -> list[str]:
        return sorted({each.node for each in self.claims})


def claims_of(node: Node) -> Iterator[Claim]:
    """Its pod ranges, and its first InternalIP of each family. Later ones are often a bridge's, and alike on all."""
    internal = [each.address for each in node.status.addresses if each.type == "InternalIP"]
    first_of_family = {":" in address: address for address in reversed(internal)}
    yield from (Claim(node.name, address, for_pods=False) for address in sorted(first_of_family.values()))
    yield from (Claim(node.name, cidr, for_pods=True) for cidr in node.spec.pod_ranges)


def conflicts(claims: Iterable[Claim]) -> list[Conflict]:
    """All overlaps. What is no address, as in a dump that hides them, overlaps nothing."""
    by_network: dict[Network, list[Claim]] = {}
    for claim in claims:
        try:
            by_network.setdefault(ip_network(claim.text, strict=False), []).append(claim)
        except ValueError:
            continue
    found = []
    for group in _nested(by_network):
        ranges = tuple(claim for claim in group if claim.for_pods)
        addresses = [claim for claim in group if not claim.for_pods]
        if len({claim.node for claim in ranges}) > 1:
            found.append(Conflict(Clash.POD_RANGES, ranges))
        # Some platforms give a node the first address of its own range.
        if ranges and (inside := [claim for claim in addresses if claim.node != ranges[0].node]):
            found.append(Conflict(Clash.ADDRESS_IN_POD_RANGE, (ranges[0], *inside)))
    for alike in by_network.values():
        if len(alike) > 1 and len(same := sorted(claim for claim in alike if not claim.for_pods)) > 1:
            found.append(Conflict(Clash.ADDRESSES, tuple(same)))
    return sorted(found, key=lambda each: (each.clash.value, each.claims))


def _nested(by_network: dict[Network, list[Claim]]) -> Iterator[list[Claim]]:
    """The claims within each outermost range. Two CIDRs overlap only if one holds the other."""
    group: list[Claim] = []
    end = (0, 0)
    for version, start, length, network in sorted(
        (each.version, int(each.network_address), each.prefixlen, each) for each in by_network
    ):
        if (version, start) >= end:
            if len(group) > 1:
                yield group
            group, end = [], (version, start + 2 ** (network.max_prefixlen - length))
        group += sorted(by_network[network])
    if len(group) > 1:
        yield group
