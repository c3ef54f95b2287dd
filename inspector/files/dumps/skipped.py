"""Counts and names what a reader leaves out."""

from collections import Counter

from inspector.model.units import counted

_NAMED = 5
_LONGEST_NAME = 500


class _Examples:
    """How many of something there were, and the first few names."""

    def __init__(self, singular: str, plural: str) -> None:
        self._singular, self._plural = singular, plural
        self.count = 0
        self.names: list[str] = []

    def add(self, name: str, count: int = 1) -> None:
        self.count += count
        if name[:_LONGEST_NAME] in self.names or len(self.names) > _NAMED:
            return
        self.names.append(name[:_LONGEST_NAME] if len(self.names) < _NAMED else "…")

    def __str__(self) -> str:
        return f"{counted(self.count, self._singular, self._plural)}: {'; '.join(self.names)}"


class Skipped:
    """Everything that was left out of a dump, by cause."""

    def __init__(self) -> None:
        self.damage = _Examples("part that cannot be read", "parts that cannot be read")
        self.strangers = _Examples("document that is no Kubernetes object", "documents that are no Kubernetes objects")
        self.noise = _Examples("line that is neither YAML nor JSON", "lines that are neither YAML nor JSON")
        self.files = _Examples("file without Kubernetes objects", "files without Kubernetes objects")
        self.folders = _Examples("hidden or linked folder", "hidden or linked folders")
        self.logs = _Examples("container log", "container logs")
        self.namesakes = _Examples("older object of the same name", "older objects of the same name")
        self.kinds: Counter[str] = Counter()

    def descriptions(self) -> list[str]:
        """A phrase for each cause, the gravest first."""
        found = [str(self.damage)] if self.damage.count else []
        if total := self.kinds.total():
            noun = "object of a kind that is" if total == 1 else "objects of kinds that are"
            found.append(f"{total:,} {noun} not shown: {_commonest(self.kinds)}")
        rest = (self.namesakes, self.strangers, self.noise, self.files, self.folders, self.logs)
        return found + [str(each) for each in rest if each.count]


def _commonest(kinds: Counter[str]) -> str:
    named = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(2 * _NAMED))
    return f"{named}, …" if len(kinds) > 2 * _NAMED else named
