"""Finds the YAML and JSON documents in a text, among prompts, fences and logs."""

import re
from collections.abc import Iterator

from inspector.files.syntax.pieces import Damage, Log, Noise, Piece
from inspector.files.syntax.scanner import Scanner
from inspector.files.syntax.split_json import split_json
from inspector.files.syntax.split_yaml import CHATTER, KEY, split_flow_yaml, split_yaml

_STARTS = {
    "blank": r"[ \t]*(?:\n|#|\Z)|%YAML|%TAG| *(?:```|~~~)",
    "marker": r" *(?:---|\.\.\.)(?=\s|\Z)[ \t]*|\ufeff",  # files that were joined with cat have a mark each
    "log": r"==== START logs for ",
    "json": r"""[ \t]*(?:\{\s*(?:["}]|\Z)|\[\s*(?:\{\s*"|["\]]))""",
    "json_without_top": r"""[ \t]+(?:"[^"\n]+": [^\n]{0,250}[,{\[]|[}\]],?)\n""",
    "flow": r" *(?:\[\s*)?\{\s*[\w'#]",
    "yaml": rf" *(?!{CHATTER})(?:- +|-\n +)?{KEY}",
}
_START = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _STARTS.items()))
_NEXT_START = re.compile(rf"\n(?={'|'.join(_STARTS.values())})")
_NEXT_CONTENT = re.compile(r"\n(?=[ \t]{0,300}[^\s#])")
_NEXT_JSON_OBJECT = re.compile(r'\n(?= *\{\s*"(?:apiVersion|kind|metadata)"|[^\s}\]])')
# A log that lacks its last newline has this on the same line.
_LOG_END = re.compile(r"==== END logs for [^\n]{0,700}====")


def split(scanner: Scanner) -> Iterator[Piece]:
    """The pieces of the whole text, in order."""
    while ahead := scanner.peek():
        start = _START.match(ahead)
        if start is None:
            line = scanner.line
            scanner.skip_through(_NEXT_START)
            yield Noise(line, max(1, scanner.line - line))
            continue
        match start.lastgroup:
            case "blank":
                scanner.skip_through(_NEXT_CONTENT)
            case "marker":
                scanner.position += start.end()
            case "log":
                scanner.skip_through(_LOG_END)
                yield Log()
            case "json":
                yield from split_json(scanner)
            case "json_without_top":
                yield Damage("truncated: the beginning of this JSON is missing", scanner.line)
                scanner.skip_through(_NEXT_JSON_OBJECT)
            case "flow":
                yield from split_flow_yaml(scanner)
            case _:
                yield from split_yaml(scanner)
