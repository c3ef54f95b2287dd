"""Following the pods that a drain, a fence or a roll has sent away, to say where their replacements run."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from inspector.actions.job import CancelledError, Caution, Job
from inspector.analysis.pods.replacements import (
    Census,
    Landing,
    Replacements,
    by_workload,
    find_replacements,
    is_replaced_elsewhere,
    landing,
    take_census,
)
from inspector.analysis.pods.status import summarize
from inspector.analysis.wording import listed, quoted
from inspector.background.threads import in_parallel
from inspector.model.errors import ClusterError, InspectorError, RefusedError
from inspector.model.kinds import DEPLOYMENTS, PODS, STATEFUL_SETS
from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted
from inspector.sources.cluster.failures import is_forbidden

# Controllers and the scheduler act within a moment. If nothing changes for this long, they are not going to.
_QUIET_SECONDS = 3.0


@dataclass(frozen=True)
class Patience:
    """How long to follow pods once the action itself is done."""

    seconds: float
    until_ready: bool  # otherwise until the scheduler has had its say


AFTER_DRAIN = Patience(15.0, until_ready=False)
# The pods of a fenced node are collected every 20 seconds, and their volumes move only then.
AFTER_FENCE = Patience(60.0, until_ready=True)


def count_workloads(job: Job, leaving: Iterable[Pod], also: Iterable[ObjectRef] = ()) -> list[Census]:
    """The census of each workload that has one of these pods, and of those in `also`."""
    going = by_workload(filter(is_replaced_elsewhere, leaving))
    workloads = sorted({*going, *also})
    pods = _pods_of(job, workloads)
    return [take_census(each, pods.get(each, ()), going.get(each, ())) for each in workloads]


def read_replacements(job: Job, censuses: Sequence[Census]) -> list[Replacements]:
    """How each workload stands now."""
    pods = _pods_of(job, [each.workload for each in censuses])

    def read(census: Census) -> Replacements:
        found = find_replacements(census, pods.get(census.workload, ()), None)
        if found.short or found.unmade:  # it may have been scaled down since
            return find_replacements(census, pods.get(census.workload, ()), _scale(job, census.workload))
        return found

    return in_parallel(read, censuses)


@contextmanager
def following(job: Job, leaving: Callable[[], Iterable[Pod]], patience: Patience) -> Iterator[None]:
    """Count the pods' workloads, let the action run, and then say where the replacements are. It fails nothing."""
    censuses: list[Census] = []
    unknown: InspectorError | None = None
    try:
        censuses = count_workloads(job, leaving())
    except (ClusterError, RefusedError) as error:
        unknown = error
    yield
    try:
        with suppress(CancelledError):
            for line in describe_replacements(_settled(job, censuses, patience)):
                job.report(line)
    except ClusterError as error:
        unknown = error
    if unknown:
        job.report(Caution(f"Where the replacements run is not known: {unknown}"))


def describe_replacements(found: Iterable[Replacements]) -> list[str]:
    """A line for each workload's replacements that have a node, and then a Caution for each that has none."""
    lines, cautions = [], []
    for each in found:
        places = []
        for landed, state in ((Landing.READY, "Ready"), (Landing.STARTING, "not yet Ready")):
            nodes = [pod.spec.node_name for pod in each.pods if landing(pod) is landed]
            if nodes:
                are = counted(len(nodes), "replacement is", "replacements are")
                places.append(f"{are} {state} on {listed(sorted(set(nodes)), 5)}")
        if places:
            lines.append(f"{each.workload}: {'; '.join(places)}")
        if pending := [pod for pod in each.pods if not pod.spec.node_name]:
            are = counted(len(pending), "replacement is", "replacements are")
            names = listed([pod.name for pod in pending])
            cautions.append(Caution(f"{each.workload}: {are} still Pending ({names}). {_why_pending(pending[0])}"))
        if each.unmade:
            have = counted(each.unmade, "replacement has", "replacements have")
            cautions.append(Caution(f"{each.workload}: {have} not been created yet"))
    return [*lines, *cautions]


def describe_obstacle(found: Replacements) -> str:
    """What a workload that is short of Ready pods waits for, in a few words."""
    if pod := next((pod for pod in found.pods if not pod.ready), None):
        where = f"on {pod.spec.node_name}" if pod.spec.node_name else "without a node"
        return f"{pod.key} ({summarize(pod).status} {where})"
    return f"{found.workload} ({'no replacement yet' if found.unmade else 'fewer pods are Ready than before'})"


def _why_pending(pod: Pod) -> str:
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    if scheduled is None or not scheduled.message:
        return "No scheduler has tried it yet."
    return f"The scheduler says {quoted(scheduled.message.partition(' preemption: ')[0].rstrip(','))}"


def _settled(job: Job, censuses: Sequence[Census], patience: Patience) -> list[Replacements]:
    began = changed = time.monotonic()
    last = None
    while True:
        job.stop_if_cancelled()
        asked = time.monotonic()
        found = read_replacements(job, censuses)
        now = time.monotonic()
        state = [(each.left, each.unmade, list(map(landing, each.pods))) for each in found]
        if state != last:
            last, changed = state, now
        undecided = any(each.left or each.unmade or each.count(Landing.UNTRIED) for each in found)
        under_way = patience.until_ready and any(each.terminating or each.count(Landing.STARTING) for each in found)
        expecting = under_way or (undecided and now - changed < _QUIET_SECONDS)
        if not expecting or not job.succeeded or now - began >= patience.seconds:
            return found
        job.on_progress("That is done. Watching where the replacements go")
        job.wait(max(0.5, now - asked))


def _pods_of(job: Job, workloads: Iterable[ObjectRef]) -> dict[ObjectRef, list[Pod]]:
    namespaces = sorted({each.namespace for each in workloads})
    lists = in_parallel(lambda namespace: job.writer.get_all(PODS, namespace=namespace), namespaces)
    return by_workload(pod for found in lists for pod in found)


def _scale(job: Job, workload: ObjectRef) -> int | None:
    """How many pods the workload wants now. None if that cannot be read."""
    try:
        if workload.kind == "deployment":
            return deployment.spec.replicas if (deployment := job.writer.get(DEPLOYMENTS, workload.key)) else 0
        if workload.kind == "statefulset":
            return members.spec.replicas if (members := job.writer.get(STATEFUL_SETS, workload.key)) else 0
    except ClusterError as error:
        if not is_forbidden(error):
            raise
    return None
