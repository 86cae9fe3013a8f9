"""What can go wrong in the press, each in several manners. A severity of 1 is the smallest to be found."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from simulators.scenes.parts.nominal import Flags, Floats
from simulators.scenes.parts.pressing import Crack, Pressing, scaled_to_peak
from simulators.scenes.parts.shapes import pick

SMALLEST_CRACK_MM = (0.4, 6.0)
SMALLEST_MM = {"wrinkle": 0.08, "slanted": 3.0, "incomplete": 0.8, "distortion": 0.6, "anomaly": 0.15}
_FLAT_SLOPE = 0.3


@dataclass(frozen=True)
class TrueDefect:
    kind: str
    x_mm: float
    y_mm: float
    extent_mm: float
    """How far from its centre it reaches."""
    size_mm: float
    """A crack's length, a wrinkle's amplitude, a dent's depth, the offset, the shortfall or the twist."""
    manner: str
    path_mm: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))
    """Points along a crack, or spread over a wrinkled area."""


def _place(rng: np.random.Generator, pressing: Pressing, *regions: Flags) -> tuple[int, int]:
    """A row and column in the first of the regions that is not empty."""
    for region in (*regions, pressing.nominal.fields.edge_mm > 0):
        candidates = np.flatnonzero(region)
        if len(candidates):
            break
    return divmod(int(rng.choice(candidates)), int(region.shape[1]))


def _clear_by(region: Flags, pressing: Pressing, distance_mm: float) -> Flags:
    size = 2 * round(distance_mm / pressing.nominal.fields.pitch_mm) + 1
    return np.asarray(cv2.erode(region.view(np.uint8), np.ones((size, size), np.uint8)) > 0)


def _crack_path(
    rng: np.random.Generator, pressing: Pressing, start: tuple[int, int], length_mm: float, along_wall: bool
) -> NDArray[np.float64]:
    fields = pressing.nominal.fields
    step_mm = length_mm / round(length_mm / 0.5)
    heading, bend, jag = (
        rng.uniform(0, 2 * np.pi),
        pick(rng, 0, rng.uniform(-0.06, 0.06)),
        pick(rng, 0, 0, 0.3),
    )
    points = [np.array([fields.x_mm[0, start[1]], fields.y_mm[start[0], 0]], np.float64)]
    for _ in range(round(length_mm / step_mm)):
        row, column = _cell_at(pressing, points[-1])
        uphill = np.array([np.diff(fields.drawn[row, column - 1 : column + 2 : 2])[0], 0.0])
        uphill[1] = np.diff(fields.drawn[row - 1 : row + 2 : 2, column])[0]
        heading = np.arctan2(uphill[0], -uphill[1]) if along_wall and uphill.any() else heading + bend
        direction = heading + rng.normal(0, jag)
        points.append(points[-1] + step_mm * np.array([np.cos(direction), np.sin(direction)]))
    return np.array(points)


def _cell_at(pressing: Pressing, point_mm: NDArray[np.float64]) -> tuple[int, int]:
    fields = pressing.nominal.fields
    size = np.array(fields.edge_mm.shape)
    row, column = np.clip(np.rint(point_mm[::-1] / fields.pitch_mm + (size - 1) / 2), 1, size - 2)
    return int(row), int(column)


