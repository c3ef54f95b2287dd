"""The parts that previews are made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from inspector.actions.plan import Topic, Unknowns
from inspector.model.refs import ObjectRef
from inspector.model.units import some_of

Level = Literal["plain", "quiet", "good", "warning", "danger"]

_UNKNOWN = {
    Topic.PODS: "This plan is partial, as the node may have more pods",
    Topic.BUDGETS: "Which budgets stand in the way is not known",
    Topic.SERVICES: "Which Services lose their last endpoint is not known",
    Topic.VOLUMES: "Which volumes must move is not known",
    Topic.ATTACHMENTS: "Attachments are judged by the nodes' status alone",
    Topic.VOLUME_PLACES: "Whether other nodes can take the volumes is not known",
    Topic.TAINT_EVICTIONS: "Which pods are evicted is not known",
    Topic.LABEL_DAEMON_SETS: "Which DaemonSets depend on the label is not known",
    Topic.LABEL_VOLUMES: "Which volumes depend on the label is not known",
    Topic.PARTITION: "Whether other nodes went silent too is not known",
    Topic.DETACHES: "Which volumes are detached without an unmount is not known",
}


class Note(NamedTuple):
    """One line of a preview."""

    text: str
    level: Level = "plain"


@dataclass(frozen=True)
class PreviewSection:
    """Notes under a heading."""

    title: str
    notes: Sequence[Note]


def unknown_notes(unknown: Unknowns) -> list[Note]:
    """A warning for each question that a plan could not answer."""
    return [Note(f"{_UNKNOWN[topic]}: {reason}", "warning") for topic, reason in unknown.items()]


def keys(refs: Iterable[ObjectRef], shown: int | None = None) -> str:
    """The first few objects, without their kind."""
    names = [ref.key for ref in refs]
    return some_of(names) if shown is None else some_of(names, shown)
