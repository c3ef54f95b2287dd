"""A CSI driver on a node: who needs it, whether it is registered, and what became of its node plugin.

No field says which pod or DaemonSet is a driver's node plugin, so that part rests on signs and is no proof.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from inspector.analysis.pods.daemon_sets import chooses, daemon_set_of, untolerated
from inspector.analysis.volumes.facts import volume_facts
from inspector.model.kinds import CSI_NODES, DAEMON_SETS, PODS
from inspector.model.node import Taint
from inspector.model.pod import Pod
from inspector.model.workload import DaemonSet
from inspector.store.derived import Grouping
from inspector.store.store import Store

_PLUGIN_FOLDER = re.compile(r"/(?:csi-)?plugins/([^/]+\.[^/]+)")
_GENERIC_WORDS = {"csi", "com", "io", "org", "net", "k8s", "storage", "driver", "kubernetes", "node", "plugin"}
_ANY_DRIVER = "*"
_PEERS_ASKED = 20


@dataclass(frozen=True, slots=True)
class Exclusion:
    """Why a DaemonSet puts no pod on a node."""

    daemon_set: str
    taint: Taint | None  # the one that it does not tolerate; None if it does not select the node


@dataclass(frozen=True, slots=True)
class DriverState:
    """One CSI driver on one node."""

    name: str
    needed_by: list[Pod]
    registered: bool | None  # in the node's CSINode
    plugin_pods: list[Pod]
    daemon_sets: list[DaemonSet]  # the plugin's; a driver may have several, such as one for Windows
    exclusion: Exclusion | None  # set if none of those DaemonSets will put a pod here


def driver_state(store: Store, node: str, driver: str) -> DriverState:
    """The state of a driver on a node. It walks the node's pods, so ask only once something seems wrong."""
    needed = needed_drivers(store, node)
    daemon_sets = _daemon_sets_of(store, driver)
    # A plugin that crashes takes its driver out of the CSINode.
    drivers_here = registered_drivers(store, node) or list(needed)
    return DriverState(
        driver,
        needed.get(driver, []),
        is_registered(store, node, driver),
        _plugin_pods(store, node, driver, daemon_sets, drivers_here),
        daemon_sets,
        _exclusion(store, node, daemon_sets),
    )


def needed_drivers(store: Store, node: str) -> dict[str, list[Pod]]:
    """The drivers that the node's pods need, each with those pods."""
    needed: dict[str, dict[str, Pod]] = {}
    for facts in volume_facts(store, node).values():
        backing = facts.backing
        if backing is None or not backing.driver or facts.volume != backing.volume:
            continue
        for pod in facts.wanting_pods:
            # A pod that runs with an in-tree volume proves nothing: the cluster may predate the migration to CSI.
            if not backing.in_tree_plugin or pod.status.phase != "Running":
                needed.setdefault(backing.driver, {})[pod.key] = pod
    return {driver: [pods[key] for key in sorted(pods)] for driver, pods in sorted(needed.items())}


def registered_drivers(store: Store, node: str) -> list[str]:
    """The drivers in the node's CSINode."""
    csi_node = store.csi_nodes.get(node)
    return [driver.name for driver in csi_node.drivers] if csi_node else []


def is_registered(store: Store, node: str, driver: str) -> bool | None:
    """Whether the node's CSINode lists the driver. None if the CSINode was not collected."""
    if node not in store.csi_nodes and not store.coverage(CSI_NODES).covers_node(node):
        return None
    return driver in registered_drivers(store, node)


def peers_asked(store: Store) -> list[str]:
    """The few nodes whose pods show what a driver's plugin looks like."""
    return list(islice(store.csi_nodes, _PEERS_ASKED))


def plugin_on_a_peer(store: Store, driver: str) -> Pod | None:
    """The driver's plugin pod on one of the first few nodes, for when its DaemonSet is not known."""
    for node in peers_asked(store):
        if pods := _plugin_pods(store, node, driver, [], registered_drivers(store, node)):
            return pods[0]
    return None


def looks_like_plugin(pod: Pod) -> bool:
    """Whether the pod seems to be the node plugin of some driver."""
    if any("driver-registrar" in each.name or "driver-registrar" in each.image for each in pod.spec.containers):
        return True
    owner = pod.metadata.controller
    name = owner.name if owner and daemon_set_of(pod) else ""
    return "csi" in name and ("node" in name or "plugin" in name)


def plugin_daemon_sets(store: Store) -> list[DaemonSet]:
    """The DaemonSets that seem to be the node plugin of some driver."""
    return _by_key(_PLUGIN_SETS.of(store)[_ANY_DRIVER].values())


def _plugin_groups(daemon_set: DaemonSet) -> list[str]:
    """The drivers in whose folder under the kubelet's it puts its socket, and _ANY_DRIVER if it is a plugin at all."""
    spec = daemon_set.spec.template.spec
    paths = (volume.host_path.path for volume in spec.volumes if volume.host_path)
    drivers = {match[1] for path in paths if (match := _PLUGIN_FOLDER.search(path))} - {"kubernetes.io"}
    has_registrar = any("registrar" in each.name + each.image for each in spec.containers)
    return [_ANY_DRIVER, *drivers] if drivers or has_registrar or "csi" in daemon_set.name else []


_PLUGIN_SETS = Grouping(DAEMON_SETS, _plugin_groups)


def _by_key(daemon_sets: Iterable[DaemonSet]) -> list[DaemonSet]:
    return sorted(daemon_sets, key=lambda each: each.key)


def _daemon_sets_of(store: Store, driver: str) -> list[DaemonSet]:
    by_socket = _by_key(_PLUGIN_SETS.of(store)[driver].values())
    return by_socket or [each for each in plugin_daemon_sets(store) if _is_named_after(each.key, driver)]


def _plugin_pods(
    store: Store, node: str, driver: str, daemon_sets: list[DaemonSet], drivers_here: list[str]
) -> list[Pod]:
    keys = {each.key for each in daemon_sets}
    unfinished = (pod for pod in store.on_node(PODS, node) if not pod.finished)
    plugins = [pod for pod in unfinished if daemon_set_of(pod) in keys or looks_like_plugin(pod)]
    if not keys and len(plugins) == 1 and drivers_here == [driver]:
        return plugins  # one plugin and one driver belong together, whatever their names
    own = (
        pod for pod in plugins if daemon_set_of(pod) in keys or _is_named_after(daemon_set_of(pod) or pod.key, driver)
    )
    return sorted(own, key=lambda pod: pod.key)


def _exclusion(store: Store, name: str, daemon_sets: list[DaemonSet]) -> Exclusion | None:
    node = store.nodes.get(name)
    if node is None:
        return None
    found = []
    for daemon_set in daemon_sets:
        if not chooses(daemon_set, node):
            found.append(Exclusion(daemon_set.key, None))
        elif taint := untolerated(daemon_set.spec.template.spec.tolerations, node):
            found.append(Exclusion(daemon_set.key, taint))
        else:
            return None
    # A taint says more than a selector for another platform.
    return max(found, key=lambda each: (each.taint is not None, each.daemon_set), default=None)


def _is_named_after(name: str, driver: str) -> bool:
    """Whether a plugin's name has the driver's first telling word, as ebs-csi-node has that of ebs.csi.aws.com."""
    words = [word for word in re.split(r"[.-]", driver) if word and word not in _GENERIC_WORDS]
    return bool(words) and words[0] in name
