"""Nodes that are joining, fenced or left behind by an upgrade."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.agents import agent_of, fault_of
from inspector.analysis.nodes.signs import is_virtual, minor_version
from inspector.analysis.nodes.status import is_control_plane
from inspector.analysis.nodes.taint_meanings import CLOUD_UNINITIALIZED, startup_meaning
from inspector.audit.agent_wording import VERBS, account_of
from inspector.audit.agents import FailingAgent, failing_agents
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import live_pods, node_liveness
from inspector.audit.phrases import machine, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import CSI_NODES, LEASES, NODES, PODS, WARNINGS
from inspector.model.node import OUT_OF_SERVICE, Taint
from inspector.model.pod import Pod
from inspector.model.units import epoch
from inspector.store.derived import Grouping
from inspector.store.store import Store

_CLOUD_CONTROLLERS = Grouping(PODS, lambda pod: [""] if "cloud-controller-manager" in pod.metadata.name else [])


@rule("out-of-service-on-live-node", needs=(NODES,), uses=(LEASES,))
def out_of_service_on_live_node(context: RuleContext) -> Iterator[Finding]:
    """A node that is running carries the out-of-service taint.

    This is critical. Whatever the taint's effect, the controller detaches the node's volumes without waiting for them
    to be unmounted.
    """
    taint = next((each for each in context.node.spec.taints if each.key == OUT_OF_SERVICE), None)
    if taint and context.once(node_liveness).running:
        yield context.finding(
            Severity.CRITICAL,
            f"{context.name} is running, but has the taint {OUT_OF_SERVICE}. Its volumes are detached by force, even "
            "while they are mounted, which can corrupt them.",
            "Check that the machine has been power-cycled since it was fenced, so that no old mount is left. "
            "Then unfence it.",
            since=epoch(taint.time_added),
            clears=False,
            evidence=machine(context),
            action="unfence",
            command=context.commands.inspector("unfence", context.name),
        )


@rule("startup-taint-stuck", needs=(NODES,), uses=(CSI_NODES, PODS, LEASES, WARNINGS))
def startup_taint_stuck(context: RuleContext) -> Iterator[Finding]:
    """A node still has a startup taint after `node-start-seconds`, which an agent should have removed.

    The finding offers to remove the taint only if it waits for a CSI driver that is already registered. A taint that
    was seen to come back, as Cilium's does while its agent restarts, is reported only after `pod-settle-seconds`.
    """
    taints = [taint for taint in context.node.spec.taints if startup_meaning(taint)]
    back_at = context.began("taint", bool(taints))
    if not context.ready or context.recent(back_at, context.thresholds.pod_settle_seconds):
        return
    for taint in taints:
        added = epoch(taint.time_added or context.node.metadata.creation_timestamp)
        if not context.lasted(added, context.thresholds.node_start_seconds):
            continue
        csi_node = context.store.csi_nodes.get(context.name)
        still = Aged(
            f"{context.name} still has the startup taint {taint.key} after ", ", which keeps workloads off it."
        )
        if csi_node is not None and csi_node.driver(taint.key.partition("/")[0]) is not None:
            removal = f"{taint.key}:{taint.effect}-"
            yield context.finding(
                Severity.WARNING,
                sentences(still, "Its driver is registered, so the taint was probably written back."),
                "Remove that one taint.",
                since=back_at or added,
                clears=False,
                action="taint",
                argument=removal,
                command=context.commands.inspector("taint", context.name, removal),
            )
        elif failing := _agent_behind(context, taint):
            account = account_of(context, failing)
            cause = f"Pod {failing.pod.key}, which should remove it, {VERBS[failing.fault.failure]}."
            yield context.finding(
                Severity.WARNING,
                sentences(still, cause),
                f"{account.remedy} Do not remove the taint: without that agent, pods here would fail.",
                since=back_at or added,
                command=account.command,
                cause=cause,
            )
        else:
            cause, remedy = _why_not_removed(context, taint)
            yield context.finding(
                Severity.WARNING,
                sentences(still, cause or f"It means that {startup_meaning(taint)}."),
                remedy,
                since=back_at or added,
                cause=cause,
            )


def _why_not_removed(context: RuleContext, taint: Taint) -> tuple[str, str]:
    """The cause, if one shows, and the remedy, for a taint that has no failing agent on this node."""
    if taint.key == CLOUD_UNINITIALIZED and (pod := _failing_cloud_controller(context)):
        fault = fault_of(pod) if pod.spec.node_name else None
        return (
            f"The cloud controller manager should remove it, but its pod {pod.key} "
            f"{VERBS[fault.failure] if fault else 'does not run'}.",
            f"Read the log and the events of pod {pod.key}. Do not remove the taint: the node would then never get "
            "its provider ID, addresses and zone.",
        )
    if taint.key.endswith(("/agent-not-ready", "/not-ready")):
        agents = [pod for pod in context.once(live_pods) if agent_of(pod) and _is_named_in(taint, pod)]
        if agents and all(pod.ready for pod in agents):
            pod = min(agents, key=lambda each: (len(agent_of(each)), each.key))  # cilium, rather than cilium-envoy
            return (
                f"Its agent's pod {pod.key} is ready, so the taint may have come after that started.",
                "Restart that pod. If the taint stays, read the log of the agent, and of its operator if it has one.",
            )
    return "", "Check the agent that should remove it. Without that agent, pods here would fail."


def _failing_cloud_controller(context: RuleContext) -> Pod | None:
    """One of its pods, if none is ready."""
    pods = [pod for pod in context.members(_CLOUD_CONTROLLERS) if not pod.finished]
    return None if any(pod.ready for pod in pods) else min(pods, key=lambda pod: pod.key, default=None)


def _agent_behind(context: RuleContext, taint: Taint) -> FailingAgent | None:
    return next((each for each in context.once(failing_agents) if _is_named_in(taint, each.pod)), None)


def _is_named_in(taint: Taint, pod: Pod) -> bool:
    """Whether the taint is named after the pod's agent, as node.cilium.io/agent-not-ready is after cilium."""
    words = taint.key.partition("/")[0].split(".")
    return next((word for word in words if word not in ("node", "cni")), "") in pod.name.split("-")


