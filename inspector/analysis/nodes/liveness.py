"""Whether a node is alive: the one verdict that tables, findings, explanations and plans all read."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.analysis.nodes.heartbeat import Heartbeat, LeaseState, node_heartbeat
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.taint_meanings import CLOUD_SHUTDOWN
from inspector.model.kinds import NODES
from inspector.model.node import OUT_OF_SERVICE, Node
from inspector.model.units import epoch
from inspector.store.store import Store


class NodeState(StrEnum):
    """What a node's Ready condition, Lease and taints say together."""

    READY = "ready"
    LEASE_EXPIRED = "lease-expired"  # it still counts as Ready, but its Lease has run out
    NOT_READY = "not-ready"  # by the word of a kubelet that is not known to have stopped
    SILENT = "silent"  # its kubelet said NotReady, and then its Lease ran out
    UNREACHABLE = "unreachable"  # the node controller has stopped hearing from it: Ready is Unknown
    DECLARED_OFF = "declared-off"  # NotReady, no sign of life, and a person or the cloud says that it is off
    GONE = "gone"  # the Node is proved to be absent
    UNKNOWN = "unknown"  # only its name is known


_DEAD = (NodeState.SILENT, NodeState.UNREACHABLE, NodeState.DECLARED_OFF)


@dataclass(frozen=True, slots=True)
class Liveness:
    """A node's state, with the narrower and wider tests that some decisions need."""

    state: NodeState
    heartbeat: Heartbeat
    since: float | None = None  # when the Ready condition last changed
    renewing: bool = False  # its Lease shows that the kubelet runs now, whatever the Ready condition says
    fenced: bool = False  # it has the out-of-service taint
    shut_down: bool = False  # the cloud reports the machine as shut down

    @property
    def ready(self) -> bool:
        """Kubernetes counts the node as Ready."""
        return self.state in (NodeState.READY, NodeState.LEASE_EXPIRED)

    @property
    def down(self) -> bool:
        """Kubernetes counts the node as not Ready, or it is gone."""
        return not self.ready and self.state is not NodeState.UNKNOWN

    @property
    def dead(self) -> bool:
        """The Node exists and is not Ready, and no kubelet is known to act for it. The machine may still run."""
        return self.state in _DEAD

    @property
    def unresponsive(self) -> bool:
        """Whether it is dead, or its Lease has run out while it counts as Ready. Its pods' statuses are stale."""
        return self.dead or self.state is NodeState.LEASE_EXPIRED

    @property
    def running(self) -> bool:
        """There is a sign that the machine runs."""
        return self.renewing or (self.ready and self.heartbeat.state is not LeaseState.SILENT)

    @property
    def doubtful(self) -> bool:
        """Its Lease is old, but that may be down to a slow clock, a cache or the control plane."""
        beat = self.heartbeat
        old = beat.state in (LeaseState.LATE, LeaseState.SILENT, LeaseState.UNKNOWN) and beat.lease is not None
        return old and not beat.slow_clock and not self.unresponsive

    @property
    def fenceable(self) -> bool:
        """Whether fencing may be suggested. The fence itself also needs `fencing.why_not_fence`."""
        return self.dead and not self.renewing and not self.fenced


def liveness(store: Store, name: str, now: float) -> Liveness:
    """The verdict on any node that something names, whether its Node exists or not."""
    heartbeat = node_heartbeat(store, name, now)
    if node := store.nodes.get(name):
        return liveness_of(node, heartbeat, now)
    return Liveness(NodeState.GONE if store.is_gone(NODES, name) else NodeState.UNKNOWN, heartbeat)


def liveness_of(node: Node, heartbeat: Heartbeat, now: float) -> Liveness:
    """The verdict on a Node that is in no store, as when a plan has just read it."""
    since = ready_changed_at(node)
    taints = [taint.key for taint in node.spec.taints]
    fenced, shut_down = OUT_OF_SERVICE in taints, CLOUD_SHUTDOWN in taints
    unreachable = node.unreachable
    expired = heartbeat.state is LeaseState.SILENT and heartbeat.proven  # or it may be a slow clock
    # A controller with a short grace period gives up while the last renewal is still fresh.
    provisional = unreachable and heartbeat.state is LeaseState.FRESH and (heartbeat.last or 0) <= (since or 0)
    renewing = not provisional and _is_renewed(heartbeat, now)
    if node.ready:
        state = NodeState.LEASE_EXPIRED if expired else NodeState.READY
    elif unreachable:
        state = NodeState.UNREACHABLE
    elif expired:
        state = NodeState.SILENT
    elif (fenced or shut_down) and not renewing:
        state = NodeState.DECLARED_OFF
    else:
        state = NodeState.NOT_READY
    return Liveness(state, heartbeat, since, renewing, fenced, shut_down)


def _is_renewed(heartbeat: Heartbeat, now: float) -> bool:
    if heartbeat.state is not LeaseState.FRESH or heartbeat.lease is None:
        return False
    # A Lease from a clock that runs ahead looks fresh long after its node has died.
    renewed_at = epoch(heartbeat.lease.spec.renew_time) or 0.0
    return heartbeat.skew is not None or renewed_at <= now + heartbeat.interval
