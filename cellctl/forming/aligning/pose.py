"""Where a scanned part lies, and the few smooth ways in which its whole form may differ from nominal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from cellctl.forming.filters import Doubles
from cellctl.forming.height_map import Floats

TERMS = 12
ANGLE, CENTRE_X, CENTRE_Y, LEAN_X, LEAN_Y, LEVEL, TILT_X, TILT_Y, STRETCH, BEND_XX, BEND_XY, BEND_YY = range(
    TERMS
)


@dataclass(frozen=True)
class Pose:
    """A scan's point has a height above the plane LEVEL, TILT_X, TILT_Y through the centre. Its place on the
    part is its offset from the centre, turned by ANGLE, plus LEAN times that height. There the height
    should be the nominal one times (1 + STRETCH), plus the quadratic BEND.

    LEAN is what a tilt does to a deep part's walls. It is fitted apart from the tilt, because a sensor that
    was aligned to its belt may correct the heights alone.
    """

    terms: Doubles

    @property
    def to_part_matrix(self) -> Doubles:
        """For (x, y, 1) at the flange's level."""
        cos, sin = np.cos(self.terms[ANGLE]), np.sin(self.terms[ANGLE])
        x, y = self.terms[CENTRE_X], self.terms[CENTRE_Y]
        return np.array([[cos, sin, -cos * x - sin * y], [-sin, cos, sin * x - cos * y], [0, 0, 1]])

    @property
    def to_scan_matrix(self) -> Doubles:
        return np.asarray(np.linalg.inv(self.to_part_matrix), np.float64)

    def to_part(self, x_mm: Any, y_mm: Any) -> tuple[Any, Any]:
        return transformed(self.to_part_matrix, x_mm, y_mm)

    def to_scan(self, x_mm: Any, y_mm: Any) -> tuple[Any, Any]:
        return transformed(self.to_scan_matrix, x_mm, y_mm)


def transformed(matrix: Doubles, x: Any, y: Any) -> tuple[Any, Any]:
    new_x = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
    new_y = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
    return new_x, new_y


@njit(cache=True, nogil=True, inline="always")
def bilinear(grid: Floats, x: float, y: float) -> float:
    """At a place given in cells from the grid's middle; beyond the grid, its border goes on."""
    rows, columns = grid.shape
    x = min(max(x + (columns - 1) / 2, 0.0), columns - 1.001)
    y = min(max(y + (rows - 1) / 2, 0.0), rows - 1.001)
    column, row = np.uint32(x), np.uint32(y)
    next_column, next_row = np.uint32(column + 1), np.uint32(row + 1)
    upper = grid[row, column] + (x - column) * (grid[row, next_column] - grid[row, column])
    lower = grid[next_row, column] + (x - column) * (grid[next_row, next_column] - grid[next_row, column])
    return float(upper + (y - row) * (lower - upper))


@njit(cache=True, nogil=True, inline="always")
def nearest_cell(shape: tuple[int, ...], x: float, y: float) -> tuple[int, int]:
    """Row and column, for a place given in cells from the grid's middle."""
    row = int(min(max(y + shape[0] / 2, 0.0), shape[0] - 1.0))
    column = int(min(max(x + shape[1] / 2, 0.0), shape[1] - 1.0))
    return row, column


@njit(cache=True, nogil=True, fastmath=True)
def linearised(
    points: Floats,
    terms: Doubles,
    nominal: Floats,
    pitch_mm: float,
    cells: Floats,
    cell_mm: float,
    scale_mm: float,
) -> Floats:
    """For each point, the robustly weighted factor of each term and then its residual.

    `cells` holds each cell's gradient in x and y and its weight, which is 0 where nothing is compared.
    """
    cos, sin = np.cos(terms[ANGLE]), np.sin(terms[ANGLE])
    per_cell, per_point, per_scale = 1 / cell_mm, 1 / pitch_mm, 1 / scale_mm**2
    rows = np.empty((len(points), TERMS + 1), np.float32)
    for index in range(len(points)):
        x, y = points[index, 0] - terms[CENTRE_X], points[index, 1] - terms[CENTRE_Y]
        height = points[index, 2] - terms[LEVEL] - terms[TILT_X] * x - terms[TILT_Y] * y
        u = cos * x + sin * y + terms[LEAN_X] * height
        v = cos * y - sin * x + terms[LEAN_Y] * height
        row, column = nearest_cell(cells.shape, u * per_cell, v * per_cell)
        expected = bilinear(nominal, u * per_point, v * per_point)
        bend = terms[BEND_XX] * u * u + terms[BEND_XY] * u * v + terms[BEND_YY] * v * v
        residual = height - expected * (1 + terms[STRETCH]) - bend
        belief = 1 / (1 + residual * residual * cells[row, column, 2] * per_scale)
        weight = np.sqrt(cells[row, column, 2] * belief)
        along_u, along_v = cells[row, column, 0] * weight, cells[row, column, 1] * weight
        rows[index, ANGLE] = along_u * v - along_v * u
        rows[index, CENTRE_X] = sin * along_v - cos * along_u - terms[TILT_X] * weight
        rows[index, CENTRE_Y] = -sin * along_u - cos * along_v - terms[TILT_Y] * weight
        rows[index, LEAN_X], rows[index, LEAN_Y] = along_u * height, along_v * height
        rows[index, LEVEL], rows[index, STRETCH] = weight, expected * weight
        rows[index, TILT_X], rows[index, TILT_Y] = x * weight, y * weight
        rows[index, BEND_XX], rows[index, BEND_YY] = u * u * weight, v * v * weight
        rows[index, BEND_XY], rows[index, TERMS] = u * v * weight, residual * weight
    return rows
