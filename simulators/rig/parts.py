"""The parts that come under the simulated Gocator, from a press or without one."""

import asyncio
import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from drivers.gocator.scan import Measurement
from simulators.gocator.encoding import SimulatedScan
from simulators.line.line import Part, SimulatedLine
from simulators.rig.plan import Scenario, Specimen, Truth
from simulators.scenes.parts.defects import DEFECT_KINDS
from simulators.scenes.parts.scans import PartScan, scan_empty_belt, scan_part
from simulators.scenes.parts.setups import EXAMPLE_SETUP
from simulators.scenes.parts.shapes import EXAMPLE_PART

Scene = tuple[SimulatedScan, Truth]

_HALF_OUT_OF_VIEW_MM = (70.0, 0.0)
_OUT_OF_VIEW_EVERY = 11
_FIRST_OUT_OF_VIEW = 5
_DEFECT_EVERY = 4
_SENDING_S = 0.25
_PLACED_WITHIN_MM = 1.0
_PLAIN_SEVERITY = 3.0


class PartScenes:
    def __init__(self, scenario: Scenario, measurements: Mapping[int, float]) -> None:
        self._scenario = scenario
        self._measurements = {number: Measurement(value, True) for number, value in measurements.items()}
        self._nominal = EXAMPLE_PART.nominal()
        pitch_mm = scenario.pitch_mm
        self._setup = replace(EXAMPLE_SETUP, pitch_mm=(pitch_mm, pitch_mm)) if pitch_mm else EXAMPLE_SETUP

    def numbered(self, index: int) -> Scene:
        run, place = divmod(index, _DEFECT_EVERY)
        is_defective = self._scenario.mishaps and place == _DEFECT_EVERY - 1
        return self._scene(index, index, DEFECT_KINDS[run % len(DEFECT_KINDS)] if is_defective else None)

    def pressed(self, index: int, part: Part) -> Scene:
        scan, truth = self._scene(index, part.seed, part.defect, part.severity or None)
        return scan, replace(truth, request={"serial": part.serial, "stroke_number": part.stroke_number})

    def specimen(self, specimen: Specimen, showing: int) -> Scene:
        seed = [self._scenario.seed, specimen.part]
        x_mm, y_mm = np.random.default_rng([*seed, showing]).uniform(-_PLACED_WITHIN_MM, _PLACED_WITHIN_MM, 2)
        defect = "crack" if specimen.is_bad else None
        rng = np.random.default_rng(seed)
        scan = scan_part(rng, self._nominal, self._setup, defect, _PLAIN_SEVERITY, (x_mm, y_mm))
        truth = Truth("specimen", "fail" if defect else "pass", figures={"depth_mm": scan.depth_mm})
        return self._as_sent(scan), truth

    @cached_property
    def empty_belt(self) -> SimulatedScan:
        return self._as_sent(scan_empty_belt(np.random.default_rng(self._scenario.seed), self._setup))

    def _scene(self, index: int, seed: int, defect: str | None, severity: float | None = None) -> Scene:
        rng = np.random.default_rng([self._scenario.seed, seed])
        if self._scenario.mishaps and index % _OUT_OF_VIEW_EVERY == _FIRST_OUT_OF_VIEW:
            scan = scan_part(rng, self._nominal, self._setup, defect, severity, shift_mm=_HALF_OUT_OF_VIEW_MM)
            return self._as_sent(scan), Truth("half out of view", "invalid")
        scan = scan_part(rng, self._nominal, self._setup, defect, severity)
        return self._as_sent(scan), Truth(defect or "good", "fail" if defect else "pass")

    def _as_sent(self, scan: PartScan) -> SimulatedScan:
        return SimulatedScan(*scan.grid, measurements=self._measurements)


class Conveyor:
    """A stage fed by the line. Between two parts the sensor sees the empty belt."""

    def __init__(self, line: SimulatedLine, scenes: PartScenes) -> None:
        self._line = line
        self._scenes = scenes
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._rendering: asyncio.Future[Scene]
        self._running = asyncio.create_task(self._run())

    async def upcoming(self) -> Truth:
        await self._arrived.wait()
        return (await asyncio.shield(self._rendering))[1]

    async def take(self) -> SimulatedScan:
        if not self._arrived.is_set():
            return await asyncio.to_thread(lambda: self._scenes.empty_belt)
        scan, _ = await asyncio.shield(self._rendering)
        self._arrived.clear()
        self._taken.set()
        return scan

    async def _run(self) -> None:
        for index in itertools.count():
            part = await self._line.waiting_part()
            self._rendering = asyncio.create_task(asyncio.to_thread(self._scenes.pressed, index, part))
            self._taken.clear()
            self._arrived.set()
            await self._taken.wait()
            await asyncio.sleep(_SENDING_S)
            self._line.scanned()
