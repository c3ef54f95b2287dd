"""The keys and commands that open logs."""

import os
import re
import time
from dataclasses import replace

from inspector.analysis.volumes.states import NodeVolume
from inspector.files.output import atomic_file
from inspector.model.errors import InputError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import NodeLog
from inspector.model.pod import Pod
from inspector.model.units import counted
from inspector.queries.logs.roster import Roster
from inspector.queries.logs.targets import STREAM_LIMIT, all_containers, container_names, one_container
from inspector.ui.app_context import AppContext
from inspector.ui.logs.pane import LogPane
from inspector.ui.prompt import Prompt

_DRAIN_SECONDS = 0.1


def logs(app: AppContext) -> None:
    """Of the marked or selected pods; on any other row, of all pods of the marked or selected nodes."""
    selected, store = app.selected, app.session.store
    _require_logs(app)
    subjects = [selected.subject]
    if selected.view and selected.marked:
        subjects = [selected.view.subject(row) for row in selected.marked]
    keys = dict.fromkeys(subject[1] for subject in subjects if subject and subject[0] is PODS)
    if isinstance(selected.row, NodeVolume):
        keys = dict.fromkeys(pod.key for row in selected.marked or [selected.row] for pod in row.facts.pods)
    if keys:
        pods = [pod for key in keys if (pod := store.pods.get(key)) and pod.spec.node_name]
        if not pods:
            raise InputError("no pod here is on a node, so there are no logs")
        _PodLogs(app, pods)
    elif selected.nodes:
        _MergedLogsOfNodes(app, selected.nodes)
    else:
        raise InputError("select a pod or a node")


def node_log(app: AppContext) -> None:
    node = app.selected.node
    _require_logs(app)
    if node is None:
        raise InputError("select a node")
    pane, request = _open(app), NodeLog(node)

    def read(query: str = "") -> None:
        nonlocal request
        request = replace(request, query=query.strip() or request.query)
        pane.read(f"Log of {request.query} on {node}", [request])

    hint = "a service such as containerd, or a file such as /var/log/syslog"
    pane.keys |= {
        "r": ("reload", read),
        "s": ("service", lambda: app.ask(Prompt("log of ", read, hint=hint, history="node-log"))),
    }
    read()


class _PodLogs:
    def __init__(self, app: AppContext, pods: list[Pod]) -> None:
        self._app, self._pods = app, pods
        self._previous = False
        names = [] if len(pods) > 1 else container_names(pods[0])
        self._choices = names if len(names) == 1 else [*names, ""]  # the empty one is all of them
        self._pane = _open(app)
        self._pane.keys["p"] = ("previous", self._toggle_previous)
        if len(self._choices) > 1:
            self._pane.keys["c"] = ("container", self._next_container)
        self._read()

    def _toggle_previous(self) -> None:
        self._previous ^= True
        self._read()

    def _next_container(self) -> None:
        self._choices.append(self._choices.pop(0))
        self._read()

    def _read(self) -> None:
        pods = [self._app.session.store.pods.get(pod.key, pod) for pod in self._pods]
        if container := self._choices[0]:
            request = one_container(pods[0], container, previous=self._previous)
            self._pane.read(f"{_title(self._previous)} {pods[0].key} {container} on {request.node}", [request])
        else:
            subject = pods[0].key if len(pods) == 1 else counted(len(pods), "pod")
            _read_merged(self._pane, subject, pods, previous=self._previous)


class _MergedLogsOfNodes:
    """Pods that start join in, and those that are deleted give up their streams."""

    def __init__(self, app: AppContext, nodes: list[str]) -> None:
        self._session, self._nodes = app.session, nodes
        self._where = f"on {', '.join(nodes)}"
        self._roster: Roster | None = None  # None while previous logs are shown
        self._followed: list[Pod] | None = None
        self._pane = _open(app)
        self._pane.keys["p"] = ("previous", self._toggle_previous)
        self._pane.on_tick = self._follow
        self._toggle_previous()

    def _pods(self) -> list[Pod]:
        store, namespace = self._session.store, self._session.options.namespace
        pods = (pod for node in self._nodes for pod in store.on_node(PODS, node))
        return [pod for pod in pods if namespace in (None, pod.metadata.namespace)]

    def _toggle_previous(self) -> None:
        if self._roster is None:
            self._pane.read("", (), merged=True)
            self._roster, self._followed = Roster(self._pane.reader, self._pods()), None
            self._follow()
        else:
            self._roster = None
            _read_merged(self._pane, f"pods {self._where}", self._pods(), previous=True)

    def _follow(self) -> None:
        roster, pane = self._roster, self._pane
        if roster is None or (pods := self._pods()) == self._followed:
            return
        self._followed = pods
        roster.update(pods)
        containers = counted(len(pane.reader.requests), "container")
        pane.title = f"Logs of {counted(roster.pod_count, 'pod')} {self._where}, {containers}"
        pane.note = _left_out(roster.left_out) if roster.pod_count else "No running pod is known here."


def _read_merged(pane: LogPane, subject: str, pods: list[Pod], *, previous: bool) -> None:
    wanted = all_containers(pods, previous=previous)
    requests = wanted[:STREAM_LIMIT]
    note = _left_out(len(wanted) - len(requests)) if requests else "No container here has restarted."
    pane.read(f"{_title(previous)} {subject}, {counted(len(requests), 'container')}", requests, merged=True, note=note)


def _title(previous: bool) -> str:
    return "Previous logs of" if previous else "Logs of"


def _left_out(count: int) -> str:
    return f"At most {STREAM_LIMIT} containers are read, troubled pods first: {count:,} are left out." if count else ""


def _require_logs(app: AppContext) -> None:
    source = app.session.source
    if source.stored:
        raise UnavailableError(f"a {source.origin.noun} holds no logs")


def _open(app: AppContext) -> LogPane:
    pane = LogPane(app.session.source)

    def drain() -> None:
        if pane.drain():
            app.later(pane.invalidate)

    pane.on_close = app.textual.set_interval(_DRAIN_SECONDS, drain).stop
    pane.keys["ctrl+s"] = ("save", lambda: _save(app, pane))
    app.open(pane)
    return pane


def _save(app: AppContext, pane: LogPane) -> None:
    text, count = pane.ring.as_text(), len(pane.ring.shown)
    name = re.sub(r"[^a-z0-9]+", "-", pane.title.lower().replace(" of ", " "))[:80].strip("-")

    def write(path: str) -> str:
        with atomic_file(path, overwrite=False) as file:
            file.writelines(line.encode() for line in text)
        return f"Saved {counted(count, 'line')} to {path}. Logs are not redacted."

    def submit(typed: str) -> None:
        path = os.path.abspath(os.path.expanduser(typed.strip()))
        app.in_background(lambda: write(path), app.say)

    app.ask(Prompt("save to ", submit, text=f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.log"))
