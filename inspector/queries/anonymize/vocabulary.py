"""The words that are the same on every cluster, and so may stay. Whatever is not here is replaced."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from inspector.analysis.errors.known import all_errors

# The parts of FailedAttachVolume, podCIDRs or NetworkNotReady.
WORD_PART = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]")
# Letters and digits, with the signs that join the parts of a name, a path or an address.
COMPOUND = re.compile(r"[^\W_](?:[\w./:@^~+%#-]*[^\W_])?")
_DOCSTRING = re.compile(r'""".*?"""', re.DOTALL)
_LITERAL = re.compile(r""""((?:[^"\\\n]|\\.)*)"|(?<![\w])'((?:[^'\\\n]|\\.)*)'""")
_PLACEHOLDER = re.compile(r"\{\w[^{}\"']*\}|\\.")
# The packages that word findings and reports. The demo and the examples in --help are full of names.
_SPEAKING = ("model", "store", "analysis", "audit", "actions", "views", "reports", "queries", "kube", "files")


class Vocabulary:
    """Our own words, those of the table of known errors, and those in the two lists beside this file."""

    def __init__(self) -> None:
        listed = _listed("public_names.txt")
        self.domains = [each[1:] for each in listed if each.startswith(".")]
        self.public_names = sorted({each.lower() for each in listed if not each.startswith(".")})
        package = files("inspector")
        own = [text for name in _SPEAKING for text in _literals(package / name)]
        # Values of Kubernetes' own, such as Running and NoSchedule.
        self.constants = frozenset(text for text in own if re.fullmatch("[A-Z][A-Za-z]+", text))
        for error in all_errors().values():
            own += [error.id, error.cause, error.outlook, error.remedy, error.avoid, error.source, *error.phrases]
        text = " ".join([*own, *listed, *_listed("plain_words.txt")])
        self._words = frozenset(part.lower() for part in WORD_PART.findall(text))
        self._compounds = frozenset(each.lower() for each in COMPOUND.findall(text))

    def is_plain(self, word: str) -> bool:
        """Whether it is an ordinary word, or several joined as in FailedMount."""
        if word.lower() in self._words or (word.isalnum() and word.lower() in self._compounds):
            return True
        return (
            word.isascii() and word.isalpha() and all(part.lower() in self._words for part in WORD_PART.findall(word))
        )

    def is_usual(self, compound: str) -> bool:
        """Whether it is a plain word, or one such as back-off, i/o or /etc/resolv.conf."""
        return compound.lower() in self._compounds or self.is_plain(compound)


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary()


def _listed(name: str) -> list[str]:
    lines = files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()
    return [word for line in lines if not line.startswith("#") for word in line.split()]


def _literals(folder: Traversable) -> Iterator[str]:
    """The strings in our own code. They are read, not listed, so that a new finding's words need no upkeep."""
    for each in folder.iterdir():
        if each.is_dir():
            yield from _literals(each)
        elif each.name.endswith(".py"):
            for double, single in _LITERAL.findall(_DOCSTRING.sub("", each.read_text(encoding="utf-8"))):
                yield _PLACEHOLDER.sub(" ", double or single)
