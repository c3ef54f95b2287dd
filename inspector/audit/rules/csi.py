"""Drivers on the node: registration, plugins and limits."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.volumes.mentions import VOLUME_KINDS
from inspector.analysis.volumes.slots import driver_slots
from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.analysis.wording import agree, capitalized, pod_names, pod_objects
from inspector.audit.causes import drivers, plugins
from inspector.audit.causes.node import is_new
from inspector.audit.causes.pods import creating_pods, earliest_start
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.phrases import absent, check_first, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally, about
from inspector.model.kinds import CSI_NODES, DAEMON_SETS, NODES, PODS, PVCS, PVS, STORAGE_CLASSES, WARNINGS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.storage import CSINodeDriver
from inspector.model.units import epoch
from inspector.store.store import Store

_USES = (*VOLUME_KINDS, DAEMON_SETS, WARNINGS)
_RESTART = "Restart the CSI node plugins on this node, and then its kubelet if that is not enough."
# Network cards and other disks take a few slots, so equal machines differ a little.
_USUAL_SPREAD = 0.2


def _limit_entries(store: Store, name: str) -> Iterator[tuple[str, int | None]]:
    node, csi_node = store.nodes.get(name), store.csi_nodes.get(name)
    for driver in csi_node.drivers if node and csi_node else ():
        yield f"{driver.name} {store.nodes[name].instance_type}", driver.limit


def _usual_limit(counts: Counter[int | None]) -> int | None:
    return next((limit for limit, count in counts.items() if count >= 2 and 2 * count > counts.total()), None)


def _registration_entries(store: Store, name: str) -> Iterator[tuple[str, str]]:
    if csi_node := store.csi_nodes.get(name):
        yield from ((driver.name, "") for driver in csi_node.drivers)


_LIMITS = Tally((NODES, CSI_NODES), _limit_entries, _usual_limit)
_REGISTERED_ON = Tally((CSI_NODES,), _registration_entries, lambda counts: about(counts.total()))


@rule("attach-limit", needs=(NODES, CSI_NODES), uses=(*VOLUME_KINDS, STORAGE_CLASSES))
def attach_limit(context: RuleContext) -> Iterator[Finding]:
    """A driver's attach slots are nearly or wholly used, or its limit is unlike that of equal nodes.

    The limit is the CSINode's `allocatable.count`, and "nearly" is `attach-limit-percent`. A limit is unlike its peers'
    if it is absent or a fifth away from what most nodes of the instance type report. No limit is normal for some
    drivers.
    """
    csi_node = context.store.csi_nodes.get(context.name)
    for driver in csi_node.drivers if csi_node and context.ready else ():
        limit, kind = driver.limit, context.node.instance_type
        usual = context.shared(_LIMITS, f"{driver.name} {kind}")
        unlike = bool(usual and (limit is None or abs(limit - usual) > usual * _USUAL_SPREAD))
        used, failing = _slots_used(context, driver)
        tight = bool(limit is not None and used and used * 100 >= limit * context.thresholds.attach_limit_percent)
        if not tight and not unlike:
            continue
        peers = f"most {kind or 'other'} nodes report {usual}"
        reported = "no attach limit" if limit is None else f"an attach limit of {limit}"
        yield context.finding(
            Severity.WARNING if tight or (kind and (limit or 0) < (usual or 0)) else Severity.INFO,
            sentences(
                f"{context.name} uses {used} of its {limit} attach slots for {driver.name}." * tight,
                f"{failing} of them {agree(failing, 'fails', 'fail')} to attach, so the real limit may be lower."
                * bool(tight and failing),
                "No more pods with such volumes fit here." * (tight and not failing and used >= (limit or 0)),
                f"{driver.name} reports {reported} on {context.name}, where {peers}." * unlike,
            ),
            "Cordon the node and delete the pod that is stuck. Then set the driver's attach limit explicitly."
            if tight and failing
            else "The limit is worked out when the node plugin starts: restart that pod, or set the limit explicitly."
            if unlike
            else "Spread pods with volumes over more nodes.",
            about=ObjectRef("csinode", context.name),
            evidence=(("Driver", driver.name), ("Instance type", kind)),
            action="cordon" * bool(tight and failing),
            command=context.commands.inspector("cordon", context.name) * bool(tight and failing),
        )


def _slots_used(context: RuleContext, driver: CSINodeDriver) -> tuple[int, int]:
    """With how many of them fail to attach. Nothing for a node that is far from its limit."""
    volumes = volumes_on(context.store, context.name)
    if driver.limit is None or len(volumes) * 100 < driver.limit * context.thresholds.attach_limit_percent:
        return 0, 0
    present = [
        each
        for each in volumes
        if each.facts.present
        and driver.name
        in (
            each.facts.backing and each.facts.backing.driver,
            each.facts.attachment and each.facts.attachment.spec.attacher,
        )
    ]
    counted = next(each.used for each in driver_slots(context.store, context.name) if each.driver.name == driver.name)
    return max(counted or 0, len(present)), sum(each.state is VolumeState.ATTACH_FAILED for each in present)


@rule("csi-driver-missing", needs=(NODES, CSI_NODES, PODS, PVS, PVCS), uses=_USES)
def csi_driver_missing(context: RuleContext) -> Iterator[Finding]:
    """A pod needs a driver that is not in the node's CSINode.

    A warning once a pod has waited for `pod-settle-seconds` on a node that is no longer new. Information while the pods
    that need it are running, as a plugin that restarts leaves the CSINode for a moment.
    """
    csi_node = context.store.csi_nodes.get(context.name)
    for driver, pods in context.once(drivers.needed_drivers).items() if csi_node and context.ready else ():
        if (csi_node and csi_node.driver(driver)) or is_virtual(context.node) or is_new(context):
            continue
        waiting = context.once(drivers.unregistered_drivers).get(driver, [])
        pods = waiting or [pod for pod in pods if pod.status.phase == "Running"]
        if not pods:
            continue
        count = context.shared(_REGISTERED_ON, driver)
        spread = (
            "on no node"
            if count == "0"
            else f"on {count} other {'node' if count == '1' else 'nodes'} but not on {context.name}"
        )
        yield context.finding(
            Severity.WARNING if waiting else Severity.INFO,
            sentences(
                f"{capitalized(pod_names(pods))} on {context.name} "
                f"{agree(len(pods), 'needs', 'need')} driver {driver}, "
                f"which is registered {spread}.",
                plugins.plugin_state(context, driver),
            ),
            "Get the driver's node plugin to run here. If it does, read its registrar's log and restart the pod.",
            about=ObjectRef("csinode", context.name),
            related=_with_claims(pods),
            since=earliest_start(waiting),
            clears=False if waiting else None,
            evidence=(("Driver", driver),),
        )


@rule("csi-plugin-down", needs=(NODES, PODS), uses=_USES)
def csi_plugin_down(context: RuleContext) -> Iterator[Finding]:
    """A driver's node plugin does not work, although the CSINode may still list it.

    One of three things shows it: the kubelet says that it does not know the driver; the plugin's pod crashes, or has
    been unready for `pod-start-seconds`; or other nodes have such a pod and this one has none, while a taint keeps it
    off or a pod waits for the driver. A plugin that is merely not visible, as on many managed clusters, is not
    reported.
    """
    for driver, (sign, since) in context.once(plugins.plugin_outages).items():
        csi_node = context.store.csi_nodes.get(context.name)
        listed = bool(csi_node and csi_node.driver(driver))
        named = "/" not in driver
        pods = context.once(drivers.needed_drivers).get(driver, [])
        pods = pods or [pod for pod, event in context.once(drivers.mount_failures) if driver in event.message]
        yield context.finding(
            Severity.WARNING,
            sentences(
                f"{f'The node plugin of {driver}' if named else 'A CSI node plugin'} is down on {context.name}"
                f"{', although the CSINode lists it' * listed}, so its volumes cannot be mounted "
                "or unmounted.",
                plugins.plugin_state(context, driver) if named else "",
                sign,
                f"It is needed by {pod_names(pods)}." if pods else "",
            ),
            "Give the plugin's DaemonSet a toleration or selector for this node."
            if named and plugins.why_no_plugin(context, driver)
            else (
                "Read the log of the plugin's pod, and restart it. If there is none, check its DaemonSet's tolerations."
            ),
            about=ObjectRef("csinode", context.name) if named else ObjectRef("pod", driver),
            related=_with_claims(pods) + pod_objects(plugins.plugin_pods(context, driver)),
            since=since,
            evidence=(("Driver", driver * named),),
        )


@rule("csinode-owner", needs=(NODES, CSI_NODES))
def csinode_owner(context: RuleContext) -> Iterator[Finding]:
    """The CSINode belongs to an earlier Node of the same name.

    The garbage collector will delete it, and the drivers' registrations with it.
    """
    csi_node, meta = context.store.csi_nodes.get(context.name), context.node.metadata
    for owner in csi_node.metadata.owner_references if csi_node else ():
        if owner.kind == "Node" and owner.uid and meta.uid and owner.uid != meta.uid:
            yield context.finding(
                Severity.INFO
                if context.recent(meta.creation_timestamp, context.thresholds.error_seconds)
                else Severity.WARNING,
                f"The CSINode of {context.name} belongs to an earlier node of this name. When it is garbage collected, "
                "attaches and mounts here fail.",
                _RESTART,
                about=ObjectRef("csinode", context.name),
                since=epoch(meta.creation_timestamp),
                clears=False,
                evidence=(("Owner's UID", owner.uid), ("Node's UID", meta.uid)),
            )


@rule("csinode-missing", needs=(NODES, CSI_NODES), uses=VOLUME_KINDS)
def csinode_missing(context: RuleContext) -> Iterator[Finding]:
    """A Ready node that is neither new nor virtual has no CSINode.

    A warning if a pod there waits for a CSI volume, or if most nodes have one. Otherwise it is reported, as
    information, only where pods use CSI volumes.
    """
    if not drivers.lacks_csinode(context):
        return
    needing = {pod.key for pods in context.once(drivers.needed_drivers).values() for pod in pods}
    waiting = [pod for pod in context.once(creating_pods) if pod.key in needing]
    serious = drivers.peers_have_csinodes(context) or bool(waiting)
    if serious or needing:
        yield context.finding(
            Severity.WARNING if serious else Severity.INFO,
            sentences(
                f"The CSINode of {context.name} {absent(context, CSI_NODES, 'does not exist')}.",
                "Without it no CSI volume can be attached here.",
                f"That holds up {pod_names(waiting)}." if waiting else "",
            ),
            check_first(context, CSI_NODES, "it is missing") + _RESTART,
            related=_with_claims(waiting),
            clears=False,
        )


def _with_claims(pods: list[Pod]) -> tuple[ObjectRef, ...]:
    return pod_objects(pods) + tuple(sorted({ObjectRef("pvc", claim) for pod in pods for claim in pod.claim_keys()}))
