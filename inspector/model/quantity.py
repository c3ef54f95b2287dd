"""Resource quantities, read and rounded as apimachinery does."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_FORM = re.compile(
    r"(?a)([+-]?(?:\d{1,2000}+\.?\d{0,2000}+|\.\d{1,2000}))(?:([numkMGTPE]|[KMGTPE]i)|[eE]([+-]?\d{1,19}))?"
)
_LARGEST_EXPONENT = 2100  # any more gives the same capped or rounded value
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_INT64_MAX = 2**63 - 1

# Sums are kept in billionths, the finest unit of a quantity, and rounded once at the end.
NANO = 10**9


@lru_cache(maxsize=8192)
def nanos(text: str) -> int | None:
    """A quantity in billionths, or None if it is not one.

    The server accepts `1e400`, which no float holds. As apimachinery documents, it is capped at 2^63-1.
    """
    match = _FORM.fullmatch(text.strip())
    if match is None:
        return None
    number, suffix, exponent = match.groups()
    value = Fraction(number)
    if suffix in _BINARY:
        value *= 2 ** _BINARY[suffix]
    elif suffix:
        value *= Fraction(10) ** _DECIMAL[suffix]
    elif exponent:
        value *= Fraction(10) ** max(-_LARGEST_EXPONENT, min(int(exponent), _LARGEST_EXPONENT))
    rounded = min(math.ceil(abs(value) * NANO), _INT64_MAX * NANO)
    return -rounded if value < 0 else rounded


def in_units(resource: str, billionths: int) -> int:
    """Millicores for CPU and whole units for the rest, rounded up."""
    return -(-billionths // (NANO // 1000 if resource == "cpu" else NANO))


def amount(resource: str, text: str | None) -> int | None:
    """A quantity in the unit that the scheduler counts the resource in."""
    billionths = None if text is None else nanos(text)
    return None if billionths is None else in_units(resource, billionths)


def counts_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")
