"""CSI drivers on the node: their registration and their node plugins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.pods.status import summarize
from inspector.analysis.volumes.drivers import DriverState, is_registered
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.analysis.volumes.waits import unknown_driver
from inspector.analysis.wording import agree, capitalized, pod_names, pod_objects, quoted
from inspector.audit import drivers
from inspector.audit.agent_wording import account_of
from inspector.audit.agents import failing_agents
from inspector.audit.context import RuleContext
from inspector.audit.drivers import PluginOutage
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import creating_pods, earliest_start
from inspector.audit.phrases import absent, check_first, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import RoughCount, Tally
from inspector.model.kinds import ATTACHMENTS, CSI_NODES, DAEMON_SETS, LEASES, NODES, PODS, PVCS, PVS, WARNINGS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch
from inspector.store.store import Store

_USES = (*VOLUME_KINDS, DAEMON_SETS, WARNINGS, LEASES)
_RESTART = "Restart the CSI node plugins on this node, and then its kubelet if that is not enough."
_LET_IT_IN = "Give the plugin's DaemonSet a toleration or selector for this node."
_GET_IT_TO_RUN = "Get the driver's node plugin to run here. If it does, read its registrar's log and restart the pod."
_CANNOT_MOUNT = "so its volumes cannot be mounted or unmounted."
_READ_THE_LOG = "Read the log of the plugin's pod, and restart it. If there is none, check its DaemonSet's tolerations."


def _registration_entries(store: Store, name: str) -> Iterator[tuple[str, str]]:
    if csi_node := store.csi_nodes.get(name):
        yield from ((driver.name, "") for driver in csi_node.drivers)


def _other_nodes(counts: Counter[str]) -> str | None:
    """A phrase such as "3 other nodes", or None if there are none."""
    total = counts.total()
    return f"{RoughCount(total)} other {agree(total, 'node', 'nodes')}" if total else None


_REGISTERED_ON = Tally((CSI_NODES,), _registration_entries, _other_nodes)


@rule("csi-driver-missing", needs=(NODES, CSI_NODES, PODS, PVS, PVCS), uses=_USES)
def csi_driver_missing(context: RuleContext) -> Iterator[Finding]:
    """A pod needs a CSI driver that is not registered on its node.

    The drivers are read from the node's CSINode. This is a warning once a pod has waited for `pod-settle-seconds` on a
    node that is no longer new. While the pods that need the driver are running, it is only information, because a
    plugin that restarts leaves the CSINode for a moment.
    """
    if not context.ready or context.name not in context.store.csi_nodes:
        return
    for driver, needing in context.once(drivers.needed_drivers).items():
        if is_registered(context.store, context.name, driver) or not drivers.should_have_drivers(context):
            continue
        waiting = context.once(drivers.unregistered_drivers).get(driver, [])
        pods = waiting or [pod for pod in needing if pod.status.phase == "Running"]
        if not pods:
            continue
        state = drivers.driver_state(context, driver)
        finding = context.finding(
            Severity.WARNING if waiting else Severity.INFO,
            sentences(
                f"{capitalized(pod_names(pods))} on {context.name} {agree(len(pods), 'needs', 'need')} driver "
                f"{driver}, which is registered {_where_registered(context, driver)}.",
                _describe_plugin(context, state),
            ),
            _LET_IT_IN if state.exclusion and not state.plugin_pods else _GET_IT_TO_RUN,
            about=ObjectRef("csinode", context.name),
            related=_with_claims(pods) + pod_objects(state.plugin_pods),
            since=earliest_start(waiting),
            clears=False if waiting else None,
            evidence=(("Driver", driver),),
            cause=_exclusion_cause(state),
        )
        yield _with_account(context, finding, state.plugin_pods)


@rule("csi-plugin-down", needs=(NODES, PODS), uses=_USES)
def csi_plugin_down(context: RuleContext) -> Iterator[Finding]:
    """A CSI driver's node plugin does not work, although the CSINode may still list the driver.

    Any one of three signs raises the finding. The kubelet says that it does not know the driver. Or the plugin's pod
    crashes, or has not been ready for `pod-start-seconds`. Or this node lacks the plugin's pod that other nodes have,
    and either a taint keeps that pod off or another pod waits for the driver.

    Many managed clusters hide their plugins, so a plugin is not reported merely because its pod cannot be seen.
    """
    for outage in context.once(drivers.plugin_outages).values():
        if outage.driver:
            yield _driver_down(context, outage)
        elif outage.pod is not None:
            finding = context.finding(
                Severity.WARNING,
                f"A CSI node plugin is down on {context.name}, {_CANNOT_MOUNT} "
                f"Plugin pod {outage.pod.key} is {summarize(outage.pod).status}.",
                _READ_THE_LOG,
                about=ObjectRef("pod", outage.pod.key),
                since=outage.since,
            )
            yield _with_account(context, finding, [outage.pod])


@rule("csinode-owner", needs=(NODES, CSI_NODES))
def csinode_owner(context: RuleContext) -> Iterator[Finding]:
    """A node's CSINode belongs to an earlier Node of the same name.

    The garbage collector will delete the CSINode, and the registrations of the node's CSI drivers with it.
    """
    csi_node, meta = context.store.csi_nodes.get(context.name), context.node.metadata
    if csi_node is None:
        return
    for owner in csi_node.metadata.owner_references:
        if owner.kind == "Node" and owner.uid and meta.uid and owner.uid != meta.uid:
            just_created = context.recent(meta.creation_timestamp, context.thresholds.error_seconds)
            yield context.finding(
                Severity.INFO if just_created else Severity.WARNING,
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
    """A Ready node has no CSINode, so no CSI volume can be attached to it.

    This is a warning if a pod on the node waits for a CSI volume, or if most nodes have a CSINode. Otherwise it is
    information, and is raised only if pods on the node use CSI volumes. New and virtual nodes are not checked.
    """
    if not drivers.lacks_csinode(context):
        return
    needing = {pod.key for pods in context.once(drivers.needed_drivers).values() for pod in pods}
    waiting = [pod for pod in context.once(creating_pods) if pod.key in needing]
    serious = drivers.peers_have_csinodes(context) or bool(waiting)
    if serious or needing:
        pending = [each for each in context.store.on_node(ATTACHMENTS, context.name) if not each.status.attached]
        yield context.finding(
            Severity.WARNING if serious else Severity.INFO,
            sentences(
                f"The CSINode of {context.name} {absent(context, CSI_NODES, 'does not exist')}.",
                "Without it no CSI volume can be attached here.",
                f"That holds up {pod_names(waiting)}." if waiting else "",
            ),
            check_first(context, CSI_NODES, "it is missing") + _RESTART,
            related=(*_with_claims(waiting), *sorted(ObjectRef("volumeattachment", each.name) for each in pending)),
            clears=False,
        )


def _driver_down(context: RuleContext, outage: PluginOutage) -> Finding:
    state = drivers.driver_state(context, outage.driver)
    failing = [pod for pod, event in context.once(drivers.mount_failures) if unknown_driver(event) == state.name]
    pods = state.needed_by or failing
    although = ", although the CSINode lists it" if state.registered else ""
    finding = context.finding(
        Severity.WARNING,
        sentences(
            f"The node plugin of {state.name} is down on {context.name}{although}, {_CANNOT_MOUNT}",
            _describe_plugin(context, state),
            _describe_sign(outage),
            f"It is needed by {pod_names(pods)}." if pods else "",
        ),
        _LET_IT_IN if state.exclusion else _READ_THE_LOG,
        about=ObjectRef("csinode", context.name),
        related=_with_claims(pods) + pod_objects(state.plugin_pods),
        since=outage.since,
        evidence=(("Driver", state.name),),
        cause=_exclusion_cause(state),
    )
    return _with_account(context, finding, state.plugin_pods)


def _with_account(context: RuleContext, finding: Finding, plugin_pods: Sequence[Pod]) -> Finding:
    """The finding with how the plugin's pod fails, here and on other nodes. A restart does not cure that."""
    failing = next((each for each in context.once(failing_agents) if each.pod in plugin_pods), None)
    if failing is None:
        return finding
    account = account_of(context, failing)
    return replace(
        finding,
        message=sentences(finding.message, account.details),
        remedy=account.remedy,
        command=account.command,
        symptom=Symptom(SymptomKind.AGENT, failing.agent),
        error=account.error,
    )


