"""Expansions of claims that fail or do not finish."""

from collections.abc import Iterator

from inspector.analysis.volumes.expansion import Expansion, Step, expansion_of
from inspector.analysis.volumes.mentions import mentions
from inspector.audit.finding import AGE, Finding, Severity
from inspector.audit.look import Look
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import NODES, PODS, PVCS
from inspector.model.meta import NO_NODE
from inspector.model.storage import PersistentVolumeClaim
from inspector.model.units import size


@rule("expansion-failed", needs=(PVCS, PODS), scope=(Scope.NAME, Scope.CLUSTER))
def expansion_failed(look: Look) -> Iterator[Finding]:
    """The expansion of a claim fails.

    The claim has had the condition `ControllerResizeError` or `NodeResizeError` for `error-seconds`, or its
    `allocatedResourceStatuses` says that the expansion is infeasible.
    """
    for claim, expansion in look.once(_expansions):
        if expansion.infeasible or (
            expansion.error and look.lasted(expansion.since or 0, look.thresholds.error_seconds)
        ):
            cause = f": {expansion.error.rstrip('.')}" if expansion.error else ""
            lower = " If the size cannot be had, lower the request to one above the present size."
            yield look.finding(
                Severity.WARNING,
                f"{_subject(claim, expansion)} fails on the {expansion.step}{cause}.",
                f"Read the log of {_worker(expansion)}." + lower * (expansion.step is Step.CONTROLLER),
                about=f"pvc/{claim.key}",
                since=expansion.since,
                clears=False if expansion.infeasible else None,
                outlook="" if expansion.infeasible else "It is retried.",
            )


@rule("expansion-stuck", needs=(PVCS, PODS, NODES))
def expansion_stuck(look: Look) -> Iterator[Finding]:
    """The expansion of a claim that a running pod uses does not finish.

    It has stood at one step for `expansion-seconds` without an error. A claim that no pod has mounted waits for one by
    design, and is left out. A step for which the claim has no time counts from when it was first seen.
    """
    for claim, expansion in look.once(_expansions) if look.ready else ():
        users = [
            pod for each in mentions(look.store, look.name).values() if each.claim == claim.key for pod in each.pods
        ]
        if expansion.failed or not any(pod.status.phase == "Running" and not pod.deleting for pod in users):
            continue
        since = expansion.since or look.first_seen((claim.key, expansion.step, expansion.wanted))
        if look.lasted(since, look.thresholds.expansion_seconds):
            waits_for = "a resizer to take it up" if expansion.step is Step.REQUESTED else f"the {expansion.step}"
            yield look.finding(
                Severity.WARNING,
                f"{_subject(claim, expansion)} has waited {AGE} for {waits_for}.",
                f"Read the log of {_worker(expansion)}. Some drivers expand only a volume that no pod uses.",
                about=f"pvc/{claim.key}",
                since=since,
            )


def _expansions(look: Look) -> list[tuple[PersistentVolumeClaim, Expansion]]:
    store = look.store
    if look.name == NO_NODE:
        look.follow(PVCS)
        marked = [
            each for each in store.claims.values() if each.status.conditions or each.status.allocated_resource_statuses
        ]
        if marked:
            look.follow(PODS)
        claims = [claim for claim in marked if not store.links.nodes_of_claim(claim.key) - {NO_NODE}]
    else:
        keys = dict.fromkeys(each.claim for each in mentions(store, look.name).values())
        claims = [store.claims[key] for key in keys if key in store.claims]
    return [(claim, expansion) for claim in claims if (expansion := expansion_of(claim))]


def _subject(claim: PersistentVolumeClaim, expansion: Expansion) -> str:
    return f"The expansion of {claim.key} from {size(expansion.size)} to {size(expansion.wanted)}"


def _worker(expansion: Expansion) -> str:
    return "the driver's node plugin" if expansion.step is Step.NODE else "the driver's csi-resizer"
