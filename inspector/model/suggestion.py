"""What a mistyped name may have meant."""

from collections.abc import Collection
from difflib import get_close_matches

_LEAST_LIKENESS = 0.7  # at difflib's 0.6, "shell" is taken for "help"


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence to append, with its leading space, or nothing."""
    close = get_close_matches(name, known, n=1, cutoff=_LEAST_LIKENESS)
    # In a short word, two swapped letters are a large part of it.
    close = close or sorted(each for each in known if len(each) == len(name) and sorted(each) == sorted(name))
    close = close or sorted(each for each in known if name and name in each)
    return f" Did you mean {close[0]}?" if close else ""
