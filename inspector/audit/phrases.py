"""Parts of findings that many rules word alike."""

from typing import overload

from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged
from inspector.model.kinds import AnyKind
from inspector.model.units import duration

RETRIED = "It is retried, and clears only if the cause passes."


def for_age(before: str, since: float | None, after: str = ".") -> str | Aged:
    """A sentence such as "It has been down for 5m.", or without the age if the start is not known."""
    return before + after if since is None else Aged(f"{before} for ", after)


def absent(context: RuleContext, kind: AnyKind, otherwise: str) -> str:
    """How to say that an object is missing. A file may merely lack it."""
    return "is not in this file" if context.store.coverage(kind).assumed else otherwise


def check_first(context: RuleContext, kind: AnyKind, what: str) -> str:
    """The start of a remedy that rests on something being absent from a file."""
    if context.store.coverage(kind).assumed:
        return f"Check in the cluster that {what}, as this file may be incomplete. "
    return ""


def machine(context: RuleContext) -> tuple[tuple[str, str], ...]:
    """The evidence that identifies the node's machine outside the cluster."""
    return (("Provider ID", context.found.spec.provider_id),) if context.found else ()


@overload
def sentences(first: str = "", /, *others: str) -> str: ...
@overload
def sentences(first: Aged, /, *others: str) -> Aged: ...
def sentences(first: str | Aged = "", /, *others: str) -> str | Aged:
    """The sentences that are not empty, joined. Only the first may hold an age."""
    if isinstance(first, Aged):
        return Aged(first.before, " ".join([first.after, *filter(None, others)]))
    return " ".join(filter(None, (first, *others)))


def undated(context: RuleContext) -> str:
    """What to say of an unmount or a detach whose start is not known."""
    return (
        "No object dates this, and for some seconds after a pod ends it is normal. It is stuck if it is still so "
        f"{duration(context.thresholds.volume_seconds)} later."
    )
