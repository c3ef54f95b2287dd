"""How much of each kind a dump holds, where the dump does not say."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from inspector.files.dumps.dump import Dump
from inspector.files.dumps.evidence import FileEvidence
from inspector.files.dumps.layouts import DumpLocation
from inspector.model.coverage import Coverage, State
from inspector.model.kinds import LEASES, NAMESPACES, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.node import NODE_LEASE_NAMESPACE
from inspector.model.pod import Pod
from inspector.model.units import some_of

_ASSUMED = Coverage(State.COMPLETE, assumed=True)
# Every cluster has these, and nobody asks for them by name.
_PODLESS_NAMESPACES = {"kube-public", NODE_LEASE_NAMESPACE}


def assumed_coverage(dump: Dump, files: Sequence[FileEvidence]) -> dict[AnyKind, Coverage]:
    """The coverage of each kind that appears in the files."""
    extent = _Extent(dump, _recognise_cluster_info([_without_false_layout(file) for file in files]))
    return {kind: extent.coverage(kind) for kind in dump.held}


def with_losses(kind: AnyKind, coverage: Coverage, dump: Dump, files: Sequence[FileEvidence]) -> Coverage:
    """A kind of which an object could not be read is partial, for that object's node or else for all."""
    lost = {node for file in files for node in file.lost.get(kind, ())}
    if any(file.broken and (kind in file.kinds or _could_hold_anything(file)) for file in files):
        lost.add(None)
    if not lost or not coverage.has_data:
        return coverage
    intact = {NO_NODE, *(node.name for node in dump.objects(NODES))} - lost
    nodes = frozenset(intact) if coverage.whole and None not in lost else None
    return replace(coverage, state=State.PARTIAL, reason="some could not be read", namespaces=None, nodes=nodes)


def _could_hold_anything(file: FileEvidence) -> bool:
    return not (file.kinds or file.lost)


