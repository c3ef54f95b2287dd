"""What the rules about volumes share: the node's diagnoses, and the parts of a finding that come from one."""

from typing import Any, NamedTuple

from inspector.analysis.volumes.diagnosis import VolumeDiagnosis, VolumeProblem, release_of, unused_by, volume_problems
from inspector.analysis.wording import agree, capitalized, listed, pod_names, pod_objects
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.grace import node_liveness
from inspector.audit.phrases import machine
from inspector.model.refs import ObjectRef


class Start(NamedTuple):
    """When a grace period begins."""

    at: float
    known: bool  # if not, the state has lasted at least since then


def diagnoses(context: RuleContext, problem: VolumeProblem) -> list[VolumeDiagnosis]:
    """The node's volumes that have this problem."""
    return [each for each in context.once(_volume_problems) if each.problem is problem]


def _volume_problems(context: RuleContext) -> list[VolumeDiagnosis]:
    return volume_problems(context.store, context.name, dead=context.once(node_liveness).dead)


def unwanted_since(context: RuleContext, volume: VolumeDiagnosis) -> Start:
    """Since when no pod on the node has wanted the volume."""
    if released := release_of(context.store, volume).estimate:
        return Start(released, known=True)
    return Start(context.first_seen(("unwanted", volume.facts.id), unused_by(context.store, volume)), known=False)


def who_waits(volume: VolumeDiagnosis) -> str:
    """A sentence on the pods that wait for the volume on other nodes, or nothing."""
    pods = volume.waiters
    if not pods:
        return ""
    nodes = listed(sorted({pod.spec.node_name for pod in pods}))
    return f"{capitalized(pod_names(pods))} on {nodes} {agree(len(pods), 'is', 'are')} waiting for it."


def volume_finding(
    context: RuleContext, volume: VolumeDiagnosis, severity: Severity, message: str | Aged, remedy: str, **more: Any
) -> Finding:
    """A finding about a volume, with the IDs to look it up by, and tied to every pod that it holds up."""
    facts, attachment = volume.facts, volume.facts.attachment
    subject, *aliases = facts.refs or (ObjectRef("node", context.name),)
    evidence = (
        *machine(context),
        ("Node ID", attachment.metadata.annotations.node_id if attachment else ""),
        ("Volume handle", facts.backing.handle if facts.backing else ""),
        ("Driver", facts.backing.type if facts.backing else facts.driver),
        ("VolumeAttachment", attachment.name if attachment else ""),
        *more.pop("evidence", ()),
    )
    return context.finding(
        severity,
        message,
        remedy,
        about=subject,
        subject=f"Volume {volume.name}",
        related=(*aliases, *pod_objects(facts.wanting_pods + volume.waiters)),
        evidence=evidence,
        other_nodes=tuple(sorted({pod.spec.node_name for pod in volume.waiters})),
        **more,
    )
