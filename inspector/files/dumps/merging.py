"""Refuses to show dumps of two clusters, or of two moments, as one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from inspector.files.dumps.capture_time import newest_time
from inspector.files.dumps.evidence import DumpedList, FileEvidence
from inspector.model.errors import InputError
from inspector.model.kinds import EVENTS, LEASES, AnyKind
from inspector.model.meta import KubeObject

_MOST_COMPARED = 50
_ONE_SITTING_SECONDS = 60


def check_one_cluster(files: Sequence[FileEvidence]) -> str:
    """Refuses two dumps under one path that share no node. Where that is less sure, returns a warning."""
    roots: dict[str, list[FileEvidence]] = defaultdict(list)
    for file in files:
        if file.nodes:
            roots[file.location.root].append(file)
    nodes = {root: set().union(*(file.nodes for file in group)) for root, group in roots.items()}
    dumps = {root for root, group in roots.items() if any(f.location.tool or f.lists["NodeList"] for f in group)}
    warning = ""
    for one, other in combinations(sorted(roots, key=lambda root: root not in dumps)[:_MOST_COMPARED], 2):
        if nodes[one].isdisjoint(nodes[other]):
            both = f"{one or '.'} and {other or '.'}"
            if {one, other} <= dumps and roots[one][0].given == roots[other][0].given:
                raise InputError(f"{both} are dumps of different clusters, as they share no node: open one of them")
            warning = warning or f"{both} share no node, and are shown together as if they were one cluster"
    return warning


def check_one_moment(files: Sequence[FileEvidence]) -> str:
    """Refuses two listings if merging them would bring a deleted object back. Where it may, returns a warning."""
    warning = ""
    for one, other in _overlapping(_dumps_in(files)):
        older, newer = sorted((one, other), key=_recency)
        gone = _first_missing(older, newer)
        if gone and _time_passed(older, newer):
            raise InputError(
                f"{older.name} and {newer.name} show the cluster at different times: the {gone} is only in the first, "
                "which is older. Open one of them, or compare them with diff"
            )
        for first, second in ((older, newer), (newer, older)):
            if not warning and (missing := _first_missing(first, second)):
                warning = (
                    f"The {missing} is in {first.name} and not in {second.name}, and is shown. "
                    "If the second was made later, it may have been deleted: open that alone"
                )
    return warning


def copy_order(found: KubeObject) -> tuple[float, int, str, float]:
    """Orders two copies of an object, the newer last."""
    meta = found.metadata
    created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0
    return created, len(meta.resource_version), meta.resource_version, newest_time([found])


def _dumps_in(files: Sequence[FileEvidence]) -> list[DumpedList]:
    """Each list on its own. A tool's bundle counts as one, and so does a folder with a file for each object."""
    found: list[DumpedList] = []
    joined: dict[str, DumpedList] = {}
    for file in files:
        root, tool = file.location.root, file.location.tool
        for listing in file.listings:
            if not tool and (file.lists or len(listing) > 1):
                found.append(listing)
                continue
            # One run of must-gather has a folder for each of its images, and they overlap.
            name = root.rpartition("/")[0] if tool == "must-gather" and root != file.given.rstrip("/") else root
            together = joined.setdefault(name, DumpedList(name or "."))
            for kind, objects in listing.objects.items():
                together.objects.setdefault(kind, {}).update(objects)
    return found + [listing for listing in joined.values() if len(listing) > 1]


def _overlapping(listings: Sequence[DumpedList]) -> list[tuple[DumpedList, DumpedList]]:
    """Pairs that hold an object of the same name."""
    if len(listings) < 2:
        return []
    last_seen_in: dict[AnyKind, dict[str, DumpedList]] = defaultdict(dict)
    pairs: dict[tuple[DumpedList, DumpedList], None] = {}
    for listing in listings:
        for kind, objects in listing.objects.items():
            seen = last_seen_in[kind]
            pairs.update({(seen[key], listing): None for key in objects if key in seen})
            seen.update(dict.fromkeys(objects, listing))
    return sorted(pairs, key=lambda pair: -min(map(len, pair)))[:_MOST_COMPARED]


def _recency(listing: DumpedList) -> tuple[tuple[int, str], float]:
    versions = (found.metadata.resource_version for found in listing)
    return max((len(version), version) for version in versions), newest_time(listing)


def _first_missing(older: DumpedList, newer: DumpedList) -> str:
    """Names an object of the older listing that the newer would hold if it still existed."""
    namespaces = set().union(*(newer.namespaces(kind) for kind in newer.objects if kind is not LEASES))
    # A list of several kinds shows no trace of one that has no objects left.
    asked_for_the_same = (
        len(newer.objects) > 1
        and newer.objects.keys() - {EVENTS} <= older.objects.keys()
        and newest_time(newer) - newest_time(older) > _ONE_SITTING_SECONDS
    )
    for kind, objects in older.objects.items():
        if kind is EVENTS or not (kind in newer.objects or asked_for_the_same):
            continue
        for key, found in objects.items():
            namespace = found.metadata.namespace
            in_scope = not namespace or namespace in namespaces or len(namespaces) != 1
            if in_scope and key not in newer.objects.get(kind, ()):
                return f"{kind.kind} {key}"
    return ""


def _time_passed(older: DumpedList, newer: DumpedList) -> bool:
    """Otherwise they may be two selections from one moment."""
    ended = newest_time(older)
    for kind, objects in newer.objects.items():
        for key, found in objects.items():
            before, created = older.objects.get(kind, {}).get(key), found.metadata.creation_timestamp
            if before is not None and before != found:
                return True
            if before is None and kind in older.objects and created and created.timestamp() > ended:
                return True
    return False
