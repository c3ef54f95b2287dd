"""`completion SHELL`, and the answers to a shell or kubectl that asks what may come next."""

import os

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete, split_arg_string

from inspector.cli.common import COMPLETE_VARIABLE, PROGRAM, Command


class _Bash(BashComplete):
    """bash also breaks words at = and :, as in --context=arn:aws:eks, so this reads the line and not bash's words."""

    source_template = """\
%(complete_func)s() {
    local kind value
    COMPREPLY=()
    while IFS=, read -r kind value; do
        case $kind in
            plain) printf -v value %%q "$value"; COMPREPLY+=("$value") ;;
            file | dir) compopt -o default 2>/dev/null ;;
        esac
    done < <(env COMP_TYPED="${COMP_LINE:0:COMP_POINT}" COMP_REPLACED="$2" %(complete_var)s=bash_complete %(prog_name)s)
}
complete -F %(complete_func)s %(prog_name)s
"""

    def source(self) -> str:
        return self.source_template % self.source_vars()

    def complete(self) -> str:
        # The x stands for the cursor, so that a line which ends in a space has a last word too.
        *before, typed = split_arg_string(os.environ.get("COMP_TYPED", "") + "x")
        typed = typed.removesuffix("x")
        value = typed.partition("=")[2] if typed.startswith("-") and "=" in typed else typed
        stays = value.removesuffix(os.environ.get("COMP_REPLACED", value))
        items = self.get_completions(before[1:], typed)
        return "\n".join(f"{item.type},{item.value.removeprefix(stays)}" for item in items)


_SHELLS: dict[str, type[ShellComplete]] = {"bash": _Bash, "zsh": ZshComplete, "fish": FishComplete}


@click.command(cls=Command, epilog="completion bash")
@click.argument("shell", type=click.Choice(list(_SHELLS)), metavar="bash|zsh|fish")
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, views, rule IDs and contexts.

    \b
    In ~/.bashrc:                   eval "$(kube-node-inspector completion bash)"
    In ~/.zshrc, after compinit:    eval "$(kube-node-inspector completion zsh)"
    In ~/.config/fish/config.fish:  kube-node-inspector completion fish | source
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, PROGRAM, COMPLETE_VARIABLE).source())


def answer_shell(root: click.Command, instruction: str) -> None:
    """The scripts call the program back with SHELL_complete in COMPLETE_VARIABLE."""
    shell = _SHELLS.get(instruction.removesuffix("_complete"))
    if shell is None:
        raise click.UsageError(f"{COMPLETE_VARIABLE} is set by the completion script: see 'completion --help'.")
    click.echo(shell(root, {}, PROGRAM, COMPLETE_VARIABLE).complete())


def answer_kubectl(root: click.Command, words: list[str]) -> None:
    """kubectl passes the words after the plugin's name. It reads one choice a line, and then a directive."""
    *before, typed = words or [""]
    items = ShellComplete(root, {}, PROGRAM, COMPLETE_VARIABLE).get_completions(before, typed)
    choices = [item.value for item in items if item.type == "plain"]
    offer_files, no_files = ":0", ":4"
    click.echo("\n".join([*choices, offer_files if len(choices) < len(items) else no_files]))
