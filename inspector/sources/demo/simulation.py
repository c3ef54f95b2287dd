"""Moves the world forward in time."""

from collections import deque
from collections.abc import Callable, Iterable

from inspector.model.kinds import PODS
from inspector.sources.demo.apps import BY_KEY
from inspector.sources.demo.control_plane import mirror_static_pods
from inspector.sources.demo.controllers import attach, kubelets, lifecycle, machines, scheduler, workloads
from inspector.sources.demo.faults import SCRIPT
from inspector.sources.demo.pods import app_of, terminate
from inspector.sources.demo.populate import populate
from inspector.sources.demo.world import HOUR, MINUTE, World

_CONTROLLERS = (
    machines.boot,
    lifecycle.notice_silence,
    lifecycle.taint_by_condition,
    lifecycle.evict_by_taint,
    lifecycle.collect_pods,
    workloads.keep_replicas,
    scheduler.schedule,
    attach.reconcile,
    kubelets.run_pods,
)
# Nothing else depends on these, so they need no turns in the past.
_REPORTERS = (mirror_static_pods, kubelets.report_status, workloads.update_budgets)
_EVICTION = -12 * MINUTE + lifecycle.GRACE_SECONDS + 300
# Beside the faults' own times, when the controllers get a turn in the past. Each turn delays the start.
_PAST_TURNS = (
    -2 * HOUR + 5,
    -26 * MINUTE + 5,
    -26 * MINUTE + 10,
    -26 * MINUTE + 15,
    -26 * MINUTE + 20,
    -12 * MINUTE + lifecycle.GRACE_SECONDS,
    _EVICTION,
    _EVICTION + 5,
    0,
)
_CHURN_SECONDS = 15
_AUTOSCALED = BY_KEY["shop/checkout"]


class Simulation:
    """Runs the demo's controllers as time passes."""

    def __init__(self, start: float) -> None:
        self.world = World(start)
        self._start = self._churned = start
        self._script = deque(SCRIPT)
        populate(self.world, start)
        for moment in sorted({*_PAST_TURNS, *(moment for moment, _ in SCRIPT if moment < 0)}):
            self.world.now = start + moment
            self._play()
            self._run(_CONTROLLERS)
        self._run(_REPORTERS)
        kubelets.renew_leases(self.world, 0, start)

    def step(self, now: float, *, reconcile: bool = True) -> None:
        world = self.world
        with world.cluster.lock:
            since, world.now = world.now, now
            kubelets.renew_leases(world, since, self._start)
            self._play()
            if now - self._churned >= _CHURN_SECONDS:
                self._churned = now
                self._churn()
            if reconcile:
                self._run(_CONTROLLERS + _REPORTERS)

    def _play(self) -> None:
        while self._script and self._start + self._script[0][0] <= self.world.now:
            self._script.popleft()[1](self.world)

    def _run(self, controllers: Iterable[Callable[[World], None]]) -> None:
        for controller in controllers:
            controller(self.world)

    def _churn(self) -> None:
        world = self.world
        if world.random.random() < 0.5:
            world.replicas[_AUTOSCALED.key] = _AUTOSCALED.replicas + world.random.randrange(4)
            return
        pods = [pod for pod in world.cluster.structs(PODS).values() if pod.ready and (app := app_of(pod)) and app.mesh]
        if pods:
            terminate(world.cluster, world.random.choice(pods).key, world.now)
