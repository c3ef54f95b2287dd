"""The chain of causes: pod → claim → volume → the node that holds it → the pod that keeps it there."""

from dataclasses import dataclass, field

from inspector.analysis.explain.links import (
    AbsentLink,
    ChainLink,
    ClaimLink,
    LinkHealth,
    LivenessLink,
    MachineLink,
    NodePodsLink,
    NodeVolumesLink,
    OtherPlacesLink,
    PersistentVolumeLink,
    PodClaimLink,
    PodLink,
    VolumeLink,
)
from inspector.analysis.managers.certificates import missing_certificates
from inspector.analysis.managers.joining import joining_without_node
from inspector.analysis.managers.machines import records_without_node
from inspector.analysis.nodes.liveness import liveness
from inspector.analysis.nodes.status import pressures
from inspector.analysis.pods.allocation import counted_pods
from inspector.analysis.pods.blockers import blockers
from inspector.analysis.pods.status import in_trouble, summarize
from inspector.analysis.volumes.claims import PodVolume, likely_pv, pod_volumes
from inspector.analysis.volumes.diagnosis import diagnose, volume_problems
from inspector.analysis.volumes.states import AT_REST, NodeVolume, VolumeState, elsewhere, volumes_on
from inspector.analysis.volumes.waits import volumes_of
from inspector.model.kinds import ATTACHMENTS, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.store.store import Store

# The kinds that can be explained, by the name that an ObjectRef has for each.
EXPLAINED: dict[str, AnyKind] = {"pod": PODS, "pvc": PVCS, "pv": PVS, "node": NODES, "volumeattachment": ATTACHMENTS}
_NODES_SHOWN = 5  # of a volume that many share


@dataclass
class Chain:
    """An object and all that it depends on, in the order in which one leads to the next."""

    subject: ObjectRef
    links: list[ChainLink] = field(default_factory=list)
    # Where findings that bear on it are: a node, and the objects on it that matter. Without objects, all of it does.
    places: list[tuple[str, tuple[ObjectRef, ...]]] = field(default_factory=list)
    ids: dict[str, str] = field(default_factory=dict)  # to look up outside the cluster, by label

    @property
    def broken(self) -> ChainLink | None:
        """Of the links that do not work, the one that the others most likely follow from."""
        return max((link for link in self.links if link.health is LinkHealth.BROKEN), key=_depth, default=None)

    @property
    def fully_known(self) -> bool:
        return all(link.health is not LinkHealth.UNKNOWN for link in self.links)


def follow_chain(store: Store, subject: ObjectRef, now: float, *, node: str = "", settle_seconds: float) -> Chain:
    """The chain that starts at an object. With `node`, a volume is seen from that node first."""
    walk = _Walk(store, now, settle_seconds, Chain(subject))
    kind, key = EXPLAINED[subject.kind], subject.key
    if kind is NODES:
        walk.whole_node(key)
    elif key not in store.all(kind):
        walk.absent(subject, LinkHealth.UNKNOWN)
        if kind is PVS:
            walk.places_of(key, node)
    elif kind is PODS:
        walk.pod(store.pods[key])
    elif kind is PVCS:
        walk.claim(key, node)
    elif kind is PVS:
        walk.pv(key, node)
    else:
        walk.attachment(key)
    return walk.chain


def _depth(link: ChainLink) -> int:
    """How likely a broken link is a cause, and not a consequence."""
    match link:
        case LivenessLink() | AbsentLink():
            return 4
        case VolumeLink() if link.diagnosis.problem is not None:
            return 3
        case VolumeLink() | PodClaimLink() | ClaimLink() | PersistentVolumeLink():
            return 2
    return 1


def _health(works: bool) -> LinkHealth:
    return LinkHealth.OK if works else LinkHealth.BROKEN


