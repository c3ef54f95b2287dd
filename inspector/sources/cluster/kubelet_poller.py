"""Keeps the store supplied with kubelets' reports: one node's again and again, or every node's once."""

import threading
import time

from inspector.background.threads import spawn
from inspector.kube.connection import Connection
from inspector.model.changes import Health, Put, Removed
from inspector.model.coverage import COMPLETE, Coverage, State
from inspector.model.errors import InspectorError
from inspector.model.kinds import KUBELET_REPORTS
from inspector.model.kubelet import KubeletReport, without_silent
from inspector.model.meta import NO_NODE
from inspector.sources.base import Emit
from inspector.sources.cluster.kubelet import KubeletInquiry, ProxyForbiddenError, all_reports
from inspector.sources.cluster.pacing import ReaderSignals

# The cursor must rest this many debounce periods on a node, since each question is relayed and audited.
_REST = 3
# A node that the cursor has left keeps its report for this many refresh periods.
_KEPT_FOR = 8


class KubeletPoller:
    """Asks the kubelets that are wanted, and emits their reports."""

    def __init__(self, connection: Connection, signals: ReaderSignals, emit: Emit, *, follow: bool) -> None:
        self._connection, self._signals, self._emit, self._follow = connection, signals, emit, follow
        self._wanted: str | None = NO_NODE
        self._inquiry: KubeletInquiry | None = None
        self._forbidden = False
        self._publishing = threading.Lock()
        self._held: dict[str, tuple[float, dict[str, str]]] = {}  # by node: when its report arrived, and its errors

    def want(self, node: str | None) -> None:
        """None is every node. After NO_NODE, the node that was wanted still gets its first report, but no more."""
        if self._forbidden or self._wanted in (None, node):
            return
        self._wanted = node
        if node == NO_NODE:
            return
        if self._follow:
            self.stop()
        if node is None:
            spawn("kubelets", self._ask_all)
        else:
            inquiry = self._inquiry = KubeletInquiry(self._connection, node)
            spawn(f"kubelet of {node}", lambda: self._poll(inquiry))

    def stop(self) -> None:
        if self._inquiry:
            self._inquiry.cancel()

    def _poll(self, inquiry: KubeletInquiry) -> None:
        timings = self._signals.timings
        inquiry.cancelled.wait(_REST * timings.debounce if self._follow else 0)
        while not (inquiry.cancelled.is_set() or self._forbidden):
            try:
                report = inquiry.report()
            except ProxyForbiddenError as error:
                self._fail(error)
                return
            with self._publishing:
                if not inquiry.cancelled.is_set() and not self._forbidden:
                    self._publish(report)
            if not self._follow or inquiry.cancelled.wait(timings.metrics_refresh) or self._wanted != inquiry.node:
                return

    def _publish(self, report: KubeletReport) -> None:
        at, now = self._connection.now(), time.monotonic()
        self._held[report.name] = (now, report.errors)
        oldest = now - _KEPT_FOR * self._signals.timings.metrics_refresh
        left = [node for node, (arrived, _) in self._held.items() if arrived < oldest and self._follow]
        for node in left:
            del self._held[node]
        coverage = Coverage(State.PARTIAL, since=at, nodes=frozenset(self._held), polled=self._follow)
        errors = {node: own for node, (_, own) in self._held.items()}
        self._emit(Removed(KUBELET_REPORTS, left, at))
        self._emit(Put(KUBELET_REPORTS, [report], at))
        self._emit(Health(KUBELET_REPORTS, without_silent(coverage, errors), at))

    def _ask_all(self) -> None:
        errors = {}
        try:
            for report in all_reports(self._connection, self._signals):
                errors[report.name] = report.errors
                self._emit(Put(KUBELET_REPORTS, [report], self._connection.now(), listed=True))
        except InspectorError as error:
            self._fail(error)
        else:
            self._emit(Health(KUBELET_REPORTS, without_silent(COMPLETE, errors), self._connection.now()))

    def _fail(self, error: InspectorError) -> None:
        with self._publishing:
            self._forbidden = isinstance(error, ProxyForbiddenError)
            state, at = State.FORBIDDEN if self._forbidden else State.NOT_COLLECTED, self._connection.now()
            self._emit(Health(KUBELET_REPORTS, Coverage(state, str(error), at), at))
