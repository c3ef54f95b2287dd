"""`reveal`: read an answer about an anonymized file."""

import sys

import click

from inspector.cli.common import Command
from inspector.model.errors import InputError


@click.command(
    cls=Command,
    epilog="""
    reveal answer.txt
    reveal answer.txt --key vendor.key
    """,
)
@click.argument("file", type=click.Path(allow_dash=True, readable=False), default="-")
@click.option("--key", "key_file", metavar="FILE", help="The key, if --anonymize was given one.")
def reveal(file: str, key_file: str | None) -> None:
    """Print a text about an anonymized file with the real names and addresses put back.

    Without FILE it reads standard input, where you can paste the text. It needs no cluster.
    """
    from inspector.cli import console
    from inspector.model.text import open_text, visible, why_not_text
    from inspector.queries.anonymize.key import Key, key_path
    from inspector.queries.anonymize.reveal import reveal as with_originals

    try:
        with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as stream:
            key = Key.read(key_path(key_file))
            if stream.isatty():
                console.say("Paste the text, and end it with Ctrl-D.")
            text, count = with_originals(open_text(stream).read(), key)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: {why_not_text(error)}") from None
    if "\0" in text:
        raise InputError(f"{file} is not plain text: unpack it, or copy the text out of it")
    for line in text.splitlines():
        click.echo("\t".join(map(visible, line.split("\t"))))
    if not count:
        console.say(f"The text has no stand-in from the key {key.path}.")
