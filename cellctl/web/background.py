"""Where the page's work runs: in threads of its own, and begun only between inspections."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from cellctl.cell.cell import Cell
from cellctl.cell.job import Job, Step
from cellctl.worker import Worker

P = ParamSpec("P")
T = TypeVar("T")

LONGEST_WAIT_S = 0.5


class Lulls:
    """The times between the PLC's jobs."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._last_done = -float("inf")
        cell.watch_jobs(self._job_started)

    @property
    def idle_s(self) -> float:
        return 0.0 if self._cell.job else time.monotonic() - self._last_done

    async def wait(self) -> None:
        """Not for long, though: a job may spend minutes waiting for its trigger or its operator."""
        if (job := self._cell.job) and not self._cell.outputs.values["operator_wanted"]:
            with suppress(TimeoutError):
                await asyncio.wait_for(job.done.wait(), LONGEST_WAIT_S)

    def _job_started(self, job: Job) -> None:
        job.watch(self._job_reached)

    def _job_reached(self, step: Step) -> None:
        if step is Step.DONE:
            self._last_done = time.monotonic()


class Background:
    def __init__(self, name: str, lulls: Lulls) -> None:
        # A page that hangs is no reason to restart the station.
        self.worker = Worker(name, limit_s=None)
        self.worker.give_way()
        self._lulls = lulls
        self._turn = asyncio.Lock()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self._turn:
            await self._lulls.wait()
            return await self.worker.run(function, *args, **kwargs)