def _describe_plugin(context: RuleContext, state: DriverState) -> str:
    if state.plugin_pods:
        pod = state.plugin_pods[0]
        summary = summarize(pod)
        return f"Its plugin pod {pod.key} is {summary.status}, {summary.ready}/{summary.containers} ready."
    no_pod = "No plugin pod for it is visible here." if context.store.coverage(PODS).has_data else ""
    return sentences(no_pod, _exclusion_cause(state))


def _exclusion_cause(state: DriverState) -> str:
    if state.exclusion is None or state.plugin_pods:
        return ""
    taint = state.exclusion.taint
    reason = f"does not tolerate the taint {taint}" if taint else "does not select this node"
    return f"DaemonSet {state.exclusion.daemon_set} {reason}."


def _describe_sign(outage: PluginOutage) -> str:
    if outage.event:
        return f"The kubelet says: {quoted(outage.event.message)}"
    if outage.peer and outage.taint:
        return f"Other nodes have one, such as {outage.peer.key}, which does not tolerate the taint {outage.taint}."
    return f"Other nodes have one, such as {outage.peer.key}." if outage.peer else ""


def _where_registered(context: RuleContext, driver: str) -> str:
    count = context.shared(_REGISTERED_ON, driver)
    if count is None:
        return "on no node" if context.store.coverage(CSI_NODES).whole else "on none of the known nodes"
    return f"on {count} but not on {context.name}"


def _with_claims(pods: list[Pod]) -> tuple[ObjectRef, ...]:
    return pod_objects(pods) + tuple(sorted({ObjectRef("pvc", claim) for pod in pods for claim in pod.claim_keys()}))
