"""The entry point: finds the command, and turns every failure into one message and an exit status."""

import io
import os
import sys
from importlib import import_module
from typing import NoReturn, cast

import click

from inspector.background.tuning import collect_garbage_rarely, skip_last_collection
from inspector.cli.common import COMPLETE_VARIABLE, PROGRAM, Command, SharedOption, given_options, node_options
from inspector.cli.flags import in_clicks_spelling
from inspector.model.errors import InspectorError

# Name → the module that defines it, and its line in --help. A module is imported only when its command is run.
COMMANDS = {
    "get": ("get", "Print a table: nodes, pods, volumes, leases and more."),
    "explain": ("explain", "Say why a pod, claim, volume or node is stuck."),
    "fit": ("fit", "Say which nodes can take a pod, and why the others cannot."),
    "what-if": ("what_if", "Say what would break if nodes were lost or drained."),
    "audit": ("audit", "List what is wrong. Always read-only."),
    "snapshot": ("snapshot", "Save the cluster, or some nodes, as YAML."),
    "record": ("record", "Save a snapshot and every change after it."),
    "report": ("report", "Write an incident report, as HTML or Markdown."),
    "reveal": ("reveal", "Put the real names back into an answer about an anonymized file."),
    "diff": ("diff", "Say what changed between two snapshots, or since one."),
    "cordon": ("actions", "Keep new pods off nodes."),
    "uncordon": ("actions", "Let pods onto nodes again."),
    "label": ("actions", "Change nodes' labels."),
    "annotate": ("actions", "Change nodes' annotations."),
    "taint": ("actions", "Change nodes' taints."),
    "evict": ("actions", "Evict one pod, within its disruption budget."),
    "drain": ("actions", "Cordon a node and evict its pods."),
    "roll": ("actions", "Drain, maintain and return nodes, a batch at a time."),
    "fence": ("actions", "Free the volumes of a node that is powered off."),
    "unfence": ("actions", "Take a fenced node back into service."),
    "undo": ("actions", "Reverse the last change that this program made."),
    "mcp": ("mcp", "Answer an assistant's questions over MCP. Always read-only."),
    "doctor": ("doctor", "Check the connection, identity and rights."),
    "completion": ("completion", "Print the completion script for bash, zsh or fish."),
}
# What other programs call it.
_HABITS = {"help": "--help", "version": "--version", "describe": "explain", "top": "get nodes --usage"}
INTERRUPTED, BROKEN_PIPE, BUG = 130, 141, 70


class Root(Command, click.Group):
    """The program itself. It imports a command only when that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            module = import_module(f"inspector.cli.{COMMANDS[cmd_name][0]}")
            return cast(click.Command, getattr(module, cmd_name.replace("-", "_")))
        if not ctx.resilient_parsing:
            from inspector.model.suggestion import did_you_mean
            from inspector.views.catalog import view_name

            meant = f"get {cmd_name}" if view_name(cmd_name) else _HABITS.get(cmd_name)
            hint = f" Did you mean {meant}?" if meant else did_you_mean(cmd_name, COMMANDS)
            ctx.fail(f"there is no command {cmd_name!r}.{hint}")
        return None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])
        super().format_options(ctx, formatter)


@click.group(
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    params=[
        *node_options(),
        SharedOption(["--light"], "Options", is_flag=True, help="In the app, load only the selected node's pods."),
    ],
    epilog="""
    --demo
    --context prod --read-only --node worker-7
    get volumes --node worker-7
    """,
)
@click.option("-L", "--label-columns", "labels", metavar="LABEL", multiple=True, help="Show a node label as a column.")
@click.pass_context
def root(ctx: click.Context, labels: tuple[str, ...]) -> None:
    """See what a Kubernetes node holds, what is stuck, and what is safe to do.

    Without a command, opens the live terminal app.
    """
    if ctx.invoked_subcommand is None:
        from inspector.cli.app import run_app

        run_app(given_options(), labels)
        return
    # Otherwise a --node before the command would be ignored, and the command would act on more than was meant.
    command = ctx.command.get_command(ctx, ctx.invoked_subcommand) if isinstance(ctx.command, Root) else None
    taken = {param.name for param in command.params if isinstance(param, SharedOption)} if command else set()
    for param in ctx.command.params:
        given = param.name and ctx.get_parameter_source(param.name) is click.core.ParameterSource.COMMANDLINE
        if given and param.name not in taken:
            ctx.fail(f"{param.opts[-1]} before a command is for the app; see '{ctx.invoked_subcommand} --help'.")


def main() -> NoReturn:
    collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8, as from kubectl, also where the system's default is a legacy code page.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            # One "?" for a character that the terminal lacks keeps a table's columns.
            is_unicode = encoding.lower().startswith("utf")
            stream.reconfigure(encoding=encoding, errors="backslashreplace" if is_unicode else "replace")
    status = _run()
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        status = BROKEN_PIPE
    if status == BROKEN_PIPE:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    skip_last_collection()
    sys.exit(status)


def _run() -> int:
    called = os.path.basename(sys.argv[0])
    name = "kubectl node-inspector" if called.startswith("kubectl-") else PROGRAM
    try:
        if called.startswith("kubectl_complete-"):
            from inspector.cli.completion import answer_kubectl

            *before, typed = sys.argv[1:] or [""]
            answer_kubectl(root, [*in_clicks_spelling(root, before, _find_command), typed])
        elif instruction := os.environ.get(COMPLETE_VARIABLE):
            from inspector.cli.completion import answer_shell

            answer_shell(root, instruction)
        else:
            with root.make_context(name, in_clicks_spelling(root, sys.argv[1:], _find_command)) as ctx:
                root.invoke(ctx)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        hint = f"\nTry '{error.ctx.command_path} --help'." if isinstance(error, click.UsageError) and error.ctx else ""
        return _fail(error.format_message() + hint, error.exit_code)
    except InspectorError as error:
        return _fail(str(error), error.exit_status)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except Exception as error:
        from inspector.kube.debug_log import crash_report

        return _fail(f"this is a bug in kube-node-inspector; please report it.\n{crash_report(error)}", BUG)
    return 0


def _find_command(name: str) -> click.Command | None:
    return root.get_command(click.Context(root, resilient_parsing=True), name)


def _fail(message: str, status: int) -> int:
    from inspector.kube.scrub import scrub
    from inspector.model.text import visible_lines

    print(f"error: {visible_lines(scrub(message))}", file=sys.stderr)
    return status
