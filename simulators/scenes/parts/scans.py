"""Scans of parts on a belt, as the sensor would deliver them, with the truth about each."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from simulators.scenes.parts.defects import DEFECT_MAKERS, TrueDefect
from simulators.scenes.parts.nominal import Flags, Floats, Nominal
from simulators.scenes.parts.pressing import Crack, Pressing, press_good_part
from simulators.scenes.parts.rendering import OFF_PART, Artefacts, Sheet, add_artefacts, draw_sheet
from simulators.scenes.parts.setups import PLACED_WITHIN_DEG, PLACED_WITHIN_MM, Belt, Dropout, Setup
from simulators.scenes.parts.shapes import pick

_MOST_TILT_DEG = 0.7
_WIDEST_GLARE_MM = 2.5
_WORST_SEVERITY = 4.0


@dataclass(frozen=True)
class PartScan:
    z_mm: Floats
    """NaN where there is no point."""
    x0_mm: float
    y0_mm: float
    pitch_x_mm: float
    pitch_y_mm: float
    defects: tuple[TrueDefect, ...] = ()
    """In the scan's frame."""
    depth_mm: float = float("nan")

    @property
    def grid(self) -> tuple[Floats, float, float, float, float]:
        return self.z_mm, self.x0_mm, self.y0_mm, self.pitch_x_mm, self.pitch_y_mm


