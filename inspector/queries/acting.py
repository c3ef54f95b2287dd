"""Ties actions to a session: its writer, its journal, and whether an action can be used now."""

from collections.abc import Iterable
from pathlib import Path

import platformdirs

from inspector.actions.job import Job
from inspector.actions.journal import Journal
from inspector.actions.plan import Planner
from inspector.actions.run import ActionRun, Stage
from inspector.analysis.nodes.fencing import LifeSigns, life_signs
from inspector.analysis.nodes.heartbeat import node_heartbeat
from inspector.analysis.pods.budget_wording import budget_reason
from inspector.analysis.pods.budgets import BudgetVerdict, check_eviction
from inspector.analysis.rehearsal.rehearse import REHEARSAL_KINDS
from inspector.analysis.volumes.facts import VOLUME_KINDS
from inspector.background.threads import spawn
from inspector.config.file import APP_NAME
from inspector.model import kinds
from inspector.model.coverage import State
from inspector.model.errors import RefusedError
from inspector.model.pod import Pod
from inspector.model.workload import PodDisruptionBudget
from inspector.queries.session import Session

_LENT_KINDS: tuple[kinds.AnyKind, ...] = (*VOLUME_KINDS, *REHEARSAL_KINDS, kinds.DAEMON_SETS)
_RESTS_ON = {"evict": (kinds.PODS,), "fence": (kinds.NODES, kinds.LEASES)}


class Acting:
    """A session's actions. Its methods belong to the thread that owns the store, and never block."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.writer = session.source.writer(_budget_rule)
        self.journal = journal_of(session)
        self._rights: dict[str | None, bool | None] = {}  # to evict, by namespace; to patch nodes, under None
        self._drains: dict[str, ActionRun] = {}  # the latest of each node
        self._roll: ActionRun | None = None  # the latest

    def read_only(self) -> str:
        """Why nothing may be written, or empty. It may be called on any thread."""
        return f"read-only: {self.session.read_only}" if self.session.read_only else ""

    def start(self, action: str, planner: Planner, nodes: Iterable[str] = ()) -> ActionRun:
        """A run that has yet to make its plan. `nodes` are those that a drain is for."""
        run = ActionRun(self.job(), action, planner)
        if action == "drain":
            self._drains.update(dict.fromkeys(nodes, run))
        if action == "roll":
            self._roll = run
        return run

    def running_drain(self, nodes: Iterable[str]) -> ActionRun | None:
        """The drain that is under way on one of these nodes."""
        runs = map(self._drains.get, nodes)
        return next((run for run in runs if run is not None and run.stage is Stage.RUNNING), None)

    def running_roll(self) -> ActionRun | None:
        return self._roll if self._roll is not None and self._roll.stage is Stage.RUNNING else None

    def job(self) -> Job:
        if self.writer is None:
            raise RefusedError(self.read_only())
        store = self.session.store
        current = (kind for kind in _LENT_KINDS if store.coverage(kind).whole and store.coverage(kind).live)
        at_hand = {kind: dict(store.all(kind)) for kind in current}
        return Job(self.writer, self.journal, self.read_only, at_hand, self._watched())

    def unavailable(self, action: str, namespace: str = "") -> str:
        """Why an action cannot be used now, or empty. `namespace` is that of the pod to evict, if one is chosen."""
        if self.session.read_only:
            return self.read_only()
        for kind in _RESTS_ON.get(action, (kinds.NODES,)):
            coverage = self.session.store.coverage(kind)
            if coverage.state is State.STALE:
                return f"what is shown of {kind} is stale" + (f": {coverage.reason}" if coverage.reason else "")
            if coverage.state is State.FORBIDDEN:
                return coverage.reason or f"no right to list {kind}"
        if action == "evict":
            denied = namespace and self._may(namespace) is False
            return f"no right to create pods/eviction in {namespace}" if denied else ""
        return "no right to patch nodes" if self._may(None) is False else ""

    def _may(self, namespace: str | None) -> bool | None:
        """Whether we may evict in a namespace or, given None, patch nodes.

        The server is asked once, in the background. Until it answers this is None, and the preview's dry run decides.
        """
        writer = self.writer
        if writer is not None and namespace not in self._rights:
            self._rights[namespace] = None

            def ask() -> None:
                self._rights[namespace] = writer.may_patch_nodes() if namespace is None else writer.may_evict(namespace)
                self.session.on_arrival()

            spawn("rights", ask)
        return self._rights.get(namespace)

    def _watched(self) -> dict[str, tuple[LifeSigns, float]]:
        store, now = self.session.store, self.session.now()
        beats = ((node, node_heartbeat(store, node.name, now)) for node in store.nodes.values() if not node.ready)
        return {node.name: (life_signs(node, beat.lease), beat.watched_still) for node, beat in beats if beat.lease}


def journal_of(session: Session) -> Journal:
    """The user's journal. The demo gets a new one in memory."""
    return Journal(None if session.options.demo else journal_path())


def journal_path() -> Path:
    return platformdirs.user_state_path(APP_NAME, appauthor=False) / "journal.jsonl"


def _budget_rule(budgets: Iterable[PodDisruptionBudget], pod: Pod) -> tuple[str, Iterable[PodDisruptionBudget]]:
    check = check_eviction(budgets, pod)
    return budget_reason(check), check.budgets if check.verdict is BudgetVerdict.ALLOWED else ()
