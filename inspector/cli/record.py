"""`record FILE`: save a snapshot and every change after it."""

import sys
import threading
from typing import TYPE_CHECKING

import click

from inspector.cli.anonymizing import anonymize_options, anonymizer_for
from inspector.cli.common import Command, Duration, options_without_selector
from inspector.model.errors import InputError

if TYPE_CHECKING:
    from inspector.files.recording.retention import Bounds

_MAX_SIZE = "2Gi"


@click.command(
    cls=Command,
    epilog="""
    record failover.jsonl.gz --for 10m
    --from failover.jsonl.gz
    get volumes --from failover.jsonl.gz --at +90s
    record flight/ --keep 24h --max-size 5Gi
    """,
)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option("--for", "seconds", type=Duration(), help="Stop this long after the first snapshot, not at Ctrl-C.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("--keep", type=Duration(), help="Write rotating files into the folder FILE, and keep this much time.")
@click.option("--max-size", metavar="SIZE", help=f"With --keep: the most that the files take. Default {_MAX_SIZE}.")
@anonymize_options
def record(
    file: str,
    seconds: float | None,
    overwrite: bool,
    keep: float | None,
    max_size: str | None,
    anonymize: bool,
    key_file: str | None,
) -> None:
    """Save a redacted snapshot and then every change, for --from to replay.

    FILE is compressed if it ends in .gz, and - is standard output. With --keep it is a flight recorder's folder.
    """
    from inspector.cli import console
    from inspector.files.output import STDOUT, check_target, target_name
    from inspector.files.redact import WHAT_REMAINS
    from inspector.model.units import counted, duration, size
    from inspector.queries.recorder import Recorder

    options = options_without_selector()
    if options.paths:
        raise InputError("record needs a cluster or --demo: a file does not change")
    if file == STDOUT and sys.stdout.isatty():
        raise InputError("standard output is a terminal: name a file, or redirect it")
    bounds = _bounds(file, keep, max_size, overwrite)
    if bounds is None:
        check_target(file, overwrite=overwrite)
    anonymizer = anonymizer_for(file, anonymize, key_file)
    if options.namespace:
        console.say("--namespace does not narrow a recording: give it when you open the file.")
    with console.opened(options) as session, console.Progress() as progress:
        source = session.source
        if options.demo:
            from inspector.sources.demo.source import DemoSource

            source = DemoSource(follow=True)

        def say(message: str) -> None:
            progress.clear()
            console.say(message)

        recorder = Recorder(source, file, overwrite=overwrite, say=say, keep=bounds, anonymizer=anonymizer)
        stop = threading.Event()
        if bounds is not None:
            say(f"Keeping the last {duration(bounds.seconds)} in {file}, in at most {size(bounds.bytes)}.")
        console.on_ending_signals(lambda *_: stop.set())
        recorded = recorder.run(seconds, stop, progress.update)
    if recorded is None:
        console.say("Stopped before the first snapshot was complete. Nothing is saved.")
        raise click.Abort
    summary = f"{counted(recorded.changes, 'change')} in {duration(recorded.seconds)} to {target_name(file)}"
    console.say(f"Recorded {summary}. {anonymizer.what_remains() if anonymizer else WHAT_REMAINS}")


def _bounds(file: str, keep: float | None, max_size: str | None, overwrite: bool) -> "Bounds | None":
    from inspector.files.recording.retention import Bounds
    from inspector.model.quantity import amount

    if keep is None:
        if max_size is not None:
            raise click.UsageError("--max-size goes with --keep.")
        return None
    if file == "-" or overwrite:
        raise click.UsageError("--keep adds files to a folder, so it takes neither - nor --overwrite.")
    if keep <= 0:
        raise click.UsageError("--keep must be more than 0s.")
    most = amount("storage", max_size or _MAX_SIZE)
    if most is None or most < 1024:  # 500m is half a byte
        raise click.UsageError(f"--max-size {max_size!r} is not a size such as 500Mi or 2Gi.")
    return Bounds(keep, most)
