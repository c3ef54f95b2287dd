"""Which objects belong to chosen nodes."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar, cast

from inspector.files.dumps.dump import DumpObjects
from inspector.model import kinds
from inspector.model.changes import Put
from inspector.model.errors import InputError
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import NO_NODE, KubeObject, key_of, split_key
from inspector.model.selectors import parse_selector, selects
from inspector.model.suggestion import did_you_mean
from inspector.store.store import Store

T = TypeVar("T", bound=KubeObject)


def is_shared(kind: AnyKind) -> bool:
    """Whether a snapshot of some nodes holds all objects of the kind."""
    return (kind.part_of or kind).node_link is not kinds.NodeLink.OWN_NODES


class NodeScope:
    """The objects of the chosen nodes, and of those that contend with them for a volume, as half would mislead."""

    def __init__(self, held: Mapping[AnyKind, DumpObjects], names: Collection[str], selector: str) -> None:
        self._held = held
        self._store = store = Store()
        for kind in (kinds.PVS, kinds.PVCS, kinds.NODES, kinds.PODS, kinds.ATTACHMENTS):
            store.apply(Put(kind, list(held[kind].objects.values()), 0.0, listed=True))
        self.chosen = self._choose(names, selector)
        self.nodes = self._with_rivals(self.chosen)
        self._keys: dict[AnyKind, set[str]] = {
            kind: {key for key, found in each.objects.items() if not self.nodes.isdisjoint(found.nodes())}
            for kind, each in held.items()
        }
        self._add_storage()
        self._add_devices()
        self._add_the_rest()

    def keys(self, kind: AnyKind) -> list[str]:
        return [key for key in self._held[kind].objects if is_shared(kind) or key in self._keys[kind]]

    def _choose(self, names: Collection[str], selector: str) -> set[str]:
        store = self._store
        if unknown := sorted(name for name in names if not store.mentions_node(name)):
            raise InputError(f"there is no node {', '.join(unknown)}.{did_you_mean(unknown[0], store.node_names())}")
        if not selector:
            return set(names)
        parsed = parse_selector(selector)
        matching = {name for name, node in store.nodes.items() if selects(parsed, node.metadata.labels)}
        if chosen := matching & set(names or matching):
            return chosen
        raise InputError(f"no {'chosen ' if names else ''}node matches the selector {selector!r}")

    def _with_rivals(self, chosen: set[str]) -> set[str]:
        found, waiting = set(chosen), list(chosen)
        while waiting:
            node = waiting.pop()
            for kind in (kinds.NODES, kinds.PODS, kinds.ATTACHMENTS):
                for each in self._store.on_node(kind, node):
                    rivals = self._store.links.concerned(each.key, each) - found - {NO_NODE}
                    found |= rivals
                    waiting += rivals
        return found

    def _add_storage(self) -> None:
        store, links = self._store, self._store.links
        claims, pvs = self._keys[kinds.PVCS], self._keys[kinds.PVS]
        for key in self._keys[kinds.PODS]:
            claims.update(store.pods[key].claim_keys())
        pvs.update(store.claims[key].spec.volume_name for key in claims if key in store.claims)
        for name, found in store.pvs.items():
            # The Node authorizer follows this side of the binding.
            if (claim := found.spec.claim_ref) and key_of(claim.namespace, claim.name) in claims:
                pvs.add(name)
        for name in self.nodes:
            pvs.update(each.spec.source.persistent_volume_name for each in store.on_node(kinds.ATTACHMENTS, name))
            if node := store.nodes.get(name):
                for volume in (*(each.name for each in node.status.volumes_attached), *node.status.volumes_in_use):
                    pvs.update(links.pvs_by_volume[volume])
        for pv in pvs & store.pvs.keys():
            pvs.update(links.pvs_by_volume[links.backings[pv].volume])  # several may name one disk
        claims.update(key for pv in pvs if pv for key in links.claims_by_pv[pv])
        claims.update(
            key for key, claim in store.claims.items() if claim.metadata.annotations.selected_node in self.nodes
        )
        # A pod that waits for one of these claims, or for room on one of these nodes, has no node yet.
        for pod in store.on_node(kinds.PODS, NO_NODE):
            if pod.status.nominated_node_name in self.nodes or not claims.isdisjoint(pod.claim_keys()):
                self._keys[kinds.PODS].add(pod.key)

    def _add_devices(self) -> None:
        slices, kept = self._objects(kinds.RESOURCE_SLICES), self._keys[kinds.RESOURCE_SLICES]
        # A slice that names no node may serve any.
        pools = {each.pool for key, each in slices.items() if key in kept or NO_NODE in each.nodes()}
        kept.update(key for key, each in slices.items() if each.pool in pools)
        claims, pods = self._objects(kinds.RESOURCE_CLAIMS), self._keys[kinds.PODS]
        named: set[str] = set()
        for key in pods if claims else ():
            pod = self._held[kinds.PODS].raw(key)
            for path in ("spec.resourceClaims.resourceClaimName", "status.resourceClaimStatuses.resourceClaimName"):
                named.update(key_of(split_key(key)[0], name) for name in _at(pod, path))
        for key, claim in claims.items():
            holds = any(device.pool_id in pools for device in claim.held_devices())
            if holds or key in named or not pods.isdisjoint(claim.pod_keys()):
                self._keys[kinds.RESOURCE_CLAIMS].add(key)

    def _add_the_rest(self) -> None:
        keys = self._keys
        keys[kinds.POD_METRICS] |= keys[kinds.PODS]
        # Leader Leases tell whether the controllers run.
        keys[kinds.LEASES].update(
            key for key, each in self._held[kinds.LEASES].objects.items() if NO_NODE in each.nodes()
        )
        # All of a Service's slices, or its endpoint here might look like its last.
        slices = self._objects(kinds.ENDPOINT_SLICES)
        services = {slices[key].service for key in keys[kinds.ENDPOINT_SLICES]} - {""}
        keys[kinds.ENDPOINT_SLICES].update(key for key, each in slices.items() if each.service in services)
        subjects = {kind.kind: (kind, keys[kind]) for kind in keys} | {"Node": (kinds.NODES, self.nodes)}
        for key, event in self._objects(kinds.EVENTS).items():
            about = event.involved_object
            kind, kept = subjects.get(about.kind, (kinds.NODES, set()))
            if (
                key_of(about.namespace if kind.namespaced else "", about.name) in kept
                or event.source.host in self.nodes
                or about.kind == kinds.NODE_POOLS.kind
                or about.name == kinds.AUTOSCALER_STATUS.only_name
            ):
                keys[kinds.EVENTS].add(key)

    def _objects(self, kind: Kind[T]) -> Mapping[str, T]:
        return cast(Mapping[str, T], self._held[kind].objects)


def _at(document: Any, path: str) -> set[str]:
    """The strings at a dotted path, through any lists on the way."""
    values = [document]
    for step in path.split("."):
        found = (value.get(step) for value in values if isinstance(value, dict))
        values = [item for value in found for item in (value if isinstance(value, list) else [value])]
    return {value for value in values if value and isinstance(value, str)}
