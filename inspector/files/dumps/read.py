"""Reads snapshots and other people's dumps, whatever their layout."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from inspector.files.dumps.capture_time import capture_time
from inspector.files.dumps.collect import Collector
from inspector.files.dumps.dump import Dump
from inspector.files.dumps.evidence import Evidence, assumed_coverage, check_one_cluster, with_losses
from inspector.files.dumps.inputs import File, UnreadableError, display_name, files_in
from inspector.files.dumps.layouts import place_of
from inspector.files.dumps.skipped import Skipped
from inspector.files.limits import LimitError
from inspector.files.syntax.scanner import Scanner, encoding_of
from inspector.files.syntax.split import split
from inspector.model.coverage import NOT_COLLECTED
from inspector.model.errors import InputError
from inspector.model.kinds import KINDS, NODES

_PROMISING = re.compile(r"""(?:^[ -]*|["{])(?:apiVersion|kind|metadata|items|gitVersion)"?\s*:|\A\s*\[\s*\]""", re.M)


def read_dump(paths: Sequence[str]) -> Dump:
    """Raises InputError when the paths hold nothing usable, or one is beyond a limit."""
    inputs = {display_name(path): files_in(path) for path in paths}
    dump, skipped = Dump(), Skipped()
    evidence: list[Evidence] = []
    for given, files in inputs.items():
        try:
            evidence += [_read_file(file, given, dump, skipped) for file in files]
        except LimitError as error:
            raise LimitError(f"{given} is refused: {error}") from None
    if not dump.used:
        raise InputError(_why_nothing(list(inputs), dump, skipped))
    dump.notices = [f"Skipped {what}" for what in skipped.descriptions()]
    if warning := check_one_cluster(evidence):
        dump.notices.insert(0, warning)
    _settle_coverage(dump, evidence)
    _settle_time(dump)
    return dump


def _read_file(file: File, given: str, dump: Dump, skipped: Skipped) -> Evidence:
    # The folders above count too, as one may open a part of a dump.
    evidence = Evidence(file.name, given, place_of(Path(file.name).as_posix()))
    collector = Collector(dump, skipped, evidence)
    encoding = encoding_of(file.head)
    if file.error:
        if not file.inner:  # there is no telling what the rest of an archive held
            raise InputError(f"{file.name}: {file.error}")
        collector.damaged(file.error)
    elif file.is_folder:
        skipped.folders.add(file.name)
    elif file.stream is None or encoding is None:
        skipped.files.add(file.name if file.inner else f"{file.name}, which is not text, gzip, tar or zip")
    elif not file.head.strip():
        dump.unfinished[file.name] = f"{file.name} is empty"
        skipped.files.add(f"{file.name}, which is empty")
    elif file.inner and not _PROMISING.search(file.head.decode(encoding, "replace").lstrip("\ufeff")):
        skipped.files.add(file.name)
    else:
        try:
            for piece in split(Scanner(file.stream, encoding)):
                collector.take(piece)
        except UnreadableError as error:
            collector.damaged(str(error))
        collector.finish()
    return evidence


def _why_nothing(names: list[str], dump: Dump, skipped: Skipped) -> str:
    if skipped.damage.count:
        return skipped.damage.names[0]
    if len(names) == 1 and names[0] in dump.unfinished:
        return dump.unfinished[names[0]]
    found = "; ".join(skipped.descriptions()[:2])
    return f"{', '.join(names)} holds no nodes, pods or other objects to show" + (f". Found {found}" if found else "")


def _settle_coverage(dump: Dump, evidence: list[Evidence]) -> None:
    assumed = assumed_coverage(dump, evidence)
    records = dump.header.kinds if dump.header else {}
    stated = {name: record.as_coverage() for name, record in records.items()}
    for kind in KINDS:
        base = kind.part_of or kind
        coverage = stated.get(kind.name) or stated.get(base.name, NOT_COLLECTED)
        # A snapshot knows best, but a file beside it may add a kind that it lacks.
        added = not coverage.has_data and not (dump.header and len(dump.used) == 1)
        dump.coverage[kind] = with_losses(base, assumed.get(base, coverage) if added else coverage, dump, evidence)


def _settle_time(dump: Dump) -> None:
    captured_at = dump.header.captured_at.timestamp() if dump.header else capture_time(dump)
    dump.captured_at = time.time() if captured_at is None else captured_at
    if dump.header and dump.header.reduced:
        dump.notices.insert(0, "This snapshot is reduced and stale: it holds only what the app last knew")
    elif not dump.header and (nodes := dump.objects(NODES)) and all(node.unreachable for node in nodes):
        dump.notices.append("No node in this dump was reporting, so it is hard to date: ages may be far too short")
