"""The cell as its links see it: who may ask, the handshake, and one job at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

import structlog

from cellctl.cell.conditions import Conditions
from cellctl.cell.handshake import Handshake, Ticket
from cellctl.cell.job import Job, Step
from cellctl.cell.master.comparison import as_meant
from cellctl.cell.messages import Request, Result
from cellctl.cell.outputs import Outputs
from cellctl.plc.signals import Value, signal_table
from cellctl.settings.station import StationSettings
from cellctl.verdicts import Reason

log = structlog.get_logger()

HEARTBEAT_PERIOD_S = 0.1
LONGEST_HELD_READ_S = 0.002
PLC_HEARTBEAT = "PLC heartbeat"
OPERATOR = "OPC UA client"


class NotReadyError(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.meaning)
        self.reason = reason


class Cell:
    def __init__(
        self, settings: StationSettings, serve: Callable[[Job], Awaitable[Result]], conditions: Conditions
    ) -> None:
        """`serve` gives a recorded result for every job, also a refused or stopped one, and never raises."""
        self.settings = settings
        self.table = signal_table(settings)
        self.outputs = Outputs(self.table)
        self.conditions = conditions
        self.owner: str | None = None if settings.plc.owner == "first" else settings.plc.owner
        self.job: Job | None = None
        """The job being inspected, whoever asked for it."""
        self._serve = serve
        self._handshake = Handshake(self.outputs.update)
        self._flat_job: Job | None = None
        self._tasks: dict[asyncio.Task[None], Job] = {}
        self._job_watchers: list[Callable[[Job], None]] = []
        self._settings_watchers: list[Callable[[], None]] = []
        self._plc_heartbeat: Value | None = None
        self._plc_heartbeat_moved = time.monotonic()
        conditions.watch(self._station_changed)
        if settings.plc.heartbeat_timeout_ms:
            conditions.set(PLC_HEARTBEAT, Reason.LINK_LOST, "it has not moved yet")
        self._station_changed()

    @property
    def cause(self) -> Reason | None:
        """Why no job could start now. The flat handshake has conditions of its own besides."""
        if condition := self.conditions.first:
            return condition.reason
        return Reason.BUSY if self.job else None

    def claim(self, link: str) -> bool:
        """Whether this link may ask. Under `owner: first`, the first to try keeps that right."""
        if self.owner is None:
            self.owner = link
            log.info("link owns the requests", link=link)
        return self.owner == link

    def accept(self, link: str, values: Mapping[str, Value]) -> bool:
        """Take the signals of one write by the PLC, or of one poll of it."""
        if not self.claim(link):
            return False
        if "plc_heartbeat" in values and self._heartbeat_returned(values["plc_heartbeat"]):
            # A PLC that writes only on change will not repeat the request that it still holds.
            held = self._handshake.held_request_id
            values = {"request_id": held, **values} if held else values
        if values.get("request_id") not in (None, self._handshake.held_request_id):
            self.follow_up_now()
        before = self._handshake.ticket
        self._handshake.plc_wrote(values)
        ticket = self._handshake.ticket
        if ticket is not before:
            self._abandon_flat_job(Reason.WITHDRAWN)
            if ticket:
                self._flat_job = job = Job(as_meant(ticket.request, self.settings), ticket.refusal)
                job.watch(partial(self._show_step, ticket, job))
                self._launch(job)
        return True

    def link_lost(self, link: str) -> None:
        if link == self.owner:
            self._abandon_flat_job(Reason.LINK_LOST)
            self._handshake.link_lost()

    def start_job(self, link: str, request: Request) -> Job:
        """Start a job that leaves the flat ids alone."""
        if not self.claim(link):
            raise PermissionError(f"requests belong to the {self.owner} link")
        return self._start_if_free(request)

    async def run_own_job(self, request: Request) -> Result:
        """One that no link asked for."""
        job = self._start_if_free(request)
        await job.done.wait()
        assert job.result is not None
        return job.result

    def _start_if_free(self, request: Request) -> Job:
        self.follow_up_now()
        if cause := self.cause or (Reason.BUSY if self._handshake.ticket else None):
            raise NotReadyError(cause)
        job = Job(request)
        self._launch(job)
        return job

    async def imminent_result(self) -> None:
        """Wait a moment if a result is being recorded, so that a PLC's read need not be repeated for it."""
        if self.job and Step.INSPECTED in self.job.reached:
            with suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_HELD_READ_S):
                    await self.job.published.wait()

    def follow_up_now(self) -> None:
        """What follows a result may raise an alarm or make the cell busy, so no request overtakes it."""
        for job in list(self._tasks.values()):
            job.afterwards.run_now()

    def watch_jobs(self, watcher: Callable[[Job], None]) -> None:
        """Be told of every job as it starts, refused ones too."""
        self._job_watchers.append(watcher)

    def watch_settings(self, watcher: Callable[[], None]) -> None:
        """Be told after a reload, which may change recipes, models and calibrations."""
        self._settings_watchers.append(watcher)

    def take_settings(self, settings: StationSettings) -> None:
        self.settings = settings
        for watcher in self._settings_watchers:
            watcher()

    def halt(self) -> None:
        self.conditions.set(OPERATOR, Reason.HALTED)
        if self.job:
            self.job.stop(Reason.HALTED)

    def reset(self) -> None:
        self.conditions.clear(OPERATOR)

    async def beat(self) -> None:
        while True:
            self.outputs.update({"heartbeat": (int(self.outputs.values["heartbeat"]) + 1) % 0x10000})
            self._check_plc_heartbeat()
            await asyncio.sleep(HEARTBEAT_PERIOD_S)

    async def close(self) -> None:
        """Clear `ready`, and see that whatever is under way gets its record and its answer."""
        self.conditions.set("station", Reason.STOPPING)
        if self.job:
            self.job.stop(Reason.STOPPING)
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _launch(self, job: Job) -> None:
        if job.refusal is None:
            self.job = job
            self._station_changed()
        for watcher in self._job_watchers:
            watcher(job)
        task = asyncio.create_task(self._finish(job))
        self._tasks[task] = job
        task.add_done_callback(self._tasks.pop)

    async def _finish(self, job: Job) -> None:
        job.result = await self._serve(job)
        if job is self.job:
            self.job = None
        job.reach(Step.DONE)
        self._station_changed()
        await job.done.wait()

    def _show_step(self, ticket: Ticket, job: Job, step: Step) -> None:
        if job.result:
            self._handshake.answered(ticket, job.result)
        elif step is Step.ARMED:
            self._handshake.armed(ticket)
        elif step is Step.ACQUIRED:
            self._handshake.acquired(ticket)

    def _abandon_flat_job(self, reason: Reason) -> None:
        if self._flat_job:
            self._flat_job.abandon(reason)
            self._flat_job = None

    def _station_changed(self) -> None:
        self._handshake.station_changed(self.cause)

    def _heartbeat_returned(self, count: Value) -> bool:
        previous, self._plc_heartbeat = self._plc_heartbeat, count
        if previous is None or previous == count:
            return False
        self._plc_heartbeat_moved = time.monotonic()
        was_lost = PLC_HEARTBEAT in self.conditions.active
        self.conditions.clear(PLC_HEARTBEAT)
        return was_lost

    def _check_plc_heartbeat(self) -> None:
        timeout_ms = self.settings.plc.heartbeat_timeout_ms
        if not timeout_ms or self.owner is None or PLC_HEARTBEAT in self.conditions.active:
            return
        if time.monotonic() - self._plc_heartbeat_moved > timeout_ms / 1000:
            self.conditions.set(PLC_HEARTBEAT, Reason.LINK_LOST, f"it has not moved for {timeout_ms} ms")
            self.link_lost(self.owner)
