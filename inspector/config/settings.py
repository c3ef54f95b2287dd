"""What the configuration file can say."""

from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from typing import Literal

import msgspec

from inspector.config.own_commands import OwnCommand
from inspector.config.thresholds import Thresholds

FORMAT_VERSION = 1


class Ignore(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rule whose findings are left out, on the nodes that match a pattern."""

    rule: str
    node: str = "*"
    reason: str = ""
    expires: date | None = None  # its last day, in UTC

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and datetime.fromtimestamp(now, UTC).date() > self.expires

    def matches(self, rule: str, node: str) -> bool:
        return rule == self.rule and fnmatchcase(node, self.node)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The whole file. docs/configuration.md describes each key."""

    version: int = FORMAT_VERSION
    read_only: tuple[str, ...] = ()
    theme: str = ""
    alert: tuple[Literal["bell", "desktop"], ...] = ()  # how the app tells of a new critical finding
    columns: dict[str, tuple[str, ...]] = {}
    keys: dict[str, str] = {}
    thresholds: Thresholds = Thresholds()
    ignore: tuple[Ignore, ...] = ()
    command: tuple[OwnCommand, ...] = ()
