"""What each node's findings are about, so that a rule for a symptom can stay silent once its cause is reported."""

from collections.abc import Collection, Iterable

from inspector.audit.finding import Finding
from inspector.model.refs import ObjectRef


class ReportedObjects:
    """The objects, other than pods, that each node's findings name."""

    def __init__(self) -> None:
        self._by_node: dict[str, frozenset[tuple[str, ObjectRef]]] = {}
        self._asked_about: set[str] = set()

    def has(self, node: str, rules: Collection[str], objects: Collection[ObjectRef]) -> bool:
        """Whether one of the rules reports one of the objects on the node."""
        self._asked_about.add(node)
        return any(rule in rules and each in objects for rule, each in self._by_node.get(node, ()))

    def publish(self, node: str, findings: Iterable[Finding]) -> bool:
        """Note a node's findings. True if they name other objects than before."""
        named = frozenset(
            (finding.rule, each)
            for finding in findings
            for each in (finding.object, *finding.related)
            if each.kind != "pod"
        )
        before = self._by_node.pop(node, frozenset())
        if named:
            self._by_node[node] = named
        return named != before

    def take_next(self, pending: set[str]) -> str:
        """Take a node to audit. One that was asked about goes first, so that its other readers are audited once."""
        while self._asked_about:
            node = self._asked_about.pop()
            if node in pending:
                pending.remove(node)
                return node
        return pending.pop()
