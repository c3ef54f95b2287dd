"""The parts of a URL that may hold a credential."""

import re

# A password with an unescaped /, ? or # makes the URL invalid, and is a password all the same.
_LOGIN = r"(?<=://)(?:[^/]*|[^/:\[]*:(?!\d+[/?#]).*)(?=@)"


def public_url(url: str) -> str:
    """Without its login, query and fragment."""
    return re.sub(rf"{_LOGIN}@|[?#].*", "", url, flags=re.DOTALL)


def masked_url(url: str, mask: str) -> str:
    """With the mask in place of its login and its query."""
    return re.sub(rf"{_LOGIN}|(?<=\?).+", mask, url, flags=re.DOTALL)
