"""Rendered frames and scans, from seeds that no model or threshold was tuned on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellctl.forming.height_map import HeightMap
from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.images import Image
from cellctl.settings.element_class import ElementClass
from simulators.gocator.encoding import Z_SCALE_NM
from simulators.scenes.panels.render import LABELS, Element, render_panel
from simulators.scenes.parts.scans import scan_part
from simulators.scenes.parts.setups import EXAMPLE_SETUP
from simulators.scenes.parts.shapes import EXAMPLE_PART

SEED = 7_700_000
SIZES_PX = {"5 MPx": (2048, 2448), "10 MPx": (2748, 3840)}
_NO_POINT = -32768
_SENSOR_STEP_MM = Z_SCALE_NM / 1e6


class Frame(NamedTuple):
    image: Image
    truth: list[Element]

    @property
    def starts(self) -> list[Detection]:
        """As a detector would give them: 4 % of the radius off in place, and 3 % in size."""
        return [
            Detection(ElementClass(e.label), 1.0, e.x_px + 0.02 * e.diameter_px, e.y_px, 1.03 * e.diameter_px)
            for e in self.truth
        ]


class SensorScan(NamedTuple):
    """As the Gocator's driver hands it over."""

    counts: NDArray[np.int16]
    scale_mm: tuple[float, float, float]
    offset_mm: tuple[float, float, float]

    def heights(self) -> HeightMap:
        return HeightMap.from_sensor_grid(*self)


def panel_frames(size_px: tuple[int, int], count: int = len(LABELS)) -> list[Frame]:
    """A hole and one element of each class in turn. The paper's images hold 1.7 elements on average."""
    height_px, width_px = size_px
    frames = []
    for number, label in enumerate(LABELS[:count]):
        rng = np.random.default_rng(SEED + number)
        truth = [
            Element(
                name, width_px * x, height_px * rng.uniform(0.45, 0.55), height_px * rng.uniform(0.16, 0.28)
            )
            for name, x in (("D", 0.5), (label, 0.2))
        ]
        frames.append(Frame(render_panel(rng, *size_px, truth, dirt_count=3, blur_px=1.3), truth))
    return frames


def crowded_frame(count: int) -> Frame:
    truth = [Element("D", 180.0 + 230 * (n % 10), 120.0 + 200 * (n // 10), 110.0) for n in range(count)]
    return Frame(render_panel(np.random.default_rng(SEED), *SIZES_PX["5 MPx"], truth), truth)


def lone_hole(number: int, rim_chips: int) -> Frame:
    rng = np.random.default_rng(SEED + number)
    truth = [Element("D", 500 + rng.random(), 500 + rng.random(), rng.uniform(330, 700))]
    options = {"surface": "brushed", "rim_chips": rim_chips, "blur_px": 1.3, "noise_grey": 3}
    return Frame(render_panel(rng, 1000, 1000, truth, **options), truth)


def part_scan(number: int, defect: str | None = None) -> SensorScan:
    """The example part in 4.2 M points."""
    scan = scan_part(np.random.default_rng(SEED + number), EXAMPLE_PART.nominal(), EXAMPLE_SETUP, defect)
    middle_mm = float(np.nanmax(scan.z_mm)) / 2
    counts = np.nan_to_num(np.rint((scan.z_mm - middle_mm) / _SENSOR_STEP_MM), nan=_NO_POINT).astype(np.int16)
    scale_mm = scan.pitch_x_mm, scan.pitch_y_mm, _SENSOR_STEP_MM
    return SensorScan(counts, scale_mm, (scan.x0_mm, scan.y0_mm, middle_mm))
