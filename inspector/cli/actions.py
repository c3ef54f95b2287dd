"""The commands that change a cluster, with kubectl's arguments. `confirming` does the work."""

from collections.abc import Callable
from typing import Any

import click

from inspector.cli.common import Command, Duration
from inspector.cli.flags import DryRunOption

Words = tuple[str, ...]


class ActionCommand(Command):
    """A command that previews a change, and makes it only with consent."""

    def __init__(self, *arguments: Any, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.params += [
            DryRunOption(
                ["--dry-run"],
                type=click.Choice(["server", "client", "none"]),
                default="none",
                metavar="[=server|client|none]",
                help="Only show the preview. With client, the server is not asked to try the change.",
            ),
            click.Option(["-y", "--yes"], is_flag=True, help="Do not ask. Needed without a terminal."),
        ]


def _words(metavar: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.argument("words", nargs=-1, metavar=metavar)


_overwrite = click.option("--overwrite", is_flag=True, help="Replace a value that is already there.")
_powered_off = click.option(
    "--powered-off", metavar="NODE", default="", help="The node's name again, to vouch that its machine is or was off."
)
_grace_period = click.option(
    "--grace-period", type=int, metavar="SECONDS", help="In place of each pod's own. 0 is refused."
)
_plan_output = click.option(
    "-o", "--output", type=click.Choice(["text", "json", "yaml"]), default="text", help="The form of a --dry-run."
)


def _drain_flags(command: Callable[..., None]) -> Callable[..., None]:
    flags = (
        click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSet pods where they are."),
        click.option("--delete-emptydir-data", is_flag=True, help="Also evict pods whose emptyDir data is then lost."),
        click.option("--force", is_flag=True, help="Also evict pods that no controller recreates."),
        _grace_period,
        click.option("--pod-selector", metavar="SELECTOR", default="", help="Only pods with these labels."),
    )
    for flag in reversed(flags):
        command = flag(command)
    return command


@click.command(cls=ActionCommand, epilog="cordon worker-7\ncordon -l pool=old --yes")
@_words("NODE...")
def cordon(words: Words, **asked: Any) -> None:
    """Keep new pods off nodes."""
    from inspector.cli import confirming

    confirming.change_nodes("cordon", words, confirming.Consent(**asked))


@click.command(cls=ActionCommand, epilog="uncordon worker-7")
@_words("NODE...")
def uncordon(words: Words, **asked: Any) -> None:
    """Let pods onto nodes again."""
    from inspector.cli import confirming

    confirming.change_nodes("uncordon", words, confirming.Consent(**asked))


@click.command(cls=ActionCommand, epilog="label worker-7 pool=new --overwrite\nlabel -l pool=old canary-")
@_words("NODE... KEY=VALUE|KEY-...")
@_overwrite
def label(words: Words, overwrite: bool, **asked: Any) -> None:
    """Change nodes' labels."""
    from inspector.cli import confirming

    confirming.change_nodes("label", words, confirming.Consent(**asked), overwrite=overwrite)


@click.command(
    cls=ActionCommand,
    epilog="""
    annotate worker-7 note='disk replaced'
    annotate worker-7 --cri-socket unix:///run/containerd/containerd.sock --overwrite
    """,
)
@_words("NODE... KEY=VALUE|KEY-...")
@_overwrite
@click.option("--cri-socket", metavar="URL", help="Set kubeadm.alpha.kubernetes.io/cri-socket.")
def annotate(words: Words, overwrite: bool, cri_socket: str | None, **asked: Any) -> None:
    """Change nodes' annotations."""
    from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
    from inspector.cli import confirming

    if cri_socket is not None:
        words += (f"{CRI_SOCKET}={cri_socket}",)
    confirming.change_nodes("annotate", words, confirming.Consent(**asked), overwrite=overwrite)


@click.command(cls=ActionCommand, epilog="taint worker-7 disk=bad:NoSchedule\ntaint worker-7 disk-")
@_words("NODE... KEY[=VALUE]:EFFECT|KEY[:EFFECT]-...")
@_overwrite
@_powered_off
def taint(words: Words, overwrite: bool, **asked: Any) -> None:
    """Change nodes' taints. The out-of-service taint has the guards of fence and unfence."""
    from inspector.cli import confirming

    confirming.change_nodes("taint", words, confirming.Consent(**asked), overwrite=overwrite)


@click.command(cls=ActionCommand, epilog="fence worker-7\nfence worker-7 --powered-off worker-7 --yes")
@_words("NODE")
@_powered_off
def fence(words: Words, **asked: Any) -> None:
    """Free the volumes of a node that is powered off, by the out-of-service taint.

    Its pods are force-deleted. On a machine that still runs this corrupts volumes, so it is refused unless the node is
    not Ready and its Lease stands still for two renewal intervals, usually 20 seconds.
    """
    from inspector.cli import confirming

    confirming.change_nodes("fence", words, confirming.Consent(**asked))


@click.command(cls=ActionCommand, epilog="unfence worker-7")
@_words("NODE")
@_powered_off
def unfence(words: Words, **asked: Any) -> None:
    """Take a fenced node back into service.

    Unless it has rebooted since and lists no volumes, its name must be typed, or given with --powered-off.
    """
    from inspector.cli import confirming

    confirming.change_nodes("unfence", words, confirming.Consent(**asked))


@click.command(cls=ActionCommand, epilog="evict shop/db-0\nevict db-0 -n shop --dry-run")
@_words("[NAMESPACE/]POD")
@_grace_period
def evict(words: Words, grace_period: int | None, **asked: Any) -> None:
    """Evict one pod, within its disruption budget."""
    from inspector.cli import confirming

    confirming.evict(words, grace_period, confirming.Consent(**asked))


@click.command(
    cls=ActionCommand,
    epilog="drain worker-7 --dry-run\ndrain worker-7 --ignore-daemonsets --delete-emptydir-data --timeout=10m",
)
@_words("NODE...")
@_drain_flags
@click.option("--timeout", type=Duration(), default="0", help="Give up on a node after this long. 0 is never.")
@_plan_output
def drain(words: Words, dry_run: str, yes: bool, output: str, **flags: Any) -> None:
    """Cordon a node, evict its pods, and wait until their volumes are detached.

    --dry-run prints the plan and sends no write, so it also works in read-only mode. Ctrl-C cancels.
    """
    from inspector.cli import confirming

    confirming.drain(words, flags, confirming.Consent(dry_run, yes), output)


@click.command(
    cls=ActionCommand,
    epilog="""
    roll worker-1 worker-5 --ignore-daemonsets --dry-run
    roll -l pool=old --ignore-daemonsets --max-unavailable 2 --run 'ssh "$NODE" sudo shutdown -r +1'
    """,
)
@_words("NODE...")
@click.option("--max-unavailable", metavar="N|P%", default="1", help="At most this many nodes at a time. Default 1.")
@click.option(
    "--run", metavar="COMMAND", help="Maintains a drained node. The shell gets NODE, PROVIDER_ID and CONTEXT."
)
@click.option(
    "--until",
    type=click.Choice(["reboot", "replaced", "ready"]),
    default="reboot",
    help="What the node must show afterwards. By default a new boot ID, or a new node in its place.",
)
@click.option(
    "--if-no-room",
    type=click.Choice(["refuse", "wait", "leave-pending"]),
    default="refuse",
    help="If pods have no place: refuse to start (default), wait for the cluster to scale up, or leave them Pending.",
)
@click.option("--restart", is_flag=True, help="Roll every node anew, although an unfinished roll has done some.")
@click.option("--resume", is_flag=True, help="Only go on with an unfinished roll, however old it is.")
@_drain_flags
@click.option(
    "--timeout", type=Duration(), default="30m", help="Stop if one wait lasts so long. Default 30m; 0 is never."
)
@_plan_output
def roll(
    words: Words,
    max_unavailable: str,
    run: str | None,
    until: str,
    if_no_room: str,
    restart: bool,
    resume: bool,
    dry_run: str,
    yes: bool,
    output: str,
    **flags: Any,
) -> None:
    """Drain, maintain and return nodes, a batch at a time. Each batch is rehearsed first.

    The command runs once the replacements of a batch's pods are Ready. Without --run, the roll waits for someone else
    to reboot or replace each node. Ctrl-Z pauses and goes on, and Ctrl-C cancels. However it ended, the same command
    goes on where it was.
    """
    from inspector.actions.roll.options import IfNoRoom, RollOptions, check_max_unavailable
    from inspector.analysis.nodes.maintenance import Until
    from inspector.cli import confirming

    if restart and resume:
        raise click.UsageError("give --restart or --resume, not both.")
    if run is not None and not run.strip():
        raise click.UsageError("the command after --run is empty.")
    chosen = RollOptions(
        confirming.drain_options(flags),
        check_max_unavailable(max_unavailable),
        run or "",
        Until(until),
        IfNoRoom(if_no_room),
        resume if resume or restart else None,
    )
    confirming.roll(words, chosen, confirming.Consent(dry_run, yes), output)


@click.command(cls=ActionCommand, epilog="undo --dry-run")
@_powered_off
def undo(**asked: Any) -> None:
    """Reverse the last action of this program on this cluster. Each undo goes one further back."""
    from inspector.cli import confirming

    confirming.undo(confirming.Consent(**asked))
