"""What the links that connect to a PLC have in common: retrying, resting, and telling the cell."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress

import structlog

from cellctl.cell.cell import Cell
from cellctl.cell.job import Step
from cellctl.plc.signals import FIGURES, FIXED_SIGNALS, Value
from cellctl.verdicts import Reason
from drivers.errors import DeviceError

log = structlog.get_logger()

FIRST_RETRY_S = 0.05
LONGEST_RETRY_S = 2.0
FAREWELL_S = 0.5
OLDEST_POLL_S, OLDEST_POLL_FOR_RESULT_S = 0.01, 0.002
"""Nothing is written later than this after a poll."""
SHORTEST_PAUSE_IN_JOB_S = 0.01
"""Polls take time from the inspection, and could only show that it is withdrawn."""
LONGEST_ARMING_WAIT_S = 0.001
RESULT_SIGNALS = frozenset({"result_id", "verdict", "reason", *(signal.name for signal in FIGURES)})


class PollingLink(ABC):
    def __init__(self, name: str, cell: Cell, poll_interval_ms: int) -> None:
        self._name = name
        self._cell = cell
        self._poll_interval_s = poll_interval_ms / 1000
        self._telemetry = cell.outputs.values.keys() - {signal.name for signal in FIXED_SIGNALS}
        self._unwritten: set[str] = set()
        self._wake = asyncio.Event()
        self._job_moved = asyncio.Event()
        self._closing = False
        self._is_up = False
        self._logged_causes: set[str] = set()
        self._task: asyncio.Task[None] | None = None
        self._polled_at, self._must_poll = 0.0, True
        cell.watch_jobs(lambda job: job.watch(self._job_reached))

    @abstractmethod
    async def _exchange_until_closed(self) -> None:
        """Connect, `_keep_in_step`, and take leave. Raises DeviceError if the PLC is lost."""

    @abstractmethod
    async def _read_inputs(self) -> Mapping[str, Value]: ...

    @abstractmethod
    async def _write_changes(self) -> None: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...

    async def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        """Leaves the PLC with the cell's last outputs and with all telemetry marked bad, if it still can."""
        if self._task is None:
            return
        task, self._task = self._task, None
        self._closing = True
        self._wake.set()
        if self._is_up:
            await asyncio.wait([task], timeout=FAREWELL_S)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    async def _run(self) -> None:
        stop_watching = self._cell.outputs.watch(self._changed)
        retry_s = FIRST_RETRY_S
        try:
            while not self._closing:
                try:
                    await self._exchange_until_closed()
                except Exception as error:  # Nobody awaits this task, so nothing may end it.
                    if not isinstance(error, DeviceError) and str(error) not in self._logged_causes:
                        log.exception("the link failed", link=self._name)
                    retry_s = FIRST_RETRY_S if self._is_up else min(2 * retry_s, LONGEST_RETRY_S)
                    self._went_down(str(error))
                    await self._disconnect()
                    await asyncio.sleep(retry_s)
        finally:
            stop_watching()
            await self._disconnect()

    async def _keep_in_step(self) -> None:
        """Until the link closes. It ends with a poll, so that a last write may follow."""
        self._must_poll = True
        while not self._closing:
            oldest_s = OLDEST_POLL_FOR_RESULT_S if "result_id" in self._unwritten else OLDEST_POLL_S
            if self._must_poll or not self._wake.is_set() or self._poll_age_s > oldest_s:
                await self._poll()
            if self._must_poll:
                continue
            self._wake.clear()
            await self._write_changes()
            await self._rest()
        await self._poll()

    async def _poll(self) -> None:
        self._must_poll = False
        values = await self._read_inputs()
        self._polled_at, job = time.monotonic(), self._cell.job
        if not self._is_up:
            self._is_up = True
            self._logged_causes.clear()
            log.info("connected to the PLC", link=self._name)
            self._cell.conditions.clear(self._name)
        self._cell.accept(self._name, values)
        if self._cell.job is not job:
            await self._let_job_arm()

    async def _let_job_arm(self) -> None:
        """The device is set to work first, and one write then tells of both the start and the arming."""
        self._job_moved.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_ARMING_WAIT_S):
                await self._job_moved.wait()

    async def _rest(self) -> None:
        """Until the next poll is due, or there is news for the PLC."""
        if self._closing or self._wake.is_set():
            return
        pause_s = max(self._poll_interval_s, SHORTEST_PAUSE_IN_JOB_S if self._cell.job else 0)
        with suppress(TimeoutError):
            async with asyncio.timeout(pause_s - self._poll_age_s):
                await self._wake.wait()

    def _job_reached(self, step: Step) -> None:
        self._job_moved.set()
        if step is Step.INSPECTED:
            # Only a poll that begins from now on can vouch for the result. It may overlap the commit.
            self._must_poll = True
            self._wake.set()

    @property
    def _poll_age_s(self) -> float:
        return time.monotonic() - self._polled_at

    def _changed(self, changes: Mapping[str, Value]) -> None:
        self._unwritten.update(changes)
        if not self._telemetry.issuperset(changes):
            self._wake.set()

    def _went_down(self, cause: str) -> None:
        """Each cause is logged once an outage: a PLC that comes back with a block or tag missing is news."""
        self._is_up = False
        self._cell.link_lost(self._name)
        is_owner = self._cell.owner == self._name
        logged_as_condition = is_owner and self._name not in self._cell.conditions.active
        if is_owner:
            self._cell.conditions.set(self._name, Reason.LINK_LOST, cause)
        if not logged_as_condition and cause not in self._logged_causes:
            log.warning("no link to the PLC", link=self._name, detail=cause)
        self._logged_causes.add(cause)
