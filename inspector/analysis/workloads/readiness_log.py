"""How far each workload's number of ready pods fell, while a recording was played."""

from collections import defaultdict
from dataclasses import dataclass

from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import is_serving
from inspector.model.kinds import PODS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import ObjectChange, Store


@dataclass(frozen=True, slots=True)
class LowPoint:
    """The fewest ready pods that a workload had, and for how long in all."""

    ready: int
    seconds: float


class ReadinessLog:
    """Notes each time that a pod begins or ceases to serve. Make it before the store gets its pods."""

    def __init__(self, store: Store) -> None:
        self._steps: dict[ObjectRef, list[tuple[float, int]]] = defaultdict(list)
        store.listen([PODS], self._observe)

    def low_point(self, workload: ObjectRef, ready_now: int, since: float, now: float) -> LowPoint:
        """The lowest count between `since` and now, worked out backwards from the present one."""
        seconds: dict[int, float] = defaultdict(float)
        ready, until = ready_now, now
        for at, step in reversed(self._steps.get(workload, ())):
            if at < since:
                break
            seconds[ready] += max(0.0, until - at)
            ready, until = ready - step, min(until, at)
        seconds[ready] += max(0.0, until - since)
        lowest = min((count for count, spent in seconds.items() if spent > 0), default=ready_now)
        return LowPoint(max(0, lowest), seconds[lowest])

    def _observe(self, change: ObjectChange) -> None:
        old, new = change.old, change.new
        served, serves = (isinstance(each, Pod) and is_serving(each) for each in (old, new))
        pod = new or old
        if served != serves and change.happened and isinstance(pod, Pod):
            self._steps[workload_of(pod)].append((change.at, 1 if serves else -1))
