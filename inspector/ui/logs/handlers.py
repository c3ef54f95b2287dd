"""The keys and commands that open logs."""

import os
import re
import time
from dataclasses import replace

from inspector.model.errors import InputError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import NodeLog
from inspector.model.pod import Pod
from inspector.model.units import counted
from inspector.runtime.logs.targets import STREAM_LIMIT, all_containers, container_names, one_container
from inspector.snapshot.output import whole_file
from inspector.ui.app import InspectorApp
from inspector.ui.logs.pane import LogPane
from inspector.ui.prompt import Prompt

_DRAIN_SECONDS = 0.1


def logs(app: InspectorApp) -> None:
    """Of the marked or selected pods; on any other row, of all pods of the marked or selected nodes."""
    here, store = app.here, app.session.store
    _require_logs(app)
    subjects = [here.view.subject(row) for row in here.marked] if here.view and here.marked else [here.subject]
    keys = dict.fromkeys(subject[1] for subject in subjects if subject and subject[0] is PODS)
    if here.view and here.view.name == "volumes":
        keys = dict.fromkeys(pod.key for row in here.marked or [here.row] for pod in row.facts.pods)
    if keys:
        pods, title = [store.pods[key] for key in keys if key in store.pods], counted(len(keys), "pod")
    elif here.nodes:
        namespace = app.session.options.namespace
        pods = [pod for node in here.nodes for pod in store.on_node(PODS, node)]
        pods = [pod for pod in pods if namespace in (None, pod.metadata.namespace) and not pod.finished]
        title = f"{counted(len(pods), 'pod')} on {', '.join(here.nodes)}"
    else:
        raise InputError("select a pod or a node")
    pods = [pod for pod in pods if pod.spec.node_name]
    if not pods:
        raise InputError("no pod here is on a node, so there are no logs" if keys else "no running pod is known here")
    _PodLogs(app, pods, title, merged=len(keys) != 1)


def node_log(app: InspectorApp) -> None:
    node = app.here.node
    _require_logs(app)
    if node is None:
        raise InputError("select a node")
    pane, request = _open(app), NodeLog(node)

    def read(query: str = "") -> None:
        nonlocal request
        request = replace(request, query=query.strip() or request.query)
        pane.read(f"Log of {request.query} on {node}", [request])

    hint = "a service such as containerd, or a file such as /var/log/syslog"
    pane.keys |= {"r": ("reload", read), "s": ("service", lambda: app.ask(Prompt("log of ", read, hint=hint)))}
    read()


class _PodLogs:
    def __init__(self, app: InspectorApp, pods: list[Pod], title: str, *, merged: bool) -> None:
        self._app, self._pods, self._title = app, pods, title
        self._previous = False
        names = [] if merged else container_names(pods[0])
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
        title, container = "Previous logs of" if self._previous else "Logs of", self._choices[0]
        if container:
            request = one_container(pods[0], container, previous=self._previous)
            self._pane.read(f"{title} {pods[0].key} {container} on {request.node}", [request])
            return
        requests, left_out = all_containers(pods, previous=self._previous)
        note = "" if requests else "No container here has restarted."
        if left_out:
            note = f"At most {STREAM_LIMIT} containers are read, troubled pods first: {left_out:,} are left out."
        subject = pods[0].key if len(self._choices) > 1 else self._title
        self._pane.read(f"{title} {subject}, {counted(len(requests), 'container')}", requests, merged=True, note=note)


def _require_logs(app: InspectorApp) -> None:
    origin = app.session.source.origin
    if origin.type in ("file", "recording"):
        raise UnavailableError(f"a {origin.type} holds no logs")


def _open(app: InspectorApp) -> LogPane:
    pane = LogPane(app.session.source)

    def drain() -> None:
        if pane.drain():
            app.attempt(pane.invalidate)

    pane.on_close = app.set_interval(_DRAIN_SECONDS, drain).stop
    pane.keys["ctrl+s"] = ("save", lambda: _save(app, pane))
    app.open(pane)
    return pane


def _save(app: InspectorApp, pane: LogPane) -> None:
    text, count = pane.ring.as_text(), len(pane.ring.shown)
    name = re.sub(r"[^a-z0-9]+", "-", pane.title.lower().replace(" of ", " "))[:80].strip("-")

    def write(path: str) -> str:
        with whole_file(path, overwrite=False) as file:
            file.writelines(line.encode() for line in text)
        return f"Saved {counted(count, 'line')} to {path}. Logs are not redacted."

    def submit(typed: str) -> None:
        path = os.path.abspath(os.path.expanduser(typed.strip()))
        app.in_background(lambda: write(path), app.say)

    app.ask(Prompt("save to ", submit, text=f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.log"))
