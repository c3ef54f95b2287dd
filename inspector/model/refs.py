"""How findings, explanations and plans name an object."""

from dataclasses import dataclass

from inspector.model.meta import split_key

# Their names have slashes of their own, and no namespace.
_WITH_SLASHES = ("volume", "device")


@dataclass(frozen=True, slots=True, order=True)
class ObjectRef:
    """An object's kind and its key in the store. It prints as kubectl's arguments do, such as `pod/shop/db-0`."""

    kind: str  # in lower case, as users type it: node, pod, pvc, pv, pdb, lease, …
    key: str  # NAMESPACE/NAME, or NAME

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}" if self.key else self.kind

    @property
    def namespace(self) -> str:
        return "" if self.kind in _WITH_SLASHES else split_key(self.key)[0]

    @property
    def name(self) -> str:
        return self.key if self.kind in _WITH_SLASHES else split_key(self.key)[1]


# The subject of a finding that is about no single object.
CLUSTER = ObjectRef("cluster", "")
