"""The ways a request fails. Messages are short, name the cause and hold no credential."""

import html
import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

from inspector.kube.scrub import scrub
from inspector.model.errors import ClusterError, RefusedError
from inspector.model.secrets import mask_secrets

_MESSAGE_LIMIT = 600

TransportFault = Literal["refused", "unreachable", "timeout", "tls", "proxy", "cut", "cancelled"]


@dataclass(frozen=True, slots=True)
class StatusCause:
    """One of the details that a Status object gives, such as the budget that refused an eviction."""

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
        *,
        is_web_page: bool = False,
    ) -> None:
        self.status = status
        self.reason = reason
        self.message = _without_secrets(message)
        self.causes = causes
        self.retry_after = retry_after
        self.outcome_unknown = status >= 500  # as behind a gateway that timed out
        self.is_web_page = is_web_page  # then the status is a proxy's, and says nothing of rights or of what exists
        super().__init__(f"{self.message} ({status} {reason})" if self.message else f"{status} {reason}")

    @classmethod
    def from_status(cls, status: dict[str, Any], code: int = 500, retry_after: float | None = None) -> "ApiError":
        """From a decoded Status object, such as that of a watch's ERROR event."""
        if isinstance(status.get("code"), int) and status["code"] >= 300:
            code = status["code"]
        details = status["details"] if isinstance(status.get("details"), dict) else {}
        causes = tuple(
            StatusCause(*(_without_secrets(str(cause.get(key) or "")) for key in ("reason", "message", "field")))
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
        if text.lstrip().startswith("<"):
            return cls.from_web_page(code, text, seconds)
        return cls(code, _phrase(code), _one_line(text), retry_after=seconds)

    @classmethod
    def from_web_page(cls, code: int, page: str, retry_after: float | None = None) -> "ApiError":
        """From a load balancer's error page, a login page or the like. Only its title is kept."""
        message = "a web page came back in place of the API server's answer"
        if heading := re.search(r"<(?:title|h1)[^>]{0,200}>([^<]{1,200})", page, re.IGNORECASE):
            message += f': "{_one_line(html.unescape(heading[1]))}"'
        return cls(code, _phrase(code), message, retry_after=retry_after, is_web_page=True)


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


def _without_secrets(text: str) -> str:
    """The server may repeat our credential, and passes on what webhooks and kubelets say."""
    return mask_secrets(scrub(text))


def _one_line(text: str) -> str:
    # Scrub before cutting: half a token would no longer be recognised.
    line = " ".join(_without_secrets(text).split())
    return line if len(line) <= _MESSAGE_LIMIT else line[:_MESSAGE_LIMIT] + "…"


def _phrase(code: int) -> str:
    try:
        return HTTPStatus(code).phrase.replace(" ", "")
    except ValueError:
        return "Unknown"
