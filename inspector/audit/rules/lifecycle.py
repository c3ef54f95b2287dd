"""Nodes that are joining, leaving, fenced or left behind by an upgrade."""

from collections import Counter
from collections.abc import Hashable, Iterator

from inspector.analysis.nodes.heartbeat import Pulse
from inspector.analysis.nodes.signs import is_being_removed, is_virtual, minor_version
from inspector.analysis.nodes.status import is_unreachable
from inspector.analysis.nodes.taint_meanings import (
    AUTOSCALER_DELETION,
    INTERRUPTIONS,
    REMOVALS,
    meaning,
    startup_meaning,
)
from inspector.analysis.pods.budgets import BudgetCheck, Verdict, check_eviction, guards_longhorn_replica
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.wording import listed, pod_names, pod_objects
from inspector.audit.causes.node import heartbeat, is_renewing
from inspector.audit.causes.pods import live_pods
from inspector.audit.finding import AGE, Finding, Severity
from inspector.audit.look import Look
from inspector.audit.phrases import for_age, machine, sentences
from inspector.audit.rule import rule
from inspector.audit.tally import Tally
from inspector.model.kinds import ATTACHMENTS, BUDGETS, CSI_NODES, LEASES, NODES, PODS
from inspector.model.meta import NO_NODE
from inspector.model.node import OUT_OF_SERVICE, UNSCHEDULABLE, Taint
from inspector.model.pod import Pod
from inspector.model.units import counted, epoch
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

    Removing it is offered only when the CSI driver that it waits for is registered.
    """
    for taint in look.node.spec.taints if look.ready else ():
        since = epoch(taint.time_added or look.node.metadata.creation_timestamp)
        if not startup_meaning(taint) or not look.lasted(since, look.thresholds.node_start_seconds):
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
            since=since,
            clears=False if done else None,
            action="taint" * done,
            argument=removal * done,
            command=look.commands.inspector("taint", look.name, removal) * done,
        )


def _marked_at(look: Look, taint: Taint) -> float:
    """The cluster autoscaler puts the time in the taint's value."""
    if taint.key == AUTOSCALER_DELETION and taint.value.isdecimal() and 9 <= len(taint.value) <= 10:
        return float(taint.value)
    return epoch(taint.time_added) or look.first_seen(taint.key)


def _workloads(look: Look) -> list[Pod]:
    return [pod for pod in look.once(live_pods) if not (daemon_set_of(pod) or pod.is_mirror)]


def _removal_is_late(look: Look, since: float | None) -> bool:
    """A pod's own grace period may be longer than ours."""
    if not look.lasted(since, look.thresholds.node_removal_seconds):
        return False
    pods = _workloads(look)
    return not pods or not all(look.recent(pod.metadata.deletion_timestamp, 0) for pod in pods)


@rule("node-leaving", needs=(NODES,), uses=(PODS,))
def node_leaving(look: Look) -> Iterator[Finding]:
    """A taint says that a cloud or an autoscaler is taking the node away.

    A warning for a spot interruption or a shutdown, which does not wait for pods. Information for an orderly removal.
    """
    for taint in () if is_unreachable(look.node) else look.node.spec.taints:
        if taint.key in INTERRUPTIONS:
            severity, remedy = Severity.WARNING, "Drain it while there is time, unless a handler is doing so."
        elif taint.key in REMOVALS and not _removal_is_late(
            look, epoch(look.node.metadata.deletion_timestamp) or _marked_at(look, taint)
        ):
            severity, remedy = Severity.INFO, "Nothing."
        else:
            continue
        yield look.finding(
            severity,
            f"{look.name} has the taint {taint.key}: {meaning(taint)}.",
            remedy,
            since=epoch(taint.time_added),
            clears=True,
            outlook="The node will go away.",
            evidence=machine(look),
            action="drain" * (severity is Severity.WARNING),
        )
        return


