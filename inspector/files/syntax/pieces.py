"""What a text is cut into. A list's items come one at a time, before the document that holds them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Item:
    """One member of a list."""

    value: Any
    line: int


@dataclass(frozen=True, slots=True)
class Document:
    """A YAML or JSON document. Of a list, it is what is left without the items that came before it."""

    value: Any
    line: int


@dataclass(frozen=True, slots=True)
class Damage:
    """Text that could not be parsed."""

    cause: str
    line: int
    # The one object that was lost. Without it, there is no telling what was.
    text: str = ""


@dataclass(frozen=True, slots=True)
class Noise:
    """Lines that are neither YAML nor JSON, such as a prompt."""

    line: int
    lines: int


@dataclass(frozen=True, slots=True)
class Log:
    """A container's log inside the output of `kubectl cluster-info dump`."""


Piece = Item | Document | Damage | Noise | Log
