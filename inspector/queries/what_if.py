"""The question behind `what-if`: what breaks if these nodes go?"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from inspector.analysis.rehearsal.fates import Mode, Scenario
from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS, Rehearsal, rehearse
from inspector.analysis.rehearsal.weak_points import lose_each, worst_first
from inspector.analysis.scheduling.overlay import Overlay
from inspector.model.coverage import Coverage, State
from inspector.model.errors import ClusterError, InputError
from inspector.model.kinds import BUDGETS, NODES, PODS, AnyKind
from inspector.model.suggestion import did_you_mean
from inspector.queries.loading import load_with_version, no_such, require_selection
from inspector.queries.session import Session
from inspector.reports.what_if import WeakPoints, WhatIf
from inspector.store.store import Store
from inspector.views.base import Want
from inspector.views.cells import natural
from inspector.views.gaps import describe, gaps
from inspector.views.rows.selection import GROUPINGS, Selection, group_of

WANTS: list[Want] = [(kind, None) for kind in REHEARSAL_KINDS]


def what_if(store: Store, mode: Mode, nodes: Sequence[str], namespace: str = "") -> WhatIf:
    """Rehearse from what the store has now."""
    for name in nodes:
        if name not in store.nodes:
            raise InputError(no_such("node", name, store.nodes))
    found = rehearse(Overlay(store), Scenario(mode, tuple(nodes)))
    return WhatIf(found.in_namespace(namespace) if namespace else found, _coverage(store), namespace)


def weak_points(
    store: Store,
    by: str,
    nodes: Sequence[str],
    namespace: str = "",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> WeakPoints:
    """Lose these nodes one by one, or zone by zone, or by a label. To stop it, raise from `on_progress`."""
    groups: dict[str, list[str]] = {}
    for name in nodes:
        groups.setdefault(name if by == "node" else group_of(store.nodes[name], by), []).append(name)
    ungrouped = len(groups.pop("", ()))
    if not groups:
        labels = {key for node in store.nodes.values() for key in node.metadata.labels}
        hint = did_you_mean(by, {"node", *GROUPINGS, *labels} - {by})
        raise InputError(f"no node has a {by}." if by in GROUPINGS else f"no node has the label {by!r}.{hint}")
    losses = []
    for loss in lose_each(store, {name: groups[name] for name in sorted(groups, key=natural)}):
        losses.append(replace(loss, rehearsal=loss.rehearsal.in_namespace(namespace)) if namespace else loss)
        on_progress(len(losses), len(groups))
    return WeakPoints(by, worst_first(losses), ungrouped, _coverage(store), namespace)


def load_for_rehearsal(session: Session) -> None:
    """Load what a rehearsal reads, and check that there is something to rehearse on."""
    load_with_version(session, WANTS, [kind for kind in REHEARSAL_KINDS if kind not in (NODES, PODS)])
    require_nodes_and_pods(session)
    require_selection(session, session.selection())


def require_nodes_and_pods(session: Session) -> None:
    """Without them, a rehearsal would find that nothing breaks."""
    for kind in (NODES, PODS):
        coverage = session.store.coverage(kind)
        if not coverage.has_data:
            error = InputError if session.source.stored else ClusterError
            raise error(f"a rehearsal needs the {kind}, and they are {describe(coverage, session.now())}")


def selected_nodes(store: Store, selection: Selection) -> list[str]:
    """The nodes that the selector chooses, or all, in the order in which `drain -l` takes them."""
    return sorted(name for name in store.nodes if selection.has_node(store, name))


def lacking_kinds(store: Store, rehearsals: Iterable[Rehearsal]) -> set[AnyKind]:
    """The kinds for want of which the outcome of some pod is not certain."""
    needed: set[AnyKind] = {PODS}
    for found in rehearsals:
        needed.update(each.kind for fate in found.fates for each in fate.unknowns if each.kind)
        if not found.all_budgets_known:
            needed.add(BUDGETS)
    return {kind for kind in needed if not store.coverage(kind).whole}


def gap_notes(store: Store, lacking: Container[AnyKind], now: float) -> list[str]:
    """What is missing or stale, of the kinds that mattered."""
    told = (kind for kind in REHEARSAL_KINDS if kind in lacking or store.coverage(kind).state is State.STALE)
    return gaps(store, told, now)


def copy_for_rehearsal(session: Session) -> Callable[[], Store]:
    """The store as it is now, for a thread that does not own it: calling the result does the slow part."""
    return session.copy_of_store(REHEARSAL_KINDS)


def _coverage(store: Store) -> dict[AnyKind, Coverage]:
    return {kind: store.coverage(kind) for kind in REHEARSAL_KINDS}
