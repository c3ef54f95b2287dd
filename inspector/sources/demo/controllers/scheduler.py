"""Finds a node for a pod, by the same filters that explain a real cluster."""

from collections import Counter
from functools import cache

from inspector.analysis.scheduling.fit import SCHEDULING_KINDS, PodFilters, fit_pod
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.reasons import Insufficient, Plugin, Reason
from inspector.model.changes import Health, Put, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.model.kinds import PODS, RESOURCE_CLAIMS
from inspector.model.meta import find_condition
from inspector.model.pod import Pod
from inspector.sources.demo.apps import App
from inspector.sources.demo.pods import app_of, node_status, set_condition, template
from inspector.sources.demo.world import World

# The real scheduler's words, for the filters that the demo's pods can fail.
_WORDS = {
    Plugin.CORDON: "node(s) were unschedulable",
    Plugin.TAINTS: "node(s) had untolerated taint(s)",
    Plugin.NODE_AFFINITY: "node(s) didn't match Pod's node affinity/selector",
    Plugin.VOLUME_LIMITS: "node(s) exceed max volume count",
    Plugin.VOLUME_BINDING: "node(s) didn't match PersistentVolume's node affinity",
}


class Scheduler:
    """Places pods on the cluster as it is now."""

    def __init__(self, world: World) -> None:
        self._world, store = world, world.scheduler_cache
        for kind in SCHEDULING_KINDS:
            if kind is not RESOURCE_CLAIMS:  # the demo allocates devices only after it has placed a pod
                structs, known = world.cluster.structs(kind), store.all(kind)
                changed = [each for key, each in structs.items() if known.get(key) is not each]
                store.apply(Put(kind, changed, world.now, listed=True))
                store.apply(Replaced(kind, structs.keys(), world.now))
                store.apply(Health(kind, COMPLETE, world.now))
        self._overlay = Overlay(store)
        self._replicas: Counter[tuple[str, str]] = Counter()
        for pod in store.pods.values():
            if not pod.finished and (app := app_of(pod)):
                self._replicas[pod.spec.node_name, app.key] += 1

    def reserve(self, app: App, pod: Pod, node: str) -> None:
        self._replicas[node, app.key] += 1
        self._overlay.put_pod(pod, node)

    def choose(self, app: App, pod: Pod) -> str:
        """Any node that fits, among those with the fewest of the app's pods. Empty if none does."""
        filters = PodFilters(self._overlay, pod)
        nodes = [node for node in self._overlay.store.nodes.values() if node.pool == app.pool]
        self._world.random.shuffle(nodes)
        nodes.sort(key=lambda node: self._replicas[node.name, app.key] // (1 if app.replicas < 10 else 3))
        return next((node.name for node in nodes if filters.refusal(node) is None), "")

    def refusal(self, pod: Pod) -> str:
        """The message for a pod that no node takes, which counts the first failure on each."""
        nodes = fit_pod(self._overlay, pod).nodes
        counts = Counter(_words(node.reasons[0]) for node in nodes if node.reasons)
        entries = sorted(f"{count} {words}" for words, count in counts.items())
        return f"0/{len(nodes)} nodes are available: {', '.join(entries)}."


@cache
def without_volumes(app: App) -> Pod:
    """A pod of the app, to choose the node in whose zone its disk is then made."""
    metadata = {"name": app.name, "namespace": app.namespace}
    return decode_object(PODS, {"metadata": metadata, "spec": template(app) | {"volumes": []}})


def schedule(world: World) -> None:
    waiting = [pod for pod in world.cluster.structs(PODS).values() if not pod.spec.node_name]
    if not waiting:
        return
    scheduler = Scheduler(world)
    for pod in waiting:
        app, whole = app_of(pod), world.cluster.get(PODS, pod.key)
        if app is None or whole is None:
            continue
        if node := scheduler.choose(app, pod):
            scheduler.reserve(app, pod, node)
            spec = whole["spec"] | {"nodeName": node}
            world.cluster.patch(PODS, pod.key, {"spec": spec, "status": node_status(world, spec, running=False)})
            world.event(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}", "default-scheduler")
        else:
            said = find_condition(pod.status.conditions, "PodScheduled")
            message = said.message if said else scheduler.refusal(pod)
            set_condition(world, pod, "PodScheduled", "False", "Unschedulable", message)
            world.event(pod, "FailedScheduling", message, "default-scheduler", warning=True, every=300)


def _words(reason: Reason) -> str:
    if isinstance(reason, Insufficient):
        return "Too many pods" if reason.resource == "pods" else f"Insufficient {reason.resource}"
    return _WORDS.get(reason.plugin, f"node(s) didn't satisfy plugin(s) [{reason.plugin}]")
