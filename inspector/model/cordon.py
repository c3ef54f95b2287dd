"""What records who cordoned a node: the server's managed fields, and our own journal."""

from dataclasses import dataclass
from typing import Any

from msgspec import field

from inspector.model.meta import KubeObject, Meta, Model, Present, Time

_CORDON_FIELD: dict[str, Any] = {"f:spec": {"f:unschedulable": {}}}


class _OwnedSpec(Model, frozen=True):
    unschedulable: Present | None = field(default=None, name="f:unschedulable")


class _OwnedFields(Model, frozen=True):
    spec: _OwnedSpec = field(default=_OwnedSpec(), name="f:spec")


class FieldManager(Model, frozen=True):
    """A program that has written to a Node. `time` is that of its last write to any field."""

    manager: str = ""
    time: Time = None
    fields_v1: _OwnedFields = _OwnedFields()


class ManagedMeta(Meta, frozen=True):
    managed_fields: tuple[FieldManager, ...] = ()


class CordonedNode(KubeObject, frozen=True):
    """A cordoned Node's managed fields, which are too large to keep for every node."""

    metadata: ManagedMeta

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)

    @property
    def owner(self) -> FieldManager | None:
        """The program that set spec.unschedulable."""
        return next((each for each in self.metadata.managed_fields if each.fields_v1.spec.unschedulable), None)


@dataclass(frozen=True, slots=True)
class JournalCordon:
    """The journal's last word on a node's cordon, when that is that we set it."""

    at: float
    user: str
    action: str  # such as cordon or drain
    field_manager: str


def metadata_to_save(raw: dict[str, Any]) -> dict[str, Any]:
    """An object's metadata without its managed fields, except that a cordoned Node keeps who cordoned it."""
    meta = dict(raw["metadata"])
    entries, spec = meta.pop("managedFields", None), raw.get("spec")
    if isinstance(entries, list) and isinstance(spec, dict) and spec.get("unschedulable"):
        kept = ("manager", "operation", "apiVersion", "time", "fieldsType")
        for entry in filter(_owns_cordon, entries):
            meta["managedFields"] = [{key: entry[key] for key in kept if key in entry} | {"fieldsV1": _CORDON_FIELD}]
    return meta


def _owns_cordon(entry: Any) -> bool:
    for step in ("fieldsV1", "f:spec"):
        entry = entry.get(step) if isinstance(entry, dict) else None
    return isinstance(entry, dict) and "f:unschedulable" in entry
