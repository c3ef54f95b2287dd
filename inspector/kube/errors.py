"""The ways a request fails. Messages are short, name the cause and hold no credential."""

import html
import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

from inspector.kube.scrub import scrub
from inspector.model.errors import ClusterError, RefusedError

_MESSAGE_LIMIT = 600
_WEB_PAGE = "a web page came back in place of the API server's answer"

TransportFault = Literal["refused", "unreachable", "timeout", "tls", "proxy", "cut", "cancelled"]


@dataclass(frozen=True, slots=True)
class StatusCause:
    reason: str
    message: str
    field: str


class ApiError(ClusterError):
    """The server, or something in front of it, answered with an error status."""

    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        causes: tuple[StatusCause, ...] = (),
        retry_after: float | None = None,
    ) -> None:
        self.status = status
        self.reason = reason
        self.message = scrub(message)
        self.causes = causes
        self.retry_after = retry_after
        super().__init__(f"{self.message} ({status} {reason})" if self.message else f"{status} {reason}")

    @property
    def outcome_unknown(self) -> bool:
        """Whether a write may have taken effect all the same, as behind a gateway that timed out."""
        return self.status >= 500

    @property
    def is_web_page(self) -> bool:
        """Then the status is a proxy's, and says nothing of rights or of what exists."""
        return self.message.startswith(_WEB_PAGE)

    @classmethod
    def from_status(cls, status: dict[str, Any], code: int = 500, retry_after: float | None = None) -> "ApiError":
        """From a decoded Status object, such as that of a watch's ERROR event."""
        if isinstance(status.get("code"), int) and status["code"] >= 300:
            code = status["code"]
        details = status["details"] if isinstance(status.get("details"), dict) else {}
        causes = tuple(
            StatusCause(*(scrub(str(cause.get(key) or "")) for key in ("reason", "message", "field")))
            for cause in (details["causes"] if isinstance(details.get("causes"), list) else ())
            if isinstance(cause, dict)
        )
        if retry_after is None and isinstance(details.get("retryAfterSeconds"), int):
            retry_after = float(details["retryAfterSeconds"])
        message = _one_line(str(status.get("message") or ""))
        if code == 401 and message in ("", "Unauthorized"):
            message = "the server does not accept the credentials: log in again"
        return cls(code, str(status.get("reason") or _phrase(code)), message, causes, retry_after)

    @classmethod
    def from_reply(cls, code: int, body: bytes, retry_after: str | None = None) -> "ApiError":
        seconds = float(retry_after) if retry_after and retry_after.isdecimal() else None
        text = body.decode(errors="replace")
        try:
            status = json.loads(text)
        except (ValueError, RecursionError):
            status = None
        if isinstance(status, dict) and status.get("kind") == "Status":
            return cls.from_status(status, code, seconds)
        return cls(code, _phrase(code), summarise_page(text), retry_after=seconds)


class TransportError(ClusterError):
    """No complete answer arrived. `outcome_unknown` says whether the request may have reached the server."""

    def __init__(self, message: str, fault: TransportFault = "cut", *, outcome_unknown: bool = True) -> None:
        super().__init__(scrub(message))
        self.fault = fault
        self.outcome_unknown = outcome_unknown


class CredentialError(ClusterError):
    """There is no credential to send, so nothing was sent."""

    outcome_unknown = False

    def __init__(self, message: str) -> None:
        super().__init__(scrub(message))


class ReadOnlyError(RefusedError):
    """The gate refused the request, so nothing was sent."""

    outcome_unknown = False


def summarise_page(text: str) -> str:
    """One line for a body that is not a Status, such as a load balancer's error page."""
    if not text.lstrip().startswith("<"):
        return _one_line(text)
    heading = re.search(r"<(?:title|h1)[^>]{0,200}>([^<]{1,200})", text, re.IGNORECASE)
    title = f': "{_one_line(html.unescape(heading[1]))}"' if heading else ""
    return _WEB_PAGE + title


def _one_line(text: str) -> str:
    # Scrub before cutting: half a token would no longer be recognised.
    line = " ".join(scrub(text).split())
    return line if len(line) <= _MESSAGE_LIMIT else line[:_MESSAGE_LIMIT] + "…"


def _phrase(code: int) -> str:
    try:
        return HTTPStatus(code).phrase.replace(" ", "")
    except ValueError:
        return "Unknown"
