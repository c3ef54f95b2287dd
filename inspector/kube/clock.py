"""The server's clock, estimated from Date headers."""

import math
import threading
from email.utils import mktime_tz, parsedate_tz

_SMALL_DISAGREEMENT = 2.0
_REPLIES_TO_BELIEVE = 3


class ServerClock:
    """Each reply bounds the offset. The estimate moves only when the bounds exclude it, so it does not jitter."""

    def __init__(self) -> None:
        self.offset = 0.0  # the server's clock minus ours, in seconds
        self._low, self._high = -math.inf, math.inf
        self._dissent = 0
        self._lock = threading.Lock()

    @property
    def known(self) -> bool:
        return self._low > -math.inf

    def observe(self, date: str, sent: float, received: float) -> None:
        """`date` was written, rounded down to the second, between the local times `sent` and `received`."""
        try:
            parsed = parsedate_tz(date)
            stamp = mktime_tz(parsed) if parsed else None
        except (ValueError, OverflowError):
            return
        if stamp is None or received < sent:
            return
        low, high = stamp - received, stamp + 1 - sent
        with self._lock:
            gap = max(low - self._high, self._low - high)
            if gap <= 0:
                low, high = max(low, self._low), min(high, self._high)
            elif gap < _SMALL_DISAGREEMENT and self._dissent + 1 < _REPLIES_TO_BELIEVE:
                self._dissent += 1  # servers behind one address differ a little
                return
            self._low, self._high, self._dissent = low, high, 0
            if not low <= self.offset <= high:
                # A slow reply is dated near its end, so the truth lies near the low bound.
                self.offset = 0.0 if low <= 0 <= high else low + min(0.5, (high - low) / 2)
