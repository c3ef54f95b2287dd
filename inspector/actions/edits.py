"""A change to a node as single keys with their values before and after, so that it can be checked and reversed."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec

from inspector.model.commands import Commands
from inspector.model.node import OUT_OF_SERVICE, Node, Taint

Field = Literal["unschedulable", "label", "annotation", "taint"]
Slot = tuple[Field, str, str]  # the field, the key, and a taint's effect
CORDON: Slot = ("unschedulable", "", "")
_VERBS = {"label": "label", "annotation": "annotate", "taint": "taint"}


class Edit(msgspec.Struct, frozen=True, omit_defaults=True):
    """One key's change. None is absent, and a cordoned node's `unschedulable` is "true"."""

    field: Field
    before: str | None
    after: str | None
    key: str = ""
    effect: str = ""

    @property
    def slot(self) -> Slot:
        return (self.field, self.key, self.effect)

    @property
    def subject(self) -> str:
        key = f"{self.key}:{self.effect}" if self.effect else self.key
        return f"{self.field} {key}".strip()

    @property
    def out_of_service(self) -> bool:
        return self.field == "taint" and self.key == OUT_OF_SERVICE

    def reversed(self) -> "Edit":
        return msgspec.structs.replace(self, before=self.after, after=self.before)

    def worded(self, value: str | None) -> str:
        if self.field == "unschedulable":
            return value or "false"
        if value is None:
            return "(absent)"
        return str(Taint(self.key, value, self.effect)) if self.field == "taint" else value or '""'

    def argument(self) -> str:
        """The change as kubectl label, annotate or taint takes it."""
        if self.field != "taint":
            return f"{self.key}-" if self.after is None else f"{self.key}={self.after}"
        return f"{self.key}:{self.effect}-" if self.after is None else self.worded(self.after)

    def __str__(self) -> str:
        subject = "taint" if self.field == "taint" else self.subject
        return f"{subject}: {self.worded(self.before)} → {self.worded(self.after)}"


def values(node: Node) -> dict[Slot, str]:
    """All that an action can change on a node."""
    found: dict[Slot, str] = {CORDON: "true"} if node.spec.unschedulable else {}
    found.update({("label", key, ""): value for key, value in node.metadata.labels.items()})
    found.update({("annotation", key, ""): value for key, value in node.metadata.annotations.items()})
    found.update({("taint", taint.key, taint.effect): taint.value for taint in node.spec.taints})
    return found


def edit(slot: Slot, before: str | None, after: str | None) -> Edit:
    return Edit(slot[0], before, after, slot[1], slot[2])


def differences(before: Node, after: Node) -> tuple[Edit, ...]:
    old, new = values(before), values(after)
    return tuple(edit(slot, old.get(slot), new.get(slot)) for slot in old | new if old.get(slot) != new.get(slot))


def hold(edits: Iterable[Edit], node: Node) -> bool:
    """Whether the node shows all these changes."""
    now = values(node)
    return all(now.get(each.slot) == each.after for each in edits)


def merge_patch(node: Node, edits: Sequence[Edit]) -> dict[str, Any]:
    """The patch for these edits. Its UID and resource version make the server refuse it if the node has changed."""
    metadata: dict[str, Any] = {"uid": node.metadata.uid, "resourceVersion": node.metadata.resource_version}
    spec: dict[str, Any] = {}
    for each in edits:
        if each.field == "unschedulable":
            spec["unschedulable"] = True if each.after else None
        elif each.field == "taint":
            spec["taints"] = msgspec.json.decode(msgspec.json.encode(_taints(node, edits))) or None
        else:
            metadata.setdefault(f"{each.field}s", {})[each.key] = each.after
    return {"metadata": metadata, "spec": spec} if spec else {"metadata": metadata}


def edited(node: Node, edits: Sequence[Edit]) -> Node:
    """The node as the patch should leave it, for a preview that may not ask the server."""
    changed = values(node) | {each.slot: each.after for each in edits}
    now = {slot: value for slot, value in changed.items() if value is not None}
    labels = {key: value for (field, key, _), value in now.items() if field == "label"}
    annotations = {key: value for (field, key, _), value in now.items() if field == "annotation"}
    replace = msgspec.structs.replace
    spec = replace(node.spec, unschedulable=CORDON in now, taints=_taints(node, edits))
    return replace(node, metadata=replace(node.metadata, labels=labels, annotations=annotations), spec=spec)


def kubectl_commands(flags: tuple[str, ...], changes: Iterable[tuple[str, Sequence[Edit]]]) -> list[str]:
    """The commands that make these edits to these nodes. Nodes with the same edits share one."""
    nodes_by_words: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for name, edits in changes:
        for field in dict.fromkeys(each.field for each in edits):
            group = [each for each in edits if each.field == field]
            if field == "unschedulable":
                nodes_by_words.setdefault((("cordon" if group[0].after else "uncordon",), ()), []).append(name)
                continue
            words = [each.argument() for each in group]
            if any(None not in (each.before, each.after) for each in group):
                words.append("--overwrite")
            nodes_by_words.setdefault(((_VERBS[field], "nodes"), tuple(words)), []).append(name)
    return [Commands(flags).kubectl(*verb, *names, *words) for (verb, words), names in nodes_by_words.items()]


def _taints(node: Node, edits: Sequence[Edit]) -> tuple[Taint, ...]:
    """The node's taints after the edits: new ones first, as kubectl orders them."""
    touched = {(each.key, each.effect): each.after for each in edits if each.field == "taint"}
    added = (Taint(key, value, effect) for (key, effect), value in touched.items() if value is not None)
    return (*added, *(taint for taint in node.spec.taints if (taint.key, taint.effect) not in touched))
