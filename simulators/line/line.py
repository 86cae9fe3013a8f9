"""Robot, press, heated tool and conveyor, running by themselves."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from simulators.line.forming import TOP_MM
from simulators.line.press import PressController
from simulators.line.production import NEEDED_C, TRANSFER_S, Cycle, Production
from simulators.line.tool import ToolController
from simulators.modbus_device import ModbusFault

_THERMAL_STEP_S = 0.05
# However fast the line runs, whoever polls the press learns of a stroke before its part is at the sensor.
_SHORTEST_TRANSFER_S = 0.15
_WAIT_FOR_READER_S = 10.0


class LineFault(StrEnum):
    """The first three last until `restore`. Each of the others happens once, in the next cycle."""

    PRESS_SILENT = "press_silent"
    TOOL_SILENT = "tool_silent"
    BROKEN_THERMOCOUPLE = "broken_thermocouple"
    MISPLACED_BLANK = "misplaced_blank"
    SHORT_STROKE = "short_stroke"
    PART_REMOVED = "part_removed"
    COUNTER_RESET = "counter_reset"


@dataclass(frozen=True)
class Part:
    defect: str | None
    severity: float
    """As the scan generator counts it: 1 is the smallest that must be found. 0 for a good part."""
    seed: int
    stroke_number: int
    serial: str
    peak_force_kn: float


class SimulatedLine:
    def __init__(
        self,
        seed: int = 0,
        speed: float = 1.0,
        press_port: int = 5030,
        tool_port: int = 4850,
        first_stroke_number: int | None = None,
        mishaps: bool = True,
    ) -> None:
        """Unless given, the first number comes from the clock: like a real press's, it survives a restart."""
        self._speed = speed
        self._production = Production(seed, mishaps)
        self._press = PressController(press_port, self._ram)
        self._tool = ToolController(tool_port, seed)
        self._made = self._counter = (first_stroke_number or 1000 + int(time.time()) % 10_000_000) - 1
        self._faults: set[LineFault] = set()
        self._cycle: Cycle | None = None
        self._cycle_began = 0.0
        self._at_sensor: Part | None = None
        self._arrived, self._scanned = asyncio.Event(), asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def press_port(self) -> int:
        return self._press.port

    @property
    def tool_port(self) -> int:
        return self._tool.port

    async def start(self) -> None:
        self._press.show_counter(self._counter)
        await self._tool.start()
        try:
            await self._press.start()
        except OSError:
            await self._tool.close()
            raise
        self._tasks = [asyncio.create_task(self._produce()), asyncio.create_task(self._heat())]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._press.close()
        await self._tool.close()

    async def waiting_part(self) -> Part:
        """Waits until a part is at the sensor, and gives that part until `scanned` is called."""
        while self._at_sensor is None:
            await self._arrived.wait()
        return self._at_sensor

    def scanned(self) -> None:
        """The part moves on, and the next stroke starts."""
        if self._at_sensor:
            self._at_sensor = None
            self._arrived.clear()
            self._scanned.set()

    def inject(self, fault: LineFault) -> None:
        self._faults.add(fault)
        self._apply_lasting_faults()

    def drift(self, zone: int, offset_c: float) -> None:
        """Zone 1 to 4 settles this far from its set-point, until `restore`."""
        if not 1 <= zone <= len(NEEDED_C):
            raise ValueError(f"the tool has zones 1 to {len(NEEDED_C)}, not {zone}")
        self._tool.offsets_c[zone - 1] = offset_c

    def restore(self) -> None:
        self._faults.clear()
        self._tool.offsets_c[:] = 0
        self._apply_lasting_faults()

    def _apply_lasting_faults(self) -> None:
        self._press.fault = ModbusFault.SILENT if LineFault.PRESS_SILENT in self._faults else None
        self._tool.silent = LineFault.TOOL_SILENT in self._faults
        self._tool.thermocouple_broken = LineFault.BROKEN_THERMOCOUPLE in self._faults

    def _happens(self, fault: LineFault) -> bool:
        happens = fault in self._faults
        self._faults.discard(fault)
        return happens

    async def _produce(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._press.was_read.wait(), _WAIT_FOR_READER_S)
        while True:
            removed = self._happens(LineFault.PART_REMOVED)
            part = await self._make_part()
            await asyncio.sleep(max(TRANSFER_S / self._speed, _SHORTEST_TRANSFER_S))
            if not removed:
                self._at_sensor = part
                self._scanned.clear()
                self._arrived.set()
                await self._scanned.wait()

    async def _make_part(self) -> Part:
        if self._happens(LineFault.COUNTER_RESET):
            self._counter = 0
            self._press.show_counter(0)
        cycle = self._production.next_cycle(
            self._tool.controlled_c,
            self._happens(LineFault.MISPLACED_BLANK),
            self._happens(LineFault.SHORT_STROKE),
        )
        self._cycle, self._cycle_began = cycle, time.monotonic()
        await asyncio.sleep(cycle.stroke_end_s / self._speed)
        self._made += 1
        self._counter += 1
        outcome, serial = cycle.outcome, f"CUP-{self._made:08d}"
        self._press.show_stroke(self._counter, serial, outcome)
        peak_kn = float(outcome.force_kn.max())
        return Part(outcome.defect, outcome.severity, cycle.scan_seed, self._counter, serial, peak_kn)

    async def _heat(self) -> None:
        before = time.monotonic()
        while True:
            await asyncio.sleep(_THERMAL_STEP_S)
            now = time.monotonic()
            drift_c = self._cycle.drift_c(self._cycle_s()) if self._cycle else np.zeros(len(NEEDED_C))
            self._tool.advance((now - before) * self._speed, drift_c)
            before = now

    def _cycle_s(self) -> float:
        return (time.monotonic() - self._cycle_began) * self._speed

    def _ram(self) -> tuple[float, float]:
        return self._cycle.ram(self._cycle_s()) if self._cycle else (0.0, TOP_MM)
