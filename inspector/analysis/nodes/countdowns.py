"""When the controllers will act, with their default settings. They keep these timers in memory only."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspector.analysis.nodes.signs import minor_version
from inspector.analysis.nodes.taint_meanings import NOT_READY_TAINTS
from inspector.analysis.scheduling.taints import seconds_until_evicted
from inspector.model.kinds import NODES
from inspector.model.node import Node, Taint
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.derived import Derived
from inspector.store.store import Store

FORCED_DETACH_SECONDS = 360
_CHANGES_KEPT = 50

# The NoExecute taints that a node had at one time.
Taints = tuple[Taint, ...]


@dataclass(frozen=True, slots=True)
class PendingEviction:
    """A pod that its node's NoExecute taints will evict."""

    pod: Pod
    at: float | None  # None if the taint does not say when it was added
    exact: bool  # we saw its timer start; otherwise an earlier taint may have started it, and `at` is the latest
    overdue_at: float | None  # after this it should be gone, whichever taint started its timer


def node_monitor_grace(server_version: str) -> int:
    """The seconds of silence after which a node is marked NotReady."""
    minor = minor_version(server_version)
    return 40 if minor is not None and minor < 32 else 50


def evicted_pods(node: Node, pods: Iterable[Pod]) -> list[Pod]:
    """The pods that the node's NoExecute taints will evict, now or later."""
    taints = _no_execute(node)
    if not taints:
        return []
    staying = (pod for pod in pods if not pod.deleting and not pod.finished)
    return [pod for pod in staying if seconds_until_evicted(pod.spec.tolerations, taints) is not None]


def evictions(store: Store, node: Node, pods: Iterable[Pod]) -> list[PendingEviction]:
    """When each of these pods will be evicted.

    The taint eviction controller starts a pod's timer at the first taint that it tolerates only for a time. It keeps
    that timer, whatever taints follow, until the pod may stay for ever or must go at once.
    """
    history = _TAINT_HISTORY.of(store).get(node.name) or [_no_execute(node)]
    return [_eviction(pod, history) for pod in evicted_pods(node, pods)]


def _eviction(pod: Pod, history: Sequence[Taints]) -> PendingEviction:
    tolerations, born = pod.spec.tolerations, epoch(pod.metadata.creation_timestamp) or 0.0

    def due(taint: Taint, wait: int | None) -> float | None:
        added = epoch(taint.time_added)
        return None if added is None or wait is None else max(added, born) + wait

    # Only what came after the last moment at which the pod could stay for ever bears on its timer.
    start = len(history)
    while start and seconds_until_evicted(tolerations, history[start - 1]) is not None:
        start -= 1
    waits = {taint: seconds_until_evicted(tolerations, [taint]) for taints in history[start:] for taint in taints}
    evicting = [taint for taint, wait in waits.items() if wait is not None]
    # A taint that was gone before the pod came started nothing.
    later = [taint for taint in evicting if (epoch(taint.time_added) or 0.0) > born]
    earlier = [taint for taint in evicting if taint not in later]
    met = ([taint for taint in earlier if taint in history[-1]] or earlier[-1:]) + later
    dated = [taint for taint in met if taint.time_added]
    if not dated:
        return PendingEviction(pod, None, False, None)

    first = min(dated, key=lambda taint: (max(epoch(taint.time_added) or 0.0, born), waits[taint]))
    times = [due(taint, waits[taint]) for taint in dated if taint is first or waits[taint] == 0]
    at = min(filter(None, times), default=None)
    exact = len(dated) == len(met) and (start > 0 or first in earlier)
    # A gap in our watch, or a restart of the controller, can have started the timer again at the present taint.
    bounds = [due(taint, _longest_wait(pod, taint)) for taint in history[-1]]
    return PendingEviction(
        pod, at, exact, max(filter(None, (at, min(filter(None, bounds), default=None))), default=None)
    )


def _longest_wait(pod: Pod, taint: Taint) -> int | None:
    """How long the pod may stay under this taint, or under the one that it may have replaced."""
    wait = seconds_until_evicted(pod.spec.tolerations, [taint])
    if not wait or taint.key not in NOT_READY_TAINTS:
        return wait
    either = (Taint(key, effect="NoExecute") for key in NOT_READY_TAINTS)
    return max(seconds_until_evicted(pod.spec.tolerations, [each]) or 0 for each in either)


def _no_execute(node: Node) -> Taints:
    return tuple(taint for taint in node.spec.taints if taint.effect == "NoExecute")


def _note_taints(histories: dict[str, list[Taints]], old: Node | None, new: Node | None) -> None:
    if old is None:
        return
    before, after = _no_execute(old), _no_execute(new) if new else ()
    if new is None or not after or new.metadata.uid != old.metadata.uid:
        histories.pop(old.name, None)
    elif any(_was_added_again(taint, before) for taint in after):
        histories.pop(old.name, None)  # we missed what happened in between
    elif after != before:
        history = histories.setdefault(old.name, [before])
        history.append(after)
        del history[2:-_CHANGES_KEPT]


def _was_added_again(taint: Taint, before: Taints) -> bool:
    return any(each.key == taint.key and each.time_added != taint.time_added for each in before)


# By node, the successive sets of NoExecute taints that we saw since it last had none. No object records them.
_TAINT_HISTORY: Derived[Node, dict[str, list[Taints]]] = Derived(NODES, dict, _note_taints)
