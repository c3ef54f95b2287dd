"""Replaces a name word by word, the same wherever it stands.

So a pod's name still begins with its ReplicaSet's, a selector still matches, and a unique volume name still holds its
handle, with no list of the fields that refer to each other.
"""

import re
from functools import lru_cache
from itertools import groupby

from inspector.queries.anonymize.addresses import ADDRESS, Addresses
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.stand_ins import StandIns
from inspector.queries.anonymize.vocabulary import WORD_PART, vocabulary

_START, _STOP = r"(?<![^\W_])", r"(?![^\W_])"
ID = rf"{_START}(?:[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}|[0-9a-f]{{32,}}){_STOP}"
DASHED_ADDRESS = rf"(?<![0-9])(?:[0-9]{{1,3}}-){{3}}[0-9]{{1,3}}{_STOP}"
TIME = (
    r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]|(?=[0-9:]{8}Z))"
    r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?"
)
AMOUNT = r"(?:[0-9]{1,12}(?:\.[0-9]{1,9})?(?:[KMGTPE]i?B?|[mnuµ]s|[dhkms])){1,4}"
WORD = rf"[^\W\d_]+(?=[0-9]{{1,6}}{_STOP})|[^\W\d_][^\W_]*"  # the 7 of worker7 is no part of it
LONGEST_KEPT_NUMBER = 5
_LONGEST_NUMBER = 40
_ID_DIGITS_KEPT = 4  # so that IDs keep their order
_OTHERS_KEPT = (
    TIME,
    AMOUNT,
    r"v[0-9]{1,4}(?:(?:alpha|beta)[0-9])?",
    rf"(?:node|control-plane|gpu)(?!-?[0-9]{{1,4}}{_STOP})",  # these tell what a thing is, but node-7 is just a name
    r"vmss[0-9a-z]{6}",  # AKS counts its machines like this, straight after their group's name
    r"1[5-9][0-9]{8}",  # a time, as in the autoscaler's taints
    r"(?<=\.)1[0-9a-f]{15}",  # the time in an event's name
)
_ROLES = ("control-plane", "master", "worker", "etcd", "infra")


class Names:
    """Rewrites names. Until `stand_ins` are settled, a name with a new word comes out incomplete."""

    def __init__(self, key: Key) -> None:
        self._key, self._vocabulary = key, vocabulary()
        self.stand_ins = StandIns(key)
        self._addresses = Addresses(key)
        public = rf"{_START}(?:(?i:{_any_of(self._vocabulary.public_names)})|{'|'.join(_OTHERS_KEPT)}){_STOP}"
        rest = (
            rf"(?P<id>{ID})|(?P<address>{ADDRESS})|(?P<public>{public})|(?P<dashed>{DASHED_ADDRESS})"
            rf"|(?P<number>[0-9]{{1,{_LONGEST_NUMBER}}})|(?P<word>{WORD}|\d+)"
        )
        self._parts = re.compile(rest)
        self._domain = re.compile(
            rf"(?<![\w.-])((?:[a-z0-9-]{{1,63}}\.){{0,8}}?)({_any_of(self._vocabulary.domains)})(?![\w-]|\.\w)"
            r"(?:/([A-Za-z][\w.-]*))?"
        )
        self.of = lru_cache(maxsize=1 << 16)(self._name)

    def uid(self, text: str) -> str:
        """Like `of`, but the key does not keep it: there is one for every object, and nobody asks about them."""
        return self._id(text) if re.fullmatch(ID, text) else self.of(text)

    def words(self, text: str) -> str:
        """For a value that programs choose, such as a reason: only the parts that are no ordinary words go."""
        if self._vocabulary.is_plain(text):
            return text
        if text.isascii() and text.isalpha():
            return WORD_PART.sub(lambda part: self._unless_plain(part[0]), text)
        return self.of(text)

    def _unless_plain(self, word: str) -> str:
        return word if self._vocabulary.is_plain(word) else self.stand_ins.of(word)

    def _name(self, text: str) -> str:
        pieces, end = [], 0
        for found in self._domain.finditer(text) if "." in text else ():
            pieces += [self._by_word(text[end : found.start()]), self._qualified(*found.groups(""))]
            end = found.end()
        return "".join(pieces) + self._by_word(text[end:])

    def _qualified(self, subdomain: str, domain: str, path: str) -> str:
        """A public project's label key, resource or driver. Users add their own words to those too."""
        head = (subdomain if self._all_plain(subdomain) else self._by_word(subdomain)) + domain
        if head.startswith(subdomain):
            self.stand_ins.note_public(head)
        if not path:
            return head
        is_public = path in _ROLES if subdomain == "node-role." else self._all_plain(path)
        return f"{head}/{path if is_public else self._by_word(path)}"

    def _all_plain(self, text: str) -> bool:
        return all(self._vocabulary.is_plain(word) for word in re.findall(r"[^\W_]+", text))

    def _by_word(self, text: str) -> str:
        return self._parts.sub(self._part, text)

    def _part(self, found: re.Match[str]) -> str:
        text = found[0]
        match found.lastgroup:
            case "public":
                self.stand_ins.note_public(text)
                return text
            case "id":
                self._key.add(text, self._id(text))
                return self._id(text)
            case "address":
                return self._addresses.of(text) or re.sub(r"[^\W_]+", lambda part: self._by_word(part[0]), text)
            case "number":
                digits = text.lstrip("0")
                return text if len(digits) <= LONGEST_KEPT_NUMBER else self.stand_ins.of(digits).zfill(len(text))
        return text if text in self._vocabulary.constants else self.stand_ins.of(text)

    def _id(self, text: str) -> str:
        if known := self._key.stand_ins.get(text):
            return known
        digits = iter(text[:_ID_DIGITS_KEPT] + self._key.digest(text, 64).hex() * (len(text) // 128 + 1))
        return "".join("-" if each == "-" else next(digits) for each in text)


def _any_of(texts: list[str]) -> str:
    """A pattern for any of them, the longest first. It is grouped by first letter, which makes it quick to fail."""
    ordered = sorted(texts, key=lambda text: (text[0], -len(text)))
    groups = groupby(ordered, lambda text: text[0])
    return "|".join(f"{first}(?:{'|'.join(re.escape(text[1:]) for text in group)})" for first, group in groups)
