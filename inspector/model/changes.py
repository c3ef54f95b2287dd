"""What a source tells the store. `at` is the time of arrival, in epoch seconds on the source's clock."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from inspector.model.coverage import Coverage
from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject


@dataclass(frozen=True, slots=True)
class Put:
    """Objects that are new or changed. With no objects, and not listed, it only proves that the watch is alive."""

    kind: AnyKind
    objects: Sequence[KubeObject]
    at: float
    # From a list rather than a watch, so the time of arrival says nothing about when they changed.
    listed: bool = False
    # From a consistent read that began at `at`, so they were no older than that.
    confirmed: bool = False
    # Its pods have been through `Sharing` already.
    shared: bool = False


@dataclass(frozen=True, slots=True)
class Removed:
    """Objects that were deleted, or whose absence a consistent read has confirmed."""

    kind: AnyKind
    keys: Sequence[str]
    at: float


@dataclass(frozen=True, slots=True)
class Replaced:
    """A list has ended: within its namespace or node, if it had one, only these keys exist."""

    kind: AnyKind
    keys: Collection[str]
    at: float
    namespace: str | None = None
    node: str | None = None


@dataclass(frozen=True, slots=True)
class Health:
    kind: AnyKind
    coverage: Coverage
    at: float


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user should hear of, such as an object that had to be skipped."""

    message: str
    at: float


@dataclass(frozen=True, slots=True)
class Reset:
    """Forget everything, history included, as when a replay jumps back in time."""

    at: float


Change = Put | Removed | Replaced | Health | Notice | Reset
