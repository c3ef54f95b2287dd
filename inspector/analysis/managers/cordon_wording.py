"""A cordon in words."""

from inspector.analysis.managers.cordons import Cordon, Cordoner
from inspector.analysis.wording import capitalized
from inspector.model.units import rfc3339

_NAMES = {
    Cordoner.INSPECTOR: "kube-node-inspector",
    Cordoner.KUBECTL: "someone with kubectl",
    Cordoner.KURED: "kured",
    Cordoner.MACHINE_CONFIG: "OpenShift's machine config operator",
    Cordoner.MEDIK8S: "an operator of medik8s",
    Cordoner.NVSENTINEL: "NVSentinel",
    Cordoner.SPOT_HANDLER: "a termination handler",
    Cordoner.KARPENTER: "Karpenter",
    Cordoner.AUTOSCALER: "the cluster autoscaler",
    Cordoner.CLUSTER_API: "Cluster API",
    Cordoner.KUBELET: "its own kubelet, on registering",
}


def cordoner_name(cordon: Cordon) -> str:
    """Who cordoned it, as a phrase. Empty if that is not known."""
    if cordon.journal is not None:
        return f"{cordon.journal.user or 'you'}, with kube-node-inspector {cordon.journal.action} on this computer"
    if cordon.by is Cordoner.OTHER:
        return f"a program that calls itself {cordon.field_manager}"
    return _NAMES.get(cordon.by, "")


def cordon_text(cordon: Cordon) -> str:
    """Who cordoned it, when and why."""
    who, when = cordoner_name(cordon), rfc3339(cordon.since)
    at = ""
    if when is not None:
        at = f" at {when}" if cordon.exact else f" at {when} or before"
    text = f"It was cordoned{at} by {who}." if who else f"It was cordoned{at}, and nothing that was read says by whom."
    return f"{text} {capitalized(cordon.mark.why)} ({cordon.mark.evidence})." if cordon.mark else text
