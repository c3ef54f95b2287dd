"""A VolumeAttachment's name is a hash of handle, driver and node, so its stand-in is the hash of their stand-ins."""

import hashlib
from collections import defaultdict
from typing import Any

import msgspec

from inspector.model import kinds
from inspector.model.backing import (
    Backing,
    attachment_name,
    backing_of_inline_attachment,
    backing_of_name,
    backing_of_pv,
)
from inspector.model.decode import UndecodableObjectError, decode_object
from inspector.model.kinds import AnyKind
from inspector.model.node import Node
from inspector.model.storage import PersistentVolume, VolumeAttachment
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.names import Names


class VolumeHashes:
    """Puts those stand-ins into the key, from where they reach the messages too."""

    def __init__(self, key: Key, names: Names) -> None:
        self._key, self._names = key, names
        self._by_pv: dict[str, Backing] = {}
        self._by_node: dict[str, set[str]] = defaultdict(set)  # unique names, for an attachment whose PV is gone
        self._seen: set[str] = set()
        self._new_attachments: list[VolumeAttachment] = []
        self._new_handles: list[str] = []

    def note(self, kind: AnyKind, document: dict[str, Any]) -> None:
        if kind not in (kinds.PVS, kinds.NODES, kinds.ATTACHMENTS):
            return
        try:
            found = decode_object(kind, document)
        except UndecodableObjectError:
            return
        if isinstance(found, PersistentVolume):
            self._by_pv[found.name] = backing = backing_of_pv(found)
            self._new_handles += filter(None, [backing.handle])
        elif isinstance(found, Node):
            status = found.status
            self._by_node[found.name] = {*status.volumes_in_use, *(each.name for each in status.volumes_attached)}
        elif isinstance(found, VolumeAttachment) and found.name not in self._seen:
            self._seen.add(found.name)  # once it is in a recording, it must keep its name
            self._new_attachments.append(found)

    def link(self) -> bool:
        """Call it when the words are settled. False if it needs more of them, and must be called again."""
        pairs = [(_digest(handle), _digest(self._names.of(handle))) for handle in self._new_handles]
        for attachment in self._new_attachments:
            if backing := self._backing_of(attachment):
                handle, driver = self._names.of(backing.handle), self._names.of(backing.driver)
                stand_in = msgspec.structs.replace(backing, handle=handle, driver=driver)
                name = attachment_name(stand_in, self._names.of(attachment.spec.node_name))
                pairs.append((attachment.name.removeprefix("csi-"), name.removeprefix("csi-")))
        if self._names.stand_ins.waiting:
            return False
        for pair in pairs:
            self._key.add(*pair)
        if pairs:
            self._names.of.cache_clear()
        self._new_attachments, self._new_handles = [], []
        return True

    def _backing_of(self, attachment: VolumeAttachment) -> Backing | None:
        node = attachment.spec.node_name
        own = self._by_pv.get(attachment.spec.source.persistent_volume_name) or backing_of_inline_attachment(attachment)
        if own and attachment_name(own, node) == attachment.name:
            return own
        others = map(backing_of_name, self._by_node[node])
        return next((each for each in others if attachment_name(each, node) == attachment.name), None)


def _digest(handle: str) -> str:
    """The folder in which the kubelet stages the volume."""
    return hashlib.sha256(handle.encode(errors="replace")).hexdigest()
