"""The consequences of changes to nodes, in words, for the preview."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from inspector.actions.job import Job
from inspector.actions.patching import NodeChange
from inspector.actions.plan import Note
from inspector.analysis.kubelet.kubeadm import CRI_SOCKET
from inspector.analysis.nodes import consequences
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.background.threads import in_parallel
from inspector.model.errors import ClusterError
from inspector.model.kinds import DAEMON_SETS, PODS, PVS
from inspector.model.meta import key_of
from inspector.model.node import CONTROLLER_MANAGED_ATTACH, Taint
from inspector.model.pod import Pod
from inspector.model.units import counted, duration, some_of

_FEW_NODES = 16  # beyond this, one list of all pods is cheaper than one for each node
_PODS_SHOWN = 30


def effects(job: Job, changes: Sequence[NodeChange]) -> list[Note]:
    notes = list(dict.fromkeys(note for change in changes for note in _from_the_node_alone(change)))
    evicting = [
        change
        for change in changes
        if any(e.effect == "NoExecute" and e.after is not None and not e.out_of_service for e in change.edits)
    ]
    relabelled = [change for change in changes if change.before.metadata.labels != change.after.metadata.labels]
    unlabelled = [change for change in relabelled if any(each.before is not None for each in change.edits)]
    notes += _if_known("Which pods are evicted", _evictions, job, evicting)
    notes += _if_known("Which DaemonSets depend on the label", _daemon_sets, job, relabelled)
    return notes + _if_known("Which volumes depend on the label", _volumes, job, unlabelled)


def _if_known(
    question: str, answer: Callable[[Job, Sequence[NodeChange]], Iterator[Note]], job: Job, changes: list[NodeChange]
) -> list[Note]:
    try:
        return list(answer(job, changes)) if changes else []
    except ClusterError as error:
        return [Note(f"{question} is not known: {error}", "warning")]


def _from_the_node_alone(change: NodeChange) -> Iterator[Note]:
    for edit in change.edits:
        if edit.field == "unschedulable" and edit.after:
            yield Note("No new pods are scheduled there. Those that run stay.")
        elif edit.field == "unschedulable" and not change.after.ready:
            yield Note(f"{change.after.name} is not Ready, so it still takes no pods.", "warning")
        elif edit.field == "taint":
            wanted = consequences.controller_wants(change.after, Taint(edit.key, effect=edit.effect))
            if wanted is not None and wanted == (edit.after is None):
                reverts = "put it back while its cause lasts" if wanted else "remove it again"
                yield Note(f"The node controller owns the {edit.subject}, and will revert this: {reverts}.", "warning")
        elif edit.slot == ("annotation", CONTROLLER_MANAGED_ATTACH, "") and edit.after is None:
            yield Note("Without this annotation the controller attaches no more volumes to the node.", "danger")
        elif edit.slot == ("annotation", CRI_SOCKET, ""):
            yield Note("Only kubeadm reads this, through 1.33. The kubelet's own endpoint does not change.")


def _pods(job: Job, changes: Sequence[NodeChange]) -> dict[str, list[Pod]]:
    names = [change.before.name for change in changes]
    if len(names) <= _FEW_NODES:
        return dict(zip(names, in_parallel(lambda name: job.writer.get_all(PODS, node=name), names), strict=True))
    found: dict[str, list[Pod]] = {name: [] for name in names}
    for pod in job.every(PODS):
        if pod.spec.node_name in found:
            found[pod.spec.node_name].append(pod)
    return found


def _evictions(job: Job, changes: Sequence[NodeChange]) -> Iterator[Note]:
    pods = _pods(job, changes)
    found = [
        each
        for change in changes
        for each in consequences.taint_evictions(pods[change.before.name], change.before, change.after)
    ]
    if not found:
        yield Note("No pod is evicted.")
    if running := sorted(each.pod.key for each in found if each.seconds is None):
        how = f"An earlier taint has started the eviction timer of {counted(len(running), 'pod')}, and this one"
        yield Note(f"{how} does not change it: {some_of(running, _PODS_SHOWN)}", "danger")
    evicted = sorted((each.seconds, each.pod.key) for each in found if each.seconds is not None)
    for wait, group in groupby(evicted, key=lambda each: each[0]):
        keys, when = [key for _, key in group], f"after {duration(wait)}" if wait else "at once"
        how = f"Evicts {counted(len(keys), 'pod')} {when}, regardless of disruption budgets"
        yield Note(f"{how}: {some_of(keys, _PODS_SHOWN)}", "danger")


def _daemon_sets(job: Job, changes: Sequence[NodeChange]) -> Iterator[Note]:
    every = job.every(DAEMON_SETS)
    leaving = {
        change.before.name: {each.key for each in consequences.daemon_sets_leaving(every, change.before, change.after)}
        for change in changes
    }
    pods = _pods(job, [change for change in changes if leaving[change.before.name]])
    for key in sorted(set().union(*leaving.values())):
        lost = [pod.key for name in pods if key in leaving[name] for pod in pods[name] if daemon_set_of(pod) == key]
        deleted = f", and deletes {some_of(lost)}" if lost else ""
        yield Note(f"DaemonSet {key} stops selecting the node{deleted}.", "danger" if lost else "warning")
    coming = {
        each.key for change in changes for each in consequences.daemon_sets_leaving(every, change.after, change.before)
    }
    for key in sorted(coming):
        yield Note(f"DaemonSet {key} begins to select the node.")


def _volumes(job: Job, changes: Sequence[NodeChange]) -> Iterator[Note]:
    pinned = [pv for pv in job.every(PVS) if pv.spec.node_affinity]
    shut_out = {each.before.name: consequences.volumes_shut_out(pinned, each.before, each.after) for each in changes}
    pods = _pods(job, [change for change in changes if shut_out[change.before.name]])
    used, others = set(), set()
    for name, pvs in shut_out.items():
        claims = {key for pod in pods.get(name, ()) if not pod.finished for key in pod.claim_keys()}
        for pv in pvs:
            claim = key_of(ref.namespace, ref.name) if (ref := pv.spec.claim_ref) else ""
            if claim in claims:
                used.add(f"{pv.name} ({claim})")
            else:
                others.add(f"{pv.name} ({claim})" if claim else pv.name)
    if used:
        why = "In use there, and by their node affinity not to be mounted there again"
        yield Note(f"{why}: {some_of(sorted(used), 10)}", "danger")
    if others := others - used:
        barred = f"Node affinity bars {counted(len(others), 'volume')} that no pod there uses"
        yield Note(f"{barred}: {some_of(sorted(others), 3)}", "warning")
