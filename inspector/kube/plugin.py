"""Runs an exec credential plugin, and decides when it gets the terminal."""

import base64
import contextlib
import functools
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from inspector.background import processes
from inspector.background.threads import spawn
from inspector.kube import kuberc
from inspector.kube.errors import CredentialError
from inspector.kube.kubeconfig import Target
from inspector.kube.kubeconfig_file import ExecPlugin
from inspector.kube.scrub import remember, scrub

log = logging.getLogger(__name__)

TerminalHook = Callable[[], contextlib.AbstractContextManager[object]]

_PATIENCE = 180.0  # long enough for a login in the browser
_LEAST_PATIENCE = 10.0  # cloud tools need seconds to start, however short --request-timeout is
_QUIET_SECONDS = 2.0
_OUTPUT_LIMIT = 1 << 20


class PluginCancelledError(CredentialError):
    """The user, or the time limit, stopped the plugin."""


@dataclass(slots=True)
class PluginWait:
    """A plugin that is running now."""

    command: str
    since: float = field(default_factory=time.monotonic)
    stderr: bytearray = field(default_factory=bytearray, repr=False)

    @property
    def output(self) -> str:
        """The end of what it has told the user, such as a URL to open. Untrusted text."""
        return scrub(self.stderr.decode(errors="replace")).strip()[-1500:]


class PluginRunner:
    """Runs credential plugins, one at a time: the caller holds a lock."""

    def __init__(self, request_timeout: float | None) -> None:
        self.terminal: TerminalHook | None = None
        self.waiting: PluginWait | None = None
        self._request_timeout = request_timeout
        self._cancelled = threading.Event()
        self._kill: Callable[[], None] | None = None
        self._prompt_failed = False

    def cancel(self) -> None:
        self._cancelled.set()
        if kill := self._kill:
            kill()

    def run(self, plugin: ExecPlugin, target: Target) -> bytes:
        """Runs the plugin, if the user's kuberc allows it, and gives its standard output."""
        kuberc.check_plugin(plugin.command)
        self._cancelled.clear()
        may_prompt = plugin.interactive_mode != "Never" and os.isatty(0)
        if plugin.interactive_mode == "Always" and not may_prompt:
            raise CredentialError(f"the credential plugin {_name(plugin)} needs a terminal (interactiveMode: Always)")
        terminal = self.terminal
        if terminal is None or not may_prompt:
            return self._run(plugin, target, interactive=may_prompt)

        # Most plugins renew without a word, so the screen is given up only after a silent try has failed,
        # and only once per outage.
        failure = CredentialError(f"the credential plugin {_name(plugin)} got no login: switch context to try again")
        if plugin.interactive_mode != "Always":
            try:
                output = self._run(plugin, target, interactive=False)
            except PluginCancelledError:
                raise
            except CredentialError as error:
                failure = error
            else:
                self._prompt_failed = False
                return output
        if self._prompt_failed:
            raise failure
        self._prompt_failed = True
        with terminal(), contextlib.suppress(CredentialError):
            output = self._run(plugin, target, interactive=True)
            self._prompt_failed = False
        if self._prompt_failed:
            raise failure
        return output

    def _run(self, plugin: ExecPlugin, target: Target, *, interactive: bool) -> bytes:
        # In a session of its own, a plugin cannot open /dev/tty and write over the app.
        detached = self.terminal is not None and not interactive
        wait, stdout = PluginWait(_name(plugin)), bytearray()
        log.info("running the credential plugin %s, interactive=%s", wait.command, interactive)
        process = _start(plugin, target, interactive=interactive, detached=detached)
        self._kill = kill = functools.partial(processes.kill, process, group=detached)
        self.waiting = wait
        try:
            stdout_reader = _collect(process.stdout, stdout)
            stderr_reader = _collect(process.stderr, wait.stderr)
            self._wait(process, stdout_reader, wait, interactive=interactive)
            stderr_reader.join(0.5)  # a browser that the plugin opened may hold this pipe for ever
        except BaseException:
            if interactive:  # it got the same Ctrl-C, and may have to switch the terminal's echo back on
                with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                    process.wait(0.5)
            kill()
            raise
        finally:
            self.waiting = self._kill = None
            process.wait()
        if process.returncode:
            _remember_credentials(stdout)
            said = f": {wait.output}" if wait.output else ""
            raise CredentialError(f"the credential plugin {wait.command} failed with status {process.returncode}{said}")
        return bytes(stdout)

    def _wait(
        self, process: subprocess.Popen[bytes], reader: threading.Thread, wait: PluginWait, *, interactive: bool
    ) -> None:
        limit = _PATIENCE
        if self._request_timeout and not os.isatty(0):
            limit = max(self._request_timeout, _LEAST_PATIENCE)
        shown: int | None = None
        while not self._cancelled.is_set():
            reader.join(0.1)
            with contextlib.suppress(subprocess.TimeoutExpired):
                if not reader.is_alive():
                    process.wait(0.1)
                    break
            elapsed = time.monotonic() - wait.since
            if interactive or elapsed < _QUIET_SECONDS:
                continue
            if elapsed > limit:
                said = f": {wait.output}" if wait.output else ""
                raise PluginCancelledError(f"the credential plugin {wait.command} did not finish in {limit:g}s{said}")
            if self.terminal is None:
                shown = _relay(wait, shown)
        if self._cancelled.is_set():
            raise PluginCancelledError(f"the credential plugin {wait.command} was cancelled")


