"""What controllers will do to pods and volumes once nodes' taints or labels have changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.actions import survey
from inspector.actions.job import Job, ref_of
from inspector.actions.patching import NodeChange
from inspector.actions.plan import Topic, Unknowns
from inspector.analysis.nodes.consequences import TaintEviction, daemon_sets_leaving, taint_evictions, volumes_shut_out
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.background.threads import in_parallel
from inspector.model.errors import ClusterError
from inspector.model.kinds import DAEMON_SETS, PODS, PVS
from inspector.model.meta import key_of
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef


@dataclass(frozen=True)
class BarredVolume:
    """A PV whose node affinity the node will stop meeting."""

    pv: ObjectRef
    claim: ObjectRef | None
    in_use: bool  # by a pod on that node


@dataclass
class Consequences:
    """What follows from a plan's patches, as far as it could be read."""

    # The pods that a new NoExecute taint deletes. None if there is no such taint.
    evictions: list[TaintEviction] | None = None
    daemon_sets_leaving: dict[ObjectRef, list[ObjectRef]] = field(default_factory=dict)  # with the pods they delete
    daemon_sets_coming: list[ObjectRef] = field(default_factory=list)
    barred_volumes: list[BarredVolume] = field(default_factory=list)
    unknown: Unknowns = field(default_factory=dict)


def find_consequences(job: Job, changes: Sequence[NodeChange]) -> Consequences:
    """Reads only what these changes can affect."""
    found = Consequences()
    evicting = [change for change in changes if _adds_no_execute(change)]
    relabelled = [change for change in changes if change.before.metadata.labels != change.after.metadata.labels]
    unlabelled = [change for change in relabelled if any(each.before is not None for each in change.edits)]
    for topic, add, concerned in (
        (Topic.TAINT_EVICTIONS, _add_evictions, evicting),
        (Topic.LABEL_DAEMON_SETS, _add_daemon_sets, relabelled),
        (Topic.LABEL_VOLUMES, _add_volumes, unlabelled),
    ):
        try:
            if concerned:
                add(job, concerned, found)
        except ClusterError as error:
            found.unknown[topic] = str(error)
    return found


def _adds_no_execute(change: NodeChange) -> bool:
    """The out-of-service taint is left to the fence's own preview."""
    return any(e.effect == "NoExecute" and e.after is not None and not e.out_of_service for e in change.edits)


def _pods(job: Job, names: Sequence[str]) -> dict[str, list[Pod]]:
    if len(names) > survey.FEW_NODES:
        return survey.by_node(job.every(PODS), names)
    return dict(zip(names, in_parallel(lambda name: job.writer.get_all(PODS, node=name), names), strict=True))


def _add_evictions(job: Job, changes: Sequence[NodeChange], found: Consequences) -> None:
    pods = _pods(job, [change.before.name for change in changes])
    found.evictions = [
        each for change in changes for each in taint_evictions(pods[change.before.name], change.before, change.after)
    ]


def _add_daemon_sets(job: Job, changes: Sequence[NodeChange], found: Consequences) -> None:
    every = job.every(DAEMON_SETS)
    leaving = {each.before.name: daemon_sets_leaving(every, each.before, each.after) for each in changes}
    for name, pods in _pods(job, [name for name in leaving if leaving[name]]).items():
        for daemon_set in leaving[name]:
            deleted = found.daemon_sets_leaving.setdefault(ObjectRef("daemonset", daemon_set.key), [])
            deleted += [ref_of(pod) for pod in pods if daemon_set_of(pod) == daemon_set.key]
    coming = {each.key for change in changes for each in daemon_sets_leaving(every, change.after, change.before)}
    found.daemon_sets_coming = [ObjectRef("daemonset", key) for key in sorted(coming)]


def _add_volumes(job: Job, changes: Sequence[NodeChange], found: Consequences) -> None:
    pinned = [pv for pv in job.every(PVS) if pv.spec.node_affinity]
    shut_out = {each.before.name: volumes_shut_out(pinned, each.before, each.after) for each in changes}
    barred: dict[str, BarredVolume] = {}
    for name, pods in _pods(job, [name for name in shut_out if shut_out[name]]).items():
        used = {key for pod in pods if not pod.finished for key in pod.claim_keys()}
        for pv in shut_out[name]:
            bound_to = pv.spec.claim_ref
            claim = ObjectRef("pvc", key_of(bound_to.namespace, bound_to.name)) if bound_to else None
            in_use = claim is not None and claim.key in used
            if in_use or pv.name not in barred:
                barred[pv.name] = BarredVolume(ObjectRef("pv", pv.name), claim, in_use)
    found.barred_volumes = [barred[name] for name in sorted(barred)]
