"""What the taints of autoscalers, clouds and node agents mean."""

from inspector.model.node import OUT_OF_SERVICE, TAINT_PREFIX, Taint

# The node controller swaps one of these for the other when Ready goes between False and Unknown.
NOT_READY_TAINTS = (f"{TAINT_PREFIX}not-ready", f"{TAINT_PREFIX}unreachable")
AUTOSCALER_DELETION = "ToBeDeletedByClusterAutoscaler"
AUTOSCALER_CANDIDATE = "DeletionCandidateOfClusterAutoscaler"
KARPENTER_DISRUPTION = ("karpenter.sh/disrupted", "karpenter.sh/disruption")
CLOUD_SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"
CLOUD_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"

# The machine is about to go, whatever anyone does.
INTERRUPTIONS = {
    "aws-node-termination-handler/spot-itn": "AWS is taking this spot instance back, two minutes after its notice",
    "aws-node-termination-handler/asg-lifecycle-termination": "its Auto Scaling group is terminating the instance",
    "aws-node-termination-handler/scheduled-maintenance": "AWS has scheduled maintenance that stops the instance",
    "cloud.google.com/impending-node-termination": "Google Cloud is about to stop the machine",
    CLOUD_SHUTDOWN: "the cloud reports the machine as shut down",
}
REMOVALS = {
    AUTOSCALER_DELETION: "the cluster autoscaler is draining the node to delete it",
    **dict.fromkeys(KARPENTER_DISRUPTION, "Karpenter has chosen the node to be deleted or replaced"),
}
_STARTUP = {
    CLOUD_UNINITIALIZED: "the cloud controller manager has not set the node up",
    "karpenter.sh/unregistered": "Karpenter has not registered the node",
    "node.cluster.x-k8s.io/uninitialized": "Cluster API has not set the node up",
    "node.gardener.cloud/critical-components-not-ready": "Gardener's critical pods have not become ready here",
    "cni.istio.io/not-ready": "Istio's CNI agent has not become ready here",
}
_STARTUP_PREFIXES = (
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
)
_OTHERS = {
    OUT_OF_SERVICE: "someone declared the machine off, so its pods are deleted and its volumes detached by force",
    AUTOSCALER_CANDIDATE: "the cluster autoscaler finds the node unneeded, and may remove it",
    "medik8s.io/drain": "a NodeMaintenance has put the node into maintenance",
    "aws-node-termination-handler/rebalance-recommendation": "AWS may soon take this spot instance back",
    "kubernetes.azure.com/scalesetpriority": "this is a spot machine, which Azure may take back at any time",
    "cloud.google.com/gke-spot": "this is a spot machine, which Google Cloud may take back at any time",
    "cloud.google.com/gke-preemptible": "this machine is preemptible, and lasts a day at most",
}


def meaning(taint: Taint) -> str:
    """What a taint means, as a clause. Empty for one that is not known here."""
    key = taint.key
    return INTERRUPTIONS.get(key) or REMOVALS.get(key) or _OTHERS.get(key) or startup_meaning(taint)


def startup_meaning(taint: Taint) -> str:
    """What a taint means that a node is born with, for an agent to remove. Empty for any other."""
    agent, _, name = taint.key.partition("/")
    if name == "agent-not-ready":
        return f"the agent of {agent} has not reported ready here"
    if taint.key.startswith(_STARTUP_PREFIXES):
        return "its agent has not reported ready here"
    return _STARTUP.get(taint.key, "")
