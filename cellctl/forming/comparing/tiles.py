"""Full-resolution cut-outs of the deviation, along any direction on the part."""

import numpy as np
from numba import njit

from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.pose import Pose, bilinear, nearest_cell
from cellctl.forming.filters import Doubles
from cellctl.forming.height_map import Floats, HeightMap
from cellctl.forming.part_maps import PartMaps


class TileSource:
    def __init__(self, points: HeightMap, part: PartMaps, pose: Pose, layers: Floats) -> None:
        """`layers` are maps of what to subtract, what to multiply by, and the share to expect missing."""
        self._points, self._part, self._layers = points, part, layers
        to_points = (np.linalg.inv(points.to_mm) @ pose.to_scan_matrix)[:2]
        lean = pose.terms[[term.LEAN_X, term.LEAN_Y]]
        self._to_points = np.column_stack([to_points, -to_points[:, :2] @ lean])

    def cut(
        self, centre_mm: tuple[float, float], angle: float, shape: tuple[int, int], pitch_mm: float
    ) -> tuple[Floats, Floats]:
        """The scan's own points around a place on the part, with rows that run along `angle`.

        Gives the deviation, as in `Comparison.local_mm` but NaN for no point, and the share expected missing.
        """
        cos, sin = np.cos(angle) * pitch_mm, np.sin(angle) * pitch_mm
        turn = np.array([[cos, -sin], [sin, cos]])
        to_part = np.column_stack([turn, centre_mm - turn @ ((shape[1] - 1) / 2, (shape[0] - 1) / 2)])
        tile = np.empty((2, *shape), np.float32)
        part = self._part
        fine_mm = part.reference.nominal.pitch_x_mm
        points = self._points.z_mm
        _cut(
            points,
            self._to_points,
            to_part,
            part.grid.z_mm,
            self._layers,
            part.cell_mm,
            part.fine_dropout,
            fine_mm,
            tile,
        )
        return tile[0], tile[1]


@njit(cache=True, nogil=True, fastmath={"contract", "arcp"})
def _cut(
    points: Floats,
    to_points: Doubles,
    to_part: Doubles,
    nominal: Floats,
    layers: Floats,
    cell_mm: float,
    dropout: Floats,
    fine_mm: float,
    tile: Floats,
) -> None:
    smooth = layers[0]
    for row in range(tile.shape[1]):
        for column in range(tile.shape[2]):
            u = to_part[0, 0] * column + to_part[0, 1] * row + to_part[0, 2]
            v = to_part[1, 0] * column + to_part[1, 1] * row + to_part[1, 2]
            cell_row, cell_column = nearest_cell(nominal.shape, u / cell_mm, v / cell_mm)
            height, scale = nominal[cell_row, cell_column], layers[1, cell_row, cell_column]
            x = to_points[0, 0] * u + to_points[0, 1] * v + to_points[0, 2] + to_points[0, 3] * height + 0.5
            y = to_points[1, 0] * u + to_points[1, 1] * v + to_points[1, 2] + to_points[1, 3] * height + 0.5
            if scale == 0 or not (0 <= x < points.shape[1] and 0 <= y < points.shape[0]):
                tile[0, row, column] = tile[1, row, column] = 0
                continue
            tile[0, row, column] = (
                points[int(y), int(x)] - bilinear(smooth, u / cell_mm, v / cell_mm)
            ) * scale
            taught = dropout[nearest_cell(dropout.shape, u / fine_mm, v / fine_mm)]
            tile[1, row, column] = max(taught, layers[2, cell_row, cell_column])
