"""One YAML document, cut by indentation so that the items of a list are parsed one at a time."""

import re
from collections.abc import Iterator
from functools import lru_cache

from inspector.files.format import END_KIND
from inspector.files.limits import check_object_size
from inspector.files.syntax.pieces import Damage, Document, Item, Piece
from inspector.files.syntax.scanner import Scanner
from inspector.files.syntax.yaml_load import YAMLSyntaxError, load_yaml

KEY = r"""["']?([a-z]\w*)["']? *:(?:\s|\Z)"""
# What shells and kubectl print between two outputs. Any other stray line inside a document is a syntax error.
CHATTER = (
    r"(?i:warning|error)(?::| from server)|[EWI]\d{4} \d\d:|No resources found|Unable to connect"
    r"|[$%>\u276f\u279c](?:\s|\Z)|PS [^\n]*>|[A-Z]:\\[^\n]*>|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[^\n]*[$#%]|kubectl |oc "
)
_KEY = re.compile(KEY)
_END = re.compile(rf"(?:---|\.\.\.)(?:\s|\Z)|```|~~~|\ufeff|==== START|\{{\s*\"|{CHATTER}")
_DASH = re.compile(r"-(?:\s|\Z)")
_ITEMS = re.compile(r"""["']?items["']? *: *(?:#.*)?\n""")
_ANCHOR = re.compile(r"&(?<=[:-] &)[\w-]+\s")
_CONTENT = re.compile(r"\n(?= *[^\s#])")
_LINE_END = re.compile(r"\n")
_LIST_KIND = re.compile(r"""["']?kind["']? *: *["']?\w*List\b""")
_END_KIND = re.compile(rf"""["']?kind["']? *: *["']?{END_KIND}\b""")
_FLOW_END = re.compile(r"\n(?=---|\.\.\.|```)")
# An object as we and kubectl write it, up to the marker of the next one. None of the cases in `_split_by_keys` apply.
_PLAIN_OBJECT = re.compile(
    rf"apiVersion: [\w./-]+\nkind: (?!{END_KIND})\w+\n"
    rf"(?:(?!apiVersion:|kind:|items:|{CHATTER})[a-z]\w*:(?: .*+)?\n(?:(?: |- ).*+\n)*+)++(?=---\n)"
)


@lru_cache(maxsize=16)
def _outdented(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n(?= {{0,{indent}}}[^\s#])" if indent else r"\n(?=[^\s#])")


def split_flow_yaml(scanner: Scanner) -> Iterator[Piece]:
    """A document in braces, as `kubectl get -o kyaml` prints."""
    yield from _parse([(scanner.line, scanner.take_through(_FLOW_END))])


def split_yaml(scanner: Scanner) -> Iterator[Piece]:
    """A document in block style. It ends at a marker, or where another output or a prompt begins."""
    if plain := _PLAIN_OBJECT.match(scanner.text, scanner.position):
        return _parse([(scanner.line, scanner.take_to(plain.end()))])
    return _split_by_keys(scanner)


def _split_by_keys(scanner: Scanner) -> Iterator[Piece]:
    parts: list[tuple[int, str]] = []  # all but the items, each with its first line
    keys: list[str] = []
    held: tuple[int, str] | None = None  # an item is known to be whole only by what follows it
    size, margin, dash = 0, -1, -1
    in_items = anchored = list_ended = is_snapshot_end = False
    while ahead := scanner.peek():
        body = ahead.lstrip(" ")
        line, indent = scanner.line, len(ahead) - len(body)
        key, is_item = _KEY.match(body), _DASH.match(body)
        if margin < 0:
            margin, in_items = indent, bool(is_item)
        elif indent < margin or _END.match(body) or (key and key[1] in ("apiVersion", "kind") and key[1] in keys):
            break  # a second `kind` begins an output that was appended with >>
        elif list_ended and not key:
            break  # a stray line cannot have cut an item in two
        if held and (key or is_item):
            yield _item(*held)
        held = None
        if in_items and is_item and not anchored and dash in (-1, indent):
            dash, text = indent, scanner.take_through(_outdented(indent))
            if not _ANCHOR.search(text):
                held = (line, text)
                continue
        elif not anchored and _ITEMS.match(body):
            in_items, text = True, scanner.take_through(_CONTENT)
        elif is_snapshot_end and key and key[1] == "objects":
            parts.append((line, scanner.take_through(_LINE_END)))
            if "metadata" in keys:
                break  # this is a snapshot's last line, whatever follows it
            continue
        else:
            in_items, text = in_items and not key, scanner.take_through(_outdented(margin))
        if key:
            keys.append(key[1])
            list_ended = list_ended or ("items" in keys and _LIST_KIND.match(body) is not None)
            is_snapshot_end = is_snapshot_end or _END_KIND.match(body) is not None
        # Later items may refer to an anchor, so from here on they are parsed together.
        anchored = anchored or _ANCHOR.search(text) is not None
        parts.append((line, text))
        size += len(text)
        check_object_size(size)
    if keys == ["apiVersion", "items"]:
        yield Damage("truncated: the list ends without its kind", scanner.line)
        yield Document(None, scanner.line)
        return
    if held:
        yield _item(*held)
    if parts:
        yield from _parse(parts, one_object=dash < 0)
    else:
        yield Document([], scanner.line)


def _item(line: int, text: str) -> Item | Damage:
    try:
        value = load_yaml(text)
    except YAMLSyntaxError as error:
        return Damage(f"YAML syntax error: {error}", line + error.line, text)
    return Item(value[0] if isinstance(value, list) and len(value) == 1 else value, line)


def _parse(parts: list[tuple[int, str]], one_object: bool = True) -> Iterator[Piece]:
    text = "".join(part for _, part in parts)
    try:
        value = load_yaml(text)
    except YAMLSyntaxError as error:
        value = None
        yield Damage(f"YAML syntax error: {error}", _line_in_file(parts, error.line), text if one_object else "")
    yield Document(value, parts[0][0])


def _line_in_file(parts: list[tuple[int, str]], offset: int) -> int:
    for line, text in parts[:-1]:
        if offset < text.count("\n"):
            return line + offset
        offset -= text.count("\n")
    return parts[-1][0] + offset
