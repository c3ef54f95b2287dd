"""`record FILE`: save a snapshot and every change after it."""

import signal
import sys
import threading

import click

from inspector.cli.common import Command, Duration, options_without_selector
from inspector.model.errors import InputError


@click.command(
    cls=Command,
    epilog="""
    record failover.jsonl.gz --for 10m
    --from failover.jsonl.gz
    get volumes --from failover.jsonl.gz --at +90s
    """,
)
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@click.option("--for", "seconds", type=Duration(), help="Stop this long after the first snapshot, not at Ctrl-C.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def record(file: str, seconds: float | None, overwrite: bool) -> None:
    """Save a redacted snapshot and then every change, for --from to replay.

    FILE is compressed if it ends in .gz, and - is standard output.
    """
    from inspector.cli import console
    from inspector.files.output import STDOUT, check_target
    from inspector.model.units import counted, duration
    from inspector.queries.recorder import Recorder

    options = options_without_selector()
    if options.paths:
        raise InputError("record needs a cluster or --demo: a file does not change")
    if file == STDOUT and sys.stdout.isatty():
        raise InputError("standard output is a terminal: name a file, or redirect it")
    check_target(file, overwrite=overwrite)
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

        recorder, stop = Recorder(source, file, overwrite=overwrite, say=say), threading.Event()
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stop.set())
        recorded = recorder.run(seconds, stop, progress.update)
    if recorded is None:
        console.say("Stopped before the first snapshot was complete. Nothing is saved.")
        raise click.Abort
    where = "standard output" if file == STDOUT else file
    console.say(
        f"Recorded {counted(recorded.changes, 'change')} in {duration(recorded.seconds)} to {where}. "
        "Redacted. It still holds names, labels, addresses, and the text of events and errors."
    )
