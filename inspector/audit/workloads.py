"""The workloads that have lost pods with their nodes, as findings name them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.pods.status import is_serving
from inspector.analysis.wording import agree, listed
from inspector.analysis.workloads.health import replicas_among
from inspector.audit.context import RuleContext
from inspector.audit.grace import live_pods
from inspector.audit.tally import Tally
from inspector.model.kinds import NODES, PODS
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted
from inspector.store.store import Store


def _replica_entries(store: Store, name: str) -> Iterator[tuple[str, bool]]:
    """Each replica under its workload, with whether it serves. On a node that is down, a pod's status may be stale."""
    is_down = name in store.nodes and not store.nodes[name].ready
    for pod in store.on_node(PODS, name):
        if _is_replica(pod) and replicas_among(ref := workload_of(pod), [pod]):
            yield str(ref), is_serving(pod) and not is_down


# By workload, how many replicas serve (True) and how many do not. A thousand dead nodes may ask about the same one.
_REPLICAS = Tally((NODES, PODS), _replica_entries, Counter.copy)


def workloads_hit(context: RuleContext) -> str:
    """A sentence with each one's ready pods elsewhere, the worst hit first. One that has recovered is left out."""
    ranked = sorted(_described(context, ref) for ref in _workloads_of(context.once(live_pods)))
    short = [text for share, text in ranked if share < 1]
    return f"Workloads hit: {listed(short, 4)}." if short else ""


def workloads_hit_together(context: RuleContext, nodes: Collection[str]) -> tuple[str, list[ObjectRef]]:
    """A sentence on the workloads of many nodes that are down, and those workloads, the worst hit first."""
    store = context.store
    if not store.coverage(PODS).has_data:
        return "Which workloads are hit is not known, as pods were not read.", []
    counts = Counter(ref for name in nodes for ref in _workloads_of(store.on_node(PODS, name)))
    hit = sorted(counts, key=lambda ref: (-counts[ref], ref))
    if not hit:
        return "", []
    text = f"They hold pods of {counted(len(hit), 'workload')}"
    out = [ref for ref in hit if not context.shared(_REPLICAS, str(ref))[True]]
    if not out:
        return f"{text} ({listed([str(ref) for ref in hit])}), and each still has a ready pod elsewhere.", hit
    known = "" if store.coverage(PODS).whole else " among the known pods"
    text += f", of which {len(out):,} {agree(len(out), 'has', 'have')} no ready pod left{known}"
    return f"{text}: {listed([str(ref) for ref in out], 5)}.", list(dict.fromkeys(out + hit))


def _workloads_of(pods: Iterable[Pod]) -> set[ObjectRef]:
    return {workload_of(pod) for pod in pods if _is_replica(pod)}


def _is_replica(pod: Pod) -> bool:
    return not pod.finished and not belongs_to_node(pod)


def _described(context: RuleContext, ref: ObjectRef) -> tuple[float, str]:
    """The share of its pods that are ready, and its name with that."""
    if not context.store.coverage(PODS).covers_namespace(ref.namespace):
        return 0.0, ref.key
    replicas = context.shared(_REPLICAS, str(ref))
    ready, total = replicas[True], max(1, replicas.total())
    return ready / total, f"{ref.key} ({ready} of {total} ready)"
