"""Options as kubectl's users write them, turned into what click takes. Kept light: `--help` imports it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import click

# What Go's strconv.ParseBool takes.
_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")
# An alias may hold this to keep its user safe, so nothing later on the line takes it back.
_STAYS_ON = "read_only"


class DryRunOption(click.Option):
    """`--dry-run`, whose value can only follow an `=`. Like a flag, it also takes true and false."""

    def parse_word(self, value: str | None) -> str:
        if value is None or value in _TRUE:
            return "server"
        return "none" if value in _FALSE else value


class _Given(NamedTuple):
    """One option on the command line."""

    option: click.Option | None  # None if the command has no such option
    spelling: str
    value: str | None  # what is attached to it


def in_clicks_spelling(
    root: click.Command, arguments: Sequence[str], find_command: Callable[[str], click.Command | None]
) -> list[str]:
    """The arguments with each `--flag=BOOLEAN` resolved: the last one wins, before or after the command's name.

    Options' values, and all that follows `--`, stay as they are.
    """
    words: list[tuple[str | None, str]] = []  # each with the name of the flag that it switches on
    options, named_command, options_ended = _options_of(root), False, False
    rest = iter(arguments)
    for word in rest:
        if options_ended or word in ("-", "--") or not word.startswith("-"):
            words.append((None, word))
            if word == "--":
                options_ended = True
            elif not named_command:
                command = find_command(word)
                options, named_command, options_ended = _options_of(command), True, False
            continue
        for option, spelling, value in _split(word, options):
            if option is None:
                words.append((None, word))  # for click to refuse
            elif isinstance(option, DryRunOption):
                words.append((None, f"{spelling}={option.parse_word(value)}"))
            elif not option.is_flag:
                value = next(rest, None) if value is None else value
                words.append((None, spelling))
                if value is not None:
                    words.append((None, value))
            elif _is_on(spelling, value):
                words.append((option.name, spelling))
            elif option.name != _STAYS_ON:
                words = [each for each in words if each[0] != option.name]
    return [word for _, word in words]


def _options_of(command: click.Command | None) -> dict[str, click.Option]:
    if command is None:
        return {}
    params = command.get_params(click.Context(command, help_option_names=["-h", "--help"]))
    return {spelling: param for param in params if isinstance(param, click.Option) for spelling in param.opts}


def _split(word: str, options: dict[str, click.Option]) -> Iterator[_Given]:
    """The options in one word: `--name`, `--name=value`, or short ones such as `-Ay=false`, `-nshop` and `-o=json`."""
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        yield _Given(options.get(name), name, value if equals else None)
        return
    for at in range(1, len(word)):
        spelling, after = f"-{word[at]}", word[at + 1 :]
        option = options.get(spelling)
        if option is None or not option.is_flag or after.startswith("="):
            yield _Given(option, spelling, after.removeprefix("=") if after else None)
            return
        yield _Given(option, spelling, None)


def _is_on(spelling: str, value: str | None) -> bool:
    if value is not None and value not in _TRUE + _FALSE:
        raise click.UsageError(f"{spelling} takes true or false, not {value!r}.")
    return value not in _FALSE