def _crack(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    fields = pressing.nominal.fields
    length_mm = SMALLEST_CRACK_MM[1] * severity
    width_mm = SMALLEST_CRACK_MM[0] * severity ** rng.random()
    room = _clear_by(seen, pressing, 0.3) & (fields.edge_mm > 1.5)
    for _ in range(50):
        where = pick(rng, "anywhere", "anywhere", "punch radius", "wall")
        sloped = room & (fields.slope > _FLAT_SLOPE)
        region = {"anywhere": room, "wall": sloped, "punch radius": sloped & (fields.drawn > 0.8)}[where]
        along_wall = where != "anywhere" and rng.random() < 0.8
        path = _crack_path(rng, pressing, _place(rng, pressing, region, room), length_mm, along_wall)
        if all(room[_cell_at(pressing, point)] for point in path):
            break
    look, missing_share = pick(rng, *[("groove", 0.0), ("missing", 1.0)] * 2, ("both", rng.uniform(0.3, 0.8)))
    slope = float(np.mean([fields.slope[_cell_at(pressing, point)] for point in path]))
    depth_mm = pick(rng, 0.15, rng.uniform(0.15, 0.5), rng.uniform(0.3, 1.5)) * np.hypot(1, slope)
    pressing.cracks.append(Crack(path, width_mm, depth_mm, pick(rng, "box", "vee", "bell"), missing_share))
    x_mm, y_mm = path[len(path) // 2]
    return TrueDefect("crack", x_mm, y_mm, length_mm / 2, length_mm, f"{look}, {where}", path)


def _wrinkle(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    fields = pressing.nominal.fields
    manner = pick(rng, "flange sector", "flange sector", "whole flange", "patch", "wall")
    flange = (fields.beyond_wall_mm > 2) & (fields.edge_mm > 3)
    room = _clear_by(seen, pressing, 1.5) & (fields.edge_mm > 3)
    region = {"patch": room & (fields.slope < _FLAT_SLOPE), "wall": room & (fields.slope > 0.5)}.get(
        manner, flange
    )
    row, column = _place(rng, pressing, region, flange)
    x_mm, y_mm = float(fields.x_mm[0, column]), float(fields.y_mm[row, 0])
    wavelength_mm = rng.uniform(2.5, 11)
    reach_mm = wavelength_mm * rng.uniform(1.5, 3.5)
    if manner in {"patch", "wall"}:
        heading = np.arctan2(x_mm, -y_mm) if manner == "wall" else rng.uniform(0, np.pi)
        dx, dy = fields.x_mm - x_mm, fields.y_mm - y_mm
        along = dx * np.float32(np.cos(heading)) + dy * np.float32(np.sin(heading))
        envelope = np.exp(-((np.hypot(dx, dy) / reach_mm) ** 4)) * np.hypot(1, fields.slope)
    else:
        radius_mm = float(np.hypot(x_mm, y_mm))
        wavelength_mm = 2 * np.pi * radius_mm / max(round(2 * np.pi * radius_mm / wavelength_mm), 1)
        along = np.arctan2(fields.y_mm * x_mm - fields.x_mm * y_mm, fields.x_mm * x_mm + fields.y_mm * y_mm)
        along *= radius_mm
        ramp_mm = pick(rng, 2.0, max(float(fields.beyond_wall_mm[row, column]), 2.0))
        envelope = np.minimum(fields.beyond_wall_mm / ramp_mm, 1)
        if manner == "flange sector":
            envelope = envelope * np.exp(-(np.abs(along / reach_mm) ** pick(rng, 2, 6)))
    amplitude_mm = SMALLEST_MM["wrinkle"] * severity
    pressing.raised_mm += (
        amplitude_mm * envelope * np.sin(2 * np.pi / wavelength_mm * along + rng.uniform(0, 6.3))
    )
    rows, columns = np.nonzero(((envelope > 0.4) & (fields.edge_mm > 0))[::6, ::6])
    area = np.stack([fields.x_mm[0, 6 * columns], fields.y_mm[6 * rows, 0]], axis=1).astype(np.float64)
    extent_mm = 2 * pressing.nominal.radius_mm if manner == "whole flange" else reach_mm
    return TrueDefect("wrinkle", x_mm, y_mm, extent_mm, amplitude_mm, manner, area)


def _dent(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    fields = pressing.nominal.fields
    room = _clear_by(seen, pressing, 1.5) & (fields.edge_mm > 3.5)
    row, column = _place(rng, pressing, pick(rng, room, room & (fields.slope < _FLAT_SLOPE)), room)
    x_mm, y_mm = float(fields.x_mm[0, column]), float(fields.y_mm[row, 0])
    radius_mm, stretch = rng.uniform(1.5, 8), pick(rng, 1.0, rng.uniform(1, 1.7))
    distance = np.hypot((fields.x_mm - x_mm) / stretch, fields.y_mm - y_mm) / radius_mm
    manner = pick(rng, "bell", "bell", "ball", "cone", "bump")
    if manner in {"ball", "cone"}:
        hollow = np.maximum(1 - distance ** (2 if manner == "ball" else 1), 0)
    else:
        hollow = np.exp(-2 * np.minimum(distance, 4) ** 2) * (-1 if manner == "bump" else 1)
    depth_mm = SMALLEST_MM["anomaly"] * severity
    pressing.raised_mm -= depth_mm * hollow * np.hypot(1, fields.slope)
    return TrueDefect("anomaly", x_mm, y_mm, radius_mm * stretch, depth_mm, manner)


def _whole_part(kind: str, pressing: Pressing, size_mm: float, manner: str) -> TrueDefect:
    return TrueDefect(kind, 0.0, 0.0, pressing.nominal.radius_mm, size_mm, manner)


def _slant(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    offset_mm, heading = SMALLEST_MM["slanted"] * severity**0.6, rng.uniform(0, 2 * np.pi)
    dx, dy = float(np.cos(heading)), float(np.sin(heading))
    fields = pressing.nominal.fields
    towards = fields.x_mm * dx + fields.y_mm * dy
    manner = pick(rng, "shifted", "shifted", "drawn in", "shifted, floor askew")
    if manner == "drawn in":
        pressing.edge_grown_mm += offset_mm * towards / np.maximum(np.hypot(fields.x_mm, fields.y_mm), 1)
    else:
        pressing.blank_offset_mm = (offset_mm * dx, offset_mm * dy)
    if manner == "shifted, floor askew":
        pressing.raised_mm += 0.05 * offset_mm * scaled_to_peak(pressing.nominal, towards * fields.drawn)
    return _whole_part("slanted", pressing, offset_mm, manner)


def _incomplete(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    shortfall_mm = SMALLEST_MM["incomplete"] * severity
    manner = pick(rng, "scaled", "scaled", "floor cut", "foot cut")
    if manner == "scaled":
        pressing.depth_scale -= shortfall_mm / abs(pressing.nominal.floor_mm)
    elif manner == "floor cut":
        pressing.floor_cut_mm = shortfall_mm
    else:
        pressing.foot_cut_mm = shortfall_mm
    return _whole_part("incomplete", pressing, shortfall_mm, manner)


def _distortion(rng: np.random.Generator, pressing: Pressing, seen: Flags, severity: float) -> TrueDefect:
    fields = pressing.nominal.fields
    manner = pick(rng, "twist", "twist", "skew twist", "flange twist", "bow")
    angle = rng.uniform(0, np.pi) if manner == "skew twist" else 0.0
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    x, y = fields.x_mm * cos + fields.y_mm * sin, fields.y_mm * cos - fields.x_mm * sin
    warp: Floats = y * y if manner == "bow" else x * y
    if manner == "flange twist":
        warp = warp * (1 - np.clip(fields.drawn, 0, 1))
    size_mm = SMALLEST_MM["distortion"] * severity
    # The size is from lowest to highest, the stricter way to read it.
    span = np.ptp(warp[fields.edge_mm > 0])
    pressing.raised_mm += pick(rng, -1, 1) * size_mm * warp / span
    return _whole_part("distortion", pressing, size_mm, manner)


DEFECT_MAKERS: dict[str, Callable[[np.random.Generator, Pressing, Flags, float], TrueDefect]] = {
    "crack": _crack,
    "wrinkle": _wrinkle,
    "slanted": _slant,
    "incomplete": _incomplete,
    "distortion": _distortion,
    "anomaly": _dent,
}
DEFECT_KINDS = tuple(DEFECT_MAKERS)
