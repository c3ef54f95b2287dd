"""What all objects share: metadata, conditions and label selectors."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec.structs import force_setattr

from inspector.model.secrets import mask_secrets

Time = Annotated[datetime, msgspec.Meta(tz=True)] | None

# The name under which objects that belong to no node are indexed, such as pending pods and leader Leases.
NO_NODE = ""


class Model(msgspec.Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """Frozen and free of cycles, so the garbage collector need not track it."""


class WithMessage(Model, frozen=True):
    """The base of a struct with a `message` from the cluster. It is masked on arrival, so no output has secrets."""

    def __post_init__(self) -> None:
        if message := self.message:  # type: ignore[attr-defined]
            force_setattr(self, "message", mask_secrets(message))


class Present(Model, frozen=True):
    """A field of which only the presence matters."""


class OwnerReference(Model, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    api_version: str = ""


class Meta(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: Time = None
    deletion_timestamp: Time = None
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class LabelledMeta(Meta, frozen=True):
    labels: dict[str, str] = {}


class AnnotatedMeta(LabelledMeta, frozen=True):
    annotations: dict[str, str] = {}


class KubeObject(Model, frozen=True):
    metadata: Meta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def key(self) -> str:
        meta = self.metadata
        return f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name

    def nodes(self) -> tuple[str, ...]:
        """The nodes under which the store indexes this object."""
        return ()


class Condition(WithMessage, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time = None


class FreeCondition(Condition, frozen=True):
    """A condition whose reason, too, is whatever another program chose to write."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reason:
            force_setattr(self, "reason", mask_secrets(self.reason))


class Requirement(Model, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class LabelSelector(Model, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Model, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Model, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class ObjectReference(Model, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def split_key(key: str) -> tuple[str, str]:
    namespace, _, name = key.rpartition("/")
    return namespace, name


def find_condition(conditions: Iterable[Condition], type_: str) -> Condition | None:
    for condition in conditions:
        if condition.type == type_:
            return condition
    return None


def is_true(conditions: Iterable[Condition], type_: str) -> bool:
    condition = find_condition(conditions, type_)
    return condition is not None and condition.status == "True"
