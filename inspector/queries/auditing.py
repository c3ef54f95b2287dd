"""Connects a session's auditor to its source, and runs it once for the commands."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import replace

from inspector.audit.context import Target
from inspector.background.threads import spawn
from inspector.kube.shell import connection_flags
from inspector.model.commands import UNKNOWN_CONTEXT, Commands
from inspector.model.errors import InspectorError
from inspector.model.kinds import CORE_KINDS, FINDING_KINDS, MANIFESTS, NODE_EVENTS, AnyKind
from inspector.queries.session import Session
from inspector.views.base import Want

_VERSION_SECONDS = 5.0


def commands_for(session: Session) -> Commands:
    if session.connection is not None:
        return Commands(connection_flags(session.connection.options, session.connection.target))
    return Commands(("--demo",) if session.options.demo else UNKNOWN_CONTEXT)


def aim_auditor(session: Session) -> None:
    """To be repeated while the session lasts, as the server's version is learnt late."""
    session.auditor.aim(Target(commands_for(session), session.source.origin.version))


def audit_once(session: Session, load: Callable[..., None], asked: Collection[AnyKind] = ()) -> None:
    """Load what the chosen rules read, with these on-demand kinds, and run them. Only the core kinds must arrive."""
    read = {kind for rule in session.auditor.rules for kind in rule.needs + rule.uses}
    extras = [*(kind for kind in (*FINDING_KINDS, NODE_EVENTS) if kind in read), *asked]
    version = spawn("version", lambda: _learn_version(session))
    wants: list[Want] = [(kind, session.options.node if kind in asked else None) for kind in (*CORE_KINDS, *extras)]
    load(session, wants, optional=[kind for kind in extras if kind is not MANIFESTS])
    version.join(_VERSION_SECONDS)
    aim_auditor(session)
    session.auditor.finish(session.now())


def _learn_version(session: Session) -> None:
    if session.connection is not None:
        from inspector.kube.discovery import server_version

        with contextlib.suppress(InspectorError):
            session.source.origin = replace(session.source.origin, version=server_version(session.connection))
