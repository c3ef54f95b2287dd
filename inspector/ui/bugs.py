"""What happens when our own code fails for one row, page or command: the rest of the app goes on."""

import logging

_log = logging.getLogger(__name__)


def report_bug(what: str, error: Exception) -> str:
    """Log the traceback, and return a sentence for the user. The error's text may quote a secret, so it is left out."""
    _log.error("%s failed", what, exc_info=error)
    return f"{what} failed ({type(error).__name__}). This is a bug; --log-file records the details."
