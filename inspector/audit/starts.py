"""Which of the pods that have not started are held up by their volumes, so that other rules leave them out."""

from inspector.analysis.volumes.claims import pod_volumes
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.audit.drivers import lacks_csinode, needed_drivers, peers_have_csinodes, unregistered_drivers
from inspector.audit.look import Look
from inspector.audit.plugins import plugin_outages
from inspector.audit.situation import creating_pods
from inspector.model.kinds import ATTACHMENTS
from inspector.model.meta import NodeSelector
from inspector.model.pod import Pod
from inspector.model.selectors import admits
from inspector.store.store import Store

_HAVE_OWN_FINDING = (VolumeState.ATTACH_FAILED, VolumeState.DETACH_FAILED, VolumeState.DETACHING, VolumeState.BLOCKED)


def affinities(store: Store, pod: Pod) -> dict[str, NodeSelector]:
    """By PV."""
    pvs = (store.pvs.get(volume.pv) for volume in pod_volumes(store, pod))
    return {
        pv.name: pv.spec.node_affinity.required
        for pv in pvs
        if pv and pv.spec.node_affinity and pv.spec.node_affinity.required
    }


def waiting_for_volumes(look: Look) -> set[str]:
    """The keys of the pods that a rule about attachments, drivers or topology reports."""
    store = look.store
    attaching = (VolumeState.ATTACHING,) if store.coverage(ATTACHMENTS).has_data else ()
    volumes = (each for each in volumes_on(store, look.name) if each.state in _HAVE_OWN_FINDING + attaching)
    pods = [pod for volume in volumes for pod in volume.facts.pods]
    pods += [pod for held in look.once(unregistered_drivers).values() for pod in held]
    pods += [pod for driver in look.once(plugin_outages) for pod in look.once(needed_drivers).get(driver, ())]
    if lacks_csinode(look) and peers_have_csinodes(look):
        pods += [pod for needing in look.once(needed_drivers).values() for pod in needing]
    for pod in look.once(creating_pods):
        if not all(admits(selector, look.node) for selector in affinities(store, pod).values()):
            pods.append(pod)
    return {pod.key for pod in pods}


def attached_since(look: Look, pod: Pod) -> float:
    """When the last of its attachments was made. A pod that waited for a volume needs time to start after that."""
    attachments = (each.facts.attachment for each in volumes_on(look.store, look.name) if pod in each.facts.pods)
    times = (each.metadata.creation_timestamp for each in attachments if each)
    return max((time.timestamp() for time in times if time), default=0.0)
