"""Counts and names what a reader leaves out."""

from collections import Counter
from collections.abc import Iterable

_NAMED = 5


class Tally:
    def __init__(self, singular: str, plural: str) -> None:
        self._nouns = (singular, plural)
        self.count = 0
        self.names: list[str] = []
        self._more = False

    def add(self, name: str, count: int = 1) -> None:
        self.count += count
        if len(self.names) < _NAMED:
            self.names += [name[:400]] * (name not in self.names)
        elif name not in self.names:
            self._more = True

    def __str__(self) -> str:
        names = "; ".join([*self.names, *["…"] * self._more])
        return f"{self.count:,} {self._nouns[self.count != 1]}: {names}"


class Skipped:
    def __init__(self) -> None:
        self.damage = Tally("part that cannot be read", "parts that cannot be read")
        self.strangers = Tally("document that is no Kubernetes object", "documents that are no Kubernetes objects")
        self.noise = Tally("line that is neither YAML nor JSON", "lines that are neither YAML nor JSON")
        self.files = Tally("file without Kubernetes objects", "files without Kubernetes objects")
        self.folders = Tally("hidden or linked folder", "hidden or linked folders")
        self.logs = Tally("container log", "container logs")
        self.namesakes = Tally("older object of the same name", "older objects of the same name")
        self.kinds: Counter[str] = Counter()

    def descriptions(self) -> list[str]:
        """The gravest first."""
        found = [str(self.damage)] if self.damage.count else []
        if total := self.kinds.total():
            noun = "object of a kind that is" if total == 1 else "objects of kinds that are"
            found.append(f"{total:,} {noun} not shown: {_commonest(self.kinds)}")
        rest: Iterable[Tally] = (self.namesakes, self.strangers, self.noise, self.files, self.folders, self.logs)
        return found + [str(tally) for tally in rest if tally.count]


def _commonest(kinds: Counter[str]) -> str:
    named = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(2 * _NAMED))
    return named + ", …" * (len(kinds) > 2 * _NAMED)
