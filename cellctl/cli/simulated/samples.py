"""Simulated pictures and scans as files, each set with the command that uses it."""

import itertools
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cellctl.cli.simulated.parts import seen_through, simulated_camera
from cellctl.commissioning.studies.folders import SIMULATED_MARK
from cellctl.forming.height_map import HeightMap
from cellctl.forming.scan_files.native import SCAN_SUFFIX, write_scan
from cellctl.referencing.calibration.target import CELLS, target_cells
from cellctl.referencing.images import write_png
from cellctl.settings.station import StationSettings
from simulators.camera.simulator import DEFAULT_SERIAL, sensor_size
from simulators.gocator.encoding import SimulatedScan
from simulators.rig.panels import render_scene, render_specimen
from simulators.rig.parts import PartScenes
from simulators.rig.plan import CameraPlan, Scenario, Specimen, Truth, WantedElement
from simulators.scenes.calibration import PinholeCamera

SCAN_PITCH_MM = 0.16
_SQUARES_ACROSS_FIELD = 12
_SQUARES_DRAWN = 22
_TOOL_MOVES = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1))

Write = Callable[[Path, int, int], Truth]
"""To a path without its suffix: this part, at this showing."""


def write_samples(station: StationSettings, folder: Path, for_gauge: bool) -> Iterator[str]:
    recipe = station.recipe(0)
    assert recipe is not None
    inspection = station.inspections[recipe.inspection]
    kit: _Pictures | _Scans = (
        _Pictures(simulated_camera(inspection, inspection.recipes[recipe.name]), folder)
        if inspection.kind == "referencing"
        else _Scans(folder)
    )
    return _study(folder, kit.write_specimen) if for_gauge else kit.write_basics()


def _marked(path: Path) -> Path:
    """The same path, once its folder exists and is marked as simulated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(SIMULATED_MARK).write_text("The files in this folder come from cellctl's simulators.\n")
    return path


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _study(folder: Path, write: Write) -> Iterator[str]:
    for showing in range(25):
        truth = write(_marked(folder / "master" / f"{showing + 1:02}"), 0, showing)
    for showing, (operator, part, trial) in enumerate(itertools.product("AB", range(1, 11), (1, 2))):
        write(_marked(folder / "parts" / operator / f"{part:02}" / str(trial)), part, showing)
    reference = truth.figures.get("diameter_mm") or truth.figures["depth_mm"]
    sources = f"--type1 {_quoted(folder / 'master')} --rr {_quoted(folder / 'parts')}"
    yield f"cellctl gauge STATION.yaml {sources} --reference {reference:.4f}"


class _Pictures:
    def __init__(self, camera: CameraPlan, folder: Path) -> None:
        assert isinstance(camera.shows, WantedElement)
        self._wanted, self._folder = camera.shows, folder
        self._serial = camera.serial or DEFAULT_SERIAL
        self._size_px = sensor_size(camera.size_px, camera.features)
        self._field_mm = max(self._size_px) * self._wanted.mm_per_px
        self._square_mm = float(f"{self._field_mm / _SQUARES_ACROSS_FIELD:.2g}")
        middle_mm = _SQUARES_DRAWN * self._square_mm / 2
        self._lens = PinholeCamera(
            *self._size_px[::-1],
            distance_mm=4 * self._field_mm,
            mm_per_px=self._wanted.mm_per_px,
            rotation=(0.01, -0.008, 0.1),
            aim_mm=(middle_mm, middle_mm),
        )

    def write_specimen(self, stem: Path, part: int, showing: int) -> Truth:
        image, truth = render_specimen(Specimen(part, self._wanted), self._size_px, 0, showing)
        write_png(stem.with_suffix(".png"), image)
        return truth

    def write_basics(self) -> Iterator[str]:
        self._write_targets()
        target = _quoted(self._folder / "target")
        yield f"cellctl calibrate lens {target} --square-mm {self._square_mm:g} --serial {self._serial}"
        yield f"cellctl calibrate tool calibration.json {_quoted(self._write_tool_moves())}"
        for index in range(6):
            image, truth = render_scene(self._wanted, self._size_px, Scenario(), index)
            write_png(
                _marked(self._folder / "panels" / f"{index + 1}-{truth.scene.replace(' ', '-')}.png"), image
            )
        yield f"cellctl measure {_quoted(self._folder / 'panels')} --mm-per-px {self._wanted.mm_per_px:.6g}"

    def _write_targets(self) -> None:
        cell_px = int(self._square_mm / CELLS / self._wanted.mm_per_px) + 2
        cells = target_cells()[: _SQUARES_DRAWN * CELLS, : _SQUARES_DRAWN * CELLS] // 3 * 2 + 30
        drawing = cv2.resize(cells, None, fx=cell_px, fy=cell_px, interpolation=cv2.INTER_NEAREST)
        for number, lens in enumerate((self._lens, replace(self._lens, rotation=(-0.15, 0.1, 1.2))), 1):
            rng = np.random.default_rng(number)
            image = lens.photograph(rng, np.asarray(drawing, np.uint8), self._square_mm / CELLS / cell_px)
            write_png(_marked(self._folder / "target" / f"{number}.png"), image)

    def _write_tool_moves(self) -> Path:
        rows = ["file,x_mm,y_mm"]
        step_mm = round(min(self._size_px) * self._wanted.mm_per_px / 6, 1)
        for number, (x, y) in enumerate(_TOOL_MOVES, 1):
            hole_mm = np.subtract(self._lens.aim_mm, (x * step_mm, y * step_mm))
            hole = replace(self._wanted, label="D", search_x_mm=hole_mm[0], search_y_mm=hole_mm[1])
            hole = seen_through(hole, lambda points: self._lens.to_plane_mm(points.T).T, self._size_px)
            image, _ = render_specimen(Specimen(0, hole, is_fixed=True), self._size_px, 0, number)
            write_png(_marked(self._folder / "tool" / f"{number}.png"), image)
            rows.append(f"{number}.png,{x * step_mm:g},{y * step_mm:g}")
        table = self._folder / "tool" / "offsets.csv"
        table.write_text("\n".join(rows) + "\n")
        return table


class _Scans:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._scenes = PartScenes(Scenario(pitch_mm=SCAN_PITCH_MM), {})

    def write_specimen(self, stem: Path, part: int, showing: int) -> Truth:
        scan, truth = self._scenes.specimen(Specimen(part), showing)
        _save_scan(stem, scan)
        return truth

    def write_basics(self) -> Iterator[str]:
        for part in range(101, 116):
            self.write_specimen(_marked(self._folder / "good" / f"{part - 100:02}"), part, 0)
        yield f"cellctl teach {_quoted(self._folder / 'good')} --out part.reference"
        for index in (0, 1, 5, *range(3, 24, 4)):
            scan, truth = self._scenes.numbered(index)
            _save_scan(_marked(self._folder / "mixed" / f"{index:02}-{truth.scene.replace(' ', '-')}"), scan)
        yield f"cellctl judge {_quoted(self._folder / 'mixed')} --reference part.reference"


def _save_scan(stem: Path, scan: SimulatedScan) -> None:
    heights = HeightMap(scan.z_mm, scan.x0_mm, scan.y0_mm, scan.pitch_x_mm, scan.pitch_y_mm)
    write_scan(stem.with_suffix(SCAN_SUFFIX), heights)
