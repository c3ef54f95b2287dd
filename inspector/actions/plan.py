"""What all actions have in common, so that the app and the commands show and confirm them in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from inspector.actions.journal import Outcome

if TYPE_CHECKING:
    from inspector.actions.job import Job

Level = Literal["plain", "quiet", "good", "warning", "danger"]


class Note(NamedTuple):
    text: str
    level: Level = "plain"


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[Note]


@dataclass(frozen=True)
class Result:
    object: str
    outcome: Outcome
    message: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome in (Outcome.DONE, Outcome.UNCHANGED)


@dataclass(kw_only=True)
class Plan(ABC):
    title: str
    sections: list[Section] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)  # what does the same with kubectl
    refusal: str = ""  # why none of it can be applied
    partly_refused: bool = False
    writes: bool = True  # False if everything is already as wanted, and there is nothing to confirm
    typed_name: str = ""  # the node whose name must be typed to confirm
    typing_means: str = ""  # what the user vouches for by that

    def apply(self, job: "Job", typed: str = "") -> None:
        """Results go to the job. Raises RefusedError if nothing was started."""
        job.refuse_if(job.read_only() or self.refusal)
        if typed != self.typed_name and self.typed_name:
            job.refuse_if(f"give --powered-off {self.typed_name} to confirm that {self.typing_means}")
        self._run(job)

    @abstractmethod
    def _run(self, job: "Job") -> None: ...
