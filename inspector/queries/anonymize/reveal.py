"""The question behind `reveal`: what does this text, which speaks of stand-ins, say in the real names?"""

import re

from inspector.queries.anonymize.addresses import ADDRESS
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.names import ID

_STAND_IN = re.compile(
    rf"anonymized-[0-9a-f]{{8}}\.invalid|{ID}|(?P<address>{ADDRESS})|(?P<number>[0-9]+)|(?P<escape>\\[nrt])"
    r"|(?P<word>[A-Z]?[a-z]+q(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+)"
)


def reveal(text: str, key: Key) -> tuple[str, int]:
    """The text with the originals, and how many were put back."""
    originals, count = key.originals, 0

    def original(found: re.Match[str]) -> str:
        nonlocal count
        result = originals.get(found[0], found[0])
        if result == found[0] and found["address"]:
            address, slash, length = result.partition("/")
            result = originals.get(address, address) + slash + length
        elif result == found[0] and found["number"]:
            result = originals.get(result.lstrip("0"), result).zfill(len(result))
        elif result == found[0] and found["word"]:  # it may begin a sentence
            result = originals.get(result.lower(), result)
        count += result != found[0]
        return result

    return _STAND_IN.sub(original, text), count
