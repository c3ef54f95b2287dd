"""Keeps the findings current as the store changes and time passes."""

from collections import Counter
from collections.abc import Sequence

from inspector.audit.finding import Finding, Severity
from inspector.config.settings import Settings
from inspector.store.store import Store


class Auditor:
    """Calls `store.touch(FINDINGS, nodes)` for the nodes whose findings changed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._findings: dict[str, list[Finding]] = {}
        self.counts: Counter[Severity] = Counter()
        self.settled = False  # every node has been looked at once
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings

    def step(self, now: float, deadline: float) -> bool:
        """Work until `time.monotonic()` passes the deadline. True if more is left."""
        self.settled = True
        return False

    def on_node(self, node: str) -> Sequence[Finding]:
        """The worst first."""
        return self._findings.get(node, ())

    def about(self, node: str, *objects: str) -> list[Finding]:
        """The findings, of any node, that explain a row of this node."""
        return [each for each in self.on_node(node) if each.object in objects or set(each.related) & set(objects)]
