"""Objects that are derived from the rest of the demo, when one of their kinds is first asked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from inspector.model.kinds import (
    AUTHENTICATION,
    ENDPOINT_SLICES,
    KUBELET_REPORTS,
    NAMESPACES,
    NODE_CLAIMS,
    NODE_METRICS,
    NODE_POOLS,
    POD_METRICS,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
    AnyKind,
)
from inspector.sources.base import RawObject
from inspector.sources.demo import inventory, karpenter, kubelet
from inspector.sources.demo.world import World


@dataclass(frozen=True)
class Extra:
    """`generate` yields every object of these kinds, with its apiVersion and kind.

    It reads `world.cluster`, `world.now` and `world.dead`, and leaves `world.random` alone, or the demo would depend on
    what was looked at. While the demo runs it is called again, and what it no longer yields is deleted.
    """

    kinds: tuple[AnyKind, ...]
    generate: Callable[[World], Iterable[RawObject]]
    every: float = 15.0  # seconds


EXTRAS: list[Extra] = [
    Extra((NODE_METRICS, POD_METRICS), kubelet.metrics),
    Extra((KUBELET_REPORTS,), kubelet.reports),
    Extra((ENDPOINT_SLICES,), inventory.endpoint_slices, every=3.0),
    Extra((RESOURCE_SLICES, RESOURCE_CLAIMS), inventory.devices),
    Extra((NODE_POOLS, NODE_CLAIMS), karpenter.pools_and_claims),
    Extra((NAMESPACES,), inventory.namespaces, every=3600.0),
    Extra((AUTHENTICATION,), inventory.authentication, every=3600.0),
]
