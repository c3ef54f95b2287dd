"""Parses one YAML document of a dump or a snapshot into JSON's types, with yaml-rs.

yaml-rs is six times as fast as PyYAML, but has no setting that keeps an unquoted `1.10` or `007` as it is spelt, and
does not know merge keys. So such words get a prefix that makes them text, which is taken off again after parsing.
"""

import re
from functools import lru_cache
from typing import Any

import yaml_rs

from inspector.files import limits
from inspector.files.syntax.yaml_limits import check_yaml_limits

NO_BREAK_SPACES = "no-break spaces, as copied from a web page, stand for spaces: replace them"

_PREFIX = "verbatimQ7xK2mZp9"
_MERGE_KEY = f"{_PREFIX}<<"
# A word that stands at the end of a value or a key. It begins with a set of characters, which makes the search fast.
_WORD = re.compile(r"[-+._0-9TF<](?<![^\s\[{,].)[\w.+<-]*+(?=[ \t]*(?:[\n,\]}#]|:\s|\Z))", re.ASCII)
# Text in which a separator is a space, what may begin such a word is 0, and all else is x. A search for " 0" in it
# is three times as fast as one for _WORD.
_SHAPE_OF = dict.fromkeys(b" \t\n\r\f\v[{,", ord(" ")) | dict.fromkeys(b"-+._0123456789TF<", ord("0"))
_SHAPES = bytes(_SHAPE_OF.get(each, ord("x")) for each in range(256))
_WORD_SHAPE = re.compile(rb" 0[0x]")
_NOT_TEXT = re.compile(
    r"True|TRUE|False|FALSE|<<|[-+_]*(?:0_*[xob][\da-fA-F_]+|0_*[XOB][\da-fA-F_]+|\.(?i:inf|nan)"
    r"|(?=[._]*\d)[\d_]*+\.?[\d_]*+(?:[eE][-+_]*\d[\d_]*)?)"
)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]+(?:e[-+][0-9]+)?")
# A document with neither of these is within the limits, and need not be measured.
_ANCHOR = re.compile(r"&(?<![^\s\[{,:]&)[^\s&]")
_FAR_INDENTED = re.compile(rf"\n[-?: \t]{{{limits.NESTING}}}")
_NO_BREAK_INDENT = re.compile(r"^[ -]*(?:[\w./-]+:)?\xa0", re.MULTILINE)


class YAMLSyntaxError(ValueError):
    """The message names the cause and quotes nothing from the file. `line` counts from 0."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def load_yaml(text: str) -> Any:
    """Raises YAMLSyntaxError or LimitError."""
    if "\0" in text:  # yaml-rs would take it for the end
        raise YAMLSyntaxError("it holds a NUL character", text.count("\n", 0, text.index("\0")))
    if _FAR_INDENTED.search(f"\n{text}") or ("*" in text and _ANCHOR.search(text)):
        _measure(text)
    prefixed = _WORD.sub(_prefixed, text) if _needs_prefixes(text) else text
    no_break = _NO_BREAK_INDENT.search(text) if "\xa0" in text else None
    try:
        value = yaml_rs.loads(prefixed, parse_datetime=False)
    except (ValueError, TypeError) as error:
        raise (_no_break_error(no_break) if no_break else _syntax_error(error)) from None
    if no_break and _has_no_break_key(value):
        raise _no_break_error(no_break)
    return value if len(prefixed) == len(text) else _without_prefix(value)


def _measure(text: str) -> None:
    import yaml

    try:
        check_yaml_limits(text)
    except yaml.MarkedYAMLError as error:
        raise YAMLSyntaxError(str(error.problem), error.problem_mark.line if error.problem_mark else 0) from None
    except yaml.YAMLError:
        raise YAMLSyntaxError("it holds a control character", 0) from None


def _needs_prefixes(text: str) -> bool:
    shapes = f" {text}".encode("ascii", "replace").translate(_SHAPES)
    for shape in _WORD_SHAPE.finditer(shapes):
        if (word := _WORD.match(text, shape.start())) and _prefixed(word) != word[0]:
            return True
    return False


def _prefixed(match: re.Match[str]) -> str:
    return _keep_spelling(match[0])


@lru_cache(maxsize=1024)
def _keep_spelling(word: str) -> str:
    """A number stays one if it would be written the same way again."""
    if _INTEGER.fullmatch(word) or not _NOT_TEXT.fullmatch(word):
        return word
    if _FLOAT.fullmatch(word) and repr(float(word)) in (word, word.replace(".0e", "e")):
        return word
    return _PREFIX + word


def _without_prefix(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(_PREFIX, "")
    if isinstance(value, list):
        return [_without_prefix(item) for item in value]
    if not isinstance(value, dict):
        return value
    merged = _without_prefix(value.pop(_MERGE_KEY, []))
    mapping = {_without_prefix(key): _without_prefix(item) for key, item in value.items()}
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, dict):
            raise YAMLSyntaxError("only mappings can be merged", 0)
        mapping = other | mapping
    return mapping


def _has_no_break_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(str(key).startswith("\xa0") or _has_no_break_key(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(_has_no_break_key, value))
    return False


def _no_break_error(found: re.Match[str]) -> YAMLSyntaxError:
    return YAMLSyntaxError(NO_BREAK_SPACES, found.string.count("\n", 0, found.start()))


def _syntax_error(error: Exception) -> Exception:
    """yaml-rs gives the place in its first line and the cause in its last. Between them it quotes the file."""
    message = str(error)
    if message.startswith("duplicate mapping key"):
        return YAMLSyntaxError("a key appears twice in the object that begins here", 0)
    place = re.match(r"YAML parse error at line (\d+)", message)
    if place is None:
        return YAMLSyntaxError("a key or a tagged value is not one that JSON has", 0)
    cause = message.rpartition("\n")[2]
    if cause == "recursion limit exceeded":
        return limits.too_deep()
    return YAMLSyntaxError(cause, int(place[1]) - 1)
