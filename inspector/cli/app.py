"""Starts the terminal app."""

import os
import sys

import click

from inspector.background.tuning import paint_promptly
from inspector.model.errors import InputError
from inspector.model.kinds import LEASES, NODES
from inspector.queries.opening import open_session
from inspector.queries.options import Options


def run_app(options: Options, labels: tuple[str, ...]) -> None:
    piped = "-" in options.paths and not sys.stdin.isatty()
    if not (sys.stdout.isatty() and (sys.stdin.isatty() or piped)):
        raise InputError("the app needs a terminal. To print a table, use: kube-node-inspector get nodes")
    session = open_session(options, follow=True, writes=True)
    try:
        if piped:
            _read_keys_from_the_terminal()
        if session.connection is not None:
            session.connection.authenticate()
        # These arrive while Textual is imported. The other kinds follow the first paint, which they would delay.
        session.want_all([(NODES, None), (LEASES, None)])
        paint_promptly()
        from inspector.ui.app import InspectorApp
        from inspector.ui.terminal import exit_when_the_terminal_goes

        exit_when_the_terminal_goes()
        status = InspectorApp(session, labels).run_to_the_end()
    finally:
        session.close()
    raise click.exceptions.Exit(status)


def _read_keys_from_the_terminal() -> None:
    try:
        os.dup2(os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR), sys.stdin.fileno())
    except (OSError, AttributeError) as error:
        raise InputError(f"cannot read keys after reading standard input ({error}); save it to a file") from None
