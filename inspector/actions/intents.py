"""What the user asks of a node, in kubectl's syntax. It is checked here, before anything is sent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspector.actions.edits import CORDON, Edit, Field, Slot, edit, values
from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
from inspector.model.errors import InputError, RefusedError
from inspector.model.node import OUT_OF_SERVICE, Node
from inspector.model.suggestion import did_you_mean

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
_SUBDOMAIN = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
_ANNOTATIONS_LIMIT = 256 * 1024
_FIELDS: dict[str, Field] = {"label": "label", "annotate": "annotation"}


@dataclass(frozen=True)
class NodePatchIntent:
    """The values that some of a node's keys should have."""

    action: str
    wanted: Mapping[Slot, str | None]  # None removes; a taint without an effect stands for all of that key
    overwrite: bool = False
    # For undo: the values that we left there. Any other is someone else's.
    expected: Mapping[Slot, str | None] = field(default_factory=dict)

    @property
    def touches_fence(self) -> bool:
        return any(slot[:2] == ("taint", OUT_OF_SERVICE) for slot in self.wanted)

    def edits(self, node: Node) -> tuple[Edit, ...]:
        """What must change on this node. Raises RefusedError where kubectl would refuse."""
        now, found = values(node), {}
        for wanted, after in self.wanted.items():
            for slot in self._slots(wanted, after, now):
                change = edit(slot, now.get(slot), after)
                if change.before != after:
                    self._check(change)
                    found[slot] = change
        return tuple(found.values())

    def _slots(self, wanted: Slot, after: str | None, now: Mapping[Slot, str]) -> list[Slot]:
        if wanted[0] != "taint" or after is not None:
            return [wanted]
        present = [slot for slot in now if slot[:2] == wanted[:2] and wanted[2] in ("", slot[2])]
        if not present and self.action == "taint":
            raise RefusedError(f"it has no {edit(wanted, None, None).subject}")
        return present

    def _check(self, change: Edit) -> None:
        current = change.worded(change.before)
        if change.slot in self.expected:
            if change.before != self.expected[change.slot]:
                ours = change.worded(self.expected[change.slot])
                raise RefusedError(f"someone else has since changed {change.subject} from {ours} to {current}")
        elif change.before is not None and change.after is not None and not self.overwrite:
            raise RefusedError(f"{change.subject} is already {current}; --overwrite replaces it")


CORDONING = NodePatchIntent("cordon", {CORDON: "true"})
UNCORDONING = NodePatchIntent("uncordon", {CORDON: None})
FENCING = NodePatchIntent("fence", {("taint", OUT_OF_SERVICE, "NoExecute"): "nodeshutdown"}, overwrite=True)
UNFENCING = NodePatchIntent("unfence", {("taint", OUT_OF_SERVICE, ""): None})
WITHOUT_ARGUMENTS = {intent.action: intent for intent in (CORDONING, UNCORDONING, FENCING, UNFENCING)}


def parse_intent(action: str, words: Sequence[str], *, overwrite: bool = False) -> NodePatchIntent:
    """The intent behind the arguments of label, annotate or taint. Raises InputError."""
    if not words:
        example = "key=value:Effect or key-" if action == "taint" else "key=value or key-"
        raise InputError(f"say what to change: {example}")
    wanted: dict[Slot, str | None] = {}
    for word in words:
        slot, value = _taint(word) if action == "taint" else _pair(word, _FIELDS[action])
        for other, other_value in wanted.items():
            if other[:2] == slot[:2] and (other == slot or not other[2] or not slot[2]) and other_value != value:
                raise InputError(f"{slot[1]} is given twice, with different meanings")
        wanted[slot] = value
    if sum(len(slot[1]) + len(value.encode()) for slot, value in wanted.items() if value) > _ANNOTATIONS_LIMIT:
        raise InputError("a node's annotations may hold at most 256 KiB")
    return NodePatchIntent(action, wanted, overwrite)


def reversal(edits: Sequence[Edit]) -> NodePatchIntent:
    """The intent that takes these edits back, as long as nobody has changed their keys since."""
    return NodePatchIntent(
        "undo", {each.slot: each.before for each in edits}, expected={each.slot: each.after for each in edits}
    )


def check_object_name(what: str, name: str) -> str:
    if not _is_subdomain(name):
        raise InputError(f"{name!r} cannot be the name of a {what}: use lower-case letters, digits, '-' and '.'")
    return name


def _pair(word: str, what: Field) -> tuple[Slot, str | None]:
    key, equals, value = word.partition("=")
    if not equals and not key.endswith("-"):
        raise InputError(f"{word!r} is neither key=value nor key-")
    key = key if equals else key[:-1]
    _check_key(key, what)
    if what == "label":
        _check_value(value, key)
    elif any("\ud800" <= character <= "\udfff" for character in value):
        raise InputError(f"the value of {key} is not UTF-8 text")
    elif equals and key == CRI_SOCKET:
        _check_cri_socket(value)
    return (what, key, ""), value if equals else None


def _taint(word: str) -> tuple[Slot, str | None]:
    removes = word.endswith("-")
    pair, colon, effect = word.removesuffix("-").partition(":")
    if not colon and (not removes or "=" in pair):
        raise InputError(f"{word!r} is not key=value:Effect, key:Effect, key:Effect- or key-")
    if colon and effect not in EFFECTS:
        hint = did_you_mean(effect.title(), EFFECTS) or f" Use {', '.join(EFFECTS)}."
        raise InputError(f"{effect!r} is not an effect.{hint}")
    key, _, value = pair.partition("=")
    _check_key(key, "taint")
    _check_value(value, key)
    return ("taint", key, effect), None if removes else value


def _check_key(key: str, what: Field) -> None:
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name):
        raise InputError(f"{key!r} is not a valid {what} key: its name must be {_NAME_RULE}")
    if slash and not _is_subdomain(prefix.lower() if what == "annotation" else prefix):
        raise InputError(f"{key!r} is not a valid {what} key: the part before '/' must be a lower-case DNS name")


def _check_value(value: str, key: str) -> None:
    if value and not _NAME.fullmatch(value):
        raise InputError(f"{value!r} is not a valid value for {key}: it must be {_NAME_RULE}")


def _check_cri_socket(value: str) -> None:
    if not re.fullmatch(r"(?:unix:///|npipe://)\S*[^\s/]", value) or not value.isprintable():
        example = f"unix://{value}" if re.fullmatch(r"/\S+", value) else "unix:///run/containerd/containerd.sock"
        raise InputError(f"{value!r} is not a CRI socket: give a unix:// or npipe:// URL such as {example}")


def _is_subdomain(name: str) -> bool:
    return len(name) <= 253 and bool(_SUBDOMAIN.fullmatch(name))