class _Canvas:
    """Coordinates are from the middle of the field of view."""

    def __init__(self, rng: np.random.Generator, setup: Setup) -> None:
        self.rng, self.setup = rng, setup
        self.x_mm, self.y_mm = (
            (np.arange(round(size / pitch)) - (round(size / pitch) - 1) / 2) * pitch
            for size, pitch in zip(setup.field_mm, setup.pitch_mm, strict=True)
        )
        heading = rng.uniform(0, 2 * np.pi)
        self.tilt = np.tan(np.radians(rng.uniform(0, _MOST_TILT_DEG))) * np.array(
            [np.cos(heading), np.sin(heading)]
        )
        self.z_mm = self._belt(setup.belt)
        self.slope = np.full_like(self.z_mm, OFF_PART)
        self.facing = np.zeros_like(self.z_mm)

    def _belt(self, belt: Belt) -> Floats:
        if not belt.visible:
            return np.full((len(self.y_mm), len(self.x_mm)), np.nan, np.float32)
        angle, per_mm = np.radians(belt.rib_angle_deg), 2 * np.pi / belt.rib_period_mm
        across = (self.x_mm * np.cos(angle) * per_mm + self.rng.uniform(0, 2 * np.pi)).astype(np.float32)
        rib = np.sin(across + (self.y_mm * np.sin(angle) * per_mm).astype(np.float32)[:, None])
        if belt.rib_profile == "saw":
            rib = np.arcsin(rib) * np.float32(2 / np.pi)
        elif belt.rib_profile != "sine":
            rib = np.clip((rib - (0.7 if belt.rib_profile == "narrow" else 0)) * 20, -1, 1)
        return np.asarray((rib - rib[::7, ::7].mean()) * (belt.rib_height_mm / 2), np.float32)

    def _window(self, points_mm: NDArray[np.float64], margin_mm: float) -> tuple[slice, slice]:
        low, high = points_mm.min(axis=0) - margin_mm, points_mm.max(axis=0) + margin_mm
        rows = slice(*np.searchsorted(self.y_mm, [low[1], high[1]]))
        columns = slice(*np.searchsorted(self.x_mm, [low[0], high[0]]))
        return rows, columns

    def cut_crack(self, crack: Crack) -> None:
        window = self._window(crack.path_mm, crack.width_mm)
        x_mm, y_mm = self.x_mm[window[1]][None, :], self.y_mm[window[0]][:, None]
        distance = np.full(self.z_mm[window].shape, np.inf)
        last = len(crack.path_mm) - 2
        for index, (start, step) in enumerate(
            zip(crack.path_mm, np.diff(crack.path_mm, axis=0), strict=False)
        ):
            along = ((x_mm - start[0]) * step[0] + (y_mm - start[1]) * step[1]) / (step @ step)
            within = np.clip(along, 0, 1)
            to_step = np.hypot(x_mm - start[0] - within * step[0], y_mm - start[1] - within * step[1])
            beyond_end = ((index == 0) & (along < 0)) | ((index == last) & (along > 1))
            distance = np.minimum(distance, np.where(beyond_end, np.inf, to_step))
        across = np.minimum(2 * distance / crack.width_mm, 4)
        hollow = {"box": across < 1, "vee": np.maximum(1 - across, 0), "bell": np.exp(-2 * across**2)}[
            crack.profile
        ]
        if crack.missing_share < 1:
            self.z_mm[window] -= crack.depth_mm * hollow
        self.z_mm[window][(across < 1) & (self.rng.random(across.shape) < crack.missing_share)] = np.nan

    def add_glare(self) -> None:
        rows, columns = np.nonzero(np.abs(self.slope[::5, ::5] - 0.1) <= 0.1)
        count = self.rng.integers(self.setup.dropout.most_glare_holes + 1)
        for index in self.rng.integers(len(rows), size=count) if len(rows) else ():
            centre = np.array([[self.x_mm[5 * columns[index]], self.y_mm[5 * rows[index]]]])
            radius = pick(self.rng, 1.0, *self.rng.uniform(0.2, 1, 3)) * _WIDEST_GLARE_MM / 2
            window = self._window(centre, radius)
            distance = np.hypot(
                self.x_mm[window[1]] - centre[0, 0], self.y_mm[window[0], None] - centre[0, 1]
            )
            self.z_mm[window][distance < radius] = np.nan

    def _clumps(self) -> Floats:
        clump_mm = self.setup.dropout.clump_mm
        if not clump_mm:
            return np.empty((0, 0), np.float32)
        knots = self.rng.random([round(size / clump_mm) for size in self.setup.field_mm[::-1]], np.float32)
        return np.asarray(cv2.resize(knots, self.z_mm.shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)

    def sense(self) -> PartScan:
        rng, setup, dropout = self.rng, self.setup, self.setup.dropout
        artefacts = Artefacts(
            rng.uniform(*setup.noise_mm),
            float(setup.noise_growth),
            float(setup.spike_share),
            dropout.scattered_share * rng.uniform(0.7, 1.3),
            dropout.wall_share * rng.uniform(0.9, 1.1),
            np.radians(dropout.wall_from_deg),
            np.radians(dropout.wall_ramp_deg),
            float(dropout.one_sided),
        )
        normals = rng.standard_normal(2**16, np.float32)
        add_artefacts(
            self.z_mm, self.slope, self.facing, self._clumps(), normals, int(rng.integers(2**62)), artefacts
        )
        self.z_mm += (self.tilt[0] * self.x_mm + setup.centre_mm[2]).astype(np.float32)
        self.z_mm += (self.tilt[1] * self.y_mm).astype(np.float32)[:, None]
        x0_mm, y0_mm = self.x_mm[0] + setup.centre_mm[0], self.y_mm[0] + setup.centre_mm[1]
        return PartScan(self.z_mm, float(x0_mm), float(y0_mm), *setup.pitch_mm)


def _mostly_seen(nominal: Nominal, dropout: Dropout) -> Flags:
    """Where the sensor gives at least half of the points. Elsewhere a small defect leaves no trace."""
    ramp = (np.degrees(np.arctan(nominal.fields.slope)) - dropout.wall_from_deg) / dropout.wall_ramp_deg
    seen: Flags = np.clip(ramp, 0, 1) * dropout.wall_share * (1 + dropout.one_sided) < 0.5
    if nominal.pierced is not None:
        seen &= cv2.resize(nominal.pierced.view(np.uint8), seen.shape[::-1]) == 0
    return seen


def _sheet(pressing: Pressing, setup: Setup) -> tuple[Sheet, float]:
    """And its draw depth."""
    nominal, fields = pressing.nominal, pressing.nominal.fields
    shift = np.column_stack([np.eye(2), np.array(pressing.blank_offset_mm) / fields.pitch_mm])
    edge_mm = cv2.warpAffine(
        fields.edge_mm, shift, fields.edge_mm.shape[::-1], borderMode=cv2.BORDER_REPLICATE
    )
    depth_mm = abs(nominal.floor_mm) * pressing.depth_scale - pressing.floor_cut_mm - pressing.foot_cut_mm
    cut_mm = depth_mm if pressing.floor_cut_mm else 1e9
    lowest_mm = nominal.lowest_mm + (abs(nominal.floor_mm) - depth_mm) * (nominal.floor_mm < 0)
    sheet = Sheet(
        nominal.z_mm,
        np.zeros(nominal.z_mm.shape, np.bool_) if nominal.pierced is None else nominal.pierced,
        float(nominal.pitch_mm),
        pressing.raised_mm,
        np.asarray(edge_mm + pressing.edge_grown_mm, np.float32),
        float(fields.pitch_mm),
        pressing.depth_scale,
        pressing.foot_cut_mm,
        -cut_mm,
        cut_mm,
        setup.clearance_mm - lowest_mm - min(float(pressing.raised_mm[fields.edge_mm > 0].min()) + 0.1, 0),
        float(setup.dropout.edge_halo_mm),
    )
    return sheet, depth_mm


def scan_part(
    rng: np.random.Generator,
    nominal: Nominal,
    setup: Setup,
    defect: str | None = None,
    severity: float | None = None,
    shift_mm: tuple[float, float] = (0.0, 0.0),
) -> PartScan:
    """A good part, or one with a defect out of `DEFECT_KINDS`.

    Severity is the multiple of the smallest defect; left out, it is 1 half of the time and else up to 4.
    """
    pressing = press_good_part(rng, nominal, setup)
    defects = []
    if defect is not None:
        severity = severity or pick(rng, 1.0, _WORST_SEVERITY ** rng.random())
        defects.append(DEFECT_MAKERS[defect](rng, pressing, _mostly_seen(nominal, setup.dropout), severity))
    canvas = _Canvas(rng, setup)
    angle = np.radians(rng.uniform(-1, 1) * (180 if setup.any_angle else PLACED_WITHIN_DEG))
    to_part = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    centre = rng.uniform(-PLACED_WITHIN_MM, PLACED_WITHIN_MM, 2) + shift_mm
    corner = to_part @ (np.array([canvas.x_mm[0], canvas.y_mm[0]]) - centre)
    lean = to_part @ canvas.tilt * setup.tilt_is_rigid
    sheet, depth_mm = _sheet(pressing, setup)
    draw_sheet(
        sheet,
        np.column_stack([to_part * setup.pitch_mm, corner, lean]),
        canvas.z_mm,
        canvas.slope,
        canvas.facing,
    )
    for crack in pressing.cracks:
        canvas.cut_crack(replace(crack, path_mm=crack.path_mm @ to_part + centre))
    canvas.add_glare()
    origin = centre + setup.centre_mm[:2]
    placed = []
    for true in defects:
        x_mm, y_mm = np.array([true.x_mm, true.y_mm]) @ to_part + origin
        placed.append(
            replace(true, x_mm=float(x_mm), y_mm=float(y_mm), path_mm=true.path_mm @ to_part + origin)
        )
    return replace(canvas.sense(), defects=tuple(placed), depth_mm=depth_mm)


def scan_empty_belt(rng: np.random.Generator, setup: Setup) -> PartScan:
    return _Canvas(rng, setup).sense()
