"""From options to a session: which source, and whether it may be written to."""

import os
from typing import TYPE_CHECKING

from inspector.config.file import Config, find_config
from inspector.config.read_only import read_only_reason
from inspector.model.errors import InputError
from inspector.model.selectors import parse_selector
from inspector.queries.options import Options
from inspector.queries.session import Session
from inspector.sources.base import Source

if TYPE_CHECKING:
    from inspector.kube.connection import Connection


def open_session(options: Options, *, follow: bool, writes: bool = False, config: Config | None = None) -> Session:
    """Nothing is requested until a kind is wanted. Without `writes` the gate stays shut, whatever the mode."""
    _check(options)
    config = config or find_config(options.config)
    connection = None
    source: Source
    if options.demo:
        from inspector.sources.demo.source import DemoSource

        source = DemoSource(follow=follow)
        read_only = why_read_only(None, options, config)
    elif options.paths:
        source = _open_files(options, follow)
        read_only = f"this is a {source.origin.noun}, not a cluster"
    else:
        from inspector.kube.connection import connect
        from inspector.sources.cluster.source import ClusterSource

        connection = connect(options.connection)
        source = ClusterSource(connection, namespace=options.namespace, follow=follow)
        read_only = why_read_only(connection, options, config)
        if writes and not read_only:
            connection.allow_writes()
    manifests = _open_manifests(options, source, follow)
    session = Session(
        source, options, config, connection=connection, follow=follow, read_only=read_only, manifests=manifests
    )
    if config.mistake:
        session.notify(f"{config.mistake}. Going on read-only, with default settings.")
    return session


def tighten(session: Session, config: Config) -> None:
    """Take a reloaded configuration. It can make the session read-only, and never the reverse."""
    if not config.mistake:
        session.config = config
        session.auditor.configure(config.settings)
    if session.read_only:
        return
    session.read_only = why_read_only(session.connection, session.options, config)
    if session.read_only and session.connection is not None:
        session.connection.forbid_writes()


def why_read_only(connection: "Connection | None", options: Options, config: Config) -> str:
    """Why the cluster is read-only, or empty if writes are allowed. Without a connection it is the demo."""
    if connection is None:
        return read_only_reason(options.read_only, config, context="demo", cluster="demo", server="")
    to = connection.target
    return read_only_reason(options.read_only, config, context=to.context, cluster=to.cluster, server=to.server)


def _check(options: Options) -> None:
    if options.demo and options.paths:
        raise InputError("--demo and --from cannot be combined")
    if options.at and not options.paths:
        raise InputError("--at needs a recording: give it with --from")
    if options.manifests and not options.node:
        raise InputError("--manifests needs --node: a static pod is named after its node")
    if options.selector:
        parse_selector(options.selector)


def _open_files(options: Options, follow: bool) -> Source:
    from inspector.files.recording.input import RecordingInput, is_recording
    from inspector.sources.files import FileSource

    if len(options.paths) > 1 or os.path.isdir(options.paths[0]):
        from inspector.files.recording.folder import open_folder
        from inspector.sources.recording import RecordingSource

        if folder := open_folder(options.paths):
            return RecordingSource(folder, follow=follow, at=options.at)
    if recordings := list(filter(is_recording, options.paths)):
        from inspector.files.recording.read import Recording
        from inspector.sources.recording import RecordingSource

        if len(options.paths) > 1:
            raise InputError(f"{recordings[0]} is a recording, which cannot be combined with another --from")
        return RecordingSource(Recording(RecordingInput.open(recordings[0])), follow=follow, at=options.at)
    if options.at and all(path == "-" or os.path.exists(path) for path in options.paths):
        raise InputError("--at needs a recording, and this is a snapshot or a dump")
    return FileSource(options.paths, follow=follow)


def _open_manifests(options: Options, source: Source, follow: bool) -> Source | None:
    if not options.manifests or not options.node:
        return None
    from inspector.sources.manifests.source import ManifestSource

    return ManifestSource(options.manifests, options.node, options.manifest_headers, follow=follow, now=source.now)
