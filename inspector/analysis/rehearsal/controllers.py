"""What controllers and budgets do about the pods of nodes that go: which are replaced, and which have to wait."""

from collections import Counter
from collections.abc import Iterable, Sequence

from inspector.analysis.pods.budgets import BudgetVerdict
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import has_custom_controller, workload_of
from inspector.analysis.rehearsal.fates import Ending, Fate, Hold, Mode, PodOutcome, Scenario
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import Plugin, Unknown
from inspector.analysis.scheduling.taints import seconds_until_evicted
from inspector.analysis.volumes.claims import needs_attach, pod_volumes
from inspector.analysis.workloads.budgets import eviction_check
from inspector.model.kinds import JOBS, STATEFUL_SETS
from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX, Taint
from inspector.model.pod import Pod
from inspector.model.selectors import selects
from inspector.model.workload import BatchJob
from inspector.store.store import Store

UNREACHABLE_TAINTS = tuple(Taint(f"{TAINT_PREFIX}unreachable", effect=each) for each in ("NoSchedule", "NoExecute"))
_FENCE_TAINT = Taint(OUT_OF_SERVICE, "nodeshutdown", "NoExecute")
_BUDGET_UNDECIDED = Unknown(Plugin.GATES, what="its disruption budget refuses now, and its controller may lift that")
_CONTROLLER_UNKNOWN = Unknown(
    Plugin.GATES, what="its controller is a custom one, which may not replace it on another node"
)


def displaced(overlay: Overlay, scenario: Scenario) -> list[Fate]:
    """The nodes' pods in the order of a drain, each with what can be said before any is placed."""
    store, selector = overlay.store, scenario.pod_selector
    fates = []
    for node in scenario.nodes:
        for pod in sorted(overlay.pods_on(node), key=lambda pod: pod.key):
            if selector is None or selects(selector, pod.metadata.labels):
                fates.append(new_fate(pod))
    for fate in fates:
        if scenario.mode is Mode.DRAIN and not fate.goes_with_node:
            _ask_budget(store, fate)
        # A drain of a node that is dead already ends as its loss does.
        if scenario.mode is Mode.DRAIN and not overlay.nodes[fate.pod.spec.node_name].unreachable:
            continue
        if fate.ending is Ending.LEAVING:
            _find_waiting_replacement(overlay, fate, scenario)
        if fate.ending is not None or fate.hold is not None:
            continue
        if scenario.mode is not Mode.FENCE:
            _wait_out(store, fate, evicted=scenario.mode is Mode.DRAIN)
        elif not fate.pod.deleting and seconds_until_evicted(fate.pod.spec.tolerations, [_FENCE_TAINT]) is None:
            fate.hold = Hold.TOLERATION
    _fail_jobs(store, fates)
    return fates


def new_fate(pod: Pod) -> Fate:
    ref, ending = workload_of(pod), None
    if belongs_to_node(pod):
        ending = Ending.STATIC if pod.is_mirror else Ending.DAEMON_SET
    elif ref.kind == "pod":
        ending = Ending.BARE
    elif pod.deleting and ref.kind in ("deployment", "replicaset", "replicationcontroller", "job"):
        ending = Ending.LEAVING
    if ending is None and has_custom_controller(pod):
        # Some replace a pod anywhere, some only on the same node, and some not at all.
        return Fate(pod, ref, unknowns=(_CONTROLLER_UNKNOWN,))
    return Fate(pod, ref, ending)


def find_deadlocks(fates: Sequence[Fate]) -> None:
    """Holds the pods whose budget is used up for good by those before them, as their replacements never get Ready."""
    spent: Counter[str] = Counter()
    for fate in fates:
        if fate.budget is None or fate.budget.verdict is not BudgetVerdict.ALLOWED:
            continue
        budget = fate.budget.budgets[0]
        if spent[budget.key] >= budget.status.disruptions_allowed:
            fate.hold = Hold.DEADLOCK
        elif fate.outcome not in (PodOutcome.MOVES, PodOutcome.UNKNOWN):
            spent[budget.key] += 1


def hold_in_order(store: Store, fates: Iterable[Fate]) -> None:
    """Holds the pods that an OrderedReady StatefulSet does not make again while an earlier one is missing."""
    members = [each for each in fates if each.workload.kind == "statefulset" and not each.stays]
    blocked = set()
    for fate in sorted(members, key=lambda each: (len(each.pod.name), each.pod.name)):
        owner = store.all(STATEFUL_SETS).get(fate.workload.key)
        if fate.is_stuck:
            blocked.add(fate.workload)
        elif fate.workload in blocked and owner is not None and owner.spec.pod_management_policy != "Parallel":
            fate.hold = Hold.ORDER


def _ask_budget(store: Store, fate: Fate) -> None:
    check = fate.budget = eviction_check(store, fate.pod)
    if check is None or not check.refuses:
        return
    if check.up_to_operator or check.verdict is BudgetVerdict.UNPROCESSED:
        fate.unknowns += (_BUDGET_UNDECIDED,)
    else:
        fate.hold = Hold.BUDGET


def _wait_out(store: Store, fate: Fate, *, evicted: bool) -> None:
    """A pod on a dead node is marked for deletion when its toleration ends, but no kubelet ever confirms that."""
    pod = fate.pod
    at_once = evicted or pod.deleting
    fate.evicted_after = 0 if at_once else seconds_until_evicted(pod.spec.tolerations, UNREACHABLE_TAINTS)
    job = _job_of(store, fate)
    if fate.workload.kind == "statefulset":
        fate.hold = Hold.STATEFUL_SET
    elif fate.evicted_after is None:
        fate.hold = Hold.TOLERATION
    elif _has_single_node_volume(store, pod):
        fate.hold = Hold.VOLUME
    elif job is not None and job.spec.pod_replacement_policy == "Failed":
        fate.hold = Hold.JOB


def _find_waiting_replacement(overlay: Overlay, fate: Fate, scenario: Scenario) -> None:
    """A pod that is Terminating may have a replacement on another node already, which waits for its volume."""
    if _has_single_node_volume(overlay.store, fate.pod):
        for other in (each for claim in fate.pod.claim_keys() for each in overlay.users_of_claim(claim)):
            waits = not other.deleting and not other.ready and other.spec.node_name not in scenario.nodes
            if waits and workload_of(other) == fate.workload:
                fate.ending, fate.to = None, other.spec.node_name


def _has_single_node_volume(store: Store, pod: Pod) -> bool:
    made_afresh = {each.name for each in pod.spec.volumes if each.ephemeral is not None}
    return any(
        not volume.backing.shared and needs_attach(store, volume.backing, pod.spec.node_name) is not False
        for volume in pod_volumes(store, pod)
        if volume.backing is not None and volume.name not in made_afresh
    )


def _job_of(store: Store, fate: Fate) -> BatchJob | None:
    return store.all(JOBS).get(fate.workload.key) if fate.workload.kind == "job" else None


def _fail_jobs(store: Store, fates: Sequence[Fate]) -> None:
    """A pod that is evicted counts as failed, unless its Job's failure policy says otherwise."""
    of_jobs = [each for each in fates if each.workload.kind == "job" and each.ending is None and not each.stays]
    failures = Counter(each.workload for each in of_jobs)
    for fate in of_jobs:
        if job := _job_of(store, fate):
            action = job.action_on_disruption()
            too_many = job.status.failed + failures[fate.workload] > job.spec.backoff_limit
            if action == "FailJob" or (action == "Count" and too_many):
                fate.ending, fate.hold = Ending.JOB_FAILS, None
