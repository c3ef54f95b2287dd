"""The question behind `explain`: why is this pod, claim, volume or node as it is?"""

from inspector.analysis.explain.chain import EXPLAINED
from inspector.analysis.history.node_history import recent_history
from inspector.analysis.managers.ownership import is_karpenters
from inspector.analysis.pressure.picture import short_resources
from inspector.audit.explanation import Explanation, build_explanation
from inspector.model.errors import ClusterError, InputError, InspectorError
from inspector.model.kinds import (
    AUTOSCALER_EVENTS,
    AUTOSCALER_STATUS,
    CORE_KINDS,
    MACHINES,
    NODE_CLAIM_EVENTS,
    NODE_CLAIMS,
    NODE_POOL_EVENTS,
    NODES,
    PVS,
    AnyKind,
)
from inspector.model.refs import ObjectRef
from inspector.queries.auditing import audit_once, kinds_for_what_is_there, load_more
from inspector.queries.live import AUDIT_KINDS
from inspector.queries.loading import no_such
from inspector.queries.session import Session
from inspector.views.base import Want
from inspector.views.gaps import gaps
from inspector.views.pages import pressure

_MACHINE_KINDS: dict[str, AnyKind] = {"nodeclaim": NODE_CLAIMS, "machine": MACHINES}


def explain(session: Session, subject: ObjectRef, *, node: str = "") -> Explanation:
    """Explain an object from what the session has now. With `node`, a volume is seen from that node first."""
    return build_explanation(session.store, session.auditor, subject, session.now(), node)


def load_and_explain(session: Session, typed: ObjectRef, *, with_usage: bool = True) -> Explanation:
    """Load and audit, then explain the object that a user means. Without usage, no kubelet is asked."""
    audit_once(session)
    subject = find_subject(session, typed)
    if wants := more_to_explain(session, subject) if with_usage else _managers_events(session, subject):
        load_more(session, wants)
    return explain(session, subject)


def kinds_behind(session: Session, subject: ObjectRef) -> list[AnyKind]:
    """The kinds that an explanation without usage rests on."""
    events = [kind for kind, _ in _managers_events(session, subject)]
    return list(dict.fromkeys([*CORE_KINDS, *AUDIT_KINDS, *kinds_for_what_is_there(session), *events]))


def more_to_explain(session: Session, subject: ObjectRef) -> list[Want]:
    """What is worth loading for this subject alone."""
    return _usage(session, subject) + _managers_events(session, subject)


def _managers_events(session: Session, subject: ObjectRef) -> list[Want]:
    """Those on the objects of a node's own manager. A cluster that has none of these objects is not asked."""
    store = session.store
    if subject.kind != "node":
        return []
    if store.on_node(NODE_CLAIMS, subject.key):
        return [(NODE_CLAIM_EVENTS, None), (NODE_POOL_EVENTS, None)]
    node = store.nodes.get(subject.key)
    if node is not None and is_karpenters(node):
        return [(NODE_POOL_EVENTS, None)]
    return [(AUTOSCALER_EVENTS, None)] if store.all(AUTOSCALER_STATUS) else []


def _usage(session: Session, subject: ObjectRef) -> list[Want]:
    """The measurements of a reachable node that is short of something, or has been. No other kubelet is asked."""
    node = session.store.nodes.get(subject.key) if subject.kind == "node" else None
    if node is None or node.unreachable:
        return []
    short = short_resources(node, recent_history(session.store, node, session.now()))
    return pressure.wants(node.name) if short else []


def subject_of(kind: AnyKind, key: str) -> ObjectRef | None:
    """An object of the store as a subject. None if its kind cannot be explained."""
    return next((ObjectRef(name, key) for name, each in EXPLAINED.items() if each is kind), None)


def find_subject(session: Session, typed: ObjectRef) -> ObjectRef:
    """The object that a user means. A Node or PV that is gone can still be explained, if something names it."""
    if typed.kind in _MACHINE_KINDS:
        return _node_of_machine(session, typed)
    store, kind, name = session.store, EXPLAINED[typed.kind], typed.key
    objects = store.all(kind)
    if kind.namespaced and "/" not in name and session.options.namespace:
        name = f"{session.options.namespace}/{name}"
    known_node = kind is NODES and (store.mentions_node(name) or store.awaits_node(name))
    if name in objects or known_node or (kind is PVS and store.links.nodes_of_pv(name)):
        return ObjectRef(typed.kind, name)

    matches = sorted(key for key in objects if key.endswith(f"/{name}"))
    home = f"{session.home_namespace}/{name}"
    if home in matches:
        return ObjectRef(typed.kind, home)
    if len(matches) == 1:
        return ObjectRef(typed.kind, matches[0])
    if matches:
        examples = f"{matches[0]} and {matches[1]}"
        raise InputError(f"{len(matches)} {kind.name} are called {name}, such as {examples}: give -n")

    coverage, namespace = store.coverage(kind), ObjectRef(typed.kind, name).namespace
    if not (coverage.covers_namespace(namespace) if namespace else coverage.whole):
        raise _not_known(session, kind, name)
    raise InputError(no_such(kind.kind, name, objects if namespace else {each.name for each in objects.values()}))


def _not_known(session: Session, kind: AnyKind, name: str) -> InspectorError:
    """The error for an object that may exist, as its kind could not be read in full."""
    message = f"{kind.kind} {name!r} is not known. {'; '.join(gaps(session.store, [kind], session.now()))}"
    return ClusterError(message) if session.connection else InputError(message)


def _node_of_machine(session: Session, typed: ObjectRef) -> ObjectRef:
    """A NodeClaim or Machine is explained as its node, or under its own name until it has one."""
    kind, namespace = _MACHINE_KINDS[typed.kind], typed.namespace or session.options.namespace
    records = session.store.all(kind).values()
    named = [each for each in records if each.name == typed.name]
    if kind.namespaced and namespace:
        named = [each for each in named if each.metadata.namespace == namespace]
    if len(named) > 1:
        raise InputError(f"{len(named)} {kind.name} are called {typed.name}: give -n")
    if named:
        return ObjectRef("node", named[0].nodes()[0])
    if gaps(session.store, [kind], session.now()):
        raise _not_known(session, kind, typed.key)
    raise InputError(no_such(kind.kind, typed.key, [each.name for each in records]))
