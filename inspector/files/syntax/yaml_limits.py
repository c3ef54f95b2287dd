"""Holds a YAML document to the limits on nesting and aliases, before a parser builds anything from it.

Neither library does: deep nesting overflows their native stacks, and a few lines of aliases can fill all memory.
"""

from dataclasses import dataclass

from inspector.files import limits
from inspector.files.limits import LimitError

_NODE_OVERHEAD = 8  # so that empty values count too


@dataclass
class _Extent:
    """How large a value is once its aliases are expanded."""

    anchor: str | None = None
    characters: int = _NODE_OVERHEAD
    levels: int = 0


def check_yaml_limits(text: str) -> None:
    """Raises LimitError, or PyYAML's YAMLError if the first document cannot be measured."""
    import yaml  # 20 ms that most dumps do not need

    unclosed = [_Extent()]
    anchors: dict[str, _Extent] = {}
    repeated = 0
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        match event:
            case yaml.DocumentEndEvent():
                return
            case yaml.CollectionStartEvent():
                unclosed.append(_Extent(event.anchor))
                done = _Extent()
            case yaml.CollectionEndEvent():
                done = unclosed.pop()
                done.levels += 1
            case yaml.ScalarEvent():
                done = _Extent(event.anchor, len(event.value) + _NODE_OVERHEAD)
            case yaml.AliasEvent():
                if any(each.anchor == event.anchor for each in unclosed):
                    raise limits.too_deep()  # it holds itself
                target = anchors.get(str(event.anchor), _Extent())
                done = _Extent(None, target.characters, target.levels)
                repeated += done.characters
            case _:
                continue
        if done.anchor:
            anchors[done.anchor] = done
        parent = unclosed[-1]
        parent.characters += done.characters
        parent.levels = max(parent.levels, done.levels)
        if len(unclosed) - 1 + done.levels > limits.NESTING:
            raise limits.too_deep()
        if repeated > limits.ALIAS_CHARACTERS:
            raise LimitError(f"its aliases expand beyond the limit of {limits.ALIAS_CHARACTERS >> 20} MiB")
