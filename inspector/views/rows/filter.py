"""The filter language of the app and of `get --where`. docs/filters.md describes it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from inspector.model.errors import InputError
from inspector.model.selectors import parse_selector
from inspector.views.base import View, ViewContext
from inspector.views.catalog import view_named
from inspector.views.rows.conditions import ORDERINGS, equals, ordered, wildcard
from inspector.views.rows.fields import Field, Reading, field_named, find_field, no_such_field
from inspector.views.rows.selection import node_matches

LONGEST_FILTER = 4000
_ROWS_SAMPLED = 50
_NAME = r"[A-Za-z][\w./-]*"
_SIGN = r"!=|>=|<=|==|=|>|<"
_QUOTED = r""""[^"]*"|(?<![^\s|!=])'[^']*'"""
_PIECE = rf"""(?:{_QUOTED}|[^\s"|])+"""
_OPTION = re.compile(rf"{_QUOTED}|(?<!\S)(?P<option>^-l|-l(?=\s)|-g(?=\s))")
# Spaces around a sign or a bar do not count, and a comma before another condition is a space.
_LOOSE = re.compile(rf"(?P<quoted>{_QUOTED})|\s*(?P<joint>{_SIGN}|\|)\s*|,(?=\s*!?{_NAME}\s*(?:{_SIGN}))")
_TERM = re.compile(rf"(?:{_PIECE}|\|)+")
_CONDITION = re.compile(rf"(?P<name>{_NAME})(?P<sign>{_SIGN})(?P<operand>.*)")

_Test = Callable[[Reading, str], bool]  # is also given the row's words, in lower case


class FilterRow(NamedTuple):
    """A row that the filter may look at while it is parsed."""

    node: str
    row: Any
    words: str


@dataclass(frozen=True, eq=False)
class Term:
    """One part of a filter, between spaces."""

    test: _Test
    fields: tuple[Field, ...] = ()
    of_node: bool = False  # the answer is the same for all rows of a node


@dataclass(frozen=True)
class Filter:
    """A parsed filter. A row passes if it has every wanted word, no unwanted one, and meets every term."""

    wanted: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()

    @property
    def reads_fields(self) -> bool:
        """Then it is slower, and its answer can change with time alone."""
        return any(term.fields for term in self.terms)

    def has_words(self, words: str) -> bool:
        for word in self.wanted:
            if word not in words:
                return False
        return not (self.unwanted and any(word in words for word in self.unwanted))

    def on_node(self, view: View[Any], context: ViewContext, node: str) -> Callable[[Any, str], bool]:
        """The test of one node's rows, each with its words in lower case."""
        if not self.terms:
            return lambda _, words: self.has_words(words)
        answers: dict[Term, bool] = {}

        def meets(term: Term, reading: Reading, words: str) -> bool:
            if not term.of_node or term not in answers:
                answers[term] = term.test(reading, words)
            return answers[term]

        def test(row: Any, words: str) -> bool:
            reading = Reading(view, context, node, row)
            return self.has_words(words) and all(meets(term, reading, words) for term in self.terms)

        return test


def parse_filter(
    text: str, view: View[Any], context: ViewContext, rows: Callable[[], Iterable[FilterRow]] = tuple
) -> Filter:
    """Raises InputError, which names the mistake. With the table's `rows`, more mistakes can be told."""
    if len(text) > LONGEST_FILTER:
        raise InputError(f"a filter can have at most {LONGEST_FILTER:,} characters.")
    text, terms = text.strip(), []
    if found := next((each for each in _OPTION.finditer(text) if each["option"]), None):
        make = _label_selector if found["option"] == "-l" else _group
        text, terms = text[: found.start()], [make(text[found.end() :].strip(), context)]
    if '"' in re.sub(_QUOTED, "", text):
        raise InputError('a " is not closed.')
    parts = _TERM.findall(_LOOSE.sub(lambda each: each["quoted"] or each["joint"] or " ", " ".join(text.splitlines())))
    _refuse_other_languages(parts)
    wanted, unwanted, parser = list[str](), list[str](), _Parser(view, context, rows)
    for part in parts:
        negated = part.startswith("!") and not part.startswith("!=")
        body = part.removeprefix("!") if negated else part
        if re.search(r"""[|*"'=<>]""", body):
            terms.append(parser.term(body, negated=negated))
        elif part not in ("!", "-"):  # on the way to a longer one
            (unwanted if negated else wanted).append(body.lower())
    return Filter(tuple(wanted), tuple(unwanted), tuple(terms))


