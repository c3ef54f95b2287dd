"""Expansions of claims that fail or do not finish."""

from collections.abc import Iterable, Iterator

from inspector.analysis.errors.known import Operation, known_error
from inspector.analysis.volumes.expansion import Expansion, ExpansionStep, expansion_of
from inspector.analysis.volumes.facts import volume_facts
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.phrases import sentences
from inspector.audit.remedies import following
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import NODES, PODS, PVCS, PVS
from inspector.model.meta import NO_NODE
from inspector.model.refs import ObjectRef
from inspector.model.storage import PersistentVolumeClaim
from inspector.model.units import size
from inspector.store.derived import Grouping
from inspector.store.store import Store

_LOWER = "If the size cannot be had, lower the request to one above the present size."


@rule("expansion-failed", needs=(PVCS, PODS), uses=(PVS,), scope=(Scope.NAME, Scope.CLUSTER))
def expansion_failed(context: RuleContext) -> Iterator[Finding]:
    """The expansion of a claim fails.

    Either the claim has had the condition `ControllerResizeError` or `NodeResizeError` for `error-seconds`, or its
    `allocatedResourceStatuses` says that the expansion is infeasible. For a ReadWriteMany volume, this finding and
    `expansion-stuck` are shown on every node that uses it.
    """
    for claim, expansion in context.once(_expansions):
        if expansion.infeasible or (
            expansion.error and context.lasted(expansion.since or 0, context.thresholds.error_seconds)
        ):
            cause = f": {expansion.error.rstrip('.')}" if expansion.error else ""
            lower = _LOWER if expansion.step is ExpansionStep.CONTROLLER else ""
            finding = context.finding(
                Severity.WARNING,
                f"{_subject(claim, expansion)} fails on the {expansion.step}{cause}.",
                sentences(f"Read the log of {_worker(expansion)}.", lower),
                about=ObjectRef("pvc", claim.key),
                other_nodes=() if context.name else _nodes(context.store, claim),
                since=expansion.since,
                clears=False if expansion.infeasible else None,
                outlook="" if expansion.infeasible else "It is retried.",
            )
            yield following(
                finding, known_error(expansion.error, Operation.EXPAND), then=lower if expansion.infeasible else ""
            )


@rule("expansion-stuck", needs=(PVCS, PODS, NODES), uses=(PVS,), scope=(Scope.NODE, Scope.CLUSTER))
def expansion_stuck(context: RuleContext) -> Iterator[Finding]:
    """The expansion of a claim that a running pod uses does not finish.

    The expansion has stood at one step for `expansion-seconds`, without an error. If the claim does not say when the
    step began, the time counts from when it was first seen. A claim that no pod has mounted is not reported, as its
    expansion is meant to wait for one.
    """
    for claim, expansion in context.once(_expansions):
        if expansion.failed or not _is_mounted(context, claim):
            continue
        since = expansion.since or context.first_seen((claim.key, expansion.step, expansion.wanted))
        if context.lasted(since, context.thresholds.expansion_seconds):
            waits_for = (
                "a resizer to take it up" if expansion.step is ExpansionStep.REQUESTED else f"the {expansion.step}"
            )
            yield context.finding(
                Severity.WARNING,
                Aged(f"{_subject(claim, expansion)} has waited ", f" for {waits_for}."),
                f"Read the log of {_worker(expansion)}. Some drivers expand only a volume that no pod uses.",
                about=ObjectRef("pvc", claim.key),
                other_nodes=() if context.name else _nodes(context.store, claim),
                since=since,
            )


_EXPANDING = Grouping(PVCS, lambda claim: [""] if expansion_of(claim) else [])
_PODS_BY_CLAIM = Grouping(PODS, lambda pod: pod.claim_keys())


def _expansions(context: RuleContext) -> list[tuple[PersistentVolumeClaim, Expansion]]:
    """The expansions to report here. A claim goes with its node, or with the cluster if it has none or many."""
    store = context.store
    if context.name != NO_NODE:
        keys = dict.fromkeys(each.claim for each in volume_facts(store, context.name).values())
        own = _expanding(store.claims[key] for key in keys if key in store.claims)
        return [(claim, expansion) for claim, expansion in own if not _is_shared(store, claim)]
    found = []
    for claim, expansion in _expanding(sorted(context.members(_EXPANDING), key=lambda each: each.key)):
        context.lookup(PVS, claim.spec.volume_name)
        placed = any(pod.spec.node_name for pod in context.members(_PODS_BY_CLAIM, claim.key))
        if _is_shared(store, claim) or not placed:
            found.append((claim, expansion))
    return found


def _expanding(claims: Iterable[PersistentVolumeClaim]) -> list[tuple[PersistentVolumeClaim, Expansion]]:
    return [(claim, expansion) for claim in claims if (expansion := expansion_of(claim))]


def _is_shared(store: Store, claim: PersistentVolumeClaim) -> bool:
    pv = store.pvs.get(claim.spec.volume_name)
    return pv is not None and "ReadWriteMany" in pv.spec.access_modes


def _nodes(store: Store, claim: PersistentVolumeClaim) -> tuple[str, ...]:
    return tuple(sorted(store.links.nodes_of_claim(claim.key) - {NO_NODE}))


def _is_mounted(context: RuleContext, claim: PersistentVolumeClaim) -> bool:
    """Whether a running pod uses the claim on a Ready node: on this one, or for the cluster on any."""
    for pod in context.store.links.pods_by_claim[claim.key].values():
        node = context.store.nodes.get(pod.spec.node_name) if context.name in (NO_NODE, pod.spec.node_name) else None
        if node and node.ready and pod.status.phase == "Running" and not pod.deleting:
            return True
    return False


def _subject(claim: PersistentVolumeClaim, expansion: Expansion) -> str:
    return f"The expansion of {claim.key} from {size(expansion.size)} to {size(expansion.wanted)}"


def _worker(expansion: Expansion) -> str:
    return "the driver's node plugin" if expansion.step is ExpansionStep.NODE else "the driver's csi-resizer"
