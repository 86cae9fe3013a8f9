"""The places on a part that most deserve a close look by the network."""

import cv2
import numpy as np

from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import blurred, floats
from cellctl.forming.height_map import Floats

_LINE_TILES = 4
_APART_MM = 7.0
_QUIET_SPREAD_MM = 0.015
_DENT_MM = 0.15
_LINE_DIRECTIONS = 8


def leeway_of(comparison: Comparison) -> Floats:
    """1 on a quiet surface, and more wherever good parts differ more."""
    return floats(np.sqrt(1 + (comparison.part.spread_mm / _QUIET_SPREAD_MM) ** 2))


def suspect_cells(comparison: Comparison, leeway: Floats) -> list[tuple[int, int]]:
    """Row and column of the likeliest cracks, and then of the largest dent, wrinkle or hole."""
    local_mm = comparison.local_mm / leeway
    smooth_mm = blurred(local_mm, 2)
    missing, expected = comparison.missing_share, comparison.expected_missing_share
    # A CAD model or a single scan expects more missing points on the walls than there are.
    usual = np.minimum(expected, 1.5 * blurred(missing, 2.5))
    grooves = _standing_out(smooth_mm - local_mm, least_variance=0.012**2, defect_from=0.04, most=3.5)
    gaps = _standing_out(missing - usual, least_variance=0.01 + 0.3 * usual, defect_from=0.35, most=2.5)
    lines = np.maximum(_line_strength(grooves), _line_strength(gaps))
    patches = np.maximum(np.abs(smooth_mm) / _DENT_MM, blurred(missing - expected, 3))
    apart = round(_APART_MM / comparison.part.cell_mm)
    cells: list[tuple[int, int]] = []
    for strength in (*[lines] * _LINE_TILES, patches):
        for row, column in cells:
            cv2.circle(strength, (column, row), apart, (-np.inf,), cv2.FILLED)
        cells.append(divmod(int(strength.argmax()), strength.shape[1]))
    return cells


def _standing_out(values: Floats, least_variance: float | Floats, defect_from: float, most: float) -> Floats:
    """Against the scatter nearby, and capped, so that a long faint line beats a short strong speck."""
    variance = 0.4 * blurred(np.minimum(values * values, defect_from**2), 5) + least_variance
    return floats(np.clip(values / np.sqrt(variance), -1, most))


def _line_kernels() -> list[Floats]:
    """Each is the mean along a short line, less half the mean of two lines beside it."""
    y, x = np.mgrid[-5:6, -5:6]
    kernels = []
    for angle in np.arange(_LINE_DIRECTIONS) * np.pi / _LINE_DIRECTIONS:
        cos, sin = np.cos(angle), np.sin(angle)
        along, across = np.abs(x * cos + y * sin), np.abs(y * cos - x * sin)
        line = (1 - across) * (across < 0.85) * (along < 5.6)
        beside = (np.abs(across - 2) < 0.5) & (along < 4)
        kernels.append(floats(line / line.sum() - 0.5 * beside / beside.sum()))
    return kernels


_LINE_KERNELS = _line_kernels()


def _line_strength(values: Floats) -> Floats:
    strength = np.zeros_like(values)
    for kernel in _LINE_KERNELS:
        np.maximum(strength, cv2.filter2D(values, -1, kernel), out=strength)
    return strength
