"""The flags of a roll."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from inspector.actions.drain_options import DrainOptions
from inspector.analysis.nodes.maintenance import Until
from inspector.model.errors import InputError

DEFAULT_TIMEOUT = 30 * 60.0


class IfNoRoom(StrEnum):
    """What a roll does about pods for which no place is found."""

    REFUSE = "refuse"
    WAIT = "wait"  # for an autoscaler to add nodes
    LEAVE_PENDING = "leave-pending"  # until their node is back


@dataclass(frozen=True)
class RollOptions:
    """The flags as the user gave them. The drain's timeout limits each wait of the roll."""

    drain: DrainOptions = field(default_factory=lambda: DrainOptions(timeout=DEFAULT_TIMEOUT))
    max_unavailable: str = "1"
    command: str = ""
    until: Until = Until.REBOOT
    if_no_room: IfNoRoom = IfNoRoom.REFUSE
    resume: bool | None = None  # None goes on with an unfinished roll, unless it is old

    def batch_size(self, nodes: int) -> int:
        """A percentage rounds down, as a Deployment's does, but to no less than one node."""
        number = int(check_max_unavailable(self.max_unavailable).removesuffix("%"))
        return max(1, nodes * number // 100) if self.max_unavailable.endswith("%") else number


def check_max_unavailable(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]{0,5}|(?:[1-9][0-9]?|100)%", text):
        raise InputError(f"--max-unavailable takes a number of nodes from 1, or a percentage up to 100%, not {text!r}")
    return text
