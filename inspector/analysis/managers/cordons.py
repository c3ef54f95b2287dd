"""Who cordoned a node, when and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from inspector.analysis.managers.machines import record_of
from inspector.analysis.nodes.signs import PLANNED_STATES, planned_states
from inspector.analysis.nodes.taint_meanings import AUTOSCALER_DELETION, KARPENTER_DISRUPTION, meaning
from inspector.model.cordon import FieldManager, JournalCordon
from inspector.model.kinds import CORDONED_NODES, DAEMON_SETS, NODE_EVENTS
from inspector.model.managers import Machine
from inspector.model.node import UNSCHEDULABLE, Node
from inspector.model.redaction import REDACTED
from inspector.model.secrets import mask_secrets
from inspector.model.units import epoch
from inspector.model.workload import DaemonSet
from inspector.store.derived import Grouping
from inspector.store.store import Store

KURED_REBOOT = "weave.works/kured-reboot-in-progress"
_MACHINE_CONFIG = "machineconfiguration.openshift.io/"
_SPOT_HANDLER_TAINTS = ("aws-node-termination-handler/", "cloud.google.com/impending-node-termination")
_REMEDIATION_TAINTS = ("medik8s.io/remediation", "remediation.medik8s.io/")
# The node controller adds its taint within seconds of a cordon, and the journal's clock is not the server's.
_SAME_CORDON_SECONDS = 300


class Cordoner(StrEnum):
    """Who set a node's spec.unschedulable."""

    INSPECTOR = "kube-node-inspector"
    KUBECTL = "kubectl"
    KURED = "kured"
    MACHINE_CONFIG = "machine-config"  # OpenShift's
    MEDIK8S = "medik8s"
    NVSENTINEL = "nvsentinel"
    SPOT_HANDLER = "spot-handler"
    KARPENTER = "karpenter"
    AUTOSCALER = "cluster-autoscaler"
    CLUSTER_API = "cluster-api"
    KUBELET = "kubelet"  # it registered the node as unschedulable
    OTHER = "other"  # a program that is known only by its field manager
    UNKNOWN = "unknown"


class Work(StrEnum):
    """What the marks on a cordoned node say is being done to it."""

    NONE = "none"
    REBOOT = "reboot"  # a reboot or an update, which should end by itself
    MAINTENANCE = "maintenance"  # it is declared, and lasts until a person ends it
    REMOVAL = "removal"
    FAILED = "failed"


# By how the name of a field manager begins, which by default is the name of the program's file.
_FIELD_MANAGERS = {
    "kube-node-inspector": Cordoner.INSPECTOR,
    "kubectl": Cordoner.KUBECTL,
    "kured": Cordoner.KURED,
    "machine-config-": Cordoner.MACHINE_CONFIG,
    "node-termination-handler": Cordoner.SPOT_HANDLER,
    "karpenter": Cordoner.KARPENTER,
    "cluster-autoscaler": Cordoner.AUTOSCALER,
    "kubelet": Cordoner.KUBELET,
}


@dataclass(frozen=True, slots=True)
class Mark:
    """What a program leaves on a node that it has cordoned."""

    by: Cordoner
    work: Work
    why: str  # as a clause
    evidence: str  # the annotation, label, taint or condition


@dataclass(frozen=True, slots=True)
class Cordon:
    """All that is known of a node's cordon."""

    by: Cordoner
    since: float | None
    exact: bool  # if not, it may have been cordoned before `since`
    field_manager: str
    mark: Mark | None  # it may be another program's than the one that set the field
    journal: JournalCordon | None

    @property
    def work(self) -> Work:
        return self.mark.work if self.mark else Work.NONE


class _Lock(msgspec.Struct):
    """kured's lock. With more than one reboot at a time, it holds a list of them."""

    node: str = msgspec.field(default="", name="nodeID")
    locks: "list[_Lock] | None" = None


def _locked_nodes(daemon_set: DaemonSet) -> Iterable[str]:
    text = daemon_set.metadata.annotations.kured_lock
    try:
        lock = msgspec.json.decode(text, type=_Lock) if text else _Lock()
    except (msgspec.DecodeError, RecursionError):
        return []
    return [each.node for each in (lock, *(lock.locks or ())) if each.node]


KURED_LOCKS = Grouping(DAEMON_SETS, _locked_nodes)


def cordon_of(store: Store, node: Node) -> Cordon | None:
    """Who cordoned the node, when and why. None if it is not cordoned."""
    if not node.spec.unschedulable:
        return None
    fields = store.all(CORDONED_NODES).get(node.name)
    owner = fields.owner if fields and fields.metadata.uid == node.metadata.uid else None
    tainted = next((epoch(taint.time_added) for taint in node.spec.taints if taint.key == UNSCHEDULABLE), None)
    journal, mark = _own_entry(store, node, owner, tainted), _mark(store, node)
    field_manager = owner.manager if owner else ""
    by = next((who for name, who in _FIELD_MANAGERS.items() if field_manager.startswith(name)), None)
    if journal:
        by = Cordoner.INSPECTOR
    elif by is None:
        by = mark.by if mark else Cordoner.UNKNOWN
    if by is Cordoner.UNKNOWN and field_manager:
        by = Cordoner.OTHER
    exact = tainted or (journal.at if journal else None)
    # A field manager's time is that of its last write, and a kubelet repeats its event when it restarts.
    known_by = (epoch(owner.time) if owner else None, _reported_at(store, node))
    since = exact or min(filter(None, known_by), default=None)
    return Cordon(by, since, exact is not None, field_manager, mark, journal)


