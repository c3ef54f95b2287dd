"""When the live loop works and the screen is painted: soon after a change, never in a key's way, and not when idle."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

_GATHER_SECONDS = 0.05  # changes that arrive within this time are applied together
_AFTER_KEY_SECONDS = 0.04  # long enough for the key's paint
_BETWEEN_SLICES_SECONDS = 0.002  # a key needs several turns of the loop to get through


class Pacer:
    """Shares the app's thread between the live loop, painting and keys."""

    def __init__(self) -> None:
        self._arrived = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._woken = False
        self._key_at = 0.0
        self._no_key = asyncio.Event()
        self._no_key.set()

    def wake(self) -> None:
        """From any thread."""
        if self._loop is not None and not self._woken:
            self._woken = True
            with contextlib.suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(self._arrived.set)

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        """Keep the live loop still while a key is handled, which may take many turns of the event loop."""
        self._no_key.clear()
        try:
            yield
        finally:
            self._key_at = time.monotonic()
            self._no_key.set()

    async def run(self, step: Callable[[], tuple[bool, bool]], paint: Callable[[], float]) -> None:
        """`step` tells whether more work waits and whether the screen is out of date; `paint`, how long to rest."""
        self._loop = asyncio.get_running_loop()
        paint_due, stale = 0.0, False
        while True:
            self._woken = False
            self._arrived.clear()
            busy, changed = step()
            stale |= changed
            if stale and time.monotonic() >= paint_due:
                await self._let_keys_through()  # a key must not wait for both the step and the paint
                paint_due, stale = time.monotonic() + paint(), False
            await asyncio.sleep(_BETWEEN_SLICES_SECONDS if busy else _GATHER_SECONDS)
            if not (busy or stale):
                with contextlib.suppress(TimeoutError):  # ages tick each second
                    await asyncio.wait_for(self._arrived.wait(), 1.001 - time.monotonic() % 1)
            await self._wait_for_key_paint()

    async def _let_keys_through(self) -> None:
        await asyncio.sleep(_BETWEEN_SLICES_SECONDS)
        await self._wait_for_key_paint()

    async def _wait_for_key_paint(self) -> None:
        await self._no_key.wait()
        await asyncio.sleep(max(0.0, self._key_at + _AFTER_KEY_SECONDS - time.monotonic()))
