"""Borrows a device while the PLC is not using it. The PLC's next request takes it back at once."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from cellctl.cell.acquisition import NoDataError, device_faults_as_reasons
from cellctl.cell.job import Job
from cellctl.cell.messages import Finding
from cellctl.cell.referencing_inspector import ReferencingInspector, frame_of
from cellctl.records.journal import Record
from cellctl.referencing.images import Image
from cellctl.settings.station import Inspection, has_software_trigger
from cellctl.web.background import Lulls
from cellctl.web.exchange import Refusal

if TYPE_CHECKING:
    from cellctl.station import Station

T = TypeVar("T")

QUIET_S = 5.0
"""The PLC counts as using its devices until it has asked nothing for this long."""
SHORTEST_FRAME_PERIOD_S = 0.2
FRAME_TIMEOUT_S = 3.0


class InUseError(Refusal):
    pass


def check_trigger(inspection: Inspection) -> None:
    """The next pulse on a trigger line belongs to whatever part the PLC brings."""
    if not has_software_trigger(inspection):
        raise InUseError("With a hardware trigger, only the PLC can take pictures")


@dataclass(frozen=True)
class Shot:
    pixels: Image
    taken: float
    borrowed_because: str = ""
    """Why this is a frame of the PLC's; empty for one of our own."""


class Viewfinder:
    def __init__(self, station: "Station", lulls: Lulls) -> None:
        self._station = station
        self._lulls = lulls
        self._borrowing: asyncio.Task[Any] | None = None
        self._turn = asyncio.Lock()
        self._plc_frames: dict[str, tuple[Image, float]] = {}
        self._own_shots: dict[str, Shot] = {}
        station.cell.watch_jobs(self._give_back)
        station.recorder.watch(self._recorded)

    async def shot(self, name: str, inspector: ReferencingInspector) -> Shot:
        """A new frame if the camera is free, or else the PLC's latest."""
        last = self._own_shots.get(name)
        if last and time.monotonic() - last.taken < SHORTEST_FRAME_PERIOD_S:
            return last
        try:
            pixels = await self.borrow(name, lambda: _take(inspector))
        except InUseError as error:
            if name not in self._plc_frames:
                raise
            return Shot(*self._plc_frames[name], str(error))
        self._own_shots[name] = Shot(pixels, time.monotonic())
        return self._own_shots[name]

    async def borrow(self, name: str, use: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._turn:
            self._check_free(name)
            self._borrowing = task = asyncio.create_task(use())
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                self._borrowing = None
        if task.cancelled():
            raise InUseError("The PLC has just asked, and comes first")
        try:
            return task.result()
        except NoDataError as error:
            raise Refusal(f"{error.reason.meaning}: {error}") from error

    def _check_free(self, name: str) -> None:
        if fault := self._station.conditions.active.get(self._station.inspectors[name].supervisor.name):
            raise Refusal(f"{fault.reason.meaning}: {fault.detail}")
        check_trigger(self._station.settings.inspections[name])
        if self._lulls.idle_s < QUIET_S:
            raise InUseError(f"The PLC has asked within the last {QUIET_S:g} s, so the device is left to it")

    def _give_back(self, _job: Job) -> None:
        if self._borrowing:
            self._borrowing.cancel()

    def _recorded(self, record: Record, finding: Finding) -> None:
        if (pixels := frame_of(finding)) is not None:
            taken = time.monotonic() - record["timings_ms"]["inspect"] / 1000
            self._plc_frames[record["inspection"]] = pixels, taken
            self._own_shots.clear()


async def _take(inspector: ReferencingInspector) -> Image:
    with device_faults_as_reasons(inspector.supervisor):
        return (await inspector.camera.acquire(lambda: None, FRAME_TIMEOUT_S)).pixels
