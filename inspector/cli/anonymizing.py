"""The options with which `snapshot`, `record` and `report` replace names."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from inspector.queries.anonymize.anonymizer import Anonymizer


def anonymize_options(command: Callable[..., None]) -> Callable[..., None]:
    key = click.option(
        "--key", "key_file", metavar="FILE", help="With --anonymize: use or make this key, not your own."
    )
    anonymize = click.option("--anonymize", is_flag=True, help="Replace names and addresses; `reveal` puts them back.")
    return anonymize(key(command))


def anonymizer_for(file: str, anonymize: bool, key_file: str | None) -> "Anonymizer | None":
    if not anonymize:
        if key_file is not None:
            raise click.UsageError("--key goes with --anonymize.")
        return None
    from inspector.queries.anonymize.anonymizer import Anonymizer

    return Anonymizer(key_file, file)
