"""A thread for work that must not hold up the event loop."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

P = ParamSpec("P")
T = TypeVar("T")

LONGEST_CALL_S = 300.0
_NICER_BY = 10

_watched: "WeakSet[Worker]" = WeakSet()


def stuck_workers() -> list[str]:
    """Of the whole process, as the watchdog is."""
    return sorted(worker.name for worker in _watched if worker.is_stuck)


class Worker:
    """Runs calls in order. Unlike an executor's, its thread cannot keep a stopping process alive."""

    def __init__(self, name: str, limit_s: float | None = LONGEST_CALL_S) -> None:
        """A call longer than `limit_s` starves the watchdog. None is for hangs that no restart mends."""
        self.name = name
        self.limit_s = limit_s
        self._calls: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._busy_since: float | None = None
        threading.Thread(target=self._serve, name=name, daemon=True).start()
        _watched.add(self)

    @property
    def is_stuck(self) -> bool:
        since = self._busy_since
        return self.limit_s is not None and since is not None and time.monotonic() - since > self.limit_s

    def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """Cancelling the future drops the call only if it has not begun."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._calls.put(partial(self._call, future, partial(function, *args, **kwargs)))
        return future

    def give_way(self) -> None:
        """From now on, let the cycle's threads have the processor first."""
        self._calls.put(_lower_priority)

    def close(self) -> None:
        _watched.discard(self)
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # It may hold a whole scan.

    def _call(self, future: asyncio.Future[T], function: Callable[[], T]) -> None:
        if future.cancelled():
            return
        try:
            _settle(future, future.set_result, self._timed(function))
        except Exception as error:
            _settle(future, future.set_exception, error)

    def _timed(self, function: Callable[[], T]) -> T:
        self._busy_since = time.monotonic()
        try:
            return function()
        finally:
            self._busy_since = None


def _lower_priority() -> None:
    with suppress(OSError):
        os.nice(_NICER_BY)  # On Linux it applies to one thread.


def _settle(future: asyncio.Future[Any], setter: Callable[[Any], None], outcome: object) -> None:
    def settle() -> None:
        if not future.cancelled():
            setter(outcome)

    with suppress(RuntimeError):  # The loop has closed.
        future.get_loop().call_soon_threadsafe(settle)
