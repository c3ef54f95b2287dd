"""The chain of causes in words: pod → claim → volume → attachment → the node that holds it → the pod there."""

from dataclasses import dataclass, field

from inspector.analysis.nodes.heartbeat import Pulse, node_heartbeat
from inspector.analysis.nodes.status import pressures
from inspector.analysis.nodes.taint_meanings import meaning
from inspector.analysis.pods.status import in_trouble, summarize
from inspector.analysis.pods.warnings import warnings_of
from inspector.analysis.volumes.claims import PodVolume, likely_pv, pod_volumes
from inspector.analysis.volumes.facts import VolumeFacts
from inspector.analysis.volumes.states import AT_REST, NodeVolume, VolumeState, elsewhere, volumes_on
from inspector.analysis.wording import agree, listed, pod_names, quoted
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS, WARNINGS, AnyKind
from inspector.model.meta import NO_NODE, find_condition, key_of
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import age, counted, duration
from inspector.store.store import Store

_NODES_TOLD = 5  # of a volume that many share


@dataclass
class Explanation:
    title: str
    sentences: list[str] = field(default_factory=list)
    ids: list[tuple[str, str]] = field(default_factory=list)
    # The nodes along the chain, each with the objects on it that matter; without objects, all of it does.
    rows: list[tuple[str, tuple[ObjectRef, ...]]] = field(default_factory=list)
    healthy: bool | None = True  # None if something that decides it is not known


def explain(store: Store, kind: AnyKind, key: str, node: str, now: float) -> Explanation:
    telling = _Telling(store, now, Explanation(f"{kind.kind} {key}"))
    if kind is NODES:
        telling.node(key)
    elif key not in store.all(kind):
        telling.say(f"{kind.kind} {key} {telling.absent(kind)}.", healthy=None)
        if kind is PVS:
            telling.places(key, node)
    elif kind is PODS:
        telling.pod(store.pods[key])
    elif kind is PVCS:
        telling.claim(key, node)
    elif kind is PVS:
        telling.pv(key, node)
    else:
        telling.attachment(key)
    telling.story.ids = list(dict.fromkeys(telling.story.ids))
    return telling.story


