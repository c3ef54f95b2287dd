"""A node's volumes that are not simply at rest, each with the one trouble that describes it best."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from inspector.analysis.pods.status import ended_at
from inspector.analysis.volumes.mentions import VolumeFacts
from inspector.analysis.volumes.states import (
    VolumeState,
    confirmed_attached,
    elsewhere,
    holders,
    undesired_since,
    volumes_on,
)
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects, volume_name, volume_objects
from inspector.audit.causes.node import is_dead
from inspector.audit.causes.pods import earliest_start
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.phrases import machine
from inspector.model.kinds import NODES, PODS, PVCS, PVS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import epoch

# Creation times are whole seconds, perhaps from two API servers.
_CLOCK_SLACK_SECONDS = 5


class Trouble(Enum):
    ORPHANED = auto()
    PV_MISSING = auto()
    DETACH_FAILED = auto()
    ATTACH_FAILED = auto()
    DETACHING = auto()
    STRANDED = auto()
    CONTENDED = auto()
    UNMOUNTING = auto()
    ATTACHING = auto()


@dataclass(frozen=True, slots=True)
class Holding:
    trouble: Trouble | None
    facts: VolumeFacts
    error: str
    others: list[VolumeFacts]  # the same volume on other nodes, unless it is known to be shareable

    @property
    def name(self) -> str:
        return volume_name(self.facts)

    @property
    def waiters(self) -> list[Pod]:
        """Pods on other nodes that cannot start without it."""
        pods = (pod for other in self.others if not other.attached for pod in other.wanting_pods)
        return [pod for pod in pods if not pod.deleting and pod.status.phase != "Running"]

    @property
    def waiting(self) -> str:
        pods = self.waiters
        names, nodes = pod_names(pods), listed(sorted({pod.spec.node_name for pod in pods}))
        return f"{capitalized(names)} on {nodes} {agree(len(pods), 'is', 'are')} waiting for it." if pods else ""

    @property
    def deleted_at(self) -> float | None:
        deleted = self.facts.attachment and self.facts.attachment.metadata.deletion_timestamp
        return deleted.timestamp() if deleted else None

    @property
    def created_at(self) -> float | None:
        attachment = self.facts.attachment
        return epoch(attachment.metadata.creation_timestamp) if attachment else None

    def unwanted_since(self, context: RuleContext) -> tuple[float, bool]:
        """With False, the start is unknown, and it has been so at least since then."""
        known = undesired_since(context.store, self.facts) or self._left_by(context)
        return (
            (known, True)
            if known
            else (context.first_seen(("unwanted", self.facts.id), self._unused_by(context)), False)
        )

    def _unused_by(self, context: RuleContext) -> float | None:
        """The kubelet posts its status when volumesInUse changes, so what is not listed was unused by its last post."""
        ready = context.found.condition("Ready") if context.found else None
        posted = epoch(ready.last_heartbeat_time) if ready and self.facts.in_use is False else None
        return posted and max(posted, self.created_at or 0.0)

    def _left_by(self, context: RuleContext) -> float | None:
        """No object records when the last pod left, but what followed from it has a time."""
        pv = context.store.pvs.get(self.facts.pv)
        times = [*map(ended_at, self.facts.pods), earliest_start(self.waiters)]
        if pv and pv.status.phase == "Released":  # a claim cannot go while a pod uses it
            times.append(epoch(pv.status.last_phase_transition_time))
        if not self.facts.present:  # it has moved on
            moved = (other.attachment for other in self.others if other.attached)
            times += [epoch(each.metadata.creation_timestamp) for each in moved if each]
        return max(filter(None, times), default=None)

    def finding(
        self, context: RuleContext, severity: Severity, message: str | Aged, remedy: str, **more: Any
    ) -> Finding:
        facts, waiters = self.facts, self.waiters
        names = volume_objects(facts) or (ObjectRef("node", context.name),)
        attachment = facts.attachment
        evidence = (
            *machine(context),
            ("Node ID", attachment.metadata.annotations.node_id if attachment else ""),
            ("Volume handle", facts.backing.handle if facts.backing else ""),
            ("Driver", facts.backing.type if facts.backing else attachment.spec.attacher if attachment else ""),
            ("VolumeAttachment", attachment.name if attachment else ""),
            *more.pop("evidence", ()),
        )
        related = names[1:] + pod_objects(facts.wanting_pods + waiters)
        nodes = tuple(sorted({pod.spec.node_name for pod in waiters}))
        more["subject"] = f"Volume {self.name}"
        return context.finding(
            severity, message, remedy, about=names[0], related=related, evidence=evidence, other_nodes=nodes, **more
        )


def holdings(context: RuleContext, trouble: Trouble) -> list[Holding]:
    return [each for each in context.once(_holdings) if each.trouble is trouble]


def is_shareable(context: RuleContext, facts: VolumeFacts) -> bool:
    """A name in a node's status does not tell a volume's access modes."""
    known = facts.pv in context.store.pvs or bool(facts.pods and not facts.claim)
    return known and facts.backing is not None and facts.backing.shared


def holds_on(context: RuleContext, facts: VolumeFacts) -> bool:
    """After a failed detach the controller tries to attach elsewhere, but the disk may well be still here."""
    return confirmed_attached(context.store, facts) or bool(facts.attachment and facts.attachment.status.detach_error)


def stale_attachments(context: RuleContext) -> list[tuple[VolumeFacts, str]]:
    """Those made to an earlier machine of this name, each with what shows it."""
    csi_node, born = context.store.csi_nodes.get(context.name), epoch(context.node.metadata.creation_timestamp)
    found = []
    for volume in volumes_on(context.store, context.name):
        attachment = volume.facts.attachment
        if attachment is None or attachment.metadata.deletion_timestamp or not attachment.status.attached:
            continue
        driver = csi_node.driver(attachment.spec.attacher) if csi_node else None
        made_to, made_at = attachment.metadata.annotations.node_id, epoch(attachment.metadata.creation_timestamp)
        if driver and driver.node_id and made_to and made_to != driver.node_id:
            found.append((volume.facts, f"it was attached to machine {made_to}, and the node is now {driver.node_id}"))
        elif born and made_at and made_at < born - _CLOCK_SLACK_SECONDS:
            found.append((volume.facts, "its attachment is older than the Node"))
    return found


def _holdings(context: RuleContext) -> list[Holding]:
    found = []
    for volume in volumes_on(context.store, context.name):
        facts = volume.facts
        if volume.state in (VolumeState.NO_ATTACH, VolumeState.RELEASED, VolumeState.UNBOUND) and not facts.present:
            continue
        at_rest = volume.state is VolumeState.ATTACHED and context.ready
        lacks_pv = bool(facts.pv) and facts.pv not in context.store.pvs
        # A volume that thousands of nodes share would cost each of them a walk over all the others.
        single = facts.exclusive or (lacks_pv and not at_rest and not context.store.links.is_crowded(facts.pv))
        waits = facts.exclusive and not facts.present  # then the other waiters do not matter, and may be thousands
        others = (holders if waits else elsewhere)(context.store, facts) if single else []
        if at_rest and not others:
            continue
        if trouble := _trouble(context, Holding(None, facts, volume.error, others)):
            found.append(Holding(trouble, facts, volume.error, others))
    return found


def _trouble(context: RuleContext, holding: Holding) -> Trouble | None:
    store, facts = context.store, holding.facts
    attachment = facts.attachment
    if attachment is not None:
        pv = attachment.spec.source.persistent_volume_name
        if store.is_gone(NODES, context.name):
            return Trouble.ORPHANED
        if pv and store.is_gone(PVS, pv):
            return Trouble.PV_MISSING
        if attachment.status.detach_error:
            return Trouble.DETACH_FAILED
        if holding.deleted_at is not None:
            return Trouble.DETACHING
        if attachment.status.attach_error:
            return Trouble.ATTACH_FAILED
    held = bool(facts.attached or (attachment and attachment.status.attached))
    if context.once(is_dead):
        return Trouble.STRANDED if held and not is_shareable(context, facts) else None
    # The driver is done, and the kubelet waits for the controller to say so.
    unreported = held and facts.attached is False and bool(facts.in_use)
    if facts.wanting_pods:
        if held and holding.waiters:
            return Trouble.CONTENDED
        blocked = any(holds_on(context, other) for other in holding.others)
        pending = attachment is not None and (unreported or not attachment.status.attached)
        return Trouble.ATTACHING if not blocked and (pending or (facts.desired and not facts.attached)) else None
    if _is_unwanted(context, facts) and facts.in_use is not None:
        return Trouble.UNMOUNTING if facts.in_use else Trouble.DETACHING if facts.present else None
    if held:
        return Trouble.CONTENDED if holding.waiters else Trouble.ATTACHING if unreported else None
    return Trouble.ATTACHING if attachment is not None else None


def _is_unwanted(context: RuleContext, facts: VolumeFacts) -> bool:
    if facts.needs_attach is not False:
        return facts.desired is False
    # Only the controller writes volumesAttached, whatever the node's annotations say, or a file has kept of them.
    return bool(facts.attached and facts.pv) and all(
        context.store.coverage(kind).covers_node(context.name) for kind in (PODS, PVCS, PVS)
    )
