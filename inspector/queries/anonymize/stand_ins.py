"""Chooses a stand-in for each word, so that it sorts where the word did.

Order is more than looks: it breaks ties when pods are placed, and decides which names a finding shows.
"""

import bisect
import re
import string
from collections import defaultdict
from itertools import groupby

from inspector.queries.anonymize.key import Key

_LETTERS = string.ascii_lowercase
_PLACES = 12  # a stand-in is a number of so many letters, cut as short as its neighbours allow
_SHORTEST = 4
_END = 26**_PLACES
_MARK = "q"  # hardly a real word ends in it, so `reveal` changes nothing else in a vendor's answer
_MISSPELT = "x"
_ROOM_AT_THE_END = 64  # later words tend to be counters and times, which come last


class StandIns:
    """Each word's stand-in. Words are first asked for and then settled together, so that they are spread evenly."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._public = [""]  # the words that stay, of which only those in use count, so that less is given away
        self._sorted: dict[str, list[tuple[str, int]]] = defaultdict(list)  # words and places, by family
        self.waiting: set[str] = set()

    def of(self, word: str) -> str:
        """Its stand-in. A new word gets a blank until `settle`."""
        found = self._key.stand_ins.get(word)
        if found is None:
            self.waiting.add(word)
        return found or "?"

    def note_public(self, name: str) -> None:
        """A name that stays, and so must keep its place among the stand-ins."""
        word = re.split("[^a-z]", name)[0]
        if self._public[bisect.bisect(self._public, word) - 1] != word:
            bisect.insort(self._public, word)

    def settle(self, misspelt: dict[str, str] | None = None) -> None:
        """Gives each waiting word its stand-in, and saves the key. `misspelt` gives the word that each one meant."""
        with self._key.updating() as news:
            self._note(news)
            fresh = {word for word in self.waiting if word not in self._key.stand_ins}
            alike = {word: meant for word, meant in (misspelt or {}).items() if word in fresh}
            alike = {word: meant for word, meant in alike.items() if meant not in alike}
            new = sorted((_family(word), _rank(word), word) for word in fresh - alike.keys())
            for (family, low, high, last), group in groupby(new, lambda each: self._gap(each[0], each[1])):
                self._spread([word for _, _, word in group], family, low, high, _ROOM_AT_THE_END if last else 1)
            self._note([(word, self._key.stand_ins[word]) for _, _, word in new])
            for word, meant in alike.items():
                stand_in = self._key.stand_ins.get(meant, meant) + _MISSPELT
                while stand_in in self._key.originals or stand_in == word:
                    stand_in += _MISSPELT
                self._key.add(word, stand_in)
        self.waiting = set()

    def _note(self, pairs: list[tuple[str, str]]) -> None:
        for word, stand_in in pairs:
            if word.isdecimal() and stand_in.isdecimal():
                place = int(stand_in)
            elif stand_in.endswith(_MARK) and stand_in.isalpha():
                place = _place(stand_in.lower())
            else:
                continue  # an address, an ID or a misspelling
            if len(pairs) < 1000:
                bisect.insort(self._sorted[_family(word)], (_rank(word), place))
            else:
                self._sorted[_family(word)].append((_rank(word), place))
        if len(pairs) >= 1000:
            for each in self._sorted.values():
                each.sort()

    def _gap(self, family: str, rank: str) -> tuple[str, int, int, bool]:
        """The free places between a word's neighbours, and whether it follows all earlier numbers."""
        low, high = _bounds(family)
        known = self._sorted[family]
        index = bisect.bisect(known, (rank, 0))
        low = max(low, known[index - 1][1] + 1) if index else low
        high = min(high, known[index][1]) if index < len(known) else high
        if family == "lower":
            after = bisect.bisect(self._public, rank)
            start = max(low, _place(self._public[after - 1]) + 1)
            end = min(high, _place(self._public[after])) if after < len(self._public) else high
            if start < end:  # or else an older stand-in has passed that public name
                low, high = start, end
        return family, low, high, family.isdigit() and 0 < index == len(known)

    def _spread(self, words: list[str], family: str, low: int, high: int, room: int) -> None:
        step = (high - low) // (len(words) + room)
        for index, word in enumerate(words):
            chance = int.from_bytes(self._key.digest(word))
            stand_in = _spell(family, low + step * index + step // 2, step, chance) if step > 0 else word
            while stand_in == word or stand_in in self._key.originals:  # no room is left, so it loses its order
                chance = int.from_bytes(self._key.digest(f"{word} {chance}"))
                first, end = _bounds(family)
                stand_in = _spell(family, first, end - first, chance, _SHORTEST + 3)
            self._key.add(word, stand_in)


def _family(word: str) -> str:
    """Words of one family are ordered among themselves. A number keeps its length, so that Gt and Lt hold."""
    if word.isdecimal():
        return str(len(word))
    return "upper" if word[0].isupper() else "lower"


def _bounds(family: str) -> tuple[int, int]:
    return (10 ** (int(family) - 1), 10 ** int(family)) if family.isdigit() else (0, _END)


def _rank(word: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(8), word) if "-" in word else word


def _place(letters: str) -> int:
    place = 0
    for letter in letters[:_PLACES].ljust(_PLACES, "a"):
        place = place * 26 + ord(letter) - ord("a")
    return place


def _spell(family: str, low: int, width: int, chance: int, length: int = _SHORTEST) -> str:
    """The shortest stand-in at some place from `low` on, within `width`."""
    if family.isdigit():
        return str(low + chance % width)
    while length < _PLACES and 26 ** (_PLACES - length) * 4 > width:
        length += 1
    cell = 26 ** (_PLACES - length)
    number = low // cell + 1 + chance % max(1, width // cell - 2)
    letters = "".join(_LETTERS[number // 26**power % 26] for power in reversed(range(length))) + _MARK
    return letters.capitalize() if family == "upper" else letters
