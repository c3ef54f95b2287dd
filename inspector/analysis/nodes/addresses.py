"""Nodes that claim the same address, or the same addresses for their pods."""

import socket
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from inspector.model.node import Node


class _Span(NamedTuple):
    """A range of addresses. Sorted, a range comes before those that it holds."""

    bits: int  # 32 or 128
    start: int
    prefix: int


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
    # Nodes report a loopback address where several kubelets share one machine on purpose, as in a test cluster.
    internal = [address for address in internal if not address.startswith("127.") and address != "::1"]
    first_of_family = {":" in address: address for address in reversed(internal)}
    yield from (Claim(node.name, address, for_pods=False) for address in sorted(first_of_family.values()))
    yield from (Claim(node.name, cidr, for_pods=True) for cidr in node.spec.pod_ranges)


def conflicts(claims: Iterable[Claim]) -> list[Conflict]:
    """All overlaps. What is no address, as in a dump that hides them, overlaps nothing."""
    by_span: dict[_Span, list[Claim]] = {}
    for claim in claims:
        if span := _span(claim.text):
            by_span.setdefault(span, []).append(claim)
    found = []
    for group in _nested(by_span):
        ranges = tuple(claim for claim in group if claim.for_pods)
        addresses = [claim for claim in group if not claim.for_pods]
        if len({claim.node for claim in ranges}) > 1:
            found.append(Conflict(Clash.POD_RANGES, ranges))
        # Some platforms give a node the first address of its own range.
        if ranges and (inside := [claim for claim in addresses if claim.node != ranges[0].node]):
            found.append(Conflict(Clash.ADDRESS_IN_POD_RANGE, (ranges[0], *inside)))
    for alike in by_span.values():
        if len(alike) > 1 and len(same := sorted(claim for claim in alike if not claim.for_pods)) > 1:
            found.append(Conflict(Clash.ADDRESSES, tuple(same)))
    return sorted(found, key=lambda each: (each.clash.value, each.claims))


@lru_cache(maxsize=32768)
def _span(text: str) -> _Span | None:
    """`ipaddress` would hold the app up: the claims of all nodes are compared whenever one joins."""
    address, _, length = text.partition("/")
    try:
        packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
        bits = len(packed) * 8
        prefix = int(length or bits)
    except (OSError, ValueError):
        return None
    if not 0 <= prefix <= bits:
        return None
    return _Span(bits, int.from_bytes(packed) >> (bits - prefix) << (bits - prefix), prefix)


def _nested(by_span: dict[_Span, list[Claim]]) -> Iterator[list[Claim]]:
    """The claims within each outermost range. Two CIDRs overlap only if one holds the other."""
    group: list[Claim] = []
    end = (0, 0)
    for span in sorted(by_span):
        if (span.bits, span.start) >= end:
            if len(group) > 1:
                yield group
            group, end = [], (span.bits, span.start + 2 ** (span.bits - span.prefix))
        group += sorted(by_span[span])
    if len(group) > 1:
        yield group
