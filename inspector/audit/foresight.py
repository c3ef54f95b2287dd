"""What the rules will report if nothing changes: they are run again for each moment at which a grace period ends."""

from collections.abc import Iterator, Sequence

from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import Rule

_STEPS = 16
_HORIZON_SECONDS = 86400


def foresee(context: RuleContext, rules: Sequence[Rule]) -> Iterator[tuple[float, Finding]]:
    """The warnings and worse at each such moment, the soonest first."""
    end = context.now + _HORIZON_SECONDS
    for _ in range(_STEPS):
        for rule in rules:
            context.rule, context.defers_to = rule.id, rule.defers_to
            yield from ((context.now, each) for each in rule.check(context) if each.severity > Severity.INFO)
        if context.wake_at > end:
            return
        context = context.later(context.wake_at)
