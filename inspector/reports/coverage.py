"""How well each kind is known, as a part of a record."""

from collections.abc import Mapping

from inspector.model.coverage import Coverage
from inspector.model.kinds import AnyKind


def coverage_record(coverage: Mapping[AnyKind, Coverage]) -> dict[str, str]:
    """The public field `coverage`: each kind's state, by its name."""
    return {kind.name: str(each.state) for kind, each in coverage.items()}
