"""What a rule reports."""

from dataclasses import dataclass
from enum import IntEnum


class Severity(IntEnum):
    INFO = 1
    WARNING = 2
    CRITICAL = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    node: str  # NO_NODE for a finding about the cluster
    object: str  # node/NAME, pod/NAMESPACE/NAME, pvc/NAMESPACE/NAME, pv/NAME, …
    message: str
    remedy: str
    # Every row that the finding explains, named like `object`; a volume's row also answers to volume/UNIQUE-NAME.
    related: tuple[str, ...] = ()
    since: float | None = None
    action: str = ""  # the action whose preview fits: cordon, uncordon, drain, fence, unfence or taint
    command: str = ""  # the remedy as a command to copy
