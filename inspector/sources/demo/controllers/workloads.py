"""The Deployment, StatefulSet, DaemonSet and disruption controllers."""

import math
from collections import defaultdict

from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.pod import Pod
from inspector.sources.demo.apps import APPS, App
from inspector.sources.demo.pods import add_pod, app_of, replica_set, terminate
from inspector.sources.demo.world import World


def keep_replicas(world: World) -> None:
    pods = _pods_by_app(world)
    for app in APPS:
        if app.kind == "Deployment":
            _deployment(world, app, [pod for pod in pods[app.key] if not pod.deleting])
        elif app.kind == "StatefulSet":
            # A pod's name is not free until it is gone, which a dead node never confirms.
            names = {pod.name for pod in pods[app.key]}
            for ordinal in range(app.replicas):
                if f"{app.name}-{ordinal}" not in names:
                    add_pod(world, app, ordinal, "")
        else:
            served = {pod.spec.node_name for pod in pods[app.key]}
            for name, node in world.cluster.structs(NODES).items():
                if name not in served and app.pool in ("", node.pool):
                    add_pod(world, app, 0, name)


def update_budgets(world: World) -> None:
    pods = _pods_by_app(world)
    for app in APPS:
        if app.budget is None:
            continue
        (field, value), expected = app.budget, world.replicas.get(app.key, app.replicas)
        count = math.ceil(int(value.rstrip("%")) * expected / 100) if isinstance(value, str) else value
        desired = count if field == "minAvailable" else expected - count
        healthy = sum(pod.ready and not pod.deleting for pod in pods[app.key])
        status = {
            "observedGeneration": 1,
            "expectedPods": expected,
            "desiredHealthy": desired,
            "currentHealthy": healthy,
            "disruptionsAllowed": max(0, healthy - desired),
        }
        world.cluster.patch(BUDGETS, app.key, {"status": status})


def _deployment(world: World, app: App, pods: list[Pod]) -> None:
    controller, replicas = replica_set(world, app), world.replicas.get(app.key, app.replicas)
    current = [pod for pod in pods if pod.name.startswith(controller)]
    for _ in range(replicas - len(current)):
        add_pod(world, app, 0, "")
    surplus = current[replicas:]
    # A rolling update keeps the old pods until the new ones are ready.
    if len(current) < len(pods) and sum(pod.ready for pod in current) >= replicas:
        surplus += [pod for pod in pods if not pod.name.startswith(controller)]
    for pod in surplus:
        terminate(world.cluster, pod.key, world.now)


def _pods_by_app(world: World) -> dict[str, list[Pod]]:
    pods = defaultdict(list)
    for pod in world.cluster.structs(PODS).values():
        if not pod.finished and (app := app_of(pod)):
            pods[app.key].append(pod)
    return pods