class _Extent:
    """Which namespaces the cluster has, and which of them the files were made for."""

    def __init__(self, dump: Dump, files: Sequence[FileEvidence]) -> None:
        self._dump, self._files = dump, files
        bound = [pv.spec.claim_ref for pv in dump.objects(PVS) if pv.status.phase == "Bound"]
        self._claimed = {claim.namespace for claim in bound if claim} - {""}
        self._listed = {namespace.name for namespace in dump.objects(NAMESPACES)}
        self._existing = self._seen(dump.held) | self._claimed | self._listed | {"kube-system"}
        self._all_pods = self._was_listed_across_namespaces(PODS) or self._has_pods_of_every_namespace()

    def coverage(self, kind: AnyKind) -> Coverage:
        holding = [file for file in self._files if kind in file.kinds]
        tools = {file.location.tool for file in holding}
        if tools == {"insights"} and (kind.namespaced or kind is PVS):
            return Coverage(State.PARTIAL, "an Insights archive holds only some", assumed=True)
        if not kind.namespaced or kind.only_name:
            return _ASSUMED
        covered = self._seen([kind])
        if holding and None not in tools:
            covered |= self._collected(holding)
            reason = self._lacking_in_bundle(holding, covered)
        elif kind is LEASES:
            reason = _lacks({NODE_LEASE_NAMESPACE} - covered) if covered else ""
        elif kind is PODS and (reason := self._sign_of_a_selector()):
            return Coverage(State.PARTIAL, reason, assumed=True)
        elif kind is PODS and (node := self._only_node_with_pods()):
            reason = f"the dump holds only those of {node}"
            return Coverage(State.PARTIAL, reason, nodes=frozenset({node}), assumed=True)
        else:
            covered, reason = self._in_kubectl_output(kind, covered)
        return Coverage(State.PARTIAL, reason, namespaces=frozenset(covered), assumed=True) if reason else _ASSUMED

    def _seen(self, kinds: Iterable[AnyKind]) -> set[str]:
        wanted = set(kinds)
        return {name for file in self._files for kind in wanted & file.kinds.keys() for name in file.kinds[kind]} - {""}

    def _in_kubectl_output(self, kind: AnyKind, covered: set[str]) -> tuple[set[str], str]:
        """The namespaces that are known in full, and why those are not all."""
        inhabited = self._seen([PODS, PVCS])
        # Claims show for themselves which namespaces were asked for.
        reason = _lacks(self._claimed - (covered if kind is PVCS else inhabited | covered))
        if self._all_pods:
            return (covered | inhabited if kind is PODS else covered), reason
        if kind is not PODS and (not self._seen([PODS]) or self._was_listed_across_namespaces(kind)):
            return covered, reason
        # What was asked for beside the pods of some namespaces is as narrow as they are.
        return covered, reason or "the dump shows no sign of --all-namespaces"

    def _has_pods_of_every_namespace(self) -> bool:
        lacking = self._listed - _PODLESS_NAMESPACES - {"default"} - self._seen([PODS])
        return "kube-system" in self._listed and not lacking

    def _was_listed_across_namespaces(self, kind: AnyKind) -> bool:
        """One list has objects of two namespaces only after `kubectl get --all-namespaces`."""
        listings = (listing for file in self._files for listing in file.listings if kind in listing.objects)
        return any(len(set().union(*map(listing.namespaces, listing.objects))) > 1 for listing in listings)

    def _sign_of_a_selector(self) -> str:
        """Why pods that were listed across namespaces seem to be only those that a selector chose, or nothing."""
        pods: list[Pod] = self._dump.objects(PODS)
        if not pods or not self._all_pods:
            return ""
        if len(self._seen([PODS])) > 1 and (label := _shared_label(pods)):
            return f"all have the label {label}, as if a selector chose them"
        if not self._has_working_kubelet():
            return ""
        if not any(pod.status.phase == "Running" for pod in pods):
            return "none is running, as if a selector chose them"
        if not any(map(_is_of_the_system, pods)):
            return "none is of kube-system or of a DaemonSet, as if a selector chose them"
        return ""

    def _has_working_kubelet(self) -> bool:
        """A Ready node that has pulled images runs at least the cluster's own pods."""
        ready = next((node for node in self._dump.objects(NODES) if node.ready), None)
        raw = self._dump.held[NODES].raw(ready.key) if ready else None
        return bool(raw and raw["status"].get("images"))

    def _only_node_with_pods(self) -> str:
        """The node of `--field-selector spec.nodeName=…`, which shows in that the others lack DaemonSets' pods."""
        pods = self._dump.objects(PODS)
        nodes = {pod.spec.node_name for pod in pods}
        if len(nodes) != 1 or not self._all_pods:
            return ""
        others = any(node.ready and node.name not in nodes for node in self._dump.objects(NODES))
        daemons = any(pod.metadata.controller and pod.metadata.controller.kind == "DaemonSet" for pod in pods)
        return str(nodes.pop()) if others and daemons else ""

    def _collected(self, holding: Sequence[FileEvidence]) -> set[str]:
        """The namespaces for which a tool asked."""
        first = holding[0].location
        if first.tool in ("sonobuoy", "rancher"):  # they write no file for a kind that has no objects
            return {file.location.namespace for file in self._files if file.location.tool == first.tool} - {""}
        if first.tool == "cluster-info" and not first.namespace:
            return {name for file in holding for names in file.kinds.values() for name in names} - {""}
        return {file.location.namespace for file in holding} - {""}

    def _lacking_in_bundle(self, holding: Sequence[FileEvidence], covered: set[str]) -> str:
        tool = holding[0].location.tool
        if tool == "must-gather":
            return "must-gather collects only some namespaces"
        if tool == "cluster-info":
            streamed_all = any(file.lists["PodList"] >= 4 and file.empty_pod_lists >= 2 for file in holding)
            if not (streamed_all or covered >= _PODLESS_NAMESPACES):
                return "cluster-info dump was run without --all-namespaces"
            return _lacks(self._existing - covered) if holding[0].location.namespace else ""
        if tool == "troubleshoot":
            # When it is given namespaces, it also lists only those.
            required = self._existing | {"default"}
        else:
            required = self._existing - _PODLESS_NAMESPACES - {"default"}
        if not self._listed and not covered >= _PODLESS_NAMESPACES:
            return _lacks(required - covered) or "the bundle does not list the cluster's namespaces"
        return _lacks(required - covered)


def _shared_label(pods: Sequence[Pod]) -> str:
    """KEY=VALUE of a label that every pod has, or nothing. The server itself copies the node's topology to pods."""
    shared = {pair for pair in pods[0].metadata.labels.items() if not pair[0].startswith("topology.kubernetes.io/")}
    for pod in pods:
        if not shared:
            break
        shared &= pod.metadata.labels.items()
    return "=".join(min(shared)) if shared else ""


def _is_of_the_system(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return pod.metadata.namespace == "kube-system" or (owner is not None and owner.kind == "DaemonSet")


def _without_false_layout(file: FileEvidence) -> FileEvidence:
    """A path may look like a tool's by chance. Every tool keeps a namespace's objects apart from the others."""
    fits = all(names <= {"", file.location.namespace} for names in file.kinds.values())
    return file if fits else replace(file, location=DumpLocation(file.location.root))


def _recognise_cluster_info(files: Sequence[FileEvidence]) -> list[FileEvidence]:
    """It alone lists ReplicationControllers beside pods: in one stream, or in a folder for each namespace."""
    folders = {file.location.root for file in files if file.lists["ReplicationControllerList"]}
    found = []
    for file in files:
        root = file.location.root
        if file.location.tool:
            found.append(file)
        elif file.lists["ReplicationControllerList"] and file.lists["PodList"]:
            found.append(replace(file, location=replace(file.location, tool="cluster-info")))
        elif root in folders and file.lists:
            found.append(replace(file, location=DumpLocation(root, "cluster-info", root.rpartition("/")[2])))
        else:
            found.append(file)
    return found


def _lacks(namespaces: Iterable[str]) -> str:
    names = sorted(namespaces)
    return f"the dump lacks those of {some_of(names, 3)}" if names else ""
