"""A pod may be pending because of a misspelt label or class. The two stand-ins are then spelt nearly alike too."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from inspector.analysis.scheduling.fixes import closest
from inspector.model import kinds
from inspector.model.decode import UndecodableObjectError, decode_object
from inspector.model.kinds import AnyKind
from inspector.model.node import HOSTNAME
from inspector.model.pod import Pod
from inspector.queries.anonymize.names import WORD

_KEYS, _CLASSES = "label keys", "storage classes"  # no label's key has a space
_MOST_LOOKED_UP = 200  # at a time, as each is held against all that there are


class Misspellings:
    """Gathers what the cluster offers and what is asked for, by label key."""

    def __init__(self) -> None:
        self._offered: dict[str, set[str]] = defaultdict(set)
        self._wanted: set[tuple[str, str]] = set()

    def note(self, kind: AnyKind, document: dict[str, Any]) -> None:
        spec = document.get("spec")
        spec = spec if isinstance(spec, dict) else {}
        if kind is kinds.STORAGE_CLASSES:
            self._offered[_CLASSES].add(str(document["metadata"].get("name")))
        elif kind is kinds.PVCS:
            self._wanted.add((_CLASSES, str(spec.get("storageClassName") or "")))
        elif kind is kinds.NODES and isinstance(labels := document["metadata"].get("labels"), dict):
            self._offered[_KEYS].update(labels)
            for key in labels.keys() - {HOSTNAME}:
                self._offered[key].add(str(labels[key]))
        elif kind is kinds.PODS and not spec.get("nodeName"):
            with contextlib.suppress(UndecodableObjectError):
                for key, value in _wanted_labels(decode_object(kinds.PODS, document)):
                    self._wanted |= {(_KEYS, key), (key, value)}

    def take(self) -> dict[str, str]:
        """The words that are misspelt in what was noted since the last call, each with the word that was meant."""
        absent = sorted((key, text) for key, text in self._wanted if text and text not in self._offered[key])
        self._wanted = set()
        found: dict[str, str] = {}
        for key, text in absent[:_MOST_LOOKED_UP]:
            words, meant = re.findall(WORD, text), re.findall(WORD, closest(text, sorted(self._offered[key])) or "")
            if len(words) == len(meant):
                found |= {word: other for word, other in zip(words, meant, strict=True) if word != other}
        return found


def _wanted_labels(pod: Pod) -> Iterator[tuple[str, str]]:
    yield from (pod.spec.node_selector or {}).items()
    required = pod.spec.affinity.node_affinity.required
    for term in required.node_selector_terms if required else ():
        yield from ((each.key, value) for each in term.match_expressions for value in each.values or ("",))