def names_in(text: str) -> list[str]:
    """The fields that a filter seems to name, for deciding what to load before it is parsed."""
    return re.findall(rf"({_NAME})\s*(?:{_SIGN})", text[:LONGEST_FILTER])


def quoted(value: str) -> str:
    """The value as a filter has to spell it."""
    if value and not re.search(r"""[\s|*"',=<>~]""", value):
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def group_name(by: Field, reading: Reading) -> str:
    """The name of the row's group."""
    return ",".join(by.texts(reading))


def _refuse_other_languages(parts: Sequence[str]) -> None:
    if any(_CONDITION.fullmatch(part.removeprefix("!")) for part in parts):
        for part in parts:
            if part.lower() in ("and", "&&", "&", "or", "not") or part.startswith("("):
                raise InputError(f"{part!r} is not part of a filter. A space means and, | means or, and ! means not.")


def _label_selector(text: str, _: ViewContext) -> Term:
    selector = parse_selector(text)
    return Term(lambda reading, _: node_matches(reading.context.store, reading.node, selector), of_node=True)


def _group(text: str, context: ViewContext) -> Term:
    name, _, value = text.partition("=")
    by = field_named(view_named("nodes"), context.store, name)

    def test(reading: Reading, _: str) -> bool:
        return (group_name(by, reading.of_node) if reading.of_node else "") == value

    return Term(test, (by,), of_node=True)


def _unquoted(text: str) -> tuple[str, bool]:
    """The text without its quotes, and whether it had any."""
    bare = re.sub(_QUOTED, lambda each: each[0][1:-1], text)
    return bare, bare != text


@dataclass
class _Parser:
    view: View[Any]
    context: ViewContext
    rows: Callable[[], Iterable[FilterRow]]

    def term(self, text: str, *, negated: bool) -> Term:
        """Alternatives, of which one has to hold. After `name=a`, `|b` is another value of that field."""
        groups: list[list[str]] = []
        for piece in re.findall(_PIECE, text):
            before = _CONDITION.fullmatch(groups[-1][0]) if groups else None
            if before and before["sign"] not in ORDERINGS and not _CONDITION.fullmatch(piece):
                groups[-1].append(piece)
            else:
                groups.append([piece])
        options = [self._alternative(first, more) for first, *more in groups]
        if not options:
            raise InputError("| needs a word or a condition on each side.")
        return Term(
            lambda reading, words: any(each.test(reading, words) for each in options) != negated,
            tuple(one for each in options for one in each.fields),
            all(each.of_node for each in options),
        )

    def _alternative(self, text: str, more_values: list[str]) -> Term:
        if text.startswith("!") and not text.startswith("!="):
            raise InputError(f"! goes before all alternatives, as in !a|b. {text!r} follows a |.")
        found = _CONDITION.fullmatch(text)
        if found is None:
            if re.match(_SIGN, text):
                raise InputError(f"{text!r} needs a column's name before it, as in cpu>80.")
            return self._word(text)
        name, sign, operand = found.groups()
        field = find_field(self.view, self.context.store, name)
        if field is None:
            # A taint or a message can hold such text.
            if operand and any(text.lower() in each.words for each in self.rows()):
                return self._word(text)
            raise no_such_field(self.view, self.context.store, name)
        if not operand:
            raise InputError(f'{name}{sign} needs a value. For rows without one, write {name}="".')
        if operand[0] in "~=<>":
            raise InputError(f"{sign}{operand[0]} is not a comparison. Use =, !=, <, <=, > or >=, and * as a wildcard.")
        if sign in ORDERINGS:
            tests = [ordered(field, sign, _unquoted(operand)[0], self._example(field))]
        else:
            values = map(_unquoted, [operand, *more_values])
            tests = [equals(field, value, literal=literal) for value, literal in values]
        return Term(lambda reading, _: any(test(reading) for test in tests) != (sign == "!="), (field,), field.of_node)

    def _word(self, text: str) -> Term:
        word, literal = _unquoted(text.lower())
        if literal or "*" not in word:
            return Term(lambda _, words: word in words)
        matches = wildcard(f"*{word}*")
        return Term(lambda _, words: any(map(matches, words.split())))

    def _example(self, field: Field) -> Any:
        readings = (Reading(self.view, self.context, each.node, each.row) for each in self.rows())
        return next(
            (value for each in islice(readings, _ROWS_SAMPLED) if (value := field.read(each)) is not None), None
        )
