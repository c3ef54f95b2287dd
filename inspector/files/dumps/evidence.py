"""What each file shows of its own extent, and the coverage that follows for a dump that does not state it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from inspector.files.dumps.dump import Dump
from inspector.files.dumps.layouts import Place
from inspector.model.coverage import Coverage, State
from inspector.model.errors import InputError
from inspector.model.kinds import LEASES, NAMESPACES, NODES, PODS, PVCS, PVS, AnyKind
from inspector.model.meta import NO_NODE
from inspector.model.node import NODE_LEASE_NAMESPACE
from inspector.model.units import some_of

_ASSUMED = Coverage(State.COMPLETE, assumed=True)
# Every cluster has these, and nobody asks for them by name.
_PODLESS_NAMESPACES = {"kube-public", NODE_LEASE_NAMESPACE}


@dataclass
class Evidence:
    """Of one file."""

    name: str
    given: str  # the path under which it was found
    place: Place
    kinds: dict[AnyKind, set[str]] = field(default_factory=lambda: defaultdict(set))  # with their namespaces
    lists: Counter[str] = field(default_factory=Counter)  # by kind, such as PodList
    empty_pod_lists: int = 0
    nodes: set[str] = field(default_factory=set)  # by UID
    # Kinds of which objects were lost, and from which nodes; None where that is not known.
    lost: dict[AnyKind, set[str | None]] = field(default_factory=lambda: defaultdict(set))
    broken: bool = False  # anything may have been lost


def assumed_coverage(dump: Dump, files: Sequence[Evidence]) -> dict[AnyKind, Coverage]:
    files = _recognise_cluster_info([_without_false_layout(file) for file in files])
    seen = {name for file in files for names in file.kinds.values() for name in names if name}
    claimed = {
        pv.spec.claim_ref.namespace for pv in dump.objects(PVS) if pv.spec.claim_ref and pv.status.phase == "Bound"
    }
    existing = seen | claimed | {namespace.name for namespace in dump.objects(NAMESPACES)} | {"kube-system"}
    inhabited = {name for file in files for kind in (PODS, PVCS) for name in file.kinds.get(kind, ())}
    found = {}
    for kind in dump.held:
        holding = [file for file in files if kind in file.kinds]
        covered = {name for file in holding for name in file.kinds[kind] if name}
        if not kind.namespaced or kind.only_name:
            reason = ""
        elif holding and all(file.place.tool for file in holding):
            covered |= _namespaces_collected(holding, files)
            reason = _lacking_in_layout(holding, covered, existing)
        elif kind is LEASES:
            reason = _lacks({NODE_LEASE_NAMESPACE} - covered if covered else set())
        else:
            # Claims show for themselves which namespaces were asked for.
            reason = _lacks(claimed - (covered if kind is PVCS else inhabited | covered) - {""})
            covered |= inhabited if kind is PODS else set()
        found[kind] = (
            Coverage(State.PARTIAL, reason, namespaces=frozenset(covered), assumed=True) if reason else _ASSUMED
        )
    return found


def with_losses(kind: AnyKind, coverage: Coverage, dump: Dump, files: Sequence[Evidence]) -> Coverage:
    """A kind of which an object could not be read is not complete."""
    lost = {node for file in files for node in file.lost.get(kind, ())}
    if any(file.broken and kind in file.kinds for file in files):
        lost.add(None)
    if not lost or not coverage.has_data:
        return coverage
    intact = {NO_NODE, *(node.name for node in dump.objects(NODES))} - lost
    nodes = frozenset(intact) if coverage.whole and None not in lost else None
    return replace(coverage, state=State.PARTIAL, reason="some could not be read", namespaces=None, nodes=nodes)


def check_one_cluster(files: Sequence[Evidence]) -> str:
    """Refuses two dumps under one path that share no node. Where that is less sure, returns a warning."""
    roots: dict[str, list[Evidence]] = defaultdict(list)
    for file in files:
        if file.nodes:
            roots[file.place.root].append(file)
    nodes = {root: set().union(*(file.nodes for file in group)) for root, group in roots.items()}
    dumps = {root for root, group in roots.items() if any(file.place.tool or file.lists["NodeList"] for file in group)}
    warning = ""
    for one, other in combinations(sorted(roots, key=lambda root: root not in dumps)[:50], 2):
        if nodes[one].isdisjoint(nodes[other]):
            both = f"{one or '.'} and {other or '.'}"
            if {one, other} <= dumps and roots[one][0].given == roots[other][0].given:
                raise InputError(f"{both} are dumps of different clusters, as they share no node: open one of them")
            warning = warning or f"{both} share no node, and are shown together as if they were one cluster"
    return warning


def _without_false_layout(file: Evidence) -> Evidence:
    """A path may look like a tool's by chance. Every tool keeps a namespace's objects apart from the others."""
    fits = all(names <= {"", file.place.namespace} for names in file.kinds.values())
    return file if fits else replace(file, place=Place(file.place.root))


def _recognise_cluster_info(files: Sequence[Evidence]) -> list[Evidence]:
    """It alone lists ReplicationControllers beside pods: in one stream, or in a folder for each namespace."""
    folders = {file.place.root for file in files if file.lists["ReplicationControllerList"] and not file.place.tool}
    found = []
    for file in files:
        if file.lists["ReplicationControllerList"] and file.lists["PodList"] and not file.place.tool:
            file = replace(file, place=replace(file.place, tool="cluster-info"))
        elif file.place.root in folders and file.lists and not file.place.tool:
            file = replace(file, place=Place(file.place.root, "cluster-info", file.place.root.rpartition("/")[2]))
        found.append(file)
    return found


def _namespaces_collected(holding: Sequence[Evidence], files: Sequence[Evidence]) -> set[str]:
    match holding[0].place.tool:
        case "sonobuoy":  # writes no file for a kind that has no objects
            return {file.place.namespace for file in files if file.place.tool == "sonobuoy"} - {""}
        case "cluster-info" if not holding[0].place.namespace:
            return {name for file in holding for names in file.kinds.values() for name in names} - {""}
    return {file.place.namespace for file in holding} - {""}


def _lacking_in_layout(holding: Sequence[Evidence], covered: set[str], existing: set[str]) -> str:
    match holding[0].place.tool:
        case "must-gather":
            return "must-gather collects only some namespaces"
        case "cluster-info":
            streamed_all = any(file.lists["PodList"] >= 4 and file.empty_pod_lists >= 2 for file in holding)
            if not (streamed_all or covered >= _PODLESS_NAMESPACES):
                return "cluster-info dump was run without --all-namespaces"
            return ""
        case "sonobuoy":
            return _lacks(existing - covered - _PODLESS_NAMESPACES - {"default"})
    return _lacks(existing - covered)


def _lacks(namespaces: Iterable[str]) -> str:
    names = sorted(namespaces)
    return f"the dump lacks those of {some_of(names, 3)}" if names else ""
