"""The append-only record of what was done: one JSON object on each line. docs/actions.md gives the format."""

import hashlib
import os
import platform
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec

from inspector.actions.edits import Edit
from inspector.model.errors import RefusedError
from inspector.model.refs import ObjectRef

FORMAT_VERSION = 1
# The field manager of the entries that name none.
PROGRAM_MANAGER = "kube-node-inspector"


class Outcome(StrEnum):
    """How a change ended."""

    INTENT = "intent"  # about to be sent; if nothing follows, the program was stopped
    DONE = "done"
    UNCHANGED = "unchanged"  # it was already so
    OUTDATED = "outdated"  # the node is no longer as the preview showed
    REFUSED = "refused"
    FAILED = "failed"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"


class RollNotes(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """What a step of a roll leaves for a later run that goes on with it."""

    nodes: dict[str, str] = {}  # those to roll, with their UIDs
    selector: str = ""
    others: tuple[str, ...] = ()  # the UIDs of the other nodes, which can be nobody's replacement
    pool: str = ""
    control_plane: bool = False
    ready_pods: dict[str, int] = {}  # by workload, before the drain
    daemon_sets_not_ready: tuple[str, ...] = ()  # on the node, before the drain
    startup_taints: tuple[str, ...] = ()  # the keys of those that were stuck on it, before the drain
    successor: str = ""  # the UID of the Node that took its place


class Entry(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """One line of the journal: one change to one object."""

    version: int
    id: str  # an intent and its outcome share it
    batch: str  # all that one confirmation did
    time: str
    context: str
    server: str
    user: str
    action: str
    object: str  # node/NAME or pod/NAMESPACE/NAME
    uid: str
    outcome: Outcome
    edits: tuple[Edit, ...] = ()
    message: str = ""
    boot_id: str = msgspec.field(default="", name="bootID")
    undoes: str = ""
    field_manager: str = ""
    command: str = ""  # the user's own, if that is what was run
    step: str = ""  # of a roll
    roll: RollNotes | None = None

    @property
    def ref(self) -> ObjectRef:
        """`object`, decoded from the form in which it is stored."""
        kind, _, key = self.object.partition("/")
        return ObjectRef(kind, key)

    @property
    def at(self) -> float | None:
        """`time` in epoch seconds. None if it cannot be understood, as in a file that was edited."""
        try:
            return datetime.fromisoformat(self.time).timestamp()
        except (ValueError, OverflowError):
            return None

    @property
    def may_have_changed(self) -> bool:
        """After a kill or a lost reply, only the cluster can tell whether the change was made."""
        return self.outcome in (Outcome.DONE, Outcome.INTENT, Outcome.UNKNOWN)


def undone_ids(entries: Iterable[Entry]) -> set[str]:
    """The ids of the entries that an undo has dealt with."""
    return {entry.undoes for entry in entries if entry.undoes and entry.outcome in (Outcome.DONE, Outcome.UNCHANGED)}


class _Versioned(msgspec.Struct):
    version: int


class Journal:
    """The journal's file. Without a path it is kept in memory, for the demo."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        # Each journal patches under a name of its own, so that a node tells our changes from a colleague's.
        owner = hashlib.sha256(os.fsencode(f"{platform.node()} {path}")).hexdigest()[:8]
        self.field_manager = f"{PROGRAM_MANAGER}-{owner}"
        self._lines: list[bytes] = []

    def append(self, entry: Entry) -> None:
        """Add an entry. It is on the disk when this returns."""
        line = msgspec.json.encode(entry) + b"\n"
        if self.path is None:
            self._lines.append(line)
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if file.seek(0, os.SEEK_END):
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # a full disk cut the last line short
                        line = b"\n" + line
                # One write in append mode, so that the lines of two instances do not mix.
                if file.write(line) != len(line):
                    raise RefusedError(f"the journal {self.path} cannot be written: the disk is full")
                os.fsync(file.fileno())
        except OSError as error:
            raise RefusedError(f"the journal {self.path} cannot be written: {error.strerror}") from None

    def entries(self, *, strict: bool = False) -> list[Entry]:
        """Each entry's latest state, oldest first. `strict` refuses to pass over what a newer release wrote."""
        latest: dict[str, Entry] = {}
        for line in self._read():
            try:
                if msgspec.json.decode(line, type=_Versioned).version == FORMAT_VERSION:
                    entry = msgspec.json.decode(line, type=Entry)
                    latest[entry.id] = entry
                elif strict:
                    raise RefusedError(f"the journal {self.path} has entries of a newer release: use that one")
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                continue  # cut short, so its request was never sent
        return list(latest.values())

    def _read(self) -> list[bytes]:
        if self.path is None:
            return list(self._lines)
        try:
            return self.path.read_bytes().splitlines()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise RefusedError(f"the journal {self.path} cannot be read: {error.strerror}") from None
