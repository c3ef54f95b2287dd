"""Which nodes have which symptom, by their own findings, so that an incident can stand for them."""

from collections.abc import Iterable, Mapping

from inspector.analysis.nodes.incidents import FEWEST_NODES
from inspector.analysis.nodes.symptom import Symptom
from inspector.audit.finding import Finding, Severity


class SickNodes:
    """The warnings and worse that have a symptom, by symptom and node."""

    def __init__(self) -> None:
        self._by_symptom: dict[Symptom, dict[str, Finding]] = {}
        self._by_node: dict[str, dict[Symptom, Finding]] = {}

    def groups(self) -> list[tuple[Symptom, Mapping[str, Finding]]]:
        """The symptoms that enough nodes have for an incident, each with its nodes' findings."""
        return [(each, self._by_symptom[each]) for each in sorted(self._by_symptom) if self._is_common(each)]

    def consequences(self, symptom: Symptom, nodes: Iterable[str]) -> list[Finding]:
        """These nodes' findings that follow from the symptom."""
        return [each for node in nodes for each in self._by_node[node].values() if each.follows_from == symptom]

    def publish(self, node: str, findings: Iterable[Finding]) -> bool:
        """Note a node's findings. True if that may change an incident."""
        new = {each.symptom: each for each in findings if each.symptom and each.severity > Severity.INFO}
        old = self._by_node.pop(node, {})
        if new:
            self._by_node[node] = new
        if new == old:
            return False
        was_common = any(map(self._is_common, old))
        for symptom in old:
            del self._by_symptom[symptom][node]
            if not self._by_symptom[symptom]:
                del self._by_symptom[symptom]
        for symptom, finding in new.items():
            self._by_symptom.setdefault(symptom, {})[node] = finding
        return was_common or any(map(self._is_common, new))

    def _is_common(self, symptom: Symptom) -> bool:
        return len(self._by_symptom[symptom]) >= FEWEST_NODES
