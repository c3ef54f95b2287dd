"""A plan is data: what was found, and the steps that would carry it out. `reports/previews.py` has its words."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import ClassVar

from inspector.actions.job import Job, Result
from inspector.background.threads import in_parallel
from inspector.model.refs import ObjectRef
from inspector.sources.writer import Place


class Topic(StrEnum):
    """A question that a plan tries to answer."""

    PODS = "pods"
    BUDGETS = "budgets"
    SERVICES = "services"
    VOLUMES = "volumes"
    ATTACHMENTS = "attachments"
    VOLUME_PLACES = "volume-places"
    TAINT_EVICTIONS = "taint-evictions"
    LABEL_DAEMON_SETS = "label-daemonsets"
    LABEL_VOLUMES = "label-volumes"
    PARTITION = "partition"
    DETACHES = "detaches"


# The questions that a plan could not answer, each with the error that was in the way.
Unknowns = dict[Topic, str]


class Step(ABC):
    """One thing to do to one object.

    A step reads the cluster before it acts, and needs nothing in memory from the steps before it. So a run that was
    cut short is resumed by running its steps again, all of them or those that are left.
    """

    name: ClassVar[str]
    parallel: ClassVar[bool] = False  # it may run at the same time as its neighbours of the same sort

    @property
    @abstractmethod
    def target(self) -> ObjectRef: ...

    @property
    def writes(self) -> bool:
        """Whether it is expected to change the cluster."""
        return False

    @abstractmethod
    def run(self, job: Job) -> Result | None:
        """Do it. None means that it went well, and there is nothing to report."""


def run_steps(job: Job, steps: Sequence[Step]) -> None:
    """Run steps in order. Once one has failed, the later steps on the same object are left out."""
    failed: set[ObjectRef] = set()

    def run(step: Step) -> None:
        result = None if step.target in failed else step.run(job)
        job.steps_done += 1
        if result is not None:
            job.report(result)
            if not result.ok:
                failed.add(step.target)

    job.steps_done = 0
    for parallel, group in groupby(steps, key=lambda step: step.parallel):
        in_parallel(run, group, at_once=8 if parallel else 1)


@dataclass(kw_only=True)
class Plan:
    """What all plans share, so that the app and the commands confirm and apply them in the same way."""

    can_pause: ClassVar[bool] = False

    action: str
    place: Place
    targets: list[ObjectRef]
    steps: list[Step] = field(default_factory=list)
    refused: list[Result] = field(default_factory=list)  # the targets that get no step
    refusal: str = ""  # why none of it can be applied
    typed_name: str = ""  # the node whose name must be typed to confirm

    @property
    def writes(self) -> bool:
        """False if everything is already as wanted, and there is nothing to confirm."""
        return any(step.writes for step in self.steps)

    @property
    def step_count(self) -> int:
        """What `Job.steps_done` counts up to."""
        return len(self.steps)

    def apply(self, job: Job, typed: str = "") -> None:
        """Run the steps. Results go to the job. Raises RefusedError if nothing was started."""
        job.refuse_if(job.read_only() or self.refusal)
        if self.typed_name and typed != self.typed_name:
            job.refuse_if(f"give --powered-off {self.typed_name} to vouch that its machine is or was powered off")
        for result in self.refused:
            job.report(result)
        self.run(job)

    def run(self, job: Job) -> None:
        """The work itself, once nothing stands against it."""
        run_steps(job, self.steps)

    def planner_for_outdated(self, results: Iterable[Result]) -> "Planner | None":
        """What makes a new plan for the objects that changed after the preview, if there are any."""
        return None


Planner = Callable[[Job], Plan]
