"""Replaces the names in a sentence. Only what is known to be an ordinary word, a figure or a time stays."""

import re
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter

from inspector.analysis.errors.known import all_errors
from inspector.model.kinds import KINDS
from inspector.queries.anonymize.addresses import IPV6
from inspector.queries.anonymize.names import AMOUNT, LONGEST_KEPT_NUMBER, TIME, Names
from inspector.queries.anonymize.vocabulary import COMPOUND, vocabulary

_PIECE = re.compile(
    rf"(?P<kept>\\[nrt]|{TIME})|(?=:|[0-9a-fA-F:]{{1,39}}::(?![\w])){IPV6}(?:/[0-9]+)?|{COMPOUND.pattern}"
)
_FIGURE = re.compile(rf"{AMOUNT}|[0-9]{{1,11}}(?:\.[0-9]+)?|[0-9]{{1,2}}(?:st|nd|rd|th|x)|x[0-9]{{1,6}}")
_KINDS = {kind.kind.lower() for kind in KINDS} | {
    "replicaset",
    "cronjob",
    "service",
    "pv",
    "pvc",
    "pdb",
    "volume",
    "claim",
}
_NOUNS = "|".join(
    sorted(_KINDS | {"container", "pool", "zone", "group", "class", "budget", "secret", "context", "user"})
)
# Where an ordinary word that is also a name in this cluster is taken for the name.
_BEFORE_A_NAME = re.compile(rf"(?:\b(?:{_NOUNS})s?:? |--?\w+ |[=\[{{]|\w: )$", re.IGNORECASE)
_AFTER_A_NAME = re.compile(r"[=\]}]|\([0-9a-f]{8}")
_BEFORE_THE_LAST = re.compile(r"(?:^|\b(?:to|on|of|in|by|for|from|and|or) |, |\(|→ )$")
_AFTER_THE_LAST = re.compile(r"$|[.,;:)]| (?:and|or|is|has|was|→) | \(")
_STEP = re.compile(r"[\w.-]+|.")
_LOOK_BACK = 32


class Messages:
    """Rewrites sentences, in one pass over the text whatever the number of names."""

    def __init__(self, names: Names) -> None:
        self._names, self._vocabulary = names, vocabulary()
        self._ordinary_names: set[str] = set()
        self._always: set[str] = set()
        self.of = lru_cache(maxsize=1 << 14)(self._message)

    def note_name(self, name: str, *, always: bool = False) -> None:
        """A name of this cluster. It matters if it is also an ordinary word, as that of a namespace `storage` is."""
        known = self._always if always else self._ordinary_names
        if name in known or name in self._vocabulary.constants:
            return
        if len(name) > LONGEST_KEPT_NUMBER if name.isdecimal() else self._vocabulary.is_usual(name):
            known.add(name)
            self.of.cache_clear()

    def _message(self, text: str) -> str:
        marks = _known_phrases(text)
        return _PIECE.sub(lambda found: self._piece(found, marks), text)

    def _piece(self, found: re.Match[str], marks: bytearray | None) -> str:
        if found["kept"]:
            return found[0]
        own = marks[found.start() : found.end()] if marks else b""
        if any(own):
            # A known error's phrase may begin or end inside a path, but not inside a name.
            steps = [(step[0], all(own[step.start() : step.end()])) for step in _STEP.finditer(found[0])]
            if any(marked and step[0].isalnum() for step, marked in steps):
                runs = ((marked, "".join(step for step, _ in run)) for marked, run in groupby(steps, itemgetter(1)))
                return "".join(run if marked else self._names.of(run) for marked, run in runs)
        return found[0] if self._stays(found) else self._compound(found[0])

    def _compound(self, text: str) -> str:
        kind, slash, name = text.partition("/")
        if slash and kind.lower() in _KINDS and kind not in self._ordinary_names:
            return f"{kind}/{self._names.of(name)}"
        return self._names.of(text)

    def _stays(self, found: re.Match[str]) -> bool:
        word, text = found[0], found.string
        before, after = text[max(0, found.start() - _LOOK_BACK) : found.start()], text[found.end() : found.end() + 12]
        if word.isdecimal() and after.startswith(" bytes"):
            return True
        if _FIGURE.fullmatch(word):
            return word not in self._ordinary_names
        if word in self._always or not self._vocabulary.is_usual(word):
            return False
        if not word.isalpha():
            return self._ordinary_names.isdisjoint((word, *word.split("/")))
        if before.endswith(('"', "'", "`")) and after.lstrip("\\").startswith(before[-1]):
            return False
        if word not in self._ordinary_names:
            return True
        is_last = _BEFORE_THE_LAST.search(before) and _AFTER_THE_LAST.match(after)
        return not (is_last or _BEFORE_A_NAME.search(before) or _AFTER_A_NAME.match(after))


def _known_phrases(text: str) -> bytearray | None:
    """Marks the characters by which the table of known errors recognizes the message. They must stay."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = "".join(each.lower()[0] for each in text)
    marks = None
    for pieces in _phrases():
        if pieces[0] not in lower:
            continue
        spans, end = [], 0
        for piece in pieces:
            start = lower.find(piece, end)
            if start < 0:
                break
            end = start + len(piece)
            spans.append((start, end))
        else:
            marks = marks or bytearray(len(text))
            for start, end in spans:
                marks[start:end] = b"\1" * (end - start)
    return marks


@cache
def _phrases() -> list[list[str]]:
    """Cut at gaps, and at quotes, which each layer of an error escapes once more."""
    phrases = (phrase.lower() for error in all_errors().values() for phrase in error.phrases)
    return [pieces for phrase in phrases if (pieces := list(filter(None, re.split(r' \* |["\\]', phrase))))]
