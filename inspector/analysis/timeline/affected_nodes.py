"""Which nodes' volume states a change may alter. Most changes alter none, and must cost next to nothing."""

from inspector.model.backing import inline_backings
from inspector.model.changes import Change, Put, Removed, Replaced
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE, KubeObject
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.storage import PersistentVolume, PersistentVolumeClaim
from inspector.store.store import Store

_KINDS = frozenset({NODES, PODS, PVS, PVCS, ATTACHMENTS})


def affected_nodes(store: Store, change: Change) -> set[str]:
    """The nodes whose volumes the change may alter. Ask before the store has it. A first list alters none."""
    if not isinstance(change, Put | Removed | Replaced) or change.kind not in _KINDS:
        return set()
    known, loaded = store.all(change.kind), store.coverage(change.kind).whole
    pairs: list[tuple[KubeObject | None, KubeObject | None]] = []
    if isinstance(change, Removed):
        pairs = [(known.get(key), None) for key in change.keys]
    elif isinstance(change, Replaced) and loaded:
        pairs = [(known[key], None) for key in known.keys() - change.keys]
    elif isinstance(change, Put) and (loaded or not change.listed):
        pairs = [(known.get(new.key), new) for new in change.objects]
    nodes: set[str] = set()
    for old, new in pairs:
        if old is None or new is None or _what_counts(old) != _what_counts(new):
            nodes.update(*(_concerned(store, each) for each in (old, new) if each is not None))
    return nodes - {NO_NODE}


def _what_counts(found: KubeObject) -> object:
    """The parts of an object on which a volume's state depends."""
    if isinstance(found, Pod):
        return found.metadata.uid, found.spec.node_name, found.terminated
    if isinstance(found, Node):
        return found.status.volumes_attached, found.status.volumes_in_use, found.metadata.annotations
    return found


def _concerned(store: Store, found: KubeObject) -> set[str]:
    if isinstance(found, PersistentVolume):
        return store.links.nodes_of_pv(found.key)
    if isinstance(found, PersistentVolumeClaim):
        return store.links.nodes_of_claim(found.key)
    if isinstance(found, Pod) and not (
        found.claim_keys() or inline_backings(found.spec.volumes, found.metadata.namespace)
    ):
        return set()
    nodes = {*found.nodes(), *store.links.concerned(found.key, found)}
    if isinstance(found, Node):
        nodes.update(*(store.links.concerned(each.key, each) for each in store.on_node(ATTACHMENTS, found.name)))
    return nodes