def _own_entry(store: Store, node: Node, owner: FieldManager | None, tainted: float | None) -> JournalCordon | None:
    """The journal's entry, unless someone has lifted that cordon and set another."""
    entry = store.journal_cordons.get(node.metadata.uid)
    if entry is None:
        return None
    if owner is not None:
        return entry if owner.manager == entry.field_manager else None
    return entry if tainted is None or abs(tainted - entry.at) < _SAME_CORDON_SECONDS else None


def _reported_at(store: Store, node: Node) -> float | None:
    events = store.events_about(NODE_EVENTS, "Node", node.name)
    changes = [each for each in events if each.reason in ("NodeNotSchedulable", "NodeSchedulable")]
    last = max(changes, key=lambda each: epoch(each.last_seen) or 0, default=None)
    return epoch(last.last_seen) if last and last.reason == "NodeNotSchedulable" else None


def _mark(store: Store, node: Node) -> Mark | None:
    return (
        _taint_mark(node)
        or _machine_mark(store, node)
        or _machine_config_mark(node)
        or _kured_mark(store, node)
        or _spot_handler_mark(node)
        or _nvsentinel_mark(node)
        or _condition_mark(node)
    )


def _taint_mark(node: Node) -> Mark | None:
    for taint in node.spec.taints:
        evidence = f"taint {taint.key}"
        if taint.key == "medik8s.io/drain":
            return Mark(Cordoner.MEDIK8S, Work.MAINTENANCE, "a NodeMaintenance asks for it", evidence)
        if taint.key.startswith(_REMEDIATION_TAINTS):
            return Mark(Cordoner.MEDIK8S, Work.REBOOT, "its remediation by a reboot has not finished", evidence)
        if taint.key in KARPENTER_DISRUPTION:
            return Mark(Cordoner.KARPENTER, Work.REMOVAL, meaning(taint), evidence)
        if taint.key == AUTOSCALER_DELETION:
            return Mark(Cordoner.AUTOSCALER, Work.REMOVAL, meaning(taint), evidence)
        if taint.key.startswith(_SPOT_HANDLER_TAINTS):
            # Nothing follows a mere recommendation, unless the machine is taken back after all.
            work = Work.NONE if taint.key.endswith("/rebalance-recommendation") else Work.REMOVAL
            return Mark(Cordoner.SPOT_HANDLER, work, meaning(taint) or "the cloud has announced an event", evidence)
    return None


def _machine_mark(store: Store, node: Node) -> Mark | None:
    machine = record_of(store, node)
    if isinstance(machine, Machine) and machine.metadata.deletion_timestamp:
        return Mark(Cordoner.CLUSTER_API, Work.REMOVAL, "its Machine is being deleted", f"Machine {machine.key}")
    return None


def _machine_config_mark(node: Node) -> Mark | None:
    annotations = node.metadata.annotations.items()
    own = {key.removeprefix(_MACHINE_CONFIG): value for key, value in annotations if key.startswith(_MACHINE_CONFIG)}
    evidence = f"annotations under {_MACHINE_CONFIG}"
    if own.get("state") in ("Degraded", "Unreconcilable"):
        reason = "" if own.get("reason") in (None, "", REDACTED) else f" ({mask_secrets(own['reason'])[:300]})"
        return Mark(Cordoner.MACHINE_CONFIG, Work.FAILED, f"its update is {own.get('state')}{reason}", evidence)
    config_is_behind = own.get("currentConfig") != own.get("desiredConfig")
    drain_is_behind = own.get("lastAppliedDrain") != own.get("desiredDrain")
    if config_is_behind or drain_is_behind or own.get("state") in ("Working", "Rebooting"):
        return Mark(
            Cordoner.MACHINE_CONFIG, Work.REBOOT, f"it is being updated to {own.get('desiredConfig')}", evidence
        )
    return None


def _kured_mark(store: Store, node: Node) -> Mark | None:
    if KURED_REBOOT in node.metadata.annotations:
        return Mark(Cordoner.KURED, Work.REBOOT, "a reboot by kured has not finished", f"annotation {KURED_REBOOT}")
    if holder := min(KURED_LOCKS.of(store)[node.name], default=None):
        return Mark(Cordoner.KURED, Work.REBOOT, "a reboot by kured has not finished", f"lock on DaemonSet {holder}")
    return None


def _spot_handler_mark(node: Node) -> Mark | None:
    """AWS's handler sets no taints by default, but labels a node that it will uncordon."""
    label = "aws-node-termination-handler/action"
    if node.metadata.labels.get(label) != "UncordonAfterReboot":
        return None
    why = "AWS has scheduled a reboot, after which the handler uncordons it"
    return Mark(Cordoner.SPOT_HANDLER, Work.MAINTENANCE, why, f"label {label}")


def _nvsentinel_mark(node: Node) -> Mark | None:
    label = "dgxc.nvidia.com/nvsentinel-state"
    state = node.metadata.labels.get(label)
    if not state:
        return None
    work = Work.FAILED if state.endswith("-failed") else Work.MAINTENANCE
    return Mark(Cordoner.NVSENTINEL, work, f"NVSentinel found a fault, and its state is {state}", f"label {label}")


def _condition_mark(node: Node) -> Mark | None:
    for condition in planned_states(node):
        if condition.type.endswith("InProgress"):
            why = PLANNED_STATES[condition.type]
            return Mark(Cordoner.UNKNOWN, Work.MAINTENANCE, why, f"condition {condition.type}")
    return None
