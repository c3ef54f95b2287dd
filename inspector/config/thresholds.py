"""Grace periods and limits of the audit's rules."""

import msgspec


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass
