"""What each file of a dump held and lost. Coverage and the time of capture are worked out from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from inspector.files.dumps.layouts import DumpLocation
from inspector.model.damage import FileDamage
from inspector.model.kinds import AnyKind
from inspector.model.meta import KubeObject


@dataclass(eq=False)
class DumpedList:
    """Objects that were asked for together: the items of one list, or the other documents of one file."""

    name: str  # for messages
    objects: dict[AnyKind, dict[str, KubeObject]] = field(default_factory=dict)  # an empty list leaves its kind

    def __iter__(self) -> Iterator[KubeObject]:
        for by_key in self.objects.values():
            yield from by_key.values()

    def __len__(self) -> int:
        return sum(map(len, self.objects.values()))

    def namespaces(self, kind: AnyKind) -> set[str]:
        return {found.metadata.namespace for found in self.objects.get(kind, {}).values()} - {""}


@dataclass
class FileEvidence:
    """What one file shows of its own extent."""

    name: str
    given: str  # the path under which it was found
    location: DumpLocation
    listings: list[DumpedList] = field(default_factory=list)
    kinds: dict[AnyKind, set[str]] = field(default_factory=dict)  # with their namespaces
    lists: Counter[str] = field(default_factory=Counter)  # by kind, such as PodList
    empty_pod_lists: int = 0
    nodes: set[str] = field(default_factory=set)  # by UID
    # Kinds of which objects were lost, and from which nodes; None where that is not known.
    lost: dict[AnyKind, set[str | None]] = field(default_factory=lambda: defaultdict(set))
    broken: bool = False  # anything may have been lost
    damage: list[FileDamage] = field(default_factory=list)


def files_that_matter(files: Sequence[FileEvidence]) -> list[FileEvidence]:
    """The files that held, or may have held, objects that we read. Damage to the rest of a bundle is harmless."""
    bundles = {file.given for file in files if file.location.tool and file.kinds}
    return [file for file in files if file.kinds or file.lost or (file.broken and file.given not in bundles)]
