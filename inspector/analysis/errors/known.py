"""Looks a message up in the table of known errors, which is in `table/`.

A message is compared in its masked form, in lower case, and without the backslashes that quoting adds. An entry's
remedy never says to cordon, as that depends on the other nodes, and its source is a public page with the message.
"""

from enum import StrEnum
from functools import cache, lru_cache
from importlib.resources import files

import msgspec

from inspector.model.event import Event

_GAP = " * "  # in a phrase, it stands for any text
_LONGEST_CACHED = 4096


class Operation(StrEnum):
    """What was being done when the error came. The same words mean different things at different steps."""

    ADMIT = "admit"  # the kubelet takes a pod on, and gives it its devices
    SANDBOX = "sandbox"  # setting up a pod's cgroup, sandbox and network
    PULL = "pull"
    CONTAINER = "container"  # creating or starting one
    PROBE = "probe"  # of a node's agent. Its entries match only that agent's own words
    STOP = "stop"  # killing containers, and tearing the sandbox down
    PROVISION = "provision"
    ATTACH = "attach"
    DETACH = "detach"
    MOUNT = "mount"  # or unmount
    EXPAND = "expand"
    NODE = "node"  # a node's own condition or event


class Fault(StrEnum):
    """Where the cause of an error lies."""

    NODE = "node"  # the pod would work on another node
    WORKLOAD = "workload"  # the pod or its volume; the node is sound
    SHARED = "shared"  # something that nodes share, such as a subnet, a registry or a cloud account


class KnownError(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An entry of the table: how to recognize an error, what it means and what to do."""

    id: str = ""
    steps: tuple[Operation, ...]
    phrases: tuple[str, ...]  # any one of them is enough
    vague: bool = False  # it is a symptom, and counts only if the message names no cause
    overrides: tuple[str, ...] = ()  # the entries that lose to it when a message matches both
    fault: Fault
    clears: bool | None = None  # by itself; None if it may or may not
    cause: str
    outlook: str = ""
    remedy: str
    avoid: str
    source: str


_EVENT_STEPS = {
    "UnexpectedAdmissionError": Operation.ADMIT,
    "FailedCreatePodSandBox": Operation.SANDBOX,
    "FailedCreatePodContainer": Operation.SANDBOX,
    "NetworkNotReady": Operation.SANDBOX,
    "ErrImageNeverPull": Operation.PULL,
    "InspectFailed": Operation.PULL,
    "Failed": Operation.CONTAINER,
    "Unhealthy": Operation.PROBE,
    "FailedKillPod": Operation.STOP,
    "ProvisioningFailed": Operation.PROVISION,
    "FailedAttachVolume": Operation.ATTACH,
    "FailedMount": Operation.MOUNT,
    "FailedMapVolume": Operation.MOUNT,
    "VolumePermissionChangeInProgress": Operation.MOUNT,
    "VolumeResizeFailed": Operation.EXPAND,
    "FileSystemResizeFailed": Operation.EXPAND,
}


def known_error(message: str, step: Operation) -> KnownError | None:
    """The entry for a message, or None if it is not known.

    Errors wrap each other, so several entries may match. A cause wins over a symptom, and then the innermost.
    """
    if not message:
        return None
    return _cached_best(message, step) if len(message) <= _LONGEST_CACHED else _best(message, step)


def error_of_event(event: Event) -> KnownError | None:
    """The entry for an event's message. A hook's quotes the application, so it is never looked up."""
    step = step_of_event(event)
    return known_error(event.message, step) if step else None


def step_of_event(event: Event) -> Operation | None:
    """The step that an event is about, if it is one that the table covers."""
    if event.involved_object.kind == "Node":
        return Operation.NODE
    if event.reason == "Failed" and "Failed to pull image" in event.message:
        return Operation.PULL
    return _EVENT_STEPS.get(event.reason)


def matching_errors(message: str, step: Operation) -> list[KnownError]:
    """The entries that match and that no other overrides, the best first."""
    text = _plain(message)
    ends = {}
    for error, phrases in _phrases_at(step):
        if end := max(_end_of(pieces, text) for pieces in phrases):
            ends[error] = end
    overridden = {name for error in ends for name in error.overrides}
    return sorted((each for each in ends if each.id not in overridden), key=lambda each: (each.vague, -ends[each]))


@cache
def all_errors() -> dict[str, KnownError]:
    """The table by ID. It is read when the first message is looked up, so a healthy cluster never pays for it."""
    errors = {}
    for file in sorted(files(__package__).joinpath("table").iterdir(), key=lambda each: each.name):
        for name, error in msgspec.toml.decode(file.read_bytes(), type=dict[str, KnownError]).items():
            errors[name] = msgspec.structs.replace(error, id=name)
    return errors


def _best(message: str, step: Operation) -> KnownError | None:
    return next(iter(matching_errors(message, step)), None)


_cached_best = lru_cache(maxsize=4096)(_best)


@cache
def _phrases_at(step: Operation) -> list[tuple[KnownError, list[list[str]]]]:
    errors = (each for each in all_errors().values() if step in each.steps)
    return [(each, [_plain(phrase).split(_GAP) for phrase in each.phrases]) for each in errors]


def _plain(text: str) -> str:
    """The text in lower case and on one line, without the backslashes that each layer of quoting adds."""
    return " ".join(text.replace("\\n", " ").replace("\\", "").lower().split())


def _end_of(pieces: list[str], text: str) -> int:
    """Where the last piece ends, if the text has all in order, or else 0. It never goes back, so it is linear."""
    end = 0
    for piece in pieces:
        start = text.find(piece, end)
        if start < 0:
            return 0
        end = start + len(piece)
    return end
