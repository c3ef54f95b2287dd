"""The workloads that have lost pods with a node, as its findings name them."""

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.wording import listed
from inspector.analysis.workloads.health import PODS_BY_WORKLOAD, is_serving, replicas_among
from inspector.audit.context import RuleContext
from inspector.audit.grace import live_pods
from inspector.model.kinds import PODS
from inspector.model.refs import ObjectRef


def workloads_hit(context: RuleContext) -> str:
    """A sentence with each one's ready pods elsewhere, the worst hit first. One that has recovered is left out."""
    refs = {workload_of(pod) for pod in context.once(live_pods) if not belongs_to_node(pod)}
    ranked = sorted(_described(context, ref) for ref in refs)
    short = [text for share, text in ranked if share < 1]
    return f"Workloads hit: {listed(short, 4)}." if short else ""


def _described(context: RuleContext, ref: ObjectRef) -> tuple[float, str]:
    """The share of its pods that are ready, and its name with that."""
    if not context.store.coverage(PODS).covers_namespace(ref.namespace):
        return 0.0, ref.key
    pods = context.members(PODS_BY_WORKLOAD, str(ref))
    ready = sum(is_serving(pod) and pod.spec.node_name != context.name for pod in pods)
    total = max(1, replicas_among(ref, pods))
    return ready / total, f"{ref.key} ({ready} of {total} ready)"
