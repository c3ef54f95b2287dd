"""Takes new credentials from a changed kubeconfig, but never another cluster."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace

from inspector.background.file_changes import Stamp, stamp, watch_paths
from inspector.kube import kubeconfig
from inspector.kube.credentials import Credentials, active_plugin
from inspector.kube.kubeconfig import Target
from inspector.kube.options import ConnectionOptions
from inspector.kube.plugin import PluginRunner
from inspector.kube.tls import certificates_in
from inspector.model.errors import InspectorError

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 5


class Renewal:
    """Holds the credentials of a connection, and replaces them when their files change."""

    def __init__(self, options: ConnectionOptions, target: Target, plugins: PluginRunner) -> None:
        self.credentials = Credentials(target, plugins)
        self._on_notice: Callable[[str], None] = lambda _: None
        self._options = options
        self._plugins = plugins
        self._selected = target.context
        self._stamps = _stamps(target)
        self._lock = threading.Lock()

    def watch(self, on_notice: Callable[[str], None], stop: threading.Event) -> None:
        self._on_notice = on_notice
        watch_paths(
            "kubeconfig", lambda: self.credentials.target.files, self.check, stop, recheck_seconds=_RECHECK_SECONDS
        )

    def check(self) -> None:
        """Read the files again if they have changed."""
        with self._lock:
            stamps = _stamps(self.credentials.target)
            if stamps == self._stamps:
                return
            self._stamps = stamps
            notice = self._reload()
        if notice:
            log.info("%s", notice)
            self._on_notice(notice)

    def _reload(self) -> str | None:
        old = self.credentials.target
        try:
            selected = kubeconfig.selected_context(self._options)
            pinned = self._options if old.in_cluster else replace(self._options, context=old.context)
            new = kubeconfig.resolve(pinned)
        except InspectorError as error:
            return f"The kubeconfig changed and cannot be used, so the old settings stay: {error}"
        if not _same_cluster(old, new):
            # The new credentials are for that other cluster, and must not be sent to this one.
            return f"The kubeconfig now points {old.context} at another cluster. Still connected to {old.server}."
        if new != old or not active_plugin(new.user_entry):  # a plugin's credential stays, to spare a login
            self.credentials = Credentials(new, self._plugins)
        moved, self._selected = selected != self._selected, selected
        if moved and selected and selected != old.context:
            return f"The kubeconfig's current context is now {selected}. Still connected to {old.context}."
        if new.user != old.user:
            return f"The kubeconfig changed: now connecting as the user {new.user}."
        return None


def _stamps(target: Target) -> list[Stamp | None]:
    return [stamp(file) if os.path.isfile(file) else None for file in target.files]


def _same_cluster(old: Target, new: Target) -> bool:
    """A cluster rebuilt at the same address has all new CAs, while a rotation keeps the old one for a time."""
    same_trust = old.authority == new.authority or bool(
        set(certificates_in(old.authority)) & set(certificates_in(new.authority))
    )
    routes = {(target.cluster_entry.proxy_url, target.cluster_entry.tls_server_name) for target in (old, new)}
    return (old.cluster, old.server) == (new.cluster, new.server) and same_trust and len(routes) == 1
