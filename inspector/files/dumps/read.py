"""Reads snapshots and other people's dumps, whatever their layout."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspector.files.dumps.capture_time import capture_time, lease_time
from inspector.files.dumps.collect import FileCollector
from inspector.files.dumps.coverage import assumed_coverage, with_losses
from inspector.files.dumps.dump import Dump
from inspector.files.dumps.evidence import FileEvidence, files_that_matter
from inspector.files.dumps.layouts import location_of
from inspector.files.dumps.merging import check_one_cluster, check_one_moment
from inspector.files.dumps.skipped import Skipped
from inspector.files.inputs import File, UnreadableError, display_name, files_in
from inspector.files.limits import LimitError
from inspector.files.recording.format import has_header
from inspector.files.syntax.scanner import NotTextError, Scanner
from inspector.files.syntax.split import split
from inspector.model.coverage import NOT_COLLECTED
from inspector.model.errors import InputError
from inspector.model.kinds import KINDS, LEASES, NODES
from inspector.model.text import why_not_text
from inspector.model.units import duration

_PROMISING = re.compile(r"""(?:^[ -]*|["{])(?:apiVersion|kind|metadata|items|gitVersion)"?\s*:|\A\s*\[\s*\]""", re.M)
_DESCRIPTION = re.compile(r"^ *Name: +\S+\s*\n *(?:Namespace|Roles|Labels|Priority|IsDefaultClass):", re.M)
# A description quotes whole objects in its annotations, but never like this.
_API_VERSION_LINE = re.compile(r"""^(?:(?:- |  )?apiVersion:| *"apiVersion": )""", re.M)
_DUMP_COMMAND = "kubectl get nodes,pods,pv,pvc,volumeattachments,csinodes,csidrivers,leases,events -A -o yaml"
_NOTABLE_LEASE_LAG_SECONDS = 40


def read_dump(paths: Sequence[str]) -> Dump:
    """Raises InputError when the paths hold nothing usable, or one is beyond a limit."""
    inputs = {display_name(path): files_in(path) for path in paths}
    dump, skipped = Dump(), Skipped()
    evidence: list[FileEvidence] = []
    for given, files in inputs.items():
        try:
            evidence += [_read_file(file, given, dump, skipped) for file in files]
        except LimitError as error:
            raise LimitError(f"{given} is refused: {error}") from None
    if not dump.used:
        raise InputError(_why_nothing(list(inputs), dump, skipped))
    dump.notices = [f"Skipped {what}" for what in skipped.descriptions()]
    if warning := check_one_cluster(evidence) or check_one_moment(evidence):
        dump.notices.insert(0, warning)
    _settle_coverage(dump, evidence)
    _settle_time(dump, evidence)
    return dump


def _read_file(file: File, given: str, dump: Dump, skipped: Skipped) -> FileEvidence:
    # The folders above count too, as one may open a part of a dump.
    evidence = FileEvidence(file.name, given, location_of(Path(file.name).as_posix()))
    collector = FileCollector(dump, skipped, evidence)
    if file.error:
        if not file.inner:  # there is no telling what the rest of an archive held
            raise InputError(f"{file.name}: {file.error}")
        collector.damaged(file.error)
    elif file.is_folder:
        skipped.folders.add(file.name)
    elif file.text is None:
        skipped.files.add(file.name)
    elif not file.head.strip():
        dump.unfinished[file.name] = f"{file.name} is empty"
        skipped.files.add(f"{file.name}, which is empty")
    elif other := _other_format(file.head):
        if not file.inner:
            raise InputError(f"{file.name} is {other}")
        skipped.files.add(f"{file.name}, which is {other}")
    elif file.inner and not _PROMISING.search(file.head):
        skipped.files.add(file.name)
    else:
        _collect(file, Scanner(file.text), collector)
    collector.finish()
    return evidence


def _other_format(head: str) -> str:
    """What a file is that has the look of a dump and cannot be read as one, with what to do."""
    if has_header(head):
        return "a recording: save it as a file, plain or gzipped, and give that alone to --from"
    if _DESCRIPTION.search(head) and not _API_VERSION_LINE.search(head):
        return (
            f"the text of kubectl describe, which leaves out too much. Save the output of this instead: {_DUMP_COMMAND}"
        )
    if "\0" in head and not _PROMISING.search(head):
        return "not text, gzip, tar or zip"
    return ""


def _collect(file: File, scanner: Scanner, collector: FileCollector) -> None:
    try:
        for piece in split(scanner):
            collector.take(piece)
    except UnreadableError as error:
        collector.damaged(str(error))
    except UnicodeDecodeError as error:
        collector.damaged(why_not_text(error))
    except NotTextError as error:
        if not file.inner:
            raise InputError(f"{file.name}, line {error.line}: {error}") from None
        collector.damaged(str(error), error.line)


def _why_nothing(names: list[str], dump: Dump, skipped: Skipped) -> str:
    if skipped.damage.count:
        return skipped.damage.names[0]
    if len(names) == 1 and names[0] in dump.unfinished:
        return dump.unfinished[names[0]]
    message = f"{', '.join(names)} holds no nodes, pods or other objects to show"
    if found := skipped.descriptions():
        message += f". Found {'; '.join(found[:2])}"
    if skipped.noise.count:
        message += f". This makes a file that can be read: {_DUMP_COMMAND}"
    return message


def _settle_coverage(dump: Dump, evidence: list[FileEvidence]) -> None:
    only_snapshot = dump.header is not None and len(dump.used) == 1
    assumed = {} if only_snapshot else assumed_coverage(dump, evidence)
    relevant = files_that_matter(evidence)
    dump.damage = [damage for file in relevant for damage in file.damage]
    records = dump.header.kinds if dump.header else {}
    stated = {name: record.as_coverage() for name, record in records.items()}
    for kind in KINDS:
        base = kind.part_of or kind
        coverage = stated.get(kind.name) or stated.get(base.name, NOT_COLLECTED)
        if not coverage.has_data:  # a snapshot knows best, but a file beside it may add a kind that it lacks
            coverage = assumed.get(base, coverage)
        dump.coverage[kind] = with_losses(base, coverage, dump, relevant)


def _settle_time(dump: Dump, evidence: list[FileEvidence]) -> None:
    if dump.header:
        dump.captured_at = dump.header.captured_at.timestamp()
        if dump.header.reduced:
            dump.notices.insert(0, "This snapshot is reduced and stale: it holds only what the app last knew")
        return
    captured_at = capture_time(dump)
    dump.captured_at = time.time() if captured_at is None else captured_at
    if (nodes := dump.objects(NODES)) and all(node.unreachable for node in nodes):
        dump.notices.append("No node in this dump was reporting, so it is hard to date: ages may be far too short")
    listed_at = lease_time(dump, evidence)
    if listed_at is not None and listed_at < dump.captured_at:
        dump.coverage[LEASES] = replace(dump.coverage[LEASES], since=listed_at)
        if (lag := dump.captured_at - listed_at) > _NOTABLE_LEASE_LAG_SECONDS:
            dump.notices.append(
                f"The nodes' Leases are {duration(lag)} older than the rest of this dump, and are judged as of then. "
                "Either they were collected earlier, or every node had stopped renewing"
            )
