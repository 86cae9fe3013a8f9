"""What the network sees: how a part differs from its reference, as a whole and in tiles.

A view is 227 x 227 x 3 of int8. Its channels:

    view    0                 1                            2
    whole   local deviation   size of the whole deviation  a base level, plus the outline's deviation
    tile    local deviation   minus: the point is missing  minus: the share that is usually missing
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import Doubles, floats, resized, warped
from cellctl.forming.height_map import Floats, HeightMap
from cellctl.forming.network.suspects import leeway_of, suspect_cells
from cellctl.forming.reference import TaughtLimits

Pixels = NDArray[np.int8]

VIEW_PX = 227
TILE_PITCH_MM = 0.1
INPUT_STEP = 1 / 32
"""The real value of one unit of a pixel."""

_FULL = 127
_LOCAL_KNEE_MM, _WHOLE_KNEE_MM = 0.15, 0.4
_OUTLINE_BASE, _OUTLINE_PER_MM = 24, 24
_MISSING = -64
_FILL_PX = 7


@dataclass(frozen=True)
class View:
    pixels: Pixels
    to_part: Doubles
    """Takes (column, row, 1) to (x, y, 1) in the part's frame."""


def views_of(comparison: Comparison) -> list[View]:
    """The whole part first, then a tile at each of the most suspect places."""
    leeway = leeway_of(comparison)
    tiles = (_tile_view(comparison, leeway, *cell) for cell in suspect_cells(comparison, leeway))
    return [_whole_view(comparison, leeway), *tiles]


def tile_pixels(deviation_mm: Floats, usually_missing: Floats) -> Pixels:
    """`deviation_mm` is NaN for a missing point."""
    missing = np.isnan(deviation_mm)
    known_mm = np.where(missing, np.float32(0), deviation_mm)
    window = (_FILL_PX, _FILL_PX)
    around_mm = cv2.blur(known_mm, window) / (floats(cv2.blur(floats(~missing), window)) + 0.02)
    local = _levels(np.where(missing, around_mm, known_mm), _LOCAL_KNEE_MM)
    return _merged(local, floats(missing) * _MISSING, usually_missing * _MISSING)


def tile_maps(pixels: Pixels) -> tuple[Floats, Floats]:
    """The inverse of `tile_pixels`."""
    deviation_mm = np.where(pixels[..., 1] < 0, np.float32(np.nan), local_deviation_mm(pixels))
    return deviation_mm, floats(pixels[..., 2] / np.float32(_MISSING))


def local_deviation_mm(pixels: Pixels) -> Floats:
    return _millimetres(pixels[..., 0], _LOCAL_KNEE_MM)


def whole_and_outline_mm(whole_view: Pixels) -> tuple[Floats, Floats]:
    outline_mm = floats((floats(whole_view[..., 2]) - _OUTLINE_BASE) / _OUTLINE_PER_MM)
    return _millimetres(whole_view[..., 1], _WHOLE_KNEE_MM), outline_mm


def _whole_view(comparison: Comparison, leeway: Floats) -> View:
    rows, columns = leeway.shape
    shape = min(rows, VIEW_PX), min(columns, VIEW_PX)
    top, left = (VIEW_PX - shape[0]) // 2, (VIEW_PX - shape[1]) // 2

    def fitted(values: Floats) -> Floats:
        view = np.zeros((VIEW_PX, VIEW_PX), np.float32)
        view[top : top + shape[0], left : left + shape[1]] = resized(values, shape)
        return view

    # Where teaching saw the good parts vary more than usual, the same deviation means less.
    taught, usual = comparison.part.reference.limits, TaughtLimits()
    form_leeway = max(taught.depth_mm / usual.depth_mm, taught.distortion_mm / usual.distortion_mm)
    outline_leeway = max(taught.off_centre_mm / usual.off_centre_mm, taught.outline_mm / usual.outline_mm)
    pixels = _merged(
        _levels(fitted(comparison.local_mm / leeway), _LOCAL_KNEE_MM),
        _levels(np.abs(fitted(comparison.whole_mm / leeway)), _WHOLE_KNEE_MM * form_leeway),
        _OUTLINE_BASE + _OUTLINE_PER_MM / outline_leeway * fitted(np.abs(comparison.outline_mm)),
    )
    across, down = columns / shape[1], rows / shape[0]
    to_cells = np.array(
        [[across, 0, (0.5 - left) * across - 0.5], [0, down, (0.5 - top) * down - 0.5], [0, 0, 1]]
    )
    return View(pixels, comparison.part.grid.to_mm @ to_cells)


def _tile_view(comparison: Comparison, leeway: Floats, row: int, column: int) -> View:
    grid = comparison.part.grid
    x_mm, y_mm = grid.x_mm[column], grid.y_mm[row]
    reach_mm = VIEW_PX // 2 * TILE_PITCH_MM
    to_part = HeightMap(leeway, x_mm - reach_mm, y_mm - reach_mm, TILE_PITCH_MM, TILE_PITCH_MM).to_mm
    to_cells = np.linalg.inv(grid.to_mm) @ to_part
    shape = VIEW_PX, VIEW_PX
    deviation_mm, expected_missing = comparison.tiles.cut((x_mm, y_mm), 0.0, shape, TILE_PITCH_MM)
    unjudged = warped(floats(~comparison.judged), to_cells, shape, beyond=1)
    usually_missing = np.maximum(expected_missing, unjudged)
    return View(tile_pixels(deviation_mm / warped(leeway, to_cells, shape), usually_missing), to_part)


def _levels(deviation_mm: Floats, knee_mm: float) -> Floats:
    """Linear below the knee and flattening above it, so that int8 holds both a ripple and a deep tear."""
    return floats((_FULL + 1) * deviation_mm / (np.abs(deviation_mm) + knee_mm))


def _millimetres(levels: Pixels, knee_mm: float) -> Floats:
    shares = floats(levels) / (_FULL + 1)
    return floats(knee_mm * shares / (1 - np.abs(shares)))


def _merged(*channels: Floats) -> Pixels:
    return np.asarray(
        cv2.merge([np.rint(channel).clip(-_FULL, _FULL).astype(np.int8) for channel in channels])
    )