@dataclass
class _Walk:
    """Goes from object to object, and adds each to the chain once."""

    store: Store
    now: float
    settle_seconds: float
    chain: Chain
    _visited: set[tuple[str, str]] = field(default_factory=set)

    def absent(self, ref: ObjectRef, health: LinkHealth) -> None:
        kind = EXPLAINED[ref.kind]
        coverage = self.store.coverage(kind)
        gone = self.store.is_gone(kind, ref.key) if kind in (NODES, PVS) else coverage.whole
        node = ref.key if kind is NODES else NO_NODE
        self.chain.links.append(AbsentLink(ref, node, health, "gone" if gone else "unknown", kind, coverage, gone))

    def node(self, name: str, *, is_subject: bool = False) -> None:
        if not self._first_visit(name, ""):
            return
        ref, found, verdict = ObjectRef("node", name), self.store.nodes.get(name), liveness(self.store, name, self.now)
        if found is None:
            proved = verdict.down and not self.store.coverage(NODES).assumed  # a file may merely lack it
            self.absent(ref, LinkHealth.BROKEN if proved else LinkHealth.UNKNOWN)
            return
        self._note_id(f"Provider ID of {name}", found.spec.provider_id)
        works = verdict.ready and not verdict.unresponsive and not (is_subject and pressures(found))
        health = LinkHealth.UNKNOWN if works and verdict.doubtful else _health(works)
        self.chain.links.append(LivenessLink(ref, name, health, verdict.state, found, verdict, is_subject))

    def whole_node(self, name: str) -> None:
        store, ref = self.store, ObjectRef("node", name)
        self.chain.places.append((name, ()))
        if not store.mentions_node(name) and (records := records_without_node(store, name)):
            joining = joining_without_node(store, name)
            record, state = (joining.record, "joining") if joining else (records[0], "without-node")
            self._note_id(f"Provider ID of {name}", record.provider_id)
            self.chain.links.append(MachineLink(ref, name, LinkHealth.BROKEN, state, record, joining))
            return
        if not store.mentions_node(name) and store.coverage(NODES).whole and missing_certificates(store, name):
            self.chain.links.append(
                AbsentLink(ref, name, LinkHealth.BROKEN, "gone", NODES, store.coverage(NODES), True)
            )
            return
        self.node(name, is_subject=True)

        pods = sorted(counted_pods(store, name), key=lambda pod: pod.key)
        unready, complete = [pod for pod in pods if in_trouble(pod)], store.coverage(PODS).covers_node(name)
        health = _health(not unready) if unready or complete else LinkHealth.UNKNOWN
        self.chain.links.append(NodePodsLink(ref, name, health, "pods", len(pods), unready, complete))

        problems = {each.facts.id for each in volume_problems(store, name, dead=liveness(store, name, self.now).dead)}
        troubled, states = [], []
        for volume in volumes_on(store, name):
            if volume.facts.id in problems or volume.state not in (*AT_REST, VolumeState.UNKNOWN):
                troubled.append(volume)
            else:
                states.append(volume.state)
        attached, unknown = states.count(VolumeState.ATTACHED), states.count(VolumeState.UNKNOWN)
        if attached or unknown:
            health = LinkHealth.UNKNOWN if unknown else LinkHealth.OK
            self.chain.links.append(NodeVolumesLink(ref, name, health, "volumes", attached, unknown))
        for volume in troubled:
            self.volume(volume)

    def pod(self, pod: Pod) -> None:
        ref, node, summary = ObjectRef("pod", pod.key), pod.spec.node_name, summarize(pod)
        found = blockers(self.store, pod, self.now, settle_seconds=self.settle_seconds)
        health = _health(not found and not in_trouble(pod))
        self.chain.places.append((node, (ref,)))
        self.chain.links.append(PodLink(ref, node, health, summary.status or "Pending", pod, summary, found))
        if node:
            self.node(node)
        for volume in pod_volumes(self.store, pod):
            self._pod_volume(pod, volume)

    def _pod_volume(self, pod: Pod, volume: PodVolume) -> None:
        node, ref = pod.spec.node_name, ObjectRef("pvc", volume.claim)
        if volume.claim:
            self.chain.places.append((node, (ref,)))
        if volume.unbound:
            self.chain.links.append(PodClaimLink(ref, node, LinkHealth.BROKEN, "unbound", volume))
            return
        if volume.backing is None:
            self.chain.links.append(PodClaimLink(ref, node, LinkHealth.UNKNOWN, "unknown", volume))
        elif volume.claim:
            self.chain.links.append(PodClaimLink(ref, node, LinkHealth.OK, "Bound", volume))
        if not node:
            self.places_of(volume.pv, NO_NODE)
        elif volume.backing is not None:
            for each in volumes_of(self.store, pod):
                if (each.facts.pv == volume.pv) if volume.pv else (each.facts.backing == volume.backing):
                    self.volume(each)
        elif in_trouble(pod):
            self.places_of(likely_pv(self.store, volume.claim, volume.pv), node)

    def claim(self, key: str, node: str) -> None:
        claim, ref = self.store.claims[key], ObjectRef("pvc", key)
        pods = sorted(self.store.links.pods_by_claim[key].values(), key=lambda pod: pod.key)
        self.chain.places += [(name, (ref,)) for name in sorted({NO_NODE, *(pod.spec.node_name for pod in pods)})]
        pv = claim.spec.volume_name
        bound = claim.status.phase in ("Bound", "") and bool(pv)
        works = bound and not claim.metadata.deletion_timestamp and all(pod.spec.node_name for pod in pods)
        state = "Bound" if bound else claim.status.phase or "unbound"
        self.chain.links.append(ClaimLink(ref, NO_NODE, _health(works), state, claim, bound, pods))
        if pv and pv not in self.store.pvs:
            self.absent(ObjectRef("pv", pv), LinkHealth.UNKNOWN)
        self.places_of(pv, node)

    def pv(self, name: str, node: str) -> None:
        pv, ref = self.store.pvs[name], ObjectRef("pv", name)
        health = _health(pv.status.phase != "Failed" and not pv.metadata.deletion_timestamp)
        backing = self.store.links.backings[name]
        self.chain.links.append(PersistentVolumeLink(ref, NO_NODE, health, pv.status.phase, pv, backing.type))
        self.places_of(name, node)

    def attachment(self, name: str) -> None:
        node = self.store.all(ATTACHMENTS)[name].spec.node_name
        for volume in volumes_on(self.store, node):
            if volume.facts.attachment is not None and volume.facts.attachment.name == name:
                self.volume(volume)

    def places_of(self, pv: str, first: str) -> None:
        """The nodes that have or want a PV: the given one first, then those in trouble."""
        if not pv:
            return
        store, ref = self.store, ObjectRef("pv", pv)
        backing = store.links.backings.get(pv)
        names = store.links.nodes_of_pv(pv) | (store.links.nodes_of_volume(backing.volume) if backing else set())
        self.chain.places.append((NO_NODE, (ref,)))
        volumes = [each for name in names for each in volumes_on(store, name) if each.facts.pv == pv]
        volumes.sort(key=lambda each: (each.facts.node != first, each.state in AT_REST, each.facts.node))
        for volume in volumes[:_NODES_SHOWN]:
            self.volume(volume)
        if others := volumes[_NODES_SHOWN:]:
            self.chain.places += [(each.facts.node, (ref,)) for each in others]
            health = LinkHealth.OK if all(each.state in AT_REST for each in others) else LinkHealth.UNKNOWN
            self.chain.links.append(OtherPlacesLink(ref, NO_NODE, health, "elsewhere", len(others)))
        elif backing and not volumes:
            self._note_id(f"Volume handle of {pv}", backing.handle)
            known = store.coverage(PODS).whole and store.coverage(NODES).whole
            self.chain.links.append(
                OtherPlacesLink(ref, NO_NODE, LinkHealth.OK if known else LinkHealth.UNKNOWN, "unused", 0)
            )

    def volume(self, volume: NodeVolume) -> None:
        store, facts = self.store, volume.facts
        if not self._first_visit(facts.node, facts.id):
            return
        ref = next(iter(facts.refs), ObjectRef("volume", facts.name))
        self.chain.places.append((facts.node, facts.refs or (ref,)))
        if facts.backing:
            self._note_id(f"Volume handle of {facts.pv or facts.name}", facts.backing.handle)
        diagnosis = diagnose(store, volume, dead=liveness(store, facts.node, self.now).dead)
        health = _health(volume.state in AT_REST and diagnosis.problem is None)
        if volume.state is VolumeState.UNKNOWN and diagnosis.problem is None:
            health = LinkHealth.UNKNOWN
        self.chain.links.append(VolumeLink(ref, facts.node, health, volume.state, diagnosis))
        self.node(facts.node)
        if facts.backing is None or facts.exclusive:
            others = (other for other in elsewhere(store, facts) if other.present or other.desired)
            for other in sorted(others, key=lambda other: not other.present)[:_NODES_SHOWN]:
                self.volume(next(each for each in volumes_on(store, other.node) if each.facts.id == other.id))

    def _note_id(self, label: str, value: str) -> None:
        if value:
            self.chain.ids.setdefault(label, value)

    def _first_visit(self, node: str, volume_id: str) -> bool:
        new = (node, volume_id) not in self._visited
        self._visited.add((node, volume_id))
        return new
