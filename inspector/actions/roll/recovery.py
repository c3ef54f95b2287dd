"""The wait for the workloads of a batch to be as whole as they were before it."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from inspector.actions.replacements import count_workloads, describe_obstacle, describe_replacements, read_replacements
from inspector.actions.roll.history import RollStep
from inspector.actions.roll.turn import RollContext, Turn
from inspector.actions.roll.waiting import wait_until_nothing
from inspector.analysis.pods.replacements import Census, Landing, Replacements
from inspector.analysis.wording import listed
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_ALWAYS_REPLACE = ("deployment", "replicaset", "replicationcontroller", "statefulset")
# A Job may have finished, and an operator may make its pod only on that very node. Those get this long to make one.
_CREATION_SECONDS = 45.0


class Recovery:
    """The workloads that have pods on a batch's nodes, or had them before an earlier run evicted them."""

    def __init__(self, roll: RollContext, turns: Sequence[Turn]) -> None:
        self._roll, self._turns = roll, turns
        self._job = roll.job.part(roll.progress.show, roll.job.on_message)
        self._censuses: list[Census] | None = None

    def count(self, leaving: Sequence[Pod]) -> list[Census]:
        """Take the census. What an earlier run counted still holds, as it counted before any eviction."""
        earlier: dict[ObjectRef, int] = {}
        for turn in self._turns:
            for notes in turn.member.notes(RollStep.CHECK):
                for name, ready in notes.ready_pods.items():
                    kind, _, key = name.partition("/")
                    earlier.setdefault(ObjectRef(kind, key), ready)
        self._censuses = []
        for census in count_workloads(self._job, leaving, earlier):
            ready = max(census.ready, earlier.get(census.workload, 0))
            self._censuses.append(replace(census, ready=ready, pods=max(census.pods, ready)))
        return self._censuses

    def wait(self, *, except_unschedulable: bool) -> None:
        """Wait until each has as many Ready pods as before, and say where the replacements run."""
        job, began = self._job, time.monotonic()
        censuses = self.count(()) if self._censuses is None else self._censuses
        found: list[Replacements] = []

        def is_short(each: Replacements) -> bool:
            excused = each.count(Landing.UNSCHEDULABLE) if except_unschedulable else 0
            overdue = each.workload.kind not in _ALWAYS_REPLACE and time.monotonic() - began >= _CREATION_SECONDS
            if excused or overdue:
                excused += each.unmade
            return each.short > excused

        def missing() -> str:
            found[:] = read_replacements(job, censuses)
            short = [describe_obstacle(each) for each in found if is_short(each)]
            if short:
                self._roll.others.check()
            return f"replacements: {listed(short)}" if short else ""

        with ExitStack() as steps:
            notes = [steps.enter_context(turn.step(RollStep.REPLACEMENTS)) for turn in self._turns]
            try:
                wait_until_nothing(job, missing, self._roll.options.drain.timeout)
            finally:
                for line in describe_replacements(found):
                    job.report(line)
            short = [str(each.workload) for each in found if each.short]
            for note in notes:
                note.message = (
                    f"going on without all pods of {listed(short)}" if short else "the replacements are Ready"
                )
