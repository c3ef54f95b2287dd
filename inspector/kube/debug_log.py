"""The debug log of `--log-file`. Without that flag, logging and warnings go nowhere: they would wreck the screen."""

import logging
import os
import platform
import sys
import threading
import traceback

from inspector import __version__
from inspector.kube.scrub import scrub
from inspector.model.errors import InputError
from inspector.model.secrets import mask_secrets
from inspector.model.text import visible_lines

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # or a crash before `set_up_logging` would be printed twice


class _ScrubbingFormatter(logging.Formatter):
    """Formats an entry without secrets."""

    def format(self, record: logging.LogRecord) -> str:
        lines = scrub(super().format(record)).split("\n")
        if record.exc_info or not record.name.startswith("inspector"):
            lines = list(map(mask_secrets, lines))
        # Indented and escaped, so that text from a cluster can neither forge an entry nor steer a pager.
        return "\n    ".join(line if line.isprintable() else ascii(line)[1:-1] for line in lines)


def crash_report(error: BaseException) -> str:
    """Writes a crash's traceback to the log, and gives it as text to show. Neither has variables or secrets."""
    lines = "".join(traceback.format_exception(error)).rstrip().split("\n")
    report = scrub("\n".join(map(mask_secrets, lines)))
    log.error("crashed: %s", report)
    return report


def _report_thread_crash(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_value is not None:
        print(visible_lines(crash_report(crash.exc_value)), file=sys.stderr)


def set_up_logging(log_file: str | os.PathLike[str] | None) -> None:
    """Call once, before connecting. Modules log through `logging.getLogger(__name__)`."""
    threading.excepthook = _report_thread_crash
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk would otherwise print the unscrubbed record
    if log_file is None:
        logging.basicConfig(handlers=[logging.NullHandler()], force=True)
        return
    try:
        os.close(os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
        handler = logging.FileHandler(log_file, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the log file {log_file}: {error.strerror}") from None
    handler.setFormatter(_ScrubbingFormatter("%(asctime)s %(levelname)s %(threadName)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # Libraries log only their warnings. Below that, urllib3 logs whole URLs, and one for --manifests may be signed.
    logging.getLogger("inspector").setLevel(logging.DEBUG)
    log.info("kube-node-inspector %s, Python %s, %s", __version__, platform.python_version(), platform.platform())
