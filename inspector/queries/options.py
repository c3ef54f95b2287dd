"""The options that every command shares."""

from dataclasses import dataclass, field

from inspector.kube.options import ConnectionOptions


@dataclass(frozen=True)
class Options:
    """What the user gave on the command line for any command."""

    connection: ConnectionOptions = field(default_factory=ConnectionOptions)
    paths: tuple[str, ...] = ()  # --from
    at: str | None = None
    demo: bool = False
    read_only: bool = False
    selector: str | None = None
    namespace: str | None = None
    node: str | None = None
    light: bool = False
    config: str | None = None
    manifests: str | None = None
    manifest_headers: tuple[str, ...] = field(default=(), repr=False)
