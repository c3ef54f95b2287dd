"""The optional bell or desktop notice for a new critical finding."""

import shutil
import subprocess
import time
from functools import partial

from inspector.audit.finding import Finding, Severity
from inspector.model.refs import ObjectRef
from inspector.model.text import visible
from inspector.store.dirty import Output
from inspector.ui.app_context import AppContext
from inspector.views.cells import Tone

_QUIET_SECONDS = 30.0  # an outage raises findings for minutes, and one notice tells of all that came meanwhile
_LONGEST_NOTICE = 200
_TITLE = "kube-node-inspector"
_APPLE_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class CriticalAlerts:
    """Tells of critical findings that were not there when the audit first settled."""

    def __init__(self, app: AppContext) -> None:
        self._app = app
        self._known: set[tuple[str, str, ObjectRef]] | None = None
        self._changed = app.session.store.subscribe([Output.FINDINGS])
        self._quiet_until = 0.0

    def check(self) -> None:
        app, session = self._app, self._app.session
        ways = session.config.settings.alert
        if not ways or session.source.stored:
            self._known = None
            return
        if (self._known is not None and not self._changed) or time.monotonic() < self._quiet_until:
            return
        session.store.take(self._changed)
        current = {(each.rule, each.node, each.object): each for each in self._critical_findings()}
        known, self._known = self._known, set(current)
        if known is None or not (new := [finding for key, finding in current.items() if key not in known]):
            return
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        start = "A new critical finding" if len(new) == 1 else f"{len(new):,} new critical findings. The first"
        text = visible(f"{start}: {new[0].text(session.now())}")
        app.later(app.say, text, Tone.BAD)
        if "bell" in ways:
            app.textual.bell()
        if "desktop" in ways:
            title = visible(f"{_TITLE}: {session.source.origin.name}")
            app.in_background(partial(notify_desktop, title, text[:_LONGEST_NOTICE]), self._report_failure)

    def _critical_findings(self) -> list[Finding]:
        session = self._app.session
        selection, namespace = session.selection(), session.options.namespace
        return [
            each
            for each in session.auditor.findings()
            if each.severity is Severity.CRITICAL
            and (not each.node or selection.has_node(session.store, each.node))
            and (not namespace or not each.namespaces or namespace in each.namespaces)
        ]

    def _report_failure(self, sent: bool) -> None:
        if not sent:
            self._app.textual.bell()
            self._app.say("No desktop notice could be shown with notify-send or osascript.", Tone.WARN)


def notify_desktop(title: str, text: str) -> bool:
    """Show a notice on this machine's desktop. The text is an argument, and never part of a script."""
    if shutil.which("notify-send"):
        # Notification servers read the body as markup.
        command = ["notify-send", "--", title, text.replace("&", "&amp;").replace("<", "&lt;")]
    else:
        command = ["osascript", *(word for line in _APPLE_SCRIPT for word in ("-e", line)), title, text]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
