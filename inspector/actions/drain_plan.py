"""The plan of a drain, pod by pod. Making it only reads, so it is also available in read-only mode."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from inspector.actions import survey
from inspector.actions.drain_options import DrainOptions
from inspector.actions.drain_steps import AwaitDetach, ConfirmDrained, EvictPods, decide_now
from inspector.actions.drain_volumes import DrainVolume, DrainVolumes, VolumeOutcome, survey_volumes
from inspector.actions.forecast import Forecast, forecast
from inspector.actions.intents import CORDONING
from inspector.actions.job import CancelledError, Job
from inspector.actions.nodes import read_node, try_change
from inspector.actions.patching import NodeChange, PatchNode
from inspector.actions.plan import Plan, Step, Topic, Unknowns
from inspector.actions.replacements import AFTER_DRAIN, following
from inspector.analysis.inventory.endpoints import services_losing_last_endpoint
from inspector.analysis.nodes.liveness import Liveness
from inspector.analysis.pods.drain import DrainDecision, PodDecision
from inspector.analysis.rehearsal.fates import Fate, Mode, Scenario
from inspector.analysis.rehearsal.rehearse import Rehearsal
from inspector.background.threads import in_parallel
from inspector.model import kinds
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import counted, some_of
from inspector.store.store import Store


@dataclass
class NodeDrain:
    """What draining one node means."""

    cordon: NodeChange
    liveness: Liveness
    pods: list[PodDecision] = field(default_factory=list)
    storage: DrainVolumes = field(default_factory=DrainVolumes)
    services: list[ObjectRef] = field(default_factory=list)  # those that lose their last ready endpoint
    unknown: Unknowns = field(default_factory=dict)

    @property
    def node(self) -> Node:
        return self.cordon.before

    @property
    def going(self) -> list[Pod]:
        return [each.pod for each in self.pods if each.must_go]

    @property
    def hangs(self) -> bool:
        """No kubelet is there to confirm that the pods have stopped."""
        return self.liveness.unresponsive and any(not pod.finished for pod in self.going)


@dataclass(kw_only=True)
class DrainPlan(Plan):
    """The drain of some nodes, in the order given."""

    options: DrainOptions
    time: float  # the moment that it describes
    file: str = ""  # the file that it was made from, if not a cluster
    drains: list[NodeDrain] = field(default_factory=list)
    forecast: Forecast | None = None  # None if it was not asked for

    @property
    def rehearsal(self) -> Rehearsal | None:
        return self.forecast.rehearsal if self.forecast else None

    @cached_property
    def fates(self) -> dict[str, Fate]:
        """By the pod's key. Empty without a rehearsal."""
        return {each.pod.key: each for each in self.rehearsal.fates} if self.rehearsal else {}

    def run(self, job: Job) -> None:
        with following(job, lambda: [pod for drain in self.drains for pod in drain.going], AFTER_DRAIN):
            super().run(job)


def plan_drain(
    job: Job, nodes: Mapping[str, str], options: DrainOptions, *, to_apply: bool, rehearsed: bool = True
) -> DrainPlan:
    """Plan a drain. `nodes` maps names to UIDs, where those are known. Without `to_apply` no dry run is sent."""
    targets = [ObjectRef("node", name) for name in nodes]
    plan = DrainPlan(action="drain", place=job.writer.place, targets=targets, options=options, time=job.writer.now())
    cordons = [_plan_cordon(job, name, uid, to_apply) for name, uid in nodes.items()]
    pods = None
    if rehearsed:
        cluster = survey.whole_cluster(job)
        job.on_progress("Rehearsing the drain")
        plan.forecast = forecast(cluster, Scenario(Mode.DRAIN, tuple(nodes), options.flags().pod_selector))
        if kinds.PODS not in job.at_hand and cluster.coverage(kinds.PODS).whole:  # they have just been listed
            pods = survey.by_node(cluster.pods.values(), nodes)
        job = survey.with_at_hand(job, cluster)
    pods = pods or _pods_of(job, list(nodes))
    for cordon in cordons:
        job.stop_if_cancelled()
        plan.drains.append(_plan_node(job, plan, cordon, pods[cordon.before.name]))
    _add_volumes(job, plan.drains)
    # All are cordoned first, so that no pod moves to a node whose turn is still to come.
    plan.steps = [cordon_step(drain) for drain in plan.drains]
    for drain in plan.drains:
        plan.steps += emptying_steps(drain, options)
    decisions = [each for drain in plan.drains for each in drain.pods]
    plan.refusal = _missing_flags(decisions)
    if to_apply and not plan.refusal:
        plan.refusal = _missing_rights(job, decisions)
    return plan


def cordon_step(drain: NodeDrain) -> Step:
    return PatchNode(drain.cordon, "drain", reports_unchanged=False)


