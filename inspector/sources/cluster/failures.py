"""What a failed request means, and what a command that may not wait does about it."""

import time

from inspector.kube.errors import ApiError, CredentialError, TransportError
from inspector.model.errors import InspectorError
from inspector.model.kinds import AnyKind
from inspector.sources.cluster.pacing import Backoff
from inspector.sources.cluster.timings import Timings

_QUICK_RETRIES = 3
_INVITED_RETRIES = 10  # when the server says how long to wait, as in client-go


def _status(error: InspectorError) -> int:
    """The HTTP status if the API server itself gave it, or else 0."""
    return error.status if isinstance(error, ApiError) and not error.is_web_page else 0


def is_forbidden(error: InspectorError) -> bool:
    return _status(error) == 403


def is_forbidden_to_us(error: InspectorError) -> bool:
    """For a relayed request: the API server's refusal of us is worded otherwise than a kubelet's refusal of it."""
    return is_forbidden(error) and "is forbidden" in str(error)


def is_not_served(error: InspectorError, kind: AnyKind) -> bool:
    """Every server has the core group, so there a 404 means a wrong address."""
    return _status(error) == 404 and bool(kind.group)


def is_version_lost(error: InspectorError) -> bool:
    """The resource version or continue token is too old for the server, or too new for its cache."""
    if not isinstance(error, ApiError):
        return False
    too_large = any(cause.reason == "ResourceVersionTooLarge" for cause in error.causes)
    return error.status == 410 or too_large or "Too large resource version" in error.message


def is_overload(error: InspectorError) -> bool:
    return isinstance(error, ApiError) and error.status == 429


def is_cache_warming(error: InspectorError) -> bool:
    """Whether the watch cache is being filled. Until it is, only lists with a limit and no selector are served."""
    return is_overload(error) and "storage is (re)initializing" in str(error)


def may_be_storage(error: InspectorError) -> bool:
    """Whether a read can fail so when etcd hangs or is down. A server that runs out of time may just hang up."""
    return isinstance(error, TransportError) or (isinstance(error, ApiError) and error.status >= 500)


def cannot_connect(error: InspectorError) -> bool:
    return isinstance(error, TransportError | CredentialError) or (isinstance(error, ApiError) and error.status == 401)


def retry_after(error: InspectorError) -> float:
    return (error.retry_after or 0) if isinstance(error, ApiError) else 0


def is_timeout(error: InspectorError) -> bool:
    return isinstance(error, TransportError) and error.fault == "timeout"


def may_pass(error: InspectorError) -> bool:
    """Whether the same request could succeed a moment later."""
    if isinstance(error, ApiError):
        return error.status in (408, 410, 429) or error.status >= 500
    return isinstance(error, TransportError) and error.fault in ("refused", "cut")


class QuickRetries:
    """The few retries of a command, which must end soon either way."""

    def __init__(self, timings: Timings) -> None:
        self._backoff = Backoff(timings.backoff / 2)
        self._deadline = time.monotonic() + timings.one_shot_patience

    def delay(self, error: InspectorError) -> float | None:
        """How long to wait before the next try, or None when it is time to give up."""
        invited = retry_after(error)
        if not may_pass(error) or self._backoff.failures >= (_INVITED_RETRIES if invited else _QUICK_RETRIES):
            return None
        delay = max(invited, self._backoff.next(limit=1))
        return delay if time.monotonic() + delay < self._deadline else None