@rule("scale-down-stuck", needs=(NODES,), uses=(PODS,))
def scale_down_stuck(look: Look) -> Iterator[Finding]:
    """An autoscaler marked the node for removal more than `node-removal-seconds` ago.

    Karpenter's taint has no time, so it counts from when we first saw it.
    """
    for taint in () if look.node.metadata.deletion_timestamp else look.node.spec.taints:
        if taint.key in REMOVALS and _removal_is_late(look, since := _marked_at(look, taint)):
            who = "the cluster autoscaler" if taint.key == AUTOSCALER_DELETION else "Karpenter"
            pods = _workloads(look)
            yield look.finding(
                Severity.WARNING,
                sentences(
                    f"{look.name} was marked for deletion by {who} {AGE} ago, and is still here. It takes no new pods.",
                    f"It still has {pod_names(pods)}." if pods else "",
                ),
                f"Read the log of {who}. Then finish the removal, or remove the taint and uncordon the node.",
                since=since,
                evidence=(*machine(look), ("Taint", str(taint))),
                action="taint",
                argument=f"{taint.key}:{taint.effect}-",
            )
            return


@rule("node-deletion-stuck", needs=(NODES,), uses=(PODS, ATTACHMENTS))
def node_deletion_stuck(look: Look) -> Iterator[Finding]:
    """A Node has been deleting for more than `node-removal-seconds`.

    Names its finalizers, and the pods and attachments that they may be waiting for.
    """
    meta = look.node.metadata
    since = epoch(meta.deletion_timestamp)
    if _removal_is_late(look, since):
        pods, attachments = _workloads(look), len(look.store.on_node(ATTACHMENTS, look.name))
        left = [pod_names(pods)] * bool(pods) + [counted(attachments, "VolumeAttachment")] * bool(attachments)
        yield look.finding(
            Severity.WARNING,
            sentences(
                f"{look.name} has been deleting{for_age(since)}, held by the finalizer "
                f"{listed(meta.finalizers) or 'of its owner'}.",
                f"It may be waiting for {' and '.join(left)}." * bool(left),
            ),
            "Clear what it waits for, and read the log of the finalizer's controller. Removing the node's "
            "finalizer can leave the machine running.",
            since=since,
            evidence=machine(look),
        )


def _budget_entries(store: Store, node: str) -> Iterator[tuple[str, tuple[str, Hashable]]]:
    for budget in store.all(BUDGETS).values() if node == NO_NODE else ():
        yield budget.metadata.namespace, (budget.key, (budget.metadata.uid, budget.metadata.generation, budget.status))


_BUDGETS = Tally((BUDGETS,), _budget_entries, frozenset)


@rule("drain-blocked", needs=(NODES, PODS, BUDGETS))
def drain_blocked(look: Look) -> Iterator[Finding]:
    """A disruption budget keeps a pod on a node that is cordoned or being removed.

    A warning at once if waiting cannot help. A budget that waits for its other pods is information for
    `node-removal-seconds`. Budgets on nodes that nobody is draining are not reported.
    """
    node = look.node
    if not (node.spec.unschedulable or is_being_removed(node)) or is_unreachable(node):
        return
    groups: dict[tuple[str, ...], tuple[BudgetCheck, list[Pod]]] = {}
    for pod in _workloads(look):
        budgets = [look.store.all(BUDGETS)[key] for key, _ in look.shared(_BUDGETS, pod.metadata.namespace)]
        check = check_eviction(budgets, pod)
        if check.reason:
            groups.setdefault(tuple(budget.key for budget in check.budgets), (check, []))[1].append(pod)
    cordoned = next((taint.time_added for taint in node.spec.taints if taint.key == UNSCHEDULABLE), None)
    since = epoch(cordoned or node.metadata.deletion_timestamp)
    for keys, (check, pods) in groups.items():
        longhorn = guards_longhorn_replica(pods[0])
        if longhorn:
            remedy = (
                "Move the replicas off this node in Longhorn, which then lifts the budget. Keep the budget: it "
                "protects data."
            )
        elif check.verdict is Verdict.OVERLAP:
            remedy = "Change the selectors so that one budget matches the pod."
        elif check.hopeless:
            remedy = "Run one more replica, or have the workload's owner relax the budget."
        else:
            remedy = "Wait, and if it lasts, find out why the budget's other pods are not healthy."
        late = check.hopeless or look.lasted(since, look.thresholds.node_removal_seconds)
        yield look.finding(
            Severity.WARNING if late else Severity.INFO,
            f"A drain of {look.name} cannot evict {pod_names(pods)}: {check.reason}.",
            remedy,
            about=f"pdb/{keys[0]}",
            related=pod_objects(pods),
            since=since,
            clears=False if check.hopeless and not longhorn else None,
            outlook="" if check.hopeless else "It clears when the budget's other pods are healthy.",
            action="drain",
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