def emptying_steps(drain: NodeDrain, options: DrainOptions) -> list[Step]:
    """The steps that follow a node's cordon."""
    awaited: list[DrainVolume] = []
    unrelated: set[str] = set()
    for volume in drain.storage.volumes:
        if options.pod_selector and volume.outcome is VolumeOutcome.UNUSED:
            unrelated.add(volume.backing.volume)
        elif volume.attached:
            awaited.append(volume)
    previewed = tuple(each for each in drain.pods if each.decision is DrainDecision.EVICT)
    return [
        EvictPods(drain.node, options, previewed),
        AwaitDetach(drain.node, options, tuple(awaited), frozenset(unrelated)),
        ConfirmDrained(drain.node, options),
    ]


def _plan_cordon(job: Job, name: str, uid: str, ask_server: bool) -> NodeChange:
    job.stop_if_cancelled()
    job.on_progress(f"Checking {name}")
    try:
        return try_change(job, CORDONING, read_node(job, name, uid), ask_server=ask_server)
    except CancelledError:
        raise
    except RefusedError as error:
        raise RefusedError(f"{ObjectRef('node', name)}: {error}") from None


def _pods_of(job: Job, names: Sequence[str]) -> dict[str, list[Pod]]:
    job.on_progress(f"Listing the pods of {some_of(names)}")
    if namespaces := job.writer.only_namespaces(kinds.PODS):
        lists = [job.writer.get_all(kinds.PODS, namespace=namespace) for namespace in namespaces]
        return survey.by_node(chain(*lists), names)
    if len(names) > survey.FEW_NODES:
        with suppress(ClusterError):  # a file may hold these nodes' pods without holding all
            return survey.by_node(job.writer.get_all(kinds.PODS), names)
    return {name: survey.all_pods_of(job, name) for name in names}


def _plan_node(job: Job, plan: DrainPlan, cordon: NodeChange, pods: Sequence[Pod]) -> NodeDrain:
    drain = NodeDrain(cordon, survey.read_liveness(job, cordon.before))
    leaving = [each.name for each in plan.targets]
    job.on_progress(f"Checking the budgets and Services of {drain.node.name}")
    try:
        budgets = survey.in_namespaces_of(job, kinds.BUDGETS, pods)
    except ClusterError as error:
        budgets = None
        drain.unknown[Topic.BUDGETS] = str(error)
    drain.pods = decide_now(job, pods, plan.options, budgets)
    try:
        drain.services = _emptied_services(job, drain.going, leaving, plan.drains)
    except ClusterError as error:
        drain.unknown[Topic.SERVICES] = str(error)
    if plan.rehearsal is not None and plan.rehearsal.services is not None:
        emptied = {each.ref for each in plan.rehearsal.services}  # a budget may keep an endpoint ready throughout
        drain.services = [each for each in drain.services if each in emptied]
    return drain


def _add_volumes(job: Job, drains: Sequence[NodeDrain]) -> None:
    job.on_progress("Checking the volumes")
    found = survey_volumes(job, [drain.node for drain in drains], {drain.node.name: drain.pods for drain in drains})
    namespaces = job.writer.only_namespaces(kinds.PODS)
    for drain in drains:
        drain.storage = storage = found[drain.node.name]
        drain.unknown |= storage.unknown
        if namespaces:
            drain.unknown = {Topic.PODS: f"the file holds only the pods of {some_of(namespaces)}"} | drain.unknown
            storage.volumes = [each for each in storage.volumes if each.outcome is not VolumeOutcome.UNUSED]


def _emptied_services(job: Job, going: list[Pod], leaving: list[str], earlier: Sequence[NodeDrain]) -> list[ObjectRef]:
    """The Services that lose their last ready endpoint. One that is spread over the nodes goes with the last."""
    store = Store()
    survey.fill(store, kinds.ENDPOINT_SLICES, survey.in_namespaces_of(job, kinds.ENDPOINT_SLICES, going))
    gone = {pod.key for drain in earlier for pod in drain.going}
    before = services_losing_last_endpoint(store, leaving, gone) or ()
    after = services_losing_last_endpoint(store, leaving, gone | {pod.key for pod in going}) or ()
    return [ObjectRef("service", key) for key in after if key not in before]


def _missing_flags(decisions: Sequence[PodDecision]) -> str:
    blocking = [each for each in decisions if each.decision is DrainDecision.BLOCK]
    if not blocking:
        return ""
    flags = " ".join(sorted({flag for each in blocking for flag in each.needs}))
    return f"{counted(len(blocking), 'pod blocks', 'pods block')} the drain without {flags}"


def _missing_rights(job: Job, decisions: Sequence[PodDecision]) -> str:
    namespaces = sorted({each.pod.metadata.namespace for each in decisions if each.must_go})
    allowed = in_parallel(job.writer.may_evict, namespaces)
    denied = [namespace for namespace, may in zip(namespaces, allowed, strict=True) if may is False]
    return f"no right to create pods/eviction in {some_of(denied)}" if denied else ""
