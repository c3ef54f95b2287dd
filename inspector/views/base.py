"""What a view is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.audit.finding import Finding
from inspector.model.kinds import AnyKind
from inspector.model.meta import split_key
from inspector.store.dirty import Topic
from inspector.store.store import Store
from inspector.views.cells import Cell

R = TypeVar("R")
Want = tuple[AnyKind, str | None]


@dataclass(frozen=True, slots=True)
class ViewContext:
    """All that a view may read."""

    store: Store
    now: float
    auditor: Auditor
    timeline: Timeline
    patient: bool = False  # no key waits for the rows, so a search may take seconds


@dataclass(frozen=True, slots=True)
class Link:
    """A place in the app: a node, one of its tabs, and a row there."""

    node: str
    tab: str = "overview"
    row: str = ""


@dataclass(frozen=True, slots=True)
class Column(Generic[R]):
    """One column of a table: its cell, its order and its share of the width."""

    title: str
    cell: Callable[[R, ViewContext], Cell]
    _: KW_ONLY
    sort: Callable[[R, ViewContext], Any] | None = None  # the cell's text if not given; None as a value sorts last
    descending: bool = False  # the direction that is tried first
    priority: int = 5  # on a narrow screen the highest numbers go first; 0 always stays
    width: int = 40  # at most, on the screen, unless room is left over
    wide: bool = False  # only with -o wide or Ctrl-W
    right: bool = False
    narrow_cell: Callable[[R, ViewContext], Cell] | None = None  # a shorter form, for a narrow screen
    names_node: bool = False  # left out where one node's rows are shown
    needs: tuple[AnyKind, ...] = ()  # left out until one of these kinds has data
    when: Callable[[Store], bool] | None = None  # unless this holds of the cluster, it is shown only as a wide column
    # The fields of `record` that hold what the cell shows, if not the one that is named like the title. Filters compare
    # the first, in the unit that its name ends with: Bytes, Millis, Seconds or Percent.
    fields: tuple[str, ...] = ()
    value: Callable[[R], Any] | None = None  # a quicker way to the first of them than making the record


def object_name(kind: AnyKind, key: str) -> str:
    """An object as kubectl's `-o name` prints it, such as `node/a` or `deployment.apps/web`."""
    return f"{kind.kind.lower()}{'.' if kind.group else ''}{kind.group}/{split_key(key)[1]}"


class View(ABC, Generic[R]):
    """Rows are made node by node, so that a change costs the same on any cluster. Cells may read the clock."""

    name: str
    columns: Sequence[Column[R]]
    # The kinds that the rows are made from. Without any of the first `sources` there are none.
    kinds: tuple[AnyKind, ...]
    sources = 1
    # Kinds that add to the rows when something else has loaded them.
    follows: tuple[Topic, ...] = ()
    # For one node's rows, only that node's objects are asked for, of the kinds that can be.
    loads_by_node = False
    # The names that `record` gives, for CSV's header.
    fields: tuple[str, ...]
    # `get` says the preface too, under the table. Without a node it asks for that of NO_NODE.
    preface_in_get = False
    # Each row is the object that `subject` gives, so `-o name` can name it for kubectl.
    rows_are_subjects = False
    # Its rows rest on rules that differ with the server's version.
    reads_version = False
    # Each row sums up many nodes. They belong to NO_NODE, and a live table works them out again only now and then.
    sums_up = False
    # New rows come in at the top, and a cursor that is there stays there, so that they are seen.
    newest_first = False

    def wants(self, node: str | None) -> list[Want]:
        """What to load for one node's rows, or for all."""
        return [(kind, node if self.loads_by_node and kind.by_node else None) for kind in self.kinds]

    def later_kinds(self, store: Store) -> list[AnyKind]:
        """What more a command loads, depending on what it has found."""
        return []

    def usage_wants(self, node: str | None) -> list[Want]:
        """What more to load for the usage columns."""
        return []

    @abstractmethod
    def rows(self, context: ViewContext, node: str) -> Sequence[R]:
        """With NO_NODE, the rows that belong to no node."""

    @abstractmethod
    def key(self, row: R) -> str:
        """Unique among a node's rows, and the same after an update."""

    @abstractmethod
    def record(self, row: R, context: ViewContext) -> dict[str, Any]:
        """The row in JSON, YAML and CSV. These fields are public."""

    @abstractmethod
    def words(self, row: R) -> str:
        """What the filter searches."""

    @abstractmethod
    def order(self, row: R) -> Any:
        """The default sort key: trouble first."""

    def summed_nodes(self, row: R) -> Iterable[str]:
        """For a view that sums up: the row is shown if one of these is selected."""
        return ()

    def faulty(self, row: R) -> bool:
        return False

    def folded(self, row: R, context: ViewContext) -> bool:
        """Whether a row that belongs to no node stands for this one. It then shows only where rows are filtered."""
        return False

    def namespace(self, row: R) -> str | None:
        """None for a row that -n does not apply to."""
        return None

    def subject(self, row: R) -> tuple[AnyKind, str] | None:
        """The kind and key of the object whose YAML stands for the row."""
        return None

    def names(self, row: R, context: ViewContext) -> list[str]:
        """What `-o name` prints. A row that is no object gets no kind, so that kubectl cannot take it for one."""
        subject = self.subject(row) if self.rows_are_subjects else None
        return [object_name(*subject) if subject else self.record(row, context).get("name") or self.key(row)]

    def link(self, row: R, context: ViewContext) -> Link | None:
        """Where Enter leads. By default, to the row's node."""
        return None

    def findings(self, row: R, context: ViewContext) -> Sequence[Finding]:
        """Shown under the table while the cursor is on the row."""
        return ()

    def detail(self, row: R, context: ViewContext) -> list[Cell]:
        """A line or two under the table, for what the columns have no room for."""
        return []

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        """A few lines above one node's table."""
        return []

    def nothing(self, context: ViewContext) -> str:
        """What to say when all is known and there are no rows."""
        return f"No {self.name.replace('-', ' ')}."
