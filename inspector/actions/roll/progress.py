"""The line that says how far a roll has come."""

import time

from inspector.actions.job import Job
from inspector.model.units import duration


class RollProgress:
    """Counts nodes, and tells the time left from how long this run's batches took. Pauses do not count."""

    def __init__(self, job: Job, nodes: int, batches: int) -> None:
        self._job, self._nodes, self._batches_left = job, nodes, batches
        self._took: list[float] = []
        self._began = time.monotonic()

    @property
    def count(self) -> str:
        return f"{self._job.steps_done:,} of {self._nodes:,}"

    @property
    def time_left(self) -> str:
        """Such as "about 14m left". Empty until a batch has been timed."""
        if not self._took or not self._batches_left:
            return ""
        usual = sum(self._took) / len(self._took)
        left = usual * (self._batches_left - 1) + max(usual - (time.monotonic() - self._began), 0)
        return f"about {duration(left)} left" if left >= 1 else ""

    def show(self, doing: str) -> None:
        state = "pausing" if self._job.paused.is_set() else self.time_left
        self._job.on_progress(f"{self.count} done{', ' if state else ''}{state}. {doing}")

    def end_batch(self, *, typical: bool) -> None:
        now = time.monotonic()
        if typical:
            self._took.append(now - self._began)
        self._began = now
        self._batches_left -= 1

    def hold_while_paused(self, before: str) -> None:
        """Return once the roll is not paused."""
        job, began = self._job, time.monotonic()
        job.stop_if_cancelled()
        if not job.paused.is_set():
            return
        job.report(f"Paused before {before}.")
        while job.paused.is_set():
            job.on_progress(f"{self.count} done. Paused before {before}")
            job.wait(0.5)
        self._began += time.monotonic() - began
