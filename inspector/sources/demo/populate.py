"""The healthy cluster, as it grew over the last months."""

from inspector.model.kinds import ATTACHMENTS, BUDGETS, DAEMON_SETS, NAMESPACES, NODES, PVCS
from inspector.sources.demo import control_plane
from inspector.sources.demo.apps import APPS, App, stable_uid
from inspector.sources.demo.controllers.attach import add_attachment
from inspector.sources.demo.controllers.scheduler import Scheduler, without_volumes
from inspector.sources.demo.nodes import ACCELERATED, CONTROL, GENERAL, MEMORY, add_node
from inspector.sources.demo.pods import APP_LABEL, add_pod, claim_name, template
from inspector.sources.demo.storage import add_drivers, add_volume, disks_of
from inspector.sources.demo.world import DAY, HOUR, World

# Name, pool and age in days. In faults.py, worker-24 joins and worker-34 leaves.
_MACHINES = (
    *((name, CONTROL, 212) for name in control_plane.NAMES),
    *((f"worker-{number}", GENERAL, 41 if number <= 15 else 23) for number in range(1, 24)),
    *((f"worker-{number}", MEMORY, 64) for number in range(25, 35)),
    *((f"gpu-{number}", ACCELERATED, 17) for number in range(1, 5)),
)


def populate(world: World, start: float) -> None:
    world.now = start - 213 * DAY
    for name in sorted({"default", "kube-node-lease", *(app.namespace for app in APPS)}):
        metadata = world.meta(name, labels={"kubernetes.io/metadata.name": name})
        world.cluster.put(NAMESPACES, {"metadata": metadata, "status": {"phase": "Active"}})
    add_drivers(world)
    founding = [app for app in APPS if app.replicas or app.kind == "DaemonSet"]
    for app in founding:
        _add_definition(world, app)
    for name, pool, days in _MACHINES:
        world.now = start - days * DAY - world.random.randrange(6 * HOUR)
        add_node(world, name, pool)
        for app in APPS:
            if app.kind == "DaemonSet" and app.pool in ("", pool.name):
                add_pod(world, app, 0, name, running=True)
    world.now = start - 19 * DAY
    control_plane.mirror_static_pods(world)
    control_plane.add_leases(world)
    scheduler = Scheduler(world)
    for app in founding:
        released = start - world.random.randrange(5 * HOUR, 16 * DAY)
        for ordinal in range(app.replicas):
            world.now = released + 40 * ordinal
            _add_replica(world, scheduler, app, ordinal)


def _add_definition(world: World, app: App) -> None:
    labels = {APP_LABEL: app.name}
    metadata = world.meta(app.name, app.namespace, generation=1)
    if app.kind == "DaemonSet":
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": template(app)},
        }
        world.cluster.put(DAEMON_SETS, {"metadata": metadata | {"uid": stable_uid(app.key)}, "spec": spec})
    if app.budget:
        field, value = app.budget
        world.cluster.put(BUDGETS, {"metadata": metadata, "spec": {"selector": {"matchLabels": labels}, field: value}})
    if app.shared_claim and not world.cluster.struct(PVCS, f"{app.namespace}/{app.shared_claim}"):
        add_volume(world, app.namespace, app.shared_claim, 500)


def _add_replica(world: World, scheduler: Scheduler, app: App, ordinal: int) -> None:
    name = app.homes[ordinal] if ordinal < len(app.homes) else scheduler.choose(app, without_volumes(app))
    node = world.cluster.struct(NODES, name)
    assert node is not None, f"no room for {app.key}"
    if app.disk:
        add_volume(world, app.namespace, claim_name(app, ordinal), app.disk, node.zone)
    pod = add_pod(world, app, ordinal, name, running=True)
    scheduler.reserve(app, pod, name)
    for pv in disks_of(world, pod):
        world.cluster.patch(ATTACHMENTS, add_attachment(world, pv, name), {"status": {"attached": True}})
