"""The blank's edge against the nominal outline."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from cellctl.forming.aligning.pose import bilinear
from cellctl.forming.filters import Doubles
from cellctl.forming.height_map import Floats
from cellctl.forming.part_maps import PartMaps

_SMOOTHED_POINTS = 5


@dataclass(frozen=True)
class OutlineFit:
    offset_mm: tuple[float, float]
    """Of the blank, in the part's frame."""
    points_mm: Doubles
    """N x 2, along the scanned edge."""
    excess_mm: Doubles
    """How far outside the shifted nominal outline each point lies."""


@njit(cache=True, nogil=True, fastmath=True)
def _linearised(edge_mm: Floats, cell_mm: float, points_mm: Doubles, terms: Doubles) -> Doubles:
    """Rows of each term's factor at each point, and a last one of how far inside the outline the point is."""
    rows = np.empty((5, len(points_mm)))
    for index in range(len(points_mm)):
        x_mm, y_mm = points_mm[index, 0], points_mm[index, 1]
        x, y = (x_mm - terms[0] + terms[2] * y_mm) / cell_mm, (y_mm - terms[1] - terms[2] * x_mm) / cell_mm
        along_x = (bilinear(edge_mm, x + 2, y) - bilinear(edge_mm, x - 2, y)) / (4 * cell_mm)
        along_y = (bilinear(edge_mm, x, y + 2) - bilinear(edge_mm, x, y - 2)) / (4 * cell_mm)
        beyond = max(abs(x) - edge_mm.shape[1] / 2, abs(y) - edge_mm.shape[0] / 2, 0.0)
        rows[0, index], rows[1, index], rows[2, index] = along_x, along_y, along_y * x_mm - along_x * y_mm
        rows[3, index], rows[4, index] = -1.0, bilinear(edge_mm, x, y) - beyond * cell_mm
    return rows


def fit_outline(part: PartMaps, x_mm: Doubles, y_mm: Doubles, may_turn: bool = True) -> OutlineFit:
    """Shift, turn and grow the outline onto the points. Only the shift says that the blank was off centre."""
    if len(x_mm) < 4 * _SMOOTHED_POINTS:
        return OutlineFit((0.0, 0.0), np.empty((0, 2)), np.empty(0))
    points_mm, terms = np.column_stack([x_mm, y_mm]), np.zeros(4)
    damping = np.diag([0.01, 0.01, 1.0 if may_turn else 1e9, 0.01]) * len(x_mm)
    for scale_mm in 10, 4, 2, 1.5, 1.5:
        rows = _linearised(part.edge_mm, part.cell_mm, points_mm, terms)
        factors, inside = rows[:4], rows[4]
        residual = inside + terms[3]
        weighted = factors / (1 + (residual / scale_mm) ** 2)
        terms += np.linalg.solve(weighted @ factors.T + damping, weighted @ residual)
    # The points are the centres of the last cells on the part, half a cell short of its edge.
    excess = np.convolve(part.cell_mm / 2 - inside, np.ones(_SMOOTHED_POINTS) / _SMOOTHED_POINTS, "same")
    return OutlineFit((float(terms[0]), float(terms[1])), points_mm, excess)
