"""The parts of a URL that may hold a credential."""

import re

# A password with an unescaped /, ? or # makes the URL invalid, and is a password all the same.
_LOGIN = re.compile(r"(?:[^/]*|[^/:\[]*+:(?!\d+[/?#]).*)@(?!sha\d+:)", re.DOTALL)


def public_url(url: str) -> str:
    """The URL without its login, query and fragment."""
    scheme, _, rest = _split(url)
    return scheme + re.split(r"[?#]", rest, maxsplit=1)[0]


def masked_url(url: str, mask: str) -> str:
    """The URL with the mask in place of its login, and of its query and fragment."""
    scheme, login, rest = _split(url)
    rest = re.sub(r"(?<=[?#]).+", mask, rest, count=1, flags=re.DOTALL)
    return f"{scheme}{mask}@{rest}" if login else scheme + rest


def _split(url: str) -> tuple[str, str, str]:
    """The scheme with its ://, the login with its @, and the rest. A bare path has only the last."""
    scheme, separator, rest = url.partition("://")
    if not separator or "?" in scheme:
        return "", "", url
    found = _LOGIN.match(rest)
    login = found[0] if found else ""
    return scheme + separator, login, rest[len(login) :]
