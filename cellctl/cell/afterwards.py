"""What follows a result, held back while the links hand that result to the PLC."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeVarTuple

import structlog

log = structlog.get_logger()

Arguments = TypeVarTuple("Arguments")

HANDOVER_S = 0.002


class Afterwards:
    def __init__(self, request: int | str) -> None:
        self._request = request
        self._waiting: deque[Callable[[], object]] = deque()

    def add(self, callback: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """Called in order, after `HANDOVER_S` at the latest."""
        if not self._waiting:
            asyncio.get_running_loop().call_later(HANDOVER_S, self.run_now)
        self._waiting.append(partial(callback, *arguments))

    def run_now(self) -> None:
        while self._waiting:
            try:
                self._waiting.popleft()()
            except Exception:  # The others must still run.
                log.exception("a result could not be followed up", request=self._request)