def _name(plugin: ExecPlugin) -> str:
    return os.path.basename(plugin.command)


def _start(plugin: ExecPlugin, target: Target, *, interactive: bool, detached: bool) -> subprocess.Popen[bytes]:
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(target)
    request = json.dumps({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}, default=str)
    try:
        program = _find(plugin.command)
        return subprocess.Popen(
            [program, *plugin.args],
            env={**os.environ, **{item.name: item.value for item in plugin.env}, "KUBERNETES_EXEC_INFO": request},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            bufsize=0,
            start_new_session=detached,
        )
    except FileNotFoundError:
        hint = f"\n{plugin.install_hint.strip()}" if plugin.install_hint else ""
        raise CredentialError(f"the credential plugin {plugin.command} is not installed{hint}") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "its arguments or environment are not valid")
        raise CredentialError(f"cannot run the credential plugin {plugin.command}: {cause}") from None


def _find(command: str) -> str:
    """As in Go, a bare name is looked up on our own PATH, not the plugin's, and never in the current folder."""
    found = shutil.which(command)
    if os.path.dirname(command):
        return found or command
    if found is None:
        raise FileNotFoundError(command)
    if not os.path.isabs(found):
        raise CredentialError(f"the credential plugin {command} is not run from the current folder: give its path")
    return found


def _cluster_info(target: Target) -> dict[str, Any]:
    cluster = target.cluster_entry
    extensions = {item.name: item.extension for item in cluster.extensions}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(target.authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    given = {name: value for name, value in info.items() if value}
    return {**given, "config": extensions.get("client.authentication.k8s.io/exec")}


def _collect(pipe: IO[bytes] | None, into: bytearray) -> threading.Thread:
    def read() -> None:
        if pipe:
            with pipe:
                while data := pipe.read(65536):
                    into.extend(data[: _OUTPUT_LIMIT - len(into)])

    return spawn("plugin-output", read)


def _relay(wait: PluginWait, shown: int | None) -> int:
    """Pass on the whole lines that a slow plugin has printed since byte `shown`: they may say where to log in."""
    if shown is None:
        print(f"Waiting for the credential plugin {wait.command}. Ctrl-C cancels.", file=sys.stderr, flush=True)
    end = wait.stderr.rfind(b"\n") + 1
    for line in scrub(wait.stderr[shown:end].decode(errors="replace")).splitlines():
        print("".join(filter(str.isprintable, line)), file=sys.stderr, flush=True)
    return end


def _remember_credentials(stdout: bytearray) -> None:
    """A plugin that fails late may have printed a credential, and repeated it in its error."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        status = json.loads(stdout)["status"]
        remember(status.get("token"), status.get("clientKeyData"))