@dataclass
class _Telling:
    store: Store
    now: float
    story: Explanation
    told: set[tuple[str, ...]] = field(default_factory=set)

    def say(self, sentence: str, *, healthy: bool | None = True) -> None:
        self.story.sentences.append(sentence)
        if healthy is not True and self.story.healthy is not False:
            self.story.healthy = healthy

    def absent(self, kind: AnyKind) -> str:
        coverage = self.store.coverage(kind)
        if not coverage.whole:
            return f"is not known ({kind}: {coverage.state.replace('-', ' ')})"
        return "is not in this file" if coverage.assumed else "does not exist"

    def node(self, name: str) -> None:
        store = self.store
        self.story.rows.append((name, ()))
        self.node_state(name, always=True)
        if node := store.nodes.get(name):
            heartbeat = node_heartbeat(store, name, self.now)
            if heartbeat.age is not None:
                alive = heartbeat.pulse is not Pulse.SILENT
                self.say(f"Its Lease was renewed {duration(heartbeat.age)} ago.", healthy=alive)
            if node.spec.unschedulable:
                self.say("It is cordoned, so it gets no new pods.")
            if conditions := pressures(node):
                self.say(f"It reports {listed([each.type for each in conditions])}.", healthy=False)
            for taint in node.spec.taints:
                if text := meaning(taint):
                    self.say(f"Taint {taint.key} means that {text}.")
        if not store.coverage(PODS).covers_node(name):
            self.say("Not all of its pods are known.", healthy=None)
        elif pods := sorted((pod for pod in store.on_node(PODS, name) if not pod.finished), key=lambda pod: pod.key):
            unwell = [pod for pod in pods if in_trouble(pod)]
            how = f"not ready: {pod_names(unwell)}" if unwell else "none is unready"
            self.say(f"It has {counted(len(pods), 'pod')}; {how}.", healthy=not unwell)
        volumes = volumes_on(store, name)
        if attached := sum(each.state is VolumeState.ATTACHED for each in volumes):
            self.say(f"It holds {counted(attached, 'volume')} for its pods.")
        for volume in volumes:
            if volume.state not in AT_REST and volume.state is not VolumeState.UNKNOWN:
                self.volume(volume)

    def node_state(self, name: str, *, always: bool = False) -> None:
        if not self.first_time("node", name):
            return
        node = self.store.nodes.get(name)
        if node is None:
            gone = self.store.is_gone(NODES, name)
            verdict = self.absent(NODES) if gone or not self.store.coverage(NODES).whole else "may have been deleted"
            self.say(f"Node {name} {verdict}.", healthy=False if gone else None)
            return
        self.story.ids.append((f"Provider ID of {name}", node.spec.provider_id))
        ready = node.condition("Ready")
        how_long = f" for {age(ready.last_transition_time, self.now)}" if ready and ready.last_transition_time else ""
        if node.ready:
            if always:
                self.say(f"{name} has been Ready{how_long}.")
            elif node_heartbeat(self.store, name, self.now).pulse is Pulse.SILENT:
                self.say(f"{name} counts as Ready, but its Lease has run out.", healthy=False)
        elif node.unreachable:
            self.say(f"{name} has been unreachable{how_long}, so what is known of its pods is stale.", healthy=False)
        else:
            self.say(f"{name} has been NotReady{how_long}.", healthy=False)

    def pod(self, pod: Pod) -> None:
        node, summary = pod.spec.node_name, summarize(pod)
        self.story.rows.append((node, (ObjectRef("pod", pod.key),)))
        where = f"on {node}" if node else "and has no node yet"
        ready = f", with {summary.ready} of {summary.containers} containers ready" * bool(node and not pod.finished)
        self.say(f"Pod {pod.key} is {summary.status or 'Pending'} {where}{ready}.", healthy=not in_trouble(pod))
        if in_trouble(pod):
            self.pod_trouble(pod)
        if node:
            self.node_state(node)
        for volume in pod_volumes(self.store, pod):
            self.pod_volume(pod, volume)

    def pod_trouble(self, pod: Pod) -> None:
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        if not pod.spec.node_name and scheduled and scheduled.message:
            self.say(f"The scheduler says: {quoted(scheduled.message)}")
        for status in pod.status.init_container_statuses + pod.status.container_statuses:
            if (waiting := status.state.waiting) and waiting.message:
                self.say(f"Container {status.name} is waiting: {quoted(waiting.message)}")
        if dated := [each for each in warnings_of(self.store, pod) if each.last_seen]:
            last = dated[-1]
            self.say(
                f"Its last warning, {age(last.last_seen, self.now)} ago, was {last.reason}: {quoted(last.message)}"
            )

    def pod_volume(self, pod: Pod, volume: PodVolume) -> None:
        if volume.unbound:
            self.story.rows.append((pod.spec.node_name, (ObjectRef("pvc", volume.claim),)))
            self.say(f"It needs claim {volume.claim}, but {volume.unbound}.", healthy=False)
            return
        if volume.backing is None:
            self.say(f"It uses claim {volume.claim}, whose volume is not known.", healthy=None)
            if pod.spec.node_name and in_trouble(pod) and (pv := likely_pv(self.store, volume.claim, volume.pv)):
                self.places(pv, pod.spec.node_name)
        elif volume.claim:
            self.say(f"It uses claim {volume.claim}, which is bound to PV {volume.pv} ({volume.backing.type}).")
        if not pod.spec.node_name:
            self.places(volume.pv, "")
        for row in volumes_on(self.store, pod.spec.node_name) if volume.backing else ():
            facts = row.facts
            if pod in facts.pods and (facts.pv == volume.pv if volume.pv else facts.backing == volume.backing):
                self.volume(row)

    def claim(self, key: str, node: str) -> None:
        claim = self.store.claims[key]
        pods = sorted(self.store.links.pods_by_claim[key].values(), key=lambda pod: pod.key)
        self.story.rows += [(name, (ObjectRef("pvc", key),)) for name in sorted({pod.spec.node_name for pod in pods})]
        bound = claim.status.phase in ("Bound", "") and bool(claim.spec.volume_name)
        state = f"bound to PV {claim.spec.volume_name}" if bound else claim.status.phase or "not bound"
        self.say(f"Claim {key} is {state}.", healthy=bound)
        if claim.metadata.deletion_timestamp:
            self.say("It is being deleted, which waits until no pod uses it.", healthy=False)
        if pods:
            self.say(f"It is used by {pod_names(pods)}.", healthy=all(pod.spec.node_name for pod in pods))
        if not bound:
            for event in list(self.store.events_about(WARNINGS, "PersistentVolumeClaim", key))[-1:]:
                self.say(f"It has the warning {event.reason}: {quoted(event.message)}")
        if claim.spec.volume_name and claim.spec.volume_name not in self.store.pvs:
            self.say(f"That PV {self.absent(PVS)}.", healthy=None)
        self.places(claim.spec.volume_name, node)

    def pv(self, name: str, node: str) -> None:
        pv = self.store.pvs[name]
        claim = key_of(pv.spec.claim_ref.namespace, pv.spec.claim_ref.name) if pv.spec.claim_ref else ""
        state = (pv.status.phase or "in no phase") + (f", for claim {claim}" if claim else "")
        self.say(f"PV {name} ({self.store.links.backings[name].type}) is {state}.", healthy=pv.status.phase != "Failed")
        if pv.metadata.deletion_timestamp:
            self.say(
                f"It is being deleted, and waits for {listed(pv.metadata.finalizers) or 'nothing'}.", healthy=False
            )
        self.places(name, node)

    def attachment(self, name: str) -> None:
        node = self.store.all(ATTACHMENTS)[name].spec.node_name
        for row in volumes_on(self.store, node):
            if row.facts.attachment is not None and row.facts.attachment.name == name:
                self.volume(row)

    def places(self, pv: str, node: str) -> None:
        """Everywhere that a PV is, or is wanted: the given node first, then those in trouble."""
        links = self.store.links
        backing = links.backings.get(pv)
        names = links.nodes_of_pv(pv) | (links.nodes_of_volume(backing.volume) if backing else set())
        self.story.rows.append((NO_NODE, (ObjectRef("pv", pv),)))
        rows = [row for name in names for row in volumes_on(self.store, name) if row.facts.pv == pv]
        rows.sort(key=lambda row: (row.facts.node != node, row.state in AT_REST, row.facts.node))
        for row in rows[:_NODES_TOLD]:
            self.volume(row)
        if len(rows) > _NODES_TOLD:
            self.say(f"It is also on {counted(len(rows) - _NODES_TOLD, 'more node')}.")
        if backing and not rows:
            self.story.ids.append((f"Volume handle of {pv}", backing.handle))
            known = self.store.coverage(PODS).whole and self.store.coverage(NODES).whole
            self.say(f"No {'' if known else 'known '}node holds or wants it.", healthy=known or None)

    def volume(self, row: NodeVolume) -> None:
        facts = row.facts
        if not self.first_time(facts.node, facts.id):
            return
        self.story.rows.append((facts.node, facts.refs))
        if facts.backing:
            self.story.ids.append((f"Volume handle of {facts.pv or facts.name}", facts.backing.handle))
        self.say(self.state(row), healthy=None if row.state is VolumeState.UNKNOWN else row.state in AT_REST)
        self.node_state(facts.node)
        if facts.backing is None or facts.exclusive:
            others = (other for other in elsewhere(self.store, facts) if other.present or other.desired)
            for other in sorted(others, key=lambda other: not other.present)[:_NODES_TOLD]:
                self.volume(next(each for each in volumes_on(self.store, other.node) if each.facts.id == other.id))

    def state(self, row: NodeVolume) -> str:
        facts = row.facts
        name, node = f"Volume {facts.name}", facts.node
        so_far = f" ({age(row.since, self.now)} so far)" if row.since else ""
        users = f" for {pod_names(facts.wanting_pods)}" if facts.wanting_pods else ""
        return {
            VolumeState.ORPHANED: f"{name} is still attached to {node}.",
            VolumeState.DETACH_FAILED: f"{name} fails to detach from {node}{so_far}: {quoted(row.error)}",
            VolumeState.ATTACH_FAILED: f"{name} fails to attach to {node}{users}{so_far}: {quoted(row.error)}",
            VolumeState.UNKNOWN: f"{name} is named on {node}, but what decides its state there is not known.",
            VolumeState.UNBOUND: f"{name} is wanted on {node}{users}, but {facts.unbound}.",
            VolumeState.NO_ATTACH: f"{name} needs no attach by the controller on {node}.",
            VolumeState.DETACHING: f"{name} is being detached from {node}{so_far}."
            if facts.attachment and facts.attachment.metadata.deletion_timestamp
            else f"{name} is held by {node}, where no pod needs it; no detach has begun.",
            VolumeState.ATTACHED: f"{name} is attached to {node}{_kept_by(facts)}.",
            VolumeState.BLOCKED: f"{name} is wanted on {node}{users}{so_far}, but fits only one node at a time.",
            VolumeState.ATTACHING: f"{name} is being attached to {node}{users}{so_far}.",
            VolumeState.AWAITING_UNMOUNT: f"{name} is held by {node}, where no pod needs it, until the kubelet "
            "reports it unmounted.",
            VolumeState.STALE_IN_USE: f"{name} is detached from {node}, whose kubelet still lists it as in use.",
            VolumeState.NODE_GONE: f"{name} is wanted on {node}{users}, but cannot be attached without its Node.",
            VolumeState.RELEASED: f"{name} has been released by {node}.",
        }[row.state]

    def first_time(self, *key: str) -> bool:
        new = key not in self.told
        self.told.add(key)
        return new


def _kept_by(facts: VolumeFacts) -> str:
    pods = facts.wanting_pods
    state = "terminating " if all(pod.deleting for pod in pods) else ""
    return f", where {state}{pod_names(pods)} {agree(len(pods), 'keeps', 'keep')} it"
