"""Pods, with kubectl's STATUS, READY and RESTARTS and the scheduler's requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from inspector.analysis.kubelet.pod_sources import pod_source
from inspector.analysis.kubelet.usage import pod_usage
from inspector.analysis.nodes.liveness import liveness
from inspector.analysis.pods.allocation import Amounts, pod_limits, pod_requests, release_of
from inspector.analysis.pods.status import PodSummary, in_trouble, summarize
from inspector.analysis.volumes.facts import volume_facts
from inspector.audit.finding import Finding
from inspector.model.kinds import NODES, POD_METRICS, PODS, AnyKind
from inspector.model.meta import split_key
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.units import age, epoch, resource_amount, rfc3339
from inspector.store.dirty import Output
from inspector.views import usage
from inspector.views.base import Column, Link, View, ViewContext, Want
from inspector.views.cells import NONE, Cell, Span, Tone, marked, some

_ON_THE_WAY = ("Pending", "ContainerCreating", "PodInitializing", "Terminating", "Running", "SchedulingGated")


@dataclass(slots=True)
class PodRow:
    """A pod, with what its cells share."""

    pod: Pod
    summary: PodSummary
    troubled: bool
    release: int | None  # the minor version of its node


def _name(row: PodRow, context: ViewContext) -> Cell:
    return marked(row.pod.name, max((each.severity for each in VIEW.findings(row, context)), default=None))


def _status(row: PodRow, _: ViewContext) -> Cell:
    status = row.summary.status
    if not row.troubled:
        return Span(status, Tone.DIM if row.pod.finished else Tone.PLAIN)
    initializing = status.startswith("Init:") and status.removeprefix("Init:")[:1].isdigit()
    return Span(status, Tone.WARN if initializing or status in _ON_THE_WAY else Tone.BAD)


def _restarts(row: PodRow, context: ViewContext) -> Cell:
    summary = row.summary
    if summary.restarts and summary.last_restart:
        return f"{summary.restarts} ({age(summary.last_restart, context.now)} ago)"
    return str(summary.restarts)


def _amount(title: str, resource: str, of: Callable[[Pod, int | None], Amounts], **options: Any) -> Column[PodRow]:
    def amount(row: PodRow, _: ViewContext) -> int | None:
        return of(row.pod, row.release).get(resource)

    def cell(row: PodRow, context: ViewContext) -> Cell:
        value = amount(row, context)
        # A finished pod holds nothing.
        tone = Tone.DIM if row.pod.finished else Tone.PLAIN
        return NONE if value is None else Span(resource_amount(resource, value), tone)

    return Column(title, cell, sort=amount, descending=True, right=True, **options)


def _owner(pod: Pod) -> str | None:
    owner = pod.metadata.controller
    return f"{owner.kind}/{owner.name}" if owner else None


def _claims(pod: Pod) -> list[str]:
    return [split_key(key)[1] for key in pod.claim_keys()]


class Pods(View[PodRow]):
    """The table of pods."""

    name = "pods"
    rows_are_subjects = True
    kinds = (PODS,)
    follows = (Output.FINDINGS, NODES)
    columns = (
        Column(
            "NAMESPACE",
            lambda row, _: row.pod.metadata.namespace,
            priority=1,
            width=20,
            value=attrgetter("pod.metadata.namespace"),
        ),
        Column("NAME", _name, sort=lambda row, _: row.pod.name, priority=0, width=44, value=attrgetter("pod.name")),
        Column(
            "NODE",
            lambda row, _: row.pod.spec.node_name or NONE,
            priority=1,
            names_node=True,
            value=lambda row: row.pod.spec.node_name or None,
        ),
        Column("READY", lambda row, _: f"{row.summary.ready}/{row.summary.containers}", priority=2),
        Column("STATUS", _status, priority=0, width=26, value=attrgetter("summary.status")),
        Column(
            "RESTARTS",
            _restarts,
            sort=lambda row, _: row.summary.restarts,
            descending=True,
            priority=3,
            fields=("restarts", "lastRestart"),
            value=attrgetter("summary.restarts"),
        ),
        _amount("CPU REQ", "cpu", pod_requests, priority=4, fields=("cpuRequestMillis",)),
        usage.pod_column("cpu", attrgetter("pod")),
        _amount("MEM REQ", "memory", pod_requests, priority=4, fields=("memoryRequestBytes",)),
        usage.pod_column("memory", attrgetter("pod")),
        _amount("CPU LIM", "cpu", pod_limits, wide=True, fields=("cpuLimitMillis",)),
        _amount("MEM LIM", "memory", pod_limits, wide=True, fields=("memoryLimitBytes",)),
        Column("QOS", lambda row, _: row.pod.status.qos_class or NONE, priority=9),
        Column(
            "OWNER", lambda row, _: _owner(row.pod) or NONE, priority=8, width=30, value=lambda row: _owner(row.pod)
        ),
        Column("CLAIMS", lambda row, _: some(_claims(row.pod)) or NONE, descending=True, priority=6, width=24),
        Column("SOURCE", lambda row, _: pod_source(row.pod), wide=True),
        Column(
            "NOMINATED", lambda row, _: row.pod.status.nominated_node_name or NONE, wide=True, fields=("nominatedNode",)
        ),
        Column("IP", lambda row, _: row.pod.status.pod_ip or NONE, wide=True),
        Column(
            "AGE",
            lambda row, context: age(row.pod.metadata.creation_timestamp, context.now),
            sort=lambda row, _: epoch(row.pod.metadata.creation_timestamp),
            priority=5,
            fields=("created",),
        ),
    )
    fields = (
        "namespace",
        "name",
        "node",
        "status",
        "ready",
        "restarts",
        "cpuRequestMillis",
        "memoryRequestBytes",
        *usage.USAGE_FIELDS,
        "source",
        "nominatedNode",
        "qos",
        "owner",
        "claims",
        "ip",
        "created",
        "cpuLimitMillis",
        "memoryLimitBytes",
        "lastRestart",
    )

    def wants(self, node: str | None) -> list[Want]:
        return [(PODS, node)]

    def usage_wants(self, node: str | None) -> list[Want]:
        return usage.usage_wants(POD_METRICS, node)

    def rows(self, context: ViewContext, node: str) -> Sequence[PodRow]:
        release = release_of(context.store, node)
        return [PodRow(pod, summarize(pod), in_trouble(pod), release) for pod in context.store.on_node(PODS, node)]

    def key(self, row: PodRow) -> str:
        return row.pod.key

    def record(self, row: PodRow, context: ViewContext) -> dict[str, Any]:
        pod, summary, requests = row.pod, row.summary, pod_requests(row.pod, row.release)
        limits = pod_limits(pod, row.release)
        return {
            "namespace": pod.metadata.namespace,
            "name": pod.name,
            "node": pod.spec.node_name or None,
            "status": summary.status,
            "ready": f"{summary.ready}/{summary.containers}",
            "restarts": summary.restarts,
            "cpuRequestMillis": requests.get("cpu", 0),
            "memoryRequestBytes": requests.get("memory", 0),
            **usage.usage_record(pod_usage(context.store, pod, context.now)),
            "source": pod_source(pod),
            "nominatedNode": pod.status.nominated_node_name or None,
            "qos": pod.status.qos_class or None,
            "owner": _owner(pod),
            "claims": _claims(pod),
            "ip": pod.status.pod_ip or None,
            "created": rfc3339(pod.metadata.creation_timestamp),
            "cpuLimitMillis": limits.get("cpu"),
            "memoryLimitBytes": limits.get("memory"),
            "lastRestart": rfc3339(summary.last_restart) if summary.restarts else None,
        }

    def words(self, row: PodRow) -> str:
        pod = row.pod
        facts = (pod.spec.node_name, row.summary.status, pod.status.pod_ip, _owner(pod) or "", *_claims(pod))
        return " ".join((pod.key, *facts))

    def order(self, row: PodRow) -> Any:
        """Trouble first, and among it the stateful pods; finished pods last."""
        pod = row.pod
        stateful_trouble = row.troubled and not pod.finished and bool(pod.claim_keys())
        return pod.finished, not (row.troubled or pod.finished), not stateful_trouble, pod.metadata.namespace, pod.name

    def faulty(self, row: PodRow) -> bool:
        return row.troubled

    def namespace(self, row: PodRow) -> str:
        return row.pod.metadata.namespace

    def subject(self, row: PodRow) -> tuple[AnyKind, str]:
        return PODS, row.pod.key

    def link(self, row: PodRow, context: ViewContext) -> Link | None:
        """To its volume: one that is not attached, if there is one."""
        node, key = row.pod.spec.node_name, row.pod.key
        used = [each for each in volume_facts(context.store, node).values() if any(pod.key == key for pod in each.pods)]
        used.sort(key=lambda each: (not each.unbound and (bool(each.attached) or not each.desired), each.id))
        return Link(node, "volumes", used[0].id) if used else None

    def findings(self, row: PodRow, context: ViewContext) -> Sequence[Finding]:
        return context.auditor.about(row.pod.spec.node_name, ObjectRef("pod", row.pod.key))

    def detail(self, row: PodRow, context: ViewContext) -> list[Cell]:
        status = row.pod.status
        waits = (each.state.waiting for each in status.init_container_statuses + status.container_statuses)
        messages = [wait.message for wait in waits if wait and wait.message]
        messages += [each.message for each in status.conditions if each.type == "PodScheduled" and each.message]
        return [Span(message, Tone.DIM) for message in messages[:1]] or usage.pod_usage_line(context, row.pod)

    def preface(self, context: ViewContext, node: str) -> list[Cell]:
        if liveness(context.store, node, context.now).unresponsive:
            return [Span("The kubelet is silent: these statuses are the last that it reported.", Tone.WARN)]
        return []


VIEW = Pods()
