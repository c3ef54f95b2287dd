"""Waiting until a question's kinds have arrived, and checking that what the user named is there."""

import contextlib
import time
from collections.abc import Collection, Iterable
from dataclasses import replace

from inspector.background.threads import spawn
from inspector.model.coverage import State
from inspector.model.errors import ClusterError, InputError, InspectorError
from inspector.model.kinds import KINDS, NAMESPACES, NODES, AnyKind
from inspector.model.suggestion import did_you_mean
from inspector.queries.session import Session
from inspector.views.base import Want
from inspector.views.rows.selection import Selection

NO_NODE_MATCHES = "no node matches the selector. -l selects nodes by their labels"
_CONFIRM_SECONDS = 10.0
_VERSION_SECONDS = 5.0


def load(session: Session, wants: Iterable[Want], *, optional: Collection[AnyKind] = ()) -> None:
    """Block until every kind has its answer. A session that does not follow its source then stops its clock.

    A kind that is forbidden or not served is an answer. One that the cluster fails to deliver is a ClusterError,
    unless it is `optional`, here or in the table of kinds.
    """
    wants = list(wants)
    kinds = [kind for kind, _ in wants]
    session.want_all(wants)
    try:
        while session.is_loading(kinds):
            session.pump(time.monotonic() + 0.1, wait=0.1)
            _raise_on_failure(session, [kind for kind in kinds if kind not in optional and not kind.optional])
            session.on_loading([kind for kind in session.wanted if session.is_loading([kind])])
        give_up = time.monotonic() + _CONFIRM_SECONDS
        while session.in_doubt and time.monotonic() < give_up:
            session.pump(time.monotonic() + 0.1, wait=0.1)
        session.give_up_doubts()
    finally:
        session.on_loading([])
    session.freeze_clock()


def load_with_version(session: Session, wants: Iterable[Want], optional: Collection[AnyKind]) -> None:
    """Like `load`, and meanwhile ask the server for its version, by which some of Kubernetes' rules differ."""
    version = spawn("version", lambda: _learn_version(session))
    load(session, wants, optional=optional)
    version.join(_VERSION_SECONDS)
    session.store.server_version = session.source.origin.version


def require_node(session: Session, name: str) -> None:
    """Raise InputError, with a suggestion, if nothing is known by that name and nodes are known."""
    store = session.store
    if store.mentions_node(name) or store.awaits_node(name):
        return
    if NODES not in session.wanted:
        try:
            if session.source.fetch(NODES, name) is not None:
                return
        except InspectorError:
            return  # who may not read nodes still gets the empty table
        load(session, [(NODES, None)])
    if name not in store.nodes and store.coverage(NODES).has_data:
        raise InputError(no_such("node", name, store.node_names()))


def require_selection(session: Session, selection: Selection) -> None:
    """Raise InputError if --node, -l or -n matches nothing. A verdict on nothing would pass for a clean one."""
    store = session.store
    if session.connection is not None and not store.coverage(NODES).has_data:
        return  # the cluster withholds the nodes, which is a failure of its own
    if selection.node and not (store.mentions_node(selection.node) or store.awaits_node(selection.node)):
        raise InputError(no_such("node", selection.node, store.node_names()))
    if selection.selector is not None and not any(selection.has_node(store, node) for node in store.nodes):
        if selection.node:
            raise InputError(f"node {selection.node!r} does not match the selector")
        raise InputError(NO_NODE_MATCHES)
    if selection.namespace:
        require_namespace(session, selection.namespace)


def is_unreliable(session: Session, kinds: Iterable[AnyKind]) -> bool:
    """Whether a file is damaged or one of these kinds is stale. No answer that rests on them may then pass."""
    return bool(session.source.damage) or any(session.store.coverage(kind).state is State.STALE for kind in kinds)


def no_such(what: str, name: str, known: Collection[str]) -> str:
    """The message for a name that does not exist, with the nearest that does."""
    return f"there is no {what} {name!r}.{did_you_mean(name, known)}"


def require_namespace(session: Session, namespace: str) -> None:
    """Raise InputError, with a suggestion, if nothing shows that the namespace exists."""
    store = session.store
    used = {each.metadata.namespace for kind in KINDS if kind.namespaced for each in store.all(kind).values()}
    if namespace in used:
        return
    try:
        if session.source.fetch(NAMESPACES, namespace) is not None:
            return  # it is empty, and no typo
    except InspectorError:
        pass  # without the right to ask, an empty namespace cannot be told from a typo
    raise InputError(f"nothing was found in namespace {namespace!r}.{did_you_mean(namespace, used)}")


def _learn_version(session: Session) -> None:
    if session.connection is not None and not session.source.origin.version:
        from inspector.kube.discovery import server_version

        with contextlib.suppress(InspectorError):
            session.source.origin = replace(session.source.origin, version=server_version(session.connection))


def _raise_on_failure(session: Session, kinds: Iterable[AnyKind]) -> None:
    if session.connection is None:
        return
    for kind in kinds:
        coverage = session.store.coverage(kind)
        if coverage.state is State.NOT_COLLECTED and coverage.reason and kind.watchable:
            raise ClusterError(f"cannot read {kind}: {coverage.reason}")
