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
@click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSet pods where they are.")
@click.option("--delete-emptydir-data", is_flag=True, help="Also evict pods whose emptyDir data is then lost.")
@click.option("--force", is_flag=True, help="Also evict pods that no controller recreates.")
@_grace_period
@click.option("--timeout", type=Duration(), default="0", help="Give up on a node after this long. 0 is never.")
@click.option("--pod-selector", metavar="SELECTOR", default="", help="Only pods with these labels.")
@click.option(
    "-o", "--output", type=click.Choice(["text", "json", "yaml"]), default="text", help="The form of a --dry-run."
)
def drain(words: Words, dry_run: str, yes: bool, output: str, **flags: Any) -> None:
    """Cordon a node, evict its pods, and wait until their volumes are detached.

    --dry-run prints the plan and sends no write, so it also works in read-only mode. Ctrl-C cancels.
    """
    from inspector.cli import confirming

    confirming.drain(words, flags, confirming.Consent(dry_run, yes), output)


@click.command(cls=ActionCommand, epilog="undo --dry-run")
@_powered_off
def undo(**asked: Any) -> None:
    """Reverse the last action of this program on this cluster. Each undo goes one further back."""
    from inspector.cli import confirming

    confirming.undo(confirming.Consent(**asked))
