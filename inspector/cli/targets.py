"""Nodes and pods as kubectl's users name them."""

from collections.abc import Sequence

from inspector.actions.intents import check_object_name
from inspector.model.errors import InputError

_NODE_WORDS = ("node", "nodes", "no")
_POD_WORDS = ("pod", "pods", "po")


def split_changes(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The words that name nodes, and the changes that follow them. No node's name has '=' or ':', or ends in '-'."""
    is_change = ("=" in word or ":" in word or word.endswith("-") for word in words)
    first = next((at for at, found in enumerate(is_change) if found), len(words))
    return words[:first], words[first:]


def node_names(words: Sequence[str], selector: str | None) -> list[str]:
    """The names of the nodes, or none if the selector chooses them."""
    if selector is not None and not selector.strip():
        raise InputError("the selector is empty, and would choose every node")
    if words and words[0] in _NODE_WORDS and (len(words) > 1 or selector):
        words = words[1:]
    if bool(words) == bool(selector):
        raise InputError("name nodes or give -l, not both" if words else "name a node, or choose some with -l")
    return list(dict.fromkeys(check_object_name("node", _without_kind(word)) for word in words))


def _without_kind(word: str) -> str:
    kind, slash, name = word.partition("/")
    return name if slash and kind in _NODE_WORDS else word


def pod_name(words: Sequence[str], namespace: str | None) -> tuple[str | None, str]:
    """The namespace, if one was given, and the name."""
    if len(words) == 2 and words[0] in _POD_WORDS:
        words = words[1:]
    if len(words) != 1:
        raise InputError("name one pod, as NAMESPACE/POD or with -n")
    parts = words[0].split("/")
    if len(parts) > 1 and parts[0] in _POD_WORDS:
        del parts[0]
    if len(parts) > 2:
        raise InputError(f"{words[0]!r} is not POD or NAMESPACE/POD")
    if len(parts) == 2:
        if namespace not in (None, parts[0]):
            raise InputError(f"the pod is in {parts[0]}, but -n says {namespace}")
        namespace = parts[0]
    if namespace is not None:
        check_object_name("namespace", namespace)
    return namespace, check_object_name("pod", parts[-1])
