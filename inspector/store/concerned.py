"""Which nodes a change to an object concerns."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from inspector.model import kinds
from inspector.model.event import Event
from inspector.model.kinds import AnyKind, Kind
from inspector.model.meta import NO_NODE, KubeObject, key_of
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.storage import VolumeAttachment
from inspector.store.index import Index
from inspector.store.volume_links import LINKED_KINDS, VolumeLinks


class ConcernedNodes:
    """Follows an object to its own nodes, and to those that contend for one of its single-node volumes."""

    def __init__(
        self,
        links: VolumeLinks,
        nodes: Mapping[str, Node],
        pods: Mapping[str, Pod],
        attachments_by_node: Index[Any],
        events_about: Callable[[Kind[Any], str, str], Collection[Event]],
    ) -> None:
        self._events_about, self._nodes = events_about, nodes
        self._links, self._pods, self._attachments_by_node = links, pods, attachments_by_node

    def add(self, kind: AnyKind, key: str, found: KubeObject, nodes: set[str]) -> None:
        """Add the object's nodes to the set."""
        nodes.update(found.nodes())
        if kind in LINKED_KINDS:
            nodes |= self._links.concerned(key, found)
            if isinstance(found, Node):
                nodes |= self.of_node(key)
            elif isinstance(found, VolumeAttachment):
                nodes |= self._of_attachment_without_pv(found)
        elif isinstance(found, Event):
            nodes |= self._of_event(kind, found)
        elif kind is kinds.POD_METRICS and (pod := self._pods.get(key)):
            nodes.add(pod.spec.node_name)
        elif not found.nodes():
            nodes.add(NO_NODE)

    def of_node(self, node: str) -> set[str]:
        """The node, and those that contend for what is attached to it."""
        attachments = self._attachments_by_node[node]
        return {node}.union(*(self._links.concerned(key, attachment) for key, attachment in attachments.items()))

    def _of_attachment_without_pv(self, attachment: VolumeAttachment) -> set[str]:
        """Without its PV, an attachment may stand for any of the volumes that its node's status lists."""
        node = self._nodes.get(attachment.spec.node_name)
        if node is None or attachment.spec.source.persistent_volume_name in self._links.backings:
            return set()
        return self._links.concerned(node.name, node)

    def _of_event(self, kind: AnyKind, event: Event) -> set[str]:
        about = event.involved_object
        key = key_of(about.namespace, about.name)
        match about.kind:
            case "Node":
                return {about.name}
            case "Pod":
                nodes = {self._pods[key].spec.node_name if key in self._pods else NO_NODE}
                if not event.nodes():  # a controller's, which belongs where the kubelets reported on the same pod
                    nodes.update(*(other.nodes() for other in self._events_about(kind, "Pod", key)))
                return nodes
            case "PersistentVolumeClaim":
                return self._links.nodes_of_claim(key)
            case "PersistentVolume":
                return self._links.nodes_of_pv(about.name)
        return {NO_NODE}
