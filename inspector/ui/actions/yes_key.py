"""The `y` that confirms."""

import time

# Longer than a keyboard waits before it repeats, so that a key that is held down never confirms.
_REPEAT_SECONDS = 0.7


class YesKey:
    """Tells a deliberate `y` from one that was typed ahead or is held down."""

    def __init__(self) -> None:
        self.seen = False  # the question has been on the screen
        self._pressed_at = float("-inf")

    def press(self) -> bool:
        """Note a press, and say whether it counts."""
        before, self._pressed_at = self._pressed_at, time.monotonic()
        return self.seen and self._pressed_at - before >= _REPEAT_SECONDS
