"""Nodes that are joining, fenced or left behind by an upgrade."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.nodes.heartbeat import Pulse
from inspector.analysis.nodes.signs import is_virtual, minor_version
from inspector.analysis.nodes.taint_meanings import (
    startup_meaning,
)
from inspector.audit.causes.node import heartbeat, is_renewing
from inspector.audit.finding import AGE, Finding, Severity
from inspector.audit.look import Look
from inspector.audit.phrases import machine, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import CSI_NODES, LEASES, NODES, PODS
from inspector.model.node import OUT_OF_SERVICE
from inspector.model.units import epoch
from inspector.store.store import Store

_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


@rule("out-of-service-on-live-node", needs=(NODES,), uses=(LEASES,))
def out_of_service_on_live_node(look: Look) -> Iterator[Finding]:
    """A node that is running carries the out-of-service taint.

    Critical: the controller detaches its volumes without waiting for an unmount, whatever the taint's effect.
    """
    taint = next((each for each in look.node.spec.taints if each.key == OUT_OF_SERVICE), None)
    if taint and (is_renewing(look) or (look.ready and look.once(heartbeat).pulse is not Pulse.SILENT)):
        yield look.finding(
            Severity.CRITICAL,
            f"{look.name} is running, but has the taint {OUT_OF_SERVICE}. Its volumes are detached by force, even "
            "while they are mounted, which can corrupt them.",
            "Check that the machine has been power-cycled since it was fenced, so that no old mount is left. "
            "Then unfence it.",
            since=epoch(taint.time_added),
            clears=False,
            evidence=machine(look),
            action="unfence",
            command=look.commands.inspector("unfence", look.name),
        )


@rule("startup-taint-stuck", needs=(NODES,), uses=(CSI_NODES,))
def startup_taint_stuck(look: Look) -> Iterator[Finding]:
    """A taint that an agent should remove when a node starts is still there after `node-start-seconds`.

    Removing it is offered only when the CSI driver that it waits for is registered. One that we saw come back, as
    Cilium's does while its agent restarts, gets `pod-settle-seconds`.
    """
    taints = [taint for taint in look.node.spec.taints if startup_meaning(taint)]
    back_at = look.began("taint", bool(taints))
    for taint in taints if look.ready and not look.recent(back_at, look.thresholds.pod_settle_seconds) else ():
        added = epoch(taint.time_added or look.node.metadata.creation_timestamp)
        if not look.lasted(added, look.thresholds.node_start_seconds):
            continue
        csi_node = look.store.csi_nodes.get(look.name)
        done = csi_node is not None and csi_node.driver(taint.key.partition("/")[0]) is not None
        removal = f"{taint.key}:{taint.effect}-"
        yield look.finding(
            Severity.WARNING,
            sentences(
                f"{look.name} still has the startup taint {taint.key} after {AGE}, which keeps workloads off it.",
                "Its driver is registered, so the taint was probably written back."
                if done
                else f"It means that {startup_meaning(taint)}.",
            ),
            "Remove that one taint."
            if done
            else "Check the agent that should remove it. Without that agent, pods here would fail.",
            since=back_at or added,
            clears=False if done else None,
            action="taint" * done,
            argument=removal * done,
            command=look.commands.inspector("taint", look.name, removal) * done,
        )


def _version_entries(store: Store, name: str) -> Iterator[tuple[str, int]]:
    node = store.nodes.get(name)
    if node is None:
        return
    if (minor := minor_version(node.status.node_info.kubelet_version)) and not is_virtual(node):
        yield "kubelet", minor
    for pod in store.on_node(PODS, name) if any(key in node.metadata.labels for key in _CONTROL_PLANE_LABELS) else ():
        for container in pod.spec.containers if pod.name.startswith("kube-apiserver-") else ():
            if "kube-apiserver" in container.image and (minor := minor_version(container.image.rpartition(":")[2])):
                yield "server", minor


def _newest(counts: Counter[int]) -> int | None:
    return max(counts, default=None)


_VERSIONS = Tally((NODES, PODS), _version_entries, _newest)


@rule("version-skew", needs=(NODES,))
def version_skew(look: Look) -> Iterator[Finding]:
    """A kubelet is newer than the API server, or more minor versions behind it than is supported.

    Three are supported, or two for a kubelet before 1.25. Where a file does not give the server's version, that of its
    kube-apiserver pods is used, and failing that the newest kubelet's, which makes it information.
    """
    version = look.node.status.node_info.kubelet_version
    own = minor_version(version)
    if own is None:
        return
    server = minor_version(look.server_version) or look.shared(_VERSIONS, "server")
    newest = server or look.shared(_VERSIONS, "kubelet") or own
    allowed = 3 if own >= 25 else 2
    if newest - allowed <= own <= newest or is_virtual(look.node):
        return
    other = f"the API server (1.{newest})" if server else f"the newest kubelet (1.{newest})"
    how = f"newer than {other}" if own > newest else f"{newest - own} minor versions behind {other}"
    yield look.finding(
        Severity.WARNING if server else Severity.INFO,
        f"The kubelet on {look.name} is {version}, {how}, which is not supported.",
        "Upgrade the control plane first, or replace this node."
        if own > newest
        else "Drain the node, then upgrade or replace it.",
        clears=False,
    )