def _version_entries(store: Store, name: str) -> Iterator[tuple[str, int]]:
    node = store.nodes.get(name)
    if node is None:
        return
    if (minor := minor_version(node.status.node_info.kubelet_version)) and not is_virtual(node):
        yield "kubelet", minor
    if not is_control_plane(node):
        return
    servers = (pod for pod in store.on_node(PODS, name) if pod.name.startswith("kube-apiserver-"))
    for image in (container.image for pod in servers for container in pod.spec.containers):
        if "kube-apiserver" in image and (minor := minor_version(image.partition("@")[0].rpartition(":")[2])):
            yield "server", minor


def _newest(counts: Counter[int]) -> int | None:
    return max(counts, default=None)


_VERSIONS = Tally((NODES, PODS), _version_entries, _newest)


@rule("version-skew", needs=(NODES,))
def version_skew(context: RuleContext) -> Iterator[Finding]:
    """A kubelet is newer than the API server, or is further behind it than Kubernetes supports.

    A kubelet may be three minor versions behind, or two if it is older than 1.25. If a file does not give the server's
    version, it is taken from the kube-apiserver pods. Failing that, the kubelet is compared with the newest kubelet,
    and the finding is only information.
    """
    version = context.node.status.node_info.kubelet_version
    own = minor_version(version)
    if own is None:
        return
    server = minor_version(context.server_version) or context.shared(_VERSIONS, "server")
    newest = server or context.shared(_VERSIONS, "kubelet") or own
    allowed = 3 if own >= 25 else 2
    if newest - allowed <= own <= newest or is_virtual(context.node):
        return
    other = f"the API server (1.{newest})" if server else f"the newest kubelet (1.{newest})"
    how = f"newer than {other}" if own > newest else f"{newest - own} minor versions behind {other}"
    yield context.finding(
        Severity.WARNING if server else Severity.INFO,
        f"The kubelet on {context.name} is {version}, {how}, which is not supported.",
        "Upgrade the control plane first, or replace this node."
        if own > newest
        else "Drain the node, then upgrade or replace it.",
        clears=False,
    )
