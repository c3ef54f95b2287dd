"""Parts of findings that many rules word alike."""

from inspector.audit.context import RuleContext
from inspector.audit.finding import AGE
from inspector.model.kinds import AnyKind
from inspector.model.units import duration

RETRIED = "It is retried, and clears only if the cause passes."


def for_age(since: object) -> str:
    return "" if since is None else f" for {AGE}"


def absent(context: RuleContext, kind: AnyKind, otherwise: str) -> str:
    return "is not in this file" if context.store.coverage(kind).assumed else otherwise


def check_first(context: RuleContext, kind: AnyKind, what: str) -> str:
    """The start of a remedy that rests on something being absent from a file."""
    return f"Check in the cluster that {what}, as this file may be incomplete. " * context.store.coverage(kind).assumed


def machine(context: RuleContext) -> tuple[tuple[str, str], ...]:
    return (("Provider ID", context.found.spec.provider_id),) if context.found else ()


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def undated(context: RuleContext) -> str:
    """For an unmount or a detach."""
    return (
        "No object dates this, and for some seconds after a pod ends it is normal. It is stuck if it is still so "
        f"{duration(context.thresholds.volume_seconds)} later."
    )
