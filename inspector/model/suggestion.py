"""What a mistyped name may have meant."""

from collections.abc import Collection
from difflib import get_close_matches


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence to append, with its leading space, or nothing."""
    close = get_close_matches(name, known, n=1) or sorted(each for each in known if name and name in each)[:1]
    return f" Did you mean {close[0]}?" if close else ""
