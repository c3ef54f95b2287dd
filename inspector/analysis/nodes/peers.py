"""What a node should have in common with its peers, and when it is the odd one out."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from inspector.analysis.nodes.hardware import reserved
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.nodes.status import node_roles
from inspector.model.kinds import NODES
from inspector.model.quantity import amount
from inspector.store.store import Store, per_node

_MEBIBYTE = 2**20
_RARE_SHARE = 10  # one node in this many
_RESERVATION_FACTOR = 1.5


class PeerAttribute(StrEnum):
    """What is compared, in words that fit a sentence."""

    KERNEL = "kernel"
    RUNTIME = "runtime"
    RESERVED_MEMORY = "memory"
    RESERVED_CPU = "cpu"


class Value(NamedTuple):
    """A node's value of a trait: a version, or a reserved amount."""

    trait: PeerAttribute
    value: str | int


class Outlier(NamedTuple):
    """A value that few have, where most agree on another."""

    own: Value
    usual: str | int
    peers: int  # that have the usual one


@per_node(NODES)
def values_of(store: Store, name: str) -> dict[str, list[Value]]:
    """The node's values, by the peers that each is compared among.

    Peers have the same pool, roles, system and architecture. Reservations grow with the machine, so for them its size
    must agree too.
    """
    node = store.nodes.get(name)
    if node is None or is_virtual(node):
        return {}
    info, status = node.status.node_info, node.status
    peers = " ".join((node.pool, *node_roles(node), info.operating_system, info.architecture))
    versions = (
        Value(PeerAttribute.KERNEL, info.kernel_version),
        Value(PeerAttribute.RUNTIME, info.container_runtime_version),
    )
    found = {peers: [each for each in versions if each.value]}
    cpu, memory = reserved(node, "cpu"), reserved(node, "memory")
    if cpu is not None and memory is not None:
        gibibytes = round((amount("memory", status.capacity["memory"]) or 0) / 2**30)
        memory = round(memory / _MEBIBYTE) * _MEBIBYTE
        size = f"{peers}/{node.instance_type} {status.capacity['cpu']} {gibibytes}"
        found[size] = [Value(PeerAttribute.RESERVED_MEMORY, memory), Value(PeerAttribute.RESERVED_CPU, cpu)]
    return found


def outliers(counts: Counter[Value]) -> list[Outlier]:
    """The odd values among peers: on one node or a tenth of them, while two thirds and at least two agree."""
    found = []
    for trait in PeerAttribute:
        of_trait = {each: count for each, count in counts.items() if each.trait is trait}
        total = sum(of_trait.values())
        usual = max(of_trait, key=of_trait.__getitem__, default=None)
        if usual is None or of_trait[usual] < 2 or of_trait[usual] * 3 < total * 2:
            continue
        for each, count in sorted(of_trait.items()):
            if count <= max(1, total // _RARE_SHARE) and _differs(each.value, usual.value):
                found.append(Outlier(each, usual.value, of_trait[usual]))
    return found


def _differs(own: str | int, usual: str | int) -> bool:
    """A reservation may be a percentage of a capacity that varies a little."""
    if isinstance(own, int) and isinstance(usual, int):
        return max(own, usual) > min(own, usual) * _RESERVATION_FACTOR
    return own != usual
