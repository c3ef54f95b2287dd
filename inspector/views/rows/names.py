"""Node names without the parts that they all share, for the screen. Commands, JSON and copying keep whole names."""

import re
from collections.abc import Collection, Iterable
from os.path import commonprefix

from inspector.views.cells import Cell, Span, Tone, spans

_SHORT_ENOUGH = 20
_WORD = re.compile(r"[a-z0-9][a-z0-9.-]+[a-z0-9]")
# Not inside a path, an ID or a label.
_WORD_OF_SENTENCE = re.compile(rf"(?<![^\s(]){_WORD.pattern}(?![\w/=-])")
_IP_ADDRESS = re.compile(r"[0-9.]+")


def short_names(names: Collection[str]) -> dict[str, str]:
    """A shorter form for each name that has one. No two names get the same.

    Long names lose their domain, such as `.eu-west-1.compute.internal`. If they are still long, a start that they all
    share, such as `gke-prod-default-pool-`, becomes `…`.
    """
    if all(len(name) <= _SHORT_ENOUGH for name in names):
        return {}
    short = {name: name if _IP_ADDRESS.fullmatch(name) else name.partition(".")[0] for name in names}
    if len(set(short.values())) < len(short):
        ending = _shared_start([name[::-1] for name in names], ".")[::-1]
        short = {name: name.removesuffix(ending) for name in names}
    if len(short) > 1 and any(len(each) > _SHORT_ENOUGH for each in short.values()):
        start = _shared_start(list(short.values()), "-")
        if start:
            short = {name: "…" + each.removeprefix(start) for name, each in short.items()}
    return {name: each for name, each in short.items() if each != name}


def shortened(parts: list[Span], short: dict[str, str]) -> list[Span]:
    """The text with every node's name in its short form."""
    if not short:
        return parts
    return [Span(_WORD.sub(lambda word: short.get(word[0], word[0]), text), tone) for text, tone in parts]


def shortened_in_sentences(lines: Iterable[Cell], short: dict[str, str], *, whole_once: bool = False) -> list[Cell]:
    """A page with short node names in its sentences. Headings, commands and values keep whole names.

    With `whole_once`, so does the first mention of each node.
    """
    if not short:
        return list(lines)
    seen: set[str] = set()

    def name(word: re.Match[str]) -> str:
        is_first = word[0] not in seen
        seen.add(word[0])
        return word[0] if whole_once and is_first else short.get(word[0], word[0])

    def rewritten(part: Span) -> Span:
        text, bare = _WORD_OF_SENTENCE.sub(name, part.text), part.text.strip()
        return part if part.tone is Tone.HEADING or bare in short or bare.startswith("$ ") else Span(text, part.tone)

    return [[rewritten(part) for part in spans(line)] for line in lines]


def _shared_start(names: list[str], separator: str) -> str:
    """The start that all names share, up to and with the last separator in it."""
    start = commonprefix(names)  # noqa: RUF071 (not paths)
    return start[: start.rfind(separator) + 1]
