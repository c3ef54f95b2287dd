"""The options that may stand before or after any command. Kept light: `--help` imports nothing else."""

import textwrap
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import click

from inspector import __version__

if TYPE_CHECKING:
    from inspector.queries.options import Options

PROGRAM = "kube-node-inspector"
COMPLETE_VARIABLE = "_KUBE_NODE_INSPECTOR_COMPLETE"
_GIVEN = "inspector.options"


class Duration(click.ParamType):  # type: ignore[type-arg]  # generic only in the newest click
    """A duration as kubectl takes it: 30, 90s, 1m30s."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from inspector.model.units import parse_duration

        seconds = parse_duration(str(value))
        if seconds is None:
            self.fail(f"{value!r} is not a duration such as 30s, 10m or 1h30m", param, ctx)
        return seconds


class SharedOption(click.Option):
    """An option of several commands. Its value goes to `given_options`, not to the command's function."""

    def __init__(self, names: Sequence[str], section: str, **attributes: Any) -> None:
        super().__init__(names, expose_value=False, callback=_remember, **attributes)
        self.section = section


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value is None or value is False or value == ():
        return
    given = ctx.meta.setdefault(_GIVEN, {})
    given[param.name] = given.get(param.name, ()) + value if param.multiple else value


def _contexts(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from inspector.kube.kubeconfig import context_names
    from inspector.model.errors import InspectorError

    try:
        names = context_names(given_options(ctx).connection)
    except InspectorError:
        return []
    return [name for name in names if name.startswith(typed) and name.isprintable()]


def shared_options() -> list[click.Parameter]:
    def common(*names: str, **attributes: Any) -> SharedOption:
        return SharedOption(names, "Common options", **attributes)

    def kubectl(*names: str, **attributes: Any) -> SharedOption:
        return SharedOption(names, "Connection options, as in kubectl", **attributes)

    path = click.Path()
    return [
        common("--from", "paths", type=path, multiple=True, help="Read a snapshot, dump or recording; - is stdin."),
        common("--at", metavar="TIME", help="The moment to show in a recording."),
        common("--demo", is_flag=True, help="Use a built-in cluster; needs no network."),
        common("--read-only", "--readonly", "read_only", is_flag=True, help="Refuse every write."),
        common("-l", "--selector", metavar="SELECTOR", help="Only nodes with these labels."),
        common("-n", "--namespace", metavar="NAME", help="Show only this namespace."),
        common("--config", type=path, help="The configuration file."),
        common("--log-file", type=path, help="Write a debug log that is safe to share."),
        kubectl("--kubeconfig", type=path),
        kubectl("--context", metavar="NAME", shell_complete=_contexts),
        kubectl("--cluster", metavar="NAME"),
        kubectl("--user", metavar="NAME"),
        kubectl("-s", "--server", metavar="URL"),
        kubectl("--token"),
        kubectl("--as", "as_user", metavar="USER"),
        kubectl("--as-group", "as_groups", metavar="GROUP", multiple=True),
        kubectl("--certificate-authority", type=path),
        kubectl("--client-certificate", type=path),
        kubectl("--client-key", type=path),
        kubectl("--insecure-skip-tls-verify", is_flag=True),
        kubectl("--tls-server-name", metavar="NAME"),
        kubectl("--request-timeout", type=Duration()),
        click.Option(
            ["--version"], is_flag=True, is_eager=True, expose_value=False, callback=_version, help="Show the version."
        ),
    ]


def node_options() -> list[click.Parameter]:
    """For the app and the commands that look at one node."""
    return [
        SharedOption(["--node"], "Options", metavar="NAME", help="Only this node; in the app, start on it."),
        SharedOption(["--manifests"], "Options", metavar="DIR|URL", help="The static pod manifests of --node."),
        SharedOption(
            ["--manifest-header", "manifest_headers"],
            "Options",
            metavar="NAME:VALUE",
            multiple=True,
            help="A header to send to a --manifests URL.",
        ),
    ]


def _version(ctx: click.Context, _: click.Parameter, value: bool) -> None:
    if value and not ctx.resilient_parsing:
        click.echo(f"{PROGRAM} {__version__}")
        ctx.exit()


def given_options(ctx: click.Context | None = None) -> "Options":
    from inspector.kube.options import ConnectionOptions
    from inspector.queries.options import Options

    given = dict((ctx or click.get_current_context()).meta.get(_GIVEN, {}))
    if ctx is None:
        from inspector.kube.debug_log import set_up_logging

        set_up_logging(given.get("log_file"))
    given.pop("log_file", None)
    given["request_timeout"] = given.get("request_timeout") or None  # 0 is kubectl's "none"
    connection = {each.name: given.pop(each.name) for each in fields(ConnectionOptions) if each.name in given}
    return Options(ConnectionOptions(**connection), **given)


def options_without_selector(*, harmless: bool = False) -> "Options":
    """For a command that -l cannot narrow. It is refused, unless going on without it is harmless, as in an alias."""
    options, ctx = given_options(), click.get_current_context()
    if options.selector is None:
        return options
    if not harmless:
        ctx.fail(f"{ctx.info_name} takes no selector.")
    click.echo(f"-l does not narrow {ctx.info_name}.", err=True)
    return replace(options, selector=None)


class Command(click.Command):
    """A command that takes the shared options. Its epilog is its examples, one on a line."""

    def __init__(self, *arguments: Any, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.params += shared_options()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                if any(text for _, text in records):
                    formatter.write_dl(records)
                else:
                    flags = " ".join(names.rpartition(", ")[2].split()[0] for names, _ in records)
                    lines = textwrap.wrap(flags, formatter.width - 2, break_on_hyphens=False)
                    formatter.write("".join(f"  {line}\n" for line in lines))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {ctx.find_root().info_name} {example.strip()}\n")
