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
from inspector.model.text import visible_lines


class _ScrubbingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = scrub(super().format(record)).split("\n")
        # Indented and escaped, so that text from a cluster can neither forge an entry nor steer a pager.
        return "\n    ".join(line if line.isprintable() else ascii(line)[1:-1] for line in lines)


def _report_crash(crash: threading.ExceptHookArgs) -> None:
    report = "".join(traceback.format_exception(crash.exc_value)).rstrip()
    logging.getLogger(__name__).error("%s", report)
    print(visible_lines(scrub(report)), file=sys.stderr)


def set_up_logging(log_file: str | os.PathLike[str] | None) -> None:
    """Call once, before connecting. Modules log through `logging.getLogger(__name__)`."""
    threading.excepthook = _report_crash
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
    for name in ("inspector", "urllib3.connectionpool"):
        logging.getLogger(name).setLevel(logging.DEBUG)
    logging.getLogger(__name__).info(
        "kube-node-inspector %s, Python %s, %s", __version__, platform.python_version(), platform.platform()
    )
