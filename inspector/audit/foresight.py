"""What the rules will report if nothing changes: they are run again for each moment at which a grace period ends."""

from collections.abc import Iterator, Sequence

from inspector.audit.finding import Finding, Severity
from inspector.audit.look import Look
from inspector.audit.rule import Rule

_STEPS = 16
_HORIZON_SECONDS = 86400


def foresee(look: Look, rules: Sequence[Rule]) -> Iterator[tuple[float, Finding]]:
    """The warnings and worse at each such moment, the soonest first."""
    end = look.now + _HORIZON_SECONDS
    for _ in range(_STEPS):
        for rule in rules:
            look.rule = rule.id
            yield from ((look.now, each) for each in rule.check(look) if each.severity > Severity.INFO)
        if look.wake_at > end:
            return
        look = look.later(look.wake_at)
